//! The rules. One that is about a single Lease gives one finding for it, and `merge` joins those that are alike.

pub mod api;
pub mod clock;
pub mod flapping;
pub mod heartbeat;
pub mod leaderless;
pub mod locks;
pub mod missing;
pub mod renewing;
pub mod silent;
pub mod stall;
pub mod webhook;
