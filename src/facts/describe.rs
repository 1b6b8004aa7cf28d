//! Gathers all that `describe` shows about the Leases that a query found.

use std::rc::Rc;

use futures::future::join_all;

use crate::cluster::client::Cluster;
use crate::diagnosis::checks::{leaderless, missing};
use crate::diagnosis::evidence::{Evidence, NODE_LEASE_NAMESPACE, WorkloadWithoutLease};
use crate::diagnosis::finding::Finding;
use crate::diagnosis::previous::{PreviousHolder, previous_holder};
use crate::diagnosis::report::{LeaseDiagnosis, diagnose_each};
use crate::diagnosis::skipped::{SkipReason, Skipped, Unread};
use crate::facts::evidence::events::new_leader;
use crate::facts::evidence::{around, in_time, logs, saved, skip_reason};
use crate::facts::pod_logs::LogGap;
use crate::facts::query::Found;
use crate::facts::related;
use crate::facts::{Source, Store};
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::event::LeaseEvent;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::legacy_lock::{LegacyLock, may_have_legacy_locks};
use crate::model::systems::system::Type;
use crate::model::workload::Workload;

const LEASES_AT_ONCE: usize = 16;

pub struct Description {
    pub context: Option<String>,
    pub leases: Vec<Described>,
    pub missing: Vec<MissingLease>,
    pub inventory: Rc<Inventory>,
    pub skipped: Vec<Skipped>,
    pub unread_logs: Vec<LogGap>,
}

pub struct Described {
    pub judged: Judged,
    pub diagnosis: LeaseDiagnosis,
    /// Oldest first, or `None` if they were not read.
    pub events: Option<Vec<LeaseEvent>>,
    pub previous_holder: Option<PreviousHolder>,
    pub companions: Companions,
}

/// The other objects that take part in one Lease's election.
#[derive(Default)]
pub struct Companions {
    pub legacy_locks: Vec<LegacyLock>,
    pub lease_candidates: Vec<LeaseCandidate>,
    pub unread: Vec<SkipReason>,
}

/// Why a Lease that the user asked for does not exist: a workload's, or those of some Nodes.
pub struct MissingLease {
    pub workload: Option<Workload>,
    pub finding: Finding,
}

pub async fn describe(source: &Source, found: &Found) -> Description {
    let mut evidence = Evidence::of(found.leases.iter().cloned());
    evidence.workloads_without_lease = workloads_without_lease(source, found);
    let misses = found.misses.iter().map(|(key, _)| key);
    let nodes: Vec<&str> = misses
        .filter(|key| key.namespace == NODE_LEASE_NAMESPACE)
        .map(|key| key.name.as_str())
        .collect();
    let (mut events, companions) = match &source.store {
        _ if found.leases.is_empty()
            && nodes.is_empty()
            && evidence.workloads_without_lease.is_empty() =>
        {
            (None, Vec::new())
        }
        Store::Cluster(cluster) => {
            evidence.set_inventory(found.inventory.clone());
            tokio::join!(
                around::chosen_leases(cluster, &mut evidence, &nodes),
                all_companions(cluster, &found.leases)
            )
        }
        Store::Dump(dump) => {
            saved::add_other_leases(dump, &mut evidence);
            let events = saved::complete(dump, &mut evidence);
            evidence.nodes_without_lease = saved::nodes_without_lease(dump, &evidence);
            evidence
                .nodes_without_lease
                .retain(|node| nodes.contains(&node.name.as_str()));
            (events, Vec::new())
        }
    };
    let mut diagnoses = diagnose_each(&evidence, found.leases.len());
    let findings = diagnoses
        .iter_mut()
        .flat_map(|diagnosis| &mut diagnosis.findings);
    let unread_logs = logs::add_causes(source, &evidence, findings.collect()).await;
    let mut companions = companions.into_iter();
    let mut leases = Vec::new();
    for (judged, diagnosis) in found.leases.iter().zip(diagnoses) {
        let events = events
            .as_mut()
            .map(|events| events.remove(&judged.lease.key).unwrap_or_default());
        let leaders = events
            .iter()
            .flatten()
            .filter_map(|event| Some((event.time, new_leader(event)?.to_owned())));
        leases.push(Described {
            previous_holder: previous_holder(
                judged,
                &Election::of(judged, &found.inventory),
                leaders.collect(),
            ),
            judged: judged.clone(),
            diagnosis,
            events,
            companions: companions.next().unwrap_or_default(),
        });
    }
    Description {
        context: source
            .cluster()
            .and_then(|cluster| cluster.connection.context())
            .map(str::to_owned),
        leases,
        missing: missing_leases(&evidence),
        inventory: found.inventory.clone(),
        skipped: evidence.skipped,
        unread_logs,
    }
}

fn workloads_without_lease(source: &Source, found: &Found) -> Vec<WorkloadWithoutLease> {
    let observed = match &source.store {
        Store::Cluster(cluster) => Some(cluster.clock.now()),
        Store::Dump(dump) => dump
            .leases
            .iter()
            .map(|judged| judged.verdict.observed)
            .max(),
    };
    let observed = observed.unwrap_or_else(|| jiff::Timestamp::now().into());
    let convert = found
        .without_lease
        .iter()
        .map(|without| WorkloadWithoutLease {
            workload: without.workload.clone(),
            observed,
            expected: without.expected.first().cloned(),
            missing_rights: None,
        });
    convert.collect()
}

fn missing_leases(evidence: &Evidence) -> Vec<MissingLease> {
    let of_workloads = evidence.workloads_without_lease.iter().map(|without| {
        let election = Election::of_workload(&without.workload, &evidence.inventory);
        MissingLease {
            workload: Some(without.workload.clone()),
            finding: leaderless::without_lease(without, &election),
        }
    });
    let of_nodes = missing::nodes(evidence).map(|finding| MissingLease {
        workload: None,
        finding,
    });
    of_workloads.chain(of_nodes).collect()
}

async fn all_companions(cluster: &Cluster, leases: &[Judged]) -> Vec<Companions> {
    let mut all = Vec::new();
    // Each read has a time limit, which must not run out while the read waits for its turn.
    for some in leases.chunks(LEASES_AT_ONCE) {
        all.extend(join_all(some.iter().map(|judged| companions(cluster, judged))).await);
    }
    all
}

async fn companions(cluster: &Cluster, judged: &Judged) -> Companions {
    let lease = &judged.lease;
    let legacy_locks = async {
        if !may_have_legacy_locks(judged) {
            return Ok(Default::default());
        }
        related::read_legacy_locks(cluster, lease).await
    };
    let lease_candidates = async {
        let is_free_election = judged.verdict.kind != Type::Heartbeat && lease.holder().is_none();
        if lease.spec.strategy.is_none() && !is_free_election {
            return Ok(Vec::new());
        }
        cluster.lease_candidates(&lease.key).await
    };
    let (legacy_locks, lease_candidates) =
        tokio::join!(in_time(legacy_locks), in_time(lease_candidates));
    let mut companions = Companions::default();
    match legacy_locks {
        Ok((locks, forbidden)) => {
            companions.legacy_locks = locks;
            companions.unread.extend(
                forbidden
                    .into_iter()
                    .map(|kind| SkipReason::Forbidden(Unread::LegacyLock(kind))),
            );
        }
        Err(failure) => companions
            .unread
            .push(skip_reason(Unread::LegacyLocks, &failure)),
    }
    match lease_candidates {
        Ok(candidates) => companions.lease_candidates = candidates,
        Err(failure) => companions
            .unread
            .push(skip_reason(Unread::LeaseCandidates, &failure)),
    }
    companions
}
