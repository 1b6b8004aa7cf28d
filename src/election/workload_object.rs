//! A Deployment, StatefulSet or DaemonSet, reduced to what an election needs. They are read by the thousand.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use crate::lease::workload::{WorkloadId, WorkloadKind};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Object")]
pub struct WorkloadObject {
    pub namespace: String,
    pub name: String,
    /// How many Pods it wants.
    pub wanted: i32,
    pub service_account: String,
    pub selector: LabelSelector,
}

impl WorkloadObject {
    /// The items of a list do not state their kind.
    pub fn id(&self, kind: WorkloadKind) -> WorkloadId {
        WorkloadId::new(kind.as_str(), &self.namespace, &self.name)
    }
}

impl From<Object> for WorkloadObject {
    fn from(object: Object) -> Self {
        let spec = object.spec;
        let wanted = spec.replicas.or(object.status.desired_number_scheduled);
        let service_account = spec.template.spec.service_account_name;
        Self {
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
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i32>,
    selector: LabelSelector,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    service_account_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: Option<i32>,
}
