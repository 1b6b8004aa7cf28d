//! The life of one Pod: binding it, running its containers, reporting them, and finishing its deletion.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container as ContainerSpec, Pod as PodObject, PodSpec};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::kubelet::container::{Behaviour, Container, Launch};
use crate::kubelet::node::{NodeState, node_path};
use crate::kubelet::pod::Pod;
use crate::kubelet::{Kubelet, STATIC_POD_ID, WorkloadState};
use crate::objects::{With, object};
use crate::processes::Signal;

const RETRY: Duration = Duration::from_millis(500);
const LONGEST_HOST_NAME: usize = 63;

type Updates = watch::Receiver<Option<PodObject>>;

struct Worker {
    pod: Pod,
    node: Arc<NodeState>,
    behaviour: Behaviour,
    updates: Updates,
    started: Timestamp,
    address: String,
    /// Asks for the status to be reported.
    changed: Notify,
    /// Cancelled when every container has exited for good.
    finished: CancellationToken,
}

pub async fn run(
    kubelet: Arc<Kubelet>,
    workload: Arc<WorkloadState>,
    object: PodObject,
    updates: Updates,
) {
    let spec = object.spec.as_ref().unwrap();
    let (pod, node) = loop {
        if updates.borrow().is_none() {
            return;
        }
        if let Some(admitted) = admit(&kubelet, &workload, &object).await {
            break admitted;
        }
        tokio::time::sleep(RETRY).await;
    };
    node.until_connected().await;
    let worker = Worker {
        pod,
        node,
        behaviour: workload.behaviour.clone(),
        updates,
        started: Timestamp::now(),
        address: address(spec),
        changed: Notify::new(),
        finished: CancellationToken::new(),
    };
    let run_containers = async {
        let containers = worker.pod.containers.iter().zip(&spec.containers);
        join_all(containers.map(|(container, spec)| {
            container.supervise(
                worker.launch(&kubelet, spec),
                &worker.pod.deleted,
                &worker.changed,
            )
        }))
        .await;
        worker.finished.cancel();
        worker.changed.notify_one();
    };
    let follow_deletion = async {
        if object.annotations().contains_key(STATIC_POD_ID) {
            worker.keep_mirror(&object).await;
        } else {
            worker.stop_when_deleted().await;
        }
    };
    tokio::join!(run_containers, follow_deletion, worker.report());
}

/// Binds the Pod if it has no Node, and adds it to its workload. `None` means that it is still Pending.
async fn admit(
    kubelet: &Kubelet,
    workload: &WorkloadState,
    object: &PodObject,
) -> Option<(Pod, Arc<NodeState>)> {
    let _turn = kubelet.scheduling.lock().await;
    let spec = object.spec.as_ref()?;
    let node = match &spec.node_name {
        Some(node) => node.clone(),
        None => choose_node(kubelet, workload, spec).await?,
    };
    let containers = spec.containers.iter();
    let pod = Pod {
        namespace: object.namespace()?,
        name: object.name_any(),
        host_name: host_name(&object.name_any(), spec, &node),
        node,
        containers: containers
            .map(|spec| Container::new(&spec.name, spec.image.as_deref().unwrap_or_default()))
            .collect(),
        deleted: CancellationToken::new(),
        api: kubelet.api.clone(),
    };
    let node = kubelet.node(&pod.node)?;
    if spec.node_name.is_none() {
        let binding = object_for_binding(&pod);
        pod.api
            .send("POST", &format!("{}/binding", pod.path()), &binding)
            .await
            .ok()?;
    }
    workload.pods.lock().unwrap().push(pod.clone());
    Some((pod, node))
}

fn object_for_binding(pod: &Pod) -> Value {
    object("v1", "Binding", &pod.name).with(json!({"target": {"kind": "Node", "name": pod.node}}))
}

