//! Locks that never expire: `stuck-lock` and `legacy-lock`.

use crate::diagnosis::evidence::{LeaderForLifeLock, Observed};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{OwnerState, Problem};
use crate::diagnosis::remedy::Remedy;
use crate::model::holder::HolderStatus;
use crate::model::systems::locked_since;
use crate::model::time::HOUR;
use crate::model::verdict::State;

pub fn stuck(observed: &Observed) -> Option<Finding> {
    let judged = &observed.judged;
    if judged.verdict.state != State::Locked {
        return None;
    }
    let taken = locked_since(&judged.lease);
    let seconds = judged
        .verdict
        .observed
        .seconds_since(taken.or(judged.lease.created)?);
    if seconds <= HOUR {
        return None;
    }
    // Locks are reused, so an old one that records no time may have been taken a moment ago.
    let severity = if taken.is_some() {
        Severity::Warning
    } else {
        Severity::Info
    };
    let problem = Problem::StuckLock {
        judged: Box::new(judged.clone()),
        created_ago: taken.is_none().then_some(seconds),
    };
    Some(observed.finding(
        severity,
        problem,
        vec![Remedy::Unlock(Box::new(judged.clone()))],
    ))
}

/// A leader-for-life ConfigMap is deleted with its owner Pod, so it stays for as long as a dead Pod does.
pub fn legacy(lock: &LeaderForLifeLock) -> Option<Finding> {
    let delete_owner = |is_stranded| Remedy::DeleteOwnerPod {
        pod: lock.owner.clone(),
        is_stranded,
    };
    let (state, remedy) = match lock.holder.status {
        HolderStatus::NodeNotReady => (OwnerState::Stranded, delete_owner(true)),
        HolderStatus::NotFound => (OwnerState::Gone, Remedy::CheckGarbageCollector),
        _ => {
            let pod = lock.holder.pod.as_ref().filter(|pod| pod.finished)?;
            let reason = pod
                .trouble
                .as_ref()
                .map(|trouble| trouble.as_str().to_owned());
            (OwnerState::Ended(reason), delete_owner(false))
        }
    };
    Some(Finding {
        severity: Severity::Error,
        leases: Vec::new(),
        problem: Problem::LegacyLock {
            config_map: lock.key.clone(),
            owner: lock.owner.name.clone(),
            state,
        },
        remedies: vec![remedy],
        cause: None,
    })
}
