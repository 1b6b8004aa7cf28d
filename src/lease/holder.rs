//! Which Pod or Node holds a Lease, and how it is doing: a fact beside the verdict, never part of it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::lease::pod::Pod;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub status: HolderStatus,
    pub reason: Option<String>,
    pub pod: Option<Pod>,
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

    pub fn because(status: HolderStatus, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::new(status)
        }
    }

    /// Not found, although everywhere was searched. A `NotFound` has a reason only when that is not so.
    pub fn is_certainly_gone(&self) -> bool {
        self.status == HolderStatus::NotFound && self.reason.is_none()
    }
}
