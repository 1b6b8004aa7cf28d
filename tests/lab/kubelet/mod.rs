//! A stand-in kubelet, which runs each container as a process on this machine.
//!
//! Tests use it through [`Node`](node::Node) and [`Workload`](crate::workload::Workload). It
//! starts when the first of those is made. It and its kube-controller-manager see only objects with
//! the label [`OPT_IN`], so other tests can go on writing Pods and their status by hand.

pub mod container;
pub mod logs;
pub mod node;
pub mod pod;
pub mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod as PodObject;
use kube::ResourceExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Lab;
use crate::api::{Api, RUNTIME};
use crate::kubelet::container::Behaviour;
use crate::kubelet::node::NodeState;
use crate::kubelet::pod::Pod;
use crate::processes::Process;
use crate::proxy::{Fault, Proxy};

/// The label of everything that the kubelet and the controllers may touch. Its value is a workload's id.
pub const OPT_IN: &str = "lab.example.com/workload";
/// What a static Pod is known by, since its mirror Pod gets a new uid whenever it is deleted.
pub const STATIC_POD_ID: &str = "kubernetes.io/config.hash";

/// What the kubelet's tasks share.
pub struct Kubelet {
    pub api: Api,
    /// The working directory of every container.
    pub folder: PathBuf,
    pub process_group: i32,
    pub logs_port: u16,
    pub nodes: Mutex<HashMap<String, Arc<NodeState>>>,
    /// By the value of their [`OPT_IN`] label.
    pub workloads: Mutex<HashMap<String, Arc<WorkloadState>>>,
    /// Held while a Node is chosen, so that replicas that appear together are spread.
    pub scheduling: tokio::sync::Mutex<()>,
    pub stopped: CancellationToken,
}

pub struct WorkloadState {
    pub behaviour: Behaviour,
    /// Every Pod that it has had, oldest first.
    pub pods: Mutex<Vec<Pod>>,
    /// Cancelling this kills all of its processes.
    pub stopped: CancellationToken,
}

/// The lab's hold on its kubelet, which stops when this is dropped.
pub struct RunningKubelet {
    kubelet: Arc<Kubelet>,
    controllers: OnceLock<(Mutex<Process>, Proxy)>,
}

impl Drop for RunningKubelet {
    fn drop(&mut self) {
        self.kubelet.stopped.cancel();
    }
}

impl Lab {
    pub fn kubelet(&self) -> &Arc<Kubelet> {
        &self.running_kubelet().kubelet
    }

    fn running_kubelet(&self) -> &RunningKubelet {
        self.kubelet.get_or_init(|| {
            container::assert_host_names_work();
            let listener = RUNTIME
                .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
                .unwrap();
            let kubelet = Arc::new(Kubelet {
                api: self.api().clone(),
                folder: self.workspace.folder.clone(),
                process_group: self.workspace.process_group(),
                logs_port: listener.local_addr().unwrap().port(),
                nodes: Mutex::default(),
                workloads: Mutex::default(),
                scheduling: tokio::sync::Mutex::default(),
                stopped: CancellationToken::new(),
            });
            spawn_until(&kubelet.stopped, logs::serve(kubelet.clone(), listener));
            spawn_until(&kubelet.stopped, watch_pods(kubelet.clone()));
            RunningKubelet {
                kubelet,
                controllers: OnceLock::new(),
            }
        })
    }

    /// Starts the real controllers that make a workload's Pods, unless they are running.
    pub fn start_controllers(&self) {
        self.running_kubelet().controllers.get_or_init(|| {
            let proxy = self.proxy(|seen| {
                // An informer's reads name a resourceVersion. The controllers' other reads do not.
                if seen.method == "GET" && seen.path.contains("resourceVersion=") {
                    Fault::OnlyLabelled(OPT_IN)
                } else {
                    Fault::None
                }
            });
            let mut command = Command::new(self.programs.join("kube-controller-manager"));
            command.env_clear().envs(crate::go_environment()).args([
                &proxy.flag,
                "--controllers=deployment,replicaset,statefulset,daemonset,disruption",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=200",
                "--kube-api-burst=200",
            ]);
            (self.workspace.spawn(&mut command).into(), proxy)
        });
    }
}

impl Kubelet {
    pub fn node(&self, name: &str) -> Option<Arc<NodeState>> {
        self.nodes.lock().unwrap().get(name).cloned()
    }

    /// The newest Pod of this name. A StatefulSet uses its names again.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<Pod> {
        let workloads = self.workloads.lock().unwrap();
        workloads.values().find_map(|workload| {
            let pods = workload.pods.lock().unwrap();
            pods.iter()
                .rfind(|pod| pod.namespace == namespace && pod.name == name)
                .cloned()
        })
    }
}

pub fn spawn_until(stopped: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) {
    RUNTIME.spawn(stopped.clone().run_until_cancelled_owned(task));
}

/// Tells each Pod's worker what the API server has for it: `None` once it is gone.
type Workers = HashMap<String, watch::Sender<Option<PodObject>>>;

async fn watch_pods(kubelet: Arc<Kubelet>) {
    let mut workers = Workers::new();
    loop {
        // Tests stop the API server on purpose, so an error only means trying again.
        if list_and_watch(&kubelet, &mut workers).await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

async fn list_and_watch(kubelet: &Arc<Kubelet>, workers: &mut Workers) -> kube::Result<()> {
    let api = kube::Api::<PodObject>::all(kubelet.api.client.clone());
    let list = api.list(&ListParams::default().labels(OPT_IN)).await?;
    for (id, worker) in workers.iter() {
        if !list.iter().any(|pod| pod_id(pod) == *id) {
            worker.send_replace(None);
        }
    }
    for pod in list.items {
        dispatch(kubelet, workers, pod);
    }
    let resource_version = list.metadata.resource_version.unwrap_or_default();
    let options = WatchParams::default().labels(OPT_IN);
    let mut events = std::pin::pin!(api.watch(&options, &resource_version).await?);
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(pod) | WatchEvent::Modified(pod) => dispatch(kubelet, workers, pod),
            WatchEvent::Deleted(pod) => {
                if let Some(worker) = workers.get(&pod_id(&pod)) {
                    worker.send_replace(None);
                }
            }
            WatchEvent::Bookmark(_) => {}
            WatchEvent::Error(_) => break,
        }
    }
    Ok(())
}

fn dispatch(kubelet: &Arc<Kubelet>, workers: &mut Workers, pod: PodObject) {
    if let Some(worker) = workers.get(&pod_id(&pod)) {
        worker.send_replace(Some(pod));
        return;
    }
    let workloads = kubelet.workloads.lock().unwrap();
    let Some(workload) = workloads.get(&pod.labels()[OPT_IN]) else {
        return;
    };
    let (sender, updates) = watch::channel(Some(pod.clone()));
    workers.insert(pod_id(&pod), sender);
    let worker = worker::run(kubelet.clone(), workload.clone(), pod, updates);
    spawn_until(&workload.stopped, worker);
}

fn pod_id(pod: &PodObject) -> String {
    let static_id = pod.annotations().get(STATIC_POD_ID).cloned();
    static_id.or_else(|| pod.uid()).unwrap()
}
