//! All that is known about some elections, from a cluster or from saved files.
//!
//! `--save` stores the fields that are not skipped here, so they may be added to and never renamed.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::facts::case::Case;
use crate::facts::pod_logs::PodLogs;
use crate::facts::query::Found;
use crate::facts::timings::ConfigMaps;
use crate::model::election::inventory::Inventory;
use crate::model::flow_schema::FlowSchemas;
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::legacy_lock::LegacyLock;
use crate::model::need::{Missing, Need};
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};
use crate::model::time::{Seconds, Time};
use crate::model::workload::WorkloadId;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    #[serde(skip)]
    pub leases: Vec<Observed>,
    #[serde(skip)]
    pub inventory: Rc<Inventory>,
    #[serde(skip)]
    pub logs: PodLogs,
    /// By the API server's clock.
    pub now: Time,
    /// How long the Leases were watched.
    pub watched_for: Seconds,
    /// Consistent reads of one Lease, which go to etcd.
    pub reads: Vec<Probe>,
    /// Reads of `/version`, which do not.
    pub versions: Vec<Probe>,
    /// Seconds by which this machine's clock is ahead of the server's.
    pub local_skew: i64,
    pub webhooks: Vec<Webhook>,
    pub config_maps: ConfigMaps,
    pub flow_schemas: FlowSchemas,
    pub leader_for_life_locks: Vec<LeaderForLifeLock>,
    pub terminating_namespaces: BTreeSet<String>,
    /// Where a candidate wants to create its Lease, and which do not exist.
    pub missing_namespaces: BTreeSet<String>,
    pub nodes_without_lease: Vec<NodeWithoutLease>,
    pub workloads_without_lease: Vec<WorkloadWithoutLease>,
    /// What was needed and could not be read, or not all of it.
    pub missing: Vec<Missing>,
}

/// A Lease, with what was seen of it beyond one read.
#[derive(Clone)]
pub struct Observed {
    pub judged: Judged,
    /// Nobody asked about it. It is here to show a cause that it shares with one of the others.
    pub is_context: bool,
    pub watched: WhileWatched,
    pub asked: Asked,
    pub legacy_locks: Vec<LegacyLock>,
    pub lease_candidates: Vec<LeaseCandidate>,
}

/// What a watch showed of one Lease.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WhileWatched {
    pub longest_gap: Option<Seconds>,
    /// The usual time between two renewals.
    pub interval: Option<Seconds>,
    /// When each renewal that was well overdue arrived.
    pub delays: Vec<Time>,
    /// The changes of leader, without those that a release caused.
    pub handovers: usize,
    pub early_takeover: Option<Takeover>,
}

/// What the server was asked about one Lease. `None` is a question that was not asked, or got no answer.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Asked {
    pub missing_rights: Option<MissingRights>,
    pub next_write: Option<NextWrite>,
    pub dry_run: Option<DryRun>,
}

/// One holder took a Lease straight from another, before it had expired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Takeover {
    pub from: String,
    pub by: String,
    /// At most this many seconds after the last renewal.
    pub after: i64,
}

/// What happened to a Lease after its holder had been looked up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NextWrite {
    Renewed,
    TakenEarly(Takeover),
    /// It was taken, freed or deleted, so the holder in question is no concern.
    Replaced,
    NotSeen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DryRun {
    Accepted(Seconds),
    /// With the server's words.
    Denied(String),
    TimedOut(Seconds),
}

/// What a ServiceAccount may not do to Leases. With no verbs, it may do all that an election needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingRights {
    pub service_account: Key,
    pub namespace: String,
    /// It is `None` when the Lease does not exist and nothing gives its name.
    pub lease: Option<String>,
    pub verbs: Vec<Verb>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Get,
    Create,
    Update,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    pub took: Seconds,
    pub failure: Option<String>,
    /// The HTTP status of a failure that the server answered with.
    pub status: Option<u16>,
}

