//! Snapshots as Prometheus metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeMetric, MetricEncoder, prometheus_text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::output::escape::escape;

pub use prometheus_text::CONTENT_TYPE;

/// These are counted even when there are none, so that a query has a series to work on.
const HEARTBEAT_STATES: [State; 3] = [State::Held, State::Stale, State::Unknown];

/// The default is a cluster of which nothing is known.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub is_current: bool,
    /// Without the heartbeats that are only counted.
    pub leases: Vec<LeaseSample>,
    pub heartbeats: BTreeMap<State, u64>,
    pub findings: Findings,
}

#[derive(Debug)]
pub struct LeaseSample {
    pub key: Key,
    pub kind: Type,
    pub state: State,
    pub renewal_age: Option<i64>,
    /// A heartbeat has none.
    pub holder_changes: Option<u64>,
}

/// What a diagnosis found, without its evidence.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Each has its check, its severity and its Lease. A finding that is about no particular Lease has no key.
    pub found: BTreeSet<(&'static str, &'static str, Option<Key>)>,
    pub skipped: BTreeSet<&'static str>,
    pub elections: Vec<ElectionSample>,
}

/// What `risks` says of one election. What is not known has no series.
#[derive(Clone, Debug)]
pub struct ElectionSample {
    pub key: Key,
    /// In whole seconds, with the source of its least certain timing.
    pub survives: Option<(u64, &'static str)>,
    pub standbys: Option<usize>,
}

/// Each snapshot comes with its context, if the command runs over many.
pub fn page(snapshots: Vec<(Option<Arc<str>>, Snapshot)>) -> String {
    let mut registry = Registry::with_prefix("kubectl_lease");
    registry.register_collector(Box::new(Snapshots(snapshots)));
    let mut page = String::new();
    prometheus_text::encode(&mut page, &registry).expect("writing to a String cannot fail");
    page
}

#[derive(Debug)]
struct Snapshots(Vec<(Option<Arc<str>>, Snapshot)>);

struct Metric {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    write: fn(&Snapshot, &mut Series) -> fmt::Result,
}

const METRICS: [Metric; 9] = [
    Metric {
        name: "up",
        help: "1 while the view of the cluster's Leases is known to be current.",
        kind: MetricType::Gauge,
        write: |snapshot, series| series.add(&[], snapshot.is_current.into()),
    },
    Metric {
        name: "state",
        help: "1 for the present state of each Lease, except healthy heartbeats.",
        kind: MetricType::Gauge,
        write: states,
    },
    Metric {
        name: "renewal_age_seconds",
        help: "Time since the holder last renewed the Lease, corrected for a wrong clock.",
        kind: MetricType::Gauge,
        write: renewal_ages,
    },
    Metric {
        name: "holder_changes",
        help: "How often another holder has taken the Lease.",
        kind: MetricType::Counter,
        write: holder_changes,
    },
    Metric {
        name: "finding",
        help: "1 for each Lease in each of doctor's findings.",
        kind: MetricType::Gauge,
        write: findings,
    },
    Metric {
        name: "check_skipped",
        help: "1 for each of doctor's checks that could not be made, or only in part.",
        kind: MetricType::Gauge,
        write: skipped_checks,
    },
    Metric {
        name: "survives_outage_seconds",
        help: "The longest outage of the API server that the leader is sure to survive, if its timings are right.",
        kind: MetricType::Gauge,
        write: survivals,
    },
    Metric {
        name: "standbys",
        help: "How many Ready candidates an election has beside its leader.",
        kind: MetricType::Gauge,
        write: standbys,
    },
    Metric {
        name: "heartbeats",
        help: "How many heartbeat Leases are in each state.",
        kind: MetricType::Gauge,
        write: heartbeats,
    },
];

impl Collector for Snapshots {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for metric in METRICS {
            let mut series = Series {
                encoder: encoder.encode_descriptor(metric.name, metric.help, None, metric.kind)?,
                is_counter: matches!(metric.kind, MetricType::Counter),
                context: None,
            };
            for (context, snapshot) in &self.0 {
                series.context = context.as_deref().map(|name| escape(name).into_owned());
                (metric.write)(snapshot, &mut series)?;
            }
        }
        Ok(())
    }
}

