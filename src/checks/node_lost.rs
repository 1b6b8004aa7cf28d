//! `node-lost`: a Node has gone silent, and with it the leaders that it ran.

use std::collections::{BTreeMap, HashMap};

use crate::checks::finding::{Finding, Severity, Step, StepKind};
use crate::checks::scene::{Scene, keys};
use crate::checks::{Check, Manual, dead_holder, heartbeat, mass_stall, not_campaigning, steps};
use crate::error::{Hint, Subcommand};
use crate::facts::case::{Case, follows_release};
use crate::facts::load::others::FEWEST_IN_A_STALL;
use crate::model::holder::HolderStatus;
use crate::model::need::Need;
use crate::model::time::age;
use crate::model::verdict::GRACE;
use crate::output::phrases::{count, some_of};

pub static CHECK: Check = Check {
    name: "node-lost",
    needs: &[Need::Pods, Need::Nodes, Need::Heartbeats],
    stands_in_for: &[
        &mass_stall::CHECK,
        &not_campaigning::CHECK,
        &dead_holder::CHECK,
        &heartbeat::CHECK,
    ],
    run: check,
    manual: Manual {
        finds: "A Node that is not Ready, or whose heartbeat is late, with the leaders that it ran",
        first_step: "With no standby, `failover --allow-no-standby`, which starts a replacement now",
    },
};

/// The elections that one lost Node has disturbed.
#[derive(Default)]
struct Leaders<'a> {
    /// Their holder is on it, and silent.
    stopped: Vec<&'a Case<'a>>,
    /// A candidate elsewhere has taken over.
    moved: Vec<&'a Case<'a>>,
}

fn check(scene: &Scene) -> Vec<Finding> {
    let kubelets = scene.all.iter().filter(|case| case.judged.is_kubelet());
    let heartbeats: HashMap<&str, &Case> = kubelets
        .map(|case| (case.key.name.as_str(), case))
        .collect();
    // When every kubelet is late, the fault is in the control plane.
    let are_all_late =
        heartbeats.len() >= FEWEST_IN_A_STALL && heartbeats.values().all(|it| is_late(it));
    let is_not_ready = |node: &str| scene.facts.inventory.node_is_ready(node) == Some(false);
    let is_lost = |node: &str| {
        is_not_ready(node) || (!are_all_late && heartbeats.get(node).is_some_and(|it| is_late(it)))
    };

    let mut nodes: BTreeMap<&str, Leaders> = BTreeMap::new();
    for case in scene
        .cases
        .iter()
        .copied()
        .filter(|case| case.is_election())
    {
        let node = case.judged.node();
        let had_ended = case.judged.pod().is_some_and(|pod| pod.finished);
        if case.is_stale() && !case.is_long_dead() && !had_ended {
            let has_not_ready_node =
                case.judged.holder_status() == Some(HolderStatus::NodeNotReady);
            if let Some(node) = node.filter(|node| has_not_ready_node || is_lost(node)) {
                nodes.entry(node).or_default().stopped.push(case);
            }
        } else if let Some(changed) = case.changed_leader()
            && !follows_release(&case.judged.lease)
        {
            let was_silent_by_then = |node: &str| {
                heartbeats
                    .get(node)
                    .is_none_or(|it| it.last_write() <= Some(changed))
            };
            let mut others = case
                .election
                .candidates
                .iter()
                .filter_map(|it| it.pod.node.as_deref());
            if let Some(lost) =
                others.find(|it| Some(*it) != node && is_lost(it) && was_silent_by_then(it))
            {
                nodes.entry(lost).or_default().moved.push(case);
            }
        }
    }
    let found = |(node, leaders)| finding(scene, node, heartbeats.get(node).copied(), &leaders);
    nodes.into_iter().map(found).collect()
}

/// A kubelet renews four times in a duration, so it has missed two renewals by now.
fn is_late(heartbeat: &Case) -> bool {
    let verdict = &heartbeat.judged.verdict;
    let times = verdict.age().zip(verdict.duration);
    heartbeat.is_stale() || times.is_some_and(|(age, duration)| age > duration / 2 + GRACE)
}

