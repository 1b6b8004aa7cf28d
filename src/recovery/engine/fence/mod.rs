//! The fence, as a state machine: an observation and its timing in, the next action out.
//!
//! A leader that finds another holder goes on acting until its renew deadline. The fence holds the Lease
//! for longer than that, under an identity that no candidate will claim.

mod phase;
pub mod step;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::identity;
use crate::model::record::Lease;
use crate::model::release_record::RECORD_ANNOTATION;
use crate::model::time::Time;
use crate::recovery::engine::fence::phase::{Phase, Setbacks, WriteState};
use crate::recovery::engine::fence::step::{Action, FenceEnd, FenceStep};
use crate::recovery::engine::observation::{Observation, Timing};
use crate::recovery::lengths::{clock_lead, fence_length, needs_chosen_length, renewal_watch};

/// How often the holder may come back, the countdown restart, or one kind of write fail.
const REPEATS: u8 = 3;
/// How long past the fence's own length a lost server is still tried.
const EXTRA_TIME: Duration = Duration::from_secs(10);
/// How long a first write that got no answer is looked for.
const LATE_ARRIVAL: Duration = Duration::from_secs(5);

pub struct Fence {
    identity: String,
    /// The Lease as the user saw it.
    original: Lease,
    latest: Lease,
    duration: Duration,
    chosen_length: Option<Duration>,
    interval: Option<Duration>,
    clock_lead: Duration,
    phase: Phase,
    action: Action,
    /// When each write of the fence was sent, by the `renewTime` that it carries.
    sent: BTreeMap<Time, Duration>,
    /// When the last of them that is known to have been applied was sent.
    renewed: Option<Duration>,
    last_progress: Duration,
    /// When the holder's exit lets the fence end.
    early_end: Option<Duration>,
    setbacks: Setbacks,
}

