//! Reads what ties a Lease to a workload when its holder is no Pod: workloads, Events and Roles.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::ListParams;
use kube::core::Request;

use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::facts::lookup::candidates::read_objects;
use crate::facts::lookup::reader::{FEW, Reader, cached, for_each};
use crate::facts::related;
use crate::model::annotations;
use crate::model::clue::Clue;
use crate::model::election::holder::pods_with_identity;
use crate::model::election::workload::{self, may_belong_elsewhere};
use crate::model::election::workload_object::WorkloadObject;
use crate::model::gap::Gap;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::systems::system::Type;
use crate::model::workload::{WorkloadId, WorkloadKind};

/// Each step asks only about the Leases whose workload is still unknown, or only a guess.
pub async fn read(reader: &Reader<'_>, leases: &[&Judged]) {
    check_annotations(reader, leases).await;
    let deployments = unresolved(reader, leases)
        .into_iter()
        .filter_map(likely_deployment);
    read_objects(reader, &deployments.collect()).await;
    let open = unresolved(reader, leases);
    tokio::join!(
        read_in(reader, Need::Workloads, namespaces_of(&open)),
        reader.brief_namespaces(namespaces_of(&open))
    );

    let open = unresolved(reader, &open);
    tokio::join!(
        read_in(reader, Need::Events, namespaces_of(&open)),
        read_in(reader, Need::Roles, namespaces_of(&open))
    );

    let open = unresolved(reader, &open);
    let mut homes = BTreeSet::new();
    for judged in &open {
        let inventory = reader.inventory();
        let grants = inventory.grants.on(&judged.lease.key);
        homes.extend(grants.iter().map(|grant| grant.account.namespace.clone()));
    }
    read_in(reader, Need::Workloads, homes).await;

    let open = unresolved(reader, &open);
    let mut clues = open.iter().filter_map(|judged| Clue::of(judged));
    if clues.any(|clue| may_belong_elsewhere(&clue)) {
        let _ = read_everywhere(reader, Need::Workloads).await;
    }
}

/// A Pod's name nearly always gives its Deployment, and one object is far less than its namespace's lists.
pub fn likely_deployment(judged: &Judged) -> Option<WorkloadId> {
    let clue = Clue::of(judged).filter(|clue| identity::is_from_deployment(clue.name))?;
    Some(WorkloadId::new(
        WorkloadKind::Deployment.as_str(),
        clue.namespace,
        identity::stem(clue.name)?,
    ))
}

/// A misspelt annotation must not hide the real workload and its standbys.
async fn check_annotations(reader: &Reader<'_>, leases: &[&Judged]) {
    let is_unknown = |id: &WorkloadId| !reader.inventory().knows_workload(id);
    let named = leases
        .iter()
        .filter_map(|judged| annotations::workload(&judged.lease));
    let mut unknown: BTreeSet<WorkloadId> = named.filter(is_unknown).collect();
    read_objects(reader, &unknown).await;
    unknown.retain(is_unknown);
    let mut inventory = reader.inventory_mut();
    if !inventory.unseen.contains_key(&Need::Workloads) {
        inventory.missing_workloads.extend(unknown);
    }
}

fn unresolved<'a>(reader: &Reader, leases: &[&'a Judged]) -> Vec<&'a Judged> {
    let inventory = reader.inventory();
    let is_open = |judged: &&Judged| {
        let clue = Clue::of(judged);
        let has_pod =
            clue.is_some_and(|it| !pods_with_identity(judged, &it, &inventory).is_empty());
        let may_have_workload =
            judged.verdict.kind == Type::Election || clue.is_some_and(|clue| clue.must_be_pod());
        may_have_workload
            && !has_pod
            && workload::find(judged, &inventory).is_none_or(|found| found.is_guess)
    };
    leases.iter().copied().filter(is_open).collect()
}

fn namespaces_of(leases: &[&Judged]) -> BTreeSet<String> {
    let namespaces = leases.iter().map(|judged| &judged.lease.key.namespace);
    namespaces.cloned().collect()
}

/// Reads one kind of object in each namespace or, if there are many, in the whole cluster.
pub async fn read_in(reader: &Reader<'_>, kind: Need, mut namespaces: BTreeSet<String>) {
    let is_new = |namespace: &String| {
        reader
            .inventory()
            .asked
            .get(&kind)
            .is_none_or(|it| !it.contains(namespace))
    };
    namespaces.retain(is_new);
    // A user who may not list the whole cluster may still list a namespace.
    if namespaces.is_empty()
        || (namespaces.len() > FEW && read_everywhere(reader, kind).await.is_ok())
    {
        return;
    }
    let _turn = reader.turn(kind).await;
    namespaces.retain(is_new);
    for_each(&namespaces, async |namespace| {
        if !is_failing(reader, kind)
            && let Err(failure) = list(reader, kind, Some(namespace)).await
        {
            note_failure(reader, kind, &failure);
        }
        reader
            .inventory_mut()
            .asked
            .entry(kind)
            .or_default()
            .insert(Some(namespace));
    })
    .await;
}

