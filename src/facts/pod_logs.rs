//! Reads Pods' current and previous logs, from a cluster or a dump, within limits of time and size.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod as PodObject;
use kube::api::LogParams;
use tokio::time::{Instant, timeout_at};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::dump::Dump;
use crate::facts::{Source, Store};
use crate::history::log::source::LogSource;
use crate::history::log::{self, Log};
use crate::input::pod_log::PodLog;
use crate::model::pod::{ContainerState, Pod};
use crate::model::record::Key;

const PODS_AT_ONCE: usize = 8;
/// The end of a log has the loss, and the lines that explain it.
const TAIL_LINES: i64 = 5000;

#[derive(Clone, Copy, Debug)]
pub struct LogLimits {
    /// How far back to read. With `None`, only the end of each log is read.
    pub since: Option<Duration>,
    /// For all the logs together.
    pub time: Duration,
    pub bytes_of_one: usize,
    pub bytes_of_all: usize,
}

impl LogLimits {
    /// Enough to see why a candidate fails now, or why it last exited.
    pub const RECENT: Self = Self {
        since: None,
        time: Duration::from_secs(5),
        bytes_of_one: 4 << 20,
        bytes_of_all: 64 << 20,
    };
}

#[derive(Debug, Default)]
pub struct PodLogs {
    /// Only the logs that have something about a Lease.
    logs: Vec<(Key, Log)>,
    pub gaps: Vec<LogGap>,
}

/// A log that was not read, or not all of it.
#[derive(Clone, Debug)]
pub struct LogGap {
    pub namespace: String,
    pub source: LogSource,
    pub problem: LogProblem,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogProblem {
    Forbidden,
    TimedOut(Duration),
    TooLong { bytes: usize },
    OverTotal { bytes: usize },
    NotSaved,
    Failed(String),
}

impl PodLogs {
    pub fn of(&self, pod: &Key) -> impl Iterator<Item = Log> {
        let own = self.logs.iter().filter(move |(key, _)| key == pod);
        own.map(|(_, log)| log.clone())
    }

    fn add_gap(&mut self, pod: &Key, source: LogSource, problem: LogProblem) {
        self.gaps.push(LogGap {
            namespace: pod.namespace.clone(),
            source,
            problem,
        });
    }

    fn add(&mut self, pod: &Key, source: &LogSource, text: impl std::io::Read) {
        let mut logs = Vec::new();
        if let Err(cause) = log::read(source, text, &mut logs, drop) {
            self.add_gap(pod, source.clone(), LogProblem::Failed(cause.to_string()));
        }
        self.logs
            .extend(logs.into_iter().map(|log| (pod.clone(), log)));
    }
}

/// Earlier Pods are read first. `progress` is told how many Pods are done.
pub async fn read(
    source: &Source,
    pods: &[&Pod],
    limits: LogLimits,
    progress: &dyn Fn(usize),
) -> PodLogs {
    match &source.store {
        Store::Cluster(cluster) => from_cluster(cluster, pods, limits, progress).await,
        Store::Dump(dump) => from_dump(dump, pods),
    }
}

fn from_dump(dump: &Dump, pods: &[&Pod]) -> PodLogs {
    let mut all = PodLogs::default();
    if pods.is_empty() {
        return all;
    }
    let key = |log: &PodLog| Key::new(&log.namespace, &log.pod);
    let wanted: BTreeSet<&Key> = pods.iter().map(|pod| &pod.key).collect();
    let mut unsaved = wanted.clone();
    let failures = dump.read_pod_logs(&|log| wanted.contains(&key(log)), &mut |log, entry| {
        unsaved.remove(&key(log));
        all.add(&key(log), &log.into(), entry.text);
        Ok(())
    });
    for pod in unsaved {
        let problem = match failures.first() {
            Some(error) => LogProblem::Failed(error.message.clone()),
            None => LogProblem::NotSaved,
        };
        all.add_gap(pod, LogSource::of_pod(&pod.name, None), problem);
    }
    all
}

async fn from_cluster(
    cluster: &Cluster,
    pods: &[&Pod],
    limits: LogLimits,
    progress: &dyn Fn(usize),
) -> PodLogs {
    let reader = LogReader {
        cluster,
        limits,
        deadline: Instant::now() + limits.time,
        bytes_read: Cell::new(0),
    };
    let mut reads = stream::iter(pods)
        .map(|pod| reader.read_pod(pod))
        .buffer_unordered(PODS_AT_ONCE);
    let (mut all, mut done) = (PodLogs::default(), 0);
    while let Some(one) = reads.next().await {
        all.logs.extend(one.logs);
        all.gaps.extend(one.gaps);
        done += 1;
        progress(done);
    }
    all.gaps.sort_by(|a, b| a.source.cmp(&b.source));
    all
}

struct LogReader<'a> {
    cluster: &'a Cluster,
    limits: LogLimits,
    deadline: Instant,
    bytes_read: Cell<usize>,
}

