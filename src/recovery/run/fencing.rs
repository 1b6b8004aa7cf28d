//! Drives the fence against the cluster, and watches for the holder's exit meanwhile.

use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::record::{FENCE_PREFIX, Lease};
use crate::recovery::rules::change::Change;
use crate::recovery::rules::exit::may_have_namesake;
use crate::recovery::rules::fence::Fence;
use crate::recovery::rules::fence::step::{Action, FenceEnd, FenceStep};
use crate::recovery::rules::goal::HandOver;
use crate::recovery::rules::observation::{Observation, Timing};
use crate::recovery::rules::plan::Refusal;
use crate::recovery::rules::update::Update;
use crate::recovery::run::api::Api;
use crate::recovery::run::attempt::{Attempt, Footprint};
use crate::recovery::run::exit_watch::ExitWatch;
use crate::recovery::run::lookout::Look;
use crate::recovery::run::outcome::{Doubt, Ending, FailedStep, ProgressEvent};
use crate::recovery::run::shared::{Shared, alongside};
use crate::recovery::run::task::Task;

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
        let (shared, task) = (self.shared, self.task);
        let fence = Fence::new(
            format!("{FENCE_PREFIX}{:016x}", fastrand::u64(..)),
            Lease::clone(&task.judged.lease),
            task.duration,
            shared.options.release.fence_for,
            shared.elapsed(),
        );
        // A request that is swallowed must not be waited on while the fence expires.
        let limit = (task.duration / 2).clamp(SHORTEST_TIME_LIMIT, LONGEST_TIME_LIMIT);
        let limit = limit.min(shared.api.request_timeout().unwrap_or(limit));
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
        let exit = Notify::new();
        let watching = watch_for_exit(shared, task, on_raised, &exit);
        let end = alongside(fencing.drive(raised, &exit), watching).await;
        fencing.ending(end)
    }
}

/// `on_raised` gives the holder's last write, once the fence is up.
async fn watch_for_exit<A: Api>(
    shared: &Shared<'_, A>,
    task: &Task,
    on_raised: oneshot::Receiver<Lease>,
    exit: &Notify,
) {
    let Ok(mut watch) = ExitWatch::open(shared.api, &shared.pod_feeds, task).await else {
        return;
    };
    let lease = tokio::select! {
        biased;
        () = watch.move_mark() => return,
        lease = on_raised => lease,
    };
    if let Ok(lease) = lease
        && watch.reported_under_fence(lease).await.is_ok()
    {
        exit.notify_one();
    }
}

impl<A: Api> Fencing<'_, '_, '_, A> {
    async fn drive(&mut self, raised: oneshot::Sender<Lease>, exit: &Notify) -> FenceEnd {
        let shared = self.attempt.shared;
        let mut raised = Some(raised);
        let mut action = Action::Read;
        loop {
            let was_up = self.fence.left(shared.elapsed()).is_some();
            let before = self.fence.latest().clone();
            let (observation, timing) = self.request(action).await;
            self.last_observation = observation.clone();
            let pause;
            (action, pause) = match self.fence.next(observation, timing) {
                FenceStep::Do { action, after } => (action, after),
                FenceStep::Stop(end) => return end,
            };
            let event = match self.fence.left(shared.elapsed()) {
                Some(left) if was_up => ProgressEvent::Fencing { left },
                Some(length) => {
                    self.attempt.stopped_at = Some(Instant::now());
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
                () = exit.notified() => self.on_exit(),
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn on_exit(&mut self) {
        let mut end = self.attempt.shared.elapsed();
        if may_have_namesake(&self.attempt.task.judged) {
            end += self.fence.interval();
        }
        if self.fence.end_early(end) {
            self.attempt.stopped_at = Some(Instant::now());
            self.attempt.report(ProgressEvent::HolderExited);
        }
    }

    async fn request(&mut self, action: Action) -> (Observation, Timing) {
        let shared = self.attempt.shared;
        let began = shared.elapsed();
        let mut time = shared.api.now();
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
        let ended = shared.elapsed();
        (observation, Timing { began, ended, time })
    }

    async fn read(&mut self) -> (Observation, Timing) {
        let shared = self.attempt.shared;
        let key = &self.attempt.original().key;
        let look = Look::at(shared.api, key, self.timeout_policy).await;
        let (observation, timing, failure) = shared.observe(look);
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
        let api = self.attempt.shared.api;
        let task = self.attempt.task;
        if task.goal.is_delete() {
            // If this read shows a later version than the fence's, the write's condition fails anyway.
            let current = api
                .read_lease(&task.judged.lease.key, self.timeout_policy)
                .await?;
            self.spared = current.is_some_and(|current| self.attempt.outgrew_backup(&current));
        }
        self.attempt.footprint = Footprint::LastWriteInFlight;
        if self.spared {
            return Ok(Update::Free(HandOver::default()));
        }
        Ok(Update::last(&task.goal, api.now()))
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
        let outlived_delete = self.attempt.task.goal.is_delete()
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
            FenceEnd::InDoubt => Ending::Unknown(Doubt::FenceUnseen(failure)),
            FenceEnd::Abandoned => self.attempt.fence_left(self.written, self.last_failure),
            FenceEnd::Deleted => Ending::DeletedDuringFence,
            FenceEnd::HolderKeepsReturning => Ending::HolderKeepsReturning,
            FenceEnd::HolderIgnoresFence { restored } => Ending::HolderIgnoresFence { restored },
        }
    }
}
