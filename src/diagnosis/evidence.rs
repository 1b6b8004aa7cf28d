//! What the checks have to go on.

use std::collections::HashSet;
use std::rc::Rc;

use crate::diagnosis::finding::{Check, Finding, Severity};
use crate::diagnosis::problem::{MissingRights, Problem};
use crate::diagnosis::remedy::Remedy;
use crate::diagnosis::skipped::{SkipReason, Skipped};
use crate::model::clue::Clue;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::holder::Holder;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::release_record::ReleaseRecord;
use crate::model::systems::system::Type;
use crate::model::time::Seconds;
use crate::model::time::{DAY, MINUTE, Time};
use crate::model::verdict::{SKEW_TOLERANCE, State};
use crate::model::workload::Workload;

pub const NODE_LEASE_NAMESPACE: &str = "kube-node-lease";

/// How long before a handover the Pods of the rollout that caused it may have started.
const ROLLOUT_LEAD: i64 = 5 * MINUTE;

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
    pub list_failure: Option<String>,
    pub webhooks: Vec<Webhook>,
    pub inventory: Rc<Inventory>,
    pub leader_for_life_locks: Vec<LeaderForLifeLock>,
    pub terminating_namespaces: HashSet<String>,
    pub nodes_without_lease: Vec<NodeWithoutLease>,
    /// The workloads that the user named, and that have no Lease.
    pub workloads_without_lease: Vec<WorkloadWithoutLease>,
    /// Seconds by which this machine's clock is ahead of the server's.
    pub local_skew: i64,
    pub skipped: Vec<Skipped>,
}

/// A Lease, with what was seen of it beyond one read.
pub struct Observed {
    pub judged: Judged,
    pub longest_gap: Option<Seconds>,
    /// When each renewal that was well overdue arrived.
    pub delays: Vec<Time>,
    /// The changes of leader while it was watched, without those that a release caused.
    pub handovers: usize,
    /// The same for the last hour, going by Events.
    pub elections: usize,
    /// Its holder renewed it after the holder's Pod or Node had been looked up.
    pub renewed_after_lookup: bool,
    pub missing_rights: Option<MissingRights>,
    /// When each Pod started that joined this election as a replacement. It is empty if any Pod has restarted.
    pub new_pods: Vec<Time>,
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

/// A ConfigMap that makes its owner Pod the leader for as long as that Pod exists.
pub struct LeaderForLifeLock {
    pub key: Key,
    pub owner: Key,
    pub holder: Holder,
}

pub struct NodeWithoutLease {
    pub name: String,
    /// In seconds, if it is known.
    pub age: Option<i64>,
}

pub struct WorkloadWithoutLease {
    pub workload: Workload,
    pub observed: Time,
    /// The Lease that its Roles name, if they name one.
    pub expected: Option<Key>,
    pub missing_rights: Option<MissingRights>,
}

impl Evidence {
    pub fn of(leases: impl IntoIterator<Item = Judged>) -> Self {
        Self {
            leases: leases.into_iter().map(Observed::from).collect(),
            ..Self::default()
        }
    }

    pub fn skip(&mut self, checks: &[Check], reason: &SkipReason) {
        for check in checks {
            let skipped = Skipped {
                check: *check,
                reason: reason.clone(),
            };
            if !self.skipped.contains(&skipped) {
                self.skipped.push(skipped);
            }
        }
    }

    /// Takes the Pods, Nodes and workloads that were looked up for these Leases.
    pub fn set_inventory(&mut self, inventory: Rc<Inventory>) {
        for observed in &mut self.leases {
            observed.note_new_pods(&inventory);
        }
        self.inventory = inventory;
    }

    pub fn election(&self, observed: &Observed) -> Election<'_> {
        Election::of(&observed.judged, &self.inventory)
    }
}

impl From<Judged> for Observed {
    fn from(judged: Judged) -> Self {
        Self {
            judged,
            longest_gap: None,
            delays: Vec::new(),
            handovers: 0,
            elections: 0,
            renewed_after_lookup: false,
            missing_rights: None,
            new_pods: Vec::new(),
        }
    }
}

impl Observed {
    pub fn key(&self) -> Key {
        self.judged.lease.key.clone()
    }

    pub fn finding(&self, severity: Severity, problem: Problem, remedies: Vec<Remedy>) -> Finding {
        Finding {
            severity,
            leases: vec![self.key()],
            problem,
            remedies,
            cause: None,
        }
    }

    pub fn is_election(&self) -> bool {
        self.judged.verdict.kind == Type::Election
    }

    pub fn is_stale(&self) -> bool {
        self.judged.verdict.state == State::Stale
    }

    pub fn is_long_dead(&self) -> bool {
        self.is_stale() && self.judged.verdict.age().is_some_and(|age| age > DAY)
    }

    /// When the present holder took the Lease, by the server's clock.
    pub fn acquired(&self) -> Option<Time> {
        let skew = self.judged.verdict.skew.unwrap_or(0);
        Some(self.judged.lease.spec.acquire_time?.plus(-skew))
    }

    /// How many Pods a rollout started that can account for a handover at `time` or later.
    pub fn new_pods_since(&self, time: Time) -> usize {
        let earliest = time.plus(-ROLLOUT_LEAD);
        self.new_pods
            .iter()
            .filter(|started| **started >= earliest)
            .count()
    }

    /// Equal for Leases that one process holds, which therefore fail together for no wider reason.
    pub fn process(&self) -> (Option<&str>, &str) {
        match Clue::of(&self.judged).filter(Clue::must_be_pod) {
            Some(clue) => (None, clue.name),
            None => (
                self.judged.verdict.system_name(),
                self.judged.lease.holder().unwrap_or_default(),
            ),
        }
    }

    pub fn note_new_pods(&mut self, inventory: &Inventory) {
        if !self.is_election() {
            return;
        }
        let candidates = Election::of(&self.judged, inventory).candidates;
        if candidates
            .iter()
            .any(|candidate| candidate.pod.restarts > 0)
        {
            return;
        }
        let created = self.judged.lease.created;
        self.new_pods = candidates
            .iter()
            .filter_map(|candidate| candidate.pod.started)
            .filter(|started| Some(*started) > created)
            .collect();
    }
}

/// Whether the present holder is the first since a release, which therefore caused this handover.
pub fn follows_release(lease: &Lease) -> bool {
    let Some(record) = ReleaseRecord::of(lease) else {
        return false;
    };
    let before = record.previous["leaseTransitions"].as_i64().unwrap_or(0);
    let transitions = i64::from(lease.spec.lease_transitions.unwrap_or(0));
    if transitions != before {
        return transitions == before + 1;
    }
    // Some electors do not count transitions, so only the time can tell.
    let released: Option<Time> = record.time.parse().ok();
    match (released, lease.spec.acquire_time) {
        (Some(released), Some(acquired)) => {
            (-SKEW_TOLERANCE..MINUTE).contains(&acquired.seconds_since(released))
        }
        _ => false,
    }
}
