//! A Lease together with all that is known about it.

use serde_json::Value;

use crate::lease::holder::{Holder, HolderStatus};
use crate::lease::pod::Pod;
use crate::lease::record::{API_VERSION, Lease};
use crate::lease::verdict::{Moment, State, Verdict};

/// A Lease with its verdict and, if it was looked up, its holder.
#[derive(Clone, Debug)]
pub struct Judged {
    pub lease: Lease,
    pub verdict: Verdict,
    pub holder: Option<Box<Holder>>,
    /// The whole object as JSON, for the outputs and backups that need every field.
    pub object: Option<Box<str>>,
}

impl Judged {
    pub fn new(lease: Lease, moment: Moment) -> Self {
        Self {
            verdict: Verdict::of(&lease, moment),
            lease,
            holder: None,
            object: None,
        }
    }

    pub fn from_json(json: &str, moment: Moment) -> serde_json::Result<Self> {
        Ok(Self {
            object: Some(json.into()),
            ..Self::new(Lease::from_json(json)?, moment)
        })
    }

    /// The object, with the type that a list's items lack. It has nothing else unless the Lease was read whole.
    pub fn value(&self) -> Value {
        let mut value: Value = self
            .object
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        value["apiVersion"] = API_VERSION.into();
        value["kind"] = "Lease".into();
        value
    }

    /// The holder's Pod, if it was looked up and found.
    pub fn pod(&self) -> Option<&Pod> {
        self.holder.as_ref()?.pod.as_ref()
    }

    pub fn node(&self) -> Option<&str> {
        self.holder.as_ref()?.node.as_deref()
    }

    pub fn holder_status(&self) -> Option<HolderStatus> {
        self.holder.as_ref().map(|holder| holder.status)
    }

    /// Stale, or silent for so long that its term may be hiding a dead holder.
    pub fn is_suspect(&self) -> bool {
        self.verdict.state == State::Stale || self.verdict.age().is_some_and(|age| age > 120)
    }
}
