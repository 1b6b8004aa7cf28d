//! Every write that the plugin makes. None is retried here: only the caller can tell whether that is safe.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease as LeaseObject;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Event};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use serde_json::{Value, json};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::lease::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::lease::record::{API_VERSION, Key, Lease};
use crate::lease::write::Write;

/// For what a release can do without.
const OPTIONAL: TimeoutPolicy = TimeoutPolicy::OneTryFor(Duration::from_secs(5));

#[derive(Clone, Copy)]
pub struct WriteOptions {
    pub timeout_policy: TimeoutPolicy,
    /// The server checks the write, admission included, and stores nothing.
    pub dry_run: bool,
}

impl Cluster {
    /// The Lease as written; `None` after a delete, unless finalizers keep it.
    pub async fn write_lease(
        &self,
        key: &Key,
        write: Write,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure> {
        let object = self
            .write(
                collection::<LeaseObject>(Some(&key.namespace)),
                &key.name,
                write,
                options,
            )
            .await?;
        (object["kind"] == "Lease")
            .then(|| Lease::from_json(&object.to_string()))
            .transpose()
            .map_err(Failure::garbled)
    }

    pub async fn write_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
        write: Write,
        options: WriteOptions,
    ) -> Result<LegacyLock, Failure> {
        let object = self
            .write(legacy_lock_collection(key, kind), &key.name, write, options)
            .await?;
        LegacyLock::read(kind, &object)
            .ok_or_else(|| Failure::garbled("the twin has no leader record"))
    }

    pub async fn record_event(&self, lease: &Lease, message: &str) -> Result<(), Failure> {
        const LONGEST_MESSAGE: usize = 1024;
        let (Key { namespace, name }, now) = (&lease.key, self.clock.now());
        let event = json!({
            "metadata": {"generateName": format!("{}-", name[..name.floor_char_boundary(57)].trim_end_matches('.'))},
            "involvedObject": {"apiVersion": API_VERSION, "kind": "Lease", "namespace": namespace, "name": name, "uid": lease.uid},
            "type": "Normal", "reason": "Released", "message": message[..message.floor_char_boundary(LONGEST_MESSAGE)],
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

    async fn write(
        &self,
        collection: Request,
        name: &str,
        write: Write,
        options: WriteOptions,
    ) -> Result<Value, Failure> {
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
        self.exchange(&Call::new(built)?, options.timeout_policy, Reply::json)
            .await
    }

    async fn post(&self, collection: &Request, object: &Value) -> Result<Value, Failure> {
        let call =
            Call::new(collection.create(&PostParams::default(), object.to_string().into_bytes()))?;
        self.exchange(&call, OPTIONAL, Reply::json).await
    }
}

pub fn legacy_lock_collection(key: &Key, kind: LegacyLockKind) -> Request {
    match kind {
        LegacyLockKind::ConfigMap => collection::<ConfigMap>(Some(&key.namespace)),
        LegacyLockKind::Endpoints => collection::<Endpoints>(Some(&key.namespace)),
    }
}
