//! The evidence that a watch gives: late renewals, and changes of leader.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::observer::Observer;
use crate::cluster::request::TimeoutPolicy;
use crate::diagnosis::evidence::{Evidence, Observed, follows_release};
use crate::diagnosis::finding::Check;
use crate::diagnosis::skipped::SkipReason;
use crate::facts::evidence::probes::noting_pauses;
use crate::facts::evidence::reading::{HOLDER_CHECKS, TIME_LIMIT, WORKLOAD_CHECKS};
use crate::model::record::Key;
use crate::model::time::Seconds;
use crate::model::tracker::Tracked;
use crate::model::tracker::events::{WatchEvent, WatchEventKind};
use crate::model::verdict::State;

const GAPS_KEPT: usize = 64;

/// What an observer's events say that its tracker does not keep.
pub struct WatchLog {
    since: Seconds,
    handovers: HashMap<Key, usize>,
}

impl WatchLog {
    pub fn new(observer: &Observer) -> Self {
        Self {
            since: observer.now(),
            handovers: HashMap::new(),
        }
    }

    pub fn note(&mut self, events: &[WatchEvent]) {
        for event in events {
            if let (WatchEventKind::Acquired, Some(judged)) = (event.kind, &event.subject)
                && !follows_release(&judged.lease)
            {
                *self.handovers.entry(judged.lease.key.clone()).or_default() += 1;
            }
        }
    }

    /// The Leases as they are now, with what was seen since the last call.
    pub fn evidence(&mut self, observer: &Observer, cluster: &Cluster) -> Evidence {
        let log = std::mem::replace(self, Self::new(observer));
        let now = observer.now();
        let server_now = cluster.clock.now();
        let observe = |tracked: &Tracked| {
            let mut observed = Observed::from(observer.tracker.view(tracked, now));
            let usual = tracked.usual_gap();
            for (end, gap) in tracked.gaps().filter(|(end, _)| *end >= log.since) {
                observed.longest_gap = Some(gap.max(observed.longest_gap.unwrap_or(0.0)));
                if usual.is_some_and(|usual| Tracked::is_delay(gap, usual)) {
                    observed.delays.push(server_now.plus((end - now) as i64));
                }
            }
            observed.handovers = log
                .handovers
                .get(&observed.judged.lease.key)
                .copied()
                .unwrap_or(0);
            observed
        };
        let mut evidence = Evidence {
            leases: observer.tracker.leases().map(observe).collect(),
            watched_for: now - log.since,
            ..Evidence::default()
        };
        let is_unknown = |observed: &&Observed| observed.judged.verdict.state == State::Unknown;
        let unknown = evidence.leases.iter().filter(is_unknown).count();
        if unknown > 0 {
            let checks = [Check::NotCampaigning, Check::DeadHolder, Check::Heartbeat];
            evidence.skip(&checks, &SkipReason::StateUnknown(unknown));
        }
        evidence
    }
}

/// Watches the Leases until this process has been awake for `length`. A sick server is evidence, not an error.
pub async fn watch_leases(
    cluster: &Cluster,
    scope: &Scope,
    length: Duration,
) -> Result<Evidence, Failure> {
    let mut left = length;
    let mut observer = match start(cluster, scope, &mut left).await {
        Ok(observer) => observer,
        Err(failure) if failure.is_forbidden() => return only_listed(cluster, scope).await,
        Err(failure) if failure.is_transient() => return Ok(not_listed(&failure)),
        Err(failure) => return Err(failure),
    };
    let mut log = WatchLog::new(&observer);
    while !left.is_zero() {
        let began = Instant::now();
        let (events, paused) = noting_pauses(timeout(left, observer.next())).await;
        log.note(&events.unwrap_or_default());
        left = left.saturating_sub(began.elapsed().saturating_sub(paused));
    }
    Ok(log.evidence(&observer, cluster))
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
        let (started, paused) = noting_pauses(timeout(
            limit,
            Observer::start(cluster, scope.clone(), GAPS_KEPT),
        ))
        .await;
        match started.unwrap_or(Err(Failure::TimedOut(limit))) {
            Err(Failure::TimedOut(_)) if !paused.is_zero() => {}
            started => {
                *left = left.saturating_sub(began.elapsed().saturating_sub(paused));
                return started.map(|(observer, _)| observer);
            }
        }
    }
}

async fn only_listed(cluster: &Cluster, scope: &Scope) -> Result<Evidence, Failure> {
    let list = cluster
        .list(scope, Detail::Record, TimeoutPolicy::Retry)
        .await?;
    let mut evidence = Evidence::of(list.leases);
    evidence.skip(
        &[Check::MassStall, Check::Flapping],
        &SkipReason::CannotWatch,
    );
    Ok(evidence)
}

fn not_listed(failure: &Failure) -> Evidence {
    let mut evidence = Evidence {
        list_failure: Some(failure.to_string()),
        ..Evidence::default()
    };
    let reason = SkipReason::NoList {
        failure: failure.to_string(),
    };
    evidence.skip(
        &[Check::Webhook, Check::MissingLease, Check::MassStall],
        &reason,
    );
    evidence.skip(&WORKLOAD_CHECKS, &reason);
    evidence.skip(&HOLDER_CHECKS, &reason);
    evidence.skip(
        &[
            Check::StuckLock,
            Check::Heartbeat,
            Check::ClockSkew,
            Check::LegacyLock,
        ],
        &reason,
    );
    evidence
}
