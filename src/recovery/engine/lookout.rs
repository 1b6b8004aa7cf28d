//! One watch for all the Leases of a bulk run, in place of a read of each every second.
//!
//! A watch can be silent because the server has stalled, so one consistent read at a time shows that holders
//! could have renewed. A watch that lags is no danger: each last write is conditional on what was seen.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::follow::Followed;
use crate::cluster::request::TimeoutPolicy;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::recovery::engine::api::{Api, Changes};

const PROBE_INTERVAL: Duration = Duration::from_millis(500);

/// One read of a Lease, or what stands in for one.
#[derive(Clone)]
pub struct Look {
    pub lease: Result<Option<Lease>, Failure>,
    pub began: Instant,
    pub ended: Instant,
}

#[derive(Clone, Default)]
enum WatchCheck {
    /// There is no watch, so each Lease has to be read.
    #[default]
    Off,
    Starting,
    Made(Box<Look>),
}

#[derive(Default)]
pub struct Lookout {
    leases: RefCell<HashMap<Key, Option<Lease>>>,
    probe: watch::Sender<WatchCheck>,
}

impl Look {
    pub async fn at(api: &impl Api, key: &Key, policy: TimeoutPolicy) -> Self {
        let began = Instant::now();
        let read = api.read_lease(key, policy).await;
        Self {
            lease: read.map(|found| found.map(Judged::into_lease)),
            began,
            ended: Instant::now(),
        }
    }
}

impl Lookout {
    /// The returned work keeps the watch current. It ends if the watch is not allowed, or fails.
    pub fn keep<'a>(&'a self, api: &'a impl Api, keys: Vec<Key>) -> impl Future<Output = ()> + 'a {
        self.probe.send_replace(WatchCheck::Starting);
        async move {
            if let Some(first) = keys.first().cloned() {
                let is_one_namespace = keys.iter().all(|key| key.namespace == first.namespace);
                let namespace = is_one_namespace.then_some(first.namespace.as_str());
                let mut changes = api.watch_leases(namespace);
                self.leases
                    .replace(keys.into_iter().map(|key| (key, None)).collect());
                if self.receive(&mut changes).await {
                    tokio::select! {
                        () = async { while self.receive(&mut changes).await {} } => {}
                        () = self.probe_for_ever(api, &first) => {}
                    }
                }
            }
            self.probe.send_replace(WatchCheck::Off);
        }
    }

    /// Waits for the next probe, and gives the Lease as the watch has it then. `None` means that there is no watch.
    pub async fn next(&self, key: &Key) -> Option<Look> {
        let mut probes = self.probe.subscribe();
        if matches!(*probes.borrow(), WatchCheck::Off) || !self.covers(key) {
            return None;
        }
        probes.changed().await.ok()?;
        let WatchCheck::Made(probe) = &*probes.borrow() else {
            return None;
        };
        let lease = match &probe.lease {
            Ok(_) => Ok(self.leases.borrow().get(key)?.clone()),
            Err(failure) => Err(failure.clone()),
        };
        Some(Look { lease, ..**probe })
    }

    fn covers(&self, key: &Key) -> bool {
        matches!(*self.probe.borrow(), WatchCheck::Starting)
            || self.leases.borrow().contains_key(key)
    }

    /// Gives false once the watch has ended.
    async fn receive(&self, changes: &mut Changes<'_, Lease>) -> bool {
        let Some(Ok(change)) = changes.next().await else {
            return false;
        };
        let mut leases = self.leases.borrow_mut();
        let mut set = |key: Key, lease| {
            if let Some(known) = leases.get_mut(&key) {
                *known = lease;
            }
        };
        match change {
            Followed::Listed(listed) => {
                for lease in listed {
                    set(lease.key.clone(), Some(lease));
                }
            }
            Followed::Written(lease) => set(lease.key.clone(), Some(lease)),
            Followed::Deleted(lease) => set(lease.key, None),
        }
        true
    }

    async fn probe_for_ever(&self, api: &impl Api, key: &Key) {
        loop {
            if self.probe.receiver_count() > 0 {
                let look = Look::at(api, key, TimeoutPolicy::OneTry).await;
                self.probe.send_replace(WatchCheck::Made(look.into()));
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }
}
