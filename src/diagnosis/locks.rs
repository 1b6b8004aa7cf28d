//! Locks that never expire: `stuck-lock` and `legacy-lock`.

use crate::diagnosis::evidence::{Evidence, LeaderForLifeLock, Observed};
use crate::diagnosis::{Check, Finding, Severity};
use crate::error::{Hint, Subcommand};
use crate::lease::holder::HolderStatus;
use crate::lease::systems::locked_since;
use crate::lease::time::{HOUR, age};
use crate::lease::verdict::State;
use crate::render::advice;

pub fn stuck(leases: &[&Observed]) -> Vec<Finding> {
    let finding = |observed: &&Observed| {
        let judged =
            Some(&observed.judged).filter(|judged| judged.verdict.state == State::Locked)?;
        let taken = locked_since(&judged.lease);
        let held_for = judged
            .verdict
            .observed
            .seconds_since(taken.or(judged.lease.created)?);
        let doubt = if taken.is_some() {
            String::new()
        } else {
            format!(
                "; it records no time, and was created {} ago",
                age(held_for)
            )
        };
        (held_for > HOUR).then(|| Finding {
            check: Check::StuckLock,
            severity: if taken.is_some() {
                Severity::Warning
            } else {
                Severity::Info
            },
            leases: vec![observed.key()],
            message: format!("{} {}{doubt}", observed.key(), advice::sentence(judged)),
            remedy: advice::next_steps(judged).remove(0),
        })
    };
    leases.iter().filter_map(finding).collect()
}

/// A leader-for-life ConfigMap goes when its owner Pod is deleted, and so stays while a dead Pod lingers.
pub fn legacy(evidence: &Evidence) -> Vec<Finding> {
    let finding = |LeaderForLifeLock { key, pod, holder }: &LeaderForLifeLock| {
        let delete = |text: &str, flags: &[&str]| {
            Hint::kubectl(
                text,
                ["delete", "pod", pod, "-n", &key.namespace]
                    .iter()
                    .chain(flags)
                    .copied(),
            )
        };
        let (state, remedy) = match holder.status {
            HolderStatus::NodeNotReady => (
                "is stranded on a Node that is not Ready".to_owned(),
                delete(
                    "make sure that the Node is down, then delete the Pod, never the ConfigMap",
                    &["--force"],
                ),
            ),
            HolderStatus::NotFound => (
                "no longer exists".to_owned(),
                Hint::plugin(
                    "the garbage collector should have removed it; check that it runs",
                    Subcommand::Describe,
                    ["kube-system/kube-controller-manager"],
                ),
            ),
            _ if holder.pod.as_ref()?.finished => (
                format!(
                    "has ended ({})",
                    holder
                        .pod
                        .as_ref()?
                        .trouble
                        .as_ref()
                        .map_or("Failed", |it| it.as_str())
                ),
                delete("delete that Pod, never the ConfigMap", &[]),
            ),
            _ => return None,
        };
        let message = format!(
            "the ConfigMap {key} is a leader-for-life lock, and its owner, Pod {pod}, {state}"
        );
        Some(Finding {
            check: Check::LegacyLock,
            severity: Severity::Error,
            leases: Vec::new(),
            message,
            remedy,
        })
    };
    evidence
        .leader_for_life_locks
        .iter()
        .filter_map(finding)
        .collect()
}
