//! The legacy ConfigMap or Endpoints lock that some controllers keep beside their Lease.

use serde_json::Value;

use crate::lease::judged::Judged;
use crate::lease::record::{FENCE_PREFIX, Lease};
use crate::lease::release_record::ReleaseRecord;
use crate::lease::systems::system::Type;

pub const LEGACY_LOCK_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// A ConfigMap or Endpoints that is the other half of a lock. While the halves disagree nobody can lead.
#[derive(Clone, Debug)]
pub struct LegacyLock {
    pub kind: LegacyLockKind,
    pub uid: String,
    pub resource_version: String,
    pub record: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum LegacyLockKind {
    ConfigMap,
    Endpoints,
}

impl LegacyLock {
    pub fn read(kind: LegacyLockKind, object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        Some(Self {
            kind,
            uid: metadata["uid"].as_str()?.to_owned(),
            resource_version: metadata["resourceVersion"].as_str()?.to_owned(),
            record: serde_json::from_str(metadata["annotations"][LEGACY_LOCK_ANNOTATION].as_str()?)
                .ok()?,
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
        // A release by someone who could not see the twin leaves it with the holder that the Lease had.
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
