//! The workload whose Pods compete for a Lease.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Kubernetes has no object for the static Pods of one name, so the plugin gives them a kind.
pub const STATIC_POD: &str = "StaticPod";

/// The kinds of workload that the plugin can read, and that a user can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl WorkloadKind {
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    /// Takes kubectl's short, long and plural forms, with or without the API group.
    pub fn from_word(word: &str) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        let resource = word.strip_suffix(".apps").unwrap_or(&word);
        match resource.strip_suffix(".v1").unwrap_or(resource) {
            "deploy" | "deployment" | "deployments" => Some(Self::Deployment),
            "sts" | "statefulset" | "statefulsets" => Some(Self::StatefulSet),
            "ds" | "daemonset" | "daemonsets" => Some(Self::DaemonSet),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkloadId {
    /// One of [`WorkloadKind`], [`STATIC_POD`], or the kind of any other owner of a Pod.
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl WorkloadId {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn known_kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::ALL
            .into_iter()
            .find(|kind| kind.as_str() == self.kind)
    }

    pub fn is_static(&self) -> bool {
        self.kind == STATIC_POD
    }

    /// As `kubectl rollout` and this plugin take it: `deployment/web`.
    pub fn argument(&self) -> Option<String> {
        let kind = self.known_kind()?.as_str().to_lowercase();
        Some(format!("{kind}/{}", self.name))
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub id: WorkloadId,
    pub found_by: FoundBy,
    /// A guess may lead to a warning, but never to a write.
    pub is_guess: bool,
    /// How many Pods it wants, if its object was read.
    pub wanted: Option<i32>,
    /// That of its Pod template, if its object was read.
    pub service_account: Option<String>,
}

/// What ties a workload to a Lease, most trusted first.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize)]
pub enum FoundBy {
    Annotation,
    HolderPod,
    /// Its Pods' logs name the Lease.
    Log,
    /// The holder's Pod is gone, and had a name that this workload gives its Pods.
    GonePod,
    ReleaseRecord,
    Events,
    /// This Role names the Lease, and is bound to the workload's ServiceAccount.
    Role(String),
    LeaseName,
    /// The status in saved output of this plugin.
    Saved,
    /// The user named it, and it has no Lease.
    CommandLine,
}
