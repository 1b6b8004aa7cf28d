//! Reads the objects around a Lease: its Events, its legacy locks and the namespaces.

use std::collections::HashMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection, field_is};
use crate::lease::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::lease::record::{Key, Labels, Lease};
use crate::lease::time::Time;

const ABOUT_LEASES: &str = "involvedObject.kind=Lease";

/// A Kubernetes Event about a Lease: the only history that it has.
#[derive(Clone, Debug)]
pub struct LeaseEvent {
    pub lease: Key,
    pub time: Time,
    /// When the first of `count` alike happened.
    pub first: Time,
    pub count: i64,
    pub reason: String,
    pub message: String,
    /// It records a release or a failover by this plugin.
    pub is_from_plugin: bool,
}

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

/// `None` for an Event about anything but a Lease.
pub fn lease_event(event: Event) -> Option<LeaseEvent> {
    let about = event.involved_object;
    // Other API groups have a kind named Lease too.
    let group = about.api_version.unwrap_or_default();
    if about.kind.as_deref() != Some("Lease")
        || !(group.is_empty() || group.starts_with("coordination.k8s.io"))
    {
        return None;
    }
    let times = [
        event.last_timestamp.map(|time| time.0),
        event.event_time.map(|time| time.0),
        event.metadata.creation_timestamp.map(|time| time.0),
    ];
    let time = Time::from(times.into_iter().flatten().next()?);
    Some(LeaseEvent {
        lease: Key {
            namespace: about.namespace.unwrap_or_default(),
            name: about.name.unwrap_or_default(),
        },
        time,
        first: event.first_timestamp.map_or(time, |first| first.0.into()),
        count: event.count.unwrap_or(1).into(),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
        is_from_plugin: event.source.and_then(|source| source.component).as_deref()
            == Some("kubectl-lease"),
    })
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
