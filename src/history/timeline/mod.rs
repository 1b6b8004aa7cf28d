//! The events of many logs, in one order.

pub mod entry;
pub mod incidents;
mod merge;
mod repeats;
pub mod stalls;

pub use crate::history::timeline::merge::{LeaseTimeline, Timeline, assume_lease, present_cause};

#[cfg(test)]
pub mod tests;
