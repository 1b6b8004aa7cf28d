//! Follows a set of Leases over time, and turns what is seen into events.

pub mod events;
#[cfg(test)]
mod tests;
mod tracked;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::lease::judged::Judged;
use crate::lease::record::Key;
use crate::lease::time::age;
use crate::lease::tracker::events::{WatchEvent, WatchEventKind};
use crate::lease::tracker::tracked::Arrival;
pub use crate::lease::tracker::tracked::Tracked;
use crate::lease::verdict::State;
use crate::render::advice;

/// A reading of the local monotonic clock, or a span of it.
pub type Seconds = f64;

const OUTAGES_KEPT: usize = 64;

pub struct Tracker {
    leases: BTreeMap<Key, Tracked>,
    /// How many renewals are remembered for each Lease.
    history: usize,
    listed: bool,
    /// The last one has no end while the connection is lost.
    outages: VecDeque<Range<Seconds>>,
}

impl Tracker {
    pub fn new(history: usize) -> Self {
        Self {
            leases: BTreeMap::new(),
            history,
            listed: false,
            outages: VecDeque::new(),
        }
    }

    pub fn leases(&self) -> impl Iterator<Item = &Tracked> {
        self.leases.values()
    }

    pub fn get(&self, key: &Key) -> Option<&Tracked> {
        self.leases.get(key)
    }

    pub fn was_lost_after(&self, at: Seconds) -> bool {
        self.outages.back().is_some_and(|outage| outage.start > at)
    }

    pub fn is_connected(&self) -> bool {
        self.outages
            .back()
            .is_none_or(|outage| outage.end.is_finite())
    }

    pub fn was_blind(&self, at: Seconds) -> bool {
        self.outages.iter().any(|outage| outage.contains(&at))
    }

    /// A Lease as it should be shown now.
    pub fn view(&self, tracked: &Tracked, at: Seconds) -> Judged {
        let mut judged = tracked.at(at);
        if !self.is_connected() {
            judged.verdict.state = State::Unknown;
        }
        judged
    }

    /// Takes a complete, consistent list that was asked for at `began`.
    pub fn list(&mut self, leases: Vec<Judged>, began: Seconds, at: Seconds) -> Vec<WatchEvent> {
        let mut events = Vec::new();
        if let Some(outage) = self
            .outages
            .back_mut()
            .filter(|outage| outage.end.is_infinite())
        {
            outage.end = at;
            events.push(WatchEvent::connection(
                WatchEventKind::Reconnected,
                format!("after {}", age((at - outage.start) as i64)),
            ));
        }
        let mut old = std::mem::take(&mut self.leases);
        for judged in leases {
            let key = judged.lease.key.clone();
            self.leases.extend(old.remove_entry(&key));
            self.take(judged, Arrival::Listed, began, &mut events);
            events.extend(
                self.leases
                    .get_mut(&key)
                    .and_then(|tracked| tracked.expire(began, at)),
            );
        }
        events.extend(old.into_values().map(|tracked| tracked.deleted(at)));
        self.listed = true;
        events
    }

    /// Takes a Lease that the watch delivered as added or changed.
    pub fn change(&mut self, judged: Judged, at: Seconds) -> Vec<WatchEvent> {
        let mut events = Vec::new();
        self.take(judged, Arrival::Watched, at, &mut events);
        events
    }

    pub fn delete(&mut self, key: &Key, at: Seconds) -> Option<WatchEvent> {
        self.leases.remove(key).map(|tracked| tracked.deleted(at))
    }

    /// `None` if the connection was already known to be lost.
    pub fn disconnect(&mut self, cause: String, at: Seconds) -> Option<WatchEvent> {
        if !self.is_connected() {
            return None;
        }
        if self.outages.len() == OUTAGES_KEPT {
            self.outages.pop_front();
        }
        self.outages.push_back(at..Seconds::INFINITY);
        Some(WatchEvent::connection(WatchEventKind::Disconnected, cause))
    }

    /// The Leases that have been silent past their term. Silence proves nothing until [`Tracker::confirm`].
    pub fn due(&self, at: Seconds) -> Vec<&Key> {
        self.leases
            .iter()
            .filter(|(_, tracked)| tracked.is_due(at))
            .map(|(key, _)| key)
            .collect()
    }

    /// Takes a consistent read that was asked for at `began`, and calls Stale what was due then and is unchanged.
    pub fn confirm(&mut self, read: &[Judged], began: Seconds, at: Seconds) -> Vec<WatchEvent> {
        let expire = |Judged { lease, .. }: &Judged| {
            let tracked = self
                .leases
                .get_mut(&lease.key)
                .filter(|tracked| tracked.resource_version() == lease.resource_version)?;
            tracked.expire(began, at)
        };
        read.iter().filter_map(expire).collect()
    }

    fn take(
        &mut self,
        judged: Judged,
        arrival: Arrival,
        at: Seconds,
        events: &mut Vec<WatchEvent>,
    ) {
        let key = &judged.lease.key;
        if let Some(tracked) = self
            .leases
            .get_mut(key)
            .filter(|tracked| tracked.uid() == judged.lease.uid)
        {
            return events.extend(tracked.update(judged, arrival, at, self.history));
        }
        events.extend(self.delete(key, at));
        let kind = if self.listed {
            WatchEventKind::Created
        } else {
            WatchEventKind::Listed
        };
        events.push(WatchEvent::about(
            kind,
            judged.clone(),
            advice::summary(&judged),
        ));
        self.leases.insert(key.clone(), Tracked::new(judged, at));
    }
}
