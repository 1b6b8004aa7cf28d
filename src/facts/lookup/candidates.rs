//! Reads the Pods that compete for Leases, and how many their workloads want.

use std::collections::BTreeSet;

use kube::api::ListParams;
use kube::core::Selector;

use crate::facts::lookup::reader::{FEW, Reader, SOME, for_each};
use crate::facts::lookup::workloads;
use crate::model::election::candidates::Election;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::model::workload::WorkloadId;

/// A Pod with this many restarts is read whole, for the way in which it last exited.
const MANY_RESTARTS: i64 = 3;
/// Of a large workload among many, this many Pods are read whole. They show how the rest are doing.
const WHOLE_FOR_EACH: usize = 5;

pub async fn read(reader: &Reader<'_>, leases: &[&Judged]) {
    let mut leases = leases.to_vec();
    leases.retain(|judged| judged.verdict.kind != Type::Heartbeat);
    let mut ids = BTreeSet::new();
    let mut troubled = BTreeSet::new();
    let mut without_workload = BTreeSet::new();
    for judged in &leases {
        let inventory = reader.inventory();
        let election = Election::of(judged, &inventory);
        let is_healthy = is_healthy(judged, &election);
        match election.workload {
            Some(workload) if is_healthy => {
                ids.insert(workload.id);
            }
            Some(workload) => {
                troubled.insert(workload.id);
            }
            None if judged.verdict.kind == Type::Election => {
                without_workload.insert(judged.lease.key.namespace.clone());
            }
            None => {}
        }
    }
    ids.extend(troubled.iter().cloned());
    let wanted_objects = if ids.len() <= FEW { &ids } else { &troubled };
    tokio::join!(
        reader.brief_namespaces(without_workload),
        read_objects(reader, wanted_objects)
    );
    read_pods(reader, &ids).await;

    let are_few = leases.len() <= FEW;
    let mut whole = BTreeSet::new();
    let mut nodes = BTreeSet::new();
    for judged in &leases {
        let inventory = reader.inventory();
        let election = Election::of(judged, &inventory);
        let wants_all = are_few || !is_healthy(judged, &election);
        let mut pods: Vec<&Pod> = election.candidates.iter().map(|it| it.pod).collect();
        nodes.extend(pods.iter().filter_map(|pod| pod.node.clone()));
        pods.retain(|pod| wants_all || is_notable(pod));
        pods.sort_by_key(|pod| !is_notable(pod));
        pods.truncate(if are_few { SOME } else { WHOLE_FOR_EACH });
        whole.extend(pods.iter().map(|pod| pod.key.clone()));
    }
    tokio::join!(reader.whole_pods(whole), reader.nodes(nodes));
}

fn is_healthy(judged: &Judged, election: &Election) -> bool {
    let mut holders = election.holders();
    matches!(judged.verdict.state, State::Held | State::Locked)
        && !judged.is_suspect()
        && holders.any(|holder| holder.status == HolderStatus::Running)
}

fn is_notable(pod: &Pod) -> bool {
    pod.trouble.is_some() || pod.restarts >= MANY_RESTARTS
}

pub async fn read_objects(reader: &Reader<'_>, ids: &BTreeSet<WorkloadId>) {
    let is_unread = |id: &&WorkloadId| reader.inventory().workload_object(id).is_none();
    let unread: Vec<&WorkloadId> = ids.iter().filter(is_unread).collect();
    if unread.len() > SOME {
        let namespaces = unread.iter().map(|id| id.namespace.clone());
        return workloads::read_in(reader, Need::Workloads, namespaces.collect()).await;
    }
    for_each(unread, async |id| workloads::read_one(reader, id).await).await;
}

/// Reads every Pod of these workloads: by their selectors if they are few, and otherwise in tables.
pub async fn read_pods(reader: &Reader<'_>, ids: &BTreeSet<WorkloadId>) {
    let is_unread = |id: &&WorkloadId| !reader.inventory().has_all_pods_of(id);
    let unread: Vec<&WorkloadId> = ids.iter().filter(is_unread).collect();
    let mut selected = Vec::new();
    let mut namespaces = BTreeSet::new();
    for id in &unread {
        match selector_of(reader, id) {
            Some(selector) if unread.len() <= FEW => selected.push((*id, selector)),
            _ => {
                namespaces.insert(id.namespace.clone());
            }
        }
    }
    let by_selector = for_each(selected, async |(id, selector)| {
        let params = ListParams::default().labels_from(&selector);
        if reader.select_pods(Some(&id.namespace), &params).await {
            reader.inventory_mut().listed_workloads.insert(id.clone());
        }
    });
    tokio::join!(by_selector, reader.brief_namespaces(namespaces));
}

fn selector_of(reader: &Reader, id: &WorkloadId) -> Option<Selector> {
    let selector = reader.inventory().workload_object(id)?.selector.clone();
    selector.try_into().ok()
}
