//! The state of one Lease's release, and its last write when there is no fence.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::record::{FENCE_PREFIX, Lease};
use crate::model::time::Time;
use crate::recovery::rules::change::{Change, backup_covers};
use crate::recovery::rules::exit::was_renewed_after;
use crate::recovery::rules::lengths::fence_length;
use crate::recovery::rules::plan::Method;
use crate::recovery::rules::update::{Update, new_record};
use crate::recovery::run::api::Api;
use crate::recovery::run::lock_client::{LockClient, ONE_TRY};
use crate::recovery::run::outcome::{Doubt, Ending, FailedStep, Outcome, ProgressEvent};
use crate::recovery::run::shared::Shared;
use crate::recovery::run::task::{DryRun, Task};

/// How often `--no-fence` tries again when the holder renews between its read and its write.
const UNFENCED_TRIES: usize = 10;

const REHEARSAL: WriteOptions = WriteOptions {
    dry_run: true,
    ..ONE_TRY
};

/// What would be left behind if the attempt stopped now.
#[derive(Clone, Copy)]
pub enum Footprint {
    Nothing,
    /// A fence that was last written with this duration.
    Fence(Duration),
    LastWriteInFlight,
}

pub struct Attempt<'a, 'run, A> {
    pub shared: &'a Shared<'run, A>,
    pub task: &'a Task,
    pub lock: LockClient<'a, A>,
    pub footprint: Footprint,
    pub stopped_at: Option<Instant>,
}

impl<'a, 'run, A: Api> Attempt<'a, 'run, A> {
    pub fn new(shared: &'a Shared<'run, A>, task: &'a Task) -> Self {
        let reason = shared.options.reason.as_deref();
        let now = shared.api.now();
        let record = new_record(&task.judged, &task.object, &shared.user, reason, now);
        Self {
            shared,
            task,
            lock: LockClient::new(shared.api, &task.judged, &task.legacy_locks, record),
            footprint: Footprint::Nothing,
            stopped_at: None,
        }
    }