impl LogReader<'_> {
    async fn read_pod(&self, pod: &Pod) -> PodLogs {
        let mut logs = PodLogs::default();
        let whole = match self.whole(pod).await {
            Ok(whole) => whole,
            Err(problem) => {
                logs.add_gap(&pod.key, LogSource::of_pod(&pod.key.name, None), problem);
                None
            }
        };
        for container in whole.iter().flat_map(|pod| &pod.containers) {
            // While a container waits to restart, both requests give the log of its last run.
            let has_current = matches!(
                container.state,
                ContainerState::Running { .. } | ContainerState::Terminated(_)
            );
            for (exists, is_previous) in
                [(container.previous.is_some(), true), (has_current, false)]
            {
                if exists {
                    self.read_run(&pod.key, &container.name, is_previous, &mut logs)
                        .await;
                }
            }
        }
        logs
    }

    /// The Pod with its containers, or `None` if it is gone.
    async fn whole(&self, pod: &Pod) -> Result<Option<Pod>, LogProblem> {
        if !pod.is_brief {
            return Ok(Some(pod.clone()));
        }
        let pods = collection::<PodObject>(Some(&pod.key.namespace));
        self.in_time(self.cluster.get(&pods, &pod.key.name)).await
    }

    async fn read_run(&self, pod: &Key, container: &str, is_previous: bool, logs: &mut PodLogs) {
        let source = LogSource::Pod {
            namespace: Some(pod.namespace.clone()),
            name: pod.name.clone(),
            container: Some(container.to_owned()),
            is_previous,
        };
        let bytes = self.limits.bytes_of_one;
        let mut params = LogParams {
            container: Some(container.to_owned()),
            previous: is_previous,
            timestamps: true,
            limit_bytes: Some(bytes as i64),
            since_seconds: self.limits.since.map(|since| since.as_secs().max(1) as i64),
            tail_lines: self.limits.since.is_none().then_some(TAIL_LINES),
            ..LogParams::default()
        };
        let mut text = match self.fetch(pod, &params).await {
            Ok(text) => text,
            Err(problem) => return logs.add_gap(pod, source, problem),
        };
        if text.len() >= bytes {
            logs.add_gap(pod, source.clone(), LogProblem::TooLong { bytes });
            // The kubelet cuts off the end, which matters most.
            text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |line_break| line_break + 1));
            params.tail_lines = Some(params.tail_lines.map_or(TAIL_LINES, |lines| lines / 10));
            match self.fetch(pod, &params).await {
                Ok(tail) => text.extend(tail),
                Err(problem) => logs.add_gap(pod, source.clone(), problem),
            }
        }
        logs.add(pod, &source, &text[..]);
    }

    async fn fetch(&self, pod: &Key, params: &LogParams) -> Result<Vec<u8>, LogProblem> {
        let bytes = self.limits.bytes_of_all;
        if self.bytes_read.get() >= bytes {
            return Err(LogProblem::OverTotal { bytes });
        }
        let body = async |mut reply: Reply| {
            let mut text = Vec::new();
            while text.len() < self.limits.bytes_of_one
                && let Some(chunk) = reply.chunk().await?
            {
                text.extend_from_slice(&chunk);
                self.bytes_read.set(self.bytes_read.get() + chunk.len());
            }
            Ok(text)
        };
        self.in_time(async {
            let call =
                Call::new(collection::<PodObject>(Some(&pod.namespace)).logs(&pod.name, params))?;
            self.cluster
                .exchange(&call, TimeoutPolicy::OneTry, body)
                .await
        })
        .await
    }

    async fn in_time<T>(
        &self,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, LogProblem> {
        match timeout_at(self.deadline, request).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(failure)) if failure.is_forbidden() => Err(LogProblem::Forbidden),
            Ok(Err(Failure::TimedOut(limit))) => Err(LogProblem::TimedOut(limit)),
            Ok(Err(failure)) => Err(LogProblem::Failed(failure.to_string())),
            Err(_) => Err(LogProblem::TimedOut(self.limits.time)),
        }
    }
}
