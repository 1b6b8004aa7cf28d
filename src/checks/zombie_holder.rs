//! `zombie-holder`: a Lease is renewed by a process that Kubernetes takes for stopped.

use crate::checks::finding::{Finding, Severity};
use crate::checks::{Check, Manual, steps};
use crate::facts::case::Case;
use crate::facts::store::NextWrite;
use crate::model::holder::HolderStatus;
use crate::model::need::Need;
use crate::model::time::age;
use crate::model::verdict::{SKEW_TOLERANCE, State};

pub static CHECK: Check = Check {
    name: "zombie-holder",
    needs: &[Need::Pods, Need::Nodes, Need::Renewals],
    stands_in_for: &[],
    run: |scene| scene.each(|_, case| pod(case).or_else(|| kubelet(case))),
    manual: Manual {
        finds: "Renewed by a Pod past its deletion deadline (an error), by a Pod on a Node that is not Ready, or by a kubelet whose Node was deleted",
        first_step: "`failover`",
    },
};

/// A Node is marked lost after 40 s of silence, so a renewal within this many seconds came after it went silent.
const RENEWED_SINCE_NODE_LOSS: i64 = 30;

fn pod(case: &Case) -> Option<Finding> {
    let judged = case.judged;
    if !case.is_election()
        || case.state() != State::Held
        || judged.verdict.age()? > RENEWED_SINCE_NODE_LOSS
    {
        return None;
    }
    let pod = judged.pod()?;
    let node = judged.node().unwrap_or_default();
    let is_node_lost = judged.holder_status() == Some(HolderStatus::NodeNotReady);
    let overdue = case
        .last_write()
        .zip(pod.deletion_deadline)
        .map(|(renewed, deadline)| renewed.seconds_since(deadline));
    let mut message = format!(
        "{} is still being renewed by Pod {}",
        case.key, pod.key.name
    );
    let severity = if let Some(overdue) = overdue.filter(|it| *it > SKEW_TOLERANCE) {
        message += &format!(
            ", which is Terminating and should have stopped {} ago",
            age(overdue)
        );
        if is_node_lost {
            message += &format!("; its Node {node} is not Ready, so nothing stops it");
        }
        Severity::Error
    } else if is_node_lost {
        message +=
            &format!(", although its Node {node} is not Ready; deleting the Pod will not stop it");
        Severity::Warning
    } else {
        return None;
    };
    let first = if case.election.standbys().next().is_some() {
        steps::failover("move it to a standby", case.key)
    } else if steps::is_replaceable(case) {
        steps::replace(
            "no standby is Ready; start a replacement, and take the Lease from its holder",
            case.key,
        )
    } else {
        steps::force_release(
            "no standby is Ready; take it from its holder, so that a new Pod can lead",
            case.key,
        )
    };
    let stop = |node| {
        steps::describe_node(
            format!(
                "to stop the process itself, repair the kubelet on {node} or shut that Node down"
            ),
            node,
        )
    };
    Some(
        Finding::about(case, severity, message)
            .step(first)
            .steps(judged.node().map(stop)),
    )
}

fn kubelet(case: &Case) -> Option<Finding> {
    let still_runs = || {
        case.observed.asked.next_write == Some(NextWrite::Renewed) || case.has_outlived_its_node()
    };
    if !case.is_kubelet_without_node() || !still_runs() {
        return None;
    }
    let node = &case.key.name;
    let message = format!(
        "{} is still being renewed by a kubelet, although its Node {node} was deleted",
        case.key
    );
    let step =
        format!("stop the kubelet on {node}, or restart it so that it registers its Node again");
    Some(Finding::about(case, Severity::Warning, message).step(step))
}
