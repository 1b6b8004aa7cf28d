//! Answers a query from a cluster.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::Namespace;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::reads::collection;
use crate::cluster::request::TimeoutPolicy;
use crate::error::{Error, Hint, Result};
use crate::facts::errors::request_error;
use crate::facts::lookup::{self, FEW, Reader, look_up_with, read_objects, targets};
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::{by_target, misses};
use crate::model::election::target::Target;
use crate::model::identity::{is_from_deployment, is_host_name};
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::model::record::Key;
use crate::model::verdict::State;
use crate::model::workload::{WorkloadId, WorkloadKind};

const SUGGESTION_WAIT: Duration = Duration::from_secs(2);

pub type Listener<'a> = Box<dyn FnOnce(&[Judged]) + 'a>;

pub async fn find(
    cluster: &Cluster,
    query: &Query,
    scope: &Scope,
    listed: Listener<'_>,
) -> Result<Found> {
    let reader = Reader::new(cluster);
    let mut found = Found {
        namespace: scope.namespace.clone(),
        ..Found::default()
    };
    let expects_stale =
        query.filter.states == [State::Stale] || query.holders == HolderLookup::Elections;
    if query.names.is_empty() {
        let list = cluster.list(scope, query.detail, TimeoutPolicy::Retry);
        let list = cluster.expecting_stale(expects_stale, list).await;
        found.leases = list
            .map_err(|failure| request_error(cluster, "list Leases", failure))?
            .leases;
        if let Some(namespace) = scope.namespace.as_ref().filter(|_| found.leases.is_empty()) {
            found.namespace_is_missing = missing_namespace(cluster, namespace).await.is_some();
        }
    } else {
        // `deploy/x` is nearly always a workload, so that is read while the Lease of that name is ruled out.
        let maybe_targets: Vec<&Name> = query
            .names
            .iter()
            .filter(|it| it.target.is_some())
            .collect();
        let targets = async {
            if maybe_targets.is_empty() {
                return Ok(Default::default());
            }
            targets::read(&reader, &maybe_targets, scope).await
        };
        let names = read_names(cluster, query, scope, &mut found);
        let reads =
            async { tokio::join!(biased; nearby_pods(&reader, query, scope), names, targets) };
        let ((), of_targets, targets) = cluster.expecting_stale(expects_stale, reads).await;
        let of_targets = of_targets?;
        if !of_targets.is_empty() {
            let (targets, leases) =
                targets.map_err(|failure| request_error(cluster, "list Leases", failure))?;
            let mut named: Vec<_> = maybe_targets.into_iter().zip(targets).collect();
            named.retain(|(name, _)| of_targets.iter().any(|it| std::ptr::eq(*it, *name)));
            add_targets(&reader, query, &named, leases, &mut found).await?;
        }
    }
    let filter = &query.filter;
    found.leases.retain(|judged| filter.allows_lease(judged));
    listed(&found.leases);
    let ((), holder_is_node) = tokio::join!(
        add_holders(&reader, query, &mut found.leases),
        is_node(cluster, filter.holder.as_deref())
    );
    found.holder_is_node = holder_is_node;
    found
        .problems
        .extend(misses::unknown_holders(filter, &found.leases));
    found.leases.retain(|judged| filter.allows_holder(judged));
    if let Some(node) = filter.node.as_ref().filter(|_| found.leases.is_empty()) {
        found.problems.extend(missing_node(&reader, node).await);
    }
    found.inventory = Rc::new(reader.into_inventory());
    Ok(found)
}

async fn add_holders(reader: &Reader<'_>, query: &Query, leases: &mut [Judged]) {
    let mut depth = query.holders;
    if query.filter.needs_holders() {
        depth = depth.max(HolderLookup::All);
    }
    let wanted = |judged: &&mut Judged| match depth {
        HolderLookup::None => false,
        HolderLookup::Suspects => judged.is_suspect(),
        _ => true,
    };
    look_up_with(reader, leases.iter_mut().filter(wanted), depth).await;
}

/// This is only for a suggestion, so the read neither waits long nor fails.
async fn is_node(cluster: &Cluster, holder: Option<&str>) -> bool {
    let Some(name) = holder.filter(|it| is_host_name(it) && !is_from_deployment(it)) else {
        return false;
    };
    let found = timeout(SUGGESTION_WAIT, lookup::node(cluster, name)).await;
    matches!(found, Ok(Some(_)))
}

/// A misspelt namespace must not pass for an empty one. Only an answer from the server shows that it is missing.
pub async fn missing_namespace(cluster: &Cluster, name: &str) -> Option<Error> {
    let namespaces = collection::<Namespace>(None);
    let read = timeout(
        SUGGESTION_WAIT,
        cluster.get::<IgnoredAny>(&namespaces, name),
    )
    .await;
    let hint = Hint::kubectl("to list the namespaces", ["get", "namespaces"]);
    matches!(read, Ok(Ok(None)))
        .then(|| Error::failed(format!("namespace {name:?} not found")).hint(hint))
}

/// A misspelt Node must not pass for one that has no leader on it.
pub async fn missing_node(reader: &Reader<'_>, node: &str) -> Option<Error> {
    reader.nodes([node.to_owned()].into()).await;
    let inventory = reader.inventory();
    let was_searched = !inventory.nodes_forbidden && inventory.gap.is_none();
    let hint = Hint::kubectl("to list the Nodes", ["get", "nodes"]);
    (was_searched && inventory.node_is_ready(node).is_none())
        .then(|| Error::failed(format!("Node {node:?} not found")).hint(hint))
}

