//! What to do about a finding, as the action and its objects.

use crate::diagnosis::problem::MissingRights;
use crate::history::cause::kind::Cause;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;
pub use crate::output::advice::Process;

#[derive(Clone, Debug)]
pub enum Remedy {
    Nothing(NoAction),
    Watch {
        lease: Key,
        reason: WatchReason,
    },
    /// The Lease is protected, and the text says what to do in place of a release.
    Protected(String),
    Release {
        lease: Key,
        reason: ReleaseReason,
    },
    ReleaseAll {
        holder: String,
        namespace: String,
    },
    Unlock(Box<Judged>),
    Failover {
        lease: Key,
        reason: FenceReason,
    },
    ForceRelease {
        lease: Key,
        reason: FenceReason,
    },
    Restart {
        process: Process,
        reason: RestartReason,
    },
    RestartWorkload {
        workload: WorkloadId,
        reason: RestartReason,
    },
    CreateRole {
        name: String,
        rights: MissingRights,
    },
    BindRole {
        name: String,
        rights: MissingRights,
    },
    /// A candidate's log shows what keeps it from leading.
    RemoveCause(Cause),
    StopForeignHolder,
    StopKubelet {
        node: String,
    },
    GiveUniqueIdentity(Option<WorkloadId>),
    ReadLogs {
        pod: Box<Pod>,
        question: LogQuestion,
    },
    ReadHistory(Key),
    DescribePod(Key),
    DescribeWorkload(WorkloadId),
    DescribeNode {
        node: String,
        question: NodeQuestion,
    },
    /// Look at the process behind a heartbeat, which is this system's if that is known.
    CheckSystem(Option<String>),
    PruneLeftovers,
    ListLeftovers,
    PruneHeartbeats {
        namespace: String,
        is_recent: bool,
    },
    CheckEtcd,
    CheckApiServer,
    FindSharedCause,
    FixWebhook {
        configuration: String,
        is_stalling: bool,
    },
    FinishNamespaceDeletion(String),
    SetHolderClock {
        node: Option<String>,
    },
    SetLocalClock,
    DeleteOwnerPod {
        pod: Key,
        is_stranded: bool,
    },
    CheckGarbageCollector,
}

/// Why there is nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoAction {
    Renewing,
    RenewingElsewhere,
    Marker,
    LockIsFree,
    StartUpLock,
    ScaledToZero,
    /// Its workload's Pods are healthy, and none has ever taken it.
    Unused,
    NoCandidateKnown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchReason {
    Fenced,
    StateUnknown,
    JustRestarted,
    /// A candidate is about to take it.
    Handover,
    /// No Pod here has the holder's name, and it is not known whether the holder still renews.
    HolderNotHere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseReason {
    AbandonedFence,
    HolderGone,
    /// It has not expired, but its holder is silent and has no Pod.
    HolderSilent,
    PodDown,
    NodeLost,
    HolderUnknown,
    LeftOver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceReason {
    /// The holder is healthy, and the user may want another.
    ByChoice,
    Zombie,
    /// The holder is silent and seems to be down, but its Lease has not expired.
    NotExpired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartReason {
    NotTrying,
    MayBeHung,
    /// Candidates run, and should have taken the Lease by now.
    IfNobodyTakesIt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogQuestion {
    WhyItExits,
    WhyItIsDown,
    WhetherItTries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeQuestion {
    IsItDown,
    SharedByAll,
    Heartbeat,
    NoLease,
    StillRuns,
}

impl Remedy {
    /// Whether it writes the Lease or stops its holder, which a protected Lease rules out.
    pub fn displaces_holder(&self) -> bool {
        matches!(
            self,
            Self::Release { .. }
                | Self::ReleaseAll { .. }
                | Self::Unlock(_)
                | Self::Failover { .. }
                | Self::ForceRelease { .. }
                | Self::Restart { .. }
                | Self::RestartWorkload { .. }
        )
    }

    /// Replaces what a protected Lease rules out with what its owner says to do.
    pub fn allowed_for(judged: &Judged, mut remedies: Vec<Self>) -> Vec<Self> {
        let first_ruled_out = remedies.iter().position(Self::displaces_holder);
        if let (Some(instead), Some(position)) = (judged.protection(), first_ruled_out) {
            remedies.retain(|remedy| !remedy.displaces_holder());
            remedies.insert(position, Self::Protected(instead.to_owned()));
        }
        remedies
    }
}
