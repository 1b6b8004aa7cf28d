//! Merges logs into one history for each Lease, and finds the stalls that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::cause::{self, Cause};
use crate::history::event::{Event, Kind};
use crate::history::log::Log;
use crate::history::time::Time;
use crate::lease::record::Key;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Layered loggers repeat a message at once, and the quickest retry waits 200 ms.
const ECHO: SignedDuration = SignedDuration::from_millis(100);
const MOMENT: SignedDuration = SignedDuration::from_secs(1);
/// How far back to look for the event that another one repeats.
const RECENT_EVENTS: usize = 32;

#[derive(Debug)]
pub struct Timeline {
    pub leases: Vec<History>,
    pub stalls: Vec<Stall>,
}

#[derive(Debug)]
pub struct History {
    pub lease: Key,
    pub cause: Option<Cause>,
    pub entries: Vec<Entry>,
}

#[derive(Debug)]
pub struct Entry {
    pub event: Event,
    pub source: Rc<str>,
    /// Its time or, if it has none, that of its neighbour in the log.
    pub at: DateTime,
    pub stalled_with_others: bool,
}

#[derive(Debug)]
pub struct Stall {
    pub start: Time,
    pub end: Time,
    pub leases: Vec<Key>,
}

impl Timeline {
    pub fn merge(mut logs: Vec<Log>) -> Self {
        settle_years(&mut logs);
        let mut by_lease = BTreeMap::<Key, Vec<Entry>>::new();
        for log in logs {
            let source = Rc::<str>::from(log.source);
            let first = log.events.iter().find_map(|(_, event)| event.time.as_ref());
            let mut at = first.map_or(DateTime::MAX, |time| time.at);
            for (lease, event) in log.events {
                at = event.time.as_ref().map_or(at, |time| place(time, at));
                let entry = Entry {
                    event,
                    source: source.clone(),
                    at,
                    stalled_with_others: false,
                };
                by_lease.entry(lease).or_default().push(entry);
            }
        }
        let history = |(lease, entries)| History {
            lease,
            cause: None,
            entries: once_each(entries),
        };
        let mut leases: Vec<_> = by_lease.into_iter().map(history).collect();
        let stalls = find_stalls(&mut leases);
        for history in &mut leases {
            history.cause = cause::likely(&history.entries);
        }
        Self { leases, stalls }
    }
}

impl History {
    pub fn slow_requests(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.event.kind == Kind::SlowRequest)
            .count()
    }

    pub fn slowest(&self) -> Option<SignedDuration> {
        self.entries
            .iter()
            .filter_map(|entry| Some(entry.event.trace.as_ref()?.took))
            .max()
    }
}

impl Entry {
    /// For a slow request. One that timed out is taken to have waited a second: timeouts are rarely shorter.
    pub fn waiting_since(&self) -> Option<DateTime> {
        let took = self.event.trace.as_ref().map_or(MOMENT, |trace| trace.took);
        (self.event.kind == Kind::SlowRequest).then(|| self.at.saturating_sub(took))
    }
}

/// A time in whole seconds must not jump ahead of the finer one just before it in the same log.
fn place(time: &Time, previous: DateTime) -> DateTime {
    let same_second = (SignedDuration::ZERO..MOMENT).contains(&previous.duration_since(time.at));
    if !time.has_fraction && same_second {
        previous
    } else {
        time.at
    }
}

/// klog and syslog give no year. Logs are collected together, so their ends are taken to be within half a
/// year of each other; from its end each runs backwards, with some slack for excerpts pasted out of order.
fn settle_years(logs: &mut [Log]) {
    let times = || {
        logs.iter()
            .flat_map(|log| &log.events)
            .filter_map(|(_, event)| event.time.as_ref())
    };
    let dated = times()
        .filter(|time| time.has_year())
        .map(|time| time.at)
        .max();
    let Some(end) = dated.or_else(|| times().next_back().map(|time| time.at)) else {
        return;
    };
    for log in logs {
        let mut limit = end.saturating_add(DAY * 183);
        for time in log
            .events
            .iter_mut()
            .rev()
            .filter_map(|(_, event)| event.time.as_mut())
        {
            time.settle_before(limit);
            limit = time.at.saturating_add(DAY * 31);
        }
    }
}

fn once_each(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by_key(|entry| entry.at);
    let mut kept = Vec::<Entry>::new();
    let mut paired = BTreeSet::new();
    for entry in entries {
        let mut recent = (0..kept.len()).rev().take(RECENT_EVENTS);
        if recent
            .clone()
            .any(|index| repeats(&entry, &kept[index], index + 1 == kept.len()))
        {
            continue;
        }
        match recent.find(|index| !paired.contains(index) && same_request(&entry, &kept[*index])) {
            Some(index) => {
                paired.insert(index);
                if entry.event.trace.is_some() {
                    kept[index].event = entry.event;
                }
            }
            None => kept.push(entry),
        }
    }
    kept
}

fn repeats(entry: &Entry, earlier: &Entry, adjacent: bool) -> bool {
    let (new, old) = (&entry.event, &earlier.event);
    if new.kind != old.kind {
        return false;
    }
    // Two replicas often fail alike within a millisecond, but not within a microsecond.
    if entry.source != earlier.source || new.kind == Kind::SlowRequest {
        let precise = new.time.as_ref().is_some_and(|time| time.has_fraction);
        return new == old && (precise || new.trace.is_some());
    }
    let (Some(new_time), Some(old_time)) = (&new.time, &old.time) else {
        return adjacent && new.message == old.message;
    };
    let gap = new_time.at.duration_since(old_time.at).abs();
    match new.kind {
        // Each layer of a program may announce the one loss in words of its own.
        Kind::Lost => gap <= MOMENT,
        Kind::RenewFailed | Kind::ReleaseFailed => gap <= MOMENT && new.message == old.message,
        _ if new_time.has_fraction && old_time.has_fraction => {
            gap < ECHO && new.message == old.message
        }
        _ => gap < MOMENT && new.message == old.message,
    }
}

/// A request that times out is logged as that and, at `-v=2`, as a trace too.
fn same_request(entry: &Entry, earlier: &Entry) -> bool {
    let (new, old) = (&entry.event, &earlier.event);
    (new.kind, old.kind) == (Kind::SlowRequest, Kind::SlowRequest)
        && new.trace.is_some() != old.trace.is_some()
        && entry.source == earlier.source
        && entry.at.duration_since(earlier.at) < MOMENT
        && new.message.split(' ').next() == old.message.split(' ').next()
}

struct Request<'a> {
    lease: &'a Key,
    end: &'a Time,
    took: Option<SignedDuration>,
    waiting_since: DateTime,
    stalled_with_others: &'a mut bool,
}

impl Request<'_> {
    fn start(&self) -> Time {
        self.took
            .map_or_else(|| self.end.clone(), |took| self.end.earlier_by(took))
    }
}

fn find_stalls(leases: &mut [History]) -> Vec<Stall> {
    let mut requests = Vec::new();
    for History { lease, entries, .. } in leases {
        for entry in entries {
            if let (Some(waiting_since), Some(end)) = (entry.waiting_since(), &entry.event.time) {
                let took = entry.event.trace.as_ref().map(|trace| trace.took);
                let stalled_with_others = &mut entry.stalled_with_others;
                requests.push(Request {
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

fn stall(requests: &mut [Request]) -> Option<Stall> {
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

#[cfg(test)]
mod tests;
