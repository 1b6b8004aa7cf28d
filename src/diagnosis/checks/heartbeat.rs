//! `heartbeat`: a kubelet, an API server or another process no longer says that it is alive.

use crate::diagnosis::evidence::Observed;
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::{NoAction, NodeQuestion, Remedy};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::systems::system::Type;
use crate::model::time::DAY;
use crate::model::verdict::State;

pub fn check(observed: &Observed) -> Option<Finding> {
    let judged = &observed.judged;
    if judged.verdict.kind != Type::Heartbeat || !observed.is_stale() {
        return None;
    }
    let is_orphaned = judged.holder_status() == Some(HolderStatus::NotFound);
    let severity = if is_orphaned || (observed.is_long_dead() && judged.node().is_none()) {
        Severity::Info
    } else if judged.is_kubelet() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let system = judged.verdict.system_name().map(str::to_owned);
    let problem = if is_orphaned {
        Problem::OrphanedHeartbeat { system }
    } else {
        Problem::SilentHeartbeat {
            system,
            judged: Box::new(judged.clone()),
        }
    };
    Some(observed.finding(severity, problem, vec![remedy(judged)]))
}

/// Where to look, since nobody waits for a heartbeat and a release would do nothing.
pub fn remedy(judged: &Judged) -> Remedy {
    let Judged { lease, verdict, .. } = judged;
    if verdict.system.is_some_and(|system| system.is_marker()) {
        return Remedy::Nothing(NoAction::Marker);
    }
    if verdict.state == State::Stale && judged.holder_status() == Some(HolderStatus::NotFound) {
        return Remedy::PruneHeartbeats {
            namespace: lease.key.namespace.clone(),
            is_recent: verdict.age() < Some(DAY),
        };
    }
    let own_node = judged.is_kubelet().then_some(lease.key.name.as_str());
    match judged.node().or(own_node) {
        Some(node) => Remedy::DescribeNode {
            node: node.to_owned(),
            question: NodeQuestion::Heartbeat,
        },
        None => Remedy::CheckSystem(verdict.system_name().map(str::to_owned)),
    }
}
