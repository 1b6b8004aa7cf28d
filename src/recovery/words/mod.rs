//! The plans and outcomes of the commands that write.

pub mod ending;
pub mod failover;
pub mod plan;
pub mod progress;
pub mod prune;
mod refusal;
pub mod report;
pub mod undo;
pub mod wait;
