//! Watches Leases and times the API server for a while, and loads the other facts meanwhile.

pub mod log;
pub mod probes;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use kube::api::ListParams;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::observer::Observer;
use crate::cluster::request::{Call, TimeoutPolicy};
use crate::facts::Source;
use crate::facts::load::{Loader, Request, TIME_LIMIT};
use crate::facts::store::{Facts, Observed};
use crate::facts::watch::log::WatchLog;
use crate::facts::watch::probes::{have_stalled, noting_pauses, probe};
use crate::model::gap::Gap;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::time::Time;

const GAPS_KEPT: usize = 64;
/// The load begins this long before the watch ends, so that it costs no time and is still fresh.
const LOAD_LEAD: Duration = Duration::from_secs(5);

/// What to watch.
pub struct Watch<'a> {
    pub scope: Scope,
    pub length: Duration,
    /// The only Leases of the scope that are in question, if not all are.
    pub only: Option<&'a HashSet<Key>>,
}

/// `facts` has what is known already. A sick server is a fact, so this fails only if the server cannot be
/// reached or the user may not list Leases.
pub async fn load_watching(
    source: &Source,
    cluster: &Cluster,
    watch: &Watch<'_>,
    mut facts: Facts,
    request: &Request<'_>,
) -> Result<Facts, Failure> {
    // A login must not be timed as a slow read.
    cluster.connection.session().await.map_err(Failure::Setup)?;
    let one_lease = Call::new(
        watch
            .scope
            .collection()
            .list(&ListParams::default().limit(1)),
    )?;
    let version = Call::path("/version")?;
    let loader = Loader::new(source, cluster, &mut facts, request);
    let is_loading = Cell::new(false);
    let is_sick = Notify::new();
    let (send_early, early) = oneshot::channel();

    let reads = async {
        let reads = probe(cluster, &one_lease, watch.length, &is_loading).await?;
        if have_stalled(&reads) {
            is_sick.notify_one();
        }
        Ok(reads)
    };
    let versions = async {
        Ok(probe(cluster, &version, watch.length, &is_loading)
            .await
            .unwrap_or_default())
    };
    let load = async {
        if let Ok(leases) = early.await {
            facts.leases = leases;
            is_loading.set(true);
            unless_sick(&loader, &is_sick, loader.load(&mut facts)).await;
            is_loading.set(false);
        }
        Ok(())
    };
    let watched = watch_leases(cluster, watch, send_early);
    let (last, reads, versions, ()) = tokio::try_join!(watched, reads, versions, load)?;

    if versions
        .iter()
        .chain(&reads)
        .any(|probe| probe.failure.is_none())
    {
        facts.local_skew = Time::from(jiff::Timestamp::now()).seconds_since(cluster.clock.now());
    }
    if have_stalled(&reads) {
        is_sick.notify_one();
    }
    facts.reads = reads;
    facts.versions = versions;
    facts.watched_for = last.watched_for;
    facts.missing.extend(last.missing);
    let changed = update(&mut facts.leases, last.leases, watch);
    if !changed.is_empty() {
        unless_sick(&loader, &is_sick, loader.load_again(&mut facts, &changed)).await;
    }
    Ok(loader.finish(facts))
}

/// On a sick server each step of a look-up could take the whole request timeout.
async fn unless_sick(loader: &Loader<'_>, is_sick: &Notify, load: impl Future<Output = ()>) {
    let give_up = async {
        is_sick.notified().await;
        sleep(TIME_LIMIT / 2).await;
        loader.give_up();
        std::future::pending().await
    };
    tokio::select! {
        () = load => {}
        () = give_up => {}
    }
}

