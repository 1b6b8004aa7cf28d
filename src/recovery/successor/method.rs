//! Whether the leader is evicted or fenced.

use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::pod::{Container, Pod};
use crate::model::verdict::State;
use crate::model::workload::{WorkloadId, WorkloadKind};
use crate::output::advice;
use crate::recovery::exit::{has_fixed_identity, runs_holder};
use crate::recovery::options::{Method, Options};
use crate::recovery::plan::refusal::Explanation;
use crate::recovery::successor::Situation;

/// Why the leader's Pod is not evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvictionObstacle {
    /// The holder is a host process, its Pod is gone, or its Pod is only a guess.
    NoPod,
    StaticPod,
    /// Nothing would create the Pod again.
    NoOwner,
    /// The Pod's replacement would have the same identity, and could resume the Lease as its own.
    IdentityOutlivesPod,
    Forbidden,
    /// No kubelet would stop the Pod.
    NodeNotReady,
    /// A DaemonSet's replacement would start on the Node that leadership must leave.
    ReturnsToNode,
    NotRunning,
    /// Only a Deployment replaces a Pod at once and anywhere.
    NotADeployment,
    /// Its holder is no longer renewing.
    Stale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodChoice {
    Evict,
    /// With the reason for not evicting, unless the user asked for a fence.
    Fence(Option<EvictionObstacle>),
}

/// The error is for an eviction that was asked for or is needed, and cannot work.
pub fn choose_method(
    situation: &Situation,
    has_standby: bool,
    options: &Options,
) -> Result<MethodChoice, EvictionObstacle> {
    use EvictionObstacle::{NoPod, NotADeployment, Stale};
    let obstacle = obstacle(situation, has_standby, options);
    let is_gone = situation.judged.holder_status() == Some(HolderStatus::NotFound);
    match (options.method, obstacle) {
        (Some(Method::Fence), _) => Ok(MethodChoice::Fence(None)),
        (_, None) => Ok(MethodChoice::Evict),
        (Some(Method::Evict), Some(NotADeployment | Stale)) => Ok(MethodChoice::Evict),
        (Some(Method::Evict), Some(obstacle)) => Err(obstacle),
        (None, Some(NoPod)) if is_gone => Ok(MethodChoice::Fence(Some(NoPod))),
        (None, Some(obstacle)) if has_standby => Ok(MethodChoice::Fence(Some(obstacle))),
        (None, Some(obstacle)) => Err(obstacle),
    }
}

/// The obstacles that a flag can override come last, so that they hide no other.
fn obstacle(
    situation: &Situation,
    has_standby: bool,
    options: &Options,
) -> Option<EvictionObstacle> {
    let judged = situation.judged;
    let Some(pod) = judged.pod() else {
        return Some(EvictionObstacle::NoPod);
    };
    let kind = pod.workload.as_ref().and_then(WorkloadId::known_kind);
    let is_deployment = kind == Some(WorkloadKind::Deployment);
    if pod.is_static() {
        Some(EvictionObstacle::StaticPod)
    } else if pod.workload.is_none() {
        Some(EvictionObstacle::NoOwner)
    } else if !identity_ends_with_pod(judged, pod) {
        Some(EvictionObstacle::IdentityOutlivesPod)
    } else if !situation.may_evict {
        Some(EvictionObstacle::Forbidden)
    } else if situation.is_on_lost_node() && (has_standby || !is_deployment) {
        // Only a Deployment replaces a Pod that is still Terminating.
        Some(EvictionObstacle::NodeNotReady)
    } else if !has_standby {
        // Only the eviction brings a candidate, so what would favour a fence does not count.
        let returns = kind == Some(WorkloadKind::DaemonSet) && options.node.is_some();
        returns.then_some(EvictionObstacle::ReturnsToNode)
    } else if !may_run_holder(judged, pod) {
        Some(EvictionObstacle::NotRunning)
    } else if !is_deployment {
        Some(EvictionObstacle::NotADeployment)
    } else if judged.verdict.state == State::Stale {
        Some(EvictionObstacle::Stale)
    } else {
        None
    }
}

fn identity_ends_with_pod(judged: &Judged, pod: &Pod) -> bool {
    let holder = judged.lease.holder().unwrap_or_default();
    let has_generated_name =
        identity::is_generated(&pod.key.name) && holder.contains(&pod.key.name);
    !has_fixed_identity(judged) || has_generated_name || holder == pod.uid
}

/// A process that started after the Lease was acquired is not its holder, unless it has the same identity.
fn may_run_holder(judged: &Judged, pod: &Pod) -> bool {
    let all_run = !pod.containers.is_empty() && pod.containers.iter().all(Container::is_running);
    let all_are_later = all_run && !has_fixed_identity(judged) && !runs_holder(pod, judged);
    !pod.finished && !pod.is_crashing() && !all_are_later
}

impl EvictionObstacle {
    /// Follows "no eviction, because".
    pub fn cause(self) -> &'static str {
        match self {
            Self::NoPod => "the identity names no Pod here for certain",
            Self::StaticPod => "the leader is a static Pod",
            Self::NoOwner => "nothing would replace the leader's Pod",
            Self::IdentityOutlivesPod => "the Pod's replacement could have the same identity",
            Self::Forbidden => "you have no permission to evict Pods",
            Self::NodeNotReady => "the leader's Node is not Ready",
            Self::ReturnsToNode => "its DaemonSet would start the replacement on the same Node",
            Self::NotRunning => "the process that took the Lease is not running in that Pod",
            Self::NotADeployment => "the leader's Pod does not belong to a Deployment",
            Self::Stale => "the leader has stopped renewing",
        }
    }

    pub fn explain(self, judged: &Judged, options: &Options) -> Explanation {
        let key = &judged.lease.key;
        let hint = if options.method == Some(Method::Evict) {
            options.failover_with("to fence the leader out instead", key, "--method=fence")
        } else if self == Self::IdentityOutlivesPod {
            let text =
                "a replacement with that identity resumes the Lease with no wait, so restart it";
            advice::restart(judged, text)
        } else {
            advice::describe("it has no standby either. To see its candidates", key)
        };
        let reason = format!("cannot be moved by an eviction: {}", self.cause());
        (reason, vec![hint])
    }
}
