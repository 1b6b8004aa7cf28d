//! Carries out failovers on the release engine. It prints nothing.
//!
//! A caller has [`survey::survey`] plan each Lease, prepares the engine's tasks, asks the user, and gives
//! them to [`mover::move_all`].

pub mod api;
mod eviction;
pub mod mover;
pub mod outcome;
mod steering;
pub mod survey;
mod takeover;
pub mod task;
