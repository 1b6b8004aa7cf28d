//! Reads Pods' current and previous logs, from a cluster or a dump, within limits of time and size.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use futures::stream::{self, StreamExt};
use http::StatusCode;
use k8s_openapi::api::core::v1::Pod as PodObject;
use kube::api::LogParams;
use tokio::time::{Instant, timeout_at};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::cluster::turns::REQUESTS_AT_ONCE;
use crate::dump::Dump;
use crate::facts::{Source, Store};
use crate::history::log::event::LogEventKind;
use crate::history::log::source::LogSource;
use crate::history::log::{self, Log};
use crate::input::pod_log::PodLog;
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::pod::{Container, ContainerState, Pod};
use crate::model::record::Key;
use crate::model::time::Time;
use crate::output::phrases::some_of;

/// A program says which Lease it wants within this much of the start of its log.
const START_BYTES: i64 = 64 << 10;
/// Where the end of a period is all that fits, this many lines of it are read.
const LAST_LINES: i64 = 5000;

/// How much of each log to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Enough to see which Lease a Pod wants, and whether its requests fail now.
    Glance,
    /// Also enough to see why it lost its Lease, in this run or the one before.
    Trouble,
    Since(Duration),
}

#[derive(Clone, Copy, Debug)]
pub struct LogLimits {
    /// For all the logs together.
    pub time: Duration,
    pub bytes_of_one: usize,
    pub bytes_of_all: usize,
}

#[derive(Debug, Default)]
pub struct PodLogs {
    /// Only the logs that have something about a Lease.
    logs: BTreeMap<Key, Vec<Log>>,
    /// The Pods whose latest logs were read, so that an empty one is known to be empty.
    pub read: BTreeSet<Key>,
    /// When each live log was asked for. The run may go on for long after that.
    pub read_at: BTreeMap<Key, Time>,
    /// Each log that was not read, or not all of it, with the reason.
    gaps: Vec<(LogSource, Gap)>,
}

impl PodLogs {
    pub fn of(&self, pod: &Key) -> &[Log] {
        self.logs.get(pod).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, pod: &Key) -> bool {
        self.read.contains(pod)
    }

    /// A Pod that is read again keeps only its new logs.
    pub fn extend(&mut self, more: Self) {
        self.logs.extend(more.logs);
        self.read.extend(more.read);
        self.read_at.extend(more.read_at);
        self.gaps.extend(more.gaps);
    }

    /// One for each kind of reason, with the logs that it kept from being read.
    pub fn missing(&self) -> Vec<Missing> {
        let mut gaps: Vec<Gap> = Vec::new();
        let mut partly: BTreeMap<&str, BTreeSet<&LogSource>> = BTreeMap::new();
        for (source, gap) in &self.gaps {
            match gap {
                Gap::Partial(why) => _ = partly.entry(why).or_default().insert(source),
                Gap::Failed(_) if gaps.iter().any(Gap::is_failure) => {}
                gap if !gaps.contains(gap) => gaps.push(gap.clone()),
                _ => {}
            }
        }
        let sentence = |(why, sources)| Gap::Partial(format!("{why}: {}", some_of(sources)));
        gaps.extend(partly.into_iter().map(sentence));
        gaps.into_iter()
            .map(|gap| Missing {
                need: Need::Logs,
                gap,
            })
            .collect()
    }

    pub fn add(&mut self, pod: &Key, source: &LogSource, text: impl std::io::Read) {
        let logs = self.logs.entry(pod.clone()).or_default();
        if let Err(cause) = log::read(source, text, logs, drop) {
            self.gaps
                .push((source.clone(), Gap::Failed(format!("{source}: {cause}"))));
        }
    }
}

/// Earlier Pods are read first. `progress` is told how many Pods are done.
pub async fn read(
    source: &Source,
    pods: &[(&Pod, Extent)],
    limits: LogLimits,
    progress: &dyn Fn(usize),
) -> PodLogs {
    let cluster = match &source.store {
        Store::Cluster(cluster) => cluster,
        Store::Dump(dump) => {
            return from_dump(dump, pods.iter().map(|(pod, _)| &pod.key).collect());
        }
    };
    let reader = LogReader {
        cluster,
        limits,
        deadline: Instant::now() + limits.time,
        bytes_read: Cell::new(0),
    };
    let reads = stream::iter(pods).map(|(pod, extent)| reader.read_pod(pod, *extent));
    let mut reads = reads.buffer_unordered(REQUESTS_AT_ONCE).enumerate();
    let mut all = PodLogs::default();
    while let Some((index, one)) = reads.next().await {
        all.extend(one);
        progress(index + 1);
    }
    all
}

