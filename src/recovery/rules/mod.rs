//! When a Lease may be freed, and with which writes. Only silence and an exit show that a holder has stopped.

pub mod change;
pub mod exit;
pub mod failover;
pub mod fence;
pub mod goal;
pub mod leftover;
pub mod lengths;
pub mod observation;
pub mod plan;
pub mod safety_wait;
pub mod undo;
pub mod update;
