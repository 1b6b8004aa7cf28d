//! A cluster's history: its Leases with their release records, their Events, and their candidates' logs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::cluster::client::Cluster;
use crate::error::Result;
use crate::facts::Source;
use crate::facts::history::records::{self, Contest, Records};
use crate::facts::lookup::{Reader, read_everywhere, read_in};
use crate::facts::pod_logs::{self, Extent, LogLimits};
use crate::facts::query::{Found, Query};
use crate::history::leaders::from_cluster;
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::Sightings;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::timeline::Timeline;
use crate::model::election::candidates::Election;
use crate::model::election::workload::described;
use crate::model::event::LeaseEvent;
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::time::Time;
use crate::model::verdict::State;
use crate::model::workload::FoundBy;

const LOG_TIME: Duration = Duration::from_secs(20);
const BYTES_OF_ONE_LOG: usize = 16 << 20;
const BYTES_OF_ALL_LOGS: usize = 256 << 20;

pub struct ClusterHistory {
    pub history: Option<History>,
    /// The named Leases that no longer exist, but have a history.
    pub deleted: Vec<Key>,
    pub event_gap: Option<Gap>,
    pub log_gaps: Vec<Missing>,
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
    let ((events, event_gap), (logs, log_gaps)) = tokio::join!(
        read_events(cluster, &keys),
        read_logs(source, &pods, since, progress)
    );
    let observed = contests.iter().map(|it| it.judged.verdict.observed).max();
    let now = observed.unwrap_or_else(|| cluster.clock.now());
    let has_events = |key: &&Key| events.iter().any(|event| event.lease == **key);
    let deleted: Vec<Key> = missing.filter(has_events).cloned().collect();
    let mut sightings = Sightings::default();
    for key in &deleted {
        from_cluster::add_absence(sightings.of(key.into()), now.plus(1));
    }
    let records = Records {
        contests,
        events,
        logs,
        sightings,
        now: Some(now),
        saved_at: None,
    };
    let is_wanted = |lease: &LeaseRef, _: &_| lease.key().is_some_and(|key| keys.contains(&key));
    Ok(ClusterHistory {
        history: records.into_history(Some(since), &is_wanted).0,
        deleted,
        event_gap,
        log_gaps,
    })
}

/// What the logs of the candidates in `found` say, and of the workloads there that have no Lease.
pub async fn timeline(
    source: &Source,
    query: &Query,
    found: &Found,
    since: Duration,
    progress: &dyn Fn(usize, usize),
) -> (Timeline, Vec<Missing>) {
    let contests = records::contests(query, found);
    let mut candidates: Vec<_> = contests
        .iter()
        .flat_map(|it| it.candidates.clone())
        .collect();
    for without in &found.without_lease {
        let workload = described(
            &without.workload,
            FoundBy::CommandLine,
            false,
            &found.inventory,
        );
        candidates.extend(Election::of_workload(&workload, &found.inventory).candidates);
    }
    let pods = once_each(candidates.iter().map(|candidate| candidate.pod));
    let (mut logs, gaps) = read_logs(source, &pods, since, progress).await;
    records::assume_leases(&mut logs, &contests);
    (Timeline::merge(logs, None), gaps)
}

async fn read_logs(
    source: &Source,
    pods: &[&Pod],
    since: Duration,
    progress: &dyn Fn(usize, usize),
) -> (Vec<Log>, Vec<Missing>) {
    let limits = LogLimits {
        time: LOG_TIME,
        bytes_of_one: BYTES_OF_ONE_LOG,
        bytes_of_all: BYTES_OF_ALL_LOGS,
    };
    let extents: Vec<_> = pods
        .iter()
        .map(|pod| (*pod, Extent::Since(since)))
        .collect();
    let read = pod_logs::read(source, &extents, limits, &|done| progress(done, pods.len())).await;
    let logs = pods
        .iter()
        .flat_map(|pod| read.of(&pod.key))
        .cloned()
        .collect();
    (logs, read.missing())
}

fn once_each<'a>(pods: impl Iterator<Item = &'a Pod>) -> Vec<&'a Pod> {
    let mut seen = HashSet::new();
    pods.filter(|pod| seen.insert(&pod.key)).collect()
}

/// The candidates of the elections that may have changed hands since `start`, the latest changes first.
fn pods_to_read<'a>(contests: &[Contest<'a>], start: Time) -> Vec<&'a Pod> {
    let has_restarted = |pod: &Pod| {
        pod.restarts > 0
            && pod
                .last_exit
                .as_ref()
                .is_none_or(|exit| exit.finished_at >= Some(start))
    };
    let is_steady = |Contest { judged, candidates }: &Contest| {
        let has_led_throughout = judged
            .lease
            .spec
            .acquire_time
            .is_some_and(|time| time < start);
        judged.verdict.state == State::Held
            && has_led_throughout
            && !candidates.iter().any(|it| has_restarted(it.pod))
    };
    let mut changed: Vec<&Contest> = contests
        .iter()
        .filter(|contest| contest.judged.verdict.kind == Type::Election && !is_steady(contest))
        .collect();
    changed.sort_by_key(|contest| Reverse(contest.judged.lease.spec.acquire_time));
    let candidates = changed.into_iter().flat_map(|contest| &contest.candidates);
    once_each(candidates.map(|candidate| candidate.pod))
}

async fn read_events(cluster: &Cluster, keys: &BTreeSet<&Key>) -> (Vec<LeaseEvent>, Option<Gap>) {
    let reader = Reader::new(cluster);
    let namespaces: BTreeSet<String> = keys.iter().map(|key| key.namespace.clone()).collect();
    // A Lease that was looked for in every namespace, and not found, has none.
    let mut gap = None;
    if namespaces.contains("") {
        gap = read_everywhere(&reader, Need::Events).await.err();
    } else {
        read_in(&reader, Need::Events, namespaces).await;
    }
    let mut inventory = reader.into_inventory();
    let events = keys.iter().flat_map(|key| inventory.events(key)).cloned();
    (
        events.collect(),
        gap.or(inventory.unseen.remove(&Need::Events)),
    )
}
