//! The writes that steer a Lease before its leader is displaced, and the one that tidies up afterwards.

use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::release_record::{RECORD_ANNOTATION, ReleaseRecord};
use crate::model::reservation::{RESERVED, Reservation};
use crate::model::write::Write;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::failover::plan::{Steering, reservation_for_eviction};
use crate::recovery::run::failover::api::FailoverApi;
use crate::recovery::run::failover::outcome::FailoverEnding;
use crate::recovery::run::failover::task::{FailoverTask, Mover};
use crate::recovery::run::outcome::{Ending, FailedStep};

/// The leader may renew between the read and the write of a reservation.
const RESERVATION_TRIES: usize = 5;
/// Tidying up must not keep the user waiting, least of all after Ctrl-C.
const BRIEFLY: TimeoutPolicy = TimeoutPolicy::OneTryFor(Duration::from_secs(5));

impl<A: FailoverApi> Mover<'_, A> {
    /// Checks that the leader is still the one that the user saw, and does what must come before it stops.
    pub(super) async fn make_ready(&self, failover: &FailoverTask) -> Result<(), FailoverEnding> {
        let lease = self.read_same_leader(failover).await?;
        if let Steering::Preferred(preference) = &failover.planned.steering {
            for rival in &preference.ahead {
                let moved = self.api.move_back(&lease.key.namespace, rival).await;
                moved.map_err(FailoverEnding::SteeringFailed)?;
            }
        }
        // An evicted leader may give the Lease up, and then there is no clear to carry the reservation.
        match failover.planned.reserved_name() {
            Some(target) if failover.planned.evicts() => {
                self.reserve(failover, target, lease).await
            }
            _ => Ok(()),
        }
    }

    /// Removes this failover's reservation, if it is there, and adds `record`.
    pub(super) async fn close(
        &self,
        failover: &FailoverTask,
        record: Option<&ReleaseRecord>,
    ) -> Result<(), Failure> {
        let target = failover.planned.reserved_name();
        if target.is_none() && record.is_none() {
            return Ok(());
        }
        let Some(current) = self.api.read_lease(failover.key(), BRIEFLY).await? else {
            return Ok(());
        };
        let is_ours = Reservation::of(&current.lease).is_some_and(|it| Some(&*it.target) == target);
        if !is_ours && record.is_none() {
            return Ok(());
        }
        let mut metadata = json!({"uid": current.lease.uid});
        if is_ours {
            metadata["labels"][RESERVED] = Value::Null;
            metadata["annotations"][RESERVED] = Value::Null;
        }
        if let Some(record) = record {
            metadata["annotations"][RECORD_ANNOTATION] = json!(record).to_string().into();
        }
        self.write_metadata(failover, metadata, BRIEFLY).await
    }

    async fn reserve(
        &self,
        failover: &FailoverTask,
        target: &str,
        mut lease: Lease,
    ) -> Result<(), FailoverEnding> {
        let length = reservation_for_eviction(failover.task.duration, self.timeout);
        let mut tries = 0;
        loop {
            let reservation = Reservation {
                target: target.to_owned(),
                until: self.api.now().after(length),
            };
            let metadata = json!({
                "uid": lease.uid,
                "resourceVersion": lease.resource_version,
                "labels": reservation.labels(),
                "annotations": reservation.annotations(),
            });
            tries += 1;
            match self
                .write_metadata(failover, metadata, TimeoutPolicy::OneTry)
                .await
            {
                Err(failure) if failure.is(StatusCode::CONFLICT) && tries < RESERVATION_TRIES => {
                    lease = self.read_same_leader(failover).await?;
                }
                written => return written.map_err(FailoverEnding::SteeringFailed),
            }
        }
    }

    async fn read_same_leader(&self, failover: &FailoverTask) -> Result<Lease, FailoverEnding> {
        let seen = &failover.task.judged.lease;
        let read = self.api.read_lease(&seen.key, TimeoutPolicy::Retry).await;
        let failed = |failure| FailoverEnding::not_freed(Ending::Failed(FailedStep::Read, failure));
        let change = match read.map_err(failed)?.map(Judged::into_lease) {
            Some(lease) if lease.uid == seen.uid && lease.holder() == seen.holder() => {
                // A new reservation is another failover's.
                if Reservation::of(&lease).is_none_or(|it| Some(it) == Reservation::of(seen)) {
                    return Ok(lease);
                }
                Change::Edited
            }
            other => Change::between(seen, other),
        };
        Err(FailoverEnding::not_freed(Ending::Changed(change)))
    }

    async fn write_metadata(
        &self,
        failover: &FailoverTask,
        metadata: Value,
        timeout_policy: TimeoutPolicy,
    ) -> Result<(), Failure> {
        let write = Write::Merge(json!({"metadata": metadata}));
        let options = WriteOptions {
            timeout_policy,
            dry_run: false,
        };
        let written = self.api.write_lease(failover.key(), write, options).await;
        written.map(drop)
    }
}
