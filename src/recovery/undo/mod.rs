//! Whether a release can be undone, and the write that does it.

pub mod words;

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::record::{API_VERSION, Lease, Spec};
use crate::model::release_record::{RECORD_ANNOTATION, ReleaseRecord};
use crate::model::systems::system::Type;
use crate::model::write::Write;
use crate::recovery::options::DryRun;

/// It owns the holder field of a released Lock, until anyone writes that field.
const GUARD_MANAGER: &str = "kubectl-lease-undo";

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
        || was_written_after(&record, judged)
    {
        return Err(UndoRefusal::Edited);
    }
    Ok(record)
}

pub enum UndoEnding {
    Restored,
    DryRun,
    /// Someone else wrote first.
    Changed,
    Failed(Failure),
    /// The write got no answer, and no read shows that it was applied.
    Unknown(Failure),
    /// The run was cancelled while the write was on its way.
    Interrupted,
}

pub async fn undo(
    cluster: &Cluster,
    judged: &Judged,
    record: &ReleaseRecord,
    dry_run: DryRun,
) -> UndoEnding {
    if dry_run == DryRun::Client {
        return UndoEnding::DryRun;
    }
    let key = &judged.lease.key;
    let options = WriteOptions {
        timeout_policy: TimeoutPolicy::OneTry,
        dry_run: dry_run == DryRun::Server,
    };
    match cluster
        .write_lease(key, undo_write(judged, record), options)
        .await
    {
        Ok(_) if options.dry_run => UndoEnding::DryRun,
        Ok(_) => UndoEnding::Restored,
        Err(failure) if failure.is(StatusCode::CONFLICT) || failure.is_not_found() => {
            UndoEnding::Changed
        }
        Err(failure) if failure.changed_nothing() || options.dry_run => UndoEnding::Failed(failure),
        Err(failure) => match cluster.lease(key, TimeoutPolicy::Retry).await {
            Ok(Some(now))
                if now.lease.holder() == record.previous_holder() && !record.is_on(&now.lease) =>
            {
                UndoEnding::Restored
            }
            _ => UndoEnding::Unknown(failure),
        },
    }
}

/// A Lock that another client takes and gives back looks exactly as before, with no trace of that client. So
/// an entry in `managedFields` claims the empty holder field. The server drops it when anyone sets a holder.
///
/// `released` is the Lease as the release's write left it. That write cannot claim a field that it removes.
pub fn guard_write(released: &Lease) -> Option<Write> {
    let mut record = ReleaseRecord::of(released).filter(|_| released.holder().is_none())?;
    record.guarded = true;
    let entry = json!({
        "manager": GUARD_MANAGER, "operation": "Update", "apiVersion": API_VERSION, "time": released.created,
        "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:holderIdentity": {}}},
    });
    let annotation = format!(
        "/metadata/annotations/{}",
        RECORD_ANNOTATION.replace('/', "~1")
    );
    Some(Write::JsonPatch(json!([
        {"op": "test", "path": "/metadata/resourceVersion", "value": released.resource_version},
        {"op": "add", "path": "/metadata/managedFields/-", "value": entry},
        {"op": "replace", "path": annotation, "value": json!(record).to_string()},
    ])))
}

/// Puts the holder and the annotations back, and removes the record, if the Lease is still as it was read.
fn undo_write(judged: &Judged, record: &ReleaseRecord) -> Write {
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

/// A Terraform lock that is taken and given back looks as before. Only the guard and the server's write times tell.
fn was_written_after(record: &ReleaseRecord, judged: &Judged) -> bool {
    let object = judged.value().unwrap_or_default();
    let entries: Vec<ManagedFieldsEntry> =
        Vec::deserialize(&object["metadata"]["managedFields"]).unwrap_or_default();
    let is_guard = |entry: &ManagedFieldsEntry| entry.manager.as_deref() == Some(GUARD_MANAGER);
    if record.guarded && !entries.iter().any(is_guard) {
        return true;
    }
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
