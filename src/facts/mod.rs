//! Leases and all that is around them, from a cluster or from saved files. It prints nothing.

pub mod awaited;
mod by_target;
pub mod campaign;
pub mod case;
pub mod errors;
pub mod fleet;
pub mod history;
pub mod in_cluster;
mod in_dump;
pub mod load;
pub mod lookup;
mod misses;
pub mod object_names;
pub mod pod_logs;
pub mod query;
pub mod related;
pub mod save;
pub mod slack;
mod source;
pub mod store;
pub mod timings;
pub mod watch;
pub mod watched;

pub use crate::facts::source::{Source, Store};
