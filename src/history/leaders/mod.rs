//! Who led when. Each kind of input gives sightings, and the sightings of one Lease are folded into leaders.

pub mod actor;
pub mod ending;
pub mod from_cluster;
pub mod from_logs;
pub mod from_watch;
pub mod incidents;
pub mod report;
pub mod sighting;
pub mod succession;

#[cfg(test)]
pub mod tests;
