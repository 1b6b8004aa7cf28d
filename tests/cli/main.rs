//! The commands, run as a user runs them, against the lab.

#[path = "../lab/mod.rs"]
mod lab;

mod bulk;
mod bundles;
mod completion;
mod connection;
mod contexts;
mod describe;
mod docs;
mod doctor;
mod dumps;
mod errors;
mod failing_reads;
mod failing_writes;
mod failover;
mod fence;
mod harness;
mod history;
mod holders;
mod krew;
mod legacy_locks;
mod list;
mod live;
mod logins;
mod manifests;
mod metrics;
mod outages;
mod promises;
mod prompt;
mod prune;
mod release;
mod snapshots;
mod systems;
mod templates;
mod timeline;
mod undo;
mod wait;
mod watch;
mod workloads;

/// What nearly every test needs.
mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::lab::elector::Campaign;
    pub use crate::lab::namespace::Namespace;
    pub use crate::lab::objects::*;
    pub use crate::lab::processes::{Output, Process, Signal, wait_for};
    pub use crate::lab::proxy::{Fault, Seen};
    pub use crate::lab::renewer::Habit;
    pub use crate::lab::terminal::{CTRL_C, Terminal};
    pub use crate::lab::{Lab, sleep};
}
