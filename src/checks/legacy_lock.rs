//! `legacy-lock`: a leader-for-life ConfigMap is deleted with its owner Pod, so it stays for as long as a dead Pod does.

use crate::checks::finding::{Finding, Severity};
use crate::checks::{Check, Manual};
use crate::error::{Hint, Subcommand};
use crate::facts::store::{LeaderForLifeLock, OwnerState};
use crate::model::need::Need;

pub static CHECK: Check = Check {
    name: "legacy-lock",
    needs: &[Need::LeaderForLifeLocks, Need::Pods],
    stands_in_for: &[],
    run: |scene| {
        scene
            .facts
            .leader_for_life_locks
            .iter()
            .map(finding)
            .collect()
    },
    manual: Manual {
        finds: "A leader-for-life ConfigMap whose owner Pod has ended, is stranded or is gone",
        first_step: "Delete the Pod, never the ConfigMap",
    },
};

fn finding(lock: &LeaderForLifeLock) -> Finding {
    let delete = [
        "delete",
        "pod",
        &lock.owner.name,
        "-n",
        &lock.owner.namespace,
    ];
    let (state, step) = match &lock.state {
        OwnerState::Ended(reason) => (
            format!("has ended ({reason})"),
            Hint::kubectl("delete that Pod, never the ConfigMap", delete),
        ),
        OwnerState::Stranded => (
            "is on a Node that is not Ready".to_owned(),
            Hint::kubectl(
                "make sure that the Node is down, then delete the Pod, never the ConfigMap",
                delete.into_iter().chain(["--force"]),
            ),
        ),
        OwnerState::Gone => (
            "no longer exists".to_owned(),
            Hint::plugin(
                "the garbage collector should have deleted it; check that it runs",
                Subcommand::Describe,
                ["kube-system/kube-controller-manager"],
            ),
        ),
    };
    let message = format!(
        "the ConfigMap {} is a leader-for-life lock, and its owner, Pod {}, {state}",
        lock.key, lock.owner.name
    );
    let mut finding = Finding::new(Severity::Error, message).step(step);
    finding.workload.clone_from(&lock.workload);
    finding
}
