//! Reads one saved object, with the liberties that collectors and editors take.

use serde::Deserialize;
use serde_json::Value;

use crate::lease::pod::Pod;
use crate::lease::record::Lease;
use crate::lease::status::Status;

pub enum Object {
    Lease(Box<SavedLease>),
    Pod(Box<Pod>),
    Node(Value),
    EmptyList,
}

pub struct SavedLease {
    pub lease: Lease,
    pub status: Option<Status>,
    pub json: String,
}

impl Object {
    /// `None` for anything else. `implied` is the apiVersion and kind that its list gives it.
    pub fn read(json: &str, implied: Option<(&str, &str)>) -> Result<Option<Self>, String> {
        let mut value: Value = serde_json::from_str(json).map_err(|_| {
            "it nests deeper than 128 levels, or has a number or escape that is out of range"
                .to_owned()
        })?;
        let api_version = value["apiVersion"]
            .as_str()
            .or(implied.map(|(api_version, _)| api_version));
        let group =
            api_version.map(|version| version.rsplit_once('/').map_or("", |(group, _)| group));
        let looks_like_lease = ["holderIdentity", "leaseDurationSeconds"]
            .iter()
            .any(|field| value["spec"].get(field).is_some());
        Ok(
            match (
                group,
                value["kind"].as_str().or(implied.map(|(_, kind)| kind)),
            ) {
                (Some("coordination.k8s.io") | None, Some("Lease")) => {
                    Some(Self::Lease(lease(value)?.into()))
                }
                (Some("coordination.k8s.io"), Some(kind)) if looks_like_lease => {
                    return Err(format!(
                        "an object has a Lease's spec, but the kind {kind:?}"
                    ));
                }
                (None, None) if looks_like_lease => Some(Self::Lease(lease(value)?.into())),
                (Some("") | None, Some("Pod")) => {
                    drop_null_words(&mut value);
                    Pod::deserialize(value)
                        .ok()
                        .map(|pod| Self::Pod(pod.into()))
                }
                (Some("") | None, Some("Node")) => Some(Self::Node(value)),
                _ => None,
            },
        )
    }
}

fn lease(mut value: Value) -> Result<SavedLease, String> {
    let status = value
        .as_object_mut()
        .and_then(|fields| Status::deserialize(fields.remove("status")?).ok());
    if status.is_none() {
        drop_null_words(&mut value);
    }
    // Unquoted YAML makes numbers and booleans of what can only be text.
    let texts = [
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/resourceVersion",
        "/spec/holderIdentity",
    ];
    for pointer in texts
        .into_iter()
        .chain(["/metadata/labels", "/metadata/annotations"])
    {
        value.pointer_mut(pointer).into_iter().for_each(make_text);
    }
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.entry("namespace").or_insert("default".into());
    }
    let json = value.to_string();
    let mut lease = Lease::from_json(&json).map_err(|cause| {
        // Its position is in the text made just above, not in the user's file.
        let cause = cause.to_string();
        let cause = cause
            .rsplit_once(" at line ")
            .map_or(&*cause, |(cause, _)| cause);
        format!(
            "the Lease {} is not valid: {cause}",
            value["metadata"]["name"].as_str().unwrap_or("with no name")
        )
    })?;
    lease.write_time = lease
        .write_time
        .or_else(|| status.as_ref()?.write_time(&lease));
    Ok(SavedLease {
        lease,
        status,
        json,
    })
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
