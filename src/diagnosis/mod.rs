//! `doctor`'s checks: pure rules over evidence that was gathered beforehand.

pub mod evidence;
mod flapping;
mod holders;
mod locks;
mod shared;
#[cfg(test)]
mod tests;

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::diagnosis::evidence::{Evidence, Observed};
use crate::error::Hint;
use crate::lease::holder::HolderStatus;
use crate::lease::record::Key;
use crate::lease::time::MINUTE;

const NAMES_IN_A_MESSAGE: usize = 5;

/// Causes come before their effects, which is the order of findings that are equally severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    ApiSlow,
    Webhook,
    MassStall,
    NotCampaigning,
    DeadHolder,
    Flapping,
    StuckLock,
    Heartbeat,
    ClockSkew,
    LegacyLock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

#[derive(Debug)]
pub struct Finding {
    pub check: Check,
    pub severity: Severity,
    pub leases: Vec<Key>,
    pub message: String,
    pub remedy: Hint,
}

/// A check that could not be made, or only in part.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub check: Check,
    pub reason: String,
}

/// Worst first.
pub fn diagnose(evidence: &Evidence) -> Vec<Finding> {
    let (mut findings, explained) = shared::causes(evidence);
    let unexplained: Vec<_> = evidence
        .leases
        .iter()
        .filter(|it| !explained.contains(&it.judged.lease.key))
        .collect();
    let flapping = flapping::check(&unexplained, evidence);
    // Between two crashes its Lease is Stale, and the kubelet waits up to five minutes.
    let is_between_crashes = |it: &Observed| {
        it.judged.holder_status() == Some(HolderStatus::NotReady)
            && it.judged.verdict.age() < Some(10 * MINUTE)
            && flapping
                .iter()
                .any(|finding| finding.leases.contains(&it.judged.lease.key))
    };
    let steady: Vec<&Observed> = unexplained
        .iter()
        .copied()
        .filter(|it| !is_between_crashes(it))
        .collect();
    findings.extend(holders::silent_elections(&steady, evidence));
    findings.extend(holders::heartbeats(&unexplained));
    findings.extend(flapping);
    findings.extend(holders::clocks(&unexplained, evidence));
    findings.extend(locks::stuck(&unexplained));
    findings.extend(locks::legacy(evidence));
    findings.sort_by_key(|finding| (finding.severity, finding.check));
    findings
}

/// The first few, and how many more there are.
fn some_of(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = items.len().saturating_sub(NAMES_IN_A_MESSAGE);
    let shown = items
        .take(NAMES_IN_A_MESSAGE)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    if more == 0 {
        shown
    } else {
        format!("{shown} and {more} more")
    }
}
