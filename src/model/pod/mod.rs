//! A Pod, reduced to what says whether it is a holder or a candidate, and how it is doing.

mod json;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::model::identity::{self, LONGEST_HOST_NAME};
use crate::model::record::{Key, Labels, Owner, or_default};
use crate::model::time::Time;
use crate::model::timings::settings::Settings;
use crate::model::workload::{STATIC_POD, WorkloadId, WorkloadKind};

const APP_LABELS: [&str; 5] = [
    "app.kubernetes.io/name",
    "app",
    "k8s-app",
    "name",
    "component",
];
const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];
const CRASH_LOOP: &str = "CrashLoopBackOff";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "json::PodJson")]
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
    /// `spec.terminationGracePeriodSeconds`
    pub grace_seconds: Option<i64>,
    /// When it last became Ready, if it is.
    pub ready_since: Option<Time>,
    /// The scheduler's or the kubelet's words for why it does not start.
    pub held_up_by: Option<String>,
    /// With its sidecars: the init containers that keep running.
    pub containers: Vec<Container>,
    /// The latest of any container.
    pub last_exit: Option<ContainerExit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Seconds from its start to its first probes.
    pub probe_delay: i64,
    pub state: ContainerState,
    /// How its previous run ended.
    pub previous: Option<ContainerExit>,
    pub settings: Settings,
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
    /// The runtime gives each run its own.
    #[serde(rename = "containerID")]
    pub id: Option<String>,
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

    /// Pods of one workload that differ in this were made from different templates.
    pub fn revision(&self) -> Option<&str> {
        let hash = REVISION_LABELS.iter().find_map(|it| self.labels.get(*it));
        hash.map(String::as_str)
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
    pub fn is_running(&self) -> bool {
        matches!(self.state, ContainerState::Running { .. })
    }

    pub fn running_since(&self) -> Option<Time> {
        match self.state {
            ContainerState::Running { since } => since,
            _ => None,
        }
    }

    pub fn last_exit(&self) -> Option<&ContainerExit> {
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
