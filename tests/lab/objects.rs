//! Objects to stage a scene with.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const UUID: &str = "0b0e7a52-6c1d-4f6e-9a35-3d2f8c41e7b9";
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// A Lease's time, `seconds` before now.
pub fn ago(seconds: i64) -> String {
    format!(
        "{:.6}",
        Timestamp::now() - SignedDuration::from_secs(seconds)
    )
}

/// The identity that controller-runtime would use in `pod`.
pub fn identity(pod: &str) -> String {
    format!("{pod}_{UUID}")
}

pub trait With {
    /// Merges `patch` in, as a merge patch does.
    fn with(self, patch: Value) -> Value;
}

impl With for Value {
    fn with(self, patch: Value) -> Value {
        match (self, patch) {
            (Value::Object(mut fields), Value::Object(changes)) => {
                for (key, change) in changes {
                    let old = fields.remove(&key).unwrap_or_default();
                    if !change.is_null() {
                        fields.insert(key, old.with(change));
                    }
                }
                fields.into()
            }
            (_, patch) => patch,
        }
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn bare_lease(name: &str, spec: Value) -> Value {
    object("coordination.k8s.io/v1", "Lease", name).with(json!({"spec": spec}))
}

pub fn lease(name: &str, holder: &str, duration: i64, renewed_ago: i64) -> Value {
    let spec = json!({
        "holderIdentity": holder, "leaseDurationSeconds": duration, "leaseTransitions": 3,
        "acquireTime": ago(renewed_ago + HOUR), "renewTime": ago(renewed_ago),
    });
    bare_lease(name, spec)
}

/// Held by a Pod that has been gone for three days.
pub fn abandoned_lease(name: &str) -> Value {
    lease(
        name,
        &identity("webhook-7d9f8b6c5d-x2x9z"),
        60,
        3 * DAY + 10,
    )
}

pub fn terraform_lock(name: &str, id: &str, created_ago: i64) -> Value {
    let info = json!({"ID": id, "Operation": "OperationTypeApply", "Who": "ci@runner-7", "Created": ago(created_ago)});
    bare_lease(name, json!({"holderIdentity": id})).with(json!({"metadata": {
        "labels": {"tfstate": "true", "app.kubernetes.io/managed-by": "terraform"},
        "annotations": {"app.terraform.io/lock-info": info.to_string()},
    }}))
}

pub fn heartbeat(node: &str, renewed_ago: i64) -> Value {
    bare_lease(
        node,
        json!({"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": ago(renewed_ago)}),
    )
}

pub fn owned_by(api_version: &str, kind: &str, name: &str, uid: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

pub fn node(name: &str, ready: bool) -> Value {
    let status = if ready { "True" } else { "Unknown" };
    object("v1", "Node", name)
        .with(json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}))
}

/// A ready Pod. One with a name such as `web-7d9f8b6c5d-x2x9z` belongs to the Deployment `web`.
pub fn pod(name: &str, node: &str) -> Value {
    let pod = object("v1", "Pod", name).with(json!({
        "spec": {"nodeName": node, "containers": [{"name": "main", "image": "example"}]},
        "status": {"phase": "Running", "startTime": ago(DAY), "conditions": [{"type": "Ready", "status": "True"}]},
    }));
    match name.rsplitn(3, '-').collect::<Vec<_>>()[..] {
        [_, hash, deployment] if hash.len() == 10 => pod
            .with(owned_by(
                "apps/v1",
                "ReplicaSet",
                &format!("{deployment}-{hash}"),
                UUID,
            ))
            .with(json!({"metadata": {"labels": {"pod-template-hash": hash}}})),
        _ => pod,
    }
}

/// For a Pod whose container keeps exiting. It is running again unless `waiting` gives a reason.
pub fn restarting(restarts: i64, waiting: Option<&str>) -> Value {
    let state = waiting.map_or(
        json!({"running": {"startedAt": ago(90)}}),
        |why| json!({"waiting": {"reason": why}}),
    );
    let ready = if waiting.is_none() { "True" } else { "False" };
    json!({"status": {
        "conditions": [{"type": "Ready", "status": ready}],
        "containerStatuses": [{
            "name": "main", "image": "example", "imageID": "", "ready": waiting.is_none(),
            "restartCount": restarts, "state": state,
            "lastState": {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": ago(100)}},
        }],
    }})
}
