//! Builds facts, and reads a diagnosis of it.

use std::rc::Rc;

use crate::checks::finding::Severity;
use crate::checks::ignore::Ignore;
use crate::checks::runner::{diagnose, diagnose_each};
use crate::error::Hint;
use crate::facts::store::{Facts, Probe, Webhook};
use crate::history::log::source::LogSource;
use crate::model::election::inventory::Inventory;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::examples::{ago, lease, looked_up, named, pod};
use crate::model::holder::HolderStatus;
use crate::model::pod::{ContainerExit, Pod, Trouble};
use crate::model::record::Lease;
use crate::model::workload::{FoundBy, Workload, WorkloadId};

pub fn probes(seconds: &[f64]) -> Vec<Probe> {
    seconds
        .iter()
        .map(|took| Probe {
            took: *took,
            ..Probe::default()
        })
        .collect()
}

pub fn held(leases: impl IntoIterator<Item = (Lease, HolderStatus)>) -> Facts {
    Facts {
        reads: probes(&[0.01; 9]),
        versions: probes(&[0.01; 9]),
        ..Facts::of(
            leases
                .into_iter()
                .map(|(lease, status)| looked_up(lease, status)),
        )
    }
}

/// Four Leases of four processes, last renewed `silent` seconds ago.
pub fn unrelated(silent: i64) -> Facts {
    held((0..4).map(|n| {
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
        has_conditions: false,
        timeout_seconds: 10,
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
pub fn election(lease: Lease, status: HolderStatus, wanted: i32, pods: &[Pod]) -> Facts {
    let mut facts = held([(lease, status)]);
    let workload = Workload {
        id: web(),
        found_by: FoundBy::Saved,
        is_guess: false,
        wanted: Some(wanted),
        service_account: None,
    };
    facts.leases[0].judged.workload = Some(Box::new(workload));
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
    facts.inventory = Rc::new(inventory);
    facts
}

/// The Pod of the first Lease's holder.
pub fn holder_pod(facts: &mut Facts) -> &mut Pod {
    facts.leases[0]
        .judged
        .holder
        .as_mut()
        .unwrap()
        .pod
        .as_mut()
        .unwrap()
}

pub fn found(facts: &Facts) -> Vec<(&'static str, Severity)> {
    found_ignoring(facts, &[])
}

pub fn found_ignoring(facts: &Facts, patterns: &[&str]) -> Vec<(&'static str, Severity)> {
    let ignore = Ignore::with(patterns.iter().map(|text| text.parse().unwrap()).collect());
    let findings = diagnose(facts, &ignore).findings;
    findings
        .iter()
        .map(|finding| (finding.check, finding.severity))
        .collect()
}

/// The commands that `describe` suggests for the first Lease.
pub fn commands(facts: &Facts) -> Vec<String> {
    let steps = steps(facts);
    steps
        .iter()
        .filter_map(|step| Some(step.command.as_ref()?.arguments().join(" ")))
        .collect()
}

/// The steps that `describe` gives for the first Lease.
pub fn steps(facts: &Facts) -> Vec<Hint> {
    let (diagnoses, _) = diagnose_each(facts, &Ignore::default());
    diagnoses[0]
        .steps(usize::MAX)
        .iter()
        .map(|step| step.hint.clone())
        .collect()
}

pub const TRYING: &str = "attempting to acquire leader lease apps/lock...";

/// Each line comes with how many seconds ago it was logged.
pub fn with_log(mut facts: Facts, pod: &Pod, lines: &[(i64, &str)]) -> Facts {
    let line = |(seconds, text): &(i64, &str)| format!("{} {text}\n", ago(*seconds).with_micros());
    let text: String = lines.iter().map(line).collect();
    facts.logs.add(
        &pod.key,
        &LogSource::of_pod(&pod.key.name, None),
        text.as_bytes(),
    );
    facts.logs.read.insert(pod.key.clone());
    facts
}
