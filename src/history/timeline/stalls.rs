//! Finds the slow requests that overlap.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::cause::errors::request_timeout;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::time::LogTime;
use crate::history::timeline::entry::{TimelineEntry, USUAL_TIMEOUT};

/// After a request that timed out, a candidate with the default timings sends its next within this time.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub struct Stall {
    pub start: LogTime,
    pub end: LogTime,
    pub leases: Vec<LeaseRef>,
}

struct SlowRequest<'a> {
    lease: &'a LeaseRef,
    start: LogTime,
    end: &'a LogTime,
    /// The stall is taken to have lasted until then.
    until: DateTime,
    stalled_with_others: &'a mut bool,
}

/// Also marks the requests that stalled together with those for other Leases.
pub fn find_stalls(leases: &mut [(LeaseRef, Vec<TimelineEntry>)]) -> Vec<Stall> {
    let mut requests = Vec::new();
    for (lease, entries) in leases {
        let timeout = entries
            .iter()
            .find_map(|entry| request_timeout(&entry.event.message));
        for entry in entries
            .iter_mut()
            .filter(|entry| entry.waiting_since().is_some())
        {
            let Some(end) = &entry.event.time else {
                continue;
            };
            let (took, pause) = match &entry.event.trace {
                Some(trace) => (trace.took, SignedDuration::ZERO),
                None => (timeout.unwrap_or(USUAL_TIMEOUT), LONGEST_PAUSE),
            };
            requests.push(SlowRequest {
                lease,
                start: end.earlier_by(took),
                end,
                until: end.at.saturating_add(pause),
                stalled_with_others: &mut entry.stalled_with_others,
            });
        }
    }
    requests.sort_by_key(|request| request.start.at);
    let mut until = DateTime::MIN;
    let groups = requests.chunk_by_mut(|previous, next| {
        until = until.max(previous.until);
        next.start.at <= until
    });
    groups
        .filter(|group| group.len() > 1)
        .filter_map(stall)
        .collect()
}

fn stall(requests: &mut [SlowRequest]) -> Option<Stall> {
    let leases: BTreeSet<_> = requests.iter().map(|request| request.lease).collect();
    for request in requests.iter_mut() {
        *request.stalled_with_others = leases.len() > 1;
    }
    let ends = requests.iter().map(|request| request.end);
    Some(Stall {
        start: requests.first()?.start.clone(),
        end: ends.max_by_key(|end| end.at)?.clone(),
        leases: leases.into_iter().cloned().collect(),
    })
}
