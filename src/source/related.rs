//! Reads the objects around a Lease: its Events, legacy locks and LeaseCandidates, and what may claim it.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::join_all;
use http::StatusCode;
use k8s_openapi::api::core::v1::{Event, Namespace};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResourceList, ObjectMeta};
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::{GroupVersion, PartialObjectMeta, Request};
use serde::Deserialize;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection, field_is};
use crate::lease::identity::is_host_name;
use crate::lease::judged::Judged;
use crate::lease::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::lease::record::{Key, Labels, Lease, Owner};
use crate::lease::time::Time;
use crate::recovery::rules::leftover::Claims;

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

/// A process that stands for a Lease under coordinated leader election.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseCandidate {
    #[serde(skip)]
    pub name: String,
    pub lease_name: String,
    pub binary_version: Option<String>,
    pub renew_time: Option<Time>,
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

/// The result is empty where the API has no LeaseCandidates.
pub async fn lease_candidates(
    cluster: &Cluster,
    key: &Key,
) -> Result<Vec<LeaseCandidate>, Failure> {
    #[derive(Deserialize)]
    struct Object {
        metadata: ObjectMeta,
        spec: LeaseCandidate,
    }
    for version in ["v1", "v1beta1", "v1alpha2"] {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "coordination.k8s.io",
            version,
            "LeaseCandidate",
        ));
        let objects = Request::new(DynamicObject::url_path(&resource, Some(&key.namespace)));
        let mut candidates = Vec::new();
        let keep = |Object { metadata, spec }| {
            if spec.lease_name == key.name {
                candidates.push(LeaseCandidate {
                    name: metadata.name.unwrap_or_default(),
                    ..spec
                });
            }
        };
        match cluster
            .each(&objects, &ListParams::default(), View::Whole, keep)
            .await
        {
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => {}
            listed => return listed.map(|()| candidates),
        }
    }
    Ok(Vec::new())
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

/// What may still want these Leases, all of whose holders are known to be gone.
pub async fn claims(cluster: &Cluster, leases: &[&Judged]) -> Claims {
    let mut claims = Claims::default();
    let mut owners = HashSet::new();
    for judged in leases {
        for owner in &judged.lease.owners {
            // The Node of an orphaned heartbeat has just been looked for.
            let known_dead =
                judged.is_kubelet() && owner.kind == "Node" && owner.name == judged.lease.key.name;
            let set = if known_dead {
                &mut claims.dead_owners
            } else {
                &mut owners
            };
            set.insert((judged.lease.key.namespace.clone(), owner.clone()));
        }
    }
    let dead = join_all(
        owners
            .iter()
            .map(|(namespace, owner)| is_dead(cluster, namespace, owner)),
    )
    .await;
    for (owner, dead) in owners.into_iter().zip(dead) {
        if dead == Some(true) {
            claims.dead_owners.insert(owner);
        }
    }

    let namespaces: BTreeSet<&str> = leases
        .iter()
        .map(|judged| judged.lease.key.namespace.as_str())
        .collect();
    let namespace = match namespaces.len() {
        0 => return claims,
        1 => namespaces.first().copied(),
        _ => None,
    };
    let every = ListParams::default();
    let note = |role: Role| note_role("Role", role.metadata, role.rules, &mut claims.roles);
    let roles = cluster
        .each(&collection::<Role>(namespace), &every, View::Whole, note)
        .await;
    let note =
        |role: ClusterRole| note_role("ClusterRole", role.metadata, role.rules, &mut claims.roles);
    let cluster_roles = cluster
        .each(&collection::<ClusterRole>(None), &every, View::Whole, note)
        .await;
    claims.roles_unreadable = roles.is_err() || cluster_roles.is_err();
    claims
}

/// `None` if it cannot be told.
async fn is_dead(cluster: &Cluster, namespace: &str, owner: &Owner) -> Option<bool> {
    let api: GroupVersion = owner.api_version.parse().ok()?;
    // Anyone can write an owner reference, and kube puts its group and version into the path as they are.
    if ![&api.group, &api.version]
        .iter()
        .all(|part| part.is_empty() || is_host_name(part))
    {
        return None;
    }
    let versions = Request::new(if api.group.is_empty() {
        "/api".to_owned()
    } else {
        format!("/apis/{}", api.group)
    });
    let served: APIResourceList = cluster.get(&versions, &api.version).await.ok()??;
    let mut resources = served.resources.into_iter();
    let resource =
        resources.find(|resource| resource.kind == owner.kind && !resource.name.contains('/'))?;
    let kind = ApiResource::from_gvk_with_plural(&api.with_kind(&owner.kind), &resource.name);
    let objects = Request::new(DynamicObject::url_path(
        &kind,
        resource.namespaced.then_some(namespace),
    ));
    let object: Option<PartialObjectMeta> = cluster.get(&objects, &owner.name).await.ok()?;
    Some(object.is_none_or(|object| object.metadata.uid.as_ref() != Some(&owner.uid)))
}

fn note_role(
    kind: &str,
    metadata: ObjectMeta,
    rules: Option<Vec<PolicyRule>>,
    roles: &mut HashMap<Key, String>,
) {
    let namespace = metadata.namespace.unwrap_or_default();
    let role = format!("{kind} {}", metadata.name.unwrap_or_default());
    for rule in rules.unwrap_or_default() {
        if rule
            .resources
            .iter()
            .flatten()
            .any(|resource| resource == "leases" || resource == "*")
        {
            for name in rule.resource_names.unwrap_or_default() {
                roles.insert(Key::new(&namespace, &name), role.clone());
            }
        }
    }
}
