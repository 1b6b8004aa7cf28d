//! Real workloads, whose Pods are real electors.
//!
//! ```ignore
//! let ns = Namespace::fresh();
//! let cart = ns.workload("cart").replicas(3).start(&ns.nodes(3));
//! let old = cart.leader();
//! ns.run("release cart --force --yes").exits(0);
//! cart.leader_after(&old.leaderships()[0]);
//! cart.assert_no_overlap();
//! ```

mod manifests;
pub mod options;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::{Api, RUNTIME};
use crate::kubelet::node::Node;
use crate::kubelet::pod::Pod;
use crate::kubelet::{OPT_IN, WorkloadState};
use crate::leadership::{Leadership, longest_overlap};
use crate::objects::{With, object};
use crate::processes::{poll, wait_for};

use crate::workload::options::{Kind, Program, WorkloadOptions};

/// Dropping it kills its processes and deletes its Pods. Its Lease stays.
pub struct Workload {
    pub namespace: String,
    pub name: String,
    pub nodes: Vec<Node>,
    kind: Kind,
    id: String,
    api: Api,
    state: Arc<WorkloadState>,
}

impl WorkloadOptions<'_> {
    /// Returns once every Pod is Ready, or for [`Program::Crashing`] in CrashLoopBackOff.
    ///
    /// Replicas are spread over `nodes` in order. Static and DaemonSet Pods run on each of them.
    #[track_caller]
    pub fn start(self, nodes: &[Node]) -> Workload {
        let count = match self.kind {
            Kind::Deployment | Kind::StatefulSet => self.replicas,
            Kind::DaemonSet | Kind::Static => nodes.len(),
        };
        let is_crashing = self.program == Program::Crashing;
        let workload = self.create(nodes);
        if is_crashing {
            workload.wait_for_pods(count, "in CrashLoopBackOff", |pod| {
                pod.container_status()["state"]["waiting"]["reason"] == "CrashLoopBackOff"
            });
        } else {
            workload.wait_until_ready(count);
        }
        workload
    }

    /// As [`WorkloadOptions::start`], but it waits for nothing.
    pub fn create(self, nodes: &[Node]) -> Workload {
        let kubelet = self.lab.kubelet();
        let id = format!("{:08x}", fastrand::u32(..));
        let state = Arc::new(WorkloadState {
            behaviour: self.behaviour(self.grant_access()),
            pods: Default::default(),
            stopped: kubelet.stopped.child_token(),
        });
        kubelet
            .workloads
            .lock()
            .unwrap()
            .insert(id.clone(), state.clone());
        if self.kind != Kind::Static {
            self.lab.start_controllers();
        }
        for manifest in self.manifests(&id, nodes) {
            self.lab
                .api()
                .create_without_status(&self.namespace, &manifest);
        }
        Workload {
            namespace: self.namespace,
            name: self.name,
            nodes: nodes.to_vec(),
            kind: self.kind,
            id,
            api: kubelet.api.clone(),
            state,
        }
    }
}

impl Workload {
    /// Every Pod that it has had, oldest first.
    pub fn all_pods(&self) -> Vec<Pod> {
        self.state.pods.lock().unwrap().clone()
    }

    /// Its Pods that have a Node and are not deleted or being deleted, oldest first.
    pub fn pods(&self) -> Vec<Pod> {
        let mut pods = self.all_pods();
        pods.retain(|pod| !pod.deleted.is_cancelled());
        pods
    }

    /// Waits until a process leads, and returns its Pod. Of two leaders, it is the later.
    #[track_caller]
    pub fn leader(&self) -> Pod {
        self.wait_for_leader(|_| true)
    }

    /// Waits for a leadership that began after `earlier` did. The same Pod may have won again.
    #[track_caller]
    pub fn leader_after(&self, earlier: &Leadership) -> Pod {
        self.wait_for_leader(|leadership| leadership.from > earlier.from)
    }

    /// Waits until a Pod other than `old` leads.
    #[track_caller]
    pub fn leader_other_than(&self, old: &Pod) -> Pod {
        let own = || old.leaderships();
        self.wait_for_leader(|leadership| !own().contains(leadership))
    }

