//! What Kubernetes Events say about who led.

use std::collections::HashMap;

use crate::diagnosis::evidence::Observed;
use crate::model::event::LeaseEvent;
use crate::model::record::Key;
use crate::model::time::{HOUR, Time};

/// The identity that an Event says became leader.
pub fn new_leader(event: &LeaseEvent) -> Option<&str> {
    event
        .message
        .strip_suffix(" became leader")
        .filter(|_| event.reason == "LeaderElection")
}

pub fn by_lease(events: Vec<LeaseEvent>) -> HashMap<Key, Vec<LeaseEvent>> {
    let mut by_lease: HashMap<Key, Vec<LeaseEvent>> = HashMap::new();
    for event in events {
        by_lease.entry(event.lease.clone()).or_default().push(event);
    }
    by_lease
}

/// Counts each Lease's new leaders in the last hour. Each release accounts for one.
pub fn count_elections(leases: &mut [Observed], events: &HashMap<Key, Vec<LeaseEvent>>) {
    for observed in leases {
        let now = observed.judged.verdict.observed;
        let mut elections = 0;
        let mut releases = 0;
        for event in events.get(&observed.judged.lease.key).into_iter().flatten() {
            if new_leader(event).is_some() {
                elections += times_in_last_hour(event, now);
            } else if event.is_from_plugin {
                releases += times_in_last_hour(event, now);
            }
        }
        observed.elections = elections.saturating_sub(releases);
    }
}

/// Repeats are folded into one Event, whose count may span days.
fn times_in_last_hour(event: &LeaseEvent, now: Time) -> usize {
    if now.seconds_since(event.time) >= HOUR {
        return 0;
    }
    let span = event.time.seconds_since(event.first).max(HOUR);
    (event.count * HOUR / span).max(1) as usize
}
