//! Whether the leader is evicted or fenced.

use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::pod::Pod;
use crate::model::verdict::State;
use crate::model::workload::{WorkloadId, WorkloadKind};
use crate::recovery::rules::failover::situation::{EvictionCheck, FailoverMethod, Situation};

/// Why the leader's Pod is not evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvictionObstacle {
    /// The holder is a host process, or its Pod is gone.
    NoPod,
    StaticPod,
    /// Nothing would create the Pod again.
    NoOwner,
    /// No kubelet would stop the Pod.
    NodeNotReady,
    NotRunning,
    /// The Pod's replacement would have the same identity, and could resume the Lease as its own.
    IdentityOutlivesPod,
    Forbidden,
    /// Only a Deployment replaces a Pod at once and anywhere. `--method=evict` overrides this.
    NotADeployment,
    /// Its holder is no longer renewing. `--method=evict` overrides this.
    Stale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodChoice {
    Evict,
    /// With the reason for not evicting, unless the user asked for a fence.
    Fence(Option<EvictionObstacle>),
}

impl MethodChoice {
    pub fn method(self) -> FailoverMethod {
        match self {
            Self::Evict => FailoverMethod::Evict,
            Self::Fence(_) => FailoverMethod::Fence,
        }
    }
}

/// The error is for an eviction that was asked for and cannot work.
pub fn choose_method(
    situation: &Situation,
    asked: Option<FailoverMethod>,
) -> Result<MethodChoice, EvictionObstacle> {
    use EvictionObstacle::{NotADeployment, Stale};
    match (asked, eviction_obstacle(situation)) {
        (Some(FailoverMethod::Fence), _) => Ok(MethodChoice::Fence(None)),
        (_, None) => Ok(MethodChoice::Evict),
        (None, Some(obstacle)) => Ok(MethodChoice::Fence(Some(obstacle))),
        (Some(FailoverMethod::Evict), Some(NotADeployment | Stale)) => Ok(MethodChoice::Evict),
        (Some(FailoverMethod::Evict), Some(obstacle)) => Err(obstacle),
    }
}

/// The obstacles that the user can override come last, so that they hide no other.
fn eviction_obstacle(situation: &Situation) -> Option<EvictionObstacle> {
    let judged = situation.judged;
    let Some(pod) = judged.pod() else {
        return Some(EvictionObstacle::NoPod);
    };
    let node_is_lost = judged.holder_status() == Some(HolderStatus::NodeNotReady)
        || situation.node(judged.node()).is_some_and(|it| !it.is_ready);
    let kind = pod.workload.as_ref().and_then(WorkloadId::known_kind);
    if pod.is_static() {
        Some(EvictionObstacle::StaticPod)
    } else if pod.workload.is_none() {
        Some(EvictionObstacle::NoOwner)
    } else if node_is_lost {
        Some(EvictionObstacle::NodeNotReady)
    } else if pod.finished || pod.is_crashing() {
        Some(EvictionObstacle::NotRunning)
    } else if !identity_ends_with_pod(situation.holder(), pod) {
        Some(EvictionObstacle::IdentityOutlivesPod)
    } else if situation.eviction == EvictionCheck::Forbidden {
        Some(EvictionObstacle::Forbidden)
    } else if kind != Some(WorkloadKind::Deployment) {
        Some(EvictionObstacle::NotADeployment)
    } else if judged.verdict.state == State::Stale {
        Some(EvictionObstacle::Stale)
    } else {
        None
    }
}

fn identity_ends_with_pod(holder: &str, pod: &Pod) -> bool {
    let is_unique_to_the_process = identity::short(holder) != holder;
    let has_generated_name =
        identity::is_generated(&pod.key.name) && holder.contains(&pod.key.name);
    is_unique_to_the_process || has_generated_name || (!pod.uid.is_empty() && holder == pod.uid)
}
