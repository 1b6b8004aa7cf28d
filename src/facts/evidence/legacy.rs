//! Finds leader-for-life ConfigMaps.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::diagnosis::evidence::LeaderForLifeLock;
use crate::diagnosis::skipped::{SkipReason, Unread};
use crate::facts::evidence::reading::{gap_reason, in_time, skip_reason};
use crate::facts::lookup;
use crate::model::election::holder;
use crate::model::holder::{Holder, HolderStatus};
use crate::model::record::Key;

/// A ConfigMap whose one owner is a Pod.
struct PodOwned {
    key: Key,
    owner: Key,
    owner_uid: String,
}

/// Empty ConfigMaps whose one owner is a Pod that is not running well.
pub async fn leader_for_life_locks(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<LeaderForLifeLock>, SkipReason> {
    let unread = |failure| skip_reason(Unread::ConfigMaps, &failure);
    let owned = in_time(pod_owned(cluster, namespace))
        .await
        .map_err(unread)?;
    let owners = owned.iter().map(|config_map| config_map.owner.clone());
    let inventory = in_time(async { Ok(lookup::pods(cluster, owners).await) })
        .await
        .map_err(unread)?;
    if let Some(gap) = &inventory.gap {
        return Err(gap_reason(Unread::ConfigMaps, gap));
    }
    if !inventory.forbidden_namespaces.is_empty() {
        return Err(SkipReason::Forbidden(Unread::ConfigMaps));
    }
    let mut suspects = Vec::new();
    for PodOwned {
        key,
        owner,
        owner_uid,
    } in owned
    {
        let holder = match inventory.pod(&owner) {
            Some(pod) if pod.uid == owner_uid => holder::in_pod(pod, &inventory),
            _ => Holder::new(HolderStatus::NotFound),
        };
        if holder.status != HolderStatus::Running {
            suspects.push(LeaderForLifeLock { key, owner, holder });
        }
    }
    let reads = try_join_all(suspects.iter().map(|lock| is_empty(cluster, &lock.key)));
    let are_empty = in_time(reads).await.map_err(unread)?;
    let locks = suspects
        .into_iter()
        .zip(are_empty)
        .filter(|(_, is_empty)| *is_empty);
    Ok(locks.map(|(lock, _)| lock).collect())
}

async fn pod_owned(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<PodOwned>, Failure> {
    let mut owned = Vec::new();
    let keep = |PartialObjectMeta { metadata, .. }: PartialObjectMeta<ConfigMap>| {
        if let Some([owner]) = metadata.owner_references.as_deref()
            && owner.kind == "Pod"
        {
            let namespace = metadata.namespace.unwrap_or_default();
            owned.push(PodOwned {
                key: Key::new(&namespace, &metadata.name.unwrap_or_default()),
                owner: Key::new(&namespace, &owner.name),
                owner_uid: owner.uid.clone(),
            });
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
    Ok(owned)
}

async fn is_empty(cluster: &Cluster, key: &Key) -> Result<bool, Failure> {
    let object: Option<ConfigMap> = cluster
        .get(&collection::<ConfigMap>(Some(&key.namespace)), &key.name)
        .await?;
    Ok(object.is_some_and(|object| object.data.is_none() && object.binary_data.is_none()))
}
