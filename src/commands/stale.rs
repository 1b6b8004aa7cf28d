use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem::discriminant;

use crate::commands::list;
use crate::commands::output::OutputFlags;
use crate::commands::results::LeaseListing;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Hint, Result};
use crate::lease::verdict::State;
use crate::render::advice;
use crate::render::column::Column;
use crate::source::Source;
use crate::source::query::{Found, HolderLookup};
use crate::ui::Ui;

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
  kubectl lease stale -A --all-contexts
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
    output: OutputFlags,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let options = args.output.options();
    let mut query = args
        .selection
        .query(&args.names, list::detail(&options), HolderLookup::All);
    query.filter = args.selection.filter_within(State::Stale)?;
    let listing = LeaseListing {
        query: &query,
        options: &options,
        columns: COLUMNS,
        subject: "Stale Leases",
        order: |leases| leases.sort_by_key(|judged| Reverse(judged.verdict.overdue())),
    };
    let advise = async |_: &Source, found: &Found| {
        if options.is_table() && !options.no_headers {
            hints(found)
        } else {
            Vec::new()
        }
    };
    let fleet = sources.fleet(&args.saved)?;
    let printed = listing.print(ui, &fleet, advise).await?;
    if args.exit_code && printed.leases > 0 {
        return Ok(printed.exit.max(Exit::CheckFailed));
    }
    Ok(printed.exit)
}

/// One example of each case is enough.
fn hints(found: &Found) -> Vec<Hint> {
    let mut leases: Vec<_> = found.leases.iter().collect();
    leases.sort_by_key(|judged| Reverse(judged.verdict.overdue()));
    let mut cases = HashSet::new();
    let mut hints = Vec::new();
    for judged in leases {
        let case = (
            discriminant(&judged.verdict.kind),
            judged.holder_status().as_ref().map(discriminant),
        );
        if cases.insert(case) {
            for mut step in advice::next_steps(judged).into_iter().take(1) {
                step.text = format!("{}: {}", judged.lease.key, step.text);
                hints.push(step);
            }
        }
    }
    hints
}
