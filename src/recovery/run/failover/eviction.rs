//! Evicts a leader's Pod, and frees each of its Leases once it has exited.
//!
//! Nothing is written to a Lease's holder without the kubelet's report of an exit. If that never comes,
//! the Lease expires and a standby takes it, as after any other eviction.

use futures::future::{join_all, pending};
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::pod::Pod;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::failover::plan::exit_limit;
use crate::recovery::run::exit_watch::ExitWatch;
use crate::recovery::run::failover::api::FailoverApi;
use crate::recovery::run::failover::outcome::{FailoverEnding, FailoverStage, Vacated};
use crate::recovery::run::failover::takeover::LastRead;
use crate::recovery::run::failover::task::{FailoverEvent, FailoverTask, Mover, POLL_INTERVAL};
use crate::recovery::run::outcome::Ending;
use crate::recovery::run::stopped::Stopped;

/// An eviction that was accepted, as one of the Pod's Leases sees it.
pub struct Evicted<'a, A> {
    /// `None` if no exit can be seen.
    watch: Option<ExitWatch<'a, A>>,
    /// The request's failure, if its reply was lost.
    doubt: Option<Failure>,
}

impl<'a, A: FailoverApi> Mover<'a, A> {
    /// Evicts `pod` once, if all of `failovers` could be made ready. It gives a result for each of them.
    pub(super) async fn evict(
        &self,
        pod: &Pod,
        failovers: &[&FailoverTask],
    ) -> Vec<Result<Evicted<'a, A>, FailoverEnding>> {
        let for_all =
            |ending: FailoverEnding| failovers.iter().map(|_| Err(ending.clone())).collect();
        let watches = join_all(failovers.iter().map(|it| self.engine.watch_exit(&it.task)));
        let Some(watches) = self.cancel.run_until_cancelled(watches).await else {
            return for_all(FailoverEnding::Interrupted(FailoverStage::NotBegun));
        };
        let readiness = join_all(failovers.iter().map(|it| self.make_ready(it))).await;
        if let Some(index) = readiness.iter().position(Result::is_err) {
            let held_up = FailoverEnding::HeldUpBy(failovers[index].key().clone());
            let end = |ready: Result<(), _>| ready.and(Err(held_up.clone()));
            return readiness.into_iter().map(end).collect();
        }
        if self.cancel.is_cancelled() {
            return for_all(FailoverEnding::Interrupted(FailoverStage::NotBegun));
        }
        let doubt = match self.api.evict_pod(pod).await {
            Err(failure) if failure.changed_nothing() => {
                return for_all(FailoverEnding::EvictionFailed(failure));
            }
            result => result.err(),
        };
        let evicted = |watch: Result<_, _>| {
            Ok(Evicted {
                watch: watch.ok(),
                doubt: doubt.clone(),
            })
        };
        watches.into_iter().map(evicted).collect()
    }

    /// Waits until the evicted leader has exited and the Lease is cleared, or until it has lost the Lease otherwise.
    pub(super) async fn vacate(
        &self,
        failover: &FailoverTask,
        mut evicted: Evicted<'a, A>,
    ) -> Result<Vacated, FailoverEnding> {
        let limit = exit_limit(self.timeout);
        (self.on_event)(failover, FailoverEvent::Evicted { limit });
        let deadline = Instant::now() + limit;
        let mut last_read = LastRead::default();
        loop {
            let stopped = tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Err(FailoverEnding::Interrupted(FailoverStage::Evicted)),
                () = sleep_until(deadline) => break,
                stopped = exit(&mut evicted.watch) => stopped,
                stopped_at = self.until_lost(failover, &mut last_read) => {
                    return Ok(Vacated::by_itself(stopped_at));
                }
            };
            let outcome = self.engine.finish(&failover.task, stopped).await;
            match &outcome.ending {
                // Something still renews under that name, so the exit proves nothing.
                Ending::Changed(Change::Renewed(_)) => evicted.watch = None,
                Ending::Changed(Change::Edited) | Ending::LegacyLockChanged => {
                    sleep(POLL_INTERVAL).await
                }
                Ending::Changed(_) => {
                    let stopped_at = outcome.stopped_at.unwrap_or_else(Instant::now);
                    return Ok(Vacated::by_itself(stopped_at));
                }
                Ending::Interrupted => {
                    return Err(FailoverEnding::Interrupted(FailoverStage::Evicted));
                }
                Ending::Failed(_, failure) => {
                    return Err(FailoverEnding::NotCleared(failure.clone()));
                }
                _ => return Vacated::by(outcome),
            }
        }
        last_read.check(FailoverStage::Evicted)?;
        Err(FailoverEnding::StillHeld {
            doubt: evicted.doubt,
        })
    }

    /// Returns once the old leader's name is off the Lease, with the last time that it was seen to lead.
    async fn until_lost(&self, failover: &FailoverTask, last_read: &mut LastRead) -> Instant {
        let old = &failover.task.judged.lease;
        let mut own_time = None;
        let mut renewed_at = Instant::now();
        loop {
            last_read.begin();
            let read = self.api.read_lease(&old.key, TimeoutPolicy::OneTry).await;
            match last_read.end(read) {
                Some(None) => return Instant::now(),
                Some(Some(now)) if now.lease.holder().is_none() => return Instant::now(),
                Some(Some(now)) if now.lease.holder() != old.holder() => return renewed_at,
                Some(Some(now)) if now.lease.own_time() != own_time => {
                    own_time = now.lease.own_time();
                    renewed_at = Instant::now();
                }
                Some(Some(_)) | None => {}
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// Never returns if no exit can be seen.
async fn exit<A: FailoverApi>(watch: &mut Option<ExitWatch<'_, A>>) -> Stopped {
    if let Some(watch) = watch
        && let Ok(stopped) = watch.exited().await
    {
        return stopped;
    }
    pending().await
}
