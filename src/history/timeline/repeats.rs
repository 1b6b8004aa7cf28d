//! Drops the events that only repeat another.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::history::log::event::LogEventKind;
use crate::history::timeline::entry::{MOMENT, TimelineEntry};

/// Layered loggers repeat a message at once, and the quickest retry waits 200 ms.
const ECHO: SignedDuration = SignedDuration::from_millis(100);
/// How far back to look for the event that another one repeats.
const RECENT_EVENTS: usize = 32;

/// Also puts them in the order of time.
pub fn once_each(mut entries: Vec<TimelineEntry>) -> Vec<TimelineEntry> {
    entries.sort_by_key(|entry| entry.at);
    let mut kept = Vec::<TimelineEntry>::new();
    let mut paired = BTreeSet::new();
    for entry in entries {
        let mut recent = (0..kept.len()).rev().take(RECENT_EVENTS);
        if recent
            .clone()
            .any(|index| repeats(&entry, &kept[index], index + 1 == kept.len()))
        {
            continue;
        }
        if let Some(index) = recent
            .clone()
            .find(|index| same_acquisition(&entry, &kept[*index]))
        {
            // The elector's own line is kept, with the identity that its Event gives.
            let earlier = &mut kept[index].event;
            let holder = earlier.holder.take().or(entry.event.holder.clone());
            if entry.event.holder.is_none() {
                *earlier = entry.event;
            }
            earlier.holder = holder;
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

fn repeats(entry: &TimelineEntry, earlier: &TimelineEntry, adjacent: bool) -> bool {
    let (new, old) = (&entry.event, &earlier.event);
    if new.kind != old.kind {
        return false;
    }
    // Two replicas often fail alike within a millisecond, but not within a microsecond.
    if entry.source != earlier.source || new.kind == LogEventKind::SlowRequest {
        let precise = new.time.as_ref().is_some_and(|time| time.has_fraction);
        return new == old && (precise || new.trace.is_some());
    }
    let (Some(new_time), Some(old_time)) = (&new.time, &old.time) else {
        return adjacent && new.message == old.message;
    };
    let gap = new_time.at.duration_since(old_time.at).abs();
    match new.kind {
        // Each layer of a program may announce the one loss in words of its own.
        LogEventKind::Lost => gap <= MOMENT,
        LogEventKind::Acquired
        | LogEventKind::Stopped
        | LogEventKind::RenewFailed
        | LogEventKind::ReleaseFailed => gap <= MOMENT && new.message == old.message,
        _ if new_time.has_fraction && old_time.has_fraction => {
            gap < ECHO && new.message == old.message
        }
        _ => gap < MOMENT && new.message == old.message,
    }
}

fn same_acquisition(entry: &TimelineEntry, earlier: &TimelineEntry) -> bool {
    let (new, old) = (&entry.event, &earlier.event);
    (new.kind, old.kind) == (LogEventKind::Acquired, LogEventKind::Acquired)
        && entry.source == earlier.source
        && new.message != old.message
        && (new.holder.is_none() || old.holder.is_none() || new.holder == old.holder)
        && entry.at.duration_since(earlier.at) <= 2 * MOMENT
}

/// A request that times out is logged as that and, at `-v=2`, as a trace too.
fn same_request(entry: &TimelineEntry, earlier: &TimelineEntry) -> bool {
    let (new, old) = (&entry.event, &earlier.event);
    (new.kind, old.kind) == (LogEventKind::SlowRequest, LogEventKind::SlowRequest)
        && new.trace.is_some() != old.trace.is_some()
        && entry.source == earlier.source
        && entry.at.duration_since(earlier.at) < MOMENT
        && new.message.split(' ').next() == old.message.split(' ').next()
}
