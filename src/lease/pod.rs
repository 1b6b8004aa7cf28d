//! A Pod, reduced to what says whether it is a holder and how it is doing.

use serde::Deserialize;

use crate::lease::identity::{self, LONGEST_HOST_NAME};
use crate::lease::record::{Key, Labels, Owner, or_default};
use crate::lease::time::Time;

const APP_LABELS: [&str; 5] = [
    "app.kubernetes.io/name",
    "app",
    "k8s-app",
    "name",
    "component",
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Object")]
pub struct Pod {
    pub key: Key,
    pub uid: String,
    pub node: Option<String>,
    pub host_network: bool,
    /// `spec.hostname`
    pub hostname: Option<String>,
    /// Its kind and name.
    pub workload: Option<(String, String)>,
    /// What its labels call it.
    pub apps: Vec<String>,
    pub terminating: bool,
    /// It has ended for good, as an evicted Pod has.
    pub finished: bool,
    /// Why it is not ready.
    pub trouble: Option<String>,
    pub started: Option<Time>,
    pub restarts: i64,
    pub last_exit: Option<ContainerExit>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerExit {
    #[serde(skip)]
    pub container: String,
    pub exit_code: i32,
    pub reason: Option<String>,
    pub finished_at: Option<Time>,
}

impl Pod {
    /// What its processes get when they ask for their host's name; `None` when that is the Node's.
    pub fn host_name(&self) -> Option<&str> {
        let name = self.hostname.as_deref().unwrap_or(&self.key.name);
        let cut = name
            .get(..LONGEST_HOST_NAME)
            .unwrap_or(name)
            .trim_end_matches(['-', '.']);
        (!self.host_network).then_some(cut)
    }

    pub fn belongs_to(&self, app: &str) -> bool {
        let as_static = self
            .key
            .name
            .strip_prefix(app)
            .and_then(|rest| rest.strip_prefix('-'));
        as_static.is_some_and(|node| Some(node) == self.node.as_deref())
            || identity::stem(&self.key.name) == Some(app)
            || self.workload.as_ref().is_some_and(|(_, name)| name == app)
            || self.apps.iter().any(|name| name == app)
    }

    /// Deleting a static Pod's mirror restarts nothing.
    pub fn is_static(&self) -> bool {
        self.workload
            .as_ref()
            .is_some_and(|(kind, _)| kind == "Node")
    }
}

impl ContainerExit {
    pub fn describe(&self, now: Time) -> String {
        let reason = self
            .reason
            .as_ref()
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        let when = self
            .finished_at
            .map(|time| format!(", {} ago", crate::lease::time::age(now.seconds_since(time))));
        format!(
            "{} exited with code {}{reason}{}",
            self.container,
            self.exit_code,
            when.unwrap_or_default()
        )
    }
}

impl From<Object> for Pod {
    fn from(
        Object {
            metadata,
            spec,
            status,
        }: Object,
    ) -> Self {
        let containers = &status.container_statuses;
        let exits = containers.iter().filter_map(|container| {
            let exit = container
                .state
                .terminated
                .as_ref()
                .or(container.last_state.terminated.as_ref())?;
            Some(ContainerExit {
                container: container.name.clone(),
                ..exit.clone()
            })
        });
        let stopped = containers.iter().find_map(|Container { state, .. }| {
            state
                .waiting
                .as_ref()
                .map(|waiting| &waiting.reason)
                .or(state.terminated.as_ref().map(|exit| &exit.reason))?
                .clone()
        });
        let finished = matches!(status.phase.as_str(), "Failed" | "Succeeded");
        let ready = !finished
            && status
                .conditions
                .iter()
                .any(|it| it.r#type == "Ready" && it.status == "True");
        let phase = if matches!(status.phase.as_str(), "" | "Running") {
            "not ready"
        } else {
            &status.phase
        };
        Self {
            workload: workload(&metadata),
            apps: APP_LABELS
                .iter()
                .filter_map(|label| metadata.labels.get(*label).cloned())
                .collect(),
            key: Key {
                namespace: metadata.namespace,
                name: metadata.name,
            },
            uid: metadata.uid,
            node: spec.node_name,
            host_network: spec.host_network,
            hostname: spec.hostname,
            terminating: metadata.deletion_timestamp.is_some(),
            finished,
            started: status.start_time.or(metadata.creation_timestamp),
            restarts: containers
                .iter()
                .map(|container| container.restart_count)
                .max()
                .unwrap_or(0),
            last_exit: exits.max_by_key(|exit| exit.finished_at),
            trouble: (!ready).then(|| {
                status
                    .reason
                    .clone()
                    .or(stopped)
                    .unwrap_or_else(|| phase.to_owned())
            }),
        }
    }
}

fn workload(metadata: &Metadata) -> Option<(String, String)> {
    let owner = metadata.owner_references.first()?;
    let hash = metadata
        .labels
        .get("pod-template-hash")
        .filter(|_| owner.kind == "ReplicaSet");
    Some(
        match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(deployment) => ("Deployment".to_owned(), deployment.to_owned()),
            None => (owner.kind.clone(), owner.name.clone()),
        },
    )
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "or_default")]
    labels: Labels,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    hostname: Option<String>,
    host_network: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: Option<String>,
    start_time: Option<Time>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_count: i64,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
    terminated: Option<ContainerExit>,
}

#[derive(Deserialize)]
struct Waiting {
    reason: Option<String>,
}
