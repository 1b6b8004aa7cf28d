//! Drives the fence against the cluster, and watches for the holder's exit meanwhile.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::annotations;
use crate::model::record::{FENCE_PREFIX, Lease};
use crate::model::time::Time;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::{Attempt, Footprint};
use crate::recovery::engine::change::Change;
use crate::recovery::engine::exit_watch::ExitWatch;
use crate::recovery::engine::fence::Fence;
use crate::recovery::engine::fence::step::{Action, FenceEnd, FenceStep};
use crate::recovery::engine::lookout::Look;
use crate::recovery::engine::observation::{Observation, Timing};
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::engine::update::{HandOver, Update};
use crate::recovery::engine::{Engine, alongside};
use crate::recovery::exit::may_have_namesake;
use crate::recovery::outcome::{Doubt, Effect, Ending, FailedStep};
use crate::recovery::plan::Plan;
use crate::recovery::plan::refusal::Refusal;

const SHORTEST_TIME_LIMIT: Duration = Duration::from_secs(3);
const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(15);

struct Fencing<'b, 'a, 'run, A> {
    attempt: &'b mut Attempt<'a, 'run, A>,
    fence: Fence,
    timeout_policy: TimeoutPolicy,
    /// The duration in the last write of the fence.
    written: Duration,
    last_failure: Option<Failure>,
    last_observation: Observation,
    /// The last write was a clear, because a delete would have lost something that the backup lacks.
    spared: bool,
}

impl<A: Api> Attempt<'_, '_, A> {
    pub async fn fence(&mut self) -> Ending {
        if let Err(ending) = self.check_delete().await {
            return ending;
        }
        self.lock.expects_renewals = true;
        let (engine, plan) = (self.engine, self.plan);
        let fence = Fence::new(
            format!("{FENCE_PREFIX}{:016x}", fastrand::u64(..)),
            Lease::clone(&plan.judged.lease),
            plan.duration,
            engine.options.fence_for,
            engine.elapsed(),
        );
        // A request that is swallowed must not be waited on while the fence expires.
        let limit = (plan.duration / 2).clamp(SHORTEST_TIME_LIMIT, LONGEST_TIME_LIMIT);
        let limit = limit.min(engine.api.request_timeout().unwrap_or(limit));
        let mut fencing = Fencing {
            attempt: self,
            fence,
            timeout_policy: TimeoutPolicy::OneTryFor(limit),
            written: Duration::ZERO,
            last_failure: None,
            last_observation: Observation::Failed,
            spared: false,
        };
        let (raised, on_raised) = oneshot::channel();
        let (exited, on_exit) = mpsc::unbounded_channel();
        let watching = watch_for_exit(engine, plan, on_raised, exited);
        let end = alongside(fencing.drive(raised, on_exit), watching).await;
        fencing.ending(end)
    }
}

/// `on_raised` gives the holder's last write, once the fence is up.
async fn watch_for_exit<A: Api>(
    engine: &Engine<'_, A>,
    plan: &Plan,
    on_raised: oneshot::Receiver<Lease>,
    exited: mpsc::UnboundedSender<Time>,
) {
    let Some(mut watch) = ExitWatch::open(engine, plan).await else {
        return;
    };
    let lease = tokio::select! {
        biased;
        () = watch.move_mark() => return,
        lease = on_raised => lease,
    };
    if let Ok(lease) = lease
        && let Some(finished) = watch.reported_under_fence(lease).await
    {
        exited.send(finished).ok();
    }
}

