//! The holder before the present one, and whether its process has ended since.

use crate::model::clue::Clue;
use crate::model::election::candidates::Election;
use crate::model::judged::Judged;
use crate::model::pod::{ContainerExit, Pod};
use crate::model::release_record::ReleaseRecord;
use crate::model::time::Time;

#[derive(Debug, PartialEq)]
pub struct PreviousHolder {
    pub identity: String,
    pub fate: Fate,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    PodGone,
    Restarted(ContainerExit),
    /// Its container has exited, and has not started again.
    Exited(ContainerExit),
    NotRestarted,
    Unknown,
}

/// `leaders` has each identity that is known to have led, with a time at which it did.
pub fn previous_holder(
    judged: &Judged,
    election: &Election,
    mut leaders: Vec<(Time, String)>,
) -> Option<PreviousHolder> {
    if let Some(record) = ReleaseRecord::of(&judged.lease)
        && let (Ok(time), Some(identity)) = (record.time.parse::<Time>(), record.previous_holder())
    {
        // Its last renewal is the latest time at which it surely ran.
        let renewed = record.previous["renewTime"]
            .as_str()
            .and_then(|text| text.parse().ok());
        leaders.push((renewed.unwrap_or(time).min(time), identity.to_owned()));
    }
    leaders.retain(|(_, identity)| Some(identity.as_str()) != judged.lease.holder());
    let (led_at, identity) = leaders.into_iter().max_by_key(|(time, _)| *time)?;
    let fate = match Clue::in_identity(judged, &identity) {
        Some(clue) => fate(&clue, election, led_at),
        None => Fate::Unknown,
    };
    Some(PreviousHolder { identity, fate })
}

fn fate(clue: &Clue, election: &Election, led_at: Time) -> Fate {
    let is_named = |pod: &&Pod| {
        let by_node = pod.host_name().is_none() && pod.node.as_deref() == Some(clue.name);
        by_node || pod.host_name() == Some(clue.name)
    };
    let pods: Vec<&Pod> = election
        .candidates
        .iter()
        .map(|candidate| candidate.pod)
        .filter(is_named)
        .collect();
    let pod = match pods[..] {
        [pod] => pod,
        [] if clue.must_be_pod() && election.is_complete && election.workload.is_some() => {
            return Fate::PodGone;
        }
        _ => return Fate::Unknown,
    };
    // A StatefulSet gives a new Pod the name of the old one.
    if pod.started > Some(led_at) {
        return Fate::PodGone;
    }
    let exit = pod
        .last_exit
        .clone()
        .filter(|exit| exit.finished_at >= Some(led_at.whole_seconds()));
    match exit {
        Some(exit) if pod.trouble.is_none() => Fate::Restarted(exit),
        Some(exit) => Fate::Exited(exit),
        None if pod.started.is_none() || (pod.is_brief && pod.restarts > 0) => Fate::Unknown,
        None => Fate::NotRestarted,
    }
}