/// Gives the names that stand for workloads or Pods.
async fn read_names<'a>(
    cluster: &Cluster,
    query: &'a Query,
    scope: &Scope,
    found: &mut Found,
) -> Result<Vec<&'a Name>> {
    let names = &query.names;
    let reads = names
        .iter()
        .map(|name| read_name(cluster, scope, name, query.detail));
    let reads = join_all(reads).await;
    let mut seen = HashSet::new();
    let mut missing = Vec::new();
    let mut of_targets = Vec::new();
    for (name, read) in names.iter().zip(reads) {
        match read {
            Ok(leases) if leases.is_empty() && name.target.is_some() => of_targets.push(name),
            Err(failure) if failure.is_forbidden() && name.target.is_some() => {
                of_targets.push(name)
            }
            Ok(leases) if leases.is_empty() && !name.is_glob() => missing.push(name),
            Ok(mut leases) => {
                leases.retain(|judged| seen.insert(judged.lease.key.clone()));
                found.leases.extend(leases);
            }
            Err(failure) => {
                let others_may_be_read = failure.is_forbidden() && names.len() > 1;
                let error = request_error(cluster, &format!("read {name}"), failure);
                if !others_may_be_read {
                    return Err(error);
                }
                found.problems.push(error);
            }
        }
    }
    let mut known = Vec::new();
    let reader = Reader::new(cluster);
    if !missing.is_empty() && !query.ignore_not_found {
        let workloads = timeout(SUGGESTION_WAIT, namesakes(&reader, &missing, scope));
        (known, _) = tokio::join!(all_keys(cluster, scope), workloads);
    }
    found.misses = misses::explain(&missing, scope, &known, &reader.inventory());
    Ok(of_targets)
}

/// The Pods of one election are nearly always in the namespace that the user gave.
async fn nearby_pods(reader: &Reader<'_>, query: &Query, scope: &Scope) {
    let [name] = &query.names[..] else {
        return;
    };
    let mut namespace = scope.namespace.as_deref();
    if name.target.is_none() {
        namespace = name.namespace_or(namespace);
    }
    if let Some(namespace) = namespace.filter(|_| query.holders == HolderLookup::Elections) {
        reader.small_namespace(namespace).await;
    }
}

/// `named` has what each name stands for, and `leases` are those that may be theirs.
async fn add_targets(
    reader: &Reader<'_>,
    query: &Query,
    named: &[(&Name, Vec<Target>)],
    mut leases: Vec<Judged>,
    found: &mut Found,
) -> Result<()> {
    let cluster = reader.cluster;
    let failed = |failure| request_error(cluster, "list Leases", failure);
    let targets = named.iter().flat_map(|(_, targets)| targets);
    let nodes = targets.take(FEW).map(async |target| {
        if let (Target::Workload(id), HolderLookup::Elections) = (target, query.holders) {
            reader.nodes_of(id).await;
        }
    });
    tokio::join!(
        look_up_with(reader, &mut leases, HolderLookup::Workloads),
        join_all(nodes)
    );
    if query.detail == Detail::Whole {
        leases.retain(|judged| {
            named
                .iter()
                .flat_map(|(_, targets)| targets)
                .any(|it| it.owns(judged))
        });
        let again = leases
            .iter()
            .map(|it| cluster.lease(&it.lease.key, TimeoutPolicy::Retry));
        leases = try_join_all(again)
            .await
            .map_err(failed)?
            .into_iter()
            .flatten()
            .collect();
        look_up_with(reader, &mut leases, HolderLookup::Workloads).await;
    }
    for (name, targets) in named {
        by_target::choose(query, name, targets, &leases, &reader.inventory(), found);
    }
    if reader.has_failed() && query.holders < HolderLookup::All {
        let message = "a workload may have more Leases: its Pods could not all be looked up";
        found.problems.push(Error::failed(message));
    }
    Ok(())
}

async fn read_name(
    cluster: &Cluster,
    scope: &Scope,
    name: &Name,
    detail: Detail,
) -> Result<Vec<Judged>, Failure> {
    if !name.may_be_lease() {
        return Ok(Vec::new());
    }
    let scope = scope.in_namespace(name.namespace_or(scope.namespace.as_deref()));
    let scope = match &scope.namespace {
        _ if name.is_glob() => scope,
        // A Role may allow `get` and not `list`.
        Some(namespace) if scope.labels.is_empty() && scope.fields.is_empty() => {
            let lease = cluster
                .lease(&Key::new(namespace, &name.name), TimeoutPolicy::Retry)
                .await?;
            return Ok(lease.into_iter().collect());
        }
        _ => scope.named(&name.name),
    };
    let mut leases = cluster
        .list(&scope, detail, TimeoutPolicy::Retry)
        .await?
        .leases;
    leases.retain(|judged| name.matches(&judged.lease.key, None));
    Ok(leases)
}

/// Reads the workloads that have one of these names, which the user may have meant.
async fn namesakes(reader: &Reader<'_>, names: &[&Name], scope: &Scope) {
    let mut ids = BTreeSet::new();
    for name in names.iter().take(FEW) {
        if let Some(namespace) = name.namespace_or(scope.namespace.as_deref()) {
            ids.extend(
                WorkloadKind::ALL.map(|kind| WorkloadId::new(kind.as_str(), namespace, &name.name)),
            );
        }
    }
    read_objects(reader, &ids).await;
}

/// These are only for suggestions, so the read neither waits long nor fails.
async fn all_keys(cluster: &Cluster, scope: &Scope) -> Vec<Key> {
    for namespace in [None, scope.namespace.as_deref()] {
        let scope = Scope::default().in_namespace(namespace);
        let policy = TimeoutPolicy::OneTryFor(SUGGESTION_WAIT);
        if let Ok(list) = cluster.list(&scope, Detail::Record, policy).await {
            return list
                .leases
                .into_iter()
                .map(|judged| judged.into_lease().key)
                .collect();
        }
    }
    Vec::new()
}
