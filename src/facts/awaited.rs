//! Follows a fixed set of Leases until each has met a condition.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{select_all, try_join_all};

use crate::cluster::client::Cluster;
use crate::cluster::leases::Scope;
use crate::cluster::observer::Observer;
use crate::error::Result;
use crate::facts::errors::request_error;
use crate::model::condition::{Awaited, Condition};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::tracker::events::WatchEventKind;

/// With more namespaces than this, one watch of the whole cluster is cheaper than a watch of each.
const MOST_WATCHES: usize = 8;

pub struct AwaitedLeases<'a> {
    pub leases: BTreeMap<Key, Awaited>,
    observers: Vec<Observer<'a>>,
}

impl<'a> AwaitedLeases<'a> {
    /// The Leases need not exist. They are watched without selectors, so that a Lease which only
    /// loses a label is not taken for deleted.
    pub async fn start(
        cluster: &'a Cluster,
        keys: &BTreeSet<Key>,
        condition: Condition,
        holder: Option<&str>,
    ) -> Result<Self> {
        let starts = scopes(keys)
            .into_iter()
            .map(|scope| Observer::start(cluster, scope, 0));
        let started = try_join_all(starts)
            .await
            .map_err(|failure| request_error(cluster, "watch Leases", failure))?;
        let mut awaited = Self {
            leases: BTreeMap::new(),
            observers: started.into_iter().map(|(observer, _)| observer).collect(),
        };
        for key in keys {
            let lease = Awaited::new(condition, holder, awaited.view(key));
            awaited.leases.insert(key.clone(), lease);
        }
        Ok(awaited)
    }

    /// Returns once every Lease has met the condition. Nothing is lost if the wait is cancelled.
    pub async fn until_met(&mut self) {
        while !self.leases.values().all(|lease| lease.is_met) {
            let waits = self.observers.iter_mut().map(|it| Box::pin(it.next()));
            let (events, ..) = select_all(waits).await;
            for event in events {
                let Some(subject) = event.subject else {
                    continue;
                };
                if let Some(lease) = self.leases.get_mut(&subject.lease.key) {
                    let exists = event.kind != WatchEventKind::Deleted;
                    lease.see(exists.then_some(subject));
                }
            }
        }
    }

    pub fn is_connected(&self) -> bool {
        self.observers.iter().all(|it| it.tracker.is_connected())
    }

    /// The Lease as it is now, if it exists.
    pub fn view(&self, key: &Key) -> Option<Judged> {
        self.observers.iter().find_map(|observer| {
            let tracked = observer.tracker.get(key)?;
            Some(observer.tracker.view(tracked, observer.now()))
        })
    }
}

fn scopes(keys: &BTreeSet<Key>) -> Vec<Scope> {
    let within = |namespace: &str| Scope::default().in_namespace(Some(namespace));
    // A Role may allow watching only the Leases that it names.
    if keys.len() <= MOST_WATCHES {
        let named = |key: &Key| within(&key.namespace).named(&key.name);
        return keys.iter().map(named).collect();
    }
    let namespaces: BTreeSet<&str> = keys.iter().map(|key| key.namespace.as_str()).collect();
    if namespaces.len() <= MOST_WATCHES {
        namespaces.into_iter().map(within).collect()
    } else {
        vec![Scope::default()]
    }
}
