//! What the engine saw. [`decide::decide`] alone turns that into the result and the exit code.

mod aftermath;
pub mod decide;
pub mod placement;
pub mod report;

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::time::Time;
use crate::recovery::engine::change::Change;
use crate::recovery::plan::Unchecked;
use crate::recovery::plan::refusal::Refusal;

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub was_interrupted: bool,
    pub was_evicted: bool,
    pub was_fenced: bool,
    /// Whom the run displaced. For an abandoned fence, the holder before it.
    pub displaced: Option<String>,
    pub previous_leader: PreviousLeader,
    pub successor: Option<Succession>,
    pub remnants: Vec<(Remnant, Failure)>,
}

/// What became of the process that led.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum PreviousLeader {
    Exited,
    Running,
    Unknown,
}

/// What remains because a write after the last one failed.
#[derive(Clone, Copy, Debug)]
pub enum Remnant {
    /// It was written for a change that the Lease did not get.
    LegacyLock,
    Reservation,
    ShortDuration,
    NoRecord,
    NoGuard,
    NoEvent,
}

#[derive(Clone, Debug)]
pub enum Ending {
    /// The last write was applied.
    Done,
    /// The delete was accepted, and waits for the Lease's finalizers.
    AwaitsFinalizers,
    /// The leader of a failover gave the Lease up or lost it, before this run could free it.
    GivenUp,
    AlreadyFree,
    DryRun,
    Refused(Refusal),
    /// A look-up that a failover depends on failed.
    Unchecked(Unchecked),
    /// The Pod was not evicted, because this other Lease of it could not be made ready.
    HeldUpBy(Key),
    /// Someone else wrote first, and this run changed nothing.
    Changed(Change),
    /// The same, for its legacy lock.
    LegacyLockChanged,
    /// It was cancelled before the Lease was written.
    Interrupted,
    /// The fence was emptied or taken early, as when the old holder shuts down. The last write was not made.
    FenceYielded {
        holder: Option<String>,
    },
    /// It was cleared in place of being deleted, because it had gained something that the backup lacks.
    ClearedNotDeleted,
    /// The fence could not be renewed, and a candidate took the Lease while the old holder may have been acting.
    FenceExpired {
        holder: String,
    },
    /// The fence is, or may be, still in place. `cause` is the last request's failure, if it failed.
    FenceLeft {
        cause: Option<Failure>,
        expires_in: Duration,
        expires_by: Time,
    },
    DeletedDuringFence,
    HolderKeepsReturning,
    HolderIgnoresFence {
        restored: bool,
    },
    /// A request failed, and the Lease is as it was.
    Failed(FailedStep, Failure),
    /// A request may or may not have had this effect.
    Unknown(Effect, Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailedStep {
    LegacyLockLookup,
    DryRun,
    /// The check, before a fence, that the delete after it would be allowed.
    DeleteCheck,
    Read,
    Steering,
    Eviction,
    Fence,
    LastWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reserved,
    Evicted,
    Fenced,
    Freed,
}

#[derive(Clone, Debug)]
pub enum Doubt {
    /// Neither the request nor the one that should have settled it was answered.
    Unanswered(Failure),
    /// The fence's first write was not answered, and has not been seen.
    FenceUnseen(Failure),
    /// The run was cancelled while the request was on its way.
    Interrupted,
}

#[derive(Clone, Debug)]
pub enum Succession {
    /// After a failover, this holder has renewed the Lease and has been looked up.
    Led {
        judged: Box<Judged>,
        without_leader: Duration,
    },
    NotRenewed(String),
    Nobody {
        within: Duration,
    },
    /// The Lease could not be read. There is no failure if a read was still unanswered at the limit.
    Unseen(Option<Failure>),
}

impl Outcome {
    pub fn new(ending: Ending) -> Self {
        Self {
            ending,
            was_interrupted: false,
            was_evicted: false,
            was_fenced: false,
            displaced: None,
            previous_leader: PreviousLeader::Unknown,
            successor: None,
            remnants: Vec::new(),
        }
    }
}

impl Ending {
    /// Whether the old holder no longer has the Lease.
    pub fn is_freed(&self) -> bool {
        matches!(
            self,
            Self::Done
                | Self::AwaitsFinalizers
                | Self::FenceYielded { .. }
                | Self::ClearedNotDeleted
                | Self::GivenUp
        )
    }

    /// Whether the Lease shows no change of this run's, although its legacy lock may.
    pub fn left_lease_alone(&self) -> bool {
        matches!(
            self,
            Self::Changed(_)
                | Self::LegacyLockChanged
                | Self::Failed(..)
                | Self::HolderKeepsReturning
                | Self::HolderIgnoresFence { .. }
                | Self::Unknown(Effect::Fenced, _)
        )
    }
}
