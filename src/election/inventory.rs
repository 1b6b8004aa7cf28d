//! The Pods and Nodes that were looked at, and what was not.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::lease::holder::Gap;
use crate::lease::pod::Pod;
use crate::lease::record::Key;

#[derive(Default)]
pub struct Inventory {
    pods: HashMap<Key, Pod>,
    /// By the Pod's name and by its host name.
    pods_by_name: HashMap<String, Vec<Key>>,
    host_network_pods: HashMap<String, Vec<Key>>,
    /// Whether each is Ready.
    nodes: HashMap<String, bool>,
    /// The other ways in which a host may spell a Node's name.
    node_aliases: HashMap<String, Vec<String>>,
    pub forbidden_namespaces: HashSet<String>,
    pub other_namespaces_forbidden: bool,
    pub nodes_forbidden: bool,
    /// Why a Pod or Node that is missing here may exist all the same.
    pub gap: Option<Gap>,
}

impl Inventory {
    pub fn add_pod(&mut self, pod: Pod) {
        if self.pods.contains_key(&pod.key) {
            return;
        }
        let other_name = pod.host_name().filter(|host| *host != pod.key.name);
        for name in other_name.into_iter().chain([pod.key.name.as_str()]) {
            self.pods_by_name
                .entry(name.to_owned())
                .or_default()
                .push(pod.key.clone());
        }
        if let Some(node) = pod.node.as_ref().filter(|_| pod.host_network) {
            self.host_network_pods
                .entry(node.clone())
                .or_default()
                .push(pod.key.clone());
        }
        self.pods.insert(pod.key.clone(), pod);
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
        let mut conditions = node["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let ready = conditions
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        node["metadata"]["name"]
            .as_str()
            .into_iter()
            .for_each(|name| self.add_node(name, ready));
    }

    /// What the user may not look at.
    pub fn forbidden(&self) -> Vec<&'static str> {
        let kinds = [
            (
                !self.forbidden_namespaces.is_empty() && self.pods.is_empty(),
                "Pods",
            ),
            (
                self.other_namespaces_forbidden
                    || (!self.forbidden_namespaces.is_empty() && !self.pods.is_empty()),
                "Pods in other namespaces",
            ),
            (self.nodes_forbidden, "Nodes"),
        ];
        kinds
            .into_iter()
            .filter_map(|(forbidden, what)| forbidden.then_some(what))
            .collect()
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        self.pods.get(key)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values()
    }

    /// The Pods, in any namespace, that have `name` as their name or host name.
    pub fn pods_called(&self, name: &str) -> impl Iterator<Item = &Pod> {
        self.indexed(self.pods_by_name.get(name))
    }

    pub fn host_network_pods(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.indexed(self.host_network_pods.get(node))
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
