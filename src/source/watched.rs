//! A query applied to a live view.

use crate::cluster::client::Cluster;
use crate::cluster::observer::Observer;
use crate::error::Result;
use crate::lease::filter::Filter;
use crate::lease::record::Key;
use crate::lease::tracker::events::WatchEvent;
use crate::source::errors::request_error;
use crate::source::query::Query;

pub struct Watched {
    pub query: Query,
    /// Where names with no namespace are looked for; `None` is everywhere.
    pub namespace: Option<String>,
    pub spans_namespaces: bool,
}

impl Watched {
    /// Starts one observer, as narrow as the names allow. The events are its `Listed` ones.
    pub async fn start<'a>(
        cluster: &'a Cluster,
        query: &Query,
        history: usize,
    ) -> Result<(Self, Observer<'a>, Vec<WatchEvent>)> {
        let scope = query.scope(Some(cluster.connection.namespace()));
        let namespace = scope.namespace.clone();
        let mut places = query
            .names
            .iter()
            .map(|name| name.namespace_or(namespace.as_deref()));
        let first = places.next().unwrap_or(namespace.as_deref());
        let shared_namespace = if places.all(|place| place == first) {
            first
        } else {
            None
        };
        let mut scope = scope.in_namespace(shared_namespace);
        if let [only] = &query.names[..]
            && !only.is_glob()
        {
            scope = scope.named(&only.name);
        }
        let spans_namespaces = scope.namespace.is_none();
        let started = Observer::start(cluster, scope, history).await;
        let (observer, events) =
            started.map_err(|failure| request_error(cluster, "watch Leases", failure))?;
        Ok((
            Self {
                query: query.clone(),
                namespace,
                spans_namespaces,
            },
            observer,
            events,
        ))
    }

    pub fn filter(&self) -> &Filter {
        &self.query.filter
    }

    pub fn is_named(&self, key: &Key) -> bool {
        self.query.is_named(key, self.namespace.as_deref())
    }
}
