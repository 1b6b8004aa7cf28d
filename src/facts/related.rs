//! Reads the objects around a Lease: its Events, its legacy locks and the namespaces.

use std::collections::HashMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection, field_is};
use crate::model::event::{LeaseEvent, lease_event};
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::record::{Labels, Lease};

const ABOUT_LEASES: &str = "involvedObject.kind=Lease";

/// Oldest first. `field` narrows them, as to one Lease's name or to one reason.
pub async fn events(
    cluster: &Cluster,
    namespace: Option<&str>,
    field: &str,
    value: &str,
) -> Result<Vec<LeaseEvent>, Failure> {
    let selector = format!("{ABOUT_LEASES},{}", field_is(field, value));
    selected_events(cluster, namespace, &selector).await
}

/// Those about any Lease, oldest first.
pub async fn all_events(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<LeaseEvent>, Failure> {
    selected_events(cluster, namespace, ABOUT_LEASES).await
}

async fn selected_events(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<LeaseEvent>, Failure> {
    let events: Vec<Event> = cluster
        .all(namespace, &ListParams::default().fields(selector))
        .await?;
    let mut events: Vec<LeaseEvent> = events.into_iter().filter_map(lease_event).collect();
    events.sort_by_key(|event| event.time);
    Ok(events)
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
