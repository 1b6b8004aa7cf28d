//! A Pod that the lab's kubelet runs, as a test sees it.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::api::Api;
use crate::kubelet::container::{Container, Exit, Run};
use crate::leadership::{self, Leadership};
use crate::objects::object;
use crate::processes::{Signal, wait_for};

/// It stays usable after the Pod is deleted. "The container" is the first, which is the elector.
#[derive(Clone)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub host_name: String,
    pub containers: Arc<[Container]>,
    /// Cancelled once the kubelet has seen that the Pod is deleted or being deleted.
    pub deleted: CancellationToken,
    pub api: Api,
}

/// A StatefulSet's new Pod is not equal to the old one of the same name.
impl PartialEq for Pod {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.containers, &other.containers)
    }
}

impl std::fmt::Debug for Pod {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.name, self.node)
    }
}

impl Pod {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    /// What the API server has under this name.
    pub fn object(&self) -> Option<Value> {
        self.api.call("GET", &self.path(), &Value::Null).ok()
    }

    /// SIGTERM, SIGKILL after the grace period, a last status, and then the Pod is gone.
    #[track_caller]
    pub fn delete(&self) {
        self.api.delete(&self.path());
    }

    /// The Pod vanishes with no last status, and its process keeps running.
    #[track_caller]
    pub fn force_delete(&self) {
        self.api
            .delete(&format!("{}?gracePeriodSeconds=0", self.path()));
    }

    /// As [`Pod::delete`], unless a disruption budget refuses.
    pub fn evict(&self) -> Result<Value, String> {
        let eviction = object("policy/v1", "Eviction", &self.name);
        self.api
            .call("POST", &format!("{}/eviction", self.path()), &eviction)
    }

    /// Signals the container's process. SIGKILL is a crash, and SIGSTOP a hang.
    pub fn signal(&self, signal: Signal) {
        self.containers[0].signal(signal);
    }

    pub fn restarts(&self) -> usize {
        self.containers[0].runs().len().saturating_sub(1)
    }

    pub fn is_running(&self) -> bool {
        self.containers[0]
            .runs()
            .last()
            .is_some_and(|run| run.exit.is_none())
    }

    /// Waits until the container's first process has exited.
    #[track_caller]
    pub fn first_exit(&self) -> Exit {
        wait_for("a container to exit", || {
            self.containers[0].runs().first()?.exit
        })
    }

    /// What all of the container's runs have printed.
    pub fn log(&self) -> String {
        self.containers[0].runs().iter().map(Run::log).collect()
    }

    /// Each time that one of the container's processes led, oldest first.
    pub fn leaderships(&self) -> Vec<Leadership> {
        let runs = self.containers[0].runs();
        runs.iter()
            .flat_map(|run| leadership::in_run(&self.name, run))
            .collect()
    }

    /// Whether its process believes that it leads, whatever the Lease says.
    pub fn is_leading(&self) -> bool {
        self.leaderships()
            .last()
            .is_some_and(|leadership| leadership.to.is_none())
    }

    /// Whether the API server shows it as Ready.
    pub fn is_ready(&self) -> bool {
        let pod = self.object().unwrap_or_default();
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    /// The container's status, as the API server shows it.
    pub fn container_status(&self) -> Value {
        let pod = self.object().unwrap_or_default();
        let mut statuses = pod["status"]["containerStatuses"]
            .as_array()
            .into_iter()
            .flatten();
        let status = statuses.find(|status| status["name"] == self.containers[0].name);
        status.cloned().unwrap_or(json!({}))
    }
}
