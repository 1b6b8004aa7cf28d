//! The course of one Lease's plan, and its last write when there is no fence.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::record::{FENCE_PREFIX, Lease};
use crate::model::reservation::Reservation;
use crate::model::time::{Time, seconds};
use crate::recovery::engine::Engine;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::change::{Change, backup_covers};
use crate::recovery::engine::exit_watch::ExitWatch;
use crate::recovery::engine::lock_client::{LockClient, ONE_TRY};
use crate::recovery::engine::lookout::Look;
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::engine::update::{HandOver, Update, new_record};
use crate::recovery::lengths::{fence_length, named_duration, reservation_window};
use crate::recovery::objections::Objection;
use crate::recovery::options::DryRun;
use crate::recovery::outcome::{Doubt, Effect, Ending, FailedStep, Outcome, PreviousLeader};
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::plan::{Plan, Stop};
use crate::recovery::successor::steering::Steering;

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
    /// A request that would have had this effect is on its way.
    InFlight(Effect),
}

pub struct Attempt<'a, 'run, A> {
    pub engine: &'a Engine<'run, A>,
    pub plan: &'a Plan,
    pub lock: LockClient<'a, A>,
    pub footprint: Footprint,
    /// Its ending is set last.
    pub outcome: Outcome,
    /// When the old holder stopped leading, as far as is known.
    pub stopped_at: Instant,
    /// It is opened before an eviction.
    pub exit_watch: Option<ExitWatch<'run, A>>,
    /// The plan's, until a replacement is known by name.
    pub steering: Steering,
    /// Those that this run has written, or may have.
    pub reservations: Vec<Reservation>,
    /// The duration that a written name got.
    pub named_for: Option<Duration>,
    pub last_look: Option<Look>,
}

impl<'a, 'run, A: Api> Attempt<'a, 'run, A> {
    pub fn new(engine: &'a Engine<'run, A>, plan: &'a Plan) -> Self {
        let reason = engine.options.reason.as_deref();
        let now = engine.api.now();
        let record = new_record(&plan.judged, &plan.object, &engine.user, reason, now);
        let mut outcome = Outcome::new(Ending::Interrupted);
        outcome.displaced = record.previous_holder().map(str::to_owned);
        if plan.exit_on_record.is_some() {
            outcome.previous_leader = PreviousLeader::Exited;
        }
        Self {
            engine,
            plan,
            lock: LockClient::new(engine.api, &plan.judged, &plan.legacy_locks, record),
            footprint: Footprint::Nothing,
            outcome,
            stopped_at: last_renewal(&plan.judged, plan.read_at),
            exit_watch: None,
            steering: plan
                .hand_over()
                .map_or(Steering::NotNeeded, |it| it.steering.clone()),
            reservations: Vec::new(),
            named_for: None,
            last_look: None,
        }
    }

