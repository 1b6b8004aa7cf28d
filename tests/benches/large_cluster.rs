//! A cluster of 10,000 Pods of 9 KB, 1,000 Nodes and 1,500 elections, of which 30 have a dead holder.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::copies::{Original, Replacements, hex, uuid};
use lab::Lab;
use lab::api::RUNTIME;
use lab::objects::*;
use lab::processes::wait_for;
use lab::proxy::{Fault, Proxy};

pub const ELECTIONS: usize = 1_500;
pub const DEAD_HOLDERS: usize = 30;
const NODES: usize = 1_000;
const NAMESPACES: usize = 300;
/// Each has ten Pods, and each election's Deployment has two.
const OTHER_DEPLOYMENTS: usize = 700;
/// Two cores cannot serve real renewal rates beside the measurement, so the Leases are long and renewed slowly.
const DURATION: i64 = 120;
const RENEWAL_ROUND: Duration = Duration::from_secs(60);

// The texts in the originals that each copy replaces.
const NAMESPACE: &str = "team-xxx";
const APP: &str = "app-xxxx";
const HASH: &str = "hhhhhhhhhh";
const SUFFIX: &str = "zzzzz";
const NODE: &str = "node-xxxx";
const ADDRESS: &str = "10.199.199.199";
const APP_DIGEST: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const POD_DIGEST: &str = "dddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddd";

struct App {
    namespace: String,
    name: String,
    hash: String,
    digest: String,
    owner: String,
    suffixes: Vec<String>,
}

/// Stands in for every kubelet. Each log is 200 lines that say nothing of a Lease.
pub fn kubelets(lab: &Lab) -> Proxy {
    let line = |number| {
        format!(
            "{} I0101 00:00:00.000000 1 controller.go:42] reconciled object {number}\n",
            ago(600)
        )
    };
    let log: &str = (0..200).map(line).collect::<String>().leak();
    lab.proxy(move |_| Fault::Reply(200, &[], log))
}

/// Gives the task that renews the Leases.
pub fn create(lab: &Lab, kubelets: &Proxy) -> JoinHandle<()> {
    fastrand::seed(1);
    let names = (0..NAMESPACES).map(|number| format!("team-{number:03}"));
    let namespaces = names.chain([NAMESPACE.to_owned()]);
    lab.api()
        .create_all("", namespaces.map(|name| object("v1", "Namespace", &name)));
    let apps: Vec<App> = (0..ELECTIONS + OTHER_DEPLOYMENTS).map(App::new).collect();
    let electing = || apps[..ELECTIONS].iter().map(App::replacements);

    let nodes = (0..NODES).map(|number| vec![(NODE, node_name(number)), (POD_DIGEST, hex(64))]);
    Original::new(lab, "minions", "", &full_node(kubelets)).copy(nodes);
    Original::new(lab, "deployments", NAMESPACE, &deployment())
        .copy(apps.iter().map(App::replacements));
    Original::new(lab, "roles", NAMESPACE, &role()).copy(electing());
    Original::new(lab, "rolebindings", NAMESPACE, &role_binding()).copy(electing());
    Original::new(lab, "events", NAMESPACE, &event()).copy(electing());
    Original::new(lab, "pods", NAMESPACE, &full_pod()).copy(apps.iter().flat_map(App::pods));

    let last = &apps[apps.len() - 1];
    let pods = format!("/api/v1/namespaces/{}/pods", last.namespace);
    let path = format!(
        "{pods}/{}?resourceVersion=0",
        last.pod_name(&last.suffixes[9])
    );
    let pod = wait_for("the server's cache", || {
        lab.api().call("GET", &path, &Value::Null).ok()
    });
    println!("  each Pod has {} bytes of JSON", pod.to_string().len());
    renew(lab, create_leases(lab, &apps[..ELECTIONS]))
}

/// Gives the paths of those that are alive.
fn create_leases(lab: &Lab, apps: &[App]) -> Vec<String> {
    let path = |namespace: &str, name: &str| {
        format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}")
    };
    let (dead, alive) = apps.split_at(DEAD_HOLDERS);
    let holder = |app: &App, suffix: &str| format!("{}_{}", app.pod_name(suffix), uuid());
    for app in dead {
        let lease = lease(&app.lease_name(), &holder(app, "x2x9z"), DURATION, HOUR);
        lab.namespace(&app.namespace).create_aged(lease);
    }
    for first in &alive[..NAMESPACES] {
        let here = alive.iter().filter(|app| app.namespace == first.namespace);
        let leases = here.map(|app| {
            lease(
                &app.lease_name(),
                &holder(app, &app.suffixes[0]),
                DURATION,
                0,
            )
        });
        lab.api().create_all(&first.namespace, leases);
    }
    let long = json!({"spec": {"leaseDurationSeconds": DURATION}});
    let heartbeats = (0..NODES).map(|number| heartbeat(&node_name(number), 0).with(long.clone()));
    lab.api().create_all("kube-node-lease", heartbeats);
    let elections = alive
        .iter()
        .map(|app| path(&app.namespace, &app.lease_name()));
    elections
        .chain((0..NODES).map(|number| path("kube-node-lease", &node_name(number))))
        .collect()
}

