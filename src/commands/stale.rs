use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem::discriminant;

use super::list;
use crate::cluster::connection::flags::Flags;
use crate::error::{Exit, Result};
use crate::lease::advice;
use crate::lease::verdict::State;
use crate::output::column::Column;
use crate::output::listing::Listing;
use crate::selection::flags::{Names, Saved, Selection};
use crate::selection::{Holders, Request};
use crate::terminal;

const COLUMNS: &[Column] = &[
    Column::State,
    Column::Holder,
    Column::Renewed,
    Column::Duration,
    Column::Overdue,
    Column::HolderStatus,
];

/// List only Stale Leases, most overdue first, with each holder's status
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease stale -A
  kubectl lease stale -A --type=Election --exit-code
  kubectl lease stale -n operators --holder-status=NotFound -o name")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Exit with 4 if any is Stale
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    let mut request = Request::new(
        &args.names,
        &args.selection,
        list::detail(&args.listing),
        Holders::All,
    );
    request.filter = args.selection.filter_within(State::Stale)?;
    let (mut found, _) = request.find(flags, &args.saved).await?;
    found
        .leases
        .sort_by_key(|judged| Reverse(judged.verdict.overdue()));
    let exit = list::show(&request, &found, &args.listing, COLUMNS, "Stale Leases")?;
    if args.listing.is_table() && !args.listing.no_headers && !found.leases.is_empty() {
        args.saved.remind_of_cluster();
        // One example of each case is enough.
        let mut cases = HashSet::new();
        for judged in &found.leases {
            if cases.insert((
                discriminant(&judged.verdict.kind),
                judged.holder_status().as_ref().map(discriminant),
            )) {
                for mut step in advice::next_steps(judged).into_iter().take(1) {
                    step.text = format!("{}: {}", judged.lease.key, step.text);
                    terminal::hint(&step);
                }
            }
        }
    }
    Ok(exit.max(if args.exit_code && !found.leases.is_empty() {
        Exit::CheckFailed
    } else {
        Exit::Done
    }))
}
