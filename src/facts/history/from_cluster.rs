//! A cluster's history: its Leases with their release records, their Events, and their candidates' logs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::future::join_all;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::error::Result;
use crate::facts::Source;
use crate::facts::history::records::{self, Contest};
use crate::facts::pod_logs::{self, LogGap, LogLimits};
use crate::facts::query::{Found, Query};
use crate::facts::related;
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::{Period, Sightings};
use crate::history::leaders::{from_cluster, from_logs};
use crate::history::log::Log;
use crate::history::timeline::Timeline;
use crate::model::event::LeaseEvent;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::time::Time;
use crate::model::verdict::State;

const LOG_TIME: Duration = Duration::from_secs(20);
const BYTES_OF_ONE_LOG: usize = 16 << 20;
const BYTES_OF_ALL_LOGS: usize = 256 << 20;
/// With more namespaces than this, one list of the whole cluster's Events is cheaper.
const MOST_EVENT_LISTS: usize = 8;

pub struct ClusterHistory {
    pub history: History,
    /// The named Leases that no longer exist, but have a history.
    pub deleted: Vec<Key>,
    pub event_failures: Vec<Failure>,
    pub log_gaps: Vec<LogGap>,
}

/// `progress` is told how many Pods' logs are read, and of how many.
pub async fn gather(
    source: &Source,
    query: &Query,
    found: &Found,
    since: Duration,
    progress: &dyn Fn(usize, usize),
) -> Result<ClusterHistory> {
    let cluster = source.require_cluster()?;
    let contests = records::contests(query, found);
    let start = cluster.clock.now().plus(-(since.as_secs() as i64));
    let missing = found.misses.iter().map(|(key, _)| key);
    let keys: BTreeSet<&Key> = contests
        .iter()
        .map(|contest| &contest.judged.lease.key)
        .chain(missing.clone())
        .collect();
    let pods = pods_to_read(&contests, start);
    let limits = LogLimits {
        since: Some(since),
        time: LOG_TIME,
        bytes_of_one: BYTES_OF_ONE_LOG,
        bytes_of_all: BYTES_OF_ALL_LOGS,
    };
    let pods_done = |done| progress(done, pods.len());
    let ((events, event_failures), pod_logs) = tokio::join!(
        read_events(cluster, &keys),
        pod_logs::read(source, &pods, limits, &pods_done)
    );

    let observed = contests
        .iter()
        .map(|contest| contest.judged.verdict.observed)
        .max();
    let now = observed.unwrap_or_else(|| cluster.clock.now());
    let mut sightings = Sightings::default();
    records::add_contests(&mut sightings, &contests);
    records::add_events(&mut sightings, &events, now);
    let mut logs: Vec<Log> = pods.iter().flat_map(|pod| pod_logs.of(&pod.key)).collect();
    records::assume_leases(&mut logs, &contests);
    for timeline in Timeline::merge(logs, None).leases {
        if timeline.lease.key().is_some_and(|key| keys.contains(&key)) {
            from_logs::add_timeline(sightings.of(timeline.lease.clone()), &timeline);
        }
    }
    let has_events = |key: &&Key| events.iter().any(|event| event.lease == **key);
    let deleted: Vec<Key> = missing.filter(has_events).cloned().collect();
    for key in &deleted {
        from_cluster::add_absence(sightings.of(key.into()), now.plus(1));
    }
    Ok(ClusterHistory {
        history: History::of(
            sightings,
            Period {
                from: start,
                to: now,
            },
        ),
        deleted,
        event_failures,
        log_gaps: pod_logs.gaps,
    })
}

/// The candidates of the elections that may have changed hands since `start`, the latest changes first.
fn pods_to_read<'a>(contests: &[Contest<'a>], start: Time) -> Vec<&'a Pod> {
    let has_restarted = |pod: &&Pod| {
        pod.restarts > 0
            && pod
                .last_exit
                .as_ref()
                .is_none_or(|exit| exit.finished_at >= Some(start))
    };
    let is_steady = |Contest { judged, pods }: &Contest| {
        let has_led_throughout = judged
            .lease
            .spec
            .acquire_time
            .is_some_and(|time| time < start);
        judged.verdict.state == State::Held && has_led_throughout && !pods.iter().any(has_restarted)
    };
    let mut changed: Vec<&Contest> = contests
        .iter()
        .filter(|contest| contest.judged.verdict.kind == Type::Election && !is_steady(contest))
        .collect();
    changed.sort_by_key(|contest| Reverse(contest.judged.lease.spec.acquire_time));
    let mut seen = HashSet::new();
    let pods = changed
        .into_iter()
        .flat_map(|contest| contest.pods.iter().copied());
    pods.filter(|pod| seen.insert(&pod.key)).collect()
}

async fn read_events(cluster: &Cluster, keys: &BTreeSet<&Key>) -> (Vec<LeaseEvent>, Vec<Failure>) {
    let mut namespaces: BTreeSet<Option<&str>> = keys
        .iter()
        .map(|key| Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty()))
        .collect();
    if namespaces.len() > MOST_EVENT_LISTS || namespaces.contains(&None) {
        namespaces = BTreeSet::from([None]);
    }
    let (field, value) = match keys.first() {
        Some(only) if keys.len() == 1 => ("involvedObject.name", only.name.as_str()),
        _ => ("involvedObject.kind", "Lease"),
    };
    let lists = namespaces
        .into_iter()
        .map(|namespace| related::events(cluster, namespace, field, value));
    let (mut events, mut failures) = (Vec::new(), Vec::new());
    for list in join_all(lists).await {
        match list {
            Ok(list) => events.extend(list.into_iter().filter(|event| keys.contains(&event.lease))),
            Err(failure) => failures.push(failure),
        }
    }
    (events, failures)
}
