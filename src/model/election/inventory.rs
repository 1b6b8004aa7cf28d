//! The Pods, Nodes and workloads that were looked at, and what was not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::model::election::grants::Grants;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::event::LeaseEvent;
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

/// `--save` stores the fields that are not skipped, so those may be added to and never renamed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    #[serde(skip)]
    pods: BTreeMap<Key, Pod>,
    /// By the Pod's name, its host name, its uid and each of its addresses.
    #[serde(skip)]
    pods_by_name: HashMap<String, Vec<Key>>,
    #[serde(skip)]
    host_network_pods: HashMap<String, Vec<Key>>,
    /// By namespace. A workload is known from its object, from its Pods, or from both.
    #[serde(skip)]
    workloads: HashMap<String, BTreeMap<WorkloadId, KnownWorkload>>,
    /// By name, so that the name of a Pod or a Lease finds its workload without a search.
    #[serde(skip)]
    workloads_by_name: BTreeMap<String, Vec<WorkloadId>>,
    #[serde(skip)]
    workloads_by_account: HashMap<Key, BTreeSet<WorkloadId>>,
    #[serde(skip)]
    nodes: BTreeMap<String, Node>,
    /// The other ways in which a host may spell a Node's name.
    #[serde(skip)]
    node_aliases: HashMap<String, Vec<String>>,
    pub has_all_nodes: bool,
    /// Each Lease's Events, oldest first.
    #[serde(skip)]
    events: HashMap<Key, Vec<LeaseEvent>>,
    /// The workloads whose logs say that they compete for each Lease.
    pub campaigns: HashMap<Key, BTreeSet<WorkloadId>>,
    pub grants: Grants,
    /// The namespaces of which every Pod is known.
    pub listed: Namespaces,
    /// The workloads of which every Pod is known, beside those in `listed`.
    pub listed_workloads: HashSet<WorkloadId>,
    /// The workloads that an annotation names, and that were looked for in vain.
    pub missing_workloads: HashSet<WorkloadId>,
    pub forbidden_namespaces: HashSet<String>,
    pub other_namespaces_forbidden: bool,
    pub nodes_forbidden: bool,
    /// Why a Pod or Node that is missing here may exist all the same.
    #[serde(skip)]
    pub gap: Option<Gap>,
    pub unseen: BTreeMap<Need, Gap>,
    /// The namespaces of which every Pod is known whole.
    #[serde(skip)]
    pub whole: Namespaces,
    /// The Pods that were asked for by name. An empty namespace stands for all of them.
    #[serde(skip)]
    pub asked_pods: HashSet<Key>,
    #[serde(skip)]
    pub asked_workloads: HashSet<WorkloadId>,
    /// Where workloads, Events and Roles were asked for.
    #[serde(skip)]
    pub asked: BTreeMap<Need, Namespaces>,
}

#[derive(Clone, Default)]
struct KnownWorkload {
    object: Option<WorkloadObject>,
    pods: Vec<Key>,
}

/// Some namespaces, or all of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Namespaces {
    all: bool,
    some: BTreeSet<String>,
}

impl Namespaces {
    /// `None` is all of them.
    pub fn insert(&mut self, namespace: Option<&str>) {
        match namespace {
            Some(namespace) => {
                self.some.insert(namespace.to_owned());
            }
            None => self.all = true,
        }
    }

    pub fn contains(&self, namespace: &str) -> bool {
        self.all || self.some.contains(namespace)
    }

    pub fn has_all(&self) -> bool {
        self.all
    }
}

impl Inventory {
    /// A whole Pod replaces a brief one. Otherwise the first one stays.
    pub fn add_pod(&mut self, pod: Pod) {
        let known = self.pods.get(&pod.key);
        if known.is_some_and(|known| pod.is_brief || !known.is_brief) {
            return;
        }
        let is_new = known.is_none();
        let names = pod
            .host_name()
            .into_iter()
            .chain([pod.key.name.as_str(), &pod.uid]);
        let addresses = pod
            .ips
            .iter()
            .filter(|_| !pod.is_brief && !pod.host_network)
            .map(IpAddr::to_string);
        for name in names
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
            .chain(addresses)
        {
            let keys = self.pods_by_name.entry(name).or_default();
            if !keys.contains(&pod.key) {
                keys.push(pod.key.clone());
            }
        }
        if let Some(node) = pod.node.as_ref().filter(|_| pod.host_network) {
            let keys = self.host_network_pods.entry(node.clone()).or_default();
            keys.push(pod.key.clone());
        }
        if let Some(id) = pod.workload.as_ref().filter(|_| is_new) {
            self.workload_entry(id).pods.push(pod.key.clone());
        }
        if let (Some(id), Some(account)) = (&pod.workload, &pod.service_account) {
            self.add_account(id, account);
        }
        self.pods.insert(pod.key.clone(), pod);
    }

