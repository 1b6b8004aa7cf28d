//! One Lease under watch. Once it has been seen, its age runs on the local monotonic clock.

use std::collections::VecDeque;

use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::time::age;
use crate::lease::tracker::Seconds;
use crate::lease::tracker::events::{WatchEvent, WatchEventKind};
use crate::lease::verdict::{GRACE, State};
use crate::render::advice;

/// The usual gap is the median of this many, so that a few slow renewals do not move it.
const GAPS_IN_USUAL: usize = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// In a list: it may have changed at any time since it was last seen.
    Listed,
    /// On the watch: it changed just now.
    Watched,
}

pub struct Tracked {
    judged: Judged,
    seen: Seconds,
    renewed: Seconds,
    last_holder: Option<String>,
    /// When `last_holder` was last known to hold the Lease.
    held_until: Option<Seconds>,
    gaps: VecDeque<(Seconds, Seconds)>,
}

impl Tracked {
    pub(super) fn new(judged: Judged, at: Seconds) -> Self {
        let renewed = at - judged.verdict.age().unwrap_or(0) as Seconds;
        let last_holder = judged.lease.real_holder().map(str::to_owned);
        let held_until = last_holder
            .as_ref()
            .and(judged.verdict.renewal)
            .map(|_| renewed);
        Self {
            judged,
            seen: at,
            renewed,
            last_holder,
            held_until,
            gaps: VecDeque::new(),
        }
    }

    /// As it was last seen, without the time since.
    pub fn last_seen(&self) -> &Judged {
        &self.judged
    }

    pub fn at(&self, at: Seconds) -> Judged {
        let mut judged = self.judged.clone();
        judged.verdict.observed = match judged.verdict.renewal {
            Some(renewal) => renewal.time.plus((at - self.renewed) as i64),
            None => judged.verdict.observed.plus((at - self.seen) as i64),
        };
        judged
    }

    pub fn renewed(&self) -> Seconds {
        self.renewed
    }

    /// For each renewal that was seen to arrive: when, and how long after the one before.
    pub fn gaps(&self) -> impl Iterator<Item = (Seconds, Seconds)> {
        self.gaps.iter().copied()
    }

    pub fn usual_gap(&self) -> Option<Seconds> {
        let mut recent: Vec<Seconds> = self
            .gaps
            .iter()
            .rev()
            .take(GAPS_IN_USUAL)
            .map(|(_, gap)| *gap)
            .collect();
        recent.sort_by(Seconds::total_cmp);
        recent
            .get(recent.len() / 2)
            .copied()
            .filter(|_| recent.len() > 1)
    }

    /// The length of the gap between renewals in which `instant` lies. The present one is still growing.
    pub fn gap_around(&self, instant: Seconds, now: Seconds) -> Option<Seconds> {
        self.judged.verdict.renewal?;
        if instant >= self.renewed {
            return Some(now - self.renewed);
        }
        let (end, gap) = self
            .gaps
            .get(self.gaps.partition_point(|(end, _)| *end <= instant))?;
        (instant >= end - gap).then_some(*gap)
    }

    /// Well over the usual gap. The second of slack keeps a fast renewer's jitter out.
    pub fn is_delay(gap: Seconds, usual: Seconds) -> bool {
        gap > 1.5 * usual + 1.0
    }

    pub(super) fn uid(&self) -> &str {
        &self.judged.lease.uid
    }

    pub(super) fn resource_version(&self) -> &str {
        &self.judged.lease.resource_version
    }

    pub(super) fn is_due(&self, at: Seconds) -> bool {
        let verdict = &self.judged.verdict;
        let duration = verdict
            .duration
            .filter(|_| verdict.renewal.is_some() && verdict.state != State::Stale);
        duration.is_some_and(|duration| at - self.renewed > (duration + GRACE) as Seconds)
    }

    /// Calls it Stale if it was due at `began`, when a read was asked for that found it unchanged.
    pub(super) fn expire(&mut self, began: Seconds, at: Seconds) -> Option<WatchEvent> {
        if !self.is_due(began) {
            return None;
        }
        let before = self.at(at);
        self.judged.verdict.state = State::Stale;
        let subject = self.at(at);
        let message = advice::summary(&subject);
        Some(WatchEvent {
            before: Some(before),
            ..WatchEvent::about(WatchEventKind::Stale, subject, message)
        })
    }

    pub(super) fn deleted(self, at: Seconds) -> WatchEvent {
        let message = self
            .judged
            .lease
            .holder()
            .map(|holder| format!("while held by {}", shown(holder)));
        WatchEvent::about(
            WatchEventKind::Deleted,
            self.at(at),
            message.unwrap_or_default(),
        )
    }

