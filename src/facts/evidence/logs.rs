//! Reads the logs of suspect Pods, for the line that gives a finding's cause.

use std::collections::HashSet;
use std::time::Duration;

use crate::diagnosis::causes::{explain, suspects};
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::Finding;
use crate::facts::Source;
use crate::facts::pod_logs::{self, LogGap, LogLimits};
use crate::history::timeline::present_cause;
use crate::model::pod::Pod;

const LIMITS: LogLimits = LogLimits {
    time: Duration::from_secs(3),
    ..LogLimits::RECENT
};

/// The worst findings should come first, since their logs are read first. Gives what could not be read.
pub async fn add_causes(
    source: &Source,
    evidence: &Evidence,
    findings: Vec<&mut Finding>,
) -> Vec<LogGap> {
    let suspects: Vec<_> = findings
        .iter()
        .map(|finding| suspects(finding, evidence))
        .collect();
    let mut pods: Vec<&Pod> = suspects
        .iter()
        .flatten()
        .flat_map(|(_, pods)| pods)
        .copied()
        .collect();
    let mut seen = HashSet::new();
    pods.retain(|pod| seen.insert(&pod.key));
    let logs = pod_logs::read(source, &pods, LIMITS, &|_| ()).await;
    for (finding, leases) in findings.into_iter().zip(&suspects) {
        let explanations = leases.iter().filter_map(|(lease, pods)| {
            present_cause(lease, pods.iter().flat_map(|pod| logs.of(&pod.key)))
        });
        explain(finding, explanations);
    }
    logs.gaps
}
