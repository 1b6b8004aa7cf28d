//! A Pod, reduced to what says whether it is a holder or a candidate, and how it is doing.

use std::net::IpAddr;

use serde::Deserialize;

use crate::model::identity::{self, LONGEST_HOST_NAME};
use crate::model::record::{Key, Labels, Owner, or_default};
use crate::model::time::Time;
use crate::model::workload::{STATIC_POD, WorkloadId, WorkloadKind};

const APP_LABELS: [&str; 5] = [
    "app.kubernetes.io/name",
    "app",
    "k8s-app",
    "name",
    "component",
];
const CRASH_LOOP: &str = "CrashLoopBackOff";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "PodJson")]
pub struct Pod {
    pub key: Key,
    pub uid: String,
    pub labels: Labels,
    pub owners: Vec<Owner>,
    pub workload: Option<WorkloadId>,
    pub node: Option<String>,
    pub ips: Vec<IpAddr>,
    pub created: Option<Time>,
    pub started: Option<Time>,
    pub terminating: bool,
    /// When a terminating Pod's grace period ends.
    pub deletion_deadline: Option<Time>,
    /// It has ended for good, as an evicted Pod has.
    pub finished: bool,
    /// Why it is not ready.
    pub trouble: Option<Trouble>,
    pub restarts: i64,
    /// It was read as a row of a table, which has none of the fields below.
    pub is_brief: bool,
    pub host_network: bool,
    /// `spec.hostname`
    pub hostname: Option<String>,
    pub service_account: Option<String>,
    pub containers: Vec<Container>,
    /// The latest of any container.
    pub last_exit: Option<ContainerExit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    CrashLoop,
    /// Any other word that the kubelet gives, such as `Evicted`, `Error` or `Pending`.
    Reported(String),
    /// Its containers run, and the kubelet gives no reason.
    NotReady,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: String,
    pub ready: bool,
    pub restarts: i64,
    pub state: ContainerState,
    /// How its previous run ended.
    pub previous: Option<ContainerExit>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ContainerState {
    Running {
        since: Option<Time>,
    },
    Waiting {
        reason: Option<String>,
    },
    Terminated(ContainerExit),
    /// The kubelet has not reported on it.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerExit {
    #[serde(skip)]
    pub container: String,
    pub exit_code: i32,
    pub reason: Option<String>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

impl Pod {
    /// What its processes get when they ask for their host's name; `None` when that is the Node's.
    pub fn host_name(&self) -> Option<&str> {
        let name = self.hostname.as_deref().unwrap_or(&self.key.name);
        let cut = name
            .get(..LONGEST_HOST_NAME)
            .unwrap_or(name)
            .trim_end_matches(['-', '.']);
        (!self.host_network).then_some(cut)
    }

    /// Whether its name, its workload or its labels call it `app`.
    pub fn belongs_to(&self, app: &str) -> bool {
        let label_says = |label: &&str| self.labels.get(*label).is_some_and(|name| name == app);
        without_node(&self.key.name, self.node.as_deref()) == Some(app)
            || identity::stem(&self.key.name) == Some(app)
            || self.workload.as_ref().is_some_and(|id| id.name == app)
            || APP_LABELS.iter().any(label_says)
    }

    /// Deleting a static Pod's mirror restarts nothing.
    pub fn is_static(&self) -> bool {
        self.workload.as_ref().is_some_and(WorkloadId::is_static)
    }

    /// Whether a container has exited and waits to be started again.
    pub fn is_crashing(&self) -> bool {
        let has_exited =
            |container: &Container| matches!(container.state, ContainerState::Terminated(_));
        let is_leaving = self.finished || self.terminating;
        self.trouble == Some(Trouble::CrashLoop)
            || (!is_leaving && self.containers.iter().any(has_exited))
    }
}

impl Trouble {
    /// The word that `kubectl get pod` shows.
    pub fn as_str(&self) -> &str {
        match self {
            Self::CrashLoop => CRASH_LOOP,
            Self::Reported(word) => word,
            Self::NotReady => "not ready",
        }
    }
}

impl From<&str> for Trouble {
    fn from(word: &str) -> Self {
        match word {
            CRASH_LOOP => Self::CrashLoop,
            "" | "Running" => Self::NotReady,
            _ => Self::Reported(word.to_owned()),
        }
    }
}

impl Container {
    fn last_exit(&self) -> Option<&ContainerExit> {
        match &self.state {
            ContainerState::Terminated(exit) => Some(exit),
            _ => self.previous.as_ref(),
        }
    }

    fn reason_for_not_running(&self) -> Option<&str> {
        match &self.state {
            ContainerState::Waiting { reason } => reason.as_deref(),
            ContainerState::Terminated(exit) => exit.reason.as_deref(),
            ContainerState::Running { .. } | ContainerState::Unknown => None,
        }
    }
}

/// The kubelet names a static Pod `<name>-<node>`.
fn without_node<'a>(pod: &'a str, node: Option<&str>) -> Option<&'a str> {
    pod.strip_suffix(node?)?.strip_suffix('-')
}

