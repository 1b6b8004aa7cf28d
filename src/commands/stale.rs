use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem::discriminant;

use crate::commands::output::OutputFlags;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::commands::{list, report};
use crate::error::{Exit, Result};
use crate::lease::verdict::State;
use crate::render::advice;
use crate::render::column::Column;
use crate::source::query::HolderLookup;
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
    let source = sources.open(&args.saved)?;
    let mut found = source.find(&query).await?;
    found
        .leases
        .sort_by_key(|judged| Reverse(judged.verdict.overdue()));
    list::show(ui, &source, &query, &found, &options, COLUMNS)?;
    if options.is_table() {
        report::if_empty(ui, &query, &found, "Stale Leases");
    }
    let exit = report::gaps(ui, &source, &query, &found);
    if options.is_table() && !options.no_headers && !found.leases.is_empty() {
        report::remind_of_cluster(ui, &source);
        // One example of each case is enough.
        let mut cases = HashSet::new();
        for judged in &found.leases {
            if cases.insert((
                discriminant(&judged.verdict.kind),
                judged.holder_status().as_ref().map(discriminant),
            )) {
                for mut step in advice::next_steps(judged).into_iter().take(1) {
                    step.text = format!("{}: {}", judged.lease.key, step.text);
                    ui.hint(&step, &source.origin);
                }
            }
        }
    }
    if args.exit_code && !found.leases.is_empty() {
        return Ok(exit.max(Exit::CheckFailed));
    }
    Ok(exit)
}
