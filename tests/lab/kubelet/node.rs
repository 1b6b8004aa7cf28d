//! Nodes that the lab's kubelet runs Pods on.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Lab;
use crate::api::{Api, RUNTIME};
use crate::kubelet::{OPT_IN, spawn_until};
use crate::namespace::Namespace;
use crate::objects::{With, ago, heartbeat, object};
use crate::proxy::Proxy;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);

pub struct NodeState {
    pub name: String,
    pub uid: String,
    /// Whether its kubelet and the API server can reach each other.
    pub connected: watch::Sender<bool>,
    /// Replaces the kubeconfig of the Pods that start here.
    pub kubeconfig: Mutex<Option<String>>,
}

impl NodeState {
    pub fn is_connected(&self) -> bool {
        *self.connected.borrow()
    }

    pub async fn until_connected(&self) {
        let _ = self
            .connected
            .subscribe()
            .wait_for(|connected| *connected)
            .await;
    }
}

/// A Ready Node with a heartbeat. It is deleted when it, its clones and its workloads are dropped.
#[derive(Clone)]
pub struct Node(Arc<Registration>);

struct Registration {
    api: Api,
    state: Arc<NodeState>,
    removed: CancellationToken,
}

impl Namespace<'_> {
    /// Nodes named `<namespace>-node-1` and so on, which no other test uses. Call it once.
    pub fn nodes(&self, count: usize) -> Vec<Node> {
        (1..=count)
            .map(|number| self.lab.node(&format!("{}-node-{number}", self.name)))
            .collect()
    }
}

impl Lab {
    pub fn node(&self, name: &str) -> Node {
        let kubelet = self.kubelet();
        let node = object("v1", "Node", name).with(json!({
            "metadata": {"labels": {OPT_IN: "", "kubernetes.io/hostname": name}},
            "status": {
                "conditions": [ready_condition("True", "KubeletReady")],
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.logs_port}},
            },
        }));
        let uid = self.api().create("", &node)["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid});
        let lease = heartbeat(name, 0).with(json!({"metadata": {"ownerReferences": [owner]}}));
        self.api().create("kube-node-lease", &lease);

        let state = Arc::new(NodeState {
            name: name.to_owned(),
            uid: uid.as_str().unwrap().to_owned(),
            connected: watch::Sender::new(true),
            kubeconfig: Mutex::default(),
        });
        kubelet
            .nodes
            .lock()
            .unwrap()
            .insert(name.to_owned(), state.clone());
        let removed = kubelet.stopped.child_token();
        spawn_until(&removed, beat(self.api().clone(), state.clone()));
        let node = Node(Arc::new(Registration {
            api: self.api().clone(),
            state,
            removed,
        }));
        // Admission taints every new Node, and the controller that would lift the taint is not running.
        node.patch("", json!({"spec": {"taints": null}}));
        node
    }
}

impl Deref for Node {
    type Target = NodeState;

    fn deref(&self) -> &NodeState {
        &self.0.state
    }
}

impl Node {
    /// Pods that start here from now on use `proxy`, so that a test can cut off or slow one elector.
    pub fn route_through(&self, proxy: &Proxy) {
        *self.kubeconfig.lock().unwrap() = Some(proxy.kubeconfig.clone());
    }

    /// New Pods go elsewhere.
    pub fn cordon(&self) {
        self.patch("", json!({"spec": {"unschedulable": true}}));
    }

    pub fn uncordon(&self) {
        self.patch("", json!({"spec": {"unschedulable": null}}));
    }

    /// The kubelet goes silent, and nobody has noticed yet: the Node and its Pods still look Ready.
    ///
    /// There are no heartbeats, status reports or logs, and deleted Pods stay Terminating. The
    /// processes keep running, and can still reach the API server.
    pub fn disconnect(&self) {
        self.connected.send_replace(false);
    }

    /// [`Node::disconnect`], and then what the node controller does: neither it nor its Pods are Ready.
    pub fn lose(&self) {
        self.disconnect();
        let unknown = ready_condition("Unknown", "NodeStatusUnknown");
        self.patch("/status", json!({"status": {"conditions": [unknown]}}));
        let api = &self.0.api;
        let query = format!(
            "labelSelector={OPT_IN}&fieldSelector=spec.nodeName={}",
            self.name
        );
        let pods = api.get(&format!("/api/v1/pods?{query}"));
        for pod in pods["items"].as_array().unwrap() {
            let namespace = pod["metadata"]["namespace"].as_str().unwrap();
            let name = pod["metadata"]["name"].as_str().unwrap();
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
            let conditions = [ready_condition("False", "NodeNotReady")];
            api.call(
                "PATCH",
                &path,
                &json!({"status": {"conditions": conditions}}),
            )
            .unwrap();
        }
    }

    /// Undoes [`Node::lose`] or [`Node::disconnect`]. The kubelet catches up with what it missed.
    pub fn recover(&self) {
        let ready = ready_condition("True", "KubeletReady");
        self.patch("/status", json!({"status": {"conditions": [ready]}}));
        self.connected.send_replace(true);
    }

    fn patch(&self, subresource: &str, patch: Value) {
        let path = node_path(&self.name) + subresource;
        self.0.api.call("PATCH", &path, &patch).unwrap();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.removed.cancel();
        let api = self.api.clone();
        let paths = [
            heartbeat_path(&self.state.name),
            node_path(&self.state.name),
        ];
        RUNTIME.spawn(async move {
            for path in paths {
                let _ = api.send("DELETE", &path, &Value::Null).await;
            }
        });
    }
}

pub fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

fn heartbeat_path(node: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}")
}

fn ready_condition(status: &str, reason: &str) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": now})
}

async fn beat(api: Api, node: Arc<NodeState>) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        node.until_connected().await;
        let renewal = json!({"spec": {"renewTime": ago(0)}});
        let _ = api
            .send("PATCH", &heartbeat_path(&node.name), &renewal)
            .await;
    }
}
