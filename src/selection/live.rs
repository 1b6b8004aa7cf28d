//! A selection applied to a live view.

use super::flags::{Names, Selection};
use super::is_named;
use crate::cluster::Cluster;
use crate::cluster::observer::Observer;
use crate::error::Result;
use crate::lease::events::Event;
use crate::lease::filter::Filter;
use crate::lease::name::Name;
use crate::lease::record::Key;
use crate::terminal;

pub struct Watched {
    pub filter: Filter,
    /// Where names with no namespace are looked for; `None` is everywhere.
    pub namespace: Option<String>,
    pub spans_namespaces: bool,
    names: Vec<Name>,
}

impl Watched {
    /// Starts one observer, as narrow as the names allow. The events are its `Listed` ones.
    pub async fn start<'a>(
        cluster: &'a Cluster,
        names: &Names,
        selection: &Selection,
        history: usize,
    ) -> Result<(Self, Observer<'a>, Vec<Event>)> {
        let scope = selection.scope(Some(cluster.connection.namespace()));
        let namespace = scope.namespace.clone();
        let mut places = names
            .names
            .iter()
            .map(|name| name.namespace_or(namespace.as_deref()));
        let first = places.next().unwrap_or(namespace.as_deref());
        let mut scope = scope.in_namespace(first.filter(|_| places.all(|place| place == first)));
        if let [only] = &names.names[..]
            && !only.is_glob()
        {
            scope = scope.named(&only.name);
        }
        let spans_namespaces = scope.namespace.is_none();
        let started = Observer::start(cluster, scope, history).await;
        let (observer, events) =
            started.map_err(|failure| cluster.error("watch Leases", failure))?;
        let watched = Self {
            filter: selection.filter(),
            namespace,
            spans_namespaces,
            names: names.names.clone(),
        };
        let keys = || {
            observer
                .tracker
                .leases()
                .map(|tracked| &tracked.last_seen().lease.key)
        };
        for name in names.names.iter().filter(|_| !names.ignore_not_found) {
            if !keys().any(|key| name.matches(key, watched.namespace.as_deref())) {
                terminal::warn(&format!("no Lease matches {name} yet; waiting for one"));
            }
        }
        if names.names.is_empty() && keys().next().is_none() {
            super::misses::nothing_found("Leases", watched.namespace.as_deref(), names);
        }
        Ok((watched, observer, events))
    }

    pub fn names(&self, key: &Key) -> bool {
        is_named(&self.names, key, self.namespace.as_deref())
    }
}
