//! What the fence and the safety wait are told of each request.

use std::time::Duration;

use crate::model::record::Lease;
use crate::model::time::Time;

/// What came of one request.
#[derive(Clone, Debug)]
pub enum Observation {
    Read(Lease),
    /// The write was applied, with this result.
    Written(Lease),
    /// The delete was applied.
    Deleted,
    /// The Lease does not exist.
    Gone,
    /// The write was certainly not applied: its condition failed, or it was denied.
    Rejected,
    /// No usable answer came. A write may have been applied all the same.
    Failed,
}

/// When a request was made and answered, on the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub began: Duration,
    pub ended: Duration,
    /// The server's time at `began`. For a write, the time that it carries.
    pub time: Time,
}
