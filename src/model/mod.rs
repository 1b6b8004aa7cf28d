//! Leases, the objects around them, and the rules about both. Everything here is a pure function of plain data: no I/O and no clock.

pub mod annotations;
pub mod clue;
pub mod condition;
pub mod election;
pub mod event;
#[cfg(test)]
pub mod examples;
pub mod filter;
pub mod flow_schema;
pub mod gap;
pub mod holder;
pub mod identity;
pub mod judged;
pub mod lease_candidate;
pub mod legacy_lock;
pub mod name;
pub mod need;
pub mod node;
pub mod pod;
pub mod record;
pub mod release_record;
pub mod reservation;
pub mod status;
pub mod systems;
pub mod time;
pub mod timings;
pub mod tracker;
pub mod verdict;
pub mod workload;
pub mod write;
