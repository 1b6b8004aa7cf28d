//! Builds evidence, and reads a diagnosis of it.

use std::rc::Rc;

use crate::diagnosis::evidence::{Evidence, Probe, Webhook};
use crate::diagnosis::finding::{Check, Severity};
use crate::diagnosis::ignore::Ignore;
use crate::diagnosis::report::{diagnose, diagnose_each};
use crate::model::election::inventory::Inventory;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::examples::{ago, lease, looked_up, named, pod};
use crate::model::holder::HolderStatus;
use crate::model::pod::{ContainerExit, Pod, Trouble};
use crate::model::record::Lease;
use crate::model::workload::{FoundBy, Workload, WorkloadId};
use crate::render::remedy::next_steps;

pub fn probes(seconds: &[f64]) -> Vec<Probe> {
    seconds
        .iter()
        .map(|took| Probe {
            took: *took,
            failure: None,
        })
        .collect()
}

pub fn evidence(leases: impl IntoIterator<Item = (Lease, HolderStatus)>) -> Evidence {
    Evidence {
        reads: probes(&[0.01; 9]),
        versions: probes(&[0.01; 9]),
        ..Evidence::of(
            leases
                .into_iter()
                .map(|(lease, status)| looked_up(lease, status)),
        )
    }
}

/// Four Leases of four processes, last renewed `silent` seconds ago.
pub fn unrelated(silent: i64) -> Evidence {
    evidence((0..4).map(|n| {
        let lease = lease(&format!("host-{n}"), 15, silent + n);
        (
            named(&format!("apps/lock-{n}"), lease),
            HolderStatus::NodeReady,
        )
    }))
}

pub fn webhook() -> Webhook {
    Webhook {
        name: "guard".into(),
        configuration: "c".into(),
        fails_closed: true,
        spared: Default::default(),
    }
}

fn web() -> WorkloadId {
    WorkloadId::new("Deployment", "apps", "web")
}

/// A Ready Pod of the Deployment `web`.
pub fn replica(suffix: &str, started_ago: i64) -> Pod {
    Pod {
        workload: Some(web()),
        started: Some(ago(started_ago)),
        ..pod(&format!("apps/web-5c6b7d8f9g-{suffix}"), "worker-1")
    }
}

pub fn crashing(pod: Pod) -> Pod {
    Pod {
        trouble: Some(Trouble::CrashLoop),
        restarts: 3,
        last_exit: Some(exit(5)),
        ..pod
    }
}

pub fn exit(seconds_ago: i64) -> ContainerExit {
    ContainerExit {
        container: "main".into(),
        finished_at: Some(ago(seconds_ago)),
        ..ContainerExit::default()
    }
}

/// One Lease, for which the Deployment `web` competes with these Pods.
pub fn election(lease: Lease, status: HolderStatus, wanted: i32, pods: &[Pod]) -> Evidence {
    let mut evidence = evidence([(lease, status)]);
    let workload = Workload {
        id: web(),
        found_by: FoundBy::Saved,
        is_guess: false,
        wanted: Some(wanted),
        service_account: None,
    };
    evidence.leases[0].judged.workload = Some(Box::new(workload));
    let mut inventory = Inventory::default();
    inventory.listed.insert(None);
    for pod in pods {
        inventory.add_pod(pod.clone());
    }
    let object = WorkloadObject {
        wanted,
        ..WorkloadObject::default()
    };
    inventory.add_workload(&web(), object);
    evidence.set_inventory(Rc::new(inventory));
    evidence
}

/// The Pod of the first Lease's holder.
pub fn holder_pod(evidence: &mut Evidence) -> &mut Pod {
    evidence.leases[0]
        .judged
        .holder
        .as_mut()
        .unwrap()
        .pod
        .as_mut()
        .unwrap()
}

pub fn found(evidence: &Evidence) -> Vec<(Check, Severity)> {
    found_ignoring(evidence, &[])
}

pub fn found_ignoring(evidence: &Evidence, patterns: &[&str]) -> Vec<(Check, Severity)> {
    let ignore = Ignore::with(patterns.iter().map(|text| text.parse().unwrap()).collect());
    let findings = diagnose(evidence, &ignore).findings;
    findings
        .iter()
        .map(|finding| (finding.check(), finding.severity))
        .collect()
}

/// The commands that `describe` suggests for the first Lease.
pub fn commands(evidence: &Evidence) -> Vec<String> {
    let steps = next_steps(&diagnose_each(evidence, 1)[0]);
    steps
        .iter()
        .filter_map(|step| Some(step.command.as_ref()?.arguments().join(" ")))
        .collect()
}
