//! Whether a release can be undone, and the write that does it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::judged::Judged;
use crate::model::record::Spec;
use crate::model::release_record::{RECORD_ANNOTATION, ReleaseRecord};
use crate::model::systems::system::Type;
use crate::model::write::Write;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UndoRefusal {
    /// Its candidates take it again by themselves.
    Election,
    Heartbeat,
    Protected,
    /// No release of this plugin took a holder off it.
    NoRecord,
    Taken(String),
    /// It is free, but it was written after the release. Someone may have taken it and given it back.
    Edited,
}

/// Gives the record to restore. `judged` must have been read whole.
pub fn plan_undo(judged: &Judged) -> Result<ReleaseRecord, UndoRefusal> {
    let lease = &judged.lease;
    match judged.verdict.kind {
        Type::Election => return Err(UndoRefusal::Election),
        Type::Heartbeat => return Err(UndoRefusal::Heartbeat),
        Type::Lock => {}
    }
    if judged.protection().is_some() {
        return Err(UndoRefusal::Protected);
    }
    let record = ReleaseRecord::of(lease)
        .filter(|record| record.previous_holder().is_some())
        .ok_or(UndoRefusal::NoRecord)?;
    if let Some(holder) = lease.holder() {
        return Err(UndoRefusal::Taken(holder.to_owned()));
    }
    let previous = Spec::deserialize(&record.previous).map_err(|_| UndoRefusal::NoRecord)?;
    let as_released = Spec {
        holder_identity: None,
        ..previous
    };
    let mut dropped = record.dropped_annotations.keys();
    if lease.spec != as_released
        || dropped.any(|name| lease.annotations.contains_key(name))
        || was_written_after_the_record(judged)
    {
        return Err(UndoRefusal::Edited);
    }
    Ok(record)
}

/// Puts the holder and the annotations back, and removes the record, if the Lease is still as it was read.
pub fn undo_write(judged: &Judged, record: &ReleaseRecord) -> Write {
    let mut annotations = json!(record.dropped_annotations);
    annotations[RECORD_ANNOTATION] = Value::Null;
    Write::Merge(json!({
        "metadata": {
            "uid": judged.lease.uid,
            "resourceVersion": judged.lease.resource_version,
            "annotations": annotations,
        },
        "spec": {"holderIdentity": record.previous_holder()},
    }))
}

/// A Terraform lock that is taken and given back looks as before. Only the server's write times tell.
fn was_written_after_the_record(judged: &Judged) -> bool {
    let object = judged.value().unwrap_or_default();
    let entries: Vec<ManagedFieldsEntry> =
        Vec::deserialize(&object["metadata"]["managedFields"]).unwrap_or_default();
    let owns_the_record = |entry: &&ManagedFieldsEntry| {
        entry.fields_v1.as_ref().is_some_and(|fields| {
            let annotations = &fields.0["f:metadata"]["f:annotations"];
            annotations.get(format!("f:{RECORD_ANNOTATION}")).is_some()
        })
    };
    let Some(release) = entries.iter().find(owns_the_record) else {
        return false;
    };
    entries.iter().any(|entry| entry.time > release.time)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::NOW;
    use crate::model::systems::Systems;
    use crate::model::verdict::Moment;

    fn released(change: Value) -> Judged {
        let record = json!({
            "previous": {"holderIdentity": "job", "acquireTime": "2026-06-01T10:00:00.000000Z"},
            "droppedAnnotations": {"info": "kept"},
        });
        let mut object = json!({
            "metadata": {"name": "lock", "annotations": {RECORD_ANNOTATION: record.to_string()}},
            "spec": {"acquireTime": "2026-06-01T10:00:00.000000Z"},
        });
        json_patch::merge(&mut object, &change);
        Judged::from_json(&object.to_string(), Moment::at(*NOW), Systems::built_in()).unwrap()
    }

    #[test]
    fn only_a_lock_that_is_as_its_release_left_it_is_restored() {
        use UndoRefusal::*;
        let annotation =
            |name: &str, value: Value| json!({"metadata": {"annotations": {name: value}}});
        let other_write_at = |time: &str| {
            let ours = json!({"f:metadata": {"f:annotations": {"f:kubectl-lease/released": {}}}});
            json!({"metadata": {"managedFields": [
                {"time": "2026-06-01T11:00:00Z", "fieldsV1": ours},
                {"time": time, "fieldsV1": {}},
            ]}})
        };
        for (change, expected) in [
            (json!({}), None),
            (other_write_at("2026-06-01T10:00:00Z"), None),
            (other_write_at("2026-06-01T11:00:01Z"), Some(Edited)),
            (json!({"spec": {"holderIdentity": ""}}), Some(Edited)),
            (
                json!({"spec": {"acquireTime": "2026-06-01T11:30:00.000000Z"}}),
                Some(Edited),
            ),
            (annotation("info", "new".into()), Some(Edited)),
            (
                json!({"spec": {"holderIdentity": "b"}}),
                Some(Taken("b".into())),
            ),
            (json!({"spec": {"leaseDurationSeconds": 1}}), Some(Election)),
            (annotation(RECORD_ANNOTATION, Value::Null), Some(NoRecord)),
            (annotation(RECORD_ANNOTATION, "{".into()), Some(NoRecord)),
            (
                annotation("kubectl-lease/protected", "ask".into()),
                Some(Protected),
            ),
        ] {
            assert_eq!(
                plan_undo(&released(change.clone())).err(),
                expected,
                "{change}"
            );
        }
    }
}
