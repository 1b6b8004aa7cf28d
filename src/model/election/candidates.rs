//! An election: the workload that competes for a Lease, and its Pods.

use crate::model::clue::Clue;
use crate::model::election::holder::{in_pod, pods_with_identity, siblings};
use crate::model::election::inventory::Inventory;
use crate::model::election::workload;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::workload::Workload;

pub struct Election<'a> {
    pub workload: Option<Workload>,
    /// The holder comes first, and the rest by name. With no workload, they are the Pods that are named like it.
    pub candidates: Vec<Candidate<'a>>,
    /// False if something was not looked at, so that a workload or a candidate may exist that is not here.
    pub is_complete: bool,
}

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub pod: &'a Pod,
    pub status: HolderStatus,
    /// The holder's identity names this Pod. If it names several that run, all of them lead.
    pub has_identity: bool,
}

impl<'a> Election<'a> {
    pub fn of(judged: &Judged, inventory: &'a Inventory) -> Self {
        let saved = || judged.workload.as_deref().cloned();
        let workload = workload::find(judged, inventory).or_else(saved);
        let holders = match Clue::of(judged) {
            Some(clue) => pods_with_identity(judged, &clue, inventory),
            None => Vec::new(),
        };
        let (others, is_complete) = match &workload {
            Some(workload) => (
                inventory.pods_of(&workload.id).collect(),
                inventory.has_all_pods_of(&workload.id),
            ),
            None => (
                siblings(judged, inventory),
                inventory.listed.contains(&judged.lease.key.namespace)
                    && inventory.unseen.is_empty(),
            ),
        };
        Self {
            workload,
            candidates: candidates(&holders, others, inventory),
            is_complete,
        }
    }

    /// For a workload that has no Lease.
    pub fn of_workload(workload: &Workload, inventory: &'a Inventory) -> Self {
        Self {
            workload: Some(workload.clone()),
            candidates: candidates(&[], inventory.pods_of(&workload.id).collect(), inventory),
            is_complete: inventory.has_all_pods_of(&workload.id),
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.candidates.iter().filter(|it| it.has_identity)
    }

    /// The candidates that have not ended and are not being deleted.
    pub fn live(&self) -> Vec<Candidate<'a>> {
        let is_live = |it: &&Candidate| !it.pod.finished && !it.pod.terminating;
        self.candidates.iter().filter(is_live).copied().collect()
    }

    /// The candidates that are ready to take over.
    pub fn standbys(&self) -> impl Iterator<Item = &Candidate<'a>> {
        let is_standby = |it: &&Candidate| !it.has_identity && it.status == HolderStatus::Running;
        self.candidates.iter().filter(is_standby)
    }
}

fn candidates<'a>(
    holders: &[&'a Pod],
    mut others: Vec<&'a Pod>,
    inventory: &Inventory,
) -> Vec<Candidate<'a>> {
    // A Pod that has ended for good will never compete again.
    others.retain(|pod| !pod.finished && holders.iter().all(|holder| holder.key != pod.key));
    others.sort_by_key(|pod| &pod.key);
    let candidate = |pod: &'a Pod, has_identity| Candidate {
        pod,
        status: in_pod(pod, inventory).status,
        has_identity,
    };
    let holders = holders.iter().map(|pod| candidate(pod, true));
    holders
        .chain(others.into_iter().map(|pod| candidate(pod, false)))
        .collect()
}
