//! Frees and moves Leases without making a second leader.
//!
//! `release`, `failover` and `prune` take the same steps. [`plan`] says how each holder is stopped and what
//! follows, unless one of the [`objections`] stands. The [`engine`] runs the plans, and [`outcome`] turns what it
//! saw into a result. A Lease is freed only once its holder has stopped, and only silence or an [`exit`] shows that.

pub mod diagnosed;
pub mod engine;
pub mod exit;
pub mod lengths;
pub mod objections;
pub mod options;
pub mod outcome;
pub mod plan;
pub mod prune;
#[cfg(test)]
mod simulation;
pub mod successor;
pub mod undo;
pub mod wait;
