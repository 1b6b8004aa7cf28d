use crate::cluster::leases::Detail;
use crate::commands::freeing::carry_out;
use crate::commands::report;
use crate::commands::reporter::Reporter;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Result};
use crate::lease::holder::Holder;
use crate::lease::time::{DAY, age};
use crate::lease::verdict::State;
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::leftover::reason_to_keep;
use crate::recovery::rules::plan::{Plan, ReleaseOptions, method_for_silent};
use crate::recovery::run::task::{EngineOptions, Job};
use crate::render::recovery::report::{OutcomeKind, Report};
use crate::source::query::HolderLookup;
use crate::source::related;
use crate::ui::Ui;

/// Delete leftover Leases, after confirmation and a backup
///
/// A leftover has been Stale for a day (or --older-than), its holder exists nowhere in the cluster, and no
/// owner, deployment tool or Role claims it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease prune -A --dry-run
  kubectl lease prune -n kube-node-lease
  kubectl lease prune -A --older-than 30d --yes --backup pruned.json")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("prune")?;
    args.safeguards.check()?;
    let mut query = args
        .selection
        .query(&args.names, Detail::Whole, HolderLookup::All)
        .for_writing();
    query.filter = args.selection.filter_within(State::Stale)?;
    let least_age = *query.filter.older_than.get_or_insert(DAY);
    let source = sources.cluster()?;
    let cluster = source.require_cluster()?;
    let found = source.find(&query).await?;
    report::unseen_holders(ui, &source, &found);
    report::if_empty(
        ui,
        &query,
        &found,
        &format!("Stale Leases older than {}", age(least_age)),
    );
    let gaps = report::gaps(ui, &source, &query, &found);
    let orphans = found.leases.iter().filter(|judged| {
        judged
            .holder
            .as_deref()
            .is_some_and(Holder::is_certainly_gone)
    });
    let claims = related::claims(cluster, &orphans.collect::<Vec<_>>()).await;
    let mut reporter = Reporter::new(ui, &source.origin, &args.safeguards);
    let mut jobs = Vec::new();
    for judged in found.leases {
        match reason_to_keep(&judged, &claims) {
            Some(reason) => reporter.report(Report::new(&judged, OutcomeKind::Skipped, reason)),
            None => jobs.push(Job {
                plan: Plan::Act(method_for_silent(&judged, Some(judged.verdict.observed))),
                judged,
                goal: Goal::Delete,
                exact: false,
            }),
        }
    }
    let options = EngineOptions {
        release: ReleaseOptions {
            delete: true,
            ..ReleaseOptions::default()
        },
        dry_run: args.safeguards.dry_run(),
        ..EngineOptions::default()
    };
    carry_out(ui, &source, jobs, &options, &args.safeguards, &mut reporter).await?;
    Ok(reporter.finish().max(gaps))
}
