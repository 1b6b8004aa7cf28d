//! One confirmed failover, and what all of a run's failovers share.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::model::record::Key;
use crate::recovery::rules::failover::plan::Move;
use crate::recovery::run::engine::Engine;
use crate::recovery::run::task::{EngineOptions, Task};

/// How often a Lease is read while its leader changes.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct FailoverTask {
    /// Its goal is the move's.
    pub task: Task,
    pub planned: Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailoverEvent {
    Evicted { limit: Duration },
    AwaitingLeader { limit: Duration },
}

pub struct Mover<'a, A> {
    pub api: &'a A,
    pub engine: &'a Engine<'a, A>,
    /// The engine's. Its `follow_up` is zero, because a failover waits for the successor itself.
    pub options: &'a EngineOptions,
    pub timeout: Duration,
    /// The engine's.
    pub cancel: CancellationToken,
    pub on_event: &'a dyn Fn(&FailoverTask, FailoverEvent),
}

impl FailoverTask {
    pub fn key(&self) -> &Key {
        &self.task.judged.lease.key
    }
}
