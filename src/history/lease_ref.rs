//! A Lease, as far as a log names it.

use crate::model::record::{Key, NODE_LEASE_NAMESPACE};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseRef {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl LeaseRef {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            name: Some(name.to_owned()),
        }
    }

    pub fn named(name: &str) -> Self {
        Self {
            namespace: None,
            name: Some(name.to_owned()),
        }
    }

    pub fn key(&self) -> Option<Key> {
        Some(Key::new(self.namespace.as_ref()?, self.name.as_ref()?))
    }

    pub fn is_complete(&self) -> bool {
        self.namespace.is_some() && self.name.is_some()
    }

    /// Whether nothing that is known of it differs from `key`.
    pub fn may_be(&self, key: &Key) -> bool {
        self.may_be_in(&key.namespace) && self.name.as_ref().is_none_or(|name| *name == key.name)
    }

    pub fn may_be_in(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    /// Whether it is a kubelet's or an API server's. Nobody is elected to hold these.
    pub fn is_heartbeat(&self) -> bool {
        match (self.namespace.as_deref(), self.name.as_deref()) {
            (Some(NODE_LEASE_NAMESPACE), _) => true,
            (Some("kube-system"), Some(name)) => name.starts_with("apiserver-"),
            _ => false,
        }
    }
}

impl From<&Key> for LeaseRef {
    fn from(key: &Key) -> Self {
        Self::new(&key.namespace, &key.name)
    }
}
