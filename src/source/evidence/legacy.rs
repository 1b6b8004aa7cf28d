//! Finds leader-for-life ConfigMaps.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::diagnosis::evidence::LeaderForLifeLock;
use crate::election::holder;
use crate::lease::holder::{Holder, HolderStatus};
use crate::lease::record::Key;
use crate::source::lookup;

const MOST_LOOKED_UP: usize = 300;

/// Empty ConfigMaps whose one owner is a Pod that is not running well.
pub(super) async fn leader_for_life_locks(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<LeaderForLifeLock>, Failure> {
    let mut owned: Vec<(Key, Key, String)> = Vec::new();
    let keep = |PartialObjectMeta { metadata, .. }: PartialObjectMeta<ConfigMap>| {
        if let Some([owner]) = metadata.owner_references.as_deref()
            && owner.kind == "Pod"
        {
            let namespace = metadata.namespace.unwrap_or_default();
            let key = Key::new(&namespace, &metadata.name.unwrap_or_default());
            owned.push((key, Key::new(&namespace, &owner.name), owner.uid.clone()));
        }
    };
    cluster
        .each(
            &collection::<ConfigMap>(namespace),
            &ListParams::default(),
            View::Metadata,
            keep,
        )
        .await?;
    owned.sort_by_key(|(key, ..)| !key.name.ends_with("lock"));
    owned.truncate(MOST_LOOKED_UP);
    let inventory = lookup::pods(cluster, owned.iter().map(|(_, pod, _)| pod.clone())).await;
    if !inventory.forbidden_namespaces.is_empty() || inventory.gap.is_some() {
        return Err(Failure::Broken(
            inventory
                .gap
                .as_ref()
                .map_or("forbidden".to_owned(), crate::render::election::gap),
        ));
    }
    let mut locks = Vec::new();
    for (key, pod, uid) in owned {
        let owner = inventory.pod(&pod).filter(|found| found.uid == uid);
        let holder = owner.map_or(Holder::new(HolderStatus::NotFound), |found| {
            holder::in_pod(found, &inventory)
        });
        if holder.status != HolderStatus::Running {
            let object: Option<ConfigMap> = cluster
                .get(&collection::<ConfigMap>(Some(&key.namespace)), &key.name)
                .await?;
            if object.is_some_and(|object| object.data.is_none() && object.binary_data.is_none()) {
                locks.push(LeaderForLifeLock {
                    key,
                    pod: pod.name,
                    holder,
                });
            }
        }
    }
    Ok(locks)
}
