//! Finds leader-for-life ConfigMaps.

use serde_json::Value;

use super::MOST_LOOKED_UP;
use crate::cluster::path::Path;
use crate::cluster::related::{items, text};
use crate::cluster::request::METADATA_ONLY;
use crate::cluster::{Cluster, Failure};
use crate::diagnosis::evidence::LegacyLock;
use crate::lease::holder::{Holder, HolderStatus};
use crate::lease::record::Key;

impl Cluster {
    /// Empty ConfigMaps whose one owner is a Pod that is not running well.
    pub(super) async fn legacy_locks(
        &self,
        namespace: Option<&str>,
    ) -> Result<Vec<LegacyLock>, Failure> {
        let mut owned: Vec<(Key, Key, String)> = Vec::new();
        let keep = |object: Value| {
            let metadata = &object["metadata"];
            if let [owner] = items(&metadata["ownerReferences"]).collect::<Vec<_>>()[..]
                && owner["kind"] == "Pod"
            {
                let key = |name: &Value| Key::new(text(&metadata["namespace"]), text(name));
                owned.push((
                    key(&metadata["name"]),
                    key(&owner["name"]),
                    text(&owner["uid"]).to_owned(),
                ));
            }
        };
        self.each(
            &Path::to("v1", "configmaps", namespace),
            METADATA_ONLY,
            keep,
        )
        .await?;
        owned.sort_by_key(|(key, ..)| !key.name.ends_with("lock"));
        owned.truncate(MOST_LOOKED_UP);
        let inventory = self.pods(owned.iter().map(|(_, pod, _)| pod.clone())).await;
        if !inventory.forbidden_namespaces.is_empty() || inventory.gap.is_some() {
            return Err(Failure::Broken(
                inventory.gap.unwrap_or_else(|| "forbidden".to_owned()),
            ));
        }
        let mut locks = Vec::new();
        for (key, pod, uid) in owned {
            let owner = inventory.pod(&pod).filter(|found| found.uid == uid);
            let holder = owner.map_or(Holder::new(HolderStatus::NotFound), |found| {
                Holder::in_pod(found, &inventory)
            });
            if holder.status != HolderStatus::Running {
                let object: Option<Value> = self
                    .find(&Path::to("v1", "configmaps", Some(&key.namespace)).named(&key.name))
                    .await?;
                if object.is_some_and(|object| {
                    object["data"].is_null() && object["binaryData"].is_null()
                }) {
                    locks.push(LegacyLock {
                        key,
                        pod: pod.name,
                        holder,
                    });
                }
            }
        }
        Ok(locks)
    }
}