impl<A: Api> Fencing<'_, '_, '_, A> {
    async fn drive(
        &mut self,
        raised: oneshot::Sender<Lease>,
        mut on_exit: mpsc::UnboundedReceiver<Time>,
    ) -> FenceEnd {
        let engine = self.attempt.engine;
        let mut raised = Some(raised);
        let mut action = Action::Read;
        loop {
            let is_first_write = action == Action::Raise && self.written.is_zero();
            if is_first_write && annotations::protection(self.fence.latest()).is_some() {
                return FenceEnd::Changed;
            }
            let was_up = self.fence.left(engine.elapsed()).is_some();
            let before = self.fence.latest().clone();
            let (observation, timing) = self.request(action).await;
            self.last_observation = observation.clone();
            let pause;
            (action, pause) = match self.fence.next(observation, timing) {
                FenceStep::Do { action, after } => (action, after),
                FenceStep::Stop(end) => return end,
            };
            let event = match self.fence.left(engine.elapsed()) {
                Some(left) if was_up => ProgressEvent::Fencing { left },
                Some(length) => {
                    self.attempt.stopped_at = Instant::now();
                    self.attempt.outcome.was_fenced = true;
                    if let Some(raised) = raised.take() {
                        // Nobody listens if the holder has no Pod to watch.
                        raised.send(before).ok();
                    }
                    ProgressEvent::FenceRaised { length }
                }
                None if was_up => ProgressEvent::FenceOverwritten,
                None => ProgressEvent::Measuring,
            };
            self.attempt.report(event);
            tokio::select! {
                biased;
                Some(finished) = on_exit.recv() => self.on_exit(finished),
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn on_exit(&mut self, finished: Time) {
        let mut end = self.attempt.engine.elapsed();
        if may_have_namesake(&self.attempt.plan.judged) {
            end += self.fence.interval();
        }
        if self.fence.end_early(end) {
            self.attempt.note_exit(finished);
            self.attempt.report(ProgressEvent::HolderExited);
        }
    }

    async fn request(&mut self, action: Action) -> (Observation, Timing) {
        let engine = self.attempt.engine;
        let began = engine.elapsed();
        let mut time = engine.api.now();
        let update = match action {
            Action::Read => return self.read().await,
            Action::Raise | Action::Renew => {
                time = time.after(self.fence.clock_lead());
                Ok(self.fence_update(action, began))
            }
            Action::Restore => Ok(Update::Restore),
            Action::Finish => self.last_update().await,
        };
        let options = WriteOptions {
            timeout_policy: self.timeout_policy,
            dry_run: false,
        };
        let observation = match update {
            Ok(update) => {
                let latest = self.fence.latest();
                match self
                    .attempt
                    .lock
                    .write(&update, latest, time, options)
                    .await
                {
                    Ok(Some(lease)) => Observation::Written(lease),
                    Ok(None) => Observation::Deleted,
                    Err(failure) => self.failed(failure.changed_nothing(), failure),
                }
            }
            Err(failure) => self.failed(true, failure),
        };
        if matches!(observation, Observation::Rejected) && action == Action::Finish {
            self.attempt.footprint = Footprint::Fence(self.written);
        }
        let ended = engine.elapsed();
        (observation, Timing { began, ended, time })
    }

    async fn read(&mut self) -> (Observation, Timing) {
        let engine = self.attempt.engine;
        let key = &self.attempt.original().key;
        let look = Look::at(engine.api, key, self.timeout_policy).await;
        let (observation, timing, failure) = engine.observe(&look);
        self.last_failure = failure.or(self.last_failure.take());
        (observation, timing)
    }

    fn fence_update(&mut self, action: Action, now: Duration) -> Update {
        let identity = self.fence.identity().to_owned();
        let seconds = self.fence.written_seconds(now);
        self.written = Duration::from_secs(seconds);
        self.attempt.footprint = Footprint::Fence(self.written);
        if action == Action::Raise {
            let pins_version = self.fence.pins_version();
            Update::RaiseFence {
                identity,
                seconds,
                pins_version,
            }
        } else {
            Update::RenewFence { identity, seconds }
        }
    }

    async fn last_update(&mut self) -> Result<Update, Failure> {
        let api = self.attempt.engine.api;
        let plan = self.attempt.plan;
        if plan.deletes() {
            // If this read shows a later version than the fence's, the write's condition fails anyway.
            let current = api
                .read_lease(&plan.judged.lease.key, self.timeout_policy)
                .await?;
            self.spared = current.is_some_and(|current| self.attempt.outgrew_backup(&current));
        }
        self.attempt.footprint = Footprint::InFlight(Effect::Freed);
        if self.spared {
            return Ok(Update::Free(HandOver::default()));
        }
        Ok(self.attempt.last_update(Some(self.fence.interval())))
    }

    fn failed(&mut self, changed_nothing: bool, failure: Failure) -> Observation {
        self.last_failure = Some(failure);
        if changed_nothing {
            Observation::Rejected
        } else {
            Observation::Failed
        }
    }

    fn ending(self, end: FenceEnd) -> Ending {
        let original = self.attempt.original();
        let was_written = matches!(self.last_observation, Observation::Written(_));
        let current = match self.last_observation {
            Observation::Read(lease) | Observation::Written(lease) => Some(lease),
            _ => None,
        };
        let holder = current.as_ref().and_then(Lease::holder).map(str::to_owned);
        let outlived_delete = self.attempt.plan.deletes()
            && current
                .as_ref()
                .is_some_and(|lease| lease.uid == original.uid);
        let failure = self
            .last_failure
            .clone()
            .unwrap_or(Failure::TimedOut(self.written));
        match end {
            FenceEnd::Finished if self.spared => Ending::ClearedNotDeleted,
            FenceEnd::Finished if outlived_delete && was_written => Ending::AwaitsFinalizers,
            FenceEnd::Finished if outlived_delete => Ending::FenceYielded { holder },
            FenceEnd::Finished => Ending::Done,
            FenceEnd::Yielded => Ending::FenceYielded { holder },
            FenceEnd::Expired => Ending::FenceExpired {
                holder: holder.unwrap_or_default(),
            },
            FenceEnd::Changed => match Change::between(original, current) {
                // A renewal alone would not have stopped the fence.
                Change::Renewed(_) => Ending::Changed(Change::Edited),
                change => Ending::Changed(change),
            },
            FenceEnd::TooLong => Ending::Refused(Refusal::NeedsFenceLength),
            FenceEnd::NotWritten => Ending::Failed(FailedStep::Fence, failure),
            FenceEnd::InDoubt => Ending::Unknown(Effect::Fenced, Doubt::FenceUnseen(failure)),
            FenceEnd::Abandoned => self.attempt.fence_left(self.written, self.last_failure),
            FenceEnd::Deleted => Ending::DeletedDuringFence,
            FenceEnd::HolderKeepsReturning => Ending::HolderKeepsReturning,
            FenceEnd::HolderIgnoresFence { restored } => Ending::HolderIgnoresFence { restored },
        }
    }
}
