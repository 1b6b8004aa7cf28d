//! Reads one saved object, with the liberties that collectors and editors take.

use serde::Deserialize;
use serde_json::Value;

use crate::dump::archive::{self, Manifest};
use crate::dump::related::RelatedKind;
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::status::Status;

const LEASE_GROUP: &str = "coordination.k8s.io";

pub enum SavedObject {
    Lease(Box<SavedLease>),
    Pod(Box<Pod>),
    Node(Value),
    Related {
        kind: RelatedKind,
        key: Key,
        json: String,
    },
    Manifest(Box<Manifest>),
    /// A list with no items, and the type that they would have had.
    EmptyList(TypeFields),
    /// A Kubernetes object of a kind that is not kept.
    Other,
}

pub struct SavedLease {
    pub lease: Lease,
    pub status: Option<Status>,
    pub json: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TypeFields {
    pub api_version: Option<String>,
    pub kind: Option<String>,
}

impl TypeFields {
    pub fn group(&self) -> Option<&str> {
        let api_version = self.api_version.as_deref()?;
        Some(api_version.rsplit_once('/').map_or("", |(group, _)| group))
    }

    pub fn is_lease(&self) -> bool {
        self.kind.as_deref() == Some("Lease")
            && self.group().is_none_or(|group| group == LEASE_GROUP)
    }
}

/// Why a part of a file could not be read.
pub struct ReadProblem {
    pub cause: String,
    /// Whether the part is a Lease, or may have held some.
    pub may_hide_leases: bool,
}

impl ReadProblem {
    pub fn with_leases(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            may_hide_leases: true,
        }
    }
}

impl SavedObject {
    /// `None` if it is no Kubernetes object.
    pub fn read(json: &str, fields: &TypeFields) -> Result<Option<Self>, ReadProblem> {
        if fields.is_lease() {
            return lease(json).map(Some).map_err(ReadProblem::with_leases);
        }
        let group = fields.group();
        let Some(kind) = fields.kind.as_deref() else {
            if group.is_none_or(|group| group == LEASE_GROUP) && has_lease_spec(json) {
                return lease(json).map(Some).map_err(ReadProblem::with_leases);
            }
            return Ok(None);
        };
        let object = match (group, kind) {
            (_, archive::KIND) => {
                let manifest = Manifest::read(json).map_err(ReadProblem::with_leases)?;
                Ok(Self::Manifest(manifest.into()))
            }
            (Some(LEASE_GROUP), _) if has_lease_spec(json) => {
                return Err(ReadProblem::with_leases(format!(
                    "an object has a Lease's spec, but the kind {kind:?}"
                )));
            }
            (Some("") | None, "Pod") => pod(json).map(|pod| Self::Pod(pod.into())),
            (Some("") | None, "Node") => serde_json::from_str(json).map(Self::Node),
            _ => match RelatedKind::find(group, kind) {
                Some(kind) => related(json, kind),
                None => Ok(Self::Other),
            },
        };
        object.map(Some).map_err(|cause| ReadProblem {
            cause: format!(
                "an object of the kind {kind} is not valid: {}",
                without_position(&cause)
            ),
            may_hide_leases: false,
        })
    }
}

fn has_lease_spec(json: &str) -> bool {
    let fields = ["holderIdentity", "leaseDurationSeconds"];
    fields.iter().any(|field| json.contains(field))
        && serde_json::from_str::<Value>(json).is_ok_and(|value| {
            fields
                .iter()
                .any(|field| value["spec"].get(field).is_some())
        })
}

fn pod(json: &str) -> serde_json::Result<Pod> {
    if !json.contains(r#""null""#) {
        return serde_json::from_str(json);
    }
    let mut value = serde_json::from_str(json)?;
    drop_null_words(&mut value);
    serde_json::from_str(&value.to_string())
}

fn related(json: &str, kind: RelatedKind) -> serde_json::Result<SavedObject> {
    let mut value: Value = serde_json::from_str(json)?;
    drop_null_words(&mut value);
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    let json = value.to_string();
    (kind.validate)(&json)?;
    let text = |field: &str| value["metadata"][field].as_str().unwrap_or_default();
    let key = Key::new(text("namespace"), text("name"));
    Ok(SavedObject::Related { kind, key, json })
}

fn lease(json: &str) -> Result<SavedObject, String> {
    let mut value: Value = serde_json::from_str(json).map_err(
        |_| "it nests deeper than 128 levels, or has a number or escape that is out of range",
    )?;
    let status = value
        .as_object_mut()
        .and_then(|fields| fields.remove("status"));
    let status = status.and_then(|status| Status::deserialize(status).ok());
    // In this plugin's own output, "null" is a real holder.
    if status.is_none() {
        drop_null_words(&mut value);
    }
    // Unquoted YAML makes numbers and booleans of what can only be text.
    for pointer in [
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/resourceVersion",
        "/metadata/labels",
        "/metadata/annotations",
        "/spec/holderIdentity",
    ] {
        if let Some(field) = value.pointer_mut(pointer) {
            make_text(field);
        }
    }
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.entry("namespace").or_insert("default".into());
    }
    let json = value.to_string();
    let mut lease = Lease::from_json(&json).map_err(|cause| {
        let name = value["metadata"]["name"].as_str().unwrap_or("with no name");
        format!(
            "the Lease {name} is not valid: {}",
            without_position(&cause)
        )
    })?;
    if lease.write_time.is_none() {
        lease.write_time = status.as_ref().and_then(|status| status.write_time(&lease));
    }
    Ok(SavedObject::Lease(Box::new(SavedLease {
        lease,
        status,
        json,
    })))
}

/// The position is within one object's JSON, and would mislead as a position in the user's file.
fn without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().replace(&position, "")
}

/// support-bundle-kit writes the string "null" for whatever is empty.
fn drop_null_words(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| field != "null");
            let inner = fields
                .iter_mut()
                .filter(|(name, _)| !matches!(name.as_str(), "labels" | "annotations"));
            inner.for_each(|(_, field)| drop_null_words(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_words),
        _ => {}
    }
}

fn make_text(value: &mut Value) {
    match value {
        Value::Bool(_) | Value::Number(_) => *value = value.to_string().into(),
        Value::Object(fields) => fields.values_mut().for_each(make_text),
        _ => {}
    }
}