/// An admission webhook that sees Lease updates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    /// As kubectl names it: `kind/name`.
    pub configuration: String,
    /// A write fails when the webhook cannot be reached.
    pub fails_closed: bool,
    /// It has `matchConditions` that were not evaluated, and may leave any Lease out.
    #[serde(default)]
    pub has_conditions: bool,
    /// How long the API server waits for it.
    pub timeout_seconds: i32,
    /// The Leases that its selectors leave out.
    pub spared: BTreeSet<Key>,
}

/// A ConfigMap that makes its owner Pod the leader for as long as that Pod exists, and whose owner cannot lead.
#[derive(Serialize, Deserialize)]
pub struct LeaderForLifeLock {
    pub key: Key,
    pub owner: Key,
    pub state: OwnerState,
    pub workload: Option<WorkloadId>,
}

#[derive(Serialize, Deserialize)]
pub enum OwnerState {
    /// It is on a Node that is not Ready.
    Stranded,
    Gone,
    /// With the kubelet's word for how.
    Ended(String),
}

#[derive(Serialize, Deserialize)]
pub struct NodeWithoutLease {
    pub name: String,
    /// In seconds, if it is known.
    pub age: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadWithoutLease {
    pub workload: WorkloadId,
    /// The Lease that its log or its Roles name, if they name one.
    pub expected: Option<Key>,
    /// The user asked for its Lease, and so is owed an answer even if nothing is wrong.
    pub is_named: bool,
    pub missing_rights: Option<MissingRights>,
}

impl Facts {
    pub fn of(leases: impl IntoIterator<Item = Judged>) -> Self {
        let leases: Vec<Observed> = leases.into_iter().map(Observed::from).collect();
        let times = leases.iter().map(|it| it.judged.verdict.observed);
        Self {
            now: times.max().unwrap_or_default(),
            leases,
            ..Self::default()
        }
    }

    /// Starts from what a query found, so that none of it is read again.
    pub fn found(found: &Found) -> Self {
        let misses = found.misses.iter().map(|(key, _)| key);
        let nodes = misses.filter(|key| key.namespace == NODE_LEASE_NAMESPACE);
        let node = |key: &Key| NodeWithoutLease {
            name: key.name.clone(),
            age: None,
        };
        Self {
            inventory: found.inventory.clone(),
            workloads_without_lease: found.without_lease.clone(),
            nodes_without_lease: nodes.map(node).collect(),
            ..Self::of(found.leases.iter().cloned())
        }
    }

    /// The same for only some of its Leases.
    pub fn about(found: &Found, leases: &[&Judged]) -> Self {
        Self {
            inventory: found.inventory.clone(),
            ..Self::of(leases.iter().copied().cloned())
        }
    }

    pub fn cases(&self) -> Vec<Case<'_>> {
        Case::all(&self.leases, &self.inventory)
    }

    /// The Leases that the user asked about.
    pub fn in_question(&self) -> impl Iterator<Item = &Observed> {
        self.leases.iter().filter(|observed| !observed.is_context)
    }

    pub fn note_missing(&mut self, need: Need, gap: Gap) {
        let missing = Missing { need, gap };
        if !self.missing.contains(&missing) {
            self.missing.push(missing);
        }
    }

    /// Why a fact is missing, in whole or in part. A failure comes before any other reason.
    pub fn gap(&self, need: Need) -> Option<&Gap> {
        let gaps = self.missing.iter().filter(|it| it.need == need);
        gaps.map(|it| &it.gap).min_by_key(|gap| !gap.is_failure())
    }

    /// The first fact that is missing because a request failed. No answer is then complete.
    pub fn failure(&self) -> Option<&Missing> {
        self.missing.iter().find(|missing| missing.gap.is_failure())
    }
}

impl From<Judged> for Observed {
    fn from(judged: Judged) -> Self {
        Self {
            judged,
            is_context: false,
            watched: WhileWatched::default(),
            asked: Asked::default(),
            legacy_locks: Vec::new(),
            lease_candidates: Vec::new(),
        }
    }
}

impl Observed {
    pub fn as_context(judged: Judged) -> Self {
        Self {
            is_context: true,
            ..judged.into()
        }
    }

    pub fn key(&self) -> &Key {
        &self.judged.lease.key
    }
}
