//! One Lease under watch. Once it has been seen, its age runs on the local monotonic clock.

use crate::model::judged::Judged;
use crate::model::time::{HOUR, Seconds};
use crate::model::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::model::tracker::gaps::Gaps;
use crate::model::verdict::{GRACE, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// It came in a list, or after a pause, so it may have changed at any time since it was last seen.
    Untimed,
    /// It came on the watch, so it changed just now.
    Watched,
}

pub struct Tracked {
    judged: Judged,
    seen: Seconds,
    renewed: Seconds,
    /// Whether `renewed` is good enough to measure the next gap from.
    renewal_was_timed: bool,
    /// After an outage, the Lease is not called Stale before this time.
    excused_until: Seconds,
    /// The last holder that was no fence.
    last_holder: Option<String>,
    /// When `last_holder` was last known to hold the Lease.
    held_until: Option<Seconds>,
    gaps: Gaps,
}

impl Tracked {
    pub(super) fn new(judged: Judged, at: Seconds) -> Self {
        let renewed = at - judged.verdict.age().unwrap_or(0) as Seconds;
        let mut tracked = Self {
            judged,
            seen: at,
            renewed,
            renewal_was_timed: true,
            excused_until: Seconds::NEG_INFINITY,
            last_holder: None,
            held_until: None,
            gaps: Gaps::default(),
        };
        tracked.remember_holder();
        tracked
    }

    /// The Lease as it was last seen, without the time since.
    pub fn last_seen(&self) -> &Judged {
        &self.judged
    }

    /// The Lease as it stands at `at`, if it has not changed.
    pub fn at(&self, at: Seconds) -> Judged {
        let mut judged = self.judged.clone();
        judged.verdict.observed = match judged.verdict.renewal {
            Some(renewal) => renewal.time.plus((at - self.renewed) as i64),
            None => judged.verdict.observed.plus((at - self.seen) as i64),
        };
        if self.is_waiting_after_outage(at) {
            judged.verdict.state = State::Unknown;
        }
        judged
    }

    /// Whether the Lease expired in an outage, and its holder still has time to renew it.
    pub fn is_waiting_after_outage(&self, at: Seconds) -> bool {
        self.judged.verdict.state != State::Stale
            && self.has_expired(at)
            && self.excused_until > self.renewed
    }

    pub fn renewed(&self) -> Seconds {
        self.renewed
    }

    /// For each renewal that was seen to arrive: when, and how long after the one before.
    pub fn gaps(&self) -> impl Iterator<Item = (Seconds, Seconds)> {
        self.gaps.recent()
    }

    pub fn usual_gap(&self) -> Option<Seconds> {
        self.gaps.usual()
    }

    /// The length of the gap between renewals in which `instant` lies. The present one is still growing.
    pub fn gap_around(&self, instant: Seconds, now: Seconds) -> Option<Seconds> {
        self.judged.verdict.renewal?;
        if instant >= self.renewed {
            return Some(now - self.renewed);
        }
        self.gaps.around(instant)
    }

    /// Whether `gap` is well over the usual one. The second of slack keeps a fast renewer's jitter out.
    pub fn is_delay(gap: Seconds, usual: Seconds) -> bool {
        gap > 1.5 * usual + 1.0
    }

    pub(super) fn is_due(&self, at: Seconds) -> bool {
        self.judged.verdict.state != State::Stale
            && at >= self.excused_until
            && self.has_expired(at)
    }

    /// Gives the holder time to renew after an outage that ended at `at`. An outage too short to have
    /// cost it a third of its duration only moves the expiry, so that blips cannot hide a dead holder.
    pub(super) fn excuse(&mut self, outage: Seconds, at: Seconds) {
        let Some(duration) = self.duration() else {
            return;
        };
        if outage >= duration / 3.0 {
            self.excused_until = at + duration;
        } else if self.has_expired(at + outage) {
            self.excused_until = self.excused_until.max(at + outage);
        }
    }

    /// A Lease that is first seen after an outage may be Stale only because of it. One that has been
    /// silent for an hour longer than the outage is not.
    pub(super) fn doubt_staleness(&mut self, outage: Seconds, at: Seconds) {
        if self.judged.verdict.state == State::Stale && at - self.renewed < outage + HOUR as Seconds
        {
            self.judged.verdict.state = unexpired_state(&self.judged);
            self.excuse(outage, at);
        }
    }

    /// Calls it Stale if it was due at `began`, when a read was asked for that found it unchanged.
    pub(super) fn expire(&mut self, began: Seconds, at: Seconds) -> Option<WatchEvent> {
        if !self.is_due(began) {
            return None;
        }
        let before = self.at(at);
        self.judged.verdict.state = State::Stale;
        let event = WatchEvent::about(WatchEventKind::Stale, self.at(at), EventDetail::None);
        Some(WatchEvent {
            before: Some(before),
            ..event
        })
    }