/// The part of a Pod that a table row carries too.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodMetadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "or_default")]
    pub labels: Labels,
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<Owner>,
}

impl PodMetadata {
    /// A Pod of which nothing is known but its metadata and its Node.
    pub fn on(self, node: Option<String>) -> Pod {
        Pod {
            workload: self.workload(node.as_deref()),
            key: Key {
                namespace: self.namespace,
                name: self.name,
            },
            uid: self.uid,
            labels: self.labels,
            owners: self.owner_references,
            node,
            created: self.creation_timestamp,
            started: self.creation_timestamp,
            terminating: self.deletion_timestamp.is_some(),
            deletion_deadline: self.deletion_timestamp,
            ..Pod::default()
        }
    }

    fn workload(&self, node: Option<&str>) -> Option<WorkloadId> {
        let owner = self.owner_references.first()?;
        let id = |kind: &str, name: &str| Some(WorkloadId::new(kind, &self.namespace, name));
        if owner.kind == "Node" {
            return id(
                STATIC_POD,
                without_node(&self.name, node).unwrap_or(&self.name),
            );
        }
        // A Deployment names its ReplicaSets `<deployment>-<hash>`.
        if owner.kind == "ReplicaSet"
            && let Some(hash) = self.labels.get("pod-template-hash")
            && let Some(deployment) = owner.name.strip_suffix(&format!("-{hash}"))
        {
            return id(WorkloadKind::Deployment.as_str(), deployment);
        }
        id(&owner.kind, &owner.name)
    }
}

impl From<PodJson> for Pod {
    fn from(object: PodJson) -> Self {
        let (spec, mut status) = (object.spec, object.status);
        let mut containers: Vec<Container> = status
            .container_statuses
            .drain(..)
            .map(Container::from)
            .collect();
        for NamedJson { name } in spec.containers {
            if !containers.iter().any(|known| known.name == name) {
                containers.push(Container {
                    name,
                    ..Container::default()
                });
            }
        }
        let exits = containers.iter().filter_map(Container::last_exit);
        let restarts = containers.iter().map(|container| container.restarts);
        let addresses = status.pod_ips.iter().map(|entry| &entry.ip);
        let mut ips: Vec<IpAddr> = (status.pod_ip.iter().chain(addresses))
            .filter_map(|ip| ip.parse().ok())
            .collect();
        ips.dedup();
        let pod = object.metadata.on(spec.node_name);
        Self {
            ips,
            started: status.start_time.or(pod.created),
            finished: status.is_finished(),
            trouble: status.trouble(&containers),
            restarts: restarts.max().unwrap_or(0),
            host_network: spec.host_network,
            hostname: spec.hostname,
            service_account: spec.service_account_name,
            last_exit: exits.max_by_key(|exit| exit.finished_at).cloned(),
            containers,
            ..pod
        }
    }
}

impl From<ContainerStatus> for Container {
    fn from(status: ContainerStatus) -> Self {
        let named = |exit| ContainerExit {
            container: status.name.clone(),
            ..exit
        };
        let state = if let Some(exit) = status.state.terminated {
            ContainerState::Terminated(named(exit))
        } else if let Some(Waiting { reason }) = status.state.waiting {
            ContainerState::Waiting { reason }
        } else if let Some(Running { started_at }) = status.state.running {
            ContainerState::Running { since: started_at }
        } else {
            ContainerState::Unknown
        };
        Self {
            previous: status.last_state.terminated.map(named),
            state,
            name: status.name,
            ready: status.ready,
            restarts: status.restart_count,
        }
    }
}

impl PodStatusJson {
    fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Failed" | "Succeeded")
    }

    fn trouble(&self, containers: &[Container]) -> Option<Trouble> {
        let says_ready = |it: &PodCondition| it.r#type == "Ready" && it.status == "True";
        if !self.is_finished() && self.conditions.iter().any(says_ready) {
            return None;
        }
        let stopped = containers
            .iter()
            .find_map(Container::reason_for_not_running);
        let word = self.reason.as_deref().or(stopped).unwrap_or(&self.phase);
        Some(word.into())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodJson {
    metadata: PodMetadata,
    spec: PodSpecJson,
    status: PodStatusJson,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpecJson {
    node_name: Option<String>,
    hostname: Option<String>,
    host_network: bool,
    service_account_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<NamedJson>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedJson {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatusJson {
    phase: String,
    reason: Option<String>,
    start_time: Option<Time>,
    #[serde(rename = "podIP")]
    pod_ip: Option<String>,
    #[serde(rename = "podIPs", deserialize_with = "or_default")]
    pod_ips: Vec<PodIp>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<PodCondition>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodIp {
    ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    restart_count: i64,
    state: States,
    last_state: States,
}

#[derive(Default, Deserialize)]
struct States {
    running: Option<Running>,
    waiting: Option<Waiting>,
    terminated: Option<ContainerExit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<Time>,
}

#[derive(Deserialize)]
struct Waiting {
    reason: Option<String>,
}
