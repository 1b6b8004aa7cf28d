//! A Deployment, StatefulSet or DaemonSet, reduced to what an election needs. They are read by the thousand.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use crate::model::record::or_default;
use crate::model::workload::{WorkloadId, WorkloadKind};

const STALLED: &str = "ProgressDeadlineExceeded";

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
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatusJson {
    desired_number_scheduled: Option<i32>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<ConditionJson>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionJson {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}
