//! `api-slow`: the API server or etcd answers slowly, or not at all.

use crate::diagnosis::checks::stall;
use crate::diagnosis::evidence::{Evidence, Observed, Probe};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{ApiSlow, ApiSymptom, Problem};
use crate::diagnosis::remedy::Remedy;
use crate::model::record::Key;
use crate::model::time::MINUTE;
use crate::model::time::Seconds;
use crate::model::verdict::State;

pub const SLOW_READ: Seconds = 0.5;
/// A busy machine does not make a read this slow.
const STALLED_READ: Seconds = 3.0;
const MARGINS_SHOWN: usize = 5;

pub fn is_slow(probes: &[Probe]) -> bool {
    let slow = probes
        .iter()
        .filter(|probe| probe.took > SLOW_READ || probe.failure.is_some())
        .count();
    let a_third_are_slow = slow >= 2 && 3 * slow >= probes.len();
    let all_are_slow = slow > 0 && slow == probes.len();
    a_third_are_slow || all_are_slow || slowest(probes) > STALLED_READ
}

pub fn check(evidence: &Evidence) -> Option<Finding> {
    let reads = &evidence.reads;
    // One slow read counts if many renewals were late too.
    let stalled_once =
        slowest(reads) > SLOW_READ && stall::together(evidence, stall::delayed).is_some();
    if !(is_slow(reads) || stalled_once || evidence.list_failure.is_some()) {
        return None;
    }
    let symptom = symptom(evidence);
    let expired = expired(evidence);
    let margins = least_margins(evidence);
    let version_is_quick = !evidence.versions.is_empty() && !is_slow(&evidence.versions);
    let is_outage = matches!(symptom, ApiSymptom::FailedReads { .. }) || !expired.is_empty();
    let mut leases = expired.clone();
    leases.extend(margins.iter().map(|(key, _)| key.clone()));
    Some(Finding {
        severity: if is_outage {
            Severity::Error
        } else {
            Severity::Warning
        },
        leases,
        remedies: vec![if version_is_quick {
            Remedy::CheckEtcd
        } else {
            Remedy::CheckApiServer
        }],
        problem: Problem::ApiSlow(ApiSlow {
            symptom,
            quick_version: version_is_quick.then(|| slowest(&evidence.versions)),
            expired,
            margins,
        }),
        cause: None,
    })
}

/// The Leases that a slow API server accounts for. One that stopped alone and a while ago has its own problem.
pub fn expired(evidence: &Evidence) -> Vec<Key> {
    if let Some(group) = stall::together(evidence, stall::stopped) {
        return group.leases;
    }
    evidence
        .leases
        .iter()
        .filter(|observed| {
            stall::stopped(observed).is_some() && observed.judged.verdict.age() < Some(5 * MINUTE)
        })
        .map(Observed::key)
        .collect()
}

fn slowest(probes: &[Probe]) -> Seconds {
    probes
        .iter()
        .map(|probe| probe.took)
        .fold(0.0, Seconds::max)
}

fn symptom(evidence: &Evidence) -> ApiSymptom {
    let reads = &evidence.reads;
    let failures: Vec<&String> = reads
        .iter()
        .filter_map(|probe| probe.failure.as_ref())
        .collect();
    if let Some(last) = failures.last() {
        return ApiSymptom::FailedReads {
            failed: failures.len(),
            of: reads.len(),
            last_failure: last.to_string(),
        };
    }
    if let Some(failure) = &evidence.list_failure {
        return ApiSymptom::NoList {
            failure: failure.clone(),
        };
    }
    ApiSymptom::SlowReads {
        slow: reads.iter().filter(|probe| probe.took > SLOW_READ).count(),
        of: reads.len(),
        slowest: slowest(reads),
    }
}

fn least_margins(evidence: &Evidence) -> Vec<(Key, i64)> {
    let mut margins: Vec<(Key, i64)> = evidence
        .leases
        .iter()
        .filter_map(|observed| Some((observed.key(), margin(observed)?)))
        .collect();
    margins.sort_by_key(|(_, margin)| *margin);
    margins.truncate(MARGINS_SHOWN);
    margins
}

/// How many seconds a Lease that is still held was from expiring, at its closest.
fn margin(observed: &Observed) -> Option<i64> {
    let verdict = &observed.judged.verdict;
    if !matches!(verdict.state, State::Held | State::Unknown) {
        return None;
    }
    let longest_gap = observed.longest_gap.unwrap_or(0.0).ceil() as i64;
    Some(verdict.duration? - verdict.age()?.max(longest_gap))
}