fn finding(scene: &Scene, node: &str, heartbeat: Option<&Case>, leaders: &Leaders) -> Finding {
    let silent = heartbeat
        .filter(|it| is_late(it))
        .and_then(|it| it.judged.verdict.age());
    let mut message = match (silent, scene.facts.inventory.node_is_ready(node)) {
        (Some(silent), Some(true)) => format!(
            "Node {node} has sent no heartbeat for {}, though it is still marked Ready",
            age(silent)
        ),
        (Some(silent), _) => format!("Node {node} has sent no heartbeat for {}", age(silent)),
        (None, _) => format!("Node {node} is not Ready"),
    };
    if !leaders.stopped.is_empty() {
        message += &format!(
            ", and {} that it ran stopped renewing: {}",
            count(leaders.stopped.len(), "leader"),
            some_of(keys(&leaders.stopped))
        );
    }
    if !leaders.moved.is_empty() {
        message += &format!(
            ". A Pod on another Node has taken over {}",
            some_of(keys(&leaders.moved))
        );
    }
    let heartbeat = heartbeat.filter(|it| is_late(it));
    let is_outage = !leaders.stopped.is_empty() || heartbeat.is_some_and(|it| it.is_stale());
    let severity = if is_outage {
        Severity::Error
    } else {
        Severity::Warning
    };
    let leases = keys(
        leaders
            .stopped
            .iter()
            .chain(&leaders.moved)
            .chain(heartbeat.as_ref()),
    );
    Finding::new(severity, message)
        .with_leases(leases)
        .steps(cure(node, &leaders.stopped))
        .steps(heartbeat.and_then(heartbeat::idle_controller_manager))
        .step(steps::describe_node(
            "find out what happened to the Node",
            node,
        ))
}

/// A Pod on a lost Node is replaced only after five minutes, and a StatefulSet's never.
fn cure(node: &str, stopped: &[&Case]) -> Vec<Step> {
    let mut asked = stopped.to_vec();
    asked.retain(|case| !case.observed.is_context && case.judged.protection().is_none());
    let has_successor = |case: &&Case| {
        let pod = case.judged.pod();
        let is_elsewhere = |other: Option<&str>| other != Some(node);
        pod.is_none_or(|pod| pod.terminating && steps::is_replaceable(case))
            || case
                .election
                .standbys()
                .any(|it| is_elsewhere(it.pod.node.as_deref()))
    };
    let (waiting, alone): (Vec<&Case>, Vec<&Case>) = asked.into_iter().partition(has_successor);
    let (replaceable, stranded): (Vec<&Case>, Vec<&Case>) =
        alone.into_iter().partition(|it| steps::is_replaceable(it));

    let mut all = Vec::new();
    match replaceable[..] {
        [] => {}
        [only] => all.push(steps::replace(
            "no standby is Ready; evict its Pod, so that a replacement starts now",
            only.key,
        )),
        _ => {
            let leases = keys(&replaceable);
            let on_node = format!("--node={node}");
            let words = steps::scope(&leases)
                .into_iter()
                .chain([on_node.as_str(), "--allow-no-standby"]);
            let text = "no standby is Ready; evict their Pods, so that replacements start now";
            all.push(StepKind::Displace.step(Hint::plugin(text, Subcommand::Failover, words)));
        }
    }
    if !stranded.is_empty() {
        let text = format!(
            "no other Pod can take {} while its own is on the Node. If the Node is shut down for certain, mark it so",
            some_of(keys(&stranded))
        );
        let taint = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
        all.push(StepKind::Displace.step(Hint::kubectl(text, ["taint", "node", node, taint])));
    }
    for case in waiting {
        all.push(steps::release(
            "a candidate should take it by itself; to spare it the wait, release it",
            case.key,
        ));
    }
    for case in stopped {
        all.extend(
            case.judged
                .protection()
                .map(|it| format!("do not release {}: {it}", case.key).into()),
        );
    }
    all
}
