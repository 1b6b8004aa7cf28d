//! Reads a Pod from its JSON. Only the fields named here are kept, and of its env and arguments only election settings.

use std::net::IpAddr;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::pod::{Container, ContainerExit, ContainerState, Pod, PodMetadata, Trouble};
use crate::model::record::or_default;
use crate::model::time::Time;
use crate::model::timings::settings::{LaunchJson, Settings, VariableJson};

impl From<PodJson> for Pod {
    fn from(object: PodJson) -> Self {
        let (spec, status) = (object.spec, object.status);
        let is_sidecar = |it: &ContainerJson| it.restart_policy.as_deref() == Some("Always");
        let sidecars = spec.init_containers.into_iter().filter(is_sidecar);
        let mut declared: Vec<ContainerJson> =
            spec.containers.into_iter().chain(sidecars).collect();
        // An edited dump may have a status and no spec.
        for ContainerStatus { name, .. } in &status.container_statuses {
            if declared.iter().all(|known| known.name != *name) {
                let name = name.clone();
                declared.push(ContainerJson {
                    name,
                    ..ContainerJson::default()
                });
            }
        }
        let containers: Vec<Container> = declared
            .into_iter()
            .map(|it| status.container(it))
            .collect();
        let exits = containers.iter().filter_map(Container::last_exit);
        let restarts = containers.iter().map(|container| container.restarts);
        let addresses = status.pod_ips.iter().map(|entry| &entry.ip);
        let mut ips: Vec<IpAddr> = (status.pod_ip.iter().chain(addresses))
            .filter_map(|ip| ip.parse().ok())
            .collect();
        ips.dedup();
        let pod = object.metadata.on(spec.node_name);
        Self {
            ips,
            started: status.start_time.or(pod.created),
            finished: status.is_finished(),
            trouble: status.trouble(&containers),
            restarts: restarts.max().or(status.restarts_in_row).unwrap_or(0),
            is_brief: status.restarts_in_row.is_some(),
            host_network: spec.host_network,
            hostname: spec.hostname,
            service_account: spec.service_account_name,
            grace_seconds: spec.termination_grace_period_seconds,
            ready_since: status
                .condition("Ready", "True")
                .and_then(|it| it.last_transition_time),
            held_up_by: status.held_up_by(),
            last_exit: exits.max_by_key(|exit| exit.finished_at).cloned(),
            containers,
            ..pod
        }
    }
}

impl PodStatusJson {
    fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses
            .iter()
            .chain(&self.init_container_statuses)
    }

    fn container(&self, spec: ContainerJson) -> Container {
        let probes = [spec.startup_probe, spec.readiness_probe]
            .into_iter()
            .flatten();
        let mut container = Container {
            probe_delay: probes
                .map(|probe| probe.initial_delay_seconds)
                .max()
                .unwrap_or(0),
            name: spec.name.clone(),
            settings: Settings::from(LaunchJson {
                name: spec.name,
                command: spec.command,
                args: spec.args,
                env: spec.env,
                env_from: spec.env_from,
                election_settings: spec.election_settings,
            }),
            ..Container::default()
        };
        let Some(status) = self.statuses().find(|it| it.name == container.name) else {
            return container;
        };
        let named = |exit: &ContainerExit| ContainerExit {
            container: status.name.clone(),
            ..exit.clone()
        };
        if let Some(exit) = &status.state.terminated {
            container.state = ContainerState::Terminated(named(exit));
        } else if let Some(waiting) = &status.state.waiting {
            container.state = ContainerState::Waiting {
                reason: waiting.reason.clone(),
            };
        } else if let Some(running) = &status.state.running {
            container.state = ContainerState::Running {
                since: running.started_at,
            };
        }
        container.previous = status.last_state.terminated.as_ref().map(named);
        container.ready = status.ready;
        container.restarts = status.restart_count;
        container
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&PodCondition> {
        self.conditions
            .iter()
            .find(|it| it.r#type == kind && it.status == status)
    }

    fn held_up_by(&self) -> Option<String> {
        if let Some(unscheduled) = self.condition("PodScheduled", "False") {
            return unscheduled.message.clone();
        }
        let never_ran = self
            .statuses()
            .filter(|it| it.last_state.terminated.is_none());
        never_ran
            .filter_map(|it| it.state.waiting.as_ref()?.message.clone())
            .next()
    }

    fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Failed" | "Succeeded")
    }

    fn trouble(&self, containers: &[Container]) -> Option<Trouble> {
        if !self.is_finished() && self.condition("Ready", "True").is_some() {
            return None;
        }
        let stopped = containers
            .iter()
            .find_map(Container::reason_for_not_running);
        let word = self.reason.as_deref().or(stopped).unwrap_or(&self.phase);
        Some(word.into())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodJson {
    metadata: PodMetadata,
    spec: PodSpecJson,
    status: PodStatusJson,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpecJson {
    node_name: Option<String>,
    hostname: Option<String>,
    host_network: bool,
    service_account_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<ContainerJson>,
    #[serde(deserialize_with = "or_default")]
    init_containers: Vec<ContainerJson>,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerJson {
    name: String,
    command: Option<Vec<Value>>,
    args: Option<Vec<Value>>,
    env: Option<Vec<VariableJson>>,
    env_from: Option<Vec<IgnoredAny>>,
    election_settings: Option<Box<Settings>>,
    restart_policy: Option<String>,
    startup_probe: Option<ProbeJson>,
    readiness_probe: Option<ProbeJson>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProbeJson {
    initial_delay_seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatusJson {
    phase: String,
    /// Only `--save` writes this, for a Pod that was read as a row of a table.
    restarts_in_row: Option<i64>,
    reason: Option<String>,
    start_time: Option<Time>,
    #[serde(rename = "podIP")]
    pod_ip: Option<String>,
    #[serde(rename = "podIPs", deserialize_with = "or_default")]
    pod_ips: Vec<PodIp>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<PodCondition>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "or_default")]
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodIp {
    ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodCondition {
    message: Option<String>,
    last_transition_time: Option<Time>,
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    restart_count: i64,
    state: States,
    last_state: States,
}

#[derive(Default, Deserialize)]
struct States {
    running: Option<Running>,
    waiting: Option<Waiting>,
    terminated: Option<ContainerExit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<Time>,
}

#[derive(Deserialize)]
struct Waiting {
    message: Option<String>,
    reason: Option<String>,
}
