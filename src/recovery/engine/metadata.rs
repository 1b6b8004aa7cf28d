//! The small writes around the last one: those that steer a Lease beforehand, and those that tidy up.

use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::record::Lease;
use crate::model::release_record::RECORD_ANNOTATION;
use crate::model::reservation::{RESERVED, Reservation};
use crate::model::write::Write;
use crate::recovery::engine::BRIEFLY;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::{Attempt, Footprint};
use crate::recovery::engine::change::Change;
use crate::recovery::engine::exit_watch::ExitWatch;
use crate::recovery::engine::lock_client::ONE_TRY;
use crate::recovery::engine::update::FREE_SECONDS;
use crate::recovery::lengths::reservation_for_eviction;
use crate::recovery::outcome::{Effect, Ending, FailedStep, Remnant};
use crate::recovery::plan::Stop;
use crate::recovery::successor::steering::Steering;
use crate::recovery::undo::guard_write;

/// The leader may renew between the read and the write of a reservation.
const RESERVATION_TRIES: usize = 5;

impl<A: Api> Attempt<'_, '_, A> {
    /// Checks that the leader is still the one that the user saw, and does what must come before it stops.
    pub async fn make_ready(&mut self) -> Result<(), Ending> {
        let (engine, plan) = (self.engine, self.plan);
        let Some(planned) = plan.hand_over() else {
            return Ok(());
        };
        let evicts = plan.stop == Stop::Evict;
        if evicts {
            let open = ExitWatch::open(engine, plan);
            self.exit_watch = engine.unless_interrupted(open).await?;
        }
        let lease = engine.unless_interrupted(self.read_same_leader()).await??;
        if let Steering::Preferred(preference) = &planned.steering {
            // This is not interrupted, because a LeaseCandidate that is deleted must be created again.
            for rival in &preference.ahead {
                let moved = engine.api.move_back(&lease.key.namespace, rival).await;
                moved.map_err(|failure| Ending::Failed(FailedStep::Steering, failure))?;
            }
        }
        // An evicted leader may give the Lease up, and then there is no clear to carry the reservation.
        if evicts && let Some(target) = planned.steering.reserved_name() {
            engine
                .unless_interrupted(self.reserve(target, lease))
                .await??;
        }
        engine.unless_interrupted(async {}).await
    }

    async fn read_same_leader(&self) -> Result<Lease, Ending> {
        let lease = self.read_same_holder().await?.into_lease();
        // A new reservation is another failover's.
        if Reservation::of(&lease).is_some_and(|it| Some(it) != Reservation::of(self.original())) {
            return Err(Ending::Changed(Change::Edited));
        }
        Ok(lease)
    }

    /// Remembers the reservation, so that it is withdrawn even if the reply to its write is lost.
    pub fn new_reservation(&mut self, target: &str, length: Duration) -> Reservation {
        let reservation = Reservation {
            target: target.to_owned(),
            until: self.engine.api.now().after(length).whole_seconds(),
        };
        self.reservations.push(reservation.clone());
        reservation
    }

    async fn reserve(&mut self, target: &str, mut lease: Lease) -> Result<(), Ending> {
        let length = reservation_for_eviction(self.plan, self.engine.options);
        let mut tries = 0;
        loop {
            let reservation = self.new_reservation(target, length);
            let write = Write::Merge(json!({"metadata": {
                "uid": lease.uid,
                "resourceVersion": lease.resource_version,
                "labels": reservation.labels(),
                "annotations": reservation.annotations(),
            }}));
            self.footprint = Footprint::InFlight(Effect::Reserved);
            let written = self.engine.api.write_lease(&lease.key, write, ONE_TRY);
            let written = written.await;
            self.footprint = Footprint::Nothing;
            let Err(failure) = written else {
                return Ok(());
            };
            if failure.changed_nothing() {
                self.reservations.pop();
            }
            tries += 1;
            if !failure.is(StatusCode::CONFLICT) || tries == RESERVATION_TRIES {
                return Err(Ending::Failed(FailedStep::Steering, failure));
            }
            lease = self.read_same_leader().await?;
        }
    }

    /// Removes a reservation only if this run wrote it. One that stays expires by itself.
    pub async fn withdraw_reservation(&mut self) {
        let name = RESERVED.replace('/', "~1");
        while let Some(reservation) = self.reservations.last() {
            let patch = json!([
                {"op": "test", "path": format!("/metadata/annotations/{name}"), "value": reservation.annotations()[RESERVED]},
                {"op": "remove", "path": format!("/metadata/annotations/{name}")},
                {"op": "remove", "path": format!("/metadata/labels/{name}")},
            ]);
            let tried = self.tidy(Write::JsonPatch(patch), Remnant::Reservation);
            if tried.await {
                self.reservations.pop();
            } else {
                self.reservations.clear();
            }
        }
    }

    /// For a Lease that its evicted holder gave up, so that no write of this run has carried the record.
    pub async fn add_record(&mut self) {
        if let Some(Ok(Some(latest))) = self.last_look.as_ref().map(|look| &look.lease) {
            self.lock.record.note_renewal(latest);
        }
        let record = json!(self.lock.record).to_string();
        let patch = json!({"metadata": {"annotations": {RECORD_ANNOTATION: record}}});
        self.tidy(Write::Merge(patch), Remnant::NoRecord).await;
    }

    /// Lets `undo` tell whether anyone has taken the Lock since.
    pub async fn guard_lock(&mut self) {
        if let Some(write) = self.lock.written.as_ref().and_then(guard_write) {
            self.tidy(write, Remnant::NoGuard).await;
        }
    }

    /// Some electors write no duration when they take a Lease, and would keep the short one that this run wrote.
    pub async fn restore_duration(&mut self, taken: &Lease) {
        let short = json!(self.named_for.map_or(FREE_SECONDS, |it| it.as_secs()));
        let own = self.lock.record.previous["leaseDurationSeconds"].clone();
        if json!(taken.spec.lease_duration_seconds) != short || own == short || own == Value::Null {
            return;
        }
        let path = "/spec/leaseDurationSeconds";
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": taken.holder()},
            {"op": "test", "path": path, "value": short},
            {"op": "replace", "path": path, "value": own},
        ]);
        self.tidy(Write::JsonPatch(patch), Remnant::ShortDuration)
            .await;
    }

    /// Gives false, and notes what remains, if the write failed for another reason than its condition.
    async fn tidy(&mut self, write: Write, remnant: Remnant) -> bool {
        let options = WriteOptions {
            timeout_policy: TimeoutPolicy::OneTryFor(BRIEFLY),
            dry_run: false,
        };
        let written = self.engine.api.write_lease(self.plan.key(), write, options);
        let is_moot = |it: &Failure| it.is(StatusCode::UNPROCESSABLE_ENTITY) || it.is_not_found();
        match self.engine.briefly_if_interrupted(written).await {
            Err(failure) if !is_moot(&failure) => {
                self.outcome.remnants.push((remnant, failure));
                false
            }
            _ => true,
        }
    }
}
