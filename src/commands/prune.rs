use crate::cluster::leases::Detail;
use crate::commands::chosen::is_meant;
use crate::commands::freeing::Run;
use crate::commands::report;
use crate::commands::reporter::Reporter;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Hint, Result};
use crate::facts::Source;
use crate::facts::query::{Found, HolderLookup, Query};
use crate::model::judged::Judged;
use crate::model::time::{DAY, age};
use crate::model::verdict::State;
use crate::recovery::options::{Command, Options};
use crate::recovery::outcome::report::OutcomeKind;
use crate::recovery::plan::{Plan, Plans};
use crate::recovery::prune::claims::claims;
use crate::recovery::prune::words::{self as sentences, Deletions};
use crate::recovery::prune::{Kept, election_of, is_unheld, reason_to_keep, was_freed_lately};
use crate::ui::Ui;

/// Delete leftover Leases, after confirmation and a backup
///
/// A leftover has been Stale for a day (or --older-than), its holder is gone or has finished, no
/// Pod waits for it, and no owner, deployment tool or Role claims it. With --state=Free, it is one that
/// was given up that long ago, and that no workload uses.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease prune -A --dry-run
  kubectl lease prune -n kube-node-lease
  kubectl lease prune -A --state=Stale,Free --older-than 30d --yes --backup pruned.json")]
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
        .query(&args.names, Detail::Whole, HolderLookup::Elections)
        .for_writing();
    query.filter.states = states(&args.selection)?;
    let least_age = *query.filter.older_than.get_or_insert(DAY);
    let source = sources.cluster_for_pruning()?;
    let mut found = source.find(&query).await?;
    let namespace = found.namespace.as_deref();
    found
        .leases
        .retain(|it| !was_freed_lately(it, least_age) && is_meant(&query, namespace, it));
    report::unseen_holders(ui, &source, &found);
    let states: Vec<String> = query.filter.states.iter().map(State::to_string).collect();
    let what = format!(
        "{} Leases older than {}",
        states.join(" or "),
        age(least_age)
    );
    report::if_empty(ui, &query, &found, &what);
    let mut exit = report::gaps(ui, &source, &query, &found);

    let options = Options {
        command: Command::Prune,
        delete: true,
        dry_run: args.safeguards.dry_run(),
        ..Options::default()
    };
    let inventory = found.inventory.clone();
    let (plans, kept) = sort_out(&source, found, &options).await?;
    let mut reporter = Reporter::new(ui, &source.origin, &args.safeguards);
    for (judged, reason) in &kept {
        reporter.report(sentences::kept(judged, reason));
    }
    let planned = plans.active.len();
    let run = Run {
        ui,
        source: &source,
        options: &options,
        safeguards: &args.safeguards,
    };
    run.carry_out(plans, &inventory, &mut reporter).await?;

    let mut hints = Vec::new();
    if planned + kept.len() > 0 {
        let deletions = Deletions {
            planned,
            done: reporter.count(OutcomeKind::Deleted) + reporter.count(OutcomeKind::DryRun),
            in_doubt: reporter.in_doubt,
            is_dry_run: options.is_dry_run(),
        };
        let (line, for_kept) = sentences::totals(deletions, &kept);
        ui.say(&line);
        hints = for_kept;
    }
    exit = exit.max(reporter.finish());
    if exit == Exit::Interrupted {
        return Ok(exit);
    }
    hints.extend(about_free_leases(&source, &query, args).await);
    for mut hint in hints {
        args.safeguards.keep_dry_run(&mut hint);
        ui.hint(&hint, &source.origin);
    }
    let unseen = kept
        .iter()
        .filter(|(_, reason)| reason.is_for_lack_of_a_look_up())
        .count();
    if unseen > 0 && exit < Exit::Failed {
        let text = format!(
            "leftovers may remain: the holders or Pods of {unseen} of the Leases could not be looked up"
        );
        exit = ui.report(&Error::failed(text), &source.origin);
    }
    Ok(exit)
}

/// Free Leases are pruned only when they are asked for.
fn states(selection: &Selection) -> Result<Vec<State>> {
    if selection.state.is_empty() {
        return Ok(vec![State::Stale]);
    }
    let mut states = vec![State::Stale, State::Free];
    states.retain(|state| selection.state.contains(state));
    if states.is_empty() {
        return Err(Error::usage(
            "prune selects only Stale or Free Leases, so --state must include one of them",
        ));
    }
    Ok(states)
}

/// Gives the Leases to delete, and those to keep.
async fn sort_out(
    source: &Source,
    found: Found,
    options: &Options,
) -> Result<(Plans, Vec<(Judged, Kept)>)> {
    let unheld: Vec<&Judged> = found.leases.iter().filter(|it| is_unheld(it)).collect();
    let claims = claims(source.require_cluster()?, &unheld).await;
    let mut plans = Plans::default();
    let mut kept = Vec::new();
    for judged in found.leases {
        match reason_to_keep(&judged, &election_of(&judged, &found.inventory), &claims) {
            Some(reason) => kept.push((judged, reason)),
            None => plans.active.push(Plan::new(judged, false, options)),
        }
    }
    Ok((plans, kept))
}

/// Mentions the old Free Leases, for a run that chose no state and no holder.
async fn about_free_leases(source: &Source, query: &Query, args: &Args) -> Option<Hint> {
    let filter = &query.filter;
    if !args.selection.state.is_empty() || filter.holder.is_some() || filter.needs_holders() {
        return None;
    }
    let least_age = filter.older_than?;
    let mut free = Query {
        detail: Detail::Record,
        holders: HolderLookup::None,
        ignore_not_found: true,
        ..query.clone()
    };
    free.filter.states = vec![State::Free];
    let found = source.find(&free).await.ok()?;
    let old = found
        .leases
        .iter()
        .filter(|it| !was_freed_lately(it, least_age));
    let count = old.count();
    (count > 0).then(|| sentences::free_not_considered(count, &free, found.namespace.as_deref()))
}