    pub fn original(&self) -> &'a Lease {
        &self.task.judged.lease
    }

    pub fn report(&self, event: ProgressEvent) {
        (self.shared.on_progress)(&self.original().key, event);
    }

    /// `ending` is `None` if the attempt was cancelled.
    pub async fn conclude(self, ending: Option<Ending>) -> Outcome {
        self.report(ProgressEvent::Ended);
        let was_interrupted = ending.is_none();
        let ending = ending.unwrap_or_else(|| match self.footprint {
            Footprint::Nothing => Ending::Interrupted,
            Footprint::Fence(written) => self.fence_left(written, None),
            Footprint::LastWriteInFlight => Ending::Unknown(Doubt::Interrupted),
        });
        let left_lease_alone = matches!(
            ending,
            Ending::Changed(_)
                | Ending::LegacyLockChanged
                | Ending::Failed(..)
                | Ending::HolderKeepsReturning
                | Ending::HolderIgnoresFence { .. }
                | Ending::Unknown(Doubt::FenceUnseen(_))
        );
        let mut outcome = Outcome {
            was_interrupted,
            stopped_at: self.stopped_at,
            displaced: self.lock.record.previous_holder().map(str::to_owned),
            ..Outcome::new(ending)
        };
        if left_lease_alone && self.shared.options.dry_run == DryRun::None {
            outcome.restore_failure = self.lock.restore_legacy_locks().await.err();
        }
        outcome
    }

    pub fn fence_left(&self, written: Duration, cause: Option<Failure>) -> Ending {
        Ending::FenceLeft {
            cause,
            expires_in: written,
            expires_by: self.shared.api.now().after(written).plus(1),
        }
    }

    pub async fn rehearse(&mut self) -> Ending {
        if self.shared.options.dry_run != DryRun::Server {
            return Ending::DryRun;
        }
        let now = self.shared.api.now();
        let mut update = Update::last(&self.task.goal, now);
        if self.task.method == Method::Fence {
            if let Err(ending) = self.check_delete().await {
                return ending;
            }
            self.lock.expects_renewals = true;
            update = Update::RaiseFence {
                identity: format!("{FENCE_PREFIX}dry-run"),
                seconds: fence_length(self.task.duration, None).as_secs(),
                pins_version: false,
            };
        }
        match self
            .lock
            .write(&update, self.original(), now, REHEARSAL)
            .await
        {
            Ok(_) => Ending::DryRun,
            Err(failure) => Ending::Failed(FailedStep::DryRun, failure),
        }
    }

    /// A fence stops the leader, which must not be for a delete that then cannot be made.
    pub async fn check_delete(&self) -> Result<(), Ending> {
        if !self.task.goal.is_delete() {
            return Ok(());
        }
        let api = self.shared.api;
        let original = self.original();
        let write =
            Update::Delete.on_lease(&self.task.judged, original, &self.lock.record, api.now());
        if let Err(failure) = api.write_lease(&original.key, write, REHEARSAL).await
            && failure.is_forbidden()
        {
            return Err(Ending::Failed(FailedStep::DeleteCheck, failure));
        }
        self.read_same_holder().await.map(drop)
    }

    /// Whether deleting `current` would lose something that the backup lacks.
    pub fn outgrew_backup(&self, current: &Judged) -> bool {
        let is_covered = |object| backup_covers(&self.task.object, &object);
        self.task.goal.is_delete() && !current.value().is_some_and(is_covered)
    }

    /// Reads the Lease, which may have been renewed but must still be the one that the user confirmed.
    pub async fn read_same_holder(&self) -> Result<Judged, Ending> {
        let original = self.original();
        let read = self
            .shared
            .api
            .read_lease(&original.key, TimeoutPolicy::Retry);
        let current = read
            .await
            .map_err(|failure| Ending::Failed(FailedStep::Read, failure))?;
        match current {
            Some(current) if has_same_holder(original, &current.lease) => {
                if self.outgrew_backup(&current) {
                    return Err(Ending::Changed(Change::Edited));
                }
                Ok(current)
            }
            other => Err(Ending::Changed(Change::between(
                original,
                other.map(Judged::into_lease),
            ))),
        }
    }

    /// The last write, conditional only on the uid and the holder.
    pub async fn finish_unfenced(&mut self) -> Ending {
        self.lock.expects_renewals = true;
        let mut ending = self.finish(self.original()).await;
        for _ in 1..UNFENCED_TRIES {
            if !matches!(ending, Ending::Changed(Change::Renewed(_) | Change::Edited)) {
                break;
            }
            ending = match self.read_same_holder().await {
                Ok(current) => self.finish(&current.lease).await,
                Err(ending) => return ending,
            };
        }
        ending
    }

    /// The last write, for a holder that may have renewed until its container ended at `finished`.
    pub async fn finish_after_exit(&mut self, finished: Time) -> Ending {
        self.lock.expects_renewals = true;
        match self.read_same_holder().await {
            Ok(current) if was_renewed_after(&current.lease, finished) => {
                Ending::Changed(Change::Renewed(current.into_lease().into()))
            }
            Ok(current) => self.finish(&current.lease).await,
            Err(ending) => ending,
        }
    }

    /// The last write, conditional on `basis`. If it fails, a read says what is true.
    pub async fn finish(&mut self, basis: &Lease) -> Ending {
        self.footprint = Footprint::LastWriteInFlight;
        let now = self.shared.api.now();
        let update = Update::last(&self.task.goal, now);
        let ending = match self.lock.write(&update, basis, now, ONE_TRY).await {
            Ok(Some(_)) if update == Update::Delete => Ending::AwaitsFinalizers,
            Ok(_) => Ending::Done,
            Err(failure) => self.after_failed_write(basis, failure).await,
        };
        self.footprint = Footprint::Nothing;
        ending
    }

    async fn after_failed_write(&self, basis: &Lease, failure: Failure) -> Ending {
        let was_rejected = failure.changed_nothing();
        let current = match self
            .shared
            .api
            .read_lease(&basis.key, TimeoutPolicy::Retry)
            .await
        {
            Ok(current) => current.map(Judged::into_lease),
            Err(_) if was_rejected => return Ending::Failed(FailedStep::LastWrite, failure),
            Err(_) => return Ending::Unknown(Doubt::Unanswered(failure)),
        };
        let shows_our_write = match &current {
            Some(lease) if lease.uid == basis.uid => self.lock.record.is_on(lease),
            _ => self.task.goal.is_delete(),
        };
        if shows_our_write && !was_rejected {
            return Ending::Done;
        }
        let is_unchanged = |lease: &Lease| lease.resource_version == basis.resource_version;
        if !current.as_ref().is_some_and(is_unchanged) {
            Ending::Changed(Change::between(basis, current))
        } else if failure.is(StatusCode::CONFLICT) {
            Ending::LegacyLockChanged
        } else {
            Ending::Failed(FailedStep::LastWrite, failure)
        }
    }
}

fn has_same_holder(original: &Lease, current: &Lease) -> bool {
    current.uid == original.uid && current.holder() == original.holder()
}