impl Fence {
    /// The first action is a read. Without a `chosen_length`, the fence first times the holder's renewals.
    pub fn new(
        identity: String,
        original: Lease,
        duration: Duration,
        chosen_length: Option<Duration>,
        now: Duration,
    ) -> Self {
        Self {
            identity,
            latest: original.clone(),
            original,
            duration,
            chosen_length,
            interval: None,
            clock_lead: Duration::ZERO,
            phase: Phase::Measuring { first: None },
            action: Action::Read,
            sent: BTreeMap::new(),
            renewed: None,
            last_progress: now,
            early_end: None,
            setbacks: Setbacks::default(),
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// What the next write is conditional on.
    pub fn latest(&self) -> &Lease {
        &self.latest
    }

    /// The holder's renewal interval, or the longest that it can be if none was seen.
    pub fn interval(&self) -> Duration {
        self.interval.unwrap_or(self.duration).min(self.duration)
    }

    /// How far ahead of the server's time the fence writes its own. Some candidates compare `renewTime`
    /// with their own clocks, which are probably as far ahead as the holder's.
    pub fn clock_lead(&self) -> Duration {
        self.clock_lead
    }

    /// `None` while the fence is not known to be in place.
    pub fn left(&self, now: Duration) -> Option<Duration> {
        let (Phase::Holding { since } | Phase::Finishing { since, .. }) = self.phase else {
            return None;
        };
        let full_end = since + self.length();
        let end = self.early_end.map_or(full_end, |early| early.min(full_end));
        Some(end.saturating_sub(now))
    }

    /// The duration to write. Some candidates sleep until the expiry that they read, so it is only what is left.
    pub fn written_seconds(&self, now: Duration) -> u64 {
        let left = self.left(now).unwrap_or(self.length());
        left.max(self.duration).as_secs_f64().ceil() as u64
    }

    /// Lets the fence end at `end`, because the run that held the Lease has exited. Gives whether it will.
    pub fn end_early(&mut self, end: Duration) -> bool {
        if self.knows_last_renewal() {
            self.early_end = Some(end);
        }
        self.early_end.is_some()
    }

    /// Whether the first write must also be conditional on the resourceVersion. With a fixed identity, a
    /// renewal that was not seen may come from a later run, of which the earlier run's exit says nothing.
    pub fn pins_version(&self) -> bool {
        let holder = self.original.holder().unwrap_or_default();
        identity::short(holder) == holder && self.knows_last_renewal()
    }

    fn knows_last_renewal(&self) -> bool {
        let setbacks = &self.setbacks;
        setbacks.overtaken < REPEATS && setbacks.returns == 0 && setbacks.foreign_renewal.is_none()
    }

    pub fn next(&mut self, observation: Observation, timing: Timing) -> FenceStep {
        if matches!(self.action, Action::Raise | Action::Renew) {
            self.sent.insert(timing.time, timing.began);
        }
        let now = timing.ended;
        let step = match observation {
            Observation::Deleted => FenceStep::Stop(FenceEnd::Finished),
            Observation::Written(_) if self.action == Action::Finish => {
                FenceStep::Stop(FenceEnd::Finished)
            }
            Observation::Written(_) if self.action == Action::Restore => {
                FenceStep::Stop(FenceEnd::HolderIgnoresFence { restored: true })
            }
            Observation::Read(lease) | Observation::Written(lease)
                if lease.uid == self.original.uid =>
            {
                let has_changed = lease.resource_version != self.latest.resource_version;
                self.latest = lease;
                self.on_lease(has_changed, timing)
            }
            Observation::Read(_) | Observation::Written(_) | Observation::Gone => {
                FenceStep::Stop(self.end_by_other(FenceEnd::Deleted))
            }
            Observation::Rejected => self.on_failure(WriteState::Rejected, now),
            Observation::Failed => self.on_failure(WriteState::Lost { at: now }, now),
        };
        if let FenceStep::Do { action, .. } = step {
            self.action = action;
        }
        step
    }

    fn length(&self) -> Duration {
        self.chosen_length
            .unwrap_or(fence_length(self.duration, self.interval))
    }

    /// No write is sent again blindly: a read comes first.
    fn on_failure(&mut self, failure: WriteState, now: Duration) -> FenceStep {
        match (self.action, &mut self.phase) {
            (Action::Read, _) => return self.on_failed_read(now),
            (Action::Raise, Phase::Raising(reply))
            | (Action::Finish, Phase::Finishing { reply, .. }) => *reply = failure,
            _ => {}
        }
        at_once(Action::Read)
    }

    fn on_failed_read(&self, now: Duration) -> FenceStep {
        if !self.has_stalled(now) {
            self.after_pause(Action::Read)
        } else if self.sent.is_empty() {
            FenceStep::Stop(FenceEnd::NotWritten)
        } else {
            FenceStep::Stop(FenceEnd::Abandoned)
        }
    }

    fn on_lease(&mut self, has_changed: bool, timing: Timing) -> FenceStep {
        let holder = self.latest.holder();
        if holder == Some(&self.identity) {
            return self.on_fence(timing.ended);
        }
        if holder == self.original.holder() {
            return self.on_old_holder(has_changed, timing);
        }
        let is_unrenewed = |renewed| timing.ended - renewed > self.duration;
        let end = if holder.is_some() && self.renewed.is_some_and(is_unrenewed) {
            FenceEnd::Expired
        } else {
            FenceEnd::Yielded
        };
        FenceStep::Stop(self.end_by_other(end))
    }

    /// Neither the fence nor the old holder has the Lease. `end` applies if the fence was up.
    fn end_by_other(&self, end: FenceEnd) -> FenceEnd {
        let was_never_seen = self.renewed.is_none();
        match self.phase {
            Phase::Measuring { .. } => FenceEnd::Changed,
            Phase::Raising(WriteState::Rejected) if was_never_seen => FenceEnd::Changed,
            Phase::Raising(_) if was_never_seen && !self.left_a_record() => FenceEnd::Changed,
            Phase::Finishing { reply, .. } if reply != WriteState::Rejected => FenceEnd::Finished,
            Phase::Finishing { .. } if end == FenceEnd::Deleted => FenceEnd::Finished,
            _ => end,
        }
    }

    fn left_a_record(&self) -> bool {
        self.latest.annotations.get(RECORD_ANNOTATION)
            != self.original.annotations.get(RECORD_ANNOTATION)
    }

    fn on_old_holder(&mut self, has_changed: bool, timing: Timing) -> FenceStep {
        let now = timing.ended;
        // The fence's length was worked out from the duration that the user saw.
        let duration = self.latest.spec.lease_duration_seconds;
        if self.renewed.is_none() && duration != self.original.spec.lease_duration_seconds {
            return FenceStep::Stop(FenceEnd::Changed);
        }
        match self.phase {
            Phase::Measuring { first } => self.measure(first, timing),
            Phase::Raising(WriteState::Rejected) if has_changed && self.pins_version() => {
                self.setbacks.overtaken += 1;
                self.raise(now)
            }
            Phase::Raising(WriteState::Rejected) => FenceStep::Stop(FenceEnd::NotWritten),
            // A write that got no answer may still be on its way, and a fence that lands must be kept up.
            Phase::Raising(WriteState::Lost { at }) if now - at < LATE_ARRIVAL => {
                self.after_pause(Action::Read)
            }
            Phase::Raising(WriteState::Lost { .. }) => FenceStep::Stop(FenceEnd::InDoubt),
            // The last write was applied, and a candidate with the same fixed identity has won rightfully.
            Phase::Finishing {
                reply: WriteState::Lost { .. },
                ..
            } => FenceStep::Stop(FenceEnd::Finished),
            Phase::Restoring => FenceStep::Stop(FenceEnd::HolderIgnoresFence { restored: true }),
            Phase::Raising(WriteState::Awaited)
            | Phase::Holding { .. }
            | Phase::Finishing { .. } => {
                self.setbacks.returns += 1;
                if self.setbacks.returns > REPEATS {
                    return FenceStep::Stop(FenceEnd::HolderKeepsReturning);
                }
                self.raise(now)
            }
        }
    }

    fn measure(&mut self, first: Option<(Option<Time>, Duration)>, timing: Timing) -> FenceStep {
        let now = timing.ended;
        let latest_time = self.latest.own_time();
        let lead = latest_time.map_or(Duration::ZERO, |own| clock_lead(own, timing.time));
        self.clock_lead = self.clock_lead.max(lead);
        if self.chosen_length.is_some() {
            return self.raise(now);
        }
        let (first_time, since) = first.unwrap_or((latest_time, now));
        let limit = renewal_watch(self.duration);
        if latest_time == first_time && now - since < limit.min(self.duration) {
            self.phase = Phase::Measuring {
                first: Some((first_time, since)),
            };
            return FenceStep::Do {
                action: Action::Read,
                after: (self.duration / 40)
                    .clamp(Duration::from_millis(200), Duration::from_secs(1)),
            };
        }
        // A new leader renews straight after it acquires, which says nothing of its interval.
        if let (Some(first), Some(second)) = (first_time, latest_time)
            && first != second
            && first_time != self.latest.spec.acquire_time
        {
            self.interval = second.duration_since(first);
        }
        if needs_chosen_length(self.duration, self.interval) {
            return FenceStep::Stop(FenceEnd::TooLong);
        }
        self.raise(now)
    }

    fn raise(&mut self, now: Duration) -> FenceStep {
        self.phase = Phase::Raising(WriteState::Awaited);
        self.early_end = None;
        self.last_progress = now;
        at_once(Action::Raise)
    }

    fn on_fence(&mut self, now: Duration) -> FenceStep {
        let renew_time = self.latest.spec.renew_time;
        let Some(&sent) = renew_time.and_then(|time| self.sent.get(&time)) else {
            return self.on_foreign_renewal(now);
        };
        let previous = self.renewed.replace(sent);
        let is_new = previous != Some(sent);
        if is_new {
            self.last_progress = now;
            let had_gap = previous.is_some_and(|previous| now - previous > self.duration);
            self.hold(had_gap, now);
        }
        let Setbacks {
            restarts, finishes, ..
        } = self.setbacks;
        if self.has_stalled(now) || restarts > REPEATS || finishes > REPEATS {
            return FenceStep::Stop(FenceEnd::Abandoned);
        }
        let left = self.left(now).unwrap_or_default();
        let is_fresh = is_new && now - sent <= self.duration;
        if let Phase::Holding { since } = self.phase
            && left.is_zero()
            && is_fresh
        {
            self.setbacks.finishes += 1;
            let reply = WriteState::Awaited;
            self.phase = Phase::Finishing { since, reply };
            return at_once(Action::Finish);
        }
        // A renewal that was only overtaken, as by a label, is due soon.
        let pause = if is_new {
            self.pause()
        } else {
            self.pause() / 4
        };
        FenceStep::Do {
            action: Action::Renew,
            after: if left.is_zero() {
                pause
            } else {
                pause.min(left)
            },
        }
    }

    /// A write of the fence has been applied, so no earlier last write can still be.
    fn hold(&mut self, had_gap: bool, now: Duration) {
        let since = match self.phase {
            // Across a gap longer than the duration, candidates with old clients saw no fence at all.
            Phase::Holding { .. } | Phase::Finishing { .. } if had_gap => {
                self.setbacks.restarts += 1;
                now
            }
            Phase::Holding { since } | Phase::Finishing { since, .. } => since,
            Phase::Measuring { .. } | Phase::Raising(_) | Phase::Restoring => now,
        };
        self.phase = Phase::Holding { since };
    }

    /// Some electors renew once without reading, and then step down. A second renewal shows one that never will.
    fn on_foreign_renewal(&mut self, now: Duration) -> FenceStep {
        let renew_time = self.latest.spec.renew_time;
        let Some(earlier) = self.setbacks.foreign_renewal else {
            self.setbacks.foreign_renewal = Some(renew_time);
            return self.raise(now);
        };
        if earlier == renew_time {
            return if self.has_stalled(now) {
                FenceStep::Stop(FenceEnd::Abandoned)
            } else {
                self.after_pause(Action::Raise)
            };
        }
        self.setbacks.restores += 1;
        if self.setbacks.restores > REPEATS {
            return FenceStep::Stop(FenceEnd::HolderIgnoresFence { restored: false });
        }
        self.phase = Phase::Restoring;
        at_once(Action::Restore)
    }

    fn has_stalled(&self, now: Duration) -> bool {
        now - self.last_progress > self.length() + EXTRA_TIME
    }

    fn after_pause(&self, action: Action) -> FenceStep {
        FenceStep::Do {
            action,
            after: self.pause(),
        }
    }

    /// Old clients time the fence by their own duration, not by what it says, so it is renewed well within one.
    fn pause(&self) -> Duration {
        (self.duration.min(self.length()) / 4)
            .clamp(Duration::from_millis(100), Duration::from_secs(1))
    }
}

fn at_once(action: Action) -> FenceStep {
    FenceStep::Do {
        action,
        after: Duration::ZERO,
    }
}
