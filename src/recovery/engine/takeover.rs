//! Waits for the next holder. After a failover, it counts only once it has renewed the Lease.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::model::record::Lease;
use crate::model::time::{Time, seconds};
use crate::model::verdict::GRACE;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::Attempt;
use crate::recovery::engine::lookout::Look;
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::engine::waiting::{HolderFrom, POLL_INTERVAL};
use crate::recovery::exit::without_guess;
use crate::recovery::lengths::{LONG_SILENCE, reservation_window, successor_timeout};
use crate::recovery::outcome::{Ending, Succession};
use crate::recovery::successor::steering::Steering;

/// A look that is older than this no longer says how the Lease is now.
const RECENT: Duration = Duration::from_secs(4);

impl<A: Api> Attempt<'_, '_, A> {
    /// A holder has the timeout to appear, and then one lease duration to renew.
    pub async fn await_successor(&mut self) -> Succession {
        let (plan, options) = (self.plan, self.engine.options);
        let limit = successor_timeout(plan, options);
        self.report(ProgressEvent::AwaitingSuccessor { limit });
        let began = Instant::now();
        let time_to_renew = plan.duration.min(seconds(LONG_SILENCE)) + seconds(GRACE);
        let mut takeover = Takeover::default();
        if let Steering::Name { holder, .. } = &self.steering
            && matches!(self.outcome.ending, Ending::Done)
        {
            takeover = Takeover::after_writing(Some(holder.clone()));
            // The name now keeps the Lease for its owner.
            self.withdraw_reservation().await;
        }
        self.last_look = None;
        let mut deadline = began + reservation_window(plan, options);
        loop {
            let has_leader = |look: &Look| {
                let Ok(Some(lease)) = &look.lease else {
                    return Continue(POLL_INTERVAL);
                };
                match takeover.see(lease, began.elapsed()) {
                    Some(after) => Break((lease.clone(), after)),
                    None if !options.is_failover() && lease.real_holder().is_some() => {
                        Break((lease.clone(), began.elapsed()))
                    }
                    None => Continue(POLL_INTERVAL),
                }
            };
            let led = timeout_at(deadline, self.until(HolderFrom::Read, has_leader)).await;
            if let Ok((lease, after)) = led {
                return self.led_by(lease, began + after).await;
            }
            let end = match takeover.unproven() {
                Some((_, since)) => began + limit.max(since.min(limit) + time_to_renew),
                None => began + limit,
            };
            if end <= deadline {
                break;
            }
            deadline = end;
            // The target has had its chance.
            self.withdraw_reservation().await;
        }
        let last_look = self.last_look.take();
        match last_look.map(|look| (look.lease, look.ended.elapsed() < RECENT)) {
            Some((Err(failure), _)) => Succession::Unseen(Some(failure)),
            Some((Ok(_), false)) | None => Succession::Unseen(None),
            Some((Ok(_), true)) => match takeover.unproven() {
                Some((holder, _)) => Succession::NotRenewed(holder.to_owned()),
                None => Succession::Nobody { within: limit },
            },
        }
    }

    async fn led_by(&mut self, lease: Lease, since: Instant) -> Succession {
        self.restore_duration(&lease).await;
        let mut judged = self.plan.judged.with_lease(lease);
        judged.holder = None;
        judged.workload = None;
        if self.engine.options.is_failover() {
            self.engine.api.look_up(&mut judged).await;
        }
        Succession::Led {
            judged: without_guess(judged).into(),
            without_leader: since - self.stopped_at,
        }
    }
}

/// Follows a Lease from its old holder's stop until a holder is seen to renew it.
///
/// Times are spans since any one instant, on the monotonic clock.
#[derive(Default)]
struct Takeover {
    /// The name that the plugin itself wrote as the holder, which is no sign of life.
    written: Option<String>,
    present: Option<LeaderSeen>,
}

struct LeaderSeen {
    holder: String,
    own_time: Option<Time>,
    since: Duration,
}

impl Takeover {
    fn after_writing(holder: Option<String>) -> Self {
        Self {
            written: holder,
            present: None,
        }
    }

    /// Takes a read of the Lease. Once its holder has renewed, it gives the time when that holder began to lead.
    fn see(&mut self, lease: &Lease, now: Duration) -> Option<Duration> {
        let Some(holder) = lease.real_holder() else {
            self.present = None;
            return None;
        };
        match &self.present {
            Some(seen) if seen.holder == holder => {
                // Under coordinated election too, a holder is named before it knows.
                let was_named =
                    self.written.as_deref() == Some(holder) || lease.spec.strategy.is_some();
                let began = if was_named { now } else { seen.since };
                (seen.own_time != lease.own_time()).then_some(began)
            }
            _ => {
                self.present = Some(LeaderSeen {
                    holder: holder.to_owned(),
                    own_time: lease.own_time(),
                    since: now,
                });
                None
            }
        }
    }

    /// The holder that has yet to renew, and when it was first seen.
    fn unproven(&self) -> Option<(&str, Duration)> {
        let seen = self.present.as_ref()?;
        Some((&seen.holder, seen.since))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{ago, lease};

    #[test]
    fn a_leader_counts_once_it_has_renewed() {
        let at = Duration::from_secs;
        let mut takeover = Takeover::default();
        assert_eq!(takeover.see(&lease("", 1, 9), at(0)), None);
        assert_eq!(takeover.see(&lease("a", 15, 8), at(1)), None);
        assert_eq!(takeover.see(&lease("a", 15, 8), at(2)), None);
        assert_eq!(takeover.see(&lease("b", 15, 6), at(3)), None);
        assert_eq!(takeover.see(&lease("b", 15, 4), at(5)), Some(at(3)));

        // Pekko renews by moving acquireTime.
        let mut pekko = Takeover::default();
        for (acquired_ago, expected) in [(12, None), (0, Some(at(0)))] {
            let mut lease = lease("a", 0, 0);
            lease.spec.renew_time = None;
            lease.spec.acquire_time = Some(ago(acquired_ago));
            assert_eq!(pekko.see(&lease, at(0)), expected);
        }

        let mut named = Takeover::after_writing(Some("a".into()));
        assert_eq!(named.see(&lease("a", 15, 9), at(0)), None);
        assert_eq!(named.see(&lease("a", 15, 7), at(2)), Some(at(2)));
    }
}
