//! The engine's one way to wait for a Lease to meet a condition, and the safety wait on top of it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::record::Lease;
use crate::recovery::engine::Engine;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::Attempt;
use crate::recovery::engine::lookout::Look;
use crate::recovery::engine::observation::{Observation, Timing};
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::engine::safety_wait::{SafetyWait, WaitStep};
use crate::recovery::lengths::successor_timeout;
use crate::recovery::outcome::{Ending, FailedStep};

/// How often a Lease is read while its leader changes.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Whether the run's shared watch may say who holds the Lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HolderFrom {
    Watch,
    /// A watch that lags still shows the old holder or the fence, so only a read can name a successor.
    Read,
}

impl<A: Api> Engine<'_, A> {
    /// Gives a look in the form that the rules take, with its failure if it failed.
    pub(super) fn observe(&self, look: &Look) -> (Observation, Timing, Option<Failure>) {
        let timing = Timing {
            began: look.began - self.start,
            ended: look.ended - self.start,
            time: self.api.now(),
        };
        match look.lease.clone() {
            Ok(Some(lease)) => (Observation::Read(lease), timing, None),
            Ok(None) => (Observation::Gone, timing, None),
            Err(failure) => (Observation::Failed, timing, Some(failure)),
        }
    }
}

impl<A: Api> Attempt<'_, '_, A> {
    /// Looks at the Lease until `condition` breaks. Otherwise that gives the pause before the next read.
    ///
    /// It has no time limit, and is safe to cancel. The last look that did not meet it stays in `last_look`.
    pub async fn until<T>(
        &mut self,
        holder_from: HolderFrom,
        mut condition: impl FnMut(&Look) -> ControlFlow<T, Duration>,
    ) -> T {
        let key = self.plan.key();
        let mut pause = Duration::ZERO;
        loop {
            let is_enough = |look: &Look| {
                let is_held = matches!(&look.lease, Ok(Some(lease)) if lease.holder().is_some());
                holder_from == HolderFrom::Watch || !is_held
            };
            let look = match self.engine.lookout.next(key).await.filter(is_enough) {
                Some(look) => look,
                None => {
                    tokio::time::sleep(pause).await;
                    Look::at(self.engine.api, key, TimeoutPolicy::OneTry).await
                }
            };
            match condition(&look) {
                Break(value) => return value,
                Continue(next) => pause = next,
            }
            self.last_look = Some(look);
        }
    }

    /// Succeeds if `lease` stays as it is while it is watched for `length`.
    pub async fn wait_for_silence(
        &mut self,
        lease: &Lease,
        length: Duration,
    ) -> Result<(), Ending> {
        let (engine, plan) = (self.engine, self.plan);
        let mut wait = SafetyWait::new(lease.clone(), plan.duration, length);
        let mut longest_pause = Duration::MAX;
        if self.outcome.was_evicted {
            wait.longest_failure = successor_timeout(plan, engine.options);
            longest_pause = POLL_INTERVAL;
        }
        let is_over = |look: &Look| {
            let (observation, timing, failure) = engine.observe(look);
            match (wait.next(observation, timing), failure) {
                (WaitStep::Silent, _) => Break(Ok(())),
                (WaitStep::Changed(change), _) => Break(Err(Ending::Changed(change))),
                (WaitStep::Unreadable, Some(failure)) => {
                    Break(Err(Ending::Failed(FailedStep::Read, failure)))
                }
                (WaitStep::Unreadable, None) => Continue(POLL_INTERVAL),
                (WaitStep::Read { after }, _) => {
                    (engine.on_progress)(plan, ProgressEvent::Waiting { left: wait.left() });
                    Continue(after.min(longest_pause))
                }
            }
        };
        self.until(HolderFrom::Watch, is_over).await
    }
}
