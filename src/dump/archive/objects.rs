//! Writes the plugin's own types back as Kubernetes objects. A field that those types lack cannot leak.

use serde_json::{Value, json};

use crate::model::election::workload_object::{STALLED, WorkloadObject};
use crate::model::event::LeaseEvent;
use crate::model::judged::Judged;
use crate::model::node::Node;
use crate::model::pod::{Container, ContainerExit, ContainerState, Pod, Trouble};
use crate::model::record::{API_VERSION, Owner};
use crate::model::systems::TERRAFORM_LOCK_INFO;
use crate::model::time::Time;
use crate::model::timings::settings::Settings;
use crate::model::workload::WorkloadId;

pub fn lease(judged: &Judged) -> Value {
    let (lease, spec) = (&judged.lease, &judged.lease.spec);
    let mut annotations = lease.annotations.clone();
    annotations.retain(|name, _| name.starts_with("kubectl-lease/") || name == TERRAFORM_LOCK_INFO);
    let write = |time: Time| json!([{"manager": lease.manager, "time": time, "fieldsV1": {"f:spec": {"f:renewTime": {}, "f:acquireTime": {}}}}]);
    json!({
        "apiVersion": API_VERSION, "kind": "Lease",
        "metadata": {
            "namespace": lease.key.namespace, "name": lease.key.name,
            "uid": lease.uid, "resourceVersion": lease.resource_version,
            "creationTimestamp": lease.created,
            "labels": lease.labels, "annotations": annotations,
            "ownerReferences": owners(&lease.owners),
            "managedFields": lease.write_time.map(write),
        },
        "spec": {
            "holderIdentity": spec.holder_identity,
            "leaseDurationSeconds": spec.lease_duration_seconds,
            "acquireTime": spec.acquire_time.map(Time::with_micros),
            "renewTime": spec.renew_time.map(Time::with_micros),
            "leaseTransitions": spec.lease_transitions,
            "strategy": spec.strategy, "preferredHolder": spec.preferred_holder,
        },
        "status": {"state": judged.verdict.state, "type": judged.verdict.kind, "observedAt": judged.verdict.observed},
    })
}

pub fn pod(pod: &Pod) -> Value {
    let is_ready = if pod.trouble.is_none() {
        "True"
    } else {
        "False"
    };
    let mut conditions =
        vec![json!({"type": "Ready", "status": is_ready, "lastTransitionTime": pod.ready_since})];
    if let Some(message) = &pod.held_up_by {
        conditions.push(json!({"type": "PodScheduled", "status": "False", "message": message}));
    }
    let phase = match pod.trouble.as_ref().map(Trouble::as_str) {
        Some("Succeeded" | "Completed") if pod.finished => "Succeeded",
        _ if pod.finished => "Failed",
        _ => "Running",
    };
    let reason = pod.trouble.as_ref().filter(|it| **it != Trouble::NotReady);
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": pod.key.namespace, "name": pod.key.name, "uid": pod.uid,
            "creationTimestamp": pod.created, "deletionTimestamp": pod.deletion_deadline,
            "labels": pod.labels, "ownerReferences": owners(&pod.owners),
        },
        "spec": {
            "nodeName": pod.node, "hostname": pod.hostname, "hostNetwork": pod.host_network,
            "serviceAccountName": pod.service_account,
            "terminationGracePeriodSeconds": pod.grace_seconds,
            "containers": Vec::from_iter(pod.containers.iter().map(container)),
        },
        "status": {
            "phase": phase, "reason": reason.map(Trouble::as_str), "startTime": pod.started,
            "podIPs": Vec::from_iter(pod.ips.iter().map(|ip| json!({"ip": ip}))),
            "conditions": conditions,
            "containerStatuses": Vec::from_iter(pod.containers.iter().map(container_status)),
            "restartsInRow": pod.is_brief.then_some(pod.restarts),
        },
    })
}

fn container(container: &Container) -> Value {
    let mut json = launch(&container.settings);
    json["name"] = container.name.as_str().into();
    json["readinessProbe"] = json!({"initialDelaySeconds": container.probe_delay});
    json
}

fn launch(settings: &Settings) -> Value {
    json!({"name": settings.container, "electionSettings": settings})
}

fn container_status(container: &Container) -> Value {
    let state = match &container.state {
        ContainerState::Running { since } => json!({"running": {"startedAt": since}}),
        ContainerState::Waiting { reason } => json!({"waiting": {"reason": reason}}),
        ContainerState::Terminated(ended) => json!({"terminated": exit(ended)}),
        ContainerState::Unknown => json!({}),
    };
    json!({
        "name": container.name, "ready": container.ready, "restartCount": container.restarts,
        "state": state, "lastState": {"terminated": container.previous.as_ref().map(exit)},
    })
}

fn exit(exit: &ContainerExit) -> Value {
    json!({
        "containerID": exit.id, "exitCode": exit.exit_code, "reason": exit.reason,
        "startedAt": exit.started_at, "finishedAt": exit.finished_at,
    })
}

pub fn node(node: &Node) -> Value {
    let ready = if node.is_ready { "True" } else { "Unknown" };
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    })
}

pub fn workload(id: &WorkloadId, object: &WorkloadObject) -> Value {
    let mut conditions = Vec::new();
    if let Some(message) = &object.failure {
        conditions.push(json!({"type": "ReplicaFailure", "status": "True", "message": message}));
    }
    if object.is_stalled {
        conditions.push(json!({"type": "Progressing", "status": "False", "reason": STALLED}));
    }
    let containers = Vec::from_iter(object.containers.iter().map(launch));
    json!({
        "apiVersion": "apps/v1", "kind": id.kind,
        "metadata": {"namespace": id.namespace, "name": id.name},
        "spec": {
            "replicas": object.wanted, "selector": object.selector,
            "template": {"spec": {"serviceAccountName": object.service_account, "containers": containers}},
        },
        // With one replica that is not updated, it reads as having older Pods.
        "status": {"conditions": conditions, "replicas": i32::from(object.has_older_pods)},
    })
}

pub fn event((number, event): (usize, &LeaseEvent)) -> Value {
    let lease = &event.lease;
    json!({
        "apiVersion": "v1", "kind": "Event",
        "metadata": {"namespace": lease.namespace, "name": format!("{}.{number:08}", lease.name)},
        "involvedObject": {"apiVersion": API_VERSION, "kind": "Lease", "namespace": lease.namespace, "name": lease.name},
        "firstTimestamp": event.first, "lastTimestamp": event.time, "count": event.count,
        "reason": event.reason, "message": event.message,
        "source": {"component": event.is_from_plugin.then_some("kubectl-lease")},
    })
}

fn owners(owners: &[Owner]) -> Vec<Value> {
    let owner = |it: &Owner| json!({"apiVersion": it.api_version, "kind": it.kind, "name": it.name, "uid": it.uid});
    owners.iter().map(owner).collect()
}
