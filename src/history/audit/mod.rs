//! Audit logs: the API server's record of every write to a Lease.

mod glance;
pub mod reader;
pub mod request;
mod runs;

#[cfg(test)]
mod tests;
