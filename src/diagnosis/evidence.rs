//! What `doctor` has to go on.

use std::collections::{HashMap, HashSet};

use crate::diagnosis::Skipped;
use crate::election::inventory::Inventory;
use crate::lease::clue::Clue;
use crate::lease::holder::Holder;
use crate::lease::judged::Judged;
use crate::lease::record::Key;
use crate::lease::time::Time;
use crate::lease::tracker::Seconds;
use crate::lease::verdict::State;

#[derive(Default)]
pub struct Evidence {
    pub leases: Vec<Observed>,
    /// How long the Leases were watched.
    pub watched_for: Seconds,
    /// Consistent reads of one Lease, which go to etcd.
    pub reads: Vec<Probe>,
    /// Reads of `/version`, which do not.
    pub versions: Vec<Probe>,
    /// Why no list of Leases was completed, if none was.
    pub unlisted: Option<String>,
    /// How often Events say that each Lease got a leader in the last hour.
    pub elections: HashMap<Key, i64>,
    pub webhooks: Vec<Webhook>,
    /// Holds the Pods that may be waiting for a dead holder's Lease.
    pub candidates: std::rc::Rc<Inventory>,
    pub leader_for_life_locks: Vec<LeaderForLifeLock>,
    /// Seconds by which this machine's clock is ahead of the server's.
    pub local_skew: i64,
    pub skipped: Vec<Skipped>,
}

pub struct Observed {
    pub judged: Judged,
    pub longest_gap: Option<Seconds>,
    /// When each renewal that was well overdue arrived.
    pub delays: Vec<Time>,
    pub handovers: usize,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub took: Seconds,
    pub failure: Option<String>,
}

/// An admission webhook that sees Lease updates.
#[derive(Clone, Debug)]
pub struct Webhook {
    pub name: String,
    /// As kubectl names it: `kind/name`.
    pub configuration: String,
    /// A write fails when the webhook cannot be reached.
    pub fails_closed: bool,
    /// The Leases that its selectors leave out.
    pub spared: HashSet<Key>,
}

/// A leader-for-life ConfigMap.
pub struct LeaderForLifeLock {
    pub key: Key,
    pub pod: String,
    pub holder: Holder,
}

impl From<Judged> for Observed {
    fn from(judged: Judged) -> Self {
        Self {
            judged,
            longest_gap: None,
            delays: Vec::new(),
            handovers: 0,
        }
    }
}

impl Observed {
    pub fn key(&self) -> Key {
        self.judged.lease.key.clone()
    }

    pub fn is_stale(&self) -> bool {
        self.judged.verdict.state == State::Stale
    }

    /// Equal for Leases that one process holds, which therefore fail together for no wider reason.
    pub fn process(&self) -> (Option<&str>, &str) {
        let pod = Clue::of(&self.judged)
            .filter(Clue::must_be_pod)
            .map(|clue| clue.name);
        (
            self.judged.verdict.system_name().filter(|_| pod.is_none()),
            pod.or(self.judged.lease.holder()).unwrap_or_default(),
        )
    }
}
