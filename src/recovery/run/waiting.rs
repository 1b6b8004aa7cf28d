//! Drives the safety wait against the cluster.

use std::time::Duration;

use tokio::time::Instant;

use crate::lease::legacy_lock::LegacyLock;
use crate::lease::record::Lease;
use crate::recovery::rules::lengths::safety_wait_length;
use crate::recovery::rules::safety_wait::{SafetyWait, WaitStep};
use crate::recovery::run::api::Api;
use crate::recovery::run::attempt::Attempt;
use crate::recovery::run::outcome::{Ending, FailedStep, ProgressEvent};
use crate::recovery::run::stopped::{StopEvidence, Stopped};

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

    /// The safety wait from now, for a holder that may have renewed since the task was prepared.
    pub async fn wait_afresh(&mut self) -> Result<Stopped, Ending> {
        let api = self.shared.api;
        let current = self.read_same_holder().await?;
        let legacy_locks = self.read_legacy_locks().await?;
        let is_time_checked = api.check_time().await;
        let now = is_time_checked.then(|| current.verdict.observed.min(api.now()));
        let mut length = safety_wait_length(&current, now);
        if !legacy_locks.is_empty() {
            length = length.max(2 * self.task.duration);
        }
        let at = Instant::now();
        self.wait_for_silence(&current.lease, length).await?;
        Ok(Stopped {
            evidence: StopEvidence::Silence(current.lease.into(), legacy_locks),
            at,
        })
    }

    async fn read_legacy_locks(&self) -> Result<Vec<LegacyLock>, Ending> {
        let original = self.original();
        let mut locks = Vec::new();
        for known in &self.task.legacy_locks {
            match self
                .shared
                .api
                .read_legacy_lock(&original.key, known.kind)
                .await
            {
                Ok(lock) => locks.extend(lock.filter(|lock| lock.mirrors(original))),
                Err(failure) => return Err(Ending::Failed(FailedStep::LegacyLockLookup, failure)),
            }
        }
        Ok(locks)
    }
}