    pub fn add_workload(&mut self, id: &WorkloadId, object: WorkloadObject) {
        self.add_account(id, &object.service_account);
        self.workload_entry(id).object = Some(object);
    }

    fn add_account(&mut self, id: &WorkloadId, account: &str) {
        let account = Key::new(&id.namespace, account);
        let users = self.workloads_by_account.entry(account).or_default();
        users.insert(id.clone());
    }

    fn workload_entry(&mut self, id: &WorkloadId) -> &mut KnownWorkload {
        if !self.knows_workload(id) {
            let namesakes = self.workloads_by_name.entry(id.name.clone()).or_default();
            namesakes.push(id.clone());
        }
        let in_namespace = self.workloads.entry(id.namespace.clone()).or_default();
        in_namespace.entry(id.clone()).or_default()
    }

    pub fn add_events(&mut self, mut events: Vec<LeaseEvent>) {
        events.sort_by_key(|event| event.time);
        let mut by_lease: HashMap<Key, Vec<LeaseEvent>> = HashMap::new();
        for event in events {
            by_lease.entry(event.lease.clone()).or_default().push(event);
        }
        self.events.extend(by_lease);
    }

    /// Oldest first.
    pub fn events(&self, lease: &Key) -> &[LeaseEvent] {
        self.events.get(lease).map_or(&[], Vec::as_slice)
    }

    pub fn add_node(&mut self, node: Node) {
        let name = &node.name.clone();
        if self.nodes.insert(name.clone(), node).is_none()
            && let Some((short, _)) = name.split_once('.')
        {
            // CSI sidecars turn dots into dashes.
            for alias in [short.to_owned(), name.replace('.', "-")] {
                self.node_aliases
                    .entry(alias)
                    .or_default()
                    .push(name.to_owned());
            }
        }
    }

    /// Takes a Node's object, or its row in a table.
    pub fn add_node_object(&mut self, node: &serde_json::Value) {
        if let Some(node) = Node::from_json(node) {
            self.add_node(node);
        }
    }

    /// These objects, with what another inventory says was searched for them.
    pub fn searched_as(self, searched: Self) -> Self {
        Self {
            has_all_nodes: searched.has_all_nodes,
            campaigns: searched.campaigns,
            grants: searched.grants,
            listed: searched.listed,
            listed_workloads: searched.listed_workloads,
            missing_workloads: searched.missing_workloads,
            forbidden_namespaces: searched.forbidden_namespaces,
            other_namespaces_forbidden: searched.other_namespaces_forbidden,
            nodes_forbidden: searched.nodes_forbidden,
            unseen: searched.unseen,
            ..self
        }
    }

    /// All that could not be read.
    pub fn missing(&self) -> Vec<Missing> {
        let mut gaps = self.unseen.clone();
        if !self.forbidden_namespaces.is_empty() {
            gaps.insert(Need::Pods, Gap::Forbidden);
        }
        if self.nodes_forbidden {
            gaps.insert(Need::Nodes, Gap::Forbidden);
        }
        // A dump that has some Pods is taken to have all that matter.
        let has_saved_pods = self.gap == Some(Gap::NotSaved) && !self.pods.is_empty();
        if let Some(gap) = self.gap.clone().filter(|_| !has_saved_pods) {
            gaps.insert(Need::Pods, gap);
        }
        gaps.into_iter()
            .map(|(need, gap)| Missing { need, gap })
            .collect()
    }

