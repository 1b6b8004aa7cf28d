//! The writes of a release, each with the condition that keeps it from overwriting anything unseen.

use std::time::Duration;

use serde_json::{Value, json};

use crate::model::judged::Judged;
use crate::model::legacy_lock::{LEGACY_LOCK_ANNOTATION, LegacyLock};
use crate::model::record::Lease;
use crate::model::release_record::{RECORD_ANNOTATION, ReleaseRecord};
use crate::model::reservation::Reservation;
use crate::model::systems::system::{FreeHolder, Freed, Type};
use crate::model::time::Time;
use crate::model::write::Write;
use crate::recovery::lengths::clock_lead;

/// All of an object's annotations must fit in 256 KiB.
const LONGEST_RECORDED_HOLDER: usize = 32 * 1024;
/// The duration that client-go writes when it gives a Lease up.
pub const FREE_SECONDS: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// It is conditional on the holder and, with `pins_version`, on the resourceVersion.
    RaiseFence {
        identity: String,
        seconds: u64,
        pins_version: bool,
    },
    RenewFence {
        identity: String,
        seconds: u64,
    },
    /// Puts the old holder back.
    Restore,
    /// A plain clear is a hand-over that chooses nobody.
    Free(HandOver),
    Delete,
}

/// A write that frees a Lease and chooses who takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HandOver {
    /// A name, and how long it holds the Lease unless its owner claims it. Without one, the holder is cleared.
    pub holder: Option<(String, Duration)>,
    pub preferred_holder: Option<String>,
    pub reservation: Option<Reservation>,
}

/// `object` is the whole of `judged`.
pub fn new_record(
    judged: &Judged,
    object: &Value,
    user: &str,
    reason: Option<&str>,
    now: Time,
) -> ReleaseRecord {
    let lease = &judged.lease;
    // Finishing an earlier release must not lose whom that one displaced.
    let mut previous = match ReleaseRecord::of(lease) {
        Some(earlier) if lease.real_holder().is_none() => earlier.previous,
        _ => object["spec"].clone(),
    };
    if let Some(Value::String(holder)) = previous.get_mut("holderIdentity") {
        holder.truncate(holder.floor_char_boundary(LONGEST_RECORDED_HOLDER));
    }
    let mut dropped_annotations = lease.annotations.clone();
    dropped_annotations.retain(|name, _| dropped_annotation(judged) == Some(name));
    ReleaseRecord {
        time: now.with_micros(),
        user: user.to_owned(),
        reason: reason.map(str::to_owned),
        previous,
        dropped_annotations,
        fenced: None,
        guarded: false,
    }
}

pub fn dropped_annotation(judged: &Judged) -> Option<&'static str> {
    match judged.verdict.system?.freed {
        Freed::ByClearingWith(annotation) => Some(annotation),
        Freed::ByClearing | Freed::ByDeleting | Freed::Protected(_) => None,
    }
}

/// What stands for nobody. `""` keeps a Terraform lock locked, and `null` jams or crashes several electors.
pub fn free_holder(judged: &Judged) -> Option<&'static str> {
    let chosen = judged.verdict.system.and_then(|system| system.free_holder);
    match (chosen, judged.verdict.kind) {
        (Some(FreeHolder::Absent), _) | (None, Type::Lock) => None,
        (Some(FreeHolder::Empty), _) | (None, Type::Election | Type::Heartbeat) => Some(""),
    }
}