    pub(super) fn deleted(self, at: Seconds) -> WatchEvent {
        WatchEvent::about(WatchEventKind::Deleted, self.at(at), EventDetail::None)
    }

    pub(super) fn update(
        &mut self,
        new: Judged,
        arrival: Arrival,
        at: Seconds,
        history: usize,
    ) -> Option<WatchEvent> {
        let old = &self.judged;
        let same_holder = new.lease.holder() == old.lease.holder();
        let same_times = new.lease.spec.renew_time == old.lease.spec.renew_time
            && new.lease.write_time == old.lease.write_time;
        if same_holder && same_times && new.verdict.duration == old.verdict.duration {
            self.judged.lease = new.lease;
            return None;
        }
        let was_stale = old.verdict.state == State::Stale;
        // A fence is renewed at its own pace, and the time around a release is no holder's delay.
        let between_holders =
            old.lease.real_holder().is_some() && new.lease.real_holder().is_some();
        let before =
            (!same_holder || self.at(at).verdict.state != new.verdict.state).then(|| self.at(at));
        let last_renewed = self.renewed;
        let was_timed = self.renewal_was_timed;
        if !(same_holder && same_times) {
            self.note_renewal(&new, arrival, at);
        }
        self.replace(new, was_stale, at);

        let gap = self.renewed - last_renewed;
        let is_timed = arrival == Arrival::Watched && was_timed && !same_times && between_holders;
        let usual = self.usual_gap().filter(|_| is_timed);
        if is_timed {
            self.gaps.add(at, gap, history);
            if same_holder {
                self.gaps.add_interval(gap);
            }
        }
        let previous_holder = self.last_holder.clone().filter(|_| !same_holder);
        let change = if same_holder {
            self.renewal(was_stale, gap, usual)
        } else {
            Some(self.handover(arrival))
        };
        self.remember_holder();
        let (kind, detail) = change?;
        Some(WatchEvent {
            before,
            previous_holder,
            ..WatchEvent::about(kind, self.at(at), detail)
        })
    }

    /// The Lease was written since it was last seen, whatever time a wrong clock put into it.
    fn note_renewal(&mut self, new: &Judged, arrival: Arrival, at: Seconds) {
        self.renewal_was_timed = arrival == Arrival::Watched;
        if self.renewal_was_timed {
            self.excused_until = Seconds::NEG_INFINITY;
        }
        self.renewed = match arrival {
            Arrival::Watched => at,
            Arrival::Untimed => self
                .seen
                .max(at - new.verdict.age().unwrap_or(0) as Seconds),
        };
    }

    /// Only `expire` makes a Lease Stale, because that needs a consistent read and has its own event.
    fn replace(&mut self, new: Judged, was_stale: bool, at: Seconds) {
        self.judged = new;
        self.seen = at;
        let stays_stale = was_stale && self.has_expired(at);
        if self.judged.verdict.state == State::Stale && !stays_stale {
            self.judged.verdict.state = unexpired_state(&self.judged);
        }
    }

    fn remember_holder(&mut self) {
        if let Some(holder) = self.judged.lease.real_holder() {
            self.last_holder = Some(holder.to_owned());
            self.held_until = self.judged.verdict.renewal.map(|_| self.renewed);
        }
    }

    fn renewal(
        &self,
        was_stale: bool,
        gap: Seconds,
        usual: Option<Seconds>,
    ) -> Option<(WatchEventKind, EventDetail)> {
        self.judged.verdict.renewal?;
        let kind = if was_stale && self.judged.verdict.state != State::Stale {
            WatchEventKind::Resumed
        } else if usual.is_some_and(|usual| Self::is_delay(gap, usual)) {
            WatchEventKind::Delayed
        } else {
            WatchEventKind::Renewed
        };
        Some((kind, EventDetail::Renewal { gap, usual }))
    }

    fn handover(&self, arrival: Arrival) -> (WatchEventKind, EventDetail) {
        if self.judged.lease.holder().is_none() {
            return (WatchEventKind::Released, EventDetail::None);
        }
        if self.judged.lease.is_fence() {
            return (WatchEventKind::Fenced, EventDetail::None);
        }
        let detail = match (arrival, self.held_until) {
            (Arrival::Untimed, _) => EventDetail::Unwatched,
            (Arrival::Watched, Some(until)) => EventDetail::Vacancy(self.seen - until),
            (Arrival::Watched, None) => EventDetail::None,
        };
        (WatchEventKind::Acquired, detail)
    }

    /// `None` for a Lease that does not expire.
    fn duration(&self) -> Option<Seconds> {
        let verdict = &self.judged.verdict;
        verdict.renewal?;
        Some(verdict.duration? as Seconds)
    }

    fn has_expired(&self, at: Seconds) -> bool {
        self.duration()
            .is_some_and(|duration| at - self.renewed > duration + GRACE as Seconds)
    }
}

fn unexpired_state(judged: &Judged) -> State {
    if judged.lease.is_fence() {
        State::Fenced
    } else {
        State::Held
    }
}
