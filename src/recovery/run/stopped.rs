//! Evidence that a holder has stopped. Only the engine can make it.

use tokio::time::Instant;

use crate::lease::legacy_lock::LegacyLock;
use crate::lease::record::Lease;
use crate::lease::time::Time;

pub struct Stopped {
    pub(super) evidence: StopEvidence,
    pub(super) at: Instant,
}

pub(super) enum StopEvidence {
    /// These stayed as they are for a whole safety wait.
    Silence(Box<Lease>, Vec<LegacyLock>),
    /// The holder's container ended at this time.
    Exit(Time),
}