    /// The Pods and Nodes that the user has no permission to read.
    pub fn forbidden(&self) -> Vec<&'static str> {
        let mut forbidden = Vec::new();
        let some_namespaces = !self.forbidden_namespaces.is_empty();
        if some_namespaces && self.pods.is_empty() {
            forbidden.push("Pods");
        }
        if self.other_namespaces_forbidden || (some_namespaces && !self.pods.is_empty()) {
            forbidden.push("Pods in other namespaces");
        }
        if self.nodes_forbidden {
            forbidden.push("Nodes");
        }
        forbidden
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        self.pods.get(key)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values()
    }

    pub fn pods_in<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods_starting(namespace, "")
    }

    /// The Pods of a namespace whose names begin with `start`.
    pub fn pods_starting<'a>(
        &'a self,
        namespace: &str,
        start: &str,
    ) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let first = Key::new(namespace, start);
        let from_first = self.pods.range(first.clone()..).map(|(_, pod)| pod);
        from_first.take_while(move |pod| {
            pod.key.namespace == first.namespace && pod.key.name.starts_with(&first.name)
        })
    }

    /// The Pods, in any namespace, that may have this uid or address.
    pub fn pods_indexed_as<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.indexed(self.pods_by_name.get(text))
    }

    /// The Pods, in any namespace, that have `name` as their name or host name.
    pub fn pods_called(&self, name: &str) -> Vec<&Pod> {
        let indexed = self.indexed(self.pods_by_name.get(name));
        // A whole Pod may have shown that the brief one's host name was wrong.
        indexed
            .filter(|pod| pod.key.name == name || pod.host_name() == Some(name))
            .collect()
    }

    pub fn host_network_pods(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.indexed(self.host_network_pods.get(node))
    }

    pub fn pods_of<'a>(&'a self, id: &WorkloadId) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.indexed(self.known_workload(id).map(|known| &known.pods))
    }

    pub fn has_all_pods_of(&self, id: &WorkloadId) -> bool {
        self.listed.contains(&id.namespace) || self.listed_workloads.contains(id)
    }

    pub fn workload_object(&self, id: &WorkloadId) -> Option<&WorkloadObject> {
        self.known_workload(id)?.object.as_ref()
    }

    pub fn knows_workload(&self, id: &WorkloadId) -> bool {
        self.known_workload(id).is_some()
    }

    fn known_workload(&self, id: &WorkloadId) -> Option<&KnownWorkload> {
        self.workloads.get(&id.namespace)?.get(id)
    }

    /// `None` is every namespace.
    pub fn workloads_in(&self, namespace: Option<&str>) -> Vec<&WorkloadId> {
        match namespace {
            Some(namespace) => self
                .workloads
                .get(namespace)
                .into_iter()
                .flat_map(BTreeMap::keys)
                .collect(),
            None => self.workloads.values().flat_map(BTreeMap::keys).collect(),
        }
    }

    /// Those, in any namespace, whose name is `name`, or is the part of it before a `-` or a `.`.
    pub fn workloads_naming<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a WorkloadId> {
        let ends = name.match_indices(['-', '.']).map(|(end, _)| end);
        let starts = ends.chain([name.len()]).map(|end| &name[..end]);
        starts
            .filter_map(|start| self.workloads_by_name.get(start))
            .flatten()
    }

    /// Those, in any namespace, whose name begins with `start`.
    pub fn workloads_starting<'a>(
        &'a self,
        start: &'a str,
    ) -> impl Iterator<Item = &'a WorkloadId> {
        let from_start = self.workloads_by_name.range(start.to_owned()..);
        let matching = from_start.take_while(move |(name, _)| name.starts_with(start));
        matching.flat_map(|(_, ids)| ids)
    }

    /// Those whose template, or one of whose Pods, is known to have this ServiceAccount.
    pub fn workloads_running_as(&self, account: &Key) -> impl Iterator<Item = &WorkloadId> {
        self.workloads_by_account.get(account).into_iter().flatten()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub fn node_is_ready(&self, name: &str) -> Option<bool> {
        self.nodes.get(name).map(|node| node.is_ready)
    }

    /// The one Node that `host` names: in full, by its short name, or with a domain that the Node lacks.
    pub fn node_called(&self, host: &str) -> Option<&str> {
        let host = host.to_ascii_lowercase();
        let exact = |name: &str| {
            self.nodes
                .get_key_value(name)
                .map(|(name, _)| name.as_str())
        };
        exact(&host).or_else(|| match self.node_aliases.get(&host).map(Vec::as_slice) {
            Some([only]) => Some(only.as_str()),
            Some(_) => None,
            None => exact(host.split_once('.')?.0),
        })
    }

    fn indexed<'a>(&'a self, keys: Option<&'a Vec<Key>>) -> impl Iterator<Item = &'a Pod> {
        keys.into_iter()
            .flatten()
            .filter_map(|key| self.pods.get(key))
    }
}
