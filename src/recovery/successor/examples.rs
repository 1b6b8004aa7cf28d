//! An election to plan failovers of, for the rules' tests.

use std::collections::{HashMap, HashSet};

use crate::model::election::candidates::{Candidate, Election};
use crate::model::examples::{UUID, judged, lease, pod};
use crate::model::holder::{Holder, HolderStatus};
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::workload::WorkloadId;
use crate::recovery::options::Options;
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::successor::{Move, Situation, plan_move};

pub const PODS: [&str; 3] = [
    "web-7d9f8b6c5d-bbbbb",
    "web-7d9f8b6c5d-ccccc",
    "web-7d9f8b6c5d-ddddd",
];

pub fn identity(name: &str) -> String {
    format!("{name}_{UUID}")
}

/// A Deployment with one of [`PODS`] on each of `node-0` to `node-2`. The first leads.
pub struct ExampleElection {
    pub lease: Lease,
    pub pods: Vec<(Pod, HolderStatus)>,
    pub nodes: HashMap<String, Node>,
    pub leaving: HashSet<Key>,
    pub lease_candidates: Vec<LeaseCandidate>,
    pub is_complete: bool,
    pub may_evict: bool,
    pub has_legacy_lock: bool,
    pub has_policy: bool,
    pub options: Options,
}

impl ExampleElection {
    pub fn new() -> Self {
        let node = |index| format!("node-{index}");
        let replica = |index: usize| Pod {
            workload: Some(WorkloadId::new("Deployment", "apps", "web")),
            ..pod(&format!("apps/{}", PODS[index]), &node(index))
        };
        let healthy = |index| Node {
            name: node(index),
            is_ready: true,
            ..Node::default()
        };
        Self {
            lease: lease(&identity(PODS[0]), 15, 1),
            pods: (0..3)
                .map(|it| (replica(it), HolderStatus::Running))
                .collect(),
            nodes: (0..3).map(|index| (node(index), healthy(index))).collect(),
            leaving: HashSet::new(),
            lease_candidates: Vec::new(),
            is_complete: true,
            may_evict: true,
            has_legacy_lock: false,
            has_policy: true,
            options: Options::default(),
        }
    }

    pub fn hold_as(&mut self, holder: &str) {
        self.lease.spec.holder_identity = Some(holder.to_owned());
    }

    pub fn own_by(&mut self, kind: &str) {
        for (pod, _) in &mut self.pods {
            pod.workload = Some(WorkloadId::new(kind, "apps", "web"));
        }
    }

    /// With no Pods, the holder is a process on `node-0`.
    pub fn judged(&self) -> Judged {
        let leader = self.pods.first();
        let holder = Holder {
            pod: leader.map(|(pod, _)| pod.clone().into()),
            node: Some("node-0".into()),
            ..Holder::new(leader.map_or(HolderStatus::NodeReady, |(_, status)| *status))
        };
        Judged {
            holder: Some(holder.into()),
            ..judged(self.lease.clone())
        }
    }

    pub fn plan(&self) -> Result<Move, Refusal> {
        let candidates = self.pods.iter().enumerate();
        let candidates = candidates.map(|(index, (pod, status))| Candidate {
            pod,
            status: *status,
            has_identity: index == 0,
        });
        let situation = Situation {
            judged: &self.judged(),
            election: Election {
                workload: None,
                candidates: candidates.collect(),
                is_complete: self.is_complete,
            },
            nodes: &self.nodes,
            leaving: &self.leaving,
            other_servers: &[],
            lease_candidates: self.lease_candidates.clone(),
            may_evict: self.may_evict,
            has_legacy_lock: self.has_legacy_lock,
            has_policy: self.has_policy,
        };
        plan_move(&situation, &self.options)
    }
}
