//! The one kind of plan: how a Lease's holder is stopped, and what follows.

pub mod prepare;
pub mod refusal;
pub mod stop;
#[cfg(test)]
mod tests;
pub mod words;

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::model::gap::Gap;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::legacy_lock::LegacyLock;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::Time;
use crate::model::verdict::State;
use crate::recovery::exit::{is_held_elsewhere, without_guess};
use crate::recovery::lengths::duration_of;
use crate::recovery::options::Options;
use crate::recovery::outcome::Ending;
use crate::recovery::successor::Move;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The Lease as the user saw it. Its holder has a Pod only if that is certain.
    pub judged: Judged,
    /// The whole Lease, for the record and the backup.
    pub object: Value,
    /// It was read no later than this.
    pub read_at: Instant,
    /// It was asked for by its exact name, so that not acting on it is an error.
    pub is_exact: bool,
    pub stop: Stop,
    /// A holder that renews during the wait is fenced.
    pub fences_if_renewed: bool,
    pub then: Then,
    /// The lease duration that the fence and the safety wait go by.
    pub duration: Duration,
    pub legacy_locks: Vec<LegacyLock>,
    /// When the holder's container exited, if that shortened the wait.
    pub exit_on_record: Option<Time>,
    /// What the user should know before confirming.
    pub cautions: Vec<String>,
    pub unchecked: Vec<Unchecked>,
}

/// How the holder is stopped. The order is that of caution, so the safer of two is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// It is known to have stopped.
    AtOnce,
    /// It is not, although it may still be acting.
    Unfenced,
    /// Its times are old, and one look for a renewal rules out a slow clock. Time at the prompt counts.
    ShortWait(Duration),
    SafetyWait(Duration),
    Fence,
    /// If no exit follows, the safety wait does, and then a fence if the holder still renews.
    Evict,
}

/// What the last write does.
#[derive(Clone, Debug, PartialEq)]
pub enum Then {
    Free,
    Delete,
    HandOver(Move),
}

/// A look-up that was forbidden or failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Unchecked {
    /// Follows "no permission to" or "cannot".
    pub what: String,
    pub gap: Gap,
}

/// The plans of one run.
#[derive(Default)]
pub struct Plans {
    pub active: Vec<Plan>,
    /// Those that ended before anything was written.
    pub ended: Vec<(Plan, Ending)>,
}

impl Plan {
    /// The first draft, which [`prepare`] completes. `judged` must have been read whole.
    pub fn new(judged: Judged, is_exact: bool, options: &Options) -> Self {
        Self {
            object: judged.value().unwrap_or_default(),
            read_at: Instant::now(),
            is_exact,
            stop: Stop::AtOnce,
            fences_if_renewed: false,
            then: if options.delete {
                Then::Delete
            } else {
                Then::Free
            },
            duration: duration_of(&judged.verdict),
            legacy_locks: Vec::new(),
            exit_on_record: None,
            cautions: Vec::new(),
            unchecked: Vec::new(),
            judged: without_guess(judged),
        }
    }

    pub fn key(&self) -> &Key {
        &self.judged.lease.key
    }

    pub fn deletes(&self) -> bool {
        self.then == Then::Delete
    }

    pub fn hand_over(&self) -> Option<&Move> {
        match &self.then {
            Then::HandOver(planned) => Some(planned),
            Then::Free | Then::Delete => None,
        }
    }

    pub fn evicted_pod(&self) -> Option<&Pod> {
        self.judged.pod().filter(|_| self.stop == Stop::Evict)
    }

    /// Whether its holder was renewing it when it was read.
    pub fn is_renewed(&self) -> bool {
        self.judged.verdict.state == State::Held
    }

    /// Whether it is meant to stop a process that is running.
    pub fn stops_process(&self) -> bool {
        match self.stop {
            Stop::Fence | Stop::Evict => true,
            Stop::Unfenced => self.is_renewed(),
            Stop::AtOnce | Stop::ShortWait(_) | Stop::SafetyWait(_) => false,
        }
    }

    /// Whether the holder has a Pod whose exit would show that it has stopped.
    pub fn watches_exit(&self) -> bool {
        can_see_exit(&self.judged)
    }
}

fn can_see_exit(judged: &Judged) -> bool {
    judged.holder_status() != Some(HolderStatus::NodeNotReady)
        && judged
            .pod()
            .is_some_and(|pod| !is_held_elsewhere(pod, judged))
}

impl Stop {
    /// How long the Lease is only watched.
    pub fn wait(self) -> Option<Duration> {
        match self {
            Self::ShortWait(length) | Self::SafetyWait(length) => Some(length),
            _ => None,
        }
    }
}

impl Unchecked {
    pub fn new(what: impl Into<String>, gap: impl Into<Gap>) -> Self {
        Self {
            what: what.into(),
            gap: gap.into(),
        }
    }
}

impl std::fmt::Display for Unchecked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.gap {
            Gap::Forbidden => write!(f, "no permission to {}", self.what),
            gap => write!(f, "cannot {}: {}", self.what, gap.briefly()),
        }
    }
}

impl Plans {
    /// Ends each active plan whose result is an error. The results are in the order of the plans.
    pub fn settle(&mut self, results: Vec<Result<(), Ending>>) {
        for (plan, result) in std::mem::take(&mut self.active).into_iter().zip(results) {
            match result {
                Ok(()) => self.active.push(plan),
                Err(ending) => self.ended.push((plan, ending)),
            }
        }
    }
}
