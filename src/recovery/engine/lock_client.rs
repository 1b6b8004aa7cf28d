//! Writes one lock: its legacy locks first and then its Lease, as client-go does.

use http::StatusCode;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::legacy_lock::LegacyLock;
use crate::model::record::{FENCE_PREFIX, Lease};
use crate::model::release_record::ReleaseRecord;
use crate::model::time::Time;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::update::Update;

/// A live holder may get a renewal in between the read of a legacy lock and the write.
const LEGACY_LOCK_TRIES: usize = 3;

pub const ONE_TRY: WriteOptions = WriteOptions {
    timeout_policy: TimeoutPolicy::OneTry,
    dry_run: false,
};

pub struct LockClient<'a, A> {
    api: &'a A,
    /// The Lease as the user saw it.
    original: &'a Judged,
    pub record: ReleaseRecord,
    /// Whether the holder is expected to be writing. Otherwise a conflict on a legacy lock is a sign of life.
    pub expects_renewals: bool,
    /// The Lease as the last write left it.
    pub written: Option<Lease>,
    legacy_locks: Vec<LegacyLockState>,
}

struct LegacyLockState {
    original: LegacyLock,
    latest: LegacyLock,
}

impl<'a, A: Api> LockClient<'a, A> {
    pub fn new(
        api: &'a A,
        original: &'a Judged,
        legacy_locks: &[LegacyLock],
        record: ReleaseRecord,
    ) -> Self {
        let state = |lock: &LegacyLock| LegacyLockState {
            original: lock.clone(),
            latest: lock.clone(),
        };
        Self {
            api,
            original,
            record,
            expects_renewals: false,
            written: None,
            legacy_locks: legacy_locks.iter().map(state).collect(),
        }
    }

    /// `latest` is what the write is conditional on. The result is `None` once the Lease is deleted.
    pub async fn write(
        &mut self,
        update: &Update,
        latest: &Lease,
        now: Time,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure> {
        for index in 0..self.legacy_locks.len() {
            self.write_legacy_lock(index, update, now, options).await?;
        }
        self.record.note_renewal(latest);
        let write = update.on_lease(self.original, latest, &self.record, now);
        self.written = self.api.write_lease(&latest.key, write, options).await?;
        Ok(self.written.clone())
    }

    /// Puts back the legacy locks that were written for a change which the Lease did not get.
    pub async fn restore_legacy_locks(&self) -> Result<(), Failure> {
        let key = &self.original.lease.key;
        for LegacyLockState { original, latest } in &self.legacy_locks {
            let is_ours = latest.holder().is_empty() || latest.holder().starts_with(FENCE_PREFIX);
            if !is_ours || latest.holder() == original.holder() {
                continue;
            }
            let write = Update::Restore.on_legacy_lock(original, latest, self.api.now());
            match self
                .api
                .write_legacy_lock(key, latest.kind, write, ONE_TRY)
                .await
            {
                Err(failure) if !failure.is(StatusCode::CONFLICT) => return Err(failure),
                _ => {}
            }
        }
        Ok(())
    }

    async fn write_legacy_lock(
        &mut self,
        index: usize,
        update: &Update,
        now: Time,
        options: WriteOptions,
    ) -> Result<(), Failure> {
        let key = &self.original.lease.key;
        let LegacyLockState { original, latest } = &mut self.legacy_locks[index];
        let mut tries = 0;
        loop {
            let write = update.on_legacy_lock(original, latest, now);
            let failure = match self
                .api
                .write_legacy_lock(key, latest.kind, write, options)
                .await
            {
                Ok(written) => {
                    *latest = written;
                    return Ok(());
                }
                Err(failure) => failure,
            };
            tries += 1;
            let was_overtaken = failure.is(StatusCode::CONFLICT) || failure.is_not_found();
            if !self.expects_renewals || !was_overtaken || tries == LEGACY_LOCK_TRIES {
                return Err(failure);
            }
            let read = self.api.read_legacy_lock(key, latest.kind);
            let current = match options.timeout_policy {
                TimeoutPolicy::OneTryFor(limit) => tokio::time::timeout(limit, read)
                    .await
                    .map_err(|_| Failure::TimedOut(limit))?,
                _ => read.await,
            };
            match current? {
                Some(current) if current.mirrors(&self.original.lease) => *latest = current,
                // It is no longer this run's to write, and the Lease will show why.
                _ => return Ok(()),
            }
        }
    }
}