    /// Waits for a leader, and returns the other Pods.
    #[track_caller]
    pub fn standbys(&self) -> Vec<Pod> {
        let leader = self.leader();
        self.pods()
            .into_iter()
            .filter(|pod| *pod != leader)
            .collect()
    }

    /// The Node that `pod` runs on.
    pub fn node_of(&self, pod: &Pod) -> &Node {
        self.nodes
            .iter()
            .find(|node| node.name == pod.node)
            .unwrap()
    }

    /// Each time that one of its processes led, oldest first.
    pub fn leaderships(&self) -> Vec<Leadership> {
        let mut all: Vec<_> = self.all_pods().iter().flat_map(Pod::leaderships).collect();
        all.sort_by_key(|leadership| leadership.from);
        all
    }

    /// Checks all of its past. Wait for the new leader first.
    #[track_caller]
    pub fn assert_no_overlap(&self) {
        let leaderships = self.leaderships();
        let overlap = longest_overlap(&leaderships);
        assert!(
            overlap.is_zero(),
            "two leaders for {overlap:#}: {leaderships:#?}"
        );
    }

    /// Waits until it has exactly `count` Pods, all Ready.
    #[track_caller]
    pub fn wait_until_ready(&self, count: usize) {
        self.wait_for_pods(count, "Ready", Pod::is_ready);
    }

    /// Changes a Deployment's or StatefulSet's replicas, and waits for nothing.
    pub fn scale(&self, replicas: usize) {
        let path = format!("{}/{}", self.collection(self.kind.resource()), self.name);
        self.api
            .call("PATCH", &path, &json!({"spec": {"replicas": replicas}}))
            .unwrap();
    }

    /// Adds a PodDisruptionBudget of the workload's name, and waits until it is in force.
    pub fn disruption_budget(&self, min_available: usize) {
        let budget = object("policy/v1", "PodDisruptionBudget", &self.name).with(json!({
            "metadata": {"labels": {OPT_IN: self.id}},
            "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": self.name}}},
        }));
        self.api.create(&self.namespace, &budget);
        let path = format!(
            "/apis/policy/v1/namespaces/{}/poddisruptionbudgets/{}",
            self.namespace, self.name
        );
        wait_for("the disruption budget", || {
            (self.api.get(&path)["status"]["observedGeneration"] == 1).then_some(())
        });
    }

    #[track_caller]
    fn wait_for_leader(&self, wanted: impl Fn(&Leadership) -> bool) -> Pod {
        let found = poll(|| {
            let leading = self.all_pods().into_iter().filter_map(|pod| {
                let last = pod.leaderships().pop()?;
                (last.to.is_none() && wanted(&last)).then_some((last.from, pod))
            });
            leading.max_by_key(|(from, _)| *from)
        });
        let Some((_, pod)) = found else {
            panic!(
                "gave up waiting for a leader of {}\n{}",
                self.name,
                self.logs()
            );
        };
        pod
    }

    #[track_caller]
    fn wait_for_pods(&self, count: usize, what: &str, is_so: impl Fn(&Pod) -> bool) {
        let reached = poll(|| {
            let pods = self.pods();
            (pods.len() == count && pods.iter().all(&is_so)).then_some(())
        });
        assert!(
            reached.is_some(),
            "{} never had {count} Pods {what}\n{}",
            self.name,
            self.logs()
        );
    }

    /// The logs of all of its Pods, for a failure's message.
    pub fn logs(&self) -> String {
        let pods = self.all_pods();
        pods.iter()
            .map(|pod| format!("--- {pod:?}\n{}", pod.log()))
            .collect()
    }

    fn collection(&self, resource: &str) -> String {
        let group = if resource == "pods" {
            "api"
        } else {
            "apis/apps"
        };
        format!("/{group}/v1/namespaces/{}/{resource}", self.namespace)
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        self.state.stopped.cancel();
        // No garbage collector runs, so each layer is deleted, from the top down.
        let paths = [self.kind.resource(), "replicasets", "pods"].map(|resource| {
            format!(
                "{}?labelSelector={OPT_IN}={}&gracePeriodSeconds=0",
                self.collection(resource),
                self.id
            )
        });
        let api = self.api.clone();
        RUNTIME.spawn(async move {
            for path in paths {
                let _ = api.send("DELETE", &path, &Value::Null).await;
            }
        });
    }
}
