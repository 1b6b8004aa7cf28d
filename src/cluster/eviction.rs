//! Evicts a Pod, as `kubectl drain` does, so that disruption budgets hold.

use std::time::Duration;

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod as PodObject;
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions};
use kube::api::PostParams;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::pod::Pod;

const TRIES_WHEN_BUSY: usize = 3;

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
        let mut tries = 0;
        loop {
            let sent = self.exchange(&call, TimeoutPolicy::OneTry, Reply::text);
            let Err(failure) = sent.await else {
                return Ok(());
            };
            tries += 1;
            let is_busy =
                failure.is(StatusCode::TOO_MANY_REQUESTS) && denial_of(&failure).is_none();
            if !is_busy || tries == TRIES_WHEN_BUSY {
                return Err(failure);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// The server's words, if a disruption budget, a webhook or a policy denied the eviction.
///
/// The status does not tell. A budget and priority and fairness both answer 429, and two budgets give a 500.
pub fn denial_of(failure: &Failure) -> Option<&str> {
    let Failure::Status { message, .. } = failure else {
        return None;
    };
    let signs = ["disruption budget", "DisruptionBudget", "denied"];
    let is_denial = signs.iter().any(|sign| message.contains(sign));
    is_denial.then_some(message)
}

/// A webhook can answer 403 too.
pub fn may_not_evict(failure: &Failure) -> bool {
    matches!(failure, Failure::Status { message, .. } if message.contains("cannot create resource"))
}
