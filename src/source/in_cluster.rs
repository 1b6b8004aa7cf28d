//! Answers a query from a cluster.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::request::TimeoutPolicy;
use crate::error::{Error, Result};
use crate::lease::holder::HolderStatus;
use crate::lease::judged::Judged;
use crate::lease::name::Name;
use crate::lease::record::Key;
use crate::source::errors::request_error;
use crate::source::lookup::look_up;
use crate::source::misses;
use crate::source::query::{Found, HolderLookup, Query};

pub async fn find(cluster: &Cluster, query: &Query, scope: &Scope) -> Result<Found> {
    let mut found = Found {
        namespace: scope.namespace.clone(),
        ..Found::default()
    };
    if query.names.is_empty() {
        let list = cluster
            .list(scope, query.detail, TimeoutPolicy::Retry)
            .await;
        found.leases = list
            .map_err(|failure| request_error(cluster, "list Leases", failure))?
            .leases;
    } else {
        read_names(cluster, query, scope, &mut found).await?;
    }
    found
        .leases
        .retain(|judged| query.filter.allows_lease(judged));
    add_holders(cluster, query, &mut found).await;
    found
        .leases
        .retain(|judged| query.filter.allows_holder(judged));
    Ok(found)
}

async fn add_holders(cluster: &Cluster, query: &Query, found: &mut Found) {
    let depth = if query.filter.holder_statuses.is_empty() {
        query.holders
    } else {
        query.holders.max(HolderLookup::All)
    };
    let wanted = |judged: &&mut Judged| match query.holders {
        _ if !query.filter.holder_statuses.is_empty() => true,
        HolderLookup::None => false,
        HolderLookup::Suspects => judged.is_suspect(),
        _ => true,
    };
    found.inventory =
        Rc::new(look_up(cluster, found.leases.iter_mut().filter(wanted), depth).await);
    let is_unseen = |judged: &&Judged| match judged.holder_status() {
        Some(HolderStatus::Forbidden) => true,
        Some(HolderStatus::Unknown) => found.inventory.gap.is_some(),
        _ => false,
    };
    let unseen = found.leases.iter().filter(is_unseen);
    let missed = unseen
        .filter(|judged| !query.filter.allows_holder(judged))
        .count();
    if missed > 0 {
        found.problems.push(Error::failed(format!(
            "--holder-status may have missed Leases: {missed} of the holders could not be looked up"
        )));
    }
}

async fn read_names(
    cluster: &Cluster,
    query: &Query,
    scope: &Scope,
    found: &mut Found,
) -> Result<()> {
    let names = &query.names;
    let reads = join_all(
        names
            .iter()
            .map(|name| read_name(cluster, scope, name, query.detail)),
    )
    .await;
    let mut seen = HashSet::new();
    let mut missing = Vec::new();
    for (name, read) in names.iter().zip(reads) {
        match read {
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
    let known = if missing.is_empty() || query.ignore_not_found {
        Vec::new()
    } else {
        all_keys(cluster, scope).await
    };
    found.misses = misses::explain(&missing, scope, &known);
    Ok(())
}

async fn read_name(
    cluster: &Cluster,
    scope: &Scope,
    name: &Name,
    detail: Detail,
) -> Result<Vec<Judged>, Failure> {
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

/// These are only for suggestions, so the read neither waits long nor fails.
async fn all_keys(cluster: &Cluster, scope: &Scope) -> Vec<Key> {
    for namespace in [None, scope.namespace.as_deref()] {
        let scope = Scope::default().in_namespace(namespace);
        let policy = TimeoutPolicy::OneTryFor(Duration::from_secs(2));
        if let Ok(list) = cluster.list(&scope, Detail::Record, policy).await {
            return list
                .leases
                .into_iter()
                .map(|judged| judged.lease.key)
                .collect();
        }
    }
    Vec::new()
}
