//! The safety wait: watches a silent Lease for long enough to know that its holder has stopped.
//!
//! After an outage every holder looks stale, and those that are alive renew as soon as they can.

use std::time::Duration;

use crate::model::record::Lease;
use crate::recovery::engine::change::Change;
use crate::recovery::engine::observation::{Observation, Timing};

const LONGEST_FAILURE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// With more time than this between two reads, this process was paused, and watched nothing.
const LONGEST_WATCHED_GAP: Duration = Duration::from_secs(2);

pub struct SafetyWait {
    /// How long reads may fail before the wait is given up.
    pub longest_failure: Duration,
    lease: Lease,
    /// What must be watched with no failed read: one duration, or the whole wait if that is shorter.
    unbroken: Duration,
    left: Duration,
    last_read: Option<Duration>,
    failing_since: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum WaitStep {
    Read { after: Duration },
    Silent,
    Changed(Change),
    Unreadable,
}

impl SafetyWait {
    pub fn new(lease: Lease, duration: Duration, length: Duration) -> Self {
        Self {
            longest_failure: LONGEST_FAILURE,
            lease,
            unbroken: duration.min(length),
            left: length,
            last_read: None,
            failing_since: None,
        }
    }

    pub fn left(&self) -> Duration {
        self.left
    }

    pub fn next(&mut self, observation: Observation, timing: Timing) -> WaitStep {
        let lease = match observation {
            Observation::Read(lease) | Observation::Written(lease) => lease,
            Observation::Gone | Observation::Deleted => return WaitStep::Changed(Change::Deleted),
            Observation::Rejected | Observation::Failed => return self.read_failed(timing),
        };
        if lease.uid != self.lease.uid || lease.resource_version != self.lease.resource_version {
            return WaitStep::Changed(Change::between(&self.lease, Some(lease)));
        }
        self.failing_since = None;
        // Only the time between reads counts: while a read hangs, so would a renewal.
        if let Some(last_read) = self.last_read.replace(timing.ended) {
            let gap = timing.began.saturating_sub(last_read);
            if gap <= LONGEST_WATCHED_GAP {
                self.left = self.left.saturating_sub(gap);
            }
        }
        if self.left.is_zero() {
            return WaitStep::Silent;
        }
        WaitStep::Read {
            after: self.pause().min(self.left),
        }
    }

    fn read_failed(&mut self, timing: Timing) -> WaitStep {
        self.left = self.left.max(self.unbroken);
        self.last_read = None;
        let since = *self.failing_since.get_or_insert(timing.began);
        if timing.ended - since > self.longest_failure {
            return WaitStep::Unreadable;
        }
        WaitStep::Read {
            after: self.pause(),
        }
    }

    fn pause(&self) -> Duration {
        (self.unbroken / 8).clamp(Duration::from_millis(250), LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, lease};
    use crate::model::time::seconds;

    fn wait() -> SafetyWait {
        SafetyWait::new(lease("a", 10, 60), seconds(4), seconds(4))
    }

    fn during(began: i64, ended: i64) -> Timing {
        Timing {
            began: seconds(began),
            ended: seconds(ended),
            time: *NOW,
        }
    }

    fn unchanged() -> Observation {
        Observation::Read(lease("a", 10, 60))
    }

    #[test]
    fn a_failed_read_starts_the_duration_again_and_a_slow_one_does_not_count() {
        let mut wait = wait();
        for (observation, timing, left) in [
            (unchanged(), during(0, 0), 4),
            (unchanged(), during(2, 2), 2),
            (Observation::Failed, during(3, 3), 4),
            (unchanged(), during(20, 20), 4),
            (unchanged(), during(21, 45), 3),
            (unchanged(), during(47, 47), 1),
        ] {
            assert!(matches!(
                wait.next(observation, timing),
                WaitStep::Read { .. }
            ));
            assert_eq!(wait.left(), seconds(left));
        }
        assert_eq!(wait.next(unchanged(), during(48, 48)), WaitStep::Silent);
    }

    #[test]
    fn time_during_which_this_process_was_paused_does_not_count() {
        let mut wait = wait();
        for at in [0, 1, 60] {
            wait.next(unchanged(), during(at, at));
        }
        assert_eq!(wait.left(), seconds(3));
    }

    #[test]
    fn any_write_ends_it() {
        let rewritten = |lease: Lease| Lease {
            resource_version: "2".into(),
            ..lease
        };
        let renewed = Change::Renewed(rewritten(lease("a", 10, 0)).into());
        for (lease, change) in [
            (lease("a", 10, 0), renewed),
            (lease("b", 10, 0), Change::Taken("b".into())),
            (lease("", 10, 0), Change::Freed),
            (lease("a", 10, 60), Change::Edited),
        ] {
            let step = wait().next(Observation::Read(rewritten(lease)), during(0, 0));
            assert_eq!(step, WaitStep::Changed(change));
        }
        let gone = wait().next(Observation::Gone, during(0, 0));
        assert_eq!(gone, WaitStep::Changed(Change::Deleted));
        let failed = wait().next(Observation::Failed, during(0, 61));
        assert_eq!(failed, WaitStep::Unreadable);
    }
}
