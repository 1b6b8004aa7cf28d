//! Evicts a Pod, as `kubectl drain` does, so that disruption budgets hold.

use k8s_openapi::api::core::v1::Pod as PodObject;
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions};
use kube::api::PostParams;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::pod::Pod;

impl Cluster {
    /// The Pod keeps its own grace period. Another Pod that has taken its name is left alone.
    pub async fn evict(&self, pod: &Pod, dry_run: bool) -> Result<(), Failure> {
        let eviction = Eviction {
            metadata: ObjectMeta {
                name: Some(pod.key.name.clone()),
                ..ObjectMeta::default()
            },
            delete_options: Some(DeleteOptions {
                preconditions: Some(Preconditions {
                    uid: Some(pod.uid.clone()),
                    resource_version: None,
                }),
                ..DeleteOptions::default()
            }),
        };
        let body = serde_json::to_vec(&eviction).map_err(Failure::garbled)?;
        let params = PostParams {
            dry_run,
            ..PostParams::default()
        };
        let pods = collection::<PodObject>(Some(&pod.key.namespace));
        let call = Call::new(pods.create_subresource("eviction", &pod.key.name, &params, body))?;
        self.exchange(&call, TimeoutPolicy::OneTry, Reply::text)
            .await
            .map(drop)
    }
}
