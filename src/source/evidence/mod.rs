//! Gathers `doctor`'s evidence. It only reads, and never a whole list of Pods or ConfigMaps.

mod legacy;
mod webhooks;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::observer::Observer;
use crate::cluster::reads::{View, collection};
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::diagnosis::evidence::{Evidence, Observed, Probe};
use crate::diagnosis::{Check, Skipped};
use crate::election::inventory::Inventory;
use crate::lease::clue::Clue;
use crate::lease::holder::HolderStatus;
use crate::lease::identity;
use crate::lease::record::Key;
use crate::lease::systems::system::Type;
use crate::lease::time::{HOUR, Time};
use crate::lease::tracker::Tracked;
use crate::lease::tracker::events::WatchEventKind;
use crate::source::lookup;
use crate::source::query::HolderLookup;
use crate::source::related;

/// How long any one part of the evidence is waited for.
const TIME_LIMIT: Duration = Duration::from_secs(8);
const MOST_LOOKED_UP: usize = 300;
const MOST_NAMESPACES_SEARCHED: usize = 20;
const GAPS_KEPT: usize = 64;
const HOLDER_CHECKS: [Check; 3] = [Check::NotCampaigning, Check::DeadHolder, Check::Flapping];

async fn in_time<T>(read: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(TIME_LIMIT, read)
        .await
        .unwrap_or(Err(Failure::TimedOut(TIME_LIMIT)))
}

impl Evidence {
    pub fn skip(&mut self, checks: &[Check], reason: &str) {
        self.skipped.extend(checks.iter().map(|check| Skipped {
            check: *check,
            reason: reason.to_owned(),
        }));
    }

    fn or_skip<T: Default>(&mut self, read: Result<T, Failure>, check: Check, what: &str) -> T {
        read.inspect_err(|failure| {
            self.skip(
                &[check],
                &format!("cannot read {what}: {}", failure.briefly()),
            )
        })
        .unwrap_or_default()
    }
}

/// Fails if the server cannot be reached or the user may not list Leases there. A sick server is evidence.
pub async fn gather(
    cluster: &Cluster,
    namespace: Option<&str>,
    observe: Duration,
) -> Result<Evidence, Failure> {
    // A login must not be timed as a slow read.
    cluster.connection.session().await.map_err(Failure::Setup)?;
    let scope = Scope::default().in_namespace(namespace);
    let one_lease = Call::new(scope.collection().list(&ListParams::default().limit(1)))?;
    let version = Call::path("/version")?;
    let end = Instant::now() + observe;
    let (observed, reads, versions) = tokio::try_join!(
        watch_leases(cluster, &scope, end),
        probe(cluster, &one_lease, end),
        async { Ok(probe(cluster, &version, end).await.unwrap_or_default()) },
    )?;
    let mut evidence = Evidence {
        reads,
        versions,
        ..observed
    };
    if evidence
        .versions
        .iter()
        .chain(&evidence.reads)
        .any(|probe| probe.failure.is_none())
    {
        evidence.local_skew = Time::from(jiff::Timestamp::now()).seconds_since(cluster.clock.now());
    }
    if evidence.reads.iter().all(|probe| probe.failure.is_some()) && evidence.leases.is_empty() {
        evidence.skip(
            &[Check::Webhook, Check::LegacyLock],
            "the API server is not answering",
        );
        return Ok(evidence);
    }
    let (webhooks, elections, legacy) = tokio::join!(
        async {
            add_holders(cluster, &mut evidence).await;
            in_time(webhooks::webhooks(cluster, &evidence.leases)).await
        },
        in_time(elections(cluster, namespace)),
        in_time(legacy::leader_for_life_locks(cluster, namespace)),
    );
    evidence.elections = evidence.or_skip(elections, Check::Flapping, "Events");
    evidence.webhooks = evidence.or_skip(webhooks, Check::Webhook, "webhook configurations");
    evidence.leader_for_life_locks =
        evidence.or_skip(legacy, Check::LegacyLock, "ConfigMaps and their Pods");
    Ok(evidence)
}

async fn watch_leases(cluster: &Cluster, scope: &Scope, end: Instant) -> Result<Evidence, Failure> {
    let mut evidence = Evidence::default();
    let started = timeout_at(
        end.max(Instant::now() + TIME_LIMIT),
        Observer::start(cluster, scope.clone(), GAPS_KEPT),
    )
    .await;
    let mut observer = match started.unwrap_or(Err(Failure::TimedOut(TIME_LIMIT))) {
        Ok((observer, _)) => observer,
        Err(failure) if failure.is_forbidden() => {
            evidence.leases = cluster
                .list(scope, Detail::Record, TimeoutPolicy::Retry)
                .await?
                .leases
                .into_iter()
                .map(Observed::from)
                .collect();
            evidence.skip(
                &[Check::MassStall, Check::Flapping],
                "cannot watch Leases: forbidden",
            );
            return Ok(evidence);
        }
        Err(failure) if failure.is_transient() => {
            use Check::*;
            let all = [
                MassStall,
                NotCampaigning,
                DeadHolder,
                Flapping,
                StuckLock,
                Heartbeat,
                ClockSkew,
            ];
            evidence.skip(&all, &format!("no list of Leases was completed: {failure}"));
            evidence.unlisted = Some(failure.to_string());
            return Ok(evidence);
        }
        Err(failure) => return Err(failure),
    };
    let (began, mut handovers) = (observer.now(), HashMap::<Key, usize>::new());
    while let Ok(events) = timeout_at(end, observer.next()).await {
        let acquired = events
            .into_iter()
            .filter(|event| event.kind == WatchEventKind::Acquired)
            .filter_map(|event| event.subject);
        acquired.for_each(|judged| *handovers.entry(judged.lease.key).or_default() += 1);
        if Instant::now() >= end {
            break;
        }
    }
    let (now, server_now) = (observer.now(), cluster.clock.now());
    let observed = |tracked: &Tracked| {
        let judged = observer.tracker.view(tracked, now);
        let usual = tracked.usual_gap();
        let delays = tracked
            .gaps()
            .filter(|(_, gap)| usual.is_some_and(|usual| Tracked::is_delay(*gap, usual)));
        Observed {
            longest_gap: tracked.gaps().map(|(_, gap)| gap).reduce(f64::max),
            delays: delays
                .map(|(at, _)| server_now.plus((at - now) as i64))
                .collect(),
            handovers: handovers.get(&judged.lease.key).copied().unwrap_or(0),
            judged,
        }
    };
    Ok(Evidence {
        leases: observer.tracker.leases().map(observed).collect(),
        watched_for: now - began,
        ..evidence
    })
}

