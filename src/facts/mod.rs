//! Leases and all that is around them, from a cluster or from saved files. It prints nothing.

pub mod awaited;
mod by_target;
pub mod describe;
pub mod diagnose;
pub mod errors;
pub mod evidence;
pub mod fleet;
pub mod history;
pub mod in_cluster;
mod in_dump;
pub mod lookup;
mod misses;
pub mod monitor;
pub mod object_names;
pub mod pod_logs;
pub mod query;
pub mod related;
pub mod slack;
mod store;
pub mod watched;

pub use crate::facts::store::{Source, Store};
