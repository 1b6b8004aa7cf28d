//! The checks that could not be made, or only in part.

use crate::diagnosis::finding::Check;
use crate::model::legacy_lock::LegacyLockKind;
use crate::model::record::Key;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub check: Check,
    pub reason: SkipReason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipReason {
    Forbidden(Unread),
    Failed {
        what: Unread,
        failure: String,
    },
    NotSaved(Unread),
    /// Only a live cluster can be timed, watched or asked about rights.
    NeedsCluster,
    NoList {
        failure: String,
    },
    CannotWatch,
    /// The watch lost sight of this many Leases.
    StateUnknown(usize),
    /// Its holder may be alive without a Pod, or may have just stopped.
    NoRenewalSeen {
        lease: Key,
        seconds: u64,
    },
}

/// Something that a check needs to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    AccessReviews,
    ConfigMaps,
    Events,
    LeaseCandidates,
    LegacyLock(LegacyLockKind),
    LegacyLocks,
    Namespaces,
    Nodes,
    OtherLeases,
    Pods,
    Webhooks,
    Workloads,
}
