//! Reads the workloads and Pods that the user named, and finds the Leases that may be theirs in any namespace.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use kube::api::ListParams;

use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::reads::field_is;
use crate::cluster::request::TimeoutPolicy;
use crate::facts::lookup::reader::{Reader, for_each};
use crate::facts::lookup::{candidates, workloads};
use crate::model::election::target::Target;
use crate::model::judged::Judged;
use crate::model::name::{Name, TargetKind};
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::workload::{WorkloadId, WorkloadKind};

/// Where a user who may not list all Leases is still asked for them, beside the targets' own namespaces.
const SHARED_NAMESPACES: [&str; 2] = ["kube-system", "default"];

/// Gives what each name stands for, and the Leases that are worth a look-up.
pub async fn read(
    reader: &Reader<'_>,
    names: &[&Name],
    scope: &Scope,
) -> Result<(Vec<Vec<Target>>, Vec<Judged>), Failure> {
    let everywhere = scope.in_namespace(None);
    let (targets, leases, all_roles) = tokio::join!(
        read_targets(reader, names, scope.namespace.as_deref()),
        list(reader, &everywhere),
        workloads::read_everywhere(reader, Need::Roles)
    );
    let homes = targets.iter().flatten().map(|it| it.namespace().to_owned());
    let homes: BTreeSet<String> = homes.filter(|home| !home.is_empty()).collect();
    if all_roles.is_err() {
        workloads::read_in(reader, Need::Roles, homes.clone()).await;
    }
    let mut leases = match leases {
        Err(failure) if failure.is_forbidden() => {
            workloads::note_failure(reader, Need::OtherLeases, &failure);
            list_where_allowed(reader, scope, &homes).await?
        }
        leases => leases?,
    };
    let inventory = reader.inventory();
    leases.retain(|judged| {
        targets
            .iter()
            .flatten()
            .any(|it| it.may_own(judged, &inventory))
    });
    Ok((targets, leases))
}

async fn read_targets(
    reader: &Reader<'_>,
    names: &[&Name],
    namespace: Option<&str>,
) -> Vec<Vec<Target>> {
    for_each(names, async |name| match name.target {
        Some(TargetKind::Workload(kind)) => read_workload(reader, kind, name, namespace).await,
        Some(TargetKind::Pod) => read_pod(reader, name, namespace).await,
        None => {}
    })
    .await;
    let named = |name: &&Name| Target::all_named(name, namespace, &reader.inventory(), &[]);
    let targets: Vec<Vec<Target>> = names.iter().map(named).collect();
    let mut ids = BTreeSet::new();
    for target in targets.iter().flatten() {
        if let Target::Workload(id) = target {
            ids.insert(id.clone());
        }
    }
    drop(reader.turn(Need::Pods).await);
    candidates::read_objects(reader, &ids).await;
    candidates::read_pods(reader, &ids).await;
    targets
}

async fn read_workload(
    reader: &Reader<'_>,
    kind: WorkloadKind,
    name: &Name,
    namespace: Option<&str>,
) {
    match namespace {
        Some(namespace) if !name.is_glob() => {
            workloads::read_one(
                reader,
                &WorkloadId::new(kind.as_str(), namespace, &name.name),
            )
            .await;
        }
        _ => {
            let params = selecting(name);
            if let Err(failure) = workloads::list_workloads(reader, kind, namespace, &params).await
            {
                workloads::note_failure(reader, Need::Workloads, &failure);
            }
        }
    }
    // A workload is also known by its Pods, where its object is forbidden or has been deleted.
    if Target::all_named(name, namespace, &reader.inventory(), &[]).is_empty() {
        reader.brief_pods_in(namespace).await;
    }
}

async fn read_pod(reader: &Reader<'_>, name: &Name, namespace: Option<&str>) {
    match namespace {
        _ if name.is_glob() => reader.brief_pods_in(namespace).await,
        Some(namespace) => {
            reader
                .whole_pods([Key::new(namespace, &name.name)].into())
                .await
        }
        None => {
            reader.select_pods(None, &selecting(name)).await;
        }
    }
}

fn selecting(name: &Name) -> ListParams {
    if name.is_glob() {
        return ListParams::default();
    }
    ListParams::default().fields(&field_is("metadata.name", &name.name))
}

async fn list(reader: &Reader<'_>, scope: &Scope) -> Result<Vec<Judged>, Failure> {
    let list = reader
        .cluster
        .list(scope, Detail::Record, TimeoutPolicy::Retry);
    Ok(list.await?.leases)
}

/// The targets' own namespaces must be readable. The shared ones are tried as well.
async fn list_where_allowed(
    reader: &Reader<'_>,
    scope: &Scope,
    homes: &BTreeSet<String>,
) -> Result<Vec<Judged>, Failure> {
    let mut namespaces = homes.clone();
    namespaces.extend(SHARED_NAMESPACES.map(str::to_owned));
    let lists = namespaces.iter().map(async |namespace| {
        match list(reader, &scope.in_namespace(Some(namespace))).await {
            Err(failure) if failure.is_forbidden() && !homes.contains(namespace) => Ok(Vec::new()),
            leases => leases,
        }
    });
    Ok(try_join_all(lists).await?.into_iter().flatten().collect())
}