/// Puts the Leases as they are now in place of those that were loaded. Gives the ones that must be looked at again.
fn update(leases: &mut Vec<Observed>, latest: Vec<Observed>, watch: &Watch) -> HashSet<Key> {
    let is_watched = |it: &Observed| !it.is_context && watch.covers(it.key());
    let (loaded, mut others): (Vec<Observed>, Vec<Observed>) =
        leases.drain(..).partition(is_watched);
    let mut loaded: HashMap<Key, Observed> = loaded
        .into_iter()
        .map(|it| (it.key().clone(), it))
        .collect();
    let mut changed = HashSet::new();
    for mut now in latest {
        let is_same = |before: &Observed| {
            before.judged.lease.holder() == now.judged.lease.holder()
                && before.judged.verdict.state == now.judged.verdict.state
                && before.watched.delays.len() == now.watched.delays.len()
        };
        let before = loaded.remove(now.key());
        if !before.as_ref().is_some_and(is_same) {
            changed.insert(now.key().clone());
        }
        if let Some(before) = before {
            now.legacy_locks = before.legacy_locks;
            now.lease_candidates = before.lease_candidates;
            if before.judged.lease.holder() == now.judged.lease.holder() {
                now.judged.holder = before.judged.holder;
                now.judged.workload = before.judged.workload;
                now.asked = before.asked;
            }
        }
        leases.push(now);
    }
    others.retain(|other| !changed.contains(other.key()));
    leases.extend(others);
    changed
}

impl Watch<'_> {
    fn covers(&self, key: &Key) -> bool {
        let is_in_scope = self
            .scope
            .namespace
            .as_ref()
            .is_none_or(|it| *it == key.namespace);
        is_in_scope && self.only.is_none_or(|only| only.contains(key))
    }

    fn narrow(&self, mut facts: Facts) -> Facts {
        facts.leases.retain(|it| self.covers(it.key()));
        facts
    }
}

/// Watches until this process has been awake for the whole length. `early` is sent the Leases in time for the load.
async fn watch_leases(
    cluster: &Cluster,
    watch: &Watch<'_>,
    early: oneshot::Sender<Vec<Observed>>,
) -> Result<Facts, Failure> {
    let mut left = watch.length;
    let mut observer = match start(cluster, &watch.scope, &mut left).await {
        Ok(observer) => observer,
        Err(failure) if failure.is_forbidden() => {
            let list = cluster.list(&watch.scope, Detail::Record, TimeoutPolicy::Retry);
            let mut facts = watch.narrow(Facts::of(list.await?.leases));
            facts.note_missing(Need::Watch, Gap::Forbidden);
            let _ = early.send(facts.leases.clone());
            return Ok(facts);
        }
        Err(failure) if failure.is_transient() => {
            let mut facts = Facts::default();
            facts.note_missing(Need::Leases, Gap::from(&failure));
            return Ok(facts);
        }
        Err(failure) => return Err(failure),
    };
    let mut log = WatchLog::new(&observer);
    follow(&mut observer, &mut log, left.saturating_sub(LOAD_LEAD)).await;
    let _ = early.send(watch.narrow(log.facts(&observer, cluster)).leases);
    follow(&mut observer, &mut log, left.min(LOAD_LEAD)).await;
    Ok(watch.narrow(log.facts(&observer, cluster)))
}

async fn follow(observer: &mut Observer<'_>, log: &mut WatchLog, mut left: Duration) {
    while !left.is_zero() {
        let began = Instant::now();
        let (events, paused) = noting_pauses(timeout(left, observer.next())).await;
        log.note(&events.unwrap_or_default());
        left = left.saturating_sub(began.elapsed().saturating_sub(paused));
    }
}

/// Takes the time that it needs off `left`. A start that timed out during a pause is made again.
async fn start<'a>(
    cluster: &'a Cluster,
    scope: &Scope,
    left: &mut Duration,
) -> Result<Observer<'a>, Failure> {
    let limit = TIME_LIMIT.max(*left);
    loop {
        let began = Instant::now();
        let starting = Observer::start(cluster, scope.clone(), GAPS_KEPT);
        let (started, paused) = noting_pauses(timeout(limit, starting)).await;
        match started.unwrap_or(Err(Failure::TimedOut(limit))) {
            Err(Failure::TimedOut(_)) if !paused.is_zero() => {}
            started => {
                *left = left.saturating_sub(began.elapsed().saturating_sub(paused));
                return started.map(|(observer, _)| observer);
            }
        }
    }
}
