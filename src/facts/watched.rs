//! A query applied to a live view.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use crate::cluster::client::Cluster;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::observer::Observer;
use crate::error::Result;
use crate::facts::errors::request_error;
use crate::facts::in_cluster;
use crate::facts::query::{Found, HolderLookup, Query};
use crate::model::election::inventory::Inventory;
use crate::model::election::target::Target;
use crate::model::election::workload;
use crate::model::filter::Filter;
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::tracker::events::WatchEvent;

pub struct Watched {
    pub query: Query,
    /// Where names with no namespace are looked for; `None` is everywhere.
    pub namespace: Option<String>,
    pub spans_namespaces: bool,
    /// The workloads and Pods that were named, and what was known of them at the start.
    targets: Vec<Target>,
    inventory: Rc<Inventory>,
    /// Their Leases so far. One stays theirs when it is freed, although it then names none of their Pods.
    owned: RefCell<HashSet<Key>>,
}

impl Watched {
    /// Starts one observer, as narrow as the names allow. The events are its `Listed` ones.
    pub async fn start<'a>(
        cluster: &'a Cluster,
        query: &Query,
        history: usize,
    ) -> Result<(Self, Observer<'a>, Vec<WatchEvent>)> {
        let scope = query.scope(Some(cluster.connection.namespace()));
        let found = find_targets(cluster, query, &scope).await?;
        let narrowest = narrowest_scope(query, &scope, &found);
        let watched = Self {
            query: query.clone(),
            namespace: scope.namespace,
            spans_namespaces: narrowest.namespace.is_none(),
            owned: RefCell::new(found.leases.iter().map(|it| it.lease.key.clone()).collect()),
            targets: found.targets,
            inventory: found.inventory,
        };
        let started = Observer::start(cluster, narrowest, history).await;
        let (observer, events) =
            started.map_err(|failure| request_error(cluster, "watch Leases", failure))?;
        Ok((watched, observer, events))
    }

    pub fn filter(&self) -> &Filter {
        &self.query.filter
    }

    /// A Lease that appears later belongs to a named workload if its holder's name says so.
    pub fn is_named(&self, judged: &Judged) -> bool {
        let key = &judged.lease.key;
        if self.query.is_named(key, self.namespace.as_deref()) || self.owned.borrow().contains(key)
        {
            return true;
        }
        if self.targets.is_empty() || judged.is_kubelet() {
            return false;
        }
        let workload = workload::find(judged, &self.inventory);
        let is_owned = self.targets.iter().any(|target| match target {
            Target::Workload(id) => workload.as_ref().is_some_and(|it| it.id == *id),
            _ => target.owns(judged),
        });
        if is_owned {
            self.owned.borrow_mut().insert(key.clone());
        }
        is_owned
    }

    /// Whether `name` stands for a workload or a Pod, and a Lease of one has been seen.
    pub fn has_lease_of(&self, name: &Name) -> bool {
        name.target.is_some() && !self.owned.borrow().is_empty()
    }
}

/// A workload that has no Lease yet can be watched, but one that does not exist is an error.
async fn find_targets(cluster: &Cluster, query: &Query, scope: &Scope) -> Result<Found> {
    let mut names = query.names.clone();
    names.retain(|name| name.target.is_some());
    if names.is_empty() {
        return Ok(Found::default());
    }
    let of_targets = Query {
        names,
        filter: Filter::default(),
        detail: Detail::Record,
        holders: HolderLookup::None,
        ..query.clone()
    };
    let mut found = in_cluster::find(cluster, &of_targets, scope, Box::new(|_| ())).await?;
    let exists = |key: &Key| {
        let mut targets = found.targets.iter();
        targets.any(|target| !matches!(target, Target::MissingPod(_)) && target.key() == *key)
    };
    let missing = found
        .misses
        .iter()
        .find(|(key, _)| !exists(key) && !query.ignore_not_found);
    match missing
        .map(|(_, error)| error.clone())
        .or(found.problems.pop())
    {
        Some(error) => Err(error),
        None => Ok(found),
    }
}

/// `found` has the Leases of the workloads and Pods that were named.
fn narrowest_scope(query: &Query, scope: &Scope, found: &Found) -> Scope {
    let default = scope.namespace.as_deref();
    let mut places: BTreeSet<Option<&str>> = BTreeSet::new();
    let of_leases = query.names.iter().filter(|name| name.target.is_none());
    places.extend(of_leases.map(|name| name.namespace_or(default)));
    places.extend(
        found
            .leases
            .iter()
            .map(|it| Some(it.lease.key.namespace.as_str())),
    );
    if !found.misses.is_empty() {
        // A workload's first Lease may appear in any namespace.
        let is_confined = found.inventory.unseen.contains_key(&Need::OtherLeases);
        places.insert(default.filter(|_| is_confined));
    }
    let namespace = match Vec::from_iter(places)[..] {
        [] => default,
        [only] => only,
        _ => None,
    };
    let scope = scope.in_namespace(namespace);
    match &query.names[..] {
        [only] if !only.is_glob() && found.targets.is_empty() => scope.named(&only.name),
        _ => scope,
    }
}
