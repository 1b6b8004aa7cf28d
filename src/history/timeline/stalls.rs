//! Finds the slow requests that overlap.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::time::LogTime;
use crate::history::timeline::entry::TimelineEntry;

#[derive(Debug)]
pub struct Stall {
    pub start: LogTime,
    pub end: LogTime,
    pub leases: Vec<LeaseRef>,
}

struct SlowRequest<'a> {
    lease: &'a LeaseRef,
    end: &'a LogTime,
    took: Option<SignedDuration>,
    waiting_since: DateTime,
    stalled_with_others: &'a mut bool,
}

impl SlowRequest<'_> {
    fn start(&self) -> LogTime {
        self.took
            .map_or_else(|| self.end.clone(), |took| self.end.earlier_by(took))
    }
}

/// Also marks the requests that stalled together with those for other Leases.
pub fn find_stalls(leases: &mut [(LeaseRef, Vec<TimelineEntry>)]) -> Vec<Stall> {
    let mut requests = Vec::new();
    for (lease, entries) in leases {
        for entry in entries {
            if let (Some(waiting_since), Some(end)) = (entry.waiting_since(), &entry.event.time) {
                let took = entry.event.trace.as_ref().map(|trace| trace.took);
                let stalled_with_others = &mut entry.stalled_with_others;
                requests.push(SlowRequest {
                    lease,
                    end,
                    took,
                    waiting_since,
                    stalled_with_others,
                });
            }
        }
    }
    requests.sort_by_key(|request| request.waiting_since);
    let mut until = DateTime::MIN;
    let groups = requests.chunk_by_mut(|previous, next| {
        until = until.max(previous.end.at);
        next.waiting_since <= until
    });
    groups
        .filter(|group| group.len() > 1)
        .filter_map(stall)
        .collect()
}

fn stall(requests: &mut [SlowRequest]) -> Option<Stall> {
    let leases: BTreeSet<_> = requests.iter().map(|request| request.lease).collect();
    requests
        .iter_mut()
        .for_each(|request| *request.stalled_with_others = leases.len() > 1);
    let first = requests.iter().min_by_key(|request| {
        request
            .end
            .at
            .saturating_sub(request.took.unwrap_or_default())
    })?;
    let end = requests
        .iter()
        .map(|request| request.end)
        .max_by_key(|end| end.at)?;
    Some(Stall {
        start: first.start(),
        end: end.clone(),
        leases: leases.into_iter().cloned().collect(),
    })
}