    pub fn original(&self) -> &'a Lease {
        &self.plan.judged.lease
    }

    pub fn report(&self, event: ProgressEvent) {
        (self.engine.on_progress)(self.plan, event);
    }

    /// `start` is the result of what a failover does before its leader is stopped.
    pub async fn complete(mut self, start: Result<(), Ending>) -> Outcome {
        let engine = self.engine;
        let ending = match start {
            Ok(()) => engine.unless_interrupted(self.stop_and_free()).await,
            Err(ending) => Err(ending),
        };
        let (Ok(ending) | Err(ending)) = ending;
        self.outcome.ending = self.settle(ending);
        if !engine.options.is_dry_run() {
            Box::pin(self.follow_up()).await;
        }
        self.report(ProgressEvent::Ended);
        self.outcome.was_interrupted = engine.cancel.is_cancelled();
        self.outcome
    }

    async fn stop_and_free(&mut self) -> Ending {
        let plan = self.plan;
        if self.engine.options.is_dry_run() {
            return self.rehearse().await;
        }
        let length = match plan.stop {
            Stop::AtOnce => return self.finish(self.original()).await,
            Stop::Unfenced => return self.finish_unfenced().await,
            Stop::Fence => return Box::pin(self.fence()).await,
            Stop::Evict => return Box::pin(self.free_after_eviction()).await,
            Stop::ShortWait(length) => length.saturating_sub(plan.read_at.elapsed()),
            Stop::SafetyWait(length) => length,
        };
        if !length.is_zero() {
            self.report(ProgressEvent::WaitBegan { length });
        }
        match self.wait_for_silence(self.original(), length).await {
            Ok(()) => self.finish(self.original()).await,
            Err(Ending::Changed(Change::Renewed(_))) if plan.fences_if_renewed => {
                self.fence_renewing_holder().await
            }
            Err(ending) => ending,
        }
    }

    pub async fn fence_renewing_holder(&mut self) -> Ending {
        self.outcome.previous_leader = PreviousLeader::Unknown;
        self.report(ProgressEvent::HolderWoke);
        Box::pin(self.fence()).await
    }

    /// Says what an interruption left behind, and lets a failover go on whose leader has let go by itself.
    fn settle(&self, ending: Ending) -> Ending {
        match (ending, self.footprint) {
            (Ending::Interrupted, Footprint::Fence(written)) => self.fence_left(written, None),
            (Ending::Interrupted, Footprint::InFlight(effect)) => {
                Ending::Unknown(effect, Doubt::Interrupted)
            }
            (Ending::Changed(Change::Freed), _) if self.engine.options.is_failover() => {
                Ending::GivenUp
            }
            (Ending::Changed(Change::Taken(_) | Change::Deleted | Change::Recreated), _)
                if self.outcome.was_evicted =>
            {
                Ending::GivenUp
            }
            (ending, _) => ending,
        }
    }

    /// Notes that the holder's container ended at `finished`, by its Node's clock. It cannot have been before
    /// the holder was last known to lead, whatever that clock says.
    pub fn note_exit(&mut self, finished: Time) {
        let since = self.engine.api.now().duration_since(finished);
        let at = Instant::now().checked_sub(since.unwrap_or_default());
        self.stopped_at = self.stopped_at.max(at.unwrap_or(self.stopped_at));
        self.outcome.previous_leader = PreviousLeader::Exited;
    }

    /// `interval` is the time between two of the old holder's renewals, if that was seen.
    pub fn last_update(&mut self, interval: Option<Duration>) -> Update {
        if self.plan.deletes() {
            return Update::Delete;
        }
        let mut hand_over = HandOver::default();
        match self.steering.clone() {
            Steering::NotNeeded | Steering::ToReplacement { .. } | Steering::Impossible(_) => {}
            Steering::Name { holder, .. } => {
                let duration = named_duration(self.plan.duration, interval);
                self.named_for = Some(duration);
                hand_over.holder = Some((holder, duration));
            }
            Steering::Preferred(preference) => {
                hand_over.preferred_holder = Some(preference.candidate);
            }
            Steering::Reserve(target) => {
                let window = reservation_window(self.plan, self.engine.options);
                hand_over.reservation = Some(self.new_reservation(&target, window));
            }
        }
        Update::Free(hand_over)
    }

    pub fn fence_left(&self, written: Duration, cause: Option<Failure>) -> Ending {
        Ending::FenceLeft {
            cause,
            expires_in: written,
            expires_by: self.engine.api.now().after(written).plus(1),
        }
    }

    async fn rehearse(&mut self) -> Ending {
        if self.engine.options.dry_run != DryRun::Server {
            return Ending::DryRun;
        }
        let now = self.engine.api.now();
        let mut update = self.last_update(None);
        self.lock.expects_renewals = self.plan.stops_process();
        if matches!(self.plan.stop, Stop::Fence | Stop::Evict) {
            if let Err(ending) = self.check_delete().await {
                return ending;
            }
            update = Update::RaiseFence {
                identity: format!("{FENCE_PREFIX}dry-run"),
                seconds: fence_length(self.plan.duration, None).as_secs(),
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
        if !self.plan.deletes() {
            return Ok(());
        }
        let api = self.engine.api;
        let original = self.original();
        let write =
            Update::Delete.on_lease(&self.plan.judged, original, &self.lock.record, api.now());
        if let Err(failure) = api.write_lease(&original.key, write, REHEARSAL).await
            && failure.is_forbidden()
        {
            return Err(Ending::Failed(FailedStep::DeleteCheck, failure));
        }
        self.read_same_holder().await.map(drop)
    }

    /// Whether deleting `current` would lose something that the backup lacks.
    pub fn outgrew_backup(&self, current: &Judged) -> bool {
        let is_covered = |object| backup_covers(&self.plan.object, &object);
        self.plan.deletes() && !current.value().is_some_and(is_covered)
    }

    /// Reads the Lease, which may have been renewed but must still be the one that the user confirmed.
    pub async fn read_same_holder(&self) -> Result<Judged, Ending> {
        let original = self.original();
        let read = self
            .engine
            .api
            .read_lease(&original.key, TimeoutPolicy::Retry);
        let current = read
            .await
            .map_err(|failure| Ending::Failed(FailedStep::Read, failure))?;
        match current {
            Some(current) if has_same_holder(original, &current.lease) => {
                if current.protection().is_some() {
                    return Err(Ending::Refused(Refusal::Objection(Objection::Protected)));
                }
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
    async fn finish_unfenced(&mut self) -> Ending {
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

    /// The last write, conditional on `basis`. If it fails, a read says what is true.
    pub async fn finish(&mut self, basis: &Lease) -> Ending {
        self.footprint = Footprint::InFlight(Effect::Freed);
        let now = self.engine.api.now();
        let update = self.last_update(None);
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
            .engine
            .api
            .read_lease(&basis.key, TimeoutPolicy::Retry)
            .await
        {
            Ok(current) => current.map(Judged::into_lease),
            Err(_) if was_rejected => return Ending::Failed(FailedStep::LastWrite, failure),
            Err(_) => return Ending::Unknown(Effect::Freed, Doubt::Unanswered(failure)),
        };
        let shows_our_write = match &current {
            Some(lease) if lease.uid == basis.uid => self.lock.record.is_on(lease),
            _ => self.plan.deletes(),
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

/// When the holder last renewed the Lease, which was read at `read_at`.
pub fn last_renewal(judged: &Judged, read_at: Instant) -> Instant {
    let age = seconds(judged.verdict.age().unwrap_or(0).max(0));
    read_at.checked_sub(age).unwrap_or(read_at)
}

fn has_same_holder(original: &Lease, current: &Lease) -> bool {
    current.uid == original.uid && current.holder() == original.holder()
}
