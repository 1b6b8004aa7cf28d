//! The engine that carries a plan out. It prints nothing.
//!
//! A caller has [`prepare::prepare`] turn jobs into tasks, asks the user, and gives the tasks to an
//! [`engine::Engine`].

pub mod api;
mod attempt;
pub mod claims;
pub mod engine;
pub mod exit_watch;
pub mod failover;
mod fencing;
mod lock_client;
mod lookout;
pub mod outcome;
mod pod_feed;
pub mod prepare;
mod shared;
pub mod stopped;
mod successor;
pub mod task;
pub mod undo;
mod waiting;