/// A denial is left to the caller to note, since the namespaces that matter may still be readable.
pub async fn read_everywhere(reader: &Reader<'_>, kind: Need) -> Result<(), Gap> {
    let _turn = reader.turn(kind).await;
    if reader
        .inventory()
        .asked
        .get(&kind)
        .is_some_and(|it| it.has_all())
    {
        return Ok(());
    }
    if is_failing(reader, kind) {
        return Err(reader.inventory().unseen[&kind].clone());
    }
    let listed = list(reader, kind, None).await;
    match &listed {
        Ok(()) => reader
            .inventory_mut()
            .asked
            .entry(kind)
            .or_default()
            .insert(None),
        Err(failure) if failure.is_forbidden() => {}
        Err(failure) => note_failure(reader, kind, failure),
    }
    listed.map_err(|failure| Gap::from(&failure))
}

/// Reads one workload's object, if it exists.
pub async fn read_one(reader: &Reader<'_>, id: &WorkloadId) {
    let Some(kind) = id
        .known_kind()
        .filter(|_| !is_failing(reader, Need::Workloads))
    else {
        return;
    };
    let is_listed = reader
        .inventory()
        .asked
        .get(&Need::Workloads)
        .is_some_and(|it| it.contains(&id.namespace));
    if is_listed || !reader.inventory_mut().asked_workloads.insert(id.clone()) {
        return;
    }
    let objects = objects_of(kind, Some(&id.namespace));
    match reader.cluster.get(&objects, &id.name).await {
        Ok(Some(object)) => reader.inventory_mut().add_workload(id, object),
        Ok(None) => {}
        Err(failure) => note_failure(reader, Need::Workloads, &failure),
    }
}

pub fn note_failure(reader: &Reader, kind: Need, failure: &Failure) {
    reader
        .inventory_mut()
        .unseen
        .insert(kind, Gap::from(failure));
}

/// Whether a read has failed already, in a way that the next one would repeat.
fn is_failing(reader: &Reader, kind: Need) -> bool {
    let mut inventory = reader.inventory_mut();
    if let Some(gap) = inventory.gap.clone() {
        inventory.unseen.entry(kind).or_insert(gap);
    }
    inventory
        .unseen
        .get(&kind)
        .is_some_and(|gap| *gap != Gap::Forbidden)
}

async fn list(reader: &Reader<'_>, kind: Need, namespace: Option<&str>) -> Result<(), Failure> {
    match kind {
        Need::Workloads => {
            let every = cached();
            let lists = WorkloadKind::ALL.map(|it| list_workloads(reader, it, namespace, &every));
            try_join_all(lists).await.map(drop)
        }
        Need::Events => {
            let events = related::events(reader.cluster, namespace).await?;
            reader.inventory_mut().add_events(events);
            Ok(())
        }
        Need::Roles => list_roles(reader, namespace).await,
        // No other kind is a list of objects for the inventory.
        _ => Ok(()),
    }
}

pub async fn list_workloads(
    reader: &Reader<'_>,
    kind: WorkloadKind,
    namespace: Option<&str>,
    params: &ListParams,
) -> Result<(), Failure> {
    let keep = |object: WorkloadObject| {
        reader
            .inventory_mut()
            .add_workload(&object.id(kind), object)
    };
    let objects = objects_of(kind, namespace);
    reader
        .cluster
        .each(&objects, params, View::Whole, keep)
        .await
}

async fn list_roles(reader: &Reader<'_>, namespace: Option<&str>) -> Result<(), Failure> {
    let roles = collection::<Role>(namespace);
    let bindings = collection::<RoleBinding>(namespace);
    let keep_role = |role| reader.inventory_mut().grants.add_role(role);
    let keep_binding = |binding| reader.inventory_mut().grants.add_binding(binding);
    let every = cached();
    tokio::try_join!(
        reader.cluster.each(&roles, &every, View::Whole, keep_role),
        reader
            .cluster
            .each(&bindings, &every, View::Whole, keep_binding)
    )?;
    Ok(())
}

pub fn objects_of(kind: WorkloadKind, namespace: Option<&str>) -> Request {
    match kind {
        WorkloadKind::Deployment => collection::<Deployment>(namespace),
        WorkloadKind::StatefulSet => collection::<StatefulSet>(namespace),
        WorkloadKind::DaemonSet => collection::<DaemonSet>(namespace),
    }
}
