//! Gathers the evidence for a diagnosis. Nothing here changes the cluster.

pub mod around;
pub mod events;
pub mod legacy;
pub mod logs;
mod namespaces;
pub mod probes;
mod reading;
mod renewals;
mod rights;
pub mod saved;
pub mod watching;
mod webhooks;

pub use crate::facts::evidence::reading::{in_time, skip_reason};
