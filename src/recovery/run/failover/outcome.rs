//! How a failover ended.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::recovery::run::outcome::{Ending, Outcome};

#[derive(Debug)]
pub struct FailoverOutcome {
    pub ending: FailoverEnding,
    /// How the Lease was freed, if it was.
    pub release: Option<Outcome>,
    /// The write that removes the reservation, or adds the record, failed.
    pub closing_failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub enum FailoverEnding {
    /// This holder has been seen to renew. Whether it is the wanted one is for the rules to say.
    Led {
        judged: Box<Judged>,
        without_leader: Duration,
    },
    NobodyTook,
    NotRenewed(String),
    /// The evicted Pod has not been seen to exit, and the Lease still has its name.
    /// `doubt` is the failure of an eviction that may or may not have been accepted.
    StillHeld {
        doubt: Option<Failure>,
    },
    /// The Lease could no longer be read. There is no failure if a read was still unanswered at the limit.
    Unseen(FailoverStage, Option<Failure>),
    Interrupted(FailoverStage),
    EvictionFailed(Failure),
    /// The evicted Pod has exited, but the Lease could not be cleared.
    NotCleared(Failure),
    SteeringFailed(Failure),
    /// The Pod was not evicted, because this other Lease of it could not be made ready.
    HeldUpBy(Key),
    /// The release engine did not free the Lease, as in a dry run.
    NotFreed(Box<Outcome>),
}

/// How far a failover had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailoverStage {
    NotBegun,
    Evicted,
    Freed,
}

/// The old leader no longer has the Lease.
pub struct Vacated {
    pub stopped_at: Instant,
    /// `None` if the engine wrote nothing, because the leader let go or the Lease expired.
    pub release: Option<Outcome>,
}

impl FailoverEnding {
    pub fn not_freed(ending: Ending) -> Self {
        Self::NotFreed(Outcome::new(ending).into())
    }
}

impl Vacated {
    /// The error is the engine's outcome, if that did not free the Lease.
    pub fn by(release: Outcome) -> Result<Self, FailoverEnding> {
        if !release.ending.is_freed() {
            return Err(FailoverEnding::NotFreed(release.into()));
        }
        Ok(Self {
            stopped_at: release.stopped_at.unwrap_or_else(Instant::now),
            release: Some(release),
        })
    }

    pub fn by_itself(stopped_at: Instant) -> Self {
        Self {
            stopped_at,
            release: None,
        }
    }
}
