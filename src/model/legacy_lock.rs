//! The legacy ConfigMap or Endpoints lock that some controllers keep beside their Lease.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::model::judged::Judged;
use crate::model::record::{FENCE_PREFIX, Key, Lease, Spec};
use crate::model::release_record::ReleaseRecord;
use crate::model::systems::system::Type;
use crate::model::time::Time;

pub const LEGACY_LOCK_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// A ConfigMap or Endpoints that is the other half of a lock. While the halves disagree nobody can lead.
#[derive(Clone, Debug)]
pub struct LegacyLock {
    pub kind: LegacyLockKind,
    pub uid: String,
    pub resource_version: String,
    /// When the API server last recorded a write of its object.
    pub write_time: Option<Time>,
    pub record: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum LegacyLockKind {
    ConfigMap,
    Endpoints,
}

impl LegacyLockKind {
    pub const ALL: [Self; 2] = [Self::ConfigMap, Self::Endpoints];
}

impl LegacyLock {
    /// `None` for an object with no leader record.
    pub fn read(kind: LegacyLockKind, metadata: ObjectMeta) -> Option<Self> {
        let record = metadata.annotations?.remove(LEGACY_LOCK_ANNOTATION)?;
        let writes = metadata.managed_fields.into_iter().flatten();
        Some(Self {
            kind,
            uid: metadata.uid?,
            resource_version: metadata.resource_version?,
            write_time: writes
                .filter_map(|entry| Some(Time::from(entry.time?.0)))
                .max(),
            record: serde_json::from_str(&record).ok()?,
        })
    }

    /// A record with no times has never been renewed.
    pub fn has_times(&self) -> bool {
        self.spec().renew_time.is_some()
    }

    /// The record in the form of a Lease, so that the same rules apply to it.
    pub fn as_lease(&self, key: &Key) -> Lease {
        Lease {
            key: key.clone(),
            spec: self.spec(),
            write_time: self.write_time,
            ..Lease::default()
        }
    }

    fn spec(&self) -> Spec {
        let record = Value::from(self.record.clone());
        serde_json::from_value(record).unwrap_or_else(|_| Spec {
            holder_identity: Some(self.holder().to_owned()),
            ..Spec::default()
        })
    }

    pub fn holder(&self) -> &str {
        self.record
            .get("holderIdentity")
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// False for a record that a migration to Leases left behind.
    pub fn mirrors(&self, lease: &Lease) -> bool {
        // A release by someone who could not see the legacy lock leaves it with the holder that the Lease had.
        let released = ReleaseRecord::of(lease).filter(|_| lease.real_holder().is_none());
        let mut holders = lease
            .holder()
            .into_iter()
            .chain(released.as_ref().and_then(ReleaseRecord::previous_holder));
        holders.any(|holder| holder == self.holder() || self.holder().starts_with(FENCE_PREFIX))
    }
}

pub fn may_have_legacy_locks(judged: &Judged) -> bool {
    judged.verdict.kind == Type::Election
        && (judged.lease.holder().is_some() || ReleaseRecord::of(&judged.lease).is_some())
}
