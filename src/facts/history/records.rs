//! Turns Leases, Events and logs into sightings, wherever they were read.

use std::collections::BTreeMap;

use crate::facts::query::{Found, Query};
use crate::history::leaders::from_cluster;
use crate::history::leaders::sighting::Sightings;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::source::LogSource;
use crate::history::timeline::assume_lease;
use crate::model::election::candidates::Election;
use crate::model::event::LeaseEvent;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::time::Time;

/// A Lease and the Pods that compete for it.
pub struct Contest<'a> {
    pub judged: &'a Judged,
    pub pods: Vec<&'a Pod>,
}

/// Heartbeats have no leaders, so they are left out unless the user asked for them.
pub fn contests<'a>(query: &Query, found: &'a Found) -> Vec<Contest<'a>> {
    let wants_heartbeats = !query.names.is_empty() || !query.filter.types.is_empty();
    let wanted = |judged: &&Judged| wants_heartbeats || judged.verdict.kind != Type::Heartbeat;
    let contest = |judged: &'a Judged| {
        let candidates = Election::of(judged, &found.inventory).candidates;
        let pods = candidates.iter().map(|candidate| candidate.pod).collect();
        Contest { judged, pods }
    };
    found.leases.iter().filter(wanted).map(contest).collect()
}

pub fn add_contests(sightings: &mut Sightings, contests: &[Contest]) {
    for Contest { judged, pods } in contests {
        let seen = sightings.of((&judged.lease.key).into());
        from_cluster::add_lease(seen, judged);
        for pod in pods {
            from_cluster::add_candidate(seen, pod);
        }
    }
}

/// `now` is when the Events were read.
pub fn add_events(sightings: &mut Sightings, events: &[LeaseEvent], now: Time) {
    let mut by_lease = BTreeMap::<&Key, Vec<&LeaseEvent>>::new();
    for event in events {
        by_lease.entry(&event.lease).or_default().push(event);
    }
    for (key, events) in by_lease {
        from_cluster::add_events(sightings.of(LeaseRef::from(key)), &events, now);
    }
}

/// Gives the lines of a Pod that competes for just one Lease to that Lease, if they name none.
pub fn assume_leases(logs: &mut [Log], contests: &[Contest]) {
    let mut leases_of_pod = BTreeMap::<&Key, Vec<&Key>>::new();
    for Contest { judged, pods } in contests {
        for pod in pods {
            leases_of_pod
                .entry(&pod.key)
                .or_default()
                .push(&judged.lease.key);
        }
    }
    for log in logs {
        if let LogSource::Pod {
            namespace: Some(namespace),
            name,
            ..
        } = &log.source
            && let Some([lease]) = leases_of_pod
                .get(&Key::new(namespace, name))
                .map(Vec::as_slice)
        {
            assume_lease(log, lease);
        }
    }
}
