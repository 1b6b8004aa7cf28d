//! What a finding says is wrong, as names and numbers. Times and lengths are in seconds.

use crate::model::judged::Judged;
use crate::model::pod::{ContainerExit, Pod};
use crate::model::record::Key;
use crate::model::time::Seconds;
use crate::model::time::Time;
use crate::model::workload::{Workload, WorkloadId};
pub use crate::output::advice::ClockError;

/// A problem that names no Lease is about all the Leases of its finding.
#[derive(Clone, Debug)]
pub enum Problem {
    ApiSlow(ApiSlow),
    Webhook {
        name: String,
        fails_closed: bool,
    },
    NodesWithoutLease {
        is_terminating: bool,
    },
    TerminatingNamespace {
        namespace: String,
    },
    /// A workload that the user named has never created a Lease.
    NoLease {
        workload: WorkloadId,
        expected: Option<Key>,
        pods: PodsState,
    },
    MassStall {
        sign: StallSign,
        time: Time,
    },
    CandidateForbidden {
        workload: Workload,
        rights: MissingRights,
        has_lease: bool,
    },
    NoLeader {
        free_for: i64,
        workload: Workload,
        pods: PodsState,
    },
    SharedIdentity {
        identity: String,
        pods: Vec<Key>,
    },
    ZombieHolder {
        judged: Box<Judged>,
        kind: ZombieKind,
    },
    /// Stale, although its holder's Pod or Node runs.
    NotRenewing {
        judged: Box<Judged>,
    },
    /// Stale for days, and all that runs is the Node that its holder was on.
    LeftOverOnNode,
    DeadHolder {
        judged: Box<Judged>,
        waiting: Option<Box<Pod>>,
    },
    LeftOver,
    ScaledToZero {
        workload: WorkloadId,
    },
    ForeignHolder {
        judged: Box<Judged>,
        workload: Option<Workload>,
        waiting: usize,
    },
    Flapping(Flapping),
    /// `created_ago` is given for a Lock that records no time.
    StuckLock {
        judged: Box<Judged>,
        created_ago: Option<i64>,
    },
    SilentHeartbeat {
        system: Option<String>,
        judged: Box<Judged>,
    },
    OrphanedHeartbeat {
        system: Option<String>,
    },
    HolderClocks(Vec<(Key, ClockError)>),
    LocalClock {
        ahead: i64,
    },
    LegacyLock {
        config_map: Key,
        owner: String,
        state: OwnerState,
    },
}

#[derive(Clone, Debug)]
pub struct ApiSlow {
    pub symptom: ApiSymptom,
    /// The slowest read of `/version`, if those were quick. The delay is then in etcd.
    pub quick_version: Option<Seconds>,
    pub expired: Vec<Key>,
    /// The Leases that came closest to expiring, with the time that was left.
    pub margins: Vec<(Key, i64)>,
}

#[derive(Clone, Debug)]
pub enum ApiSymptom {
    FailedReads {
        failed: usize,
        of: usize,
        last_failure: String,
    },
    NoList {
        failure: String,
    },
    SlowReads {
        slow: usize,
        of: usize,
        slowest: Seconds,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StallSign {
    Stopped,
    Delayed,
    NewLeader,
    /// Some have a new leader, and the others are Stale.
    LostLeader,
}

/// What the candidates' ServiceAccount may not do to Leases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingRights {
    pub service_account: Key,
    pub namespace: String,
    /// It is `None` when the Lease does not exist and nothing gives its name.
    pub lease: Option<String>,
    pub verbs: Vec<Verb>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Get,
    Create,
    Update,
}

/// How the Pods of a workload that has no leader are doing.
#[derive(Clone, Debug)]
pub enum PodsState {
    /// `wanted` is the number of replicas, if it is known.
    None { wanted: Option<i32> },
    /// None of them stays Ready. The example is one that crashes, if any does.
    Failing {
        count: usize,
        are_all_crashing: bool,
        example: Box<Pod>,
    },
    /// `count` of them are Ready.
    Idle { count: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZombieKind {
    PastDeletion { by: i64, is_node_lost: bool },
    OnLostNode,
    KubeletWithoutNode,
}

#[derive(Clone, Debug)]
pub struct Flapping {
    pub now: Time,
    pub restarts: Option<RestartRate>,
    pub elections_in_an_hour: Option<usize>,
    /// How many, and in how long a watch.
    pub handovers: Option<(usize, Seconds)>,
    pub last_exit: Option<ContainerExit>,
}

#[derive(Clone, Debug)]
pub struct RestartRate {
    pub pod: String,
    pub restarts: i64,
    pub per_day: i64,
}

/// What became of the Pod that owns a leader-for-life lock.
#[derive(Clone, Debug)]
pub enum OwnerState {
    Stranded,
    Gone,
    Ended(Option<String>),
}