pub fn from_dump(dump: &Dump, wanted: BTreeSet<&Key>) -> PodLogs {
    let mut all = PodLogs::default();
    if wanted.is_empty() {
        return all;
    }
    let key = |log: &PodLog| Key::new(&log.namespace, &log.pod);
    let failures = dump.read_pod_logs(&|log| wanted.contains(&key(log)), &mut |log, entry| {
        all.read.insert(key(log));
        all.add(&key(log), &log.into(), entry.text);
        Ok(())
    });
    let gap = match failures.first() {
        Some(error) => Gap::Failed(error.message.clone()),
        None if all.read.is_empty() => Gap::NotSaved,
        None => Gap::Partial("the saved files lack some logs".to_owned()),
    };
    for pod in wanted.into_iter().filter(|pod| !all.read.contains(pod)) {
        all.gaps
            .push((LogSource::of_pod(&pod.name, None), gap.clone()));
    }
    all
}

struct LogReader<'a> {
    cluster: &'a Cluster,
    limits: LogLimits,
    deadline: Instant,
    bytes_read: Cell<usize>,
}

impl LogReader<'_> {
    async fn read_pod(&self, pod: &Pod, extent: Extent) -> PodLogs {
        let mut logs = PodLogs::default();
        let whole = match self.whole(pod).await {
            Ok(Some(whole)) => whole,
            Ok(None) => return logs,
            Err(gap) => {
                logs.gaps
                    .push((LogSource::of_pod(&pod.key.name, None), gap));
                return logs;
            }
        };
        logs.read_at
            .insert(pod.key.clone(), self.cluster.clock.now());
        let runs = whole
            .containers
            .iter()
            .flat_map(|it| runs_to_read(it, extent));
        let reads = runs.map(|(container, is_previous)| {
            self.read_run(&pod.key, container, is_previous, extent)
        });
        let runs = join_all(reads).await;
        if !runs.is_empty() && runs.iter().all(|run| run.has(&pod.key)) {
            logs.read.insert(pod.key.clone());
        }
        for run in runs {
            logs.logs
                .entry(pod.key.clone())
                .or_default()
                .extend(run.logs.into_values().flatten());
            logs.gaps.extend(run.gaps);
        }
        logs
    }

    /// The Pod with its containers, or `None` if it is gone.
    async fn whole(&self, pod: &Pod) -> Result<Option<Pod>, Gap> {
        if !pod.is_brief {
            return Ok(Some(pod.clone()));
        }
        let pods = collection::<PodObject>(Some(&pod.key.namespace));
        let read = self.in_time(self.cluster.get(&pods, &pod.key.name));
        read.await?.map_err(|failure| Gap::from(&failure))
    }

    async fn read_run(
        &self,
        pod: &Key,
        container: &str,
        is_previous: bool,
        extent: Extent,
    ) -> PodLogs {
        let source = LogSource::Pod {
            namespace: Some(pod.namespace.clone()),
            name: pod.name.clone(),
            container: Some(container.to_owned()),
            is_previous,
        };
        let params = LogParams {
            container: Some(container.to_owned()),
            previous: is_previous,
            timestamps: true,
            limit_bytes: Some(self.limits.bytes_of_one as i64),
            ..LogParams::default()
        };
        let mut logs = PodLogs::default();
        if let Err(gap) = self
            .read_text(pod, &source, params, extent, &mut logs)
            .await
        {
            logs.gaps.push((source, gap));
        }
        logs
    }

    async fn read_text(
        &self,
        pod: &Key,
        source: &LogSource,
        whole: LogParams,
        extent: Extent,
        logs: &mut PodLogs,
    ) -> Result<(), Gap> {
        let mut params = whole.clone();
        match extent {
            Extent::Glance => params.tail_lines = Some(200),
            Extent::Trouble => params.tail_lines = Some(LAST_LINES),
            Extent::Since(since) => params.since_seconds = Some(since.as_secs().max(1) as i64),
        }
        let Some(mut text) = self.fetch(pod, &params).await? else {
            return Ok(());
        };
        if text.len() >= self.limits.bytes_of_one {
            let mebibytes = self.limits.bytes_of_one >> 20;
            let why = format!("only a part was read of the logs that are over {mebibytes} MiB");
            logs.gaps.push((source.clone(), Gap::Partial(why)));
            // The kubelet cuts off the end, which matters most.
            params.tail_lines = Some(params.tail_lines.map_or(LAST_LINES, |lines| lines / 10));
            text = followed_by(text, self.fetch(pod, &params).await?.unwrap_or_default());
        }
        logs.add(pod, source, &text[..]);
        logs.read.insert(pod.clone());

        let lines = memchr::memchr_iter(b'\n', &text).count() as i64;
        let lacks_start =
            whole.since_seconds == params.since_seconds && Some(lines) >= params.tail_lines;
        let mut events = logs.of(pod).iter().flat_map(|log| &log.events);
        if lacks_start && !events.any(|(_, event)| event.kind == LogEventKind::Campaigning) {
            let start = LogParams {
                limit_bytes: Some(START_BYTES),
                ..whole
            };
            let start = self.fetch(pod, &start).await?.unwrap_or_default();
            logs.logs.clear();
            logs.add(pod, source, &followed_by(start, text)[..]);
        }
        Ok(())
    }

    /// `None` if the Pod or its Node is gone, and the log with it.
    async fn fetch(&self, pod: &Key, params: &LogParams) -> Result<Option<Vec<u8>>, Gap> {
        if self.bytes_read.get() >= self.limits.bytes_of_all {
            let mebibytes = self.limits.bytes_of_all >> 20;
            return Err(Gap::Partial(format!(
                "some logs were not read, because the others came to {mebibytes} MiB"
            )));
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
        let request = async {
            let pods = collection::<PodObject>(Some(&pod.namespace));
            let call = Call::new(pods.logs(&pod.name, params))?;
            self.cluster
                .exchange(&call, TimeoutPolicy::OneTry, body)
                .await
        };
        match self.in_time(request).await? {
            Ok(text) => Ok(Some(text)),
            Err(failure) if failure.is_not_found() => Ok(None),
            Err(failure) if is_from_kubelet(&failure) => {
                Err(Gap::Partial("a kubelet did not serve some logs".to_owned()))
            }
            Err(failure) => Err(Gap::from(&failure)),
        }
    }

    async fn in_time<T>(&self, request: impl Future<Output = T>) -> Result<T, Gap> {
        let limit = humantime::format_duration(self.limits.time);
        let read = timeout_at(self.deadline, request).await;
        read.map_err(|_| Gap::Partial(format!("some logs were not read within {limit}")))
    }
}

