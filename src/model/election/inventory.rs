//! The Pods, Nodes and workloads that were looked at, and what was not.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::model::election::grants::Grants;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::gap::Gap;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

/// What is read only to find a Lease's workload, or a workload's Leases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Workloads,
    Events,
    Roles,
    LeasesElsewhere,
}

#[derive(Default)]
pub struct Inventory {
    pods: BTreeMap<Key, Pod>,
    /// By the Pod's name and by its host name.
    pods_by_name: HashMap<String, Vec<Key>>,
    host_network_pods: HashMap<String, Vec<Key>>,
    /// By namespace. A workload is known from its object, from its Pods, or from both.
    workloads: HashMap<String, BTreeMap<WorkloadId, KnownWorkload>>,
    /// Whether each is Ready.
    nodes: HashMap<String, bool>,
    /// The other ways in which a host may spell a Node's name.
    node_aliases: HashMap<String, Vec<String>>,
    pub has_all_nodes: bool,
    /// The identities that Events name as each Lease's leaders, oldest first.
    pub past_leaders: HashMap<Key, Vec<String>>,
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
    pub gap: Option<Gap>,
    pub unseen: BTreeMap<Kind, Gap>,
}

#[derive(Default)]
struct KnownWorkload {
    object: Option<WorkloadObject>,
    pods: Vec<Key>,
}

/// Some namespaces, or all of them.
#[derive(Default)]
pub struct Namespaces {
    all: bool,
    some: HashSet<String>,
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
        for name in pod.host_name().into_iter().chain([pod.key.name.as_str()]) {
            let keys = self.pods_by_name.entry(name.to_owned()).or_default();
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
        self.pods.insert(pod.key.clone(), pod);
    }

    pub fn add_workload(&mut self, id: &WorkloadId, object: WorkloadObject) {
        self.workload_entry(id).object = Some(object);
    }

    fn workload_entry(&mut self, id: &WorkloadId) -> &mut KnownWorkload {
        let in_namespace = self.workloads.entry(id.namespace.clone()).or_default();
        in_namespace.entry(id.clone()).or_default()
    }

    /// Takes the message of a `LeaderElection` Event. They must come oldest first.
    pub fn add_event(&mut self, lease: Key, message: &str) {
        if let Some(identity) = message.strip_suffix(" became leader") {
            let leaders = self.past_leaders.entry(lease).or_default();
            leaders.push(identity.to_owned());
        }
    }

    pub fn add_node(&mut self, name: &str, ready: bool) {
        if self.nodes.insert(name.to_owned(), ready).is_none()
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

    pub fn add_node_object(&mut self, node: &Value) {
        let says_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let conditions = node["status"]["conditions"].as_array();
        if let Some(name) = node["metadata"]["name"].as_str() {
            self.add_node(
                name,
                conditions.is_some_and(|all| all.iter().any(says_ready)),
            );
        }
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
        let first = Key::new(namespace, "");
        let from_first = self.pods.range(first.clone()..).map(|(_, pod)| pod);
        from_first.take_while(move |pod| pod.key.namespace == first.namespace)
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

    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.nodes.keys().map(String::as_str)
    }

    pub fn node_is_ready(&self, name: &str) -> Option<bool> {
        self.nodes.get(name).copied()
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
