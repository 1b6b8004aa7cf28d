//! A Lease together with all that is known about it.

use std::sync::Arc;

use serde_json::Value;

use crate::model::annotations;
use crate::model::holder::{Holder, HolderStatus, Reason};
use crate::model::identity::Form;
use crate::model::pod::Pod;
use crate::model::record::{API_VERSION, Lease};
use crate::model::systems::Systems;
use crate::model::systems::system::Freed;
use crate::model::verdict::{Moment, State, Verdict};
use crate::model::workload::Workload;

/// For a protection that gives no remedy of its own.
const DEFAULT_REMEDY: &str = "ask whoever protected it what to do instead";

/// A Lease with its verdict and, if they were looked up, its holder and its workload.
#[derive(Clone, Debug)]
pub struct Judged {
    /// It is shared, because a watch hands out a copy of every Lease for each event, redraw and diagnosis.
    pub lease: Arc<Lease>,
    pub verdict: Verdict,
    pub holder: Option<Box<Holder>>,
    pub workload: Option<Box<Workload>>,
    /// The whole object as JSON, for the outputs and backups that need every field.
    pub object: Option<Box<str>>,
    /// The context that it was read from, if the command runs over many.
    pub context: Option<Arc<str>>,
}

impl Judged {
    pub fn new(lease: Lease, moment: Moment, systems: &'static Systems) -> Self {
        Self {
            verdict: Verdict::of(&lease, moment, systems),
            lease: Arc::new(lease),
            holder: None,
            workload: None,
            object: None,
            context: None,
        }
    }

    pub fn from_json(
        json: &str,
        moment: Moment,
        systems: &'static Systems,
    ) -> serde_json::Result<Self> {
        Ok(Self {
            object: Some(json.into()),
            ..Self::new(Lease::from_json(json)?, moment, systems)
        })
    }

    /// Another version of the Lease, with what is known of this one.
    pub fn with_lease(&self, lease: Lease) -> Self {
        Self {
            lease: Arc::new(lease),
            object: None,
            ..self.clone()
        }
    }

    pub fn into_lease(self) -> Lease {
        Arc::unwrap_or_clone(self.lease)
    }

    #[cfg(test)]
    pub fn lease_mut(&mut self) -> &mut Lease {
        Arc::make_mut(&mut self.lease)
    }

    /// The whole object, with the type that a list's items lack. `None` unless the Lease was read whole.
    pub fn value(&self) -> Option<Value> {
        let mut value: Value = serde_json::from_str(self.object.as_deref()?).ok()?;
        value["apiVersion"] = API_VERSION.into();
        value["kind"] = "Lease".into();
        Some(value)
    }

    /// The holder's Pod, if it was looked up and found.
    pub fn pod(&self) -> Option<&Pod> {
        self.holder.as_ref()?.pod.as_deref()
    }

    pub fn node(&self) -> Option<&str> {
        self.holder.as_ref()?.node.as_deref()
    }

    pub fn holder_status(&self) -> Option<HolderStatus> {
        self.holder.as_ref().map(|holder| holder.status)
    }

    /// Whether it is a Node's heartbeat.
    pub fn is_kubelet(&self) -> bool {
        let system = self.verdict.system;
        system.is_some_and(|system| system.identity == Form::Kubelet)
    }

    /// If the identity fits several Pods, the Node of each.
    pub fn namesakes_nodes(&self) -> &[Option<String>] {
        match self.holder.as_ref().and_then(|it| it.reason.as_ref()) {
            Some(Reason::SeveralPods(nodes)) => nodes,
            _ => &[],
        }
    }

    /// What to do in place of changing it, if its system or its annotation protects it.
    pub fn protection(&self) -> Option<&str> {
        let remedy = match self.verdict.system.map(|system| system.freed) {
            Some(Freed::Protected(remedy)) => remedy,
            _ => annotations::protection(&self.lease)?,
        };
        Some(if matches!(remedy.trim(), "" | "true" | "false") {
            DEFAULT_REMEDY
        } else {
            remedy
        })
    }

    /// Stale, or silent for so long that its duration may be hiding a dead holder.
    pub fn is_suspect(&self) -> bool {
        self.verdict.state == State::Stale || self.verdict.age().is_some_and(|age| age > 120)
    }
}
