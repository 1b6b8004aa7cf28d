//! Reads and writes one lock: a Lease, and its twins before it, as client-go does.

use http::StatusCode;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::lease::judged::Judged;
use crate::lease::legacy_lock::LegacyLock;
use crate::lease::record::{FENCE_PREFIX, Lease};
use crate::lease::release_record::ReleaseRecord;
use crate::lease::time::Time;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::{Observation, Timing};

/// A live holder may get a renewal in between our read of a twin and our write.
const TWIN_TRIES: usize = 3;

pub struct LockClient<'a> {
    pub cluster: &'a Cluster,
    /// The Lease as the user saw it.
    pub original: Judged,
    pub record: ReleaseRecord,
    /// Why the last write failed, if it did.
    pub failure: Option<Failure>,
    /// Each as it was at first, and as it is now.
    legacy_locks: Vec<(LegacyLock, LegacyLock)>,
    /// The fence that this run has written, or tried to.
    fence: Option<(String, u64)>,
}

impl<'a> LockClient<'a> {
    pub fn new(
        cluster: &'a Cluster,
        original: Judged,
        legacy_locks: &[LegacyLock],
        record: ReleaseRecord,
    ) -> Self {
        let legacy_locks = legacy_locks
            .iter()
            .map(|legacy_lock| (legacy_lock.clone(), legacy_lock.clone()))
            .collect();
        Self {
            cluster,
            original,
            record,
            failure: None,
            legacy_locks,
            fence: None,
        }
    }

    /// The written duration of the fence that may be in place.
    pub fn fence_seconds(&self) -> Option<u64> {
        self.fence.as_ref().map(|(_, seconds)| *seconds)
    }

    pub async fn read(&self, timeout_policy: TimeoutPolicy) -> (Observation, Timing) {
        let (began, server_time) = (self.cluster.clock.elapsed(), self.cluster.clock.now());
        let observation = match self
            .cluster
            .lease(&self.original.lease.key, timeout_policy)
            .await
        {
            Ok(Some(judged)) => Observation::Read(judged.lease),
            Ok(None) => Observation::Gone,
            Err(failure) => Observation::Failed(failure.to_string()),
        };
        (
            observation,
            Timing {
                began,
                ended: self.cluster.clock.elapsed(),
                server_time,
            },
        )
    }

    /// `latest` is what the write is conditional on.
    pub async fn write(
        &mut self,
        change: Change<'_>,
        latest: &Lease,
        options: WriteOptions,
    ) -> (Observation, Timing) {
        let (began, server_time) = (self.cluster.clock.elapsed(), self.cluster.clock.now());
        if let Change::Fence { identity, seconds } = change {
            self.fence = Some((identity.to_owned(), seconds));
        }
        let result = self
            .write_halves(change, latest, options, server_time)
            .await;
        self.failure = result.as_ref().err().cloned();
        let observation = match result {
            Ok(Some(lease)) => Observation::Written(lease),
            Ok(None) => Observation::Deleted,
            Err(failure) if failure.changed_nothing() => Observation::Rejected(failure.to_string()),
            Err(failure) => Observation::Failed(failure.to_string()),
        };
        (
            observation,
            Timing {
                began,
                ended: self.cluster.clock.elapsed(),
                server_time,
            },
        )
    }

    /// Puts back the twins that were written for a change which the Lease did not get.
    pub async fn restore_legacy_locks(&mut self) -> Result<(), Failure> {
        let (key, options) = (
            &self.original.lease.key,
            WriteOptions {
                timeout_policy: TimeoutPolicy::OneTry,
                dry_run: false,
            },
        );
        for (first, latest) in self
            .legacy_locks
            .iter()
            .filter(|(first, latest)| first.holder() != latest.holder())
        {
            if latest.holder().is_empty() || latest.holder().starts_with(FENCE_PREFIX) {
                let write = Change::Restore.on_legacy_lock(latest, first, self.cluster.clock.now());
                match self
                    .cluster
                    .write_legacy_lock(key, latest.kind, write, options)
                    .await
                {
                    Err(failure) if !failure.is(StatusCode::CONFLICT) => return Err(failure),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn write_halves(
        &mut self,
        change: Change<'_>,
        latest: &Lease,
        options: WriteOptions,
        now: Time,
    ) -> Result<Option<Lease>, Failure> {
        for index in 0..self.legacy_locks.len() {
            self.write_legacy_lock(index, change, options, now).await?;
        }
        let write = change.on_lease(&self.original, latest, &self.record, now);
        self.cluster.write_lease(&latest.key, write, options).await
    }

    async fn write_legacy_lock(
        &mut self,
        index: usize,
        change: Change<'_>,
        options: WriteOptions,
        now: Time,
    ) -> Result<(), Failure> {
        let (key, (first, latest)) = (&self.original.lease.key, &mut self.legacy_locks[index]);
        let mut tries = 0;
        loop {
            let change = match (&self.fence, change) {
                (Some((identity, seconds)), Change::RenewFence) if latest.holder() != identity => {
                    Change::Fence {
                        identity,
                        seconds: *seconds,
                    }
                }
                _ => change,
            };
            let failure = match self
                .cluster
                .write_legacy_lock(
                    key,
                    latest.kind,
                    change.on_legacy_lock(latest, first, now),
                    options,
                )
                .await
            {
                Ok(written) => {
                    *latest = written;
                    return Ok(());
                }
                Err(failure) => failure,
            };
            tries += 1;
            // Only a fence expects the holder to be writing; for any other release a conflict is a sign of life.
            if self.fence.is_none()
                || tries == TWIN_TRIES
                || !(failure.is(StatusCode::CONFLICT) || failure.is_not_found())
            {
                return Err(failure);
            }
            match crate::source::related::read_legacy_lock(self.cluster, key, latest.kind).await? {
                Some(legacy_lock) if legacy_lock.mirrors(&self.original.lease) => {
                    *latest = legacy_lock
                }
                // It is no longer ours to write, and the Lease will show why.
                _ => return Ok(()),
            }
        }
    }
}
