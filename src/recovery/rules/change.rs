//! The writes of a release, each with the condition that keeps it from overwriting anything unseen.

use serde_json::{Value, json};

use crate::lease::judged::Judged;
use crate::lease::legacy_lock::{LEGACY_LOCK_ANNOTATION, LegacyLock};
use crate::lease::record::Lease;
use crate::lease::release_record::{RECORD_ANNOTATION, ReleaseRecord};
use crate::lease::systems::system::{Freed, Type};
use crate::lease::time::Time;
use crate::lease::write::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Fence { identity: &'a str, seconds: u64 },
    RenewFence,
    Restore,
    Clear,
    Delete,
}

/// All of an object's annotations must fit in 256 KiB.
const LONGEST_RECORDED_HOLDER: usize = 32 * 1024;

pub fn new_record(judged: &Judged, user: &str, reason: Option<&str>, now: Time) -> ReleaseRecord {
    // Finishing an earlier release must not lose whom that one displaced.
    let earlier = ReleaseRecord::of(&judged.lease).filter(|_| judged.lease.real_holder().is_none());
    let mut previous =
        earlier.map_or_else(|| judged.value()["spec"].take(), |record| record.previous);
    if let Some(Value::String(holder)) = previous.get_mut("holderIdentity") {
        holder.truncate(holder.floor_char_boundary(LONGEST_RECORDED_HOLDER));
    }
    let dropped =
        dropped_annotation(judged).and_then(|name| judged.lease.annotations.get_key_value(name));
    ReleaseRecord {
        time: now.with_micros(),
        user: user.to_owned(),
        reason: reason.map(str::to_owned),
        previous,
        dropped_annotations: dropped
            .into_iter()
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    }
}

pub fn dropped_annotation(judged: &Judged) -> Option<&'static str> {
    match judged.verdict.system?.freed {
        Freed::ByClearingWith(annotation) => Some(annotation),
        Freed::ByClearing | Freed::ByDeleting | Freed::Protected(_) => None,
    }
}

impl Change<'_> {
    /// `original` is the Lease as the user saw it, and `latest` as it was last read.
    pub fn on_lease(
        self,
        original: &Judged,
        latest: &Lease,
        record: &ReleaseRecord,
        now: Time,
    ) -> Write {
        let (now, record) = (now.with_micros(), json!(record).to_string());
        let merge = |annotations: Value, spec: Value| {
            let metadata = json!({"uid": latest.uid, "resourceVersion": latest.resource_version, "annotations": annotations});
            Write::Merge(json!({"metadata": metadata, "spec": spec}))
        };
        match self {
            // A live holder changes the resourceVersion all the time, so this one is conditional on the holder.
            Self::Fence { identity, seconds } => {
                let test =
                    |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
                let add =
                    |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
                let mut patch = vec![
                    test("/metadata/uid", json!(latest.uid)),
                    test("/spec/holderIdentity", json!(latest.spec.holder_identity)),
                    test(
                        "/spec/leaseDurationSeconds",
                        json!(latest.spec.lease_duration_seconds),
                    ),
                    add("/spec/holderIdentity", json!(identity)),
                    add("/spec/leaseDurationSeconds", json!(seconds)),
                    add("/spec/acquireTime", json!(now)),
                    add("/spec/renewTime", json!(now)),
                ];
                if latest.annotations.is_empty() {
                    patch.extend([
                        test("/metadata/annotations", Value::Null),
                        add("/metadata/annotations", json!({})),
                    ]);
                }
                patch.push(add(
                    &format!(
                        "/metadata/annotations/{}",
                        RECORD_ANNOTATION.replace('/', "~1")
                    ),
                    json!(record),
                ));
                Write::JsonPatch(patch.into())
            }
            Self::RenewFence => merge(json!({}), json!({"renewTime": now})),
            Self::Restore => {
                let spec = &original.lease.spec;
                merge(
                    json!({RECORD_ANNOTATION: original.lease.annotations.get(RECORD_ANNOTATION)}),
                    json!({
                        "holderIdentity": spec.holder_identity,
                        "leaseDurationSeconds": spec.lease_duration_seconds,
                        "acquireTime": spec.acquire_time.map(Time::with_micros),
                    }),
                )
            }
            Self::Clear => {
                let mut annotations = json!({RECORD_ANNOTATION: record});
                if let Some(name) = dropped_annotation(original) {
                    annotations[name] = Value::Null;
                }
                // `""` keeps a Terraform lock locked; `null` jams or crashes several electors, as do missing times.
                let spec = match original.verdict.kind {
                    Type::Lock => json!({"holderIdentity": null}),
                    Type::Election | Type::Heartbeat => vacant(&now),
                };
                merge(annotations, spec)
            }
            Self::Delete => Write::Delete {
                uid: latest.uid.clone(),
                resource_version: latest.resource_version.clone(),
            },
        }
    }

    /// The twin's new record. A twin is never deleted: it may hold more than the lock.
    pub fn on_legacy_lock(
        self,
        legacy_lock: &LegacyLock,
        original: &LegacyLock,
        now: Time,
    ) -> Write {
        let now = now.to_string();
        let fields = match self {
            Self::Fence { identity, seconds } => {
                json!({"holderIdentity": identity, "leaseDurationSeconds": seconds, "acquireTime": now, "renewTime": now})
            }
            Self::RenewFence => json!({"renewTime": now}),
            Self::Restore => json!({}),
            Self::Clear | Self::Delete => vacant(&now),
        };
        let mut record = if self == Self::Restore {
            original
        } else {
            legacy_lock
        }
        .record
        .clone();
        record.extend(fields.as_object().cloned().unwrap_or_default());
        let annotations = json!({LEGACY_LOCK_ANNOTATION: Value::from(record).to_string()});
        Write::Merge(
            json!({"metadata": {"uid": legacy_lock.uid, "resourceVersion": legacy_lock.resource_version, "annotations": annotations}}),
        )
    }
}

/// What client-go writes when it gives a lock up.
fn vacant(now: &str) -> Value {
    json!({"holderIdentity": "", "leaseDurationSeconds": 1, "acquireTime": now, "renewTime": now})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::examples::{NOW, judged, lease};

    #[test]
    fn the_record_of_the_first_release_still_reads_and_outlives_its_fence() {
        let stored = r#"{"time":"2026-01-01T00:00:00.000000Z","user":"ana","reason":"hung",
            "previous":{"holderIdentity":"old","leaseDurationSeconds":15},"droppedAnnotations":{"a":"b"}}"#;
        let mut fence = lease("kubectl-lease-fence_1", 17, 60);
        fence
            .annotations
            .insert(RECORD_ANNOTATION.into(), stored.into());
        assert_eq!(
            json!(ReleaseRecord::of(&fence)),
            serde_json::from_str::<Value>(stored).unwrap()
        );
        assert_eq!(
            new_record(&judged(fence), "bo", None, *NOW).previous_holder(),
            Some("old")
        );
    }
}