impl Update {
    /// `original` is the Lease as the user saw it, and `latest` as it was last read.
    pub fn on_lease(
        &self,
        original: &Judged,
        latest: &Lease,
        record: &ReleaseRecord,
        time: Time,
    ) -> Write {
        let merge = |mut metadata: Value, spec: Value| {
            metadata["uid"] = json!(latest.uid);
            metadata["resourceVersion"] = json!(latest.resource_version);
            Write::Merge(json!({"metadata": metadata, "spec": spec}))
        };
        let now = time.with_micros();
        let record = &ReleaseRecord {
            fenced: Some(matches!(self, Self::RaiseFence { .. }) || latest.is_fence()),
            ..record.clone()
        };
        match self {
            Self::RaiseFence {
                identity,
                seconds,
                pins_version,
            } => {
                let spec = held_by(identity, *seconds, &now);
                raise_fence(latest, &spec, record, *pins_version)
            }
            Self::RenewFence { seconds, .. } => {
                let mut spec = json!({"renewTime": now, "leaseDurationSeconds": seconds});
                // Pekko writes no renewTime, and takes a Lease whose acquireTime is old.
                if original.lease.spec.renew_time.is_none() {
                    spec["acquireTime"] = json!(now);
                }
                merge(json!({}), spec)
            }
            Self::Restore => {
                let Lease {
                    spec, annotations, ..
                } = &*original.lease;
                let earlier_record = annotations.get(RECORD_ANNOTATION);
                let spec = json!({
                    "holderIdentity": spec.holder_identity,
                    "leaseDurationSeconds": spec.lease_duration_seconds,
                    "acquireTime": spec.acquire_time.map(Time::with_micros),
                });
                merge(
                    json!({"annotations": {RECORD_ANNOTATION: earlier_record}}),
                    spec,
                )
            }
            Self::Free(hand_over) => {
                let mut metadata = match &hand_over.reservation {
                    Some(it) => json!({"labels": it.labels(), "annotations": it.annotations()}),
                    None => json!({}),
                };
                metadata["annotations"][RECORD_ANNOTATION] = json!(json!(record).to_string());
                if let Some(name) = dropped_annotation(original) {
                    metadata["annotations"][name] = Value::Null;
                }
                merge(
                    metadata,
                    freed_spec(original, latest, record, hand_over, time),
                )
            }
            Self::Delete => Write::Delete {
                uid: latest.uid.clone(),
                resource_version: latest.resource_version.clone(),
            },
        }
    }

    /// A legacy lock is cleared and never deleted, because its object may hold more than the lock.
    pub fn on_legacy_lock(&self, original: &LegacyLock, latest: &LegacyLock, now: Time) -> Write {
        let now = now.to_string();
        let mut record = Value::from(latest.record.clone());
        let fields = match self {
            Self::RenewFence { identity, seconds } if latest.holder() == identity => {
                json!({"renewTime": now, "leaseDurationSeconds": seconds})
            }
            Self::RaiseFence {
                identity, seconds, ..
            }
            | Self::RenewFence { identity, seconds } => held_by(identity, *seconds, &now),
            Self::Restore => {
                record = original.record.clone().into();
                json!({})
            }
            Self::Free(HandOver {
                holder: Some((holder, duration)),
                ..
            }) => held_by(holder, duration.as_secs(), &now),
            Self::Free(_) | Self::Delete => held_by("", FREE_SECONDS, &now),
        };
        json_patch::merge(&mut record, &fields);
        Write::Merge(json!({"metadata": {
            "uid": latest.uid,
            "resourceVersion": latest.resource_version,
            "annotations": {LEGACY_LOCK_ANNOTATION: record.to_string()},
        }}))
    }
}

fn held_by(holder: &str, seconds: u64, now: &str) -> Value {
    json!({"holderIdentity": holder, "leaseDurationSeconds": seconds, "acquireTime": now, "renewTime": now})
}

/// Only a JSON patch can be conditional on the holder.
fn raise_fence(latest: &Lease, spec: &Value, record: &ReleaseRecord, pins_version: bool) -> Write {
    let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let mut patch = vec![
        test("/metadata/uid", json!(latest.uid)),
        test("/spec/holderIdentity", json!(latest.spec.holder_identity)),
        test(
            "/spec/leaseDurationSeconds",
            json!(latest.spec.lease_duration_seconds),
        ),
    ];
    if pins_version {
        patch.push(test(
            "/metadata/resourceVersion",
            json!(latest.resource_version),
        ));
    }
    for (name, value) in spec.as_object().into_iter().flatten() {
        patch.push(add(&format!("/spec/{name}"), value.clone()));
    }
    if latest.annotations.is_empty() {
        patch.push(test("/metadata/annotations", Value::Null));
        patch.push(add("/metadata/annotations", json!({})));
    }
    let name = RECORD_ANNOTATION.replace('/', "~1");
    let record = json!(record).to_string();
    patch.push(add(&format!("/metadata/annotations/{name}"), json!(record)));
    Write::JsonPatch(patch.into())
}

