//! The plan, the refusals and the results of `failover`.

pub mod plan;
pub mod refusal;
pub mod result;
