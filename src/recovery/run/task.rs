//! What the engine is asked to do.

use std::time::Duration;

use serde_json::Value;

use crate::model::judged::Judged;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::time::Time;
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::plan::{Method, Plan, ReleaseOptions, plan_for_live};

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    pub release: ReleaseOptions,
    pub dry_run: DryRun,
    /// For the record on the Lease, and its Event.
    pub reason: Option<String>,
    /// How long to wait for a successor. `None` is for leftovers: they get no Event and no such wait,
    /// and their legacy locks are left alone.
    pub follow_up: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DryRun {
    #[default]
    None,
    Client,
    /// The server checks the first write, admission included, and stores nothing.
    Server,
}

#[derive(Clone)]
pub struct Job {
    pub judged: Judged,
    pub plan: Plan,
    pub goal: Goal,
    /// It was asked for by its exact name, so that not freeing it is an error.
    pub exact: bool,
}

/// A job that will be acted on, with all that the user is shown before confirming it.
#[derive(Clone)]
pub struct Task {
    pub judged: Judged,
    /// The whole Lease, for the record and the backup.
    pub object: Value,
    pub method: Method,
    pub goal: Goal,
    pub exact: bool,
    /// The lease duration that the fence and the safety wait go by.
    pub duration: Duration,
    pub legacy_locks: Vec<LegacyLock>,
    /// The kinds of legacy lock that the user has no permission to look for.
    pub unseen: Vec<LegacyLockKind>,
    /// The holder has a Pod whose exit would end a fence early.
    pub watches_exit: bool,
    /// When the holder's container exited, if that shortened the safety wait.
    pub exit_on_record: Option<Time>,
}

impl Task {
    /// Whether a holder that renews during the safety wait is fenced. Another run's fence never is.
    pub fn fences_if_renewed(&self, options: &ReleaseOptions) -> bool {
        matches!(self.method, Method::SafetyWait(_))
            && options.fences_if_renewed
            && !self.judged.lease.is_fence()
            && plan_for_live(self.duration, options) == Plan::Act(Method::Fence)
    }
}
