//! `webhook`: an admission webhook stands between holders and their Leases.

use crate::diagnosis::checks::{leaderless, stall};
use crate::diagnosis::evidence::{Evidence, Observed, Webhook};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;
use crate::model::record::Key;
use crate::model::time::Time;
use crate::model::verdict::State;

pub fn check(webhook: &Webhook, evidence: &Evidence) -> Finding {
    let blocked = blocked_by(webhook, evidence);
    let stalling: Vec<Key> = covered(webhook, evidence)
        .filter(|observed| {
            // Once some are known to be blocked, one that stopped before them has a cause of its own.
            (blocked.is_empty() && stall::stopped(observed).is_some())
                || !observed.delays.is_empty()
                || blocked.contains(&observed.judged.lease.key)
        })
        .map(Observed::key)
        .collect();
    // A blocked Lease gets no finding of its own, so this one must be as severe as that would be.
    let severity = if !blocked.is_empty() {
        Severity::Error
    } else if !stalling.is_empty() {
        Severity::Warning
    } else {
        Severity::Info
    };
    Finding {
        severity,
        remedies: vec![Remedy::FixWebhook {
            configuration: webhook.configuration.clone(),
            is_stalling: !stalling.is_empty(),
        }],
        leases: stalling,
        problem: Problem::Webhook {
            name: webhook.name.clone(),
            fails_closed: webhook.fails_closed,
        },
        cause: None,
    }
}

/// The Leases that went unwritten behind a webhook that fails closed, unless a later renewal shows that it is up.
pub fn blocked_by(webhook: &Webhook, evidence: &Evidence) -> Vec<Key> {
    if !webhook.fails_closed {
        return Vec::new();
    }
    let last_accepted = covered(webhook, evidence)
        .filter_map(|observed| observed.judged.verdict.renewal)
        .map(|renewal| renewal.time)
        .max();
    covered(webhook, evidence)
        .filter(|observed| {
            write_was_due(observed, evidence).is_some_and(|due| Some(due) >= last_accepted)
        })
        .map(Observed::key)
        .collect()
}

/// The time by which a running process should have written the Lease, if none has.
pub fn write_was_due(observed: &Observed, evidence: &Evidence) -> Option<Time> {
    match stall::stopped(observed) {
        Some(last_renewal) => Some(last_renewal.plus(observed.judged.verdict.duration?)),
        None if observed.judged.verdict.state == State::Free => {
            leaderless::idle_since(observed, &evidence.election(observed))
        }
        None => None,
    }
}

fn covered<'a>(webhook: &Webhook, evidence: &'a Evidence) -> impl Iterator<Item = &'a Observed> {
    evidence
        .leases
        .iter()
        .filter(|observed| !webhook.spared.contains(&observed.judged.lease.key))
}
