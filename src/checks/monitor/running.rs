//! Keeps a cluster's snapshot current for as long as the process runs. No failure ends it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::checks::examine::needs_of_checks;
use crate::checks::ignore::Ignore;
use crate::checks::risks::assessment::Forecast;
use crate::checks::runner::{Diagnosis, Skipped, diagnose};
use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::cluster::observer::{Observer, ViewHealth};
use crate::facts::Source;
use crate::facts::load::{Place, Request, load};
use crate::facts::store::Facts;
use crate::facts::watch::log::WatchLog;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::tracker::events::{WatchEvent, WatchEventKind};
use crate::output::metrics::{Findings, Snapshot};

/// A change brings the next diagnosis forward, but the API server gets at least this long between two.
const SHORTEST_REST: Duration = Duration::from_secs(5);
/// It also gets this many times as long as the last one took.
const REST_FOR_EACH_SECOND: u32 = 10;
/// The few renewals that the tracker always keeps are enough for findings.
const RENEWALS_KEPT: usize = 0;

pub struct MonitorOptions {
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub ignore: Ignore,
    /// The longest time between two diagnoses.
    pub interval: Duration,
}

/// What a monitor has to tell while it runs.
pub enum MonitorUpdate<'a> {
    Events(&'a [WatchEvent]),
    /// The first list failed. The monitor keeps trying.
    CannotStart(&'a Failure),
    /// These checks are skipped, which is not what the last diagnosis said.
    Skipped(&'a [Skipped]),
}

#[derive(Default)]
pub struct Monitor {
    /// It is set once there is an observer to answer.
    requests: OnceCell<mpsc::UnboundedSender<oneshot::Sender<Snapshot>>>,
}

/// Lists and diagnoses once. No change can be seen in that time, so each Lease's own count of them is used.
pub async fn once(
    source: &Source,
    cluster: &Cluster,
    options: &MonitorOptions,
) -> Result<(Snapshot, Diagnosis), Failure> {
    let (observer, _) = Observer::start(cluster, options.scope(), RENEWALS_KEPT).await?;
    let transitions = |judged: &Judged| {
        let count = judged.lease.spec.lease_transitions.unwrap_or(0);
        u64::try_from(count).unwrap_or(0)
    };
    let mut snapshot = Snapshot::of(&observer, true, transitions);
    let (diagnosis, findings) = options
        .diagnose(source, WatchLog::new(&observer).facts(&observer, cluster))
        .await;
    snapshot.findings = findings;
    Ok((snapshot, diagnosis))
}

impl MonitorOptions {
    fn scope(&self) -> Scope {
        Scope::default().in_namespace(self.namespace.as_deref())
    }

    /// An exporter only reads, has no right to ConfigMaps, and leaves the timing of the API server to the server's own metrics.
    async fn diagnose(&self, source: &Source, facts: Facts) -> (Diagnosis, Findings) {
        let mut needs = needs_of_checks(&[
            Need::DryRuns,
            Need::ApiTimes,
            Need::OtherLeases,
            Need::LeaderForLifeLocks,
        ]);
        needs.push(Need::Settings);
        let request = Request {
            needs: &needs,
            place: Place::of(self.namespace.as_deref()),
            deadline: None,
        };
        let facts = load(source, facts, &request).await;
        let diagnosis = diagnose(&facts, &self.ignore);
        // No metric depends on the outage's length.
        let forecast = Forecast::of(&facts, Duration::ZERO, &self.ignore);
        let findings = Findings::of(&diagnosis, &forecast);
        (diagnosis, findings)
    }
}

impl Monitor {
    /// Never waits for the cluster. [`Monitor::run`] must be polled meanwhile.
    pub async fn snapshot(&self) -> Snapshot {
        let Some(requests) = self.requests.get() else {
            return Snapshot::default();
        };
        let (reply, snapshot) = oneshot::channel();
        let _ = requests.send(reply);
        snapshot.await.unwrap_or_default()
    }

    pub async fn run(
        &self,
        source: &Source,
        cluster: &Cluster,
        options: &MonitorOptions,
        tell: impl Fn(MonitorUpdate),
    ) -> Infallible {
        let started = Observer::start(cluster, options.scope(), RENEWALS_KEPT).await;
        let (mut observer, events) = started.unwrap_or_else(|failure| {
            tell(MonitorUpdate::CannotStart(&failure));
            Observer::start_after(cluster, options.scope(), RENEWALS_KEPT, &failure)
        });
        tell(MonitorUpdate::Events(&events));
        drop(events);
        observer.check_server_when_quiet();
        observer.allow_long_watches();
        let (sender, mut requests) = mpsc::unbounded_channel();
        self.requests.get_or_init(|| sender);
        let mut log = WatchLog::new(&observer);
        let mut memory = Memory::default();
        let mut schedule = Schedule::new(options.interval);
        let mut diagnosing = Fuse::terminated();
        loop {
            tokio::select! {
                events = observer.next() => {
                    log.note(&events);
                    events.iter().for_each(|event| memory.note(event));
                    if events.iter().any(may_change_findings) {
                        schedule.hurry();
                    }
                    tell(MonitorUpdate::Events(&events));
                }
                Some(reply) = requests.recv() => {
                    let _ = reply.send(memory.snapshot(&observer));
                }
                () = sleep_until(schedule.next()), if diagnosing.is_terminated() => {
                    schedule.begin();
                    if observer.health() == ViewHealth::Current {
                        let facts = log.facts(&observer, cluster);
                        log = WatchLog::new(&observer);
                        diagnosing = options.diagnose(source, facts).boxed_local().fuse();
                    } else {
                        schedule.hurry();
                    }
                }
                (diagnosis, findings) = &mut diagnosing => {
                    schedule.end();
                    if memory.skipped != diagnosis.skipped {
                        tell(MonitorUpdate::Skipped(&diagnosis.skipped));
                    }
                    memory.findings = Some(findings);
                    memory.skipped = diagnosis.skipped;
                }
            }
        }
    }
}

/// What the tracker does not keep.
#[derive(Default)]
struct Memory {
    /// They start at 0 with the process, which Prometheus expects of a counter.
    holder_changes: HashMap<Key, u64>,
    /// There are none until the first diagnosis has ended.
    findings: Option<Findings>,
    skipped: Vec<Skipped>,
}

impl Memory {
    fn note(&mut self, event: &WatchEvent) {
        let Some(Judged { lease, .. }) = &event.subject else {
            return;
        };
        if event.kind == WatchEventKind::Acquired
            && event.previous_holder.as_deref() != lease.holder()
        {
            *self.holder_changes.entry(lease.key.clone()).or_default() += 1;
        }
        if event.kind == WatchEventKind::Deleted {
            self.holder_changes.remove(&lease.key);
            if let Some(findings) = &mut self.findings {
                findings.forget(&lease.key);
            }
        }
    }

    fn snapshot(&self, observer: &Observer) -> Snapshot {
        // Before the first diagnosis, a view with no findings would look healthy.
        let Some(findings) = &self.findings else {
            return Snapshot::default();
        };
        let is_current = observer.health() == ViewHealth::Current;
        let changes = |judged: &Judged| {
            self.holder_changes
                .get(&judged.lease.key)
                .copied()
                .unwrap_or(0)
        };
        let mut snapshot = Snapshot::of(observer, is_current, changes);
        if is_current {
            snapshot.findings = findings.clone();
        }
        snapshot
    }
}

/// Nodes come and go all day, so of a heartbeat's events only expiry and recovery count.
fn may_change_findings(event: &WatchEvent) -> bool {
    let is_heartbeat = |judged: &Judged| judged.verdict.kind == Type::Heartbeat;
    match event.kind {
        WatchEventKind::Stale | WatchEventKind::Resumed | WatchEventKind::Reconnected => true,
        WatchEventKind::Acquired | WatchEventKind::Released | WatchEventKind::Created => {
            !event.subject.as_ref().is_some_and(is_heartbeat)
        }
        _ => false,
    }
}

/// When to diagnose.
struct Schedule {
    interval: Duration,
    /// When the last diagnosis began, if there was one.
    began: Option<Instant>,
    took: Duration,
    is_hurried: bool,
}

impl Schedule {
    fn new(interval: Duration) -> Self {
        Self {
            interval,
            began: None,
            took: Duration::ZERO,
            is_hurried: false,
        }
    }

    fn next(&self) -> Instant {
        let Some(began) = self.began else {
            return Instant::now();
        };
        let mut rest = self.interval;
        if self.is_hurried {
            rest = rest.min(SHORTEST_REST.max(self.took * REST_FOR_EACH_SECOND));
        }
        began + self.took + rest
    }

    fn hurry(&mut self) {
        self.is_hurried = true;
    }

    fn begin(&mut self) {
        self.began = Some(Instant::now());
        self.took = Duration::ZERO;
        self.is_hurried = false;
    }

    fn end(&mut self) {
        self.took = self.began.map(|began| began.elapsed()).unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_change_brings_the_diagnosis_forward_as_far_as_its_cost_allows() {
        for (took, is_hurried, rest) in [(0, false, 60), (0, true, 5), (2, true, 20), (9, true, 60)]
        {
            let mut schedule = Schedule::new(Duration::from_secs(60));
            assert_eq!(schedule.next(), Instant::now());
            schedule.begin();
            tokio::time::advance(Duration::from_secs(took)).await;
            if is_hurried {
                schedule.hurry();
            }
            schedule.end();
            assert_eq!(schedule.next() - Instant::now(), Duration::from_secs(rest));
        }
    }
}
