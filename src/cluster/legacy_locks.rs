//! Reads and writes the ConfigMaps and Endpoints that hold legacy locks.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{ConfigMap, Endpoints};
use kube::api::ListParams;
use kube::core::{PartialObjectMeta, Request};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::cluster::writes::WriteOptions;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::record::Key;
use crate::model::write::Write;

impl Cluster {
    /// The leader record on the object of this kind that has the Lease's name, if there is one.
    pub async fn legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
    ) -> Result<Option<LegacyLock>, Failure> {
        let object: Option<PartialObjectMeta> =
            self.get(&objects(&key.namespace, kind), &key.name).await?;
        Ok(object.and_then(|object| LegacyLock::read(kind, object.metadata)))
    }

    /// Each leader record in the namespace, by the name of its object.
    pub async fn legacy_locks_in(
        &self,
        namespace: &str,
        kind: LegacyLockKind,
    ) -> Result<HashMap<String, LegacyLock>, Failure> {
        let mut locks = HashMap::new();
        let keep = |object: PartialObjectMeta| {
            let name = object.metadata.name.clone();
            locks.extend(name.zip(LegacyLock::read(kind, object.metadata)));
        };
        self.each(
            &objects(namespace, kind),
            &ListParams::default(),
            View::Metadata,
            keep,
        )
        .await?;
        Ok(locks)
    }

    pub async fn write_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
        write: Write,
        options: WriteOptions,
    ) -> Result<LegacyLock, Failure> {
        let reply = self
            .write(objects(&key.namespace, kind), &key.name, write, options)
            .await?;
        let object: PartialObjectMeta = serde_json::from_str(&reply).map_err(Failure::garbled)?;
        LegacyLock::read(kind, object.metadata)
            .ok_or_else(|| Failure::garbled("it has no leader record"))
    }
}

fn objects(namespace: &str, kind: LegacyLockKind) -> Request {
    match kind {
        LegacyLockKind::ConfigMap => collection::<ConfigMap>(Some(namespace)),
        LegacyLockKind::Endpoints => collection::<Endpoints>(Some(namespace)),
    }
}