    pub(super) fn update(
        &mut self,
        mut new: Judged,
        arrival: Arrival,
        at: Seconds,
        history: usize,
    ) -> Option<WatchEvent> {
        let old = &self.judged;
        let same_holder = new.lease.holder() == old.lease.holder();
        let same_times = (new.lease.spec.renew_time, new.lease.write_time)
            == (old.lease.spec.renew_time, old.lease.write_time);
        if same_holder && same_times && new.verdict.duration == old.verdict.duration {
            self.judged.lease = new.lease;
            return None;
        }
        // It was written since it was last seen, whatever a wrong clock put into it.
        let renewed = match arrival {
            _ if same_holder && same_times => self.renewed,
            Arrival::Watched => at,
            Arrival::Listed => self
                .seen
                .max(at - new.verdict.age().unwrap_or(0) as Seconds),
        };
        if new.verdict.state == State::Stale {
            let expired = new
                .verdict
                .duration
                .is_some_and(|duration| at - renewed > (duration + GRACE) as Seconds);
            // A lapse that is new is reported by `expire`, with its own event.
            if !(expired && old.verdict.state == State::Stale) {
                new.verdict.state = if new.lease.is_fence() {
                    State::Fenced
                } else {
                    State::Held
                };
            }
        }
        let (gap, usual) = (renewed - self.renewed, self.usual_gap());
        let before = (!same_holder || old.verdict.state != new.verdict.state).then(|| self.at(at));
        (self.judged, self.seen, self.renewed) = (new, at, renewed);
        let watched = arrival == Arrival::Watched && !same_times;
        if watched {
            self.gaps.drain(
                ..self
                    .gaps
                    .len()
                    .saturating_sub(history.max(GAPS_IN_USUAL) - 1),
            );
            self.gaps.push_back((at, gap));
        }
        let previous_holder = self.last_holder.clone().filter(|_| !same_holder);
        let event = if same_holder {
            let resumed = before
                .as_ref()
                .is_some_and(|before| before.verdict.state == State::Stale);

            self.renewal(resumed, gap, usual.filter(|_| watched))
        } else {
            Some(self.handover(arrival))
        };
        if let Some(holder) = self.judged.lease.real_holder() {
            self.last_holder = Some(holder.to_owned());
            self.held_until = self.judged.verdict.renewal.map(|_| renewed);
        }
        event.map(|(kind, message)| WatchEvent {
            before,
            previous_holder,
            ..WatchEvent::about(kind, self.at(at), message)
        })
    }

    fn renewal(
        &self,
        resumed: bool,
        gap: Seconds,
        usual: Option<Seconds>,
    ) -> Option<(WatchEventKind, String)> {
        self.judged.verdict.renewal?;
        Some(match usual {
            _ if resumed => (
                WatchEventKind::Resumed,
                format!("renewed after {} of silence", age(gap as i64)),
            ),
            Some(usual) if Self::is_delay(gap, usual) && !self.judged.lease.is_fence() => (
                WatchEventKind::Delayed,
                format!("renewed after {gap:.1}s; usually {usual:.1}s"),
            ),
            _ => (WatchEventKind::Renewed, format!("after {gap:.1}s")),
        })
    }

    fn handover(&self, arrival: Arrival) -> (WatchEventKind, String) {
        let previous = self.last_holder.as_deref().map(shown);
        let Some(holder) = self.judged.lease.holder() else {
            return (
                WatchEventKind::Released,
                previous
                    .map(|it| format!("was held by {it}"))
                    .unwrap_or_default(),
            );
        };
        if self.judged.lease.is_fence() {
            return (
                WatchEventKind::Fenced,
                format!(
                    "a forced release is displacing {}",
                    previous.as_deref().unwrap_or("its holder")
                ),
            );
        }
        let from = previous
            .map(|previous| format!(" from {previous}"))
            .unwrap_or_default();
        let vacancy = match (arrival, self.held_until) {
            (Arrival::Listed, _) => ", while the watch was disconnected".to_owned(),
            (Arrival::Watched, Some(until)) => {
                format!(
                    ", after {} with nobody renewing it",
                    age((self.seen - until) as i64)
                )
            }
            (Arrival::Watched, None) => String::new(),
        };
        (
            WatchEventKind::Acquired,
            format!("by {}{from}{vacancy}", shown(holder)),
        )
    }
}

fn shown(identity: &str) -> String {
    identity::abridged(identity::short(identity)).into_owned()
}