/// Of the Nodes that the Pod's affinity names, the first that has the fewest of its workload's Pods.
async fn choose_node(
    kubelet: &Kubelet,
    workload: &WorkloadState,
    spec: &PodSpec,
) -> Option<String> {
    let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
    let required = affinity
        .required_during_scheduling_ignored_during_execution
        .as_ref()?;
    let term = required.node_selector_terms.first()?;
    // The DaemonSet controller names its Pod's Node in a field, and a workload's template in a label.
    let by_field = term.match_fields.as_ref();
    let mut names = by_field
        .or(term.match_expressions.as_ref())?
        .first()?
        .values
        .clone()?;
    names.sort_by_key(|name| {
        let pods = workload.pods.lock().unwrap();
        pods.iter()
            .filter(|pod| pod.node == *name && !pod.deleted.is_cancelled())
            .count()
    });
    for name in names {
        let Ok(node) = kubelet
            .api
            .send("GET", &node_path(&name), &Value::Null)
            .await
        else {
            continue;
        };
        let is_open = node["spec"]["unschedulable"] != true
            && node["status"]["conditions"][0]["status"] == "True";
        if is_open || by_field.is_some() {
            return Some(name);
        }
    }
    None
}

fn host_name(pod: &str, spec: &PodSpec, node: &str) -> String {
    if spec.host_network == Some(true) {
        return node.to_owned();
    }
    let name = spec.hostname.as_deref().unwrap_or(pod);
    name[..name.len().min(LONGEST_HOST_NAME)]
        .trim_end_matches(['-', '.'])
        .to_owned()
}

/// The address is only reported. Nothing listens on it.
fn address(spec: &PodSpec) -> String {
    static NEXT: AtomicU16 = AtomicU16::new(2);
    if spec.host_network == Some(true) {
        return "127.0.0.1".to_owned();
    }
    let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    format!("10.244.{high}.{low}")
}

impl Worker {
    fn launch(&self, kubelet: &Kubelet, spec: &ContainerSpec) -> Launch {
        let behaviour = &self.behaviour;
        let rerouted = self.node.kubeconfig.lock().unwrap().clone();
        let path = format!(
            "{}:{}",
            behaviour.programs.display(),
            std::env::var("PATH").unwrap_or_default()
        );
        let given = [
            ("PATH", path),
            ("TZ", "UTC".to_owned()),
            ("HOME", kubelet.folder.display().to_string()),
            (
                "KUBECONFIG",
                rerouted.unwrap_or(behaviour.kubeconfig.clone()),
            ),
            ("HOSTNAME", self.pod.host_name.clone()),
            ("POD_NAME", self.pod.name.clone()),
            ("POD_NAMESPACE", self.pod.namespace.clone()),
            ("NODE_NAME", self.pod.node.clone()),
        ];
        let mut environment = BTreeMap::from(given.map(|(name, value)| (name.to_owned(), value)));
        for variable in spec.env.iter().flatten() {
            environment.insert(
                variable.name.clone(),
                variable.value.clone().unwrap_or_default(),
            );
        }
        let expand = |word: &String| {
            environment
                .iter()
                .fold(word.clone(), |word, (name, value)| {
                    word.replace(&format!("$({name})"), value)
                })
        };
        let is_first = spec.name == self.pod.containers[0].name;
        Launch {
            host_name: self.pod.host_name.clone(),
            words: spec
                .command
                .iter()
                .chain(&spec.args)
                .flatten()
                .map(expand)
                .collect(),
            environment,
            folder: kubelet.folder.clone(),
            process_group: kubelet.process_group,
            ready_after: behaviour.ready_after.clone().filter(|_| is_first),
            restart_delay: behaviour.restart_delay,
        }
    }

    /// Returns the grace period in seconds, which is 0 if the Pod is already gone.
    async fn until_deleted(&self) -> i64 {
        let grace_period = |pod: &Option<PodObject>| match pod {
            Some(pod) => pod.metadata.deletion_grace_period_seconds,
            None => Some(0),
        };
        let mut updates = self.updates.clone();
        let _ = updates.wait_for(|pod| grace_period(pod).is_some()).await;
        self.node.until_connected().await;
        grace_period(&updates.borrow()).unwrap_or(0)
    }

