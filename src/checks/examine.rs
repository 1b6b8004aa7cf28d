//! What each command asks the store of facts for. All of them then run the same checks, so they cannot disagree.

use std::collections::HashSet;
use std::time::Duration;

use crate::checks::CHECKS;
use crate::checks::ignore::Ignore;
use crate::checks::runner::{LeaseDiagnosis, diagnose_each};
use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::error::Result;
use crate::facts::errors::request_error;
use crate::facts::in_cluster::missing_namespace;
use crate::facts::load::{Place, Request, load};
use crate::facts::query::Found;
use crate::facts::store::Facts;
use crate::facts::watch::{Watch, load_watching};
use crate::facts::{Source, Store};
use crate::model::gap::Gap;
use crate::model::holder::Reason;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

/// A hint is an extra, so it goes by what was read in this time.
const HINT_DEADLINE: Duration = Duration::from_secs(3);
/// The least that a hint needs in order to agree with `doctor` about a Lease that has no leader.
const HINT_NEEDS: &[Need] = &[
    Need::Pods,
    Need::Rights,
    Need::Logs,
    Need::Webhooks,
    Need::DryRuns,
    Need::Heartbeats,
];

/// All that any check needs, but for `except`.
pub fn needs_of_checks(except: &[Need]) -> Vec<Need> {
    let needs = CHECKS.iter().flat_map(|check| check.needs);
    needs
        .filter(|need| !except.contains(need))
        .copied()
        .collect()
}

/// The facts about a whole namespace or cluster. Also gives the one namespace that was looked at, if the user has no
/// permission to list Leases in all. It fails if the server cannot be reached, or no Leases may be listed.
pub async fn everything_in(
    source: &Source,
    namespace: Option<&str>,
    observe: Duration,
) -> Result<(Facts, Option<String>)> {
    let needs = needs_of_checks(&[Need::OtherLeases]);
    let request = |namespace| Request {
        needs: &needs,
        place: Place::of(namespace),
        deadline: None,
    };
    let cluster = match &source.store {
        Store::Cluster(cluster) => cluster,
        Store::Dump(dump) => {
            let is_there =
                |it: &&Judged| namespace.is_none_or(|name| name == it.lease.key.namespace);
            let facts = Facts::of(dump.leases.iter().filter(is_there).cloned());
            return Ok((load(source, facts, &request(namespace)).await, None));
        }
    };
    let watch = async |namespace| {
        let watch = Watch {
            scope: Scope::default().in_namespace(namespace),
            length: observe,
            only: None,
        };
        load_watching(
            source,
            cluster,
            &watch,
            Facts::default(),
            &request(namespace),
        )
        .await
    };
    let mut only_namespace = None;
    let exists = async {
        match namespace {
            Some(name) => missing_namespace(cluster, name).await.map_or(Ok(()), Err),
            None => Ok(()),
        }
    };
    let ((), mut facts) = tokio::try_join!(exists, async { Ok(watch(namespace).await) })?;
    if namespace.is_none() && facts.as_ref().is_err_and(Failure::is_forbidden) {
        let own = cluster.connection.namespace();
        only_namespace = Some(own.to_owned());
        facts = watch(Some(own)).await;
    }
    let facts = facts.map_err(|failure| request_error(cluster, "list Leases", failure))?;
    Ok((facts, only_namespace))
}

/// The facts about the Leases that a query found. With `observe`, they are watched for that long.
pub async fn chosen(source: &Source, found: &Found, observe: Option<Duration>) -> Result<Facts> {
    let facts = Facts::found(found);
    if facts.leases.is_empty()
        && facts.workloads_without_lease.is_empty()
        && facts.nodes_without_lease.is_empty()
    {
        return Ok(facts);
    }
    let mut needs = needs_of_checks(if observe.is_some() {
        &[]
    } else {
        &[Need::ApiTimes]
    });
    needs.extend([Need::LegacyLocks, Need::LeaseCandidates]);
    let request = Request {
        needs: &needs,
        place: Place::AroundLeases,
        deadline: None,
    };
    let mut facts = match (source.cluster(), observe) {
        (Some(cluster), Some(length)) => {
            let keys: HashSet<Key> = facts.leases.iter().map(|it| it.key().clone()).collect();
            let namespaces: HashSet<&str> = keys.iter().map(|key| key.namespace.as_str()).collect();
            let namespace = match Vec::from_iter(namespaces)[..] {
                [] => found.namespace.as_deref(),
                [only] => Some(only),
                _ => None,
            };
            let watch = Watch {
                scope: Scope::default().in_namespace(namespace),
                length,
                only: Some(&keys),
            };
            let facts = load_watching(source, cluster, &watch, facts, &request).await;
            facts.map_err(|failure| request_error(cluster, "list Leases", failure))?
        }
        _ => load(source, facts, &request).await,
    };
    forget_neighbours(&mut facts);
    Ok(facts)
}

/// The neighbours were asked in case they compete for a chosen Lease. Their own troubles are not in question.
fn forget_neighbours(facts: &mut Facts) {
    let elected = facts
        .in_question()
        .filter_map(|it| Some(it.judged.workload.as_ref()?.id.clone()));
    let mut chosen: HashSet<WorkloadId> = elected.collect();
    let named = facts
        .workloads_without_lease
        .iter()
        .filter(|it| it.is_named);
    chosen.extend(named.map(|it| it.workload.clone()));
    facts
        .workloads_without_lease
        .retain(|it| chosen.contains(&it.workload));
    facts
        .leader_for_life_locks
        .retain(|lock| lock.workload.as_ref().is_none_or(|id| chosen.contains(id)));
}

/// Diagnoses a few Leases whose holders have been looked up, quickly enough for a hint. The order is kept.
pub async fn briefly(source: &Source, mut facts: Facts) -> Vec<LeaseDiagnosis> {
    // A look-up that has just failed would only fail again.
    let has_failed = |judged: &Judged| {
        let reason = judged.holder.as_ref().and_then(|it| it.reason.as_ref());
        matches!(reason, Some(Reason::Gap(Gap::Failed(_) | Gap::TimedOut(_))))
    };
    if !facts.leases.is_empty() && !facts.leases.iter().any(|it| has_failed(&it.judged)) {
        facts = facts_for_hints(source, facts, Some(HINT_DEADLINE)).await;
    }
    diagnose_each(&facts, &Ignore::default()).0
}

pub async fn facts_for_hints(source: &Source, facts: Facts, deadline: Option<Duration>) -> Facts {
    let request = Request {
        needs: HINT_NEEDS,
        place: Place::AroundLeases,
        deadline,
    };
    let mut facts = load(source, facts, &request).await;
    forget_neighbours(&mut facts);
    facts
}
