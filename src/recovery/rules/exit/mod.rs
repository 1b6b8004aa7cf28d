//! Whether the kubelet's reports show that the run which held a Lease has exited.
//!
//! A container's runs follow one another, so the end of any run shows that all earlier ones have ended.

#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, Pod as PodObject};

use crate::model::clue::Clue;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::time::{MINUTE, Time};
use crate::model::verdict::SKEW_TOLERANCE;

/// No time zone is closer to UTC than this, except UTC itself.
const SMALLEST_ZONE_OFFSET: i64 = 30 * MINUTE;

/// What the kubelet last reported of one Pod.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRuns {
    pub uid: String,
    pub node: Option<String>,
    pub containers: Vec<ContainerRuns>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerRuns {
    pub name: String,
    pub is_running: bool,
    pub last_ended: Option<EndedRun>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EndedRun {
    pub id: Option<String>,
    pub started: Option<Time>,
    /// By the Node's clock, in whole seconds.
    pub finished: Time,
}

#[derive(Debug, PartialEq)]
pub enum ExitEvidence<'a> {
    None,
    /// No container is left that could be the holder. The last one ended at this time.
    Exited(Time),
    /// Only these containers have exited. One is the holder if its log says so.
    Partial(Vec<(&'a ContainerRuns, Time)>),
}

/// The Pod whose exit would show that the holder has stopped. A Pod that is only a good guess is none.
pub fn holder_pod(judged: &Judged) -> Option<&Pod> {
    let pod = judged.pod()?;
    let clue = Clue::of(judged)?;
    let is_certain = pod.key.name == clue.name
        || pod.host_name() == Some(clue.name)
        || pod.belongs_to(&judged.lease.key.name)
        || clue.apps.iter().any(|app| pod.belongs_to(app));
    // A StatefulSet's Pod that was force-deleted may still be running, beside the one that took its name.
    let times = pod.started.zip(judged.lease.spec.acquire_time);
    let is_replacement = may_have_namesake(judged)
        && !has_fixed_identity(&judged.lease)
        && times
            .is_some_and(|(started, acquired)| started.seconds_since(acquired) > SKEW_TOLERANCE);
    (is_certain && !is_replacement).then_some(pod)
}

/// Whether each run of the holder's container has the same identity.
pub fn has_fixed_identity(lease: &Lease) -> bool {
    lease
        .holder()
        .is_some_and(|holder| identity::short(holder) == holder)
}

/// Whether the holder could be a Pod of the same name in another cluster, as a StatefulSet's can.
pub fn may_have_namesake(judged: &Judged) -> bool {
    let Some(clue) = Clue::of(judged) else {
        return true;
    };
    let is_node_name = judged.pod().is_some_and(|pod| pod.host_network);
    !is_node_name && !identity::is_generated(clue.name)
}

/// `lease` is the holder's last known write. `marked` is the Pod as it was when the fence went up, or
/// before it was evicted.
pub fn exit_evidence<'a>(
    pod: &'a PodRuns,
    marked: Option<&PodRuns>,
    lease: &Lease,
) -> ExitEvidence<'a> {
    let mut exited = Vec::new();
    let mut others_may_lead = false;
    for container in &pod.containers {
        let mut marked_containers = marked.into_iter().flat_map(|pod| &pod.containers);
        let marked = marked_containers.find(|marked| marked.name == container.name);
        match holding_run_end(container, marked, lease) {
            Some(finished) => exited.push((container, finished)),
            None => others_may_lead |= container.is_running || container.last_ended.is_none(),
        }
    }
    match exited.iter().map(|(_, finished)| *finished).max() {
        None => ExitEvidence::None,
        Some(_) if others_may_lead => ExitEvidence::Partial(exited),
        Some(finished) => ExitEvidence::Exited(finished),
    }
}

/// When a run ended that is known to be no earlier than the one which wrote `lease`.
fn holding_run_end(
    container: &ContainerRuns,
    marked: Option<&ContainerRuns>,
    lease: &Lease,
) -> Option<Time> {
    let run = container.last_ended.as_ref()?;
    let running_at_mark = marked.filter(|marked| marked.is_running);
    if let Some(marked) = running_at_mark {
        // A report can be late, so the run that was reported as running may not have been the holder.
        if marked.last_ended.as_ref() != Some(run) && !was_renewed_after(lease, run.finished) {
            return Some(run.finished);
        }
        // With a fixed identity the next run is the holder too, and its renewal may not have been seen.
        if has_fixed_identity(lease) {
            return None;
        }
    }
    let is_later =
        |time: Option<Time>| time.is_some_and(|time| run.finished.seconds_since(time) > 0);
    (is_later(lease.own_time()) && is_later(lease.write_time)).then_some(run.finished)
}

/// Whether `lease` was renewed in a later second than `finished`, and so by another run.
pub fn was_renewed_after(lease: &Lease, finished: Time) -> bool {
    let Some(own) = lease.own_time() else {
        return false;
    };
    // The holder's time and the kubelet's come from one clock, unless the holder writes its local time as UTC.
    match lease.trusted_write_time() {
        Some(written) if own.seconds_since(written).abs() > SMALLEST_ZONE_OFFSET => {
            written.seconds_since(finished) > 0
        }
        _ => own.seconds_since(finished) > 0,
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

impl From<PodObject> for PodRuns {
    fn from(pod: PodObject) -> Self {
        let spec = pod.spec.unwrap_or_default();
        let status = pod.status.unwrap_or_default();
        let statuses = [status.container_statuses, status.init_container_statuses];
        let statuses: Vec<ContainerStatus> = statuses.into_iter().flatten().flatten().collect();
        // An init container that restarts is a sidecar, and can be the holder.
        let init_containers = spec.init_containers.into_iter().flatten();
        let sidecars = init_containers.filter(|it| it.restart_policy.as_deref() == Some("Always"));
        let containers = spec
            .containers
            .into_iter()
            .chain(sidecars)
            .map(|container| {
                let status = statuses.iter().find(|status| status.name == container.name);
                let state = status.and_then(|status| status.state.as_ref());
                let last_state = status.and_then(|status| status.last_state.as_ref());
                // A container that the kubelet has lost sight of is reported as terminated, with no time.
                let is_lost =
                    state.is_some_and(|it| it.terminated.is_some() && ended_run(it).is_none());
                ContainerRuns {
                    name: container.name,
                    is_running: is_lost || state.is_some_and(|state| state.running.is_some()),
                    last_ended: state.and_then(ended_run).or(last_state.and_then(ended_run)),
                }
            });
        Self {
            uid: pod.metadata.uid.unwrap_or_default(),
            containers: containers.collect(),
            node: spec.node_name,
        }
    }
}

fn ended_run(state: &ContainerState) -> Option<EndedRun> {
    let terminated = state.terminated.as_ref()?;
    Some(EndedRun {
        id: terminated.container_id.clone(),
        started: terminated.started_at.as_ref().map(|time| time.0.into()),
        finished: terminated.finished_at.as_ref()?.0.into(),
    })
}