fn renew(lab: &Lab, paths: Vec<String>) -> JoinHandle<()> {
    let api = lab.api().clone();
    RUNTIME.spawn(async move {
        let mut ticks = tokio::time::interval(RENEWAL_ROUND / paths.len() as u32);
        for path in paths.iter().cycle() {
            ticks.tick().await;
            api.send("PATCH", path, &json!({"spec": {"renewTime": ago(0)}}))
                .await
                .unwrap();
        }
    })
}

impl App {
    fn new(number: usize) -> Self {
        let replicas = if number < ELECTIONS { 2 } else { 10 };
        Self {
            namespace: format!("team-{:03}", number % NAMESPACES),
            name: format!("app-{number:04}"),
            hash: generated(10),
            digest: hex(64),
            owner: uuid(),
            suffixes: (0..replicas).map(|_| generated(5)).collect(),
        }
    }

    fn pod_name(&self, suffix: &str) -> String {
        format!("{}-{}-{suffix}", self.name, self.hash)
    }

    fn lease_name(&self) -> String {
        format!("{}.example.com", self.name)
    }

    fn replacements(&self) -> Replacements {
        vec![
            (NAMESPACE, self.namespace.clone()),
            (APP, self.name.clone()),
            (SUFFIX, self.suffixes[0].clone()),
            (HASH, self.hash.clone()),
            (APP_DIGEST, self.digest.clone()),
            (UUID, self.owner.clone()),
        ]
    }

    fn pods(&self) -> impl Iterator<Item = Replacements> {
        self.suffixes.iter().map(|suffix| {
            let part = || fastrand::u8(100..199);
            let mut replacements = vec![
                (SUFFIX, suffix.clone()),
                (NODE, node_name(fastrand::usize(..NODES))),
                (ADDRESS, format!("10.{}.{}.{}", part(), part(), part())),
                (POD_DIGEST, hex(64)),
            ];
            replacements.extend(self.replacements());
            replacements
        })
    }
}

fn node_name(number: usize) -> String {
    format!("node-{number:04}")
}

fn generated(length: usize) -> String {
    let letter = |_| char::from(*fastrand::choice(b"bcdfghjklmnpqrstvw2456789").unwrap());
    (0..length).map(letter).collect()
}

fn full_node(kubelets: &Proxy) -> Value {
    let port: u16 = kubelets.url.rsplit(':').next().unwrap().parse().unwrap();
    let image = |number| json!({"names": [format!("registry.example.com/image-{number}@sha256:{}", hex(64))], "sizeBytes": 123_456_789});
    node(NODE, true).with(json!({
        "metadata": {
            "labels": {"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": "a"},
            "annotations": {"example.com/machine": POD_DIGEST},
        },
        "status": {
            "images": (0..30).map(image).collect::<Vec<_>>(),
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        },
    }))
}

fn pod_template() -> Value {
    let variable = |number| json!({"name": format!("SETTING_{number}"), "value": format!("{APP}-{}", hex(12))});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8081}});
    let container = |name| {
        json!({
            "name": name, "image": format!("registry.example.com/{APP}@sha256:{APP_DIGEST}"),
            "args": ["--leader-elect", "--metrics-bind-address=:8443"],
            "env": (0..12).map(variable).collect::<Vec<_>>(),
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
            "livenessProbe": probe, "readinessProbe": probe,
        })
    };
    json!({
        "metadata": {
            "labels": {"app.kubernetes.io/name": APP, "app.kubernetes.io/part-of": NAMESPACE},
            "annotations": {"checksum/config": APP_DIGEST},
        },
        "spec": {"serviceAccountName": APP, "containers": [container("main"), container("proxy")]},
    })
}

fn deployment() -> Value {
    let selector = json!({"matchLabels": {"app.kubernetes.io/name": APP}});
    object("apps/v1", "Deployment", APP)
        .with(json!({"spec": {"replicas": 2, "selector": selector, "template": pod_template()}}))
}

fn full_pod() -> Value {
    let status = |name| {
        json!({
            "name": name, "ready": true, "restartCount": 0, "state": {"running": {"startedAt": ago(DAY)}},
            "image": "example", "imageID": APP_DIGEST, "containerID": format!("containerd://{POD_DIGEST}"),
        })
    };
    pod(&format!("{APP}-{HASH}-{SUFFIX}"), NODE)
        .with(pod_template())
        .with(json!({
            "metadata": {"annotations": {"example.com/sandbox": POD_DIGEST}},
            "status": {"podIP": ADDRESS, "containerStatuses": [status("main"), status("proxy")]},
        }))
}

fn role() -> Value {
    let rule = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]});
    object("rbac.authorization.k8s.io/v1", "Role", APP).with(json!({"rules": [rule]}))
}

fn role_binding() -> Value {
    object("rbac.authorization.k8s.io/v1", "RoleBinding", APP).with(json!({
        "roleRef": {"kind": "Role", "name": APP},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": APP}],
    }))
}

fn event() -> Value {
    object("v1", "Event", APP).with(json!({
        "involvedObject": {"kind": "Lease", "namespace": NAMESPACE, "name": format!("{APP}.example.com")},
        "reason": "LeaderElection", "message": format!("{APP}-{HASH}-{SUFFIX}_{UUID} became leader"),
    }))
}
