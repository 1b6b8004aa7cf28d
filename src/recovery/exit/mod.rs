//! Which Pod the holder runs in, and whether the kubelet's reports show that it has exited.
//!
//! A name alone does not tie a container to a Lease. An orphaned process may lead under the name of a
//! Pod that crash-loops beside it, so an exit counts only for a run that could have been the holder.

#[cfg(test)]
mod tests;

use crate::model::clue::Clue;
use crate::model::holder::{Holder, HolderStatus};
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::pod::{Container, ContainerExit, ContainerState, Pod};
use crate::model::record::{Key, Lease};
use crate::model::time::{MINUTE, Time};
use crate::model::workload::FoundBy;

/// No time zone is closer to UTC than this, except UTC itself.
const SMALLEST_ZONE_OFFSET: i64 = 30 * MINUTE;
/// A container that dies at its start, as on a port that is in use, does not live for this many seconds.
const PAST_START_UP: i64 = 15;
/// The reasons that a runtime gives when it has lost sight of a container, or has only asked for its end.
const ASSUMED_REASONS: [&str; 4] = [
    "Unknown",
    "ContainerStatusUnknown",
    "Terminated",
    "NotFound",
];

#[derive(Debug, PartialEq)]
pub enum ExitEvidence<'a> {
    None,
    /// No container is left that could be the holder. The last one ended at this time, by its Node's clock.
    Exited(Time),
    /// One of these was the holder and has exited, if its log shows that it lost the Lease.
    IfLogged(Vec<(&'a Container, Time)>),
}

/// Forgets a Pod that is only a good guess, such as the only host-network Pod on the holder's Node.
///
/// Recovery does this first, so the holder's Pod is certain everywhere else in it.
pub fn without_guess(judged: Judged) -> Judged {
    if judged.pod().is_none_or(|pod| is_certain(pod, &judged)) {
        return judged;
    }
    let status = match judged.holder_status() {
        Some(HolderStatus::NodeNotReady) => HolderStatus::NodeNotReady,
        _ if judged.pod().is_some_and(|pod| pod.host_network) => HolderStatus::NodeReady,
        _ => HolderStatus::Unknown,
    };
    let node = judged.node().filter(|_| status != HolderStatus::Unknown);
    let holder = Holder {
        node: node.map(str::to_owned),
        ..Holder::new(status)
    };
    Judged {
        holder: Some(holder.into()),
        workload: None,
        ..judged
    }
}

fn is_certain(pod: &Pod, judged: &Judged) -> bool {
    let Some(clue) = Clue::of(judged) else {
        return false;
    };
    let name = &pod.key.name;
    let is_named = *name == clue.name
        || pod.host_name() == Some(clue.name)
        || pod.uid == clue.name
        || (identity::is_generated(name) && clue.name.contains(name));
    let is_annotated = judged.workload.as_ref().is_some_and(|workload| {
        workload.found_by == FoundBy::Annotation && pod.workload.as_ref() == Some(&workload.id)
    });
    is_named
        || is_annotated
        || pod.belongs_to(&judged.lease.key.name)
        || clue.apps.iter().any(|app| pod.belongs_to(app))
}

/// Whether each run of the holder's container has the same identity.
pub fn has_fixed_identity(judged: &Judged) -> bool {
    let holder = judged.lease.holder().unwrap_or_default();
    let form = judged.verdict.system.map(|system| system.identity);
    let has_new_letters =
        form == Some(Form::NodeAndLetters) && identity::without_ten_letters(holder) != holder;
    identity::short(holder) == holder && !has_new_letters
}

/// Whether the holder could be a Pod of the same name in another cluster, as a StatefulSet's can.
pub fn may_have_namesake(judged: &Judged) -> bool {
    let Some(clue) = Clue::of(judged) else {
        return true;
    };
    let is_node_name = judged.pod().is_some_and(|pod| pod.host_network);
    !is_node_name && !identity::is_generated(clue.name)
}

/// Whether a run that started at this time could have written the Lease.
fn could_be_holder(started: Option<Time>, judged: &Judged) -> bool {
    let lease = &judged.lease;
    let ran_for = |time: Option<Time>| Some(on_node_clock(lease, time?).seconds_since(started?));
    let acquired = lease.spec.acquire_time.or(lease.own_time());
    if ran_for(acquired).is_some_and(|seconds| seconds >= 0) {
        return true;
    }
    // With a fixed identity, a later run goes on renewing the Lease as its own.
    has_fixed_identity(judged)
        && ran_for(lease.own_time()).is_some_and(|seconds| seconds >= PAST_START_UP)
}

/// Whether a container that could be the holder is reported as running.
pub fn runs_holder(pod: &Pod, judged: &Judged) -> bool {
    pod.containers.iter().any(|it| match it.state {
        ContainerState::Running { since } => could_be_holder(since, judged),
        _ => false,
    })
}

/// Whether the Lease was renewed while all of the Pod's containers were down, and so by something else.
pub fn is_held_elsewhere(pod: &Pod, judged: &Judged) -> bool {
    let was_down = |container: &Container| {
        let finished = container.last_exit().and_then(|exit| exit.finished_at);
        !may_run(container) && finished.is_some_and(|time| was_renewed_after(&judged.lease, time))
    };
    !pod.containers.is_empty() && pod.containers.iter().all(was_down)
}

/// `judged` has the holder's last known write. `marked` is the Pod as it was when the fence went up, or
/// before it was evicted.
pub fn exit_evidence<'a>(pod: &'a Pod, marked: Option<&Pod>, judged: &Judged) -> ExitEvidence<'a> {
    let mut exited = Vec::new();
    let mut needs_log = false;
    for container in &pod.containers {
        let mut marked_containers = marked.into_iter().flat_map(|pod| &pod.containers);
        let marked = marked_containers.find(|marked| marked.name == container.name);
        let is_assumed = container.last_exit().is_some_and(is_assumed);
        match holding_run_end(container, marked, judged) {
            Some(finished) => {
                exited.push((container, finished));
                needs_log |= is_assumed;
            }
            None => needs_log |= is_assumed || may_run(container),
        }
    }
    match exited.iter().map(|(_, finished)| *finished).max() {
        None => ExitEvidence::None,
        Some(_) if needs_log => ExitEvidence::IfLogged(exited),
        Some(finished) => ExitEvidence::Exited(finished),
    }
}

