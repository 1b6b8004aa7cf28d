//! The API client: the connection, typed reads, the writes and the observer. It prints nothing.

pub mod client;
mod clock;
mod clock_check;
pub mod connection;
pub mod eviction;
pub mod failure;
pub mod follow;
mod lease_candidates;
pub mod leases;
mod legacy_locks;
pub mod notice;
pub mod observer;
mod pod_metadata;
mod protobuf;
pub mod reads;
pub mod request;
pub mod turns;
pub mod watch;
pub mod writes;
