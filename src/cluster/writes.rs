//! Every write that the plugin makes. None is retried here: only the caller can tell whether that is safe.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::leases::path_of;
use super::path::Path;
use super::related::twin_path;
use super::request::{Call, JSON, Reply};
use super::{Cluster, Failure, Patience};
use crate::lease::record::{API_VERSION, Key, Lease};
use crate::lease::release::change::{Twin, TwinKind, Write};

/// For what a release can do without.
const OPTIONAL: Patience = Patience::OneTryFor(Duration::from_secs(5));

#[derive(Clone, Copy)]
pub struct Manner {
    pub patience: Patience,
    /// The server checks the write, admission included, and stores nothing.
    pub dry_run: bool,
}

impl Cluster {
    /// The Lease as written; `None` after a delete, unless finalizers keep it.
    pub async fn write_lease(
        &self,
        key: &Key,
        write: Write,
        manner: Manner,
    ) -> Result<Option<Lease>, Failure> {
        let object = self.write(path_of(key), write, manner).await?;
        (object["kind"] == "Lease")
            .then(|| Lease::from_json(&object.to_string()))
            .transpose()
            .map_err(Failure::garbled)
    }

    pub async fn write_twin(
        &self,
        key: &Key,
        kind: TwinKind,
        write: Write,
        manner: Manner,
    ) -> Result<Twin, Failure> {
        let object = self.write(twin_path(key, kind), write, manner).await?;
        Twin::read(kind, &object).ok_or_else(|| Failure::garbled("the twin has no leader record"))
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
        self.post(&Path::to("v1", "events", Some(namespace)), &event)
            .await
            .map(drop)
    }

    /// Who the server takes the user for. Before 1.28 it cannot say, and the kubeconfig's name has to do.
    pub async fn user(&self) -> String {
        let review = self
            .post(
                &Path::to("authentication.k8s.io/v1", "selfsubjectreviews", None),
                &json!({}),
            )
            .await;
        let review = review.unwrap_or_default();
        review["status"]["userInfo"]["username"]
            .as_str()
            .or(self.connection.user_name())
            .unwrap_or("unknown")
            .to_owned()
    }

    async fn write(&self, path: Path, write: Write, manner: Manner) -> Result<Value, Failure> {
        let (method, content_type, mut body) = match write {
            Write::Merge(patch) => (Method::PATCH, "application/merge-patch+json", patch),
            Write::JsonPatch(patch) => (Method::PATCH, "application/json-patch+json", patch),
            Write::Delete(options) => (Method::DELETE, JSON, options),
        };
        // A delete with a body takes its options from there, and ignores the query.
        if method == Method::DELETE && manner.dry_run {
            body["dryRun"] = json!(["All"]);
        }
        let path = path.with("dryRun", if manner.dry_run { "All" } else { "" });
        let call = Call {
            method,
            path: &path,
            accept: JSON,
            body: Some((content_type, body.to_string())),
        };
        self.exchange(&call, manner.patience, Reply::json).await
    }

    async fn post(&self, path: &Path, object: &Value) -> Result<Value, Failure> {
        let call = Call {
            method: Method::POST,
            path,
            accept: JSON,
            body: Some((JSON, object.to_string())),
        };
        self.exchange(&call, OPTIONAL, Reply::json).await
    }
}