/// The series of one metric in one context.
struct Series<'a> {
    encoder: MetricEncoder<'a>,
    is_counter: bool,
    context: Option<String>,
}

impl Series<'_> {
    fn add(&mut self, labels: &[(&str, &str)], value: u64) -> fmt::Result {
        let context = self.context.as_deref().map(|name| ("context", name));
        let labels: Vec<_> = context.into_iter().chain(labels.iter().copied()).collect();
        if labels.is_empty() {
            return self.encoder.encode_gauge(&value);
        }
        let mut encoder = self.encoder.encode_family(&labels)?;
        if self.is_counter {
            ConstCounter::new(value).encode(encoder)
        } else {
            encoder.encode_gauge(&value)
        }
    }
}

fn names(key: &Key) -> [(&str, &str); 2] {
    [("namespace", &key.namespace), ("lease", &key.name)]
}

fn states(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for sample in &snapshot.leases {
        let [namespace, lease] = names(&sample.key);
        let kind = ("type", sample.kind.into());
        let state = ("state", sample.state.into());
        series.add(&[namespace, lease, kind, state], 1)?;
    }
    Ok(())
}

fn renewal_ages(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for sample in &snapshot.leases {
        if let Some(age) = sample.renewal_age {
            series.add(&names(&sample.key), age.unsigned_abs())?;
        }
    }
    Ok(())
}

fn holder_changes(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for sample in &snapshot.leases {
        if let Some(changes) = sample.holder_changes {
            series.add(&names(&sample.key), changes)?;
        }
    }
    Ok(())
}

fn findings(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for (check, severity, key) in &snapshot.findings.found {
        let mut labels = vec![("check", *check), ("severity", *severity)];
        labels.extend(key.iter().flat_map(names));
        series.add(&labels, 1)?;
    }
    Ok(())
}

fn skipped_checks(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for check in &snapshot.findings.skipped {
        series.add(&[("check", *check)], 1)?;
    }
    Ok(())
}

fn survivals(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for election in &snapshot.findings.elections {
        if let Some((seconds, source)) = election.survives {
            let [namespace, lease] = names(&election.key);
            series.add(&[namespace, lease, ("source", source)], seconds)?;
        }
    }
    Ok(())
}

fn standbys(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    for election in &snapshot.findings.elections {
        if let Some(standbys) = election.standbys {
            series.add(&names(&election.key), standbys as u64)?;
        }
    }
    Ok(())
}

fn heartbeats(snapshot: &Snapshot, series: &mut Series) -> fmt::Result {
    let mut counts = snapshot.heartbeats.clone();
    if snapshot.is_current {
        for state in HEARTBEAT_STATES {
            counts.entry(state).or_default();
        }
    }
    for (state, count) in counts {
        series.add(&[("state", state.into())], count)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(snapshots: Vec<(Option<Arc<str>>, Snapshot)>) -> Vec<String> {
        let page = page(snapshots);
        let lines = page.lines().filter(|line| !line.starts_with('#'));
        lines.map(str::to_owned).collect()
    }

    #[test]
    fn a_cluster_that_was_never_seen_has_no_counts() {
        assert_eq!(
            samples(vec![(None, Snapshot::default())]),
            ["kubectl_lease_up 0"]
        );
    }

    #[test]
    fn a_contexts_name_cannot_break_out_of_its_label() {
        let context = Some("a\"} 1\nb\x1b".into());
        assert_eq!(
            samples(vec![(context, Snapshot::default())]),
            [r#"kubectl_lease_up{context="a\"} 1\\nb\\u{1b}"} 0"#]
        );
    }
}
