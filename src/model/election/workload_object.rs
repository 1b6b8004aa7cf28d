//! A Deployment, StatefulSet or DaemonSet, reduced to what an election needs. They are read by the thousand.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Deserializer};

use crate::model::record::or_default;
use crate::model::timings::settings::{LaunchJson, Settings};
use crate::model::workload::{WorkloadId, WorkloadKind};

pub const STALLED: &str = "ProgressDeadlineExceeded";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "WorkloadJson")]
pub struct WorkloadObject {
    pub namespace: String,
    pub name: String,
    /// How many Pods it wants.
    pub wanted: i32,
    pub service_account: String,
    pub selector: LabelSelector,
    /// Its controller's words for why it cannot create a Pod.
    pub failure: Option<String>,
    /// Its rollout has passed its progress deadline.
    pub is_stalled: bool,
    /// The election settings of each container in its template.
    pub containers: Vec<Settings>,
    /// Some of its Pods may have been made from an earlier template.
    pub has_older_pods: bool,
}

impl WorkloadObject {
    /// The items of a list do not state their kind.
    pub fn id(&self, kind: WorkloadKind) -> WorkloadId {
        WorkloadId::new(kind.as_str(), &self.namespace, &self.name)
    }
}

impl From<WorkloadJson> for WorkloadObject {
    fn from(object: WorkloadJson) -> Self {
        let spec = object.spec;
        let wanted = spec.replicas.or(object.status.desired_number_scheduled);
        let service_account = spec.template.spec.service_account_name;
        let condition = |kind: &str| object.status.conditions.iter().find(|it| it.r#type == kind);
        let failure = condition("ReplicaFailure").filter(|it| it.status == "True");
        Self {
            failure: failure.map(|it| it.message.clone()),
            is_stalled: condition("Progressing").is_some_and(|it| it.reason == STALLED),
            namespace: object.metadata.namespace,
            name: object.metadata.name,
            wanted: wanted.unwrap_or(1),
            service_account: service_account.unwrap_or("default".to_owned()),
            selector: spec.selector,
            containers: spec.template.spec.containers,
            has_older_pods: object.status.has_older_pods(object.metadata.generation),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadJson {
    metadata: WorkloadMetadataJson,
    spec: WorkloadSpecJson,
    status: WorkloadStatusJson,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadMetadataJson {
    namespace: String,
    name: String,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadSpecJson {
    replicas: Option<i32>,
    selector: LabelSelector,
    template: PodTemplateJson,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplateJson {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    service_account_name: Option<String>,
    #[serde(deserialize_with = "settings_of_containers")]
    containers: Vec<Settings>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatusJson {
    desired_number_scheduled: Option<i32>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<ConditionJson>,
    observed_generation: Option<i64>,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i32,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i32,
}

impl WorkloadStatusJson {
    fn has_older_pods(&self, generation: i64) -> bool {
        let is_behind = self.observed_generation.is_some_and(|it| it < generation);
        is_behind || self.updated_replicas < self.replicas
    }
}

fn settings_of_containers<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<Settings>, D::Error> {
    let containers: Vec<LaunchJson> = or_default(json)?;
    Ok(containers.into_iter().map(Settings::from).collect())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionJson {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}
