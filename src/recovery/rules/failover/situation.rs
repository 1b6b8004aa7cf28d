//! What a failover is planned from.

use std::collections::{HashMap, HashSet};

use crate::model::election::candidates::Election;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::record::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FailoverMethod {
    /// Evict the leader's Pod, and clear the Lease once the Pod has exited.
    Evict,
    /// Displace the leader as `release --force` does.
    Fence,
}

#[derive(Clone, Debug, Default)]
pub struct FailoverOptions {
    /// The name of the Pod or Node that must lead next.
    pub to: Option<String>,
    /// The Node that leadership must leave.
    pub node: Option<String>,
    /// `None` leaves the choice to the rules.
    pub method: Option<FailoverMethod>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeCondition {
    pub is_ready: bool,
    pub is_cordoned: bool,
}

/// What the API server said to a dry run of the eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvictionCheck {
    Allowed,
    Forbidden,
    /// A disruption budget or a webhook denied it, in these words.
    Denied(String),
}

pub struct Situation<'a> {
    pub judged: &'a Judged,
    pub election: Election<'a>,
    /// A Node that is missing here does not exist, or could not be read.
    pub nodes: &'a HashMap<String, NodeCondition>,
    /// The Pods that this run moves any leadership away from. None of them can be a successor.
    pub leaving: &'a HashSet<Key>,
    /// The Leases that the leader's Pod holds and that were not selected.
    pub other_leases: Vec<&'a Judged>,
    /// These exist only under coordinated election.
    pub lease_candidates: Vec<LeaseCandidate>,
    pub eviction: EvictionCheck,
    /// Whether the admission policy enforces a reservation on this Lease.
    pub has_policy: bool,
}

impl Situation<'_> {
    pub fn holder(&self) -> &str {
        self.judged.lease.holder().unwrap_or_default()
    }

    pub fn node(&self, name: Option<&str>) -> Option<NodeCondition> {
        self.nodes.get(name?).copied()
    }
}
