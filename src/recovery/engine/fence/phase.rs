//! Where a fence is in its course.

use std::time::Duration;

use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing is written yet. Two readings of the holder's time give its renewal interval.
    Measuring {
        first: Option<(Option<Time>, Duration)>,
    },
    /// The write that puts the fence up was sent, and has not been seen on the Lease.
    Raising(WriteState),
    /// The fence is up, and is renewed until its length has passed or the holder has exited.
    Holding { since: Duration },
    /// The last write was sent. If that fails, the fence is renewed and it is sent again.
    Finishing { since: Duration, reply: WriteState },
    /// Something renews the Lease whoever holds it, so the old holder is being put back.
    Restoring,
}

/// What is known of a write that has not been seen on the Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteState {
    Awaited,
    Rejected,
    /// The write may have been applied, or may yet be.
    Lost {
        at: Duration,
    },
}

#[derive(Default)]
pub struct Setbacks {
    /// The holder renewed between the last read and the first write.
    pub overtaken: u8,
    pub returns: u8,
    pub restarts: u8,
    pub finishes: u8,
    pub restores: u8,
    /// The time written by a renewal that was not the fence's own.
    pub foreign_renewal: Option<Option<Time>>,
}
