//! Reads what may still want a leftover Lease: its owners, and the roles that name it.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::join_all;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResourceList, ObjectMeta};
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::{GroupVersion, PartialObjectMeta, Request};

use crate::cluster::client::Cluster;
use crate::cluster::reads::{View, collection};
use crate::model::identity::is_host_name;
use crate::model::judged::Judged;
use crate::model::record::{Key, Owner};
use crate::recovery::prune::{Claims, NamingRole};

/// What may still want these Leases, none of which has a holder that exists.
pub async fn claims(cluster: &Cluster, leases: &[&Judged]) -> Claims {
    let mut claims = Claims::default();
    let mut owners = HashSet::new();
    for judged in leases {
        for owner in &judged.lease.owners {
            // The Node of an orphaned heartbeat has just been looked for.
            let known_dead = judged.is_kubelet()
                && judged.lease.holder().is_some()
                && owner.kind == "Node"
                && owner.name == judged.lease.key.name;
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
    kind: &'static str,
    metadata: ObjectMeta,
    rules: Option<Vec<PolicyRule>>,
    roles: &mut HashMap<Key, NamingRole>,
) {
    let namespace = metadata.namespace.unwrap_or_default();
    let role = NamingRole {
        kind,
        name: metadata.name.unwrap_or_default(),
    };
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
