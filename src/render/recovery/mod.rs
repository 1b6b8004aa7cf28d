//! The plans and outcomes of the commands that write.

pub mod ending;
pub mod plan;
pub mod progress;
mod refusal;
pub mod report;
