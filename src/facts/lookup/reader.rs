//! Reads Pods and Nodes into an inventory, and remembers what it has asked for.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Node, Pod as PodObject};
use kube::api::ListParams;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection, field_is};
use crate::cluster::request::{Call, List, Reply, TimeoutPolicy};
use crate::cluster::turns::REQUESTS_AT_ONCE;
use crate::facts::lookup::rows::{PodRow, pair};
use crate::model::election::inventory::{Inventory, Namespaces};
use crate::model::gap::Gap;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

/// Up to this many objects or namespaces are asked for one by one, even where a list would do.
pub const FEW: usize = 12;
/// Up to this many are asked for one by one where the list would be of whole Pods, which are large.
pub const SOME: usize = 2 * REQUESTS_AT_ONCE;
/// Past this many, the largest list is quicker than any smaller requests.
pub const MANY: usize = 20 * REQUESTS_AT_ONCE;

/// A namespace with no more Pods than this is read whole at once.
const SMALL_NAMESPACE: u32 = 100;

pub struct Reader<'a> {
    pub cluster: &'a Cluster,
    inventory: RefCell<Inventory>,
    /// One read of a kind waits for another, and then finds what it needs already there.
    turns: RefCell<HashMap<Need, Arc<Mutex<()>>>>,
}

/// A list from the API server's cache, which answers many times sooner than etcd does.
/// That is recent enough to show an object, but never shows that a holder has stopped.
pub fn cached() -> ListParams {
    ListParams::default().match_any()
}

