//! The steps that several checks give.

use crate::checks::finding::{Step, StepKind};
use crate::error::{Hint, Subcommand};
use crate::facts::case::Case;
use crate::model::election::candidates::Election;
use crate::model::holder::HolderStatus;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::{WorkloadId, WorkloadKind};
use crate::output::advice::{self, Process};

pub fn on_lease(
    text: impl Into<String>,
    subcommand: Subcommand,
    lease: &Key,
    flags: &[&str],
) -> Hint {
    let words = [lease.name.as_str(), "-n", &lease.namespace];
    Hint::plugin(
        text,
        subcommand,
        words.into_iter().chain(flags.iter().copied()),
    )
}

pub fn on_workload(text: &str, verb: &[&str], workload: &WorkloadId) -> Hint {
    match workload.argument() {
        Some(argument) => Hint::kubectl(
            text,
            verb.iter()
                .copied()
                .chain([&argument, "-n", &workload.namespace]),
        ),
        None => format!("{text}: look at {workload}").into(),
    }
}

pub fn watch(text: &str, lease: &Key) -> Step {
    on_lease(text, Subcommand::Watch, lease, &[]).into()
}

pub fn release(text: &str, lease: &Key) -> Step {
    StepKind::Release.step(advice::release(text, lease, &[]))
}

pub fn force_release(text: &str, lease: &Key) -> Step {
    StepKind::Displace.step(advice::release(text, lease, &["--force"]))
}

pub fn failover(text: &str, lease: &Key) -> Step {
    StepKind::Displace.step(on_lease(text, Subcommand::Failover, lease, &[]))
}

/// Evicts the holder's Pod, and frees the Lease for the Pod that replaces it.
pub fn replace(text: &str, lease: &Key) -> Step {
    StepKind::Displace.step(on_lease(
        text,
        Subcommand::Failover,
        lease,
        &["--allow-no-standby"],
    ))
}

/// A Deployment replaces a Pod as soon as it is evicted, wherever that Pod is.
pub fn is_replaceable(case: &Case) -> bool {
    let workload = case.judged.pod().and_then(|pod| pod.workload.as_ref());
    workload.is_some_and(|id| id.known_kind() == Some(WorkloadKind::Deployment))
}

pub fn restart_holder(text: &str, case: &Case) -> Step {
    StepKind::Displace.step(advice::restart(case.judged, text))
}

/// `text` ends with "restart", and gets its object here.
pub fn restart_candidates(text: &str, election: &Election) -> Option<Step> {
    if let Some(workload) = election
        .workload
        .as_ref()
        .filter(|it| it.id.argument().is_some())
    {
        let hint = on_workload(
            &format!("{text} them"),
            &["rollout", "restart"],
            &workload.id,
        );
        return Some(StepKind::Displace.step(hint));
    }
    let running = election
        .candidates
        .iter()
        .find(|it| it.status == HolderStatus::Running)?;
    let hint = advice::restart_process(&Process::in_pod(running.pod), &format!("{text} one"));
    Some(StepKind::Displace.step(hint))
}

pub fn describe_node(text: impl Into<String>, node: &str) -> Step {
    Hint::kubectl(text, ["describe", "node", node]).into()
}

pub fn log(text: &str, pod: &Pod) -> Step {
    Hint::kubectl(text, ["logs", &pod.key.name, "-n", &pod.key.namespace]).into()
}

/// The log of the run that last exited, if there is one.
pub fn log_of_exit(text: &str, pod: &Pod) -> Step {
    let Some(exit) = pod.last_exit.as_ref().filter(|_| pod.restarts > 0) else {
        return log(text, pod);
    };
    let Key { namespace, name } = &pod.key;
    Hint::kubectl(
        text,
        [
            "logs",
            name,
            "-n",
            namespace,
            "-c",
            &exit.container,
            "--previous",
        ],
    )
    .into()
}

pub fn history(lease: &Key) -> Step {
    on_lease(
        "see who led, and why each one stopped",
        Subcommand::History,
        lease,
        &[],
    )
    .into()
}

/// The flags for a command about all of these Leases: their one namespace, or else all.
pub fn scope(leases: &[Key]) -> Vec<&str> {
    match leases {
        [first, rest @ ..] if rest.iter().all(|it| it.namespace == first.namespace) => {
            vec!["-n", &first.namespace]
        }
        _ => vec!["-A"],
    }
}
