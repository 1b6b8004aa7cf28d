//! Follows a set of Leases over time, and turns what is seen into events.

pub mod events;
mod gaps;
#[cfg(test)]
mod tests;
mod tracked;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::model::judged::Judged;
use crate::model::record::Key;
pub use crate::model::time::Seconds;
use crate::model::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::model::tracker::tracked::Arrival;
pub use crate::model::tracker::tracked::Tracked;
use crate::model::verdict::State;

const BLIND_SPANS_KEPT: usize = 64;

pub struct Tracker {
    leases: BTreeMap<Key, Tracked>,
    /// How many renewals are remembered for each Lease.
    history: usize,
    listed: bool,
    /// When the connection was last known to work, while it is lost.
    lost_since: Option<Seconds>,
    /// Past outages, and pauses of this process.
    blind_spans: VecDeque<Range<Seconds>>,
    /// Changes that arrive before this time may have waited through a pause.
    untimed_until: Seconds,
}

impl Tracker {
    pub fn new(history: usize) -> Self {
        Self {
            leases: BTreeMap::new(),
            history,
            listed: false,
            lost_since: None,
            blind_spans: VecDeque::new(),
            untimed_until: Seconds::NEG_INFINITY,
        }
    }

    pub fn leases(&self) -> impl Iterator<Item = &Tracked> {
        self.leases.values()
    }

    pub fn get(&self, key: &Key) -> Option<&Tracked> {
        self.leases.get(key)
    }

    pub fn is_connected(&self) -> bool {
        self.lost_since.is_none()
    }

    /// Whether the connection was lost at that time, or this process was paused.
    pub fn was_blind(&self, at: Seconds) -> bool {
        self.lost_since.is_some_and(|since| at >= since)
            || self.blind_spans.iter().any(|span| span.contains(&at))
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
        let mut outage = None;
        if let Some(since) = self.lost_since.take() {
            self.add_blind_span(since..at);
            outage = Some(at - since);
            events.push(WatchEvent::connection(
                WatchEventKind::Reconnected,
                EventDetail::Outage(at - since),
            ));
        }
        let mut unlisted = std::mem::take(&mut self.leases);
        for judged in leases {
            let key = judged.lease.key.clone();
            self.leases.extend(unlisted.remove_entry(&key));
            events.extend(self.take(judged, Arrival::Untimed, outage, began));
            if let Some(tracked) = self.leases.get_mut(&key) {
                if let Some(outage) = outage {
                    tracked.excuse(outage, at);
                }
                events.extend(tracked.expire(began, at));
            }
        }
        events.extend(unlisted.into_values().map(|tracked| tracked.deleted(at)));
        self.listed = true;
        events
    }

    /// Takes a Lease that the watch delivered as added or changed.
    pub fn change(&mut self, judged: Judged, at: Seconds) -> Vec<WatchEvent> {
        let arrival = if at < self.untimed_until {
            Arrival::Untimed
        } else {
            Arrival::Watched
        };
        self.take(judged, arrival, None, at)
    }

    pub fn delete(&mut self, key: &Key, at: Seconds) -> Option<WatchEvent> {
        self.leases.remove(key).map(|tracked| tracked.deleted(at))
    }

    /// `since` is when the connection was last known to work. There is no event if it was lost already.
    pub fn disconnect(&mut self, cause: String, since: Seconds) -> Option<WatchEvent> {
        if !self.is_connected() {
            return None;
        }
        self.lost_since = Some(since);
        Some(WatchEvent::connection(
            WatchEventKind::Disconnected,
            EventDetail::Failure(cause),
        ))
    }

    /// Nothing was read from the watch during `span`. What it delivers next has been waiting, so its
    /// arrival says nothing of when it was written. A longer pause leaves more to catch up on.
    pub fn pause(&mut self, span: Range<Seconds>) {
        self.untimed_until = span.end + 1.0 + ((span.end - span.start) / 20.0).min(5.0);
        self.add_blind_span(span);
    }

    /// The Leases that have been silent past their duration. Silence proves nothing until [`Tracker::confirm`].
    pub fn due(&self, at: Seconds) -> Vec<&Key> {
        self.leases
            .iter()
            .filter(|(_, tracked)| tracked.is_due(at))
            .map(|(key, _)| key)
            .collect()
    }

    /// Takes a consistent read that was asked for at `began`, and calls Stale what was due then and is unchanged.
    pub fn confirm(&mut self, read: &[Judged], began: Seconds, at: Seconds) -> Vec<WatchEvent> {
        let mut events = Vec::new();
        for Judged { lease, .. } in read {
            if let Some(tracked) = self.leases.get_mut(&lease.key)
                && tracked.last_seen().lease.resource_version == lease.resource_version
            {
                events.extend(tracked.expire(began, at));
            }
        }
        events
    }

    fn add_blind_span(&mut self, span: Range<Seconds>) {
        if self.blind_spans.len() == BLIND_SPANS_KEPT {
            self.blind_spans.pop_front();
        }
        self.blind_spans.push_back(span);
    }

    /// `outage` is the length of the one that has just ended, if one has.
    fn take(
        &mut self,
        judged: Judged,
        arrival: Arrival,
        outage: Option<Seconds>,
        at: Seconds,
    ) -> Vec<WatchEvent> {
        let key = judged.lease.key.clone();
        if let Some(tracked) = self.leases.get_mut(&key)
            && tracked.last_seen().lease.uid == judged.lease.uid
        {
            return Vec::from_iter(tracked.update(judged, arrival, at, self.history));
        }
        let mut events = Vec::from_iter(self.delete(&key, at));
        let mut tracked = Tracked::new(judged, at);
        if let Some(outage) = outage {
            tracked.doubt_staleness(outage, at);
        }
        let kind = if self.listed {
            WatchEventKind::Created
        } else {
            WatchEventKind::Listed
        };
        events.push(WatchEvent::about(kind, tracked.at(at), EventDetail::None));
        self.leases.insert(key, tracked);
        events
    }
}
