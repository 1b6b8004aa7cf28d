//! The fence, as a state machine: an observation and its timing in, the next action out.
//!
//! A client-go leader that finds another holder goes on acting for its retry period plus its renew
//! deadline. The fence holds the Lease for that long under an identity that nobody will claim.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::lease::record::Lease;
use crate::lease::release_record::RECORD_ANNOTATION;
use crate::lease::time::Time;
use crate::recovery::rules::plan::LONGEST_DEFAULT_FENCE;
use crate::recovery::rules::{Observation, Timing};

/// How often the holder may come back, the countdown restart, or the last write fail.
const REPEATS: u8 = 3;
/// How long past the fence's own length a lost server is still tried.
const EXTRA_PATIENCE: Duration = Duration::from_secs(10);
const LATE_ARRIVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Put the fence in the holder's place.
    Seize,
    Renew,
    /// Clear or delete the Lease.
    Finish,
    /// Put the old holder back.
    Restore,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Do { action: Action, after: Duration },
    Stop(End),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    /// The fence was emptied or taken before its time, as when the old holder shuts down.
    Yielded,
    /// It had another holder or term, or was gone, before the fence was written.
    Changed,
    /// The default length would be over the limit. Nothing was written.
    TooLong,
    NotWritten(String),
    /// The first write got no answer and has not been seen, but could yet be applied.
    InDoubt(String),
    /// The fence is, or may be, still in place.
    Abandoned(String),
    Deleted,
    HolderKeepsReturning,
    HolderIgnored {
        restored: bool,
    },
}

pub struct Fence {
    identity: String,
    /// The Lease as the user saw it.
    original: Lease,
    latest: Lease,
    duration: Duration,
    length: Option<Duration>,
    /// The first `renewTime` read, and when; the next one gives the holder's renewal interval.
    first_reading: Option<(Option<Time>, Duration)>,
    action: Action,
    /// When each of our writes was sent, by the `renewTime` that it carries.
    sent: BTreeMap<Time, Duration>,
    /// When the last of them that is known to have been applied was sent.
    renewed: Option<Duration>,
    countdown_from: Option<Duration>,
    /// A write whose fate the next read must tell, and whether it was rejected outright.
    doubt: Option<(Action, bool)>,
    doubted: Duration,
    trouble: String,
    last_progress: Duration,
    returns: u8,
    restarts: u8,
    finishes: u8,
    restores: u8,
}