/// Runs `read` for each item, several at a time.
pub async fn for_each<T>(items: impl IntoIterator<Item = T>, read: impl AsyncFn(T)) {
    futures::stream::iter(items)
        .for_each_concurrent(REQUESTS_AT_ONCE, |item| read(item))
        .await;
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self::resume(cluster, Inventory::default())
    }

    /// It does not ask again for what `inventory` was asked for.
    pub fn resume(cluster: &'a Cluster, inventory: Inventory) -> Self {
        Self {
            cluster,
            inventory: inventory.into(),
            turns: RefCell::default(),
        }
    }

    pub async fn turn(&self, need: Need) -> OwnedMutexGuard<()> {
        let turn = self.turns.borrow_mut().entry(need).or_default().clone();
        turn.lock_owned().await
    }

    /// A Pod that was not there a while ago may be by now.
    pub fn forget_absent_pods(&self) {
        let mut inventory = self.inventory_mut();
        inventory.whole = Namespaces::default();
        inventory.asked_pods.clear();
    }

    /// Must not be held across an `await`.
    pub fn inventory(&self) -> Ref<'_, Inventory> {
        self.inventory.borrow()
    }

    pub fn inventory_mut(&self) -> RefMut<'_, Inventory> {
        self.inventory.borrow_mut()
    }

    pub fn into_inventory(self) -> Inventory {
        self.inventory.into_inner()
    }

    /// After one failure nothing more is asked, since each request could take all of `--request-timeout`.
    pub fn has_failed(&self) -> bool {
        self.inventory().gap.is_some()
    }

    /// Reads every Pod of a small namespace in one request, which spares several in a row for one election.
    pub async fn small_namespace(&self, namespace: &str) {
        let _turn = self.turn(Need::Pods).await;
        let is_known = self.inventory().whole.contains(namespace);
        if is_known
            || self.has_failed()
            || !self
                .inventory_mut()
                .asked_pods
                .insert(Key::new(namespace, ""))
        {
            return;
        }
        let pods = collection::<PodObject>(Some(namespace));
        let first_page = async {
            let call = Call::new(pods.list(&ListParams::default().limit(SMALL_NAMESPACE)))?;
            self.cluster
                .exchange(&call, TimeoutPolicy::OneTry, Reply::json::<List<Pod>>)
                .await
        };
        // The reads that follow say what is wrong with one that fails.
        let Ok(page) = first_page.await else {
            return;
        };
        let mut inventory = self.inventory_mut();
        page.items
            .into_iter()
            .for_each(|pod| inventory.add_pod(pod));
        if page.metadata.continue_.is_none_or(|token| token.is_empty()) {
            inventory.whole.insert(Some(namespace));
            inventory.listed.insert(Some(namespace));
        }
    }

    /// Reads these Pods whole, with a consistent read.
    pub async fn whole_pods(&self, mut keys: BTreeSet<Key>) {
        keys.retain(|key| {
            let is_whole = self.inventory().pod(key).is_some_and(|pod| !pod.is_brief);
            let is_listed = self.inventory().whole.contains(&key.namespace);
            !is_whole && !is_listed && self.inventory_mut().asked_pods.insert(key.clone())
        });
        if keys.len() > MANY {
            let namespaces = keys.iter().map(|key| key.namespace.clone());
            return self.whole_namespaces(namespaces.collect()).await;
        }
        for_each(keys, async |key| {
            let is_forbidden = self
                .inventory()
                .forbidden_namespaces
                .contains(&key.namespace);
            if self.has_failed() || is_forbidden {
                return;
            }
            let pods = collection::<PodObject>(Some(&key.namespace));
            match self.cluster.get(&pods, &key.name).await {
                Ok(Some(pod)) => self.inventory_mut().add_pod(pod),
                Ok(None) => {}
                Err(failure) => self.note_pod_failure(Some(&key.namespace), &failure),
            }
        })
        .await;
    }

    /// Reads the whole Pods that `params` selects. False if that failed or is forbidden.
    pub async fn select_pods(&self, namespace: Option<&str>, params: &ListParams) -> bool {
        let listed = self.list_whole(namespace, params).await;
        self.settle(namespace, listed)
    }

    /// Reads the whole Pods of one namespace that run on one Node.
    pub async fn pods_on_node(&self, namespace: &str, node: &str) {
        if !self.inventory().whole.contains(namespace) {
            let on_node = cached().fields(&field_is("spec.nodeName", node));
            self.select_pods(Some(namespace), &on_node).await;
        }
    }

    pub async fn whole_namespaces(&self, mut namespaces: BTreeSet<String>) {
        namespaces.retain(|namespace| !self.inventory().whole.contains(namespace));
        let read = async |namespace: Option<&str>| self.every_pod_whole(namespace).await;
        self.in_namespaces(namespaces, SOME, read).await;
    }

    /// Reads every Pod of these namespaces as a row of a table.
    pub async fn brief_namespaces(&self, mut namespaces: BTreeSet<String>) {
        let _turn = self.turn(Need::Pods).await;
        namespaces.retain(|namespace| !self.inventory().listed.contains(namespace));
        let read = async |namespace: Option<&str>| self.every_pod_briefly(namespace).await;
        self.in_namespaces(namespaces, FEW, read).await;
    }

    /// `None` is every namespace.
    pub async fn brief_pods_in(&self, namespace: Option<&str>) {
        self.settle(namespace, self.every_pod_briefly(namespace).await);
    }

    /// Reads each namespace or, if there are more than `most`, the whole cluster.
    async fn in_namespaces(
        &self,
        namespaces: BTreeSet<String>,
        most: usize,
        read: impl AsyncFn(Option<&str>) -> Result<bool, Failure>,
    ) {
        // A user who may not list the whole cluster may still list each namespace.
        if namespaces.len() > most && self.settle(None, read(None).await) {
            return;
        }
        for_each(&namespaces, async |namespace| {
            self.settle(Some(namespace), read(Some(namespace)).await);
        })
        .await;
    }

    /// Like the two below, it gives false if it did not ask because of an earlier failure.
    async fn list_whole(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<bool, Failure> {
        if self.has_failed() {
            return Ok(false);
        }
        let keep = |pod| self.inventory_mut().add_pod(pod);
        let pods = collection::<PodObject>(namespace);
        self.cluster.each(&pods, params, View::Whole, keep).await?;
        Ok(true)
    }

    async fn every_pod_whole(&self, namespace: Option<&str>) -> Result<bool, Failure> {
        // The cache has no pages, and every Pod at once would take too much memory.
        let listed = self.list_whole(namespace, &ListParams::default()).await?;
        if listed {
            self.inventory_mut().whole.insert(namespace);
            self.inventory_mut().listed.insert(namespace);
        }
        Ok(listed)
    }

    async fn every_pod_briefly(&self, namespace: Option<&str>) -> Result<bool, Failure> {
        if self.has_failed() {
            return Ok(false);
        }
        let is_listed = (namespace.is_none() && self.every_pod_in_two_lists().await?)
            || self.table_of_pods(namespace, &cached()).await?;
        if !is_listed {
            return self.every_pod_whole(namespace).await;
        }
        self.inventory_mut().listed.insert(namespace);
        Ok(true)
    }

    /// False if a gateway dropped the request for a table.
    async fn table_of_pods(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<bool, Failure> {
        let mut is_table = true;
        let keep = |row: PodRow| match row.into_pod() {
            Some(pod) => self.inventory_mut().add_pod(pod),
            None => is_table = false,
        };
        let pods = collection::<PodObject>(namespace);
        self.cluster
            .each(&pods, params, View::TableRowWithMetadata, keep)
            .await?;
        Ok(is_table)
    }

    /// The server makes bare rows and protobuf metadata much sooner than one table of both.
    /// False if that table is needed after all.
    async fn every_pod_in_two_lists(&self) -> Result<bool, Failure> {
        let mut rows = Vec::new();
        let (pods, every) = (collection::<PodObject>(None), cached());
        let bare_rows = self
            .cluster
            .each(&pods, &every, View::TableRow, |row| rows.push(row));
        let (Some(metadata), ()) = tokio::try_join!(self.cluster.pod_metadata(), bare_rows)? else {
            return Ok(false);
        };
        let (paired, unpaired) = pair(rows, metadata);
        for pod in paired {
            self.inventory_mut().add_pod(pod);
        }
        if unpaired.len() > SOME {
            return Ok(false);
        }
        let tables = unpaired.iter().map(async |name| {
            let named = cached().fields(&field_is("metadata.name", name));
            self.table_of_pods(None, &named).await
        });
        Ok(try_join_all(tables)
            .await?
            .into_iter()
            .all(|is_table| is_table))
    }

    /// Looks for a Pod of this name in every namespace.
    pub async fn pods_anywhere(&self, name: &str) {
        let is_new = self.inventory_mut().asked_pods.insert(Key::new("", name));
        if is_new {
            let named = cached().fields(&field_is("metadata.name", name));
            self.select_pods(None, &named).await;
        }
    }

    /// The name of every Pod in the cluster. A row with no metadata is tiny, but does not say its namespace.
    pub async fn pod_names(&self) -> Option<HashSet<String>> {
        if self.has_failed() {
            return None;
        }
        let mut names = HashSet::new();
        let keep = |row: PodRow| names.extend([row.name().to_owned()]);
        let pods = collection::<PodObject>(None);
        let listed = self
            .cluster
            .each(&pods, &cached(), View::TableRow, keep)
            .await;
        self.settle(None, listed.map(|()| true)).then_some(names)
    }

    fn settle(&self, namespace: Option<&str>, listed: Result<bool, Failure>) -> bool {
        listed.unwrap_or_else(|failure| {
            self.note_pod_failure(namespace, &failure);
            false
        })
    }

    fn note_pod_failure(&self, namespace: Option<&str>, failure: &Failure) {
        let mut inventory = self.inventory_mut();
        match (Gap::from(failure), namespace) {
            (Gap::Forbidden, Some(namespace)) => {
                inventory.forbidden_namespaces.insert(namespace.to_owned());
            }
            (Gap::Forbidden, None) => inventory.other_namespaces_forbidden = true,
            (gap, _) => inventory.gap = Some(gap),
        }
    }

    pub async fn nodes(&self, mut names: BTreeSet<String>) {
        drop(self.turn(Need::Nodes).await);
        names.retain(|name| self.inventory().node_is_ready(name).is_none());
        if names.len() > FEW {
            return self.all_nodes().await;
        }
        for_each(names, async |name| {
            self.list_nodes(&field_is("metadata.name", &name)).await;
        })
        .await;
    }

    pub async fn nodes_of(&self, workload: &WorkloadId) {
        let nodes = self
            .inventory()
            .pods_of(workload)
            .filter_map(|pod| pod.node.clone())
            .collect();
        self.nodes(nodes).await;
    }

    pub async fn all_nodes(&self) {
        let _turn = self.turn(Need::Nodes).await;
        if self.list_nodes("").await {
            self.inventory_mut().has_all_nodes = true;
        }
    }

    /// The read is consistent, because `prune` deletes the heartbeat of a Node that is missing.
    async fn list_nodes(&self, selector: &str) -> bool {
        if self.has_failed() || self.inventory().has_all_nodes || self.inventory().nodes_forbidden {
            return false;
        }
        let keep = |node: Value| self.inventory_mut().add_node_object(&node);
        let params = ListParams::default().fields(selector);
        let nodes = collection::<Node>(None);
        let listed = self
            .cluster
            .each(&nodes, &params, View::TableRow, keep)
            .await;
        match listed.as_ref().map_err(Gap::from) {
            Ok(()) => {}
            Err(Gap::Forbidden) => self.inventory_mut().nodes_forbidden = true,
            Err(gap) => self.inventory_mut().gap = Some(gap),
        }
        listed.is_ok()
    }
}
