//! One cluster or one dump, behind one query.

use crate::cluster::client::Cluster;
use crate::dump::Dump;
use crate::error::{Error, Origin, Result};
use crate::facts::in_cluster::Listener;
use crate::facts::query::{Found, Query};
use crate::facts::{in_cluster, in_dump};

pub struct Source {
    pub store: Store,
    /// Takes a suggested command to this source.
    pub origin: Origin,
    /// Where a query looks without `-A`. It is `None` for a dump read without `-n`, which means everywhere.
    pub namespace: Option<String>,
}

pub enum Store {
    Cluster(Box<Cluster>),
    Dump(Box<Dump>),
}

impl Source {
    pub async fn find(&self, query: &Query) -> Result<Found> {
        self.find_telling(query, Box::new(|_| ())).await
    }

    /// The same. `listed` is given a cluster's Leases before their holders are looked up.
    pub async fn find_telling(&self, query: &Query, listed: Listener<'_>) -> Result<Found> {
        let scope = query.scope(self.namespace.as_deref());
        let mut found = match &self.store {
            Store::Cluster(cluster) => {
                Box::pin(in_cluster::find(cluster, query, &scope, listed)).await?
            }
            Store::Dump(dump) => in_dump::find(dump, query, &scope)?,
        };
        for name in query.names.iter().filter(|name| !name.is_glob()) {
            let keys = found.leases.iter().map(|judged| &judged.lease.key);
            let named = keys.filter(|key| name.matches(key, scope.namespace.as_deref()));
            found.exact.extend(named.cloned());
        }
        found.is_single = matches!(&query.names[..], [only] if !only.is_glob())
            && (found.targets.is_empty() || !found.misses.is_empty());
        Ok(found)
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.store {
            Store::Cluster(cluster) => Some(cluster),
            Store::Dump(_) => None,
        }
    }

    pub fn context(&self) -> Option<&str> {
        self.cluster()?.connection.context()
    }

    pub fn require_cluster(&self) -> Result<&Cluster> {
        self.cluster()
            .ok_or_else(|| Error::usage("this needs a live cluster, not saved files"))
    }
}
