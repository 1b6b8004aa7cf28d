//! `missing-lease`: a Node or a workload has no Lease, or Leases are about to be deleted with their namespace.

use crate::checks::finding::{Finding, Severity, Step};
use crate::checks::pods::{self, PodsState};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, steps};
use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::{Facts, WorkloadWithoutLease};
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};
use crate::model::time::MINUTE;
use crate::output::phrases::{count, some_of};

pub static CHECK: Check = Check {
    name: "missing-lease",
    needs: &[Need::Namespaces, Need::Nodes],
    stands_in_for: &[],
    run: |scene| {
        let mut findings = Vec::from_iter(nodes(scene.facts));
        findings.extend(
            scene
                .without_lease
                .iter()
                .filter_map(|it| workload(scene, it)),
        );
        findings.extend(scene.each(namespace));
        findings
    },
    manual: Manual {
        finds: "Nodes over a minute old that have no Lease; a workload with a Role for Leases whose Pods crash, or cannot be created or started; Leases in a namespace that is Terminating",
        first_step: "Look at the kubelet or the quota, or let the deletion finish",
    },
};

/// A kubelet creates its Lease within seconds of its Node.
const TIME_TO_CREATE: i64 = MINUTE;

fn nodes(facts: &Facts) -> Option<Finding> {
    let is_terminating = facts.terminating_namespaces.contains(NODE_LEASE_NAMESPACE);
    let late = facts
        .nodes_without_lease
        .iter()
        .filter(|node| is_terminating || node.age > Some(TIME_TO_CREATE));
    let names: Vec<&String> = late.map(|node| &node.name).collect();
    let first = names.first()?;
    let have = if names.len() == 1 { "has" } else { "have" };
    let fact = format!("{} {have} no Lease", count(names.len(), "Node"));
    let finding = if is_terminating {
        let message = format!(
            "{fact}, and cannot create one while namespace {NODE_LEASE_NAMESPACE} is Terminating: {}",
            some_of(&names)
        );
        Finding::new(Severity::Error, message).step(finish_deletion(NODE_LEASE_NAMESPACE))
    } else {
        let text = "a kubelet creates its own Lease; check that it runs, and read its log";
        Finding::new(Severity::Warning, format!("{fact}: {}", some_of(&names)))
            .step(steps::describe_node(text, first))
    };
    Some(
        finding.with_leases(
            names
                .iter()
                .map(|name| Key::new(NODE_LEASE_NAMESPACE, name))
                .collect(),
        ),
    )
}

/// Many workloads have a Role for Leases and use none, so one that was not named must also be in trouble.
fn workload(scene: &Scene, without: &WorkloadWithoutLease) -> Option<Finding> {
    let election = scene.election_of(without);
    let pods = PodsState::of(scene.facts, &election, scene.facts.now);
    let is_refused = pods.as_ref().is_some_and(PodsState::is_refused);
    let now = scene.facts.now;
    let is_stuck = |pod: &Pod| {
        pods::is_in_crash_loop(pod, now)
            || (pod.held_up_by.is_some() && !pods::is_starting(pod, now))
    };
    let live = election.live();
    let are_stuck = !live.is_empty() && live.iter().all(|it| is_stuck(it.pod));
    if !without.is_named && !is_refused && !are_stuck {
        return None;
    }
    let workload = &without.workload;
    let mut message = match &without.expected {
        Some(key) => format!("{workload} has not created its Lease {key}"),
        None if is_refused || are_stuck => format!("{workload} has no Lease"),
        None => format!(
            "{workload} has no Lease that could be found: it has never created one, or does not use leader election"
        ),
    };
    let step = match &pods {
        Some(pods) => {
            message += &format!(". It {}", pods.words());
            pods.step()
        }
        None => steps::on_workload("see how its Pods are doing", &["describe"], workload).into(),
    };
    let severity = if is_refused {
        Severity::Error
    } else {
        Severity::Warning
    };
    let finding =
        Finding::new(severity, message).with_leases(Vec::from_iter(without.expected.clone()));
    Some(finding.of_workload(workload).step(step))
}

fn namespace(scene: &Scene, case: &Case) -> Option<Finding> {
    let namespace = scene
        .facts
        .terminating_namespaces
        .get(&case.key.namespace)?;
    let text = format!(
        "namespace {namespace} is Terminating, so its Leases will be deleted and cannot be created again"
    );
    let finding = Finding::listing(vec![case.key.clone()], Severity::Warning, text);
    Some(finding.in_group(namespace).step(finish_deletion(namespace)))
}

pub fn finish_deletion(namespace: &str) -> Step {
    let text = "a deletion cannot be undone, so let it finish and the namespace be created again. Its conditions say what holds it up";
    Hint::kubectl(text, ["describe", "namespace", namespace]).into()
}
