//! The writes of a release, each with the condition that keeps it from overwriting anything unseen.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::catalogue::Freed;
use super::super::record::{FENCE_PREFIX, Labels, Lease};
use super::super::time::Time;
use super::super::verdict::{Judged, Type};

pub const RECORD_ANNOTATION: &str = "kubectl-lease/released";
pub const TWIN_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
/// All of an object's annotations must fit in 256 KiB.
const LONGEST_RECORDED_HOLDER: usize = 32 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Fence { identity: &'a str, seconds: u64 },
    RenewFence,
    Restore,
    Clear,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Merge(Value),
    JsonPatch(Value),
    Delete(Value),
}

/// What a release leaves in [`RECORD_ANNOTATION`]. Later versions must read it: fields may only be added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub time: String,
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The spec before the release.
    pub previous: Value,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub dropped_annotations: Labels,
}

impl Record {
    pub fn of(lease: &Lease) -> Option<Self> {
        serde_json::from_str(lease.annotations.get(RECORD_ANNOTATION)?).ok()
    }

    pub fn new(judged: &Judged, user: &str, reason: Option<&str>, now: Time) -> Self {
        // Finishing an earlier release must not lose whom that one displaced.
        let earlier = Self::of(&judged.lease).filter(|_| judged.lease.real_holder().is_none());
        let mut previous =
            earlier.map_or_else(|| judged.value()["spec"].take(), |record| record.previous);
        if let Some(Value::String(holder)) = previous.get_mut("holderIdentity") {
            holder.truncate(holder.floor_char_boundary(LONGEST_RECORDED_HOLDER));
        }
        let dropped = dropped_annotation(judged)
            .and_then(|name| judged.lease.annotations.get_key_value(name));
        Self {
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

    pub fn previous_holder(&self) -> Option<&str> {
        self.previous["holderIdentity"]
            .as_str()
            .filter(|holder| !holder.is_empty())
    }

    /// Whether `lease` shows that the write which carried this record was applied.
    pub fn is_on(&self, lease: &Lease) -> bool {
        Self::of(lease).is_some_and(|found| (&found.time, &found.user) == (&self.time, &self.user))
    }
}

pub fn may_have_twins(judged: &Judged) -> bool {
    judged.verdict.kind == Type::Election
        && (judged.lease.holder().is_some() || Record::of(&judged.lease).is_some())
}

pub fn dropped_annotation(judged: &Judged) -> Option<&'static str> {
    match judged.verdict.writer?.freed {
        Freed::ByClearingWith(annotation) => Some(annotation),
        Freed::ByClearing | Freed::ByDeleting | Freed::Protected(_) => None,
    }
}

impl Change<'_> {
    /// `original` is the Lease as the user saw it, and `latest` as it was last read.
    pub fn on_lease(self, original: &Judged, latest: &Lease, record: &Record, now: Time) -> Write {
        let (now, record) = (now.with_micros(), json!(record).to_string());
        let merge = |annotations: Value, spec: Value| {
            let metadata = json!({"uid": latest.uid, "resourceVersion": latest.version, "annotations": annotations});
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
            Self::Delete => Write::Delete(
                json!({"preconditions": {"uid": latest.uid, "resourceVersion": latest.version}}),
            ),
        }
    }

    /// The twin's new record. A twin is never deleted: it may hold more than the lock.
    pub fn on_twin(self, twin: &Twin, original: &Twin, now: Time) -> Write {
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
            twin
        }
        .record
        .clone();
        record.extend(fields.as_object().cloned().unwrap_or_default());
        let annotations = json!({TWIN_ANNOTATION: Value::from(record).to_string()});
        Write::Merge(
            json!({"metadata": {"uid": twin.uid, "resourceVersion": twin.version, "annotations": annotations}}),
        )
    }
}

/// What client-go writes when it gives a lock up.
fn vacant(now: &str) -> Value {
    json!({"holderIdentity": "", "leaseDurationSeconds": 1, "acquireTime": now, "renewTime": now})
}

/// A ConfigMap or Endpoints that is the other half of a lock. While the halves disagree nobody can lead.
#[derive(Clone, Debug)]
pub struct Twin {
    pub kind: TwinKind,
    uid: String,
    version: String,
    record: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum TwinKind {
    ConfigMap,
    Endpoints,
}

impl Twin {
    pub fn read(kind: TwinKind, object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        Some(Self {
            kind,
            uid: metadata["uid"].as_str()?.to_owned(),
            version: metadata["resourceVersion"].as_str()?.to_owned(),
            record: serde_json::from_str(metadata["annotations"][TWIN_ANNOTATION].as_str()?)
                .ok()?,
        })
    }

    pub fn holder(&self) -> &str {
        self.record
            .get("holderIdentity")
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// False for a record that a migration to Leases left behind.
    pub fn mirrors(&self, lease: &Lease) -> bool {
        // A release by someone who could not see the twin leaves it with the holder that the Lease had.
        let released = Record::of(lease).filter(|_| lease.real_holder().is_none());
        let mut holders = lease
            .holder()
            .into_iter()
            .chain(released.as_ref().and_then(Record::previous_holder));
        holders.any(|holder| holder == self.holder() || self.holder().starts_with(FENCE_PREFIX))
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::examples::{NOW, judged, lease};
    use super::*;

    #[test]
    fn the_record_of_the_first_release_still_reads_and_outlives_its_fence() {
        let stored = r#"{"time":"2026-01-01T00:00:00.000000Z","user":"ana","reason":"hung",
            "previous":{"holderIdentity":"old","leaseDurationSeconds":15},"droppedAnnotations":{"a":"b"}}"#;
        let mut fence = lease("kubectl-lease-fence_1", 17, 60);
        fence
            .annotations
            .insert(RECORD_ANNOTATION.into(), stored.into());
        assert_eq!(
            json!(Record::of(&fence)),
            serde_json::from_str::<Value>(stored).unwrap()
        );
        assert_eq!(
            Record::new(&judged(fence), "bo", None, *NOW).previous_holder(),
            Some("old")
        );
    }
}
