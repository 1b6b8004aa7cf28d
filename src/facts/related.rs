//! Reads the objects around a Lease: its Events, its legacy locks and the namespaces.

use std::collections::HashMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::model::event::{LeaseEvent, lease_event};
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::record::{Labels, Lease};

/// Those about any Lease.
pub async fn events(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<LeaseEvent>, Failure> {
    let about_leases = ListParams::default().fields("involvedObject.kind=Lease");
    let events: Vec<Event> = cluster.all(namespace, &about_leases).await?;
    Ok(events.into_iter().filter_map(lease_event).collect())
}

/// The legacy locks that mirror the Lease, and the kinds that the user has no permission to read.
pub async fn read_legacy_locks(
    cluster: &Cluster,
    lease: &Lease,
) -> Result<(Vec<LegacyLock>, Vec<LegacyLockKind>), Failure> {
    let kinds = LegacyLockKind::ALL;
    let reads = join_all(kinds.map(|kind| cluster.legacy_lock(&lease.key, kind))).await;
    let mut legacy_locks = Vec::new();
    let mut forbidden = Vec::new();
    for (kind, read) in kinds.into_iter().zip(reads) {
        match read {
            Err(failure) if failure.is_forbidden() => forbidden.push(kind),
            read => legacy_locks.extend(read?.filter(|legacy_lock| legacy_lock.mirrors(lease))),
        }
    }
    Ok((legacy_locks, forbidden))
}

/// Every namespace, with its labels.
pub async fn namespaces(cluster: &Cluster) -> Result<HashMap<String, Labels>, Failure> {
    let mut namespaces = HashMap::new();
    let keep = |PartialObjectMeta { metadata, .. }: PartialObjectMeta<Namespace>| {
        namespaces.insert(
            metadata.name.unwrap_or_default(),
            metadata.labels.unwrap_or_default(),
        );
    };
    cluster
        .each(
            &collection::<Namespace>(None),
            &ListParams::default(),
            View::Metadata,
            keep,
        )
        .await?;
    Ok(namespaces)
}