/// When a run ended that could have been the holder, if that was after the last renewal.
fn holding_run_end(
    container: &Container,
    marked: Option<&Container>,
    judged: &Judged,
) -> Option<Time> {
    let lease = &judged.lease;
    let run = container.last_exit()?;
    let finished = run.finished_at?;
    if !could_be_holder(run.started_at, judged) {
        return None;
    }
    if let Some(marked) = marked.filter(|marked| may_run(marked)) {
        // A report can be late, so the run that was reported as running may not have been the holder.
        if marked.last_exit() != Some(run) && !was_renewed_after(lease, finished) {
            return Some(finished);
        }
        // With a fixed identity the next run is the holder too, and its renewal may not have been seen.
        if has_fixed_identity(judged) {
            return None;
        }
    }
    let is_later = |time: Option<Time>| time.is_some_and(|time| finished.seconds_since(time) > 0);
    (is_later(lease.own_time()) && is_later(lease.write_time)).then_some(finished)
}

/// CRI-O and containerd report 255 for a container that they cannot find, and stop nothing.
fn is_assumed(exit: &ContainerExit) -> bool {
    let reason = exit.reason.as_deref().unwrap_or_default();
    exit.exit_code == 255 || exit.exit_code < 0 || ASSUMED_REASONS.contains(&reason)
}

/// A container that the runtime has lost sight of is waiting with no reason, or terminated with no time.
fn may_run(container: &Container) -> bool {
    match &container.state {
        ContainerState::Running { .. } | ContainerState::Unknown => true,
        ContainerState::Waiting { reason } => reason.is_none() || container.previous.is_none(),
        ContainerState::Terminated(exit) => exit.finished_at.is_none(),
    }
}

/// Whether `lease` was renewed in a later second than `finished`, and so by another run.
pub fn was_renewed_after(lease: &Lease, finished: Time) -> bool {
    let renewed = lease.own_time().map(|time| on_node_clock(lease, time));
    renewed.is_some_and(|time| time.seconds_since(finished) > 0)
}

/// The holder's times and the kubelet's come from one clock, unless the holder writes its local time as UTC.
fn on_node_clock(lease: &Lease, time: Time) -> Time {
    let times = lease.own_time().zip(lease.trusted_write_time());
    match times.map(|(own, written)| own.seconds_since(written)) {
        Some(offset) if offset.abs() > SMALLEST_ZONE_OFFSET => time.plus(-offset),
        _ => time,
    }
}

/// Whether a container's log shows that it was the leader of this Lease, and lost it.
pub fn shows_loss(log: &str, lease: &Key) -> bool {
    let name = lease.to_string();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '/');
    log.lines().any(|line| {
        line.to_ascii_lowercase().contains("failed to renew lease")
            && line.split(|c| !is_in_name(c)).any(|word| word == name)
    })
}