/// Times a read every second until `end`, and three at least unless they are very slow.
async fn probe(cluster: &Cluster, call: &Call, end: Instant) -> Result<Vec<Probe>, Failure> {
    let limit = cluster
        .timeout
        .map_or(TIME_LIMIT, |timeout| timeout.min(TIME_LIMIT));
    let (mut probes, first) = (Vec::new(), Instant::now());
    while Instant::now() < end || (probes.len() < 3 && first.elapsed() < TIME_LIMIT / 2) {
        let start = Instant::now();
        let failure = match cluster
            .exchange(
                call,
                TimeoutPolicy::OneTryFor(limit),
                Reply::json::<IgnoredAny>,
            )
            .await
        {
            // A server that goes away while it is watched is a finding too.
            Err(failure) if !failure.is_transient() && probes.is_empty() => {
                return Err(failure);
            }
            read => read.err().map(|failure| failure.to_string()),
        };
        probes.push(Probe {
            took: start.elapsed().as_secs_f64(),
            failure,
        });
        sleep_until(end.min(start + Duration::from_secs(1))).await;
    }
    Ok(probes)
}

async fn add_holders(cluster: &Cluster, evidence: &mut Evidence) {
    let leases = evidence
        .leases
        .iter_mut()
        .map(|observed| &mut observed.judged)
        .filter(|judged| judged.lease.holder().is_some());
    let (heartbeats, mut elections): (Vec<_>, Vec<_>) =
        leases.partition(|judged| judged.verdict.kind == Type::Heartbeat);
    elections.sort_by_key(|judged| (!judged.is_suspect(), judged.verdict.age()));
    let left_out = elections
        .drain(elections.len().min(MOST_LOOKED_UP)..)
        .count();
    let inventory = lookup::look_up(
        cluster,
        elections
            .into_iter()
            .chain(heartbeats.into_iter().filter(|it| it.is_suspect())),
        HolderLookup::All,
    )
    .await;
    let gaps = [
        inventory.gap.as_ref().map(crate::render::election::gap),
        (left_out > 0)
            .then(|| format!("{left_out} holders were not looked up; -n narrows the search")),
        (!inventory.forbidden_namespaces.is_empty())
            .then(|| "cannot read Pods: forbidden".to_owned()),
    ];
    gaps.iter()
        .flatten()
        .for_each(|reason| evidence.skip(&HOLDER_CHECKS, reason));
    if inventory.nodes_forbidden {
        evidence.skip(
            &[Check::Heartbeat, Check::DeadHolder],
            "cannot list Nodes: forbidden",
        );
    }
    evidence.candidates = timeout(TIME_LIMIT, successors(cluster, &evidence.leases))
        .await
        .unwrap_or_default()
        .into();
}

/// The Pods that are named like dead holders, found by their names alone.
async fn successors(cluster: &Cluster, leases: &[Observed]) -> Inventory {
    let dead = leases.iter().filter(|it| {
        it.judged.is_suspect() && it.judged.holder_status() != Some(HolderStatus::Running)
    });
    let stems: BTreeSet<(&str, &str)> = dead
        .filter_map(|it| Clue::of(&it.judged).filter(Clue::may_be_pod))
        .filter_map(|clue| Some((clue.namespace, identity::stem(clue.name)?)))
        .collect();
    let namespaces: BTreeSet<&str> = stems.iter().map(|(namespace, _)| *namespace).collect();
    let lists = namespaces
        .into_iter()
        .take(MOST_NAMESPACES_SEARCHED)
        .map(async |namespace| {
            let mut keys = Vec::new();
            let keep = |pod: PartialObjectMeta<Pod>| {
                let name = pod.metadata.name.as_deref().unwrap_or_default();
                keys.extend(
                    identity::stem(name)
                        .filter(|stem| stems.contains(&(namespace, stem)))
                        .map(|_| Key::new(namespace, name)),
                );
            };
            // Without them, a dead holder is still found; only its urgency is not.
            let _ = cluster
                .each(
                    &collection::<Pod>(Some(namespace)),
                    &ListParams::default(),
                    View::Metadata,
                    keep,
                )
                .await;
            keys
        });
    lookup::pods(
        cluster,
        join_all(lists)
            .await
            .into_iter()
            .flatten()
            .take(MOST_LOOKED_UP),
    )
    .await
}

async fn elections(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<HashMap<Key, i64>, Failure> {
    let mut counts = HashMap::new();
    for event in related::events(cluster, namespace, "reason", "LeaderElection").await? {
        if event.message.ends_with("became leader")
            && cluster.clock.now().seconds_since(event.time) < HOUR
        {
            // Repeats are folded into one Event, whose count may span days.
            let span = event.time.seconds_since(event.first).max(HOUR);
            *counts.entry(event.lease).or_default() += (event.count * HOUR / span).max(1);
        }
    }
    Ok(counts)
}
