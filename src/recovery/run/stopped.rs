//! Evidence that a holder has exited. Only the engine can make it.

use tokio::time::Instant;

use crate::model::time::Time;

pub struct Stopped {
    /// When its container ended, by its Node's clock.
    pub(super) finished: Time,
    pub(super) reported: Instant,
}
