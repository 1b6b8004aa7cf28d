//! Waits until a new leader has been seen to renew.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::time::seconds;
use crate::model::verdict::GRACE;
use crate::recovery::rules::failover::plan::{Steering, reservation_window};
use crate::recovery::rules::failover::result::Takeover;
use crate::recovery::rules::lengths::LONG_SILENCE;
use crate::recovery::run::failover::api::FailoverApi;
use crate::recovery::run::failover::outcome::{FailoverEnding, FailoverStage, Vacated};
use crate::recovery::run::failover::task::{FailoverEvent, FailoverTask, Mover, POLL_INTERVAL};

/// A read that has taken this long no longer vouches for the one before it.
const SLOW_READ: Duration = Duration::from_secs(3);

/// Whether the Lease could still be seen when a wait reached its limit.
#[derive(Default)]
pub struct LastRead {
    unanswered_since: Option<Instant>,
    was_answered: bool,
    failure: Option<Failure>,
}

impl LastRead {
    pub fn begin(&mut self) {
        self.unanswered_since = Some(Instant::now());
    }

    pub fn end<T>(&mut self, read: Result<T, Failure>) -> Option<T> {
        self.unanswered_since = None;
        self.was_answered = read.is_ok();
        self.failure = read.as_ref().err().cloned();
        read.ok()
    }

    pub fn check(&self, stage: FailoverStage) -> Result<(), FailoverEnding> {
        let is_hanging = self
            .unanswered_since
            .is_some_and(|since| since.elapsed() > SLOW_READ);
        if self.was_answered && !is_hanging {
            return Ok(());
        }
        Err(FailoverEnding::Unseen(stage, self.failure.clone()))
    }
}

impl<A: FailoverApi> Mover<'_, A> {
    /// A holder has `timeout` to appear, and then one lease duration to renew.
    pub(super) async fn await_leader(
        &self,
        failover: &FailoverTask,
        vacated: &Vacated,
    ) -> FailoverEnding {
        let limit = self.timeout;
        (self.on_event)(failover, FailoverEvent::AwaitingLeader { limit });
        let began = Instant::now();
        let duration = failover.task.duration;
        let time_to_renew = duration.min(seconds(LONG_SILENCE)) + seconds(GRACE);
        let is_reserved = failover.planned.reserved_name().is_some();
        let mut withdraw_after = is_reserved.then(|| reservation_window(duration, limit));
        let mut takeover = Takeover::after_writing(match &failover.planned.steering {
            Steering::Name { holder, .. } if vacated.release.is_some() => Some(holder.clone()),
            _ => None,
        });
        let mut last_read = LastRead::default();
        let mut deadline = began + limit;
        while Instant::now() < deadline {
            last_read.begin();
            let read = self.api.read_lease(failover.key(), TimeoutPolicy::OneTry);
            let Ok(read) = timeout_at(deadline, read).await else {
                break;
            };
            if let Some(Some(judged)) = last_read.end(read)
                && let Some(led_after) = takeover.see(&judged.lease, began.elapsed())
            {
                return FailoverEnding::Led {
                    judged: judged.into(),
                    without_leader: (began + led_after).duration_since(vacated.stopped_at),
                };
            }
            if let Some((_, since)) = takeover.unproven() {
                deadline = deadline.max(began + since.min(limit) + time_to_renew);
            } else if withdraw_after
                .take_if(|after| began.elapsed() >= *after)
                .is_some()
            {
                // The target has had its chance. If this fails, the reservation expires by itself.
                let _ = self.close(failover, None).await;
            }
            sleep(POLL_INTERVAL).await;
        }
        match (last_read.check(FailoverStage::Freed), takeover.unproven()) {
            (Err(unseen), _) => unseen,
            (Ok(()), Some((holder, _))) => FailoverEnding::NotRenewed(holder.to_owned()),
            (Ok(()), None) => FailoverEnding::NobodyTook,
        }
    }
}
