//! Which Pod or Node holds a Lease, and how it is doing: a fact beside the verdict, never part of it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::model::gap::Gap;
use crate::model::pod::{Pod, Trouble};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum HolderStatus {
    Running,
    NotReady,
    Terminating,
    NodeReady,
    NodeNotReady,
    NotFound,
    Unknown,
    Forbidden,
}

/// Why a holder has its status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Trouble(Trouble),
    /// The identity has no form that names a Pod or a Node.
    NamesNothing,
    /// Several Pods have the name. These are their Nodes.
    SeveralPods(Vec<Option<String>>),
    /// No Pod or Node has that name, which may be that of a host outside the cluster.
    NoSuchName,
    HostIsNoNode,
    /// The user has no permission to read the Pods of this namespace.
    PodsForbidden(String),
    NodesForbidden,
    OnlyNamespaceSearched(String),
    NodesNotSearched,
    ClusterNotSearched,
    Gap(Gap),
    /// The text that saved output gave.
    Saved(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub status: HolderStatus,
    pub reason: Option<Reason>,
    /// It is boxed, because most Leases are heartbeats, whose holders have none.
    pub pod: Option<Box<Pod>>,
    pub node: Option<String>,
}

impl Holder {
    pub fn new(status: HolderStatus) -> Self {
        Self {
            status,
            reason: None,
            pod: None,
            node: None,
        }
    }

    pub fn because(status: HolderStatus, reason: Reason) -> Self {
        Self {
            reason: Some(reason),
            ..Self::new(status)
        }
    }

    /// Whether it was not found, although every place was searched.
    pub fn is_certainly_gone(&self) -> bool {
        let search_was_partial = matches!(
            self.reason,
            Some(Reason::OnlyNamespaceSearched(_) | Reason::NodesNotSearched | Reason::Saved(_))
        );
        self.status == HolderStatus::NotFound && !search_was_partial
    }
}