/// The container's name with `true` for its previous run, and with `false` for its latest.
fn runs_to_read(container: &Container, extent: Extent) -> Vec<(&str, bool)> {
    // While a container waits to restart, both requests give the log of its last run.
    let has_latest = matches!(
        container.state,
        ContainerState::Running { .. } | ContainerState::Terminated(_)
    );
    let mut runs = Vec::new();
    if container.previous.is_some() && (extent != Extent::Glance || !has_latest) {
        runs.push((container.name.as_str(), true));
    }
    if has_latest {
        runs.push((container.name.as_str(), false));
    }
    runs
}

/// The API server worked, and passed on that it could not reach the kubelet or that the kubelet has no such log.
/// That is common in clusters that are otherwise well, so it fails no command.
fn is_from_kubelet(failure: &Failure) -> bool {
    let Failure::Status { code, message, .. } = failure else {
        return false;
    };
    let signs = ["/containerLogs/", "no preferred addresses", "pods/log"];
    let is_passed_on = code.is_server_error() && signs.iter().any(|sign| message.contains(sign));
    is_passed_on || matches!(*code, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)
}

/// Joins two parts of a log. Each line begins with its time, so a line that both have is left out of the first.
fn followed_by(first: Vec<u8>, second: Vec<u8>) -> Vec<u8> {
    let next = second.split_inclusive(|byte| *byte == b'\n').next();
    let whole_lines = first
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    let mut text: Vec<u8> = whole_lines
        .take_while(|line| Some(*line) != next)
        .flatten()
        .copied()
        .collect();
    text.extend(second);
    text
}
