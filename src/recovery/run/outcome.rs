//! What the engine tells its caller, while it works and when it is done.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::model::time::Time;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::plan::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgressEvent {
    WaitBegan {
        length: Duration,
    },
    Waiting {
        left: Duration,
    },
    /// The holder renewed during the safety wait, and will be fenced.
    HolderWoke,
    /// The holder's renewals are being timed.
    Measuring,
    FenceRaised {
        length: Duration,
    },
    Fencing {
        left: Duration,
    },
    /// The holder wrote over the fence, which is put up again.
    FenceOverwritten,
    HolderExited,
    AwaitingSuccessor {
        limit: Duration,
    },
    /// One of the engine's steps has returned.
    Ended,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub was_interrupted: bool,
    /// When leadership stopped: at the exit's report, or else when the fence went up or the wait began.
    pub stopped_at: Option<Instant>,
    /// Whom the release displaced. For an abandoned fence, the holder before it.
    pub displaced: Option<String>,
    pub successor: Option<Succession>,
    pub event_failure: Option<Failure>,
    /// A legacy lock was written for a change that the Lease did not get, and could not be put back.
    pub restore_failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    /// The goal's write was applied.
    Done,
    /// The delete was accepted, and waits for the Lease's finalizers.
    AwaitsFinalizers,
    AlreadyFree,
    DryRun,
    Refused(Refusal),
    /// Someone else wrote first, and this run changed nothing.
    Changed(Change),
    /// The same, for its legacy lock.
    LegacyLockChanged,
    /// It was cancelled before anything was written.
    Interrupted,
    /// The fence was emptied or taken early, as when the old holder shuts down. The goal's write was not made.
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
    /// A write may or may not have been applied.
    Unknown(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailedStep {
    LegacyLockLookup,
    DryRun,
    /// The check, before a fence, that the delete after it would be allowed.
    DeleteCheck,
    Read,
    Fence,
    LastWrite,
}

#[derive(Clone, Debug)]
pub enum Doubt {
    /// Neither the last write nor a read after it was answered.
    Unanswered(Failure),
    /// The fence's first write was not answered, and has not been seen.
    FenceUnseen(Failure),
    /// The run was cancelled while the last write was on its way.
    Interrupted,
}

#[derive(Clone, Debug)]
pub enum Succession {
    New(String),
    /// That Pod or host again.
    Same(String),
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
            stopped_at: None,
            displaced: None,
            successor: None,
            event_failure: None,
            restore_failure: None,
        }
    }
}

impl Ending {
    /// Whether this run has freed the Lease of its old holder.
    pub fn is_freed(&self) -> bool {
        matches!(
            self,
            Self::Done
                | Self::AwaitsFinalizers
                | Self::FenceYielded { .. }
                | Self::ClearedNotDeleted
        )
    }
}
