//! Looks up holders, workloads and candidates. A few are read one by one, and many are found in lists, so that
//! the number of requests stays small. No look-up fails: what it could not see is noted in the inventory.

mod candidates;
mod holders;
mod reader;
mod rows;
pub mod targets;
mod workloads;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;

use crate::cluster::client::Cluster;
pub use crate::facts::lookup::candidates::{read_objects, read_pods};
pub use crate::facts::lookup::reader::Reader;
pub use crate::facts::lookup::reader::{FEW, for_each};
pub use crate::facts::lookup::workloads::objects_of;
pub use crate::facts::lookup::workloads::{read_everywhere, read_in};
use crate::facts::query::HolderLookup;
use crate::model::clue::Clue;
use crate::model::election::inventory::Inventory;
use crate::model::election::{holder, workload};
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::node::Node;
use crate::model::verdict::State;
use crate::model::workload::WorkloadId;

const MOST_HEAD_STARTS: usize = 2;
/// A table only takes notes from its holders, so it waits for them for a sixth of `--request-timeout`, or this long.
const TABLE_WAIT: Duration = Duration::from_secs(5);

/// Sets the holder and the workload of each of `leases`.
pub async fn look_up<'a>(
    cluster: &Cluster,
    leases: impl IntoIterator<Item = &'a mut Judged>,
    depth: HolderLookup,
) -> Inventory {
    let reader = Reader::new(cluster);
    look_up_with(&reader, leases, depth).await;
    reader.into_inventory()
}

/// The same, but it does not ask again for what `reader` has read.
pub async fn look_up_with<'a>(
    reader: &Reader<'_>,
    leases: impl IntoIterator<Item = &'a mut Judged>,
    depth: HolderLookup,
) {
    let mut leases: Vec<&mut Judged> = leases.into_iter().collect();
    let subjects: Vec<&Judged> = leases.iter().map(|judged| &**judged).collect();
    let reads = async {
        tokio::join!(
            holders::read(reader, &subjects, depth),
            head_start(reader, &subjects, depth)
        );
        if depth >= HolderLookup::Workloads {
            workloads::read(reader, &subjects).await;
        }
        if depth == HolderLookup::Elections {
            candidates::read(reader, &subjects).await;
        }
    }
    .boxed_local();
    match reader.cluster.timeout {
        Some(timeout) if depth == HolderLookup::Suspects => {
            let limit = (timeout / 6).max(TABLE_WAIT).min(timeout);
            if tokio::time::timeout(limit, reads).await.is_err() {
                reader.inventory_mut().gap = Some(Gap::TimedOut(limit));
            }
        }
        _ => reads.await,
    }
    let inventory = reader.inventory();
    for judged in &mut leases {
        resolve(judged, &inventory);
    }
}

/// `None` if it does not exist, or could not be read.
pub async fn node(cluster: &Cluster, name: &str) -> Option<Node> {
    let reader = Reader::new(cluster);
    reader.nodes([name.to_owned()].into()).await;
    let inventory = reader.into_inventory();
    inventory.nodes().find(|it| it.name == name).cloned()
}

/// Every Node, by name.
pub async fn nodes(cluster: &Cluster) -> Result<HashMap<String, Node>, Gap> {
    let reader = Reader::new(cluster);
    reader.all_nodes().await;
    let inventory = reader.into_inventory();
    if !inventory.has_all_nodes {
        return Err(inventory.gap.unwrap_or(Gap::Forbidden));
    }
    let nodes = inventory.nodes().map(|it| (it.name.clone(), it.clone()));
    Ok(nodes.collect())
}

/// Sets the holder and the workload from what has been read.
pub fn resolve(judged: &mut Judged, inventory: &Inventory) {
    judged.holder = holder::find(judged, inventory).map(Box::new);
    judged.workload = workload::find(judged, inventory).map(Box::new);
}

/// The workload and the candidates of a few Leases are nearly always where the holder's name says. Reading them
/// while the holder is searched for spares several requests in a row.
async fn head_start(reader: &Reader<'_>, leases: &[&Judged], depth: HolderLookup) {
    if depth < HolderLookup::Elections || leases.len() > MOST_HEAD_STARTS {
        return;
    }
    let deployments: BTreeSet<WorkloadId> = leases
        .iter()
        .filter_map(|it| workloads::likely_deployment(it))
        .collect();
    let namespaces = deployments
        .iter()
        .map(|id| reader.small_namespace(&id.namespace));
    let stale = leases.iter().filter(|it| it.verdict.state == State::Stale);
    let searches = stale
        .filter_map(|it| Clue::of(it))
        .filter(Clue::must_be_pod)
        .map(async |clue| {
            let is_unfound = reader.inventory().pods_called(clue.name).is_empty();
            if is_unfound && clue.may_be_elsewhere() {
                tokio::join!(reader.pods_anywhere(clue.name), reader.all_nodes());
            }
        });
    tokio::join!(
        read_objects(reader, &deployments),
        join_all(namespaces),
        join_all(searches)
    );
}
