//! Drives the safety wait against the cluster.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::record::Lease;
use crate::recovery::rules::safety_wait::{SafetyWait, WaitStep};
use crate::recovery::run::api::Api;
use crate::recovery::run::attempt::Attempt;
use crate::recovery::run::outcome::{Ending, FailedStep, ProgressEvent};

impl<A: Api> Attempt<'_, '_, A> {
    /// Succeeds if `lease` stays as it is while it is watched for `length`.
    pub async fn wait_for_silence(
        &mut self,
        lease: &Lease,
        length: Duration,
    ) -> Result<(), Ending> {
        self.report(ProgressEvent::WaitBegan { length });
        self.stopped_at = Some(Instant::now());
        let mut wait = SafetyWait::new(lease.clone(), self.task.duration, length);
        let mut pause = Duration::ZERO;
        loop {
            let look = self.shared.look(&lease.key, pause).await;
            let (observation, timing, failure) = self.shared.observe(look);
            match (wait.next(observation, timing), failure) {
                (WaitStep::Silent, _) => return Ok(()),
                (WaitStep::Changed(change), _) => return Err(Ending::Changed(change)),
                (WaitStep::Unreadable, Some(failure)) => {
                    return Err(Ending::Failed(FailedStep::Read, failure));
                }
                (WaitStep::Unreadable, None) => {}
                (WaitStep::Read { after }, _) => pause = after,
            }
            self.report(ProgressEvent::Waiting { left: wait.left() });
        }
    }
}
