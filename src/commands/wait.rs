use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::selection::{Names, NoSaved, Selection, one_of};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::facts::Source;
use crate::facts::awaited::AwaitedLeases;
use crate::facts::query::{HolderLookup, Query};
use crate::model::condition::Condition;
use crate::model::record::Key;
use crate::model::time::wait;
use crate::output::advice;
use crate::output::escape::escape;
use crate::recovery::wait as sentences;
use crate::ui::Ui;

/// How often a glob, a workload or a selection that has no Lease yet is looked for again.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// Wait until Leases are held, change hands, are freed, go stale or are deleted
///
/// It exits with 0 once every Lease has met the condition, and with 4 on a timeout. `held` needs a
/// renewal or a takeover during the wait, so a holder that has just died does not count. `held` and
/// `new-holder` also wait for a Lease that does not exist yet.
///
/// Here --holder is part of the condition. The other selection flags choose the Leases, once, at the start.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease wait deploy/cart-operator -n shop --for=held --timeout=2m
  kubectl lease wait kube-system/kube-scheduler --for=new-holder --holder cp-3
  kubectl lease wait lock-tfstate-default-prod -n infra --for=free --timeout=10m")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// What to wait for
    #[arg(long = "for", value_name = "CONDITION", ignore_case = true, value_parser = one_of::<Condition>())]
    condition: Condition,
    /// How long to wait. 0 checks once for free, stale and delete; held and new-holder need time to see a change
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let mut query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::None);
    let holder = query.filter.holder.take();
    let holder = holder.as_deref();
    check(args, &query)?;
    let source = sources.cluster()?;
    let cluster = source.require_cluster()?;

    let deadline = Instant::now() + args.timeout;
    let goal = sentences::goal(args.condition, holder);
    let progress = ui.progress();
    progress.set(&format!(
        "waiting up to {} for Leases {goal}",
        wait(args.timeout)
    ));
    let keys = choose_leases(&source, &query, args, deadline).await?;
    if keys.is_empty() {
        ui.say("No matching Leases found.");
        return Ok(Exit::Done);
    }
    let start = AwaitedLeases::start(cluster, &keys, args.condition, holder);
    let mut awaited = in_time(args, deadline, start).await?;
    // The report below says which Leases the deadline cut short.
    let _ = timeout_at(deadline, awaited.until_met()).await;
    drop(progress);

    let mut exit = Exit::Done;
    for (key, lease) in &awaited.leases {
        if lease.is_met {
            let line = sentences::met(args.condition, key, lease.latest.as_ref());
            ui.print(|out| writeln!(out, "{}", escape(&line)))?;
            continue;
        }
        let now = awaited.view(key);
        let obstacle = if awaited.is_connected() {
            sentences::obstacle(args.condition, holder, now.as_ref())
        } else {
            "its state is Unknown, because the connection to the API server was lost".to_owned()
        };
        let mut error = timed_out(args, &format!("{key} {goal}: {obstacle}"));
        if now.is_some() && exit == Exit::Done {
            error = error.hint(advice::describe("to see why", key));
        }
        exit = ui.report(&error, &source.origin);
    }
    Ok(exit)
}

fn check(args: &Args, query: &Query) -> Result<()> {
    args.saved.check("wait")?;
    let condition = args.condition;
    if query.names.is_empty() && !query.narrows() {
        return Err(Error::usage(
            "say which Leases to wait for: a NAME, or a selection such as -l or --type",
        ));
    }
    if args.selection.holder.is_some() && matches!(condition, Condition::Free | Condition::Delete) {
        return Err(Error::usage(format!(
            "--for={condition} leaves no holder for --holder to match"
        )));
    }
    if args.timeout.is_zero() && condition.awaits_creation() {
        return Err(Error::usage(format!(
            "--for={condition} has to see the Lease change, so it needs a --timeout above 0"
        )));
    }
    Ok(())
}

/// The Leases to wait for. The result is empty only where finding none is a success.
async fn choose_leases(
    source: &Source,
    query: &Query,
    args: &Args,
    deadline: Instant,
) -> Result<BTreeSet<Key>> {
    let may_be_missing = args.condition == Condition::Delete || query.ignore_not_found;
    loop {
        let found = in_time(args, deadline, source.find(query)).await?;
        if let Some(problem) = found.problems.into_iter().next() {
            return Err(problem);
        }
        let mut keys: BTreeSet<Key> = found.leases.iter().map(|it| it.lease.key.clone()).collect();
        let mut missing = None;
        for (key, error) in found.misses {
            // A name that says exactly which Lease is meant can be watched before it exists.
            let is_exact = !query.narrows()
                && !key.namespace.is_empty()
                && query.is_named(&key, found.namespace.as_deref());
            let waits_for_it = args.condition.awaits_creation() && !query.ignore_not_found;
            if is_exact && (waits_for_it || args.condition == Condition::Delete) {
                keys.insert(key);
            } else {
                missing.get_or_insert(error);
            }
        }
        let mut globs = query
            .names
            .iter()
            .filter(|name| name.is_glob() && name.target.is_none());
        let namespace = found.namespace.as_deref();
        if let Some(glob) = globs.find(|glob| !keys.iter().any(|key| glob.matches(key, namespace)))
        {
            missing.get_or_insert(Error::failed(format!("no Lease matches {glob}")));
        }
        if keys.is_empty() {
            missing.get_or_insert(Error::failed("no Lease matches the selection"));
        }
        let Some(missing) = missing.filter(|_| !may_be_missing) else {
            return Ok(keys);
        };
        if !args.condition.awaits_creation() {
            return Err(missing);
        }
        sleep_until(deadline.min(Instant::now() + SEARCH_INTERVAL)).await;
        if Instant::now() >= deadline {
            return Err(Error {
                hints: missing.hints,
                ..timed_out(args, &format!("a Lease to appear: {}", missing.message))
            });
        }
    }
}

/// Bounds a request by the deadline, unless the condition is checked only once.
async fn in_time<T>(
    args: &Args,
    deadline: Instant,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    if args.timeout.is_zero() {
        return request.await;
    }
    timeout_at(deadline, request)
        .await
        .unwrap_or_else(|_| Err(timed_out(args, "the API server to answer")))
}

fn timed_out(args: &Args, what: &str) -> Error {
    let message = format!("timed out after {} waiting for {what}", wait(args.timeout));
    Error::new(Exit::CheckFailed, message)
}
