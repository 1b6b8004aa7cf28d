//! The plans and outcomes of the commands that write.

pub mod plan;
