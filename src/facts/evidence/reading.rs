//! A part of the evidence that cannot be read in time is reported as skipped, and holds up no other part.

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::Check;
use crate::diagnosis::skipped::{SkipReason, Unread};
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;

pub const TIME_LIMIT: Duration = Duration::from_secs(8);

/// The checks that need to know a holder's Pod.
pub const HOLDER_CHECKS: [Check; 6] = [
    Check::SharedIdentity,
    Check::ZombieHolder,
    Check::NotCampaigning,
    Check::DeadHolder,
    Check::ForeignHolder,
    Check::Flapping,
];
/// The checks that need to know the workload.
pub const WORKLOAD_CHECKS: [Check; 2] = [Check::CandidateForbidden, Check::NoLeader];

pub async fn in_time<T>(read: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    match tokio::time::timeout(TIME_LIMIT, read).await {
        Ok(result) => result,
        Err(_) => Err(Failure::TimedOut(TIME_LIMIT)),
    }
}

pub fn skip_reason(what: Unread, failure: &Failure) -> SkipReason {
    if failure.is_forbidden() {
        return SkipReason::Forbidden(what);
    }
    SkipReason::Failed {
        what,
        failure: failure.to_string(),
    }
}

pub fn gap_reason(what: Unread, gap: &Gap) -> SkipReason {
    match gap {
        Gap::Forbidden => SkipReason::Forbidden(what),
        Gap::NotSaved => SkipReason::NotSaved(what),
        Gap::TimedOut(limit) => skip_reason(what, &Failure::TimedOut(*limit)),
        Gap::Failed(failure) | Gap::Partial(failure) => SkipReason::Failed {
            what,
            failure: failure.clone(),
        },
    }
}

/// Gives what was read, or notes that `check` was skipped.
pub fn or_skip<T>(
    evidence: &mut Evidence,
    read: Result<T, Failure>,
    check: Check,
    what: Unread,
) -> Option<T> {
    if let Err(failure) = &read {
        evidence.skip(&[check], &skip_reason(what, failure));
    }
    read.ok()
}

/// Notes the checks that suffer from what a look-up of holders and workloads could not see.
pub fn skip_unseen(evidence: &mut Evidence, inventory: &Inventory) {
    let pods_forbidden = (!inventory.forbidden_namespaces.is_empty()).then_some(&Gap::Forbidden);
    if let Some(gap) = inventory.gap.as_ref().or(pods_forbidden) {
        let reason = gap_reason(Unread::Pods, gap);
        evidence.skip(&WORKLOAD_CHECKS, &reason);
        evidence.skip(&HOLDER_CHECKS, &reason);
    } else if let Some(gap) = inventory.unseen.values().next() {
        evidence.skip(&WORKLOAD_CHECKS, &gap_reason(Unread::Workloads, gap));
    }
    if inventory.nodes_forbidden {
        let checks = [
            Check::ZombieHolder,
            Check::DeadHolder,
            Check::ForeignHolder,
            Check::Heartbeat,
        ];
        evidence.skip(&checks, &SkipReason::Forbidden(Unread::Nodes));
    }
}
