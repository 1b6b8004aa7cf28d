use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::Hash;
use std::mem::discriminant;

use tokio::sync::oneshot;

use crate::checks::examine::briefly;
use crate::checks::finding::Finding;
use crate::checks::ignore::Ignore;
use crate::checks::runner::LeaseDiagnosis;
use crate::commands::ignore::IgnoreFlags;
use crate::commands::list;
use crate::commands::output::OutputFlags;
use crate::commands::results::LeaseListing;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Hint, Result, Subcommand};
use crate::facts::Source;
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::store::Facts;
use crate::model::judged::Judged;
use crate::model::verdict::State;
use crate::output::column::Column;
use crate::ui::Ui;

const MOST_DIAGNOSED: usize = 5;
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
  kubectl lease stale -A --type=Election --exit-code --ignore 'staging/*'
  kubectl lease stale -A --all-contexts
  kubectl lease stale -n operators --holder-status=NotFound -o name")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Exit with 4 if any is Stale
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    ignore: IgnoreFlags,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    if args.ignore.is_given() && !args.exit_code {
        return Err(Error::usage(
            "--ignore changes only the exit code, so it needs --exit-code",
        ));
    }
    let options = args.output.options();
    let ignore = args.ignore.ignore();
    let holders = if options.needs_objects() || ignore.has_workloads() {
        HolderLookup::Workloads
    } else {
        HolderLookup::All
    };
    let mut query = args
        .selection
        .query(&args.names, list::detail(&options), holders);
    query.filter = args.selection.filter_within(State::Stale)?;
    let listing = LeaseListing {
        query: &query,
        options: &options,
        columns: COLUMNS,
        subject: "Stale Leases",
        order: |leases| leases.sort_by_key(|judged| Reverse(judged.verdict.overdue())),
    };
    let has_hints = options.is_table() && !options.no_headers;
    let has_failed = Cell::new(false);
    let find = async |source: &Source| {
        let (found, hints) = if has_hints {
            find_with_hints(source, &query).await?
        } else {
            (source.find(&query).await?, Vec::new())
        };
        if args.exit_code && fails(source, &found, &ignore).await {
            has_failed.set(true);
        }
        Ok((found, hints))
    };
    let fleet = sources.fleet(&args.saved)?;
    let printed = listing.print(ui, &fleet, find).await?;
    if has_failed.get() {
        return Ok(printed.exit.max(Exit::CheckFailed));
    }
    if args.exit_code && printed.leases > 0 {
        ui.say(
            "Every Stale Lease is ignored, by --ignore or by its annotation kubectl-lease/ignore.",
        );
    }
    Ok(printed.exit)
}

/// Whether any of the Stale Leases is not ignored.
async fn fails(source: &Source, found: &Found, ignore: &Ignore) -> bool {
    let mut leases: Vec<&Judged> = found.leases.iter().collect();
    leases.retain(|judged| !ignore.hides_lease(judged));
    if leases.iter().any(|judged| !ignore.depends_on_check(judged)) {
        return true;
    }
    let diagnoses = briefly(source, Facts::about(found, &leases)).await;
    leases.iter().zip(diagnoses).any(|(judged, diagnosis)| {
        let is_ignored = |finding: &Finding| ignore.hides(finding.check, judged);
        diagnosis.findings.is_empty() || !diagnosis.findings.iter().all(is_ignored)
    })
}

/// Of many Leases the most overdue is sure to be diagnosed, so that begins while the others' holders are looked up.
async fn find_with_hints(source: &Source, query: &Query) -> Result<(Found, Vec<Hint>)> {
    let (sender, most_overdue) = oneshot::channel();
    let listed = |leases: &[Judged]| {
        let first = leases.iter().min_by_key(|it| Reverse(it.verdict.overdue()));
        if let Some(first) = first.filter(|_| leases.len() > MOST_DIAGNOSED) {
            let _ = sender.send(first.clone());
        }
    };
    let early = async { Ok(briefly(source, Facts::of(most_overdue.await.ok())).await) };
    let (found, early) = tokio::try_join!(source.find_telling(query, Box::new(listed)), early)?;
    let hints = hints(source, &found, early).await;
    Ok((found, hints))
}

/// The first step for each kind of trouble. A hint that several Leases share is given once.
async fn hints(source: &Source, found: &Found, mut diagnoses: Vec<LeaseDiagnosis>) -> Vec<Hint> {
    let examples = examples(&found.leases);
    diagnoses.retain(|early| {
        examples
            .first()
            .is_some_and(|it| it.lease.key == early.lease)
    });
    let others = Facts::about(found, &examples[diagnoses.len()..]);
    diagnoses.extend(briefly(source, others).await);
    let mut cases = HashSet::new();
    let mut hints = Vec::new();
    for (judged, diagnosis) in examples.iter().zip(&diagnoses) {
        let first = diagnosis.findings.first();
        let trouble = first.map(|finding| (finding.check, finding.severity));
        let steps = diagnosis.first_hints();
        if cases.insert((case(judged), trouble)) && !steps.iter().all(|it| hints.contains(it)) {
            hints.extend(steps);
        }
    }
    let left_out = found.leases.len() - examples.len();
    if left_out > 0 {
        let text = format!("these hints leave out {left_out} of the Leases. To check them all");
        let words = found.namespace.iter().flat_map(|name| ["-n", name]);
        hints.push(Hint::plugin(text, Subcommand::Doctor, words));
    }
    hints
}

/// A few Leases are all diagnosed. Of many, it is the most overdue of each case.
fn examples(leases: &[Judged]) -> Vec<&Judged> {
    let mut examples: Vec<&Judged> = leases.iter().collect();
    examples.sort_by_key(|judged| Reverse(judged.verdict.overdue()));
    if examples.len() > MOST_DIAGNOSED {
        let mut cases = HashSet::new();
        examples.retain(|judged| cases.insert(case(judged)));
    }
    examples
}

fn case(judged: &Judged) -> impl Eq + Hash + use<> {
    let status = judged.holder_status().as_ref().map(discriminant);
    (discriminant(&judged.verdict.kind), status)
}
