//! What someone else did to a Lease after the user saw it.

use serde_json::Value;

use crate::model::record::Lease;
use crate::model::release_record::RECORD_ANNOTATION;

/// The server sets these, and refuses or ignores them in a create.
const SERVER_FIELDS: [&str; 7] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "managedFields",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// A holder or a fence changes these all the time.
const ELECTION_FIELDS: [&str; 5] = [
    "holderIdentity",
    "leaseDurationSeconds",
    "acquireTime",
    "renewTime",
    "leaseTransitions",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Deleted,
    Recreated,
    Freed,
    Taken(String),
    Renewed(Box<Lease>),
    /// Something other than its holder and its times was changed.
    Edited,
}

impl Change {
    /// `current` is known to differ from `original`. It is `None` if the Lease no longer exists.
    pub fn between(original: &Lease, current: Option<Lease>) -> Self {
        let Some(current) = current else {
            return Self::Deleted;
        };
        if current.uid != original.uid {
            return Self::Recreated;
        }
        if current.holder() != original.holder() {
            return current
                .holder()
                .map_or(Self::Freed, |holder| Self::Taken(holder.to_owned()));
        }
        if current.holder().is_some() && current.own_time() != original.own_time() {
            return Self::Renewed(current.into());
        }
        Self::Edited
    }
}

/// The object as `kubectl create` accepts it.
pub fn restorable(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, _| !SERVER_FIELDS.contains(&name.as_str()));
    }
    object
}

/// Whether a backup of `saved` has everything that deleting `current` would lose.
pub fn backup_covers(saved: &Value, current: &Value) -> bool {
    lasting_parts(saved) == lasting_parts(current)
}

fn lasting_parts(object: &Value) -> Value {
    let mut object = restorable(object);
    if let Some(Value::Object(spec)) = object.get_mut("spec") {
        spec.retain(|name, _| !ELECTION_FIELDS.contains(&name.as_str()));
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
    {
        annotations.remove(RECORD_ANNOTATION);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_backup_covers_renewals_and_a_fence_but_no_other_change() {
        let saved = json!({"metadata": {"name": "a", "resourceVersion": "1"}, "spec": {"holderIdentity": "a"}});
        for (patch, is_covered) in [
            (
                json!({"metadata": {"resourceVersion": "2"}, "spec": {"renewTime": "later"}}),
                true,
            ),
            (
                json!({"metadata": {"annotations": {RECORD_ANNOTATION: "{}"}}, "spec": {"holderIdentity": "b"}}),
                true,
            ),
            (json!({"metadata": {"labels": {"a": "b"}}}), false),
            (json!({"metadata": {"annotations": {"a": "b"}}}), false),
            (json!({"metadata": {"finalizers": ["a"]}}), false),
            (json!({"spec": {"preferredHolder": "b"}}), false),
        ] {
            let mut current = saved.clone();
            json_patch::merge(&mut current, &patch);
            assert_eq!(backup_covers(&saved, &current), is_covered, "{patch}");
        }
    }
}