impl Fence {
    /// The first action is a read. Without a `length`, the fence first times the holder's renewals.
    pub fn new(
        identity: String,
        original: Lease,
        duration: Duration,
        length: Option<Duration>,
        now: Duration,
    ) -> Self {
        Self {
            identity,
            latest: original.clone(),
            original,
            duration,
            length,
            first_reading: None,
            action: Action::Read,
            sent: BTreeMap::new(),
            renewed: None,
            countdown_from: None,
            doubt: None,
            doubted: now,
            trouble: String::new(),
            last_progress: now,
            returns: 0,
            restarts: 0,
            finishes: 0,
            restores: 0,
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// What the next write is conditional on.
    pub fn latest(&self) -> &Lease {
        &self.latest
    }

    /// Two terms are enough for any client whose retry period and renew deadline each fit in one.
    pub fn length(&self) -> Duration {
        self.length.unwrap_or(2 * self.duration)
    }

    /// `None` until the fence is known to be in place.
    pub fn left(&self, now: Duration) -> Option<Duration> {
        Some(self.length().saturating_sub(now - self.countdown_from?))
    }

    pub fn next(&mut self, observation: Observation, timing: Timing) -> Step {
        if matches!(self.action, Action::Seize | Action::Renew) {
            self.sent.insert(timing.server_time, timing.began);
        }
        let step = match observation {
            Observation::Deleted => Step::Stop(End::Finished),
            Observation::Written(_) if self.action == Action::Finish => Step::Stop(End::Finished),
            Observation::Written(_) if self.action == Action::Restore => {
                Step::Stop(End::HolderIgnored { restored: true })
            }
            Observation::Read(lease) | Observation::Written(lease)
                if lease.uid == self.original.uid =>
            {
                self.latest = lease;
                self.consider(timing.ended)
            }
            Observation::Read(_) | Observation::Written(_) | Observation::Gone => {
                self.lost_to(End::Deleted)
            }
            Observation::Rejected(cause) => self.stumble(cause, true, timing.ended),
            Observation::Failed(cause) => self.stumble(cause, false, timing.ended),
        };
        if let Step::Do { action, .. } = step {
            self.action = action;
        }
        step
    }

    /// No write is sent again blindly: a read comes first.
    fn stumble(&mut self, cause: String, rejected: bool, now: Duration) -> Step {
        if self.action != Action::Read {
            (self.doubt, self.doubted, self.trouble) = (Some((self.action, rejected)), now, cause);
            return at_once(Action::Read);
        }
        match now - self.last_progress > self.length() + EXTRA_PATIENCE {
            true if self.sent.is_empty() => Step::Stop(End::NotWritten(cause)),
            true => Step::Stop(End::Abandoned(cause)),
            false => Step::Do {
                action: Action::Read,
                after: self.pause(),
            },
        }
    }

    fn consider(&mut self, now: Duration) -> Step {
        match self.latest.holder() {
            Some(holder) if holder == self.identity => self.hold(now),
            holder if holder == self.original.holder() => self.face_holder(now),
            _ => self.lost_to(End::Yielded),
        }
    }

    /// Neither the fence nor the old holder has the Lease.
    fn lost_to(&self, end: End) -> Step {
        Step::Stop(match self.doubt {
            Some((Action::Finish, rejected)) if !rejected || end == End::Deleted => End::Finished,
            Some((Action::Seize, rejected))
                if self.renewed.is_none() && (rejected || !self.left_a_record()) =>
            {
                End::Changed
            }
            _ if self.sent.is_empty() => End::Changed,
            _ => end,
        })
    }

    fn left_a_record(&self) -> bool {
        self.latest.annotations.get(RECORD_ANNOTATION)
            != self.original.annotations.get(RECORD_ANNOTATION)
    }

    fn face_holder(&mut self, now: Duration) -> Step {
        // The fence's length was worked out from the term that the user saw.
        if self.renewed.is_none()
            && self.latest.spec.lease_duration_seconds != self.original.spec.lease_duration_seconds
        {
            return Step::Stop(End::Changed);
        }
        match self.doubt {
            Some((Action::Seize, true)) => {
                return Step::Stop(End::NotWritten(self.trouble.clone()));
            }
            // A write that got no answer may still be on its way, and a fence that lands must be kept up.
            Some((Action::Seize, false)) if now - self.doubted < LATE_ARRIVAL => {
                return Step::Do {
                    action: Action::Read,
                    after: self.pause(),
                };
            }
            Some((Action::Seize, false)) => return Step::Stop(End::InDoubt(self.trouble.clone())),
            Some((Action::Restore, _)) => return Step::Stop(End::HolderIgnored { restored: true }),
            _ => {}
        }
        if self.length.is_none() {
            let Some(length) = self.measure(now) else {
                return Step::Do {
                    action: Action::Read,
                    after: (self.duration / 40).max(Duration::from_millis(200)),
                };
            };
            if length > LONGEST_DEFAULT_FENCE {
                return Step::Stop(End::TooLong);
            }
            self.length = Some(length);
        }
        self.returns += u8::from(!self.sent.is_empty());
        if self.returns > REPEATS {
            return Step::Stop(End::HolderKeepsReturning);
        }
        (self.countdown_from, self.doubt, self.last_progress) = (None, None, now);
        at_once(Action::Seize)
    }

    /// The fence's length, once the holder has renewed or has been waited for long enough.
    fn measure(&mut self, now: Duration) -> Option<Duration> {
        let spec = &self.latest.spec;
        let (first, since) = *self.first_reading.get_or_insert((spec.renew_time, now));
        if spec.renew_time == first {
            let timeout_policy =
                (self.duration / 4).clamp(Duration::from_secs(3), Duration::from_secs(30));
            return (now - since >= timeout_policy.min(self.duration)).then(|| 2 * self.duration);
        }
        // A new leader renews straight after it acquires, which says nothing of its interval.
        let interval = first
            .filter(|_| first != spec.acquire_time)
            .zip(spec.renew_time);
        let interval = interval.and_then(|(first, second)| second.duration_since(first));
        Some(self.duration + interval.map_or(self.duration, |interval| interval.min(self.duration)))
    }

    fn hold(&mut self, now: Duration) -> Step {
        let doubt = self.doubt.take();
        let Some(&sent) = self
            .latest
            .spec
            .renew_time
            .and_then(|time| self.sent.get(&time))
        else {
            self.restores += 1;
            let given_up = Step::Stop(End::HolderIgnored { restored: false });
            return if self.restores > REPEATS {
                given_up
            } else {
                at_once(Action::Restore)
            };
        };
        // Across a gap longer than the term, candidates with old clients saw no fence at all.
        let previous = self.renewed.replace(sent);
        let is_new = previous != Some(sent);
        if is_new
            && self.countdown_from.is_some()
            && previous.is_some_and(|previous| now - previous > self.duration)
        {
            (self.countdown_from, self.restarts) = (None, self.restarts + 1);
            self.trouble = "the API server is too slow to keep it renewed".to_owned();
        }
        if is_new {
            self.last_progress = now;
        }
        self.countdown_from.get_or_insert(now);
        let left = self.left(now).unwrap_or_default();
        let stalled = now - self.last_progress > self.length() + EXTRA_PATIENCE;
        if stalled || self.restarts > REPEATS || self.finishes > REPEATS {
            Step::Stop(End::Abandoned(self.trouble.clone()))
        } else if !left.is_zero() {
            // A renewal that was only overtaken, as by a label, is due now.
            let after = if is_new || doubt.is_none() {
                self.pause()
            } else {
                self.pause() / 4
            };
            Step::Do {
                action: Action::Renew,
                after: after.min(left),
            }
        } else if is_new && now - sent <= self.duration {
            self.finishes += 1;
            at_once(Action::Finish)
        } else {
            Step::Do {
                action: Action::Renew,
                after: self.pause(),
            }
        }
    }

    /// Old clients time the fence by their own term, not by what it says, so it is renewed well within one.
    fn pause(&self) -> Duration {
        (self.duration.min(self.length()) / 4)
            .clamp(Duration::from_millis(100), Duration::from_secs(1))
    }
}

fn at_once(action: Action) -> Step {
    Step::Do {
        action,
        after: Duration::ZERO,
    }
}
