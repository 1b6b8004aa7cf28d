//! Watches a silent Lease for long enough to know that its holder has stopped.
//!
//! After an outage every holder looks stale, and those that are alive renew as soon as they can.

use std::time::Duration;

use crate::lease::record::Lease;
use crate::recovery::rules::{Observation, Timing};

/// How long reads may fail before the proof is given up.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct SafetyWait {
    lease: Lease,
    duration: Duration,
    left: Duration,
    last_read: Option<Duration>,
    failing_since: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Read { after: Duration },
    Stop(End),
}

#[derive(Debug, PartialEq)]
pub enum End {
    Proven,
    Renewed(Box<Lease>),
    /// Anything else happened to it. `None` if it was deleted.
    Changed(Option<Box<Lease>>),
    Blind(String),
}

impl SafetyWait {
    pub fn new(lease: Lease, duration: Duration, length: Duration) -> Self {
        Self {
            lease,
            duration,
            left: length,
            last_read: None,
            failing_since: None,
        }
    }

    pub fn left(&self) -> Duration {
        self.left
    }

    pub fn next(&mut self, observation: Observation, timing: Timing) -> Step {
        let pause = (self.duration / 8).clamp(Duration::from_millis(250), Duration::from_secs(1));
        let lease = match observation {
            Observation::Read(lease) | Observation::Written(lease) => lease,
            Observation::Gone | Observation::Deleted => return Step::Stop(End::Changed(None)),
            Observation::Rejected(cause) | Observation::Failed(cause) => {
                (self.left, self.last_read) = (self.duration, None);
                let since = *self.failing_since.get_or_insert(timing.began);
                return if timing.ended - since > PATIENCE {
                    Step::Stop(End::Blind(cause))
                } else {
                    Step::Read { after: pause }
                };
            }
        };
        if (&lease.uid, &lease.resource_version) != (&self.lease.uid, &self.lease.resource_version)
        {
            let same = lease.uid == self.lease.uid && lease.holder() == self.lease.holder();
            let renewed = same && lease.spec.renew_time != self.lease.spec.renew_time;
            return if renewed {
                Step::Stop(End::Renewed(lease.into()))
            } else {
                Step::Stop(End::Changed(Some(lease.into())))
            };
        }
        self.failing_since = None;
        // Only the time between reads counts: while a read hangs, so would a renewal.
        if let Some(last) = self.last_read.replace(timing.ended) {
            self.left = self.left.saturating_sub(timing.began - last);
        }
        if self.left.is_zero() {
            Step::Stop(End::Proven)
        } else {
            Step::Read {
                after: pause.min(self.left),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::examples::{NOW, lease};
    use crate::lease::time::seconds;

    fn proof() -> SafetyWait {
        SafetyWait::new(lease("a", 10, 60), seconds(10), seconds(10))
    }

    fn during(began: i64, ended: i64) -> Timing {
        Timing {
            began: seconds(began),
            ended: seconds(ended),
            server_time: *NOW,
        }
    }

    #[test]
    fn a_failed_read_starts_the_term_again_and_a_slow_one_does_not_count() {
        let (mut proof, same) = (proof(), || Observation::Read(lease("a", 10, 60)));
        for (observation, timing, left) in [
            (same(), during(0, 0), 10),
            (same(), during(8, 8), 2),
            (Observation::Failed("down".into()), during(9, 9), 10),
            (same(), during(20, 20), 10),
            (same(), during(21, 45), 9),
        ] {
            assert!(matches!(proof.next(observation, timing), Step::Read { .. }));
            assert_eq!(proof.left(), seconds(left));
        }
        assert_eq!(proof.next(same(), during(54, 54)), Step::Stop(End::Proven));
    }

    #[test]
    fn any_write_ends_it() {
        let next = |lease: Lease| {
            proof().next(
                Observation::Read(Lease {
                    resource_version: "2".into(),
                    ..lease
                }),
                during(0, 0),
            )
        };
        assert!(matches!(
            next(lease("a", 10, 0)),
            Step::Stop(End::Renewed(_))
        ));
        assert!(matches!(
            next(lease("b", 10, 0)),
            Step::Stop(End::Changed(Some(_)))
        ));
        assert!(matches!(
            next(lease("a", 10, 60)),
            Step::Stop(End::Changed(Some(_)))
        ));
        assert_eq!(
            proof().next(Observation::Gone, during(0, 0)),
            Step::Stop(End::Changed(None))
        );
        assert_eq!(
            proof().next(Observation::Failed("down".into()), during(0, 61)),
            Step::Stop(End::Blind("down".into()))
        );
    }
}
