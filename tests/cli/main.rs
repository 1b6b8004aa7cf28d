//! The commands, run as a user runs them, against the lab.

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
mod risks;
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

    pub use lab::elector::Campaign;
    pub use lab::namespace::Namespace;
    pub use lab::objects::*;
    pub use lab::processes::{Output, Process, Signal, wait_for};
    pub use lab::proxy::{Fault, Seen};
    pub use lab::renewer::Habit;
    pub use lab::terminal::{CTRL_C, Terminal};
    pub use lab::{Lab, sleep};
}