fn freed_spec(
    original: &Judged,
    latest: &Lease,
    record: &ReleaseRecord,
    hand_over: &HandOver,
    time: Time,
) -> Value {
    let now = &time.with_micros();
    let previous = &record.previous;
    let had_no_duration = previous.is_object() && previous["leaseDurationSeconds"].is_null();
    let mut spec = match &hand_over.holder {
        Some((holder, duration)) => {
            // To a rival whose clock is as far ahead as the old holder's, the server's time would be long past.
            let lease = &original.lease;
            let times = lease.own_time().zip(lease.trusted_write_time());
            let lead = times.map_or(Duration::ZERO, |(own, written)| clock_lead(own, written));
            let mut spec = held_by(holder, duration.as_secs(), &time.after(lead).with_micros());
            let transitions = latest.spec.lease_transitions.unwrap_or(0);
            spec["leaseTransitions"] = json!(transitions.saturating_add(1));
            spec
        }
        None if original.verdict.kind == Type::Lock && !latest.is_fence() => {
            return json!({"holderIdentity": free_holder(original)});
        }
        // This is what client-go writes when it gives a Lease up. Some electors throw if a field is missing.
        None => {
            let mut spec = held_by("", FREE_SECONDS, now);
            spec["holderIdentity"] = json!(free_holder(original));
            spec
        }
    };
    // An elector that never writes a field would leave this one on its next holder's Lease.
    if had_no_duration {
        spec["leaseDurationSeconds"] = Value::Null;
        if previous["renewTime"].is_null() {
            spec["renewTime"] = Value::Null;
        }
    } else if let Some(duration) = duration_set_by_another(original) {
        spec["leaseDurationSeconds"] = json!(duration);
        // Some candidates take only a Lease that has expired, whoever holds it.
        if hand_over.holder.is_none() {
            spec["renewTime"] = json!(time.plus(-i64::from(duration)).with_micros());
        }
    }
    if let Some(preferred) = &hand_over.preferred_holder {
        spec["preferredHolder"] = json!(preferred);
    }
    spec
}

/// The duration, if a chart or a person wrote it and the holder never has. The next holder may not either.
pub fn duration_set_by_another(judged: &Judged) -> Option<i32> {
    let object = judged.value()?;
    let holders_manager = judged.lease.manager.as_deref()?;
    let entries = object["metadata"]["managedFields"].as_array()?;
    let mut owners = entries
        .iter()
        .filter(|entry| entry["fieldsV1"]["f:spec"]["f:leaseDurationSeconds"].is_object());
    let is_anothers =
        owners.clone().next().is_some() && !owners.any(|entry| entry["manager"] == holders_manager);
    let duration = judged.lease.spec.lease_duration_seconds;
    duration.filter(|_| is_anothers && judged.lease.real_holder().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, judged, lease};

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
        let record = new_record(&judged(fence), &json!({}), "bo", None, *NOW);
        assert_eq!(record.previous_holder(), Some("old"));
    }

    fn freed(previous: Value, hand_over: HandOver) -> Value {
        let original = judged(lease("old", 15, 1));
        let record = ReleaseRecord {
            previous,
            ..ReleaseRecord::default()
        };
        match Update::Free(hand_over).on_lease(&original, &original.lease, &record, *NOW) {
            Write::Merge(patch) => patch,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_clear_leaves_no_field_that_the_holder_never_wrote() {
        let spec = &freed(json!({"acquireTime": "t"}), HandOver::default())["spec"];
        let expected = json!({"holderIdentity": "", "acquireTime": NOW.with_micros(), "renewTime": null, "leaseDurationSeconds": null});
        assert_eq!(spec, &expected);
    }

    #[test]
    fn a_hand_over_names_the_holder_with_a_short_duration() {
        let hand_over = HandOver {
            holder: Some(("new".into(), Duration::from_secs(6))),
            ..HandOver::default()
        };
        let patch = freed(json!({"leaseDurationSeconds": 15}), hand_over);
        let mut expected = held_by("new", 6, &NOW.with_micros());
        expected["leaseTransitions"] = json!(1);
        assert_eq!(patch["spec"], expected);
        assert_eq!(patch["metadata"]["resourceVersion"], "1");
    }
}
