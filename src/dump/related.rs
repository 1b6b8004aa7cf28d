//! The objects, other than Leases, Pods and Nodes, that a dump keeps as evidence.

use std::collections::BTreeMap;

use k8s_openapi::Resource;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Event, Namespace};
use k8s_openapi::api::flowcontrol::v1::FlowSchema;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use serde::de::DeserializeOwned;

use crate::model::record::Key;

pub const RELATED_KINDS: [RelatedKind; 10] = [
    RelatedKind::of::<Event>(),
    RelatedKind::of::<Namespace>(),
    RelatedKind::of::<Deployment>(),
    RelatedKind::of::<StatefulSet>(),
    RelatedKind::of::<DaemonSet>(),
    RelatedKind::of::<FlowSchema>(),
    RelatedKind::of::<Role>(),
    RelatedKind::of::<RoleBinding>(),
    RelatedKind::of::<MutatingWebhookConfiguration>(),
    RelatedKind::of::<ValidatingWebhookConfiguration>(),
];

#[derive(Clone, Copy)]
pub struct RelatedKind {
    group: &'static str,
    pub name: &'static str,
    /// Fails unless the JSON is a valid object of this kind.
    pub validate: fn(&str) -> serde_json::Result<()>,
}

impl RelatedKind {
    const fn of<K: Resource + DeserializeOwned>() -> Self {
        Self {
            group: K::GROUP,
            name: K::KIND,
            validate: |json| serde_json::from_str::<K>(json).map(drop),
        }
    }

    /// `group` is `None` for an object with no `apiVersion`.
    pub fn find(group: Option<&str>, name: &str) -> Option<Self> {
        let is_it =
            |kind: &Self| kind.name == name && group.is_none_or(|group| group == kind.group);
        RELATED_KINDS.into_iter().find(is_it)
    }
}

/// They are kept as compact JSON, since most commands use none of them.
#[derive(Default)]
pub struct RelatedObjects {
    by_kind: BTreeMap<&'static str, BTreeMap<Key, Box<str>>>,
}

impl RelatedObjects {
    /// `None` if the dump has no object and no empty list of that kind, so that it says nothing about them.
    pub fn list<T: DeserializeOwned>(&self, kind: &str) -> Option<Vec<T>> {
        let objects = self.by_kind.get(kind)?.values();
        // Each was validated when it was read, and reported if it was not valid.
        Some(
            objects
                .filter_map(|json| serde_json::from_str(json).ok())
                .collect(),
        )
    }

    pub(super) fn add_kind(&mut self, kind: RelatedKind) {
        self.by_kind.entry(kind.name).or_default();
    }

    pub(super) fn add(&mut self, kind: RelatedKind, key: Key, json: String) {
        self.by_kind
            .entry(kind.name)
            .or_default()
            .insert(key, json.into());
    }
}