    async fn stop_when_deleted(&self) {
        let grace_period = self.until_deleted().await;
        self.pod.deleted.cancel();
        // A real kubelet would stop a force-deleted Pod soon. The danger is the time until it does.
        if grace_period == 0 {
            return;
        }
        let spared = usize::from(self.behaviour.ignores_sigterm);
        for container in &self.pod.containers[spared..] {
            container.signal(Signal::SIGTERM);
        }
        let grace_period = Duration::from_secs(grace_period as u64);
        if tokio::time::timeout(grace_period, self.finished.cancelled())
            .await
            .is_err()
        {
            for container in self.pod.containers.iter() {
                container.signal(Signal::SIGKILL);
            }
        }
    }

    /// Deleting a static Pod's mirror stops nothing. The kubelet makes a new one.
    async fn keep_mirror(&self, first: &PodObject) {
        let mirror = object("v1", "Pod", &self.pod.name).with(json!({
            "metadata": {
                "labels": first.labels(), "annotations": first.annotations(),
                "ownerReferences": first.owner_references(),
            },
            "spec": first.spec,
        }));
        let pods = format!("/api/v1/namespaces/{}/pods", self.pod.namespace);
        loop {
            self.until_deleted().await;
            self.remove().await;
            let _ = self.pod.api.send("POST", &pods, &mirror).await;
            tokio::time::sleep(RETRY).await;
            self.changed.notify_one();
        }
    }

    /// Reports each change, and removes the Pod once the end of its containers is reported.
    async fn report(&self) {
        let mut connection = self.node.connected.subscribe();
        let mut readiness = (false, self.started);
        loop {
            tokio::select! {
                () = self.changed.notified() => {}
                _ = connection.changed() => {}
            }
            self.node.until_connected().await;
            let is_last = self.finished.is_cancelled();
            let Some(uid) = self.uid() else {
                if is_last {
                    return;
                }
                continue;
            };
            let patch = json!({"metadata": {"uid": uid}, "status": self.status(&mut readiness)});
            let path = format!("{}/status", self.pod.path());
            let reported = self.pod.api.send("PATCH", &path, &patch).await.is_ok();
            if !reported || (is_last && !self.remove().await) {
                tokio::time::sleep(RETRY).await;
                self.changed.notify_one();
            } else if is_last {
                return;
            }
        }
    }

    /// `readiness` is whether the Pod was Ready in the last report, and since when.
    fn status(&self, readiness: &mut (bool, Timestamp)) -> Value {
        let containers: Vec<Value> = self.pod.containers.iter().map(Container::status).collect();
        let is_ready = containers
            .iter()
            .all(|container| container["ready"] == true);
        if is_ready != readiness.0 {
            *readiness = (is_ready, Timestamp::now());
        }
        let condition = |kind: &str, holds: bool, since: Timestamp| {
            let status = if holds { "True" } else { "False" };
            json!({"type": kind, "status": status, "lastTransitionTime": format!("{since:.0}")})
        };
        let succeeded = |container: &Value| container["state"]["terminated"]["exitCode"] == 0;
        let phase = if !self.finished.is_cancelled() {
            "Running"
        } else if containers.iter().all(succeeded) {
            "Succeeded"
        } else {
            "Failed"
        };
        json!({
            "phase": phase,
            "startTime": format!("{:.0}", self.started),
            "hostIP": "127.0.0.1",
            "podIP": self.address,
            "conditions": [
                condition("Initialized", true, self.started),
                condition("Ready", is_ready, readiness.1),
                condition("ContainersReady", is_ready, readiness.1),
                condition("PodScheduled", true, self.started),
            ],
            "containerStatuses": containers,
        })
    }

    fn uid(&self) -> Option<String> {
        self.updates.borrow().as_ref()?.uid()
    }

    /// Takes the Pod out of the API server, and says whether that worked.
    async fn remove(&self) -> bool {
        let Some(uid) = self.uid() else {
            return true;
        };
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        self.pod
            .api
            .send("DELETE", &self.pod.path(), &options)
            .await
            .is_ok()
    }
}
