//! The writes of a release. Only a 429, which changed nothing, is retried here: the caller must judge any other failure.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease as LeaseObject;
use k8s_openapi::api::core::v1::Event;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, Status, TypeMeta};
use serde_json::{Value, json};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::record::{API_VERSION, Key, Lease};
use crate::model::write::Write;

/// For what a release can do without.
const OPTIONAL: TimeoutPolicy = TimeoutPolicy::OneTryFor(Duration::from_secs(5));

#[derive(Clone, Copy)]
pub struct WriteOptions {
    pub timeout_policy: TimeoutPolicy,
    /// The server checks the write, admission included, and stores nothing.
    pub dry_run: bool,
}

impl Cluster {
    /// Gives the Lease as written. After a delete it gives `None`, unless finalizers keep the Lease.
    pub async fn write_lease(
        &self,
        key: &Key,
        write: Write,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure> {
        let is_delete = matches!(write, Write::Delete { .. });
        let leases = collection::<LeaseObject>(Some(&key.namespace));
        let reply = self.write(leases, &key.name, write, options).await?;
        let kind: TypeMeta = serde_json::from_str(&reply).map_err(Failure::garbled)?;
        if kind.kind == "Lease" {
            return Lease::from_json(&reply).map(Some).map_err(Failure::garbled);
        }
        // A gateway can answer 200 with anything, so only Kubernetes' own word counts as a delete.
        let status: Status = serde_json::from_str(&reply).map_err(Failure::garbled)?;
        if is_delete && kind.kind == "Status" && status.is_success() {
            return Ok(None);
        }
        Err(Failure::garbled("it is not a Lease"))
    }

    pub async fn record_event(
        &self,
        lease: &Lease,
        reason: &str,
        message: &str,
    ) -> Result<(), Failure> {
        const LONGEST_MESSAGE: usize = 1024;
        let (Key { namespace, name }, now) = (&lease.key, self.clock.now());
        let event = json!({
            "metadata": {"generateName": format!("{}-", name[..name.floor_char_boundary(57)].trim_end_matches('.'))},
            "involvedObject": {"apiVersion": API_VERSION, "kind": "Lease", "namespace": namespace, "name": name, "uid": lease.uid},
            "type": "Normal", "reason": reason, "message": message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            "source": {"component": "kubectl-lease"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        self.post(&collection::<Event>(Some(namespace)), &event)
            .await
            .map(drop)
    }

    /// Who the server takes the user for. Before 1.28 it cannot say, and the kubeconfig's name has to do.
    pub async fn user(&self) -> String {
        let review = self
            .post(&collection::<SelfSubjectReview>(None), &json!({}))
            .await;
        let review = review.unwrap_or_default();
        review["status"]["userInfo"]["username"]
            .as_str()
            .or(self.connection.user_name())
            .unwrap_or("unknown")
            .to_owned()
    }

    /// Gives the body of the reply.
    pub(super) async fn write(
        &self,
        collection: Request,
        name: &str,
        write: Write,
        options: WriteOptions,
    ) -> Result<String, Failure> {
        let dry_run = options.dry_run;
        let params = PatchParams {
            dry_run,
            ..PatchParams::default()
        };
        let built = match write {
            Write::Merge(patch) => collection.patch(name, &params, &Patch::Merge(patch)),
            Write::JsonPatch(patch) => {
                let patch = serde_json::from_value(patch).map_err(Failure::garbled)?;
                collection.patch(name, &params, &Patch::<()>::Json(patch))
            }
            Write::Delete {
                uid,
                resource_version,
            } => {
                let preconditions = Some(Preconditions {
                    uid: Some(uid),
                    resource_version: Some(resource_version),
                });
                collection.delete(
                    name,
                    &DeleteParams {
                        dry_run,
                        preconditions,
                        ..DeleteParams::default()
                    },
                )
            }
        };
        let call = Call::new(built)?.retrying_when_busy();
        self.exchange(&call, options.timeout_policy, Reply::text)
            .await
    }

    async fn post(&self, collection: &Request, object: &Value) -> Result<Value, Failure> {
        let call =
            Call::new(collection.create(&PostParams::default(), object.to_string().into_bytes()))?;
        self.exchange(&call.retrying_when_busy(), OPTIONAL, Reply::json)
            .await
    }
}
