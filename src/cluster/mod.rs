//! The API client: the connection, typed reads, the writes and the observer. It prints nothing.

pub mod client;
mod clock;
pub mod connection;
pub mod failure;
pub mod lease_watch;
pub mod leases;
pub mod notice;
pub mod observer;
mod protobuf;
pub mod reads;
pub mod request;
pub mod writes;
