//! A Lease as the rules see it, whichever way it was read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::model::time::Time;

/// No candidate has an identity that begins with this, so none takes a fence for its own.
pub const FENCE_PREFIX: &str = "kubectl-lease-fence_";
pub const NODE_LEASE_NAMESPACE: &str = "kube-node-lease";
pub const API_VERSION: &str = "coordination.k8s.io/v1";

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let (namespace, name) = text.split_once('/').unwrap_or(("", &text));
        Ok(Self::new(namespace, name))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lease {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
    pub created: Option<Time>,
    pub labels: Labels,
    pub annotations: Labels,
    pub owners: Vec<Owner>,
    pub spec: Spec,
    /// When the API server last recorded a write by the manager of [`Lease::own_time`], on its own clock.
    pub write_time: Option<Time>,
    /// That manager. Unless a client sets one, it is the start of the client's User-Agent.
    pub manager: Option<Box<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub holder_identity: Option<String>,
    pub lease_duration_seconds: Option<i32>,
    pub acquire_time: Option<Time>,
    pub renew_time: Option<Time>,
    pub lease_transitions: Option<i32>,
    pub strategy: Option<String>,
    pub preferred_holder: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Lease {
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let LeaseJson { metadata, spec } = serde_json::from_str(json)?;
        let owning = metadata.managed_fields.iter().filter(|entry| {
            let fields = entry.fields_v1.map_or("", RawValue::get);
            owns_own_time(fields.as_bytes(), spec.renew_time.is_some())
        });
        let latest = owning.max_by_key(|entry| entry.time);
        Ok(Self {
            write_time: latest.and_then(|entry| entry.time),
            manager: latest.and_then(|entry| entry.manager.clone()),
            key: Key {
                namespace: metadata.namespace,
                name: metadata.name,
            },
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created: metadata.creation_timestamp,
            labels: metadata.labels,
            annotations: metadata.annotations,
            owners: metadata.owner_references,
            spec,
        })
    }

    /// Clients write both `""` and `null` for nobody.
    pub fn holder(&self) -> Option<&str> {
        self.spec
            .holder_identity
            .as_deref()
            .filter(|holder| !holder.is_empty())
    }

    /// The holder's last write by its own clock. Some electors move `acquireTime`, and write no `renewTime`.
    pub fn own_time(&self) -> Option<Time> {
        self.spec.renew_time.or(self.spec.acquire_time)
    }

    /// The write time that a Lease gets when it is created says nothing of its holder: it may be a restored backup.
    pub fn trusted_write_time(&self) -> Option<Time> {
        self.write_time
            .filter(|written| self.created.is_none_or(|created| *written > created))
    }

    /// Whether `renewTime` has moved since the Lease was taken.
    pub fn was_renewed(&self) -> bool {
        let taken = self.spec.acquire_time.or(self.created);
        let times = self.spec.renew_time.zip(taken);
        times.is_some_and(|(renewed, taken)| renewed >= taken.plus(1))
    }

    pub fn is_fence(&self) -> bool {
        self.holder()
            .is_some_and(|holder| holder.starts_with(FENCE_PREFIX))
    }

    /// The holder, unless that is a fence.
    pub fn real_holder(&self) -> Option<&str> {
        self.holder().filter(|_| !self.is_fence())
    }
}

/// Whether the JSON of a `managedFields` entry names the field of [`Lease::own_time`]. It is searched, never parsed.
pub fn owns_own_time(fields: &[u8], has_renew_time: bool) -> bool {
    static RENEW_TIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""f:renewTime""#));
    static ACQUIRE_TIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""f:acquireTime""#));
    let names = |field: &Finder| field.find(fields).is_some();
    names(&RENEW_TIME) || (!has_renew_time && names(&ACQUIRE_TIME))
}

/// Go writes an empty list or map as `null`.
pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

#[derive(Deserialize)]
struct LeaseJson<'a> {
    #[serde(borrow)]
    metadata: LeaseMetadataJson<'a>,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LeaseMetadataJson<'a> {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    uid: String,
    #[serde(default)]
    resource_version: String,
    creation_timestamp: Option<Time>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
    #[serde(default, deserialize_with = "or_default")]
    annotations: Labels,
    #[serde(default, deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    managed_fields: Vec<ManagedFieldsJson<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagedFieldsJson<'a> {
    manager: Option<Box<str>>,
    time: Option<Time>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_write_time_is_the_time_of_the_manager_of_renew_time() {
        let json = r#"{"metadata": {"name": "a", "labels": null, "managedFields": [
            {"time": "2026-01-01T00:00:09Z", "fieldsV1": {"f:metadata": {"f:labels": {}}}},
            {"time": "2026-01-01T00:00:05Z", "fieldsV1": {"f:spec": {"f:renewTime": {}}}},
            {}]}}"#;
        assert_eq!(
            Lease::from_json(json).unwrap().write_time,
            "2026-01-01T00:00:05Z".parse().ok()
        );
    }
}
