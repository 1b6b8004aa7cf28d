//! How a Lease is freed without making a second leader.

pub mod change;
pub mod fence;
pub mod leftover;
pub mod plan;
pub mod safety_wait;
#[cfg(test)]
mod simulation;

use std::time::Duration;

use crate::lease::record::Lease;
use crate::lease::time::Time;

/// What came of one request.
#[derive(Clone, Debug)]
pub enum Observation {
    Read(Lease),
    /// The write was applied, with this result.
    Written(Lease),
    Deleted,
    /// The Lease does not exist.
    Gone,
    /// The write was certainly not applied: its condition failed, or it was denied.
    Rejected(String),
    /// No usable answer. A write may have been applied all the same.
    Failed(String),
}

/// When a request was made and answered, on the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub began: Duration,
    pub ended: Duration,
    /// The server's time at `began`, which is what a write carries.
    pub server_time: Time,
}
