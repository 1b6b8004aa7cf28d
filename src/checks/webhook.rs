//! `webhook`: an admission webhook stands between holders and their Leases.

use crate::checks::finding::{Finding, Severity};
use crate::checks::no_leader;
use crate::checks::scene::{Scene, keys};
use crate::checks::{
    Check, Manual, candidate_failing, dead_holder, flapping, heartbeat, mass_stall, node_lost,
    not_campaigning,
};
use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::{DryRun, Webhook};
use crate::facts::watch::probes::are_slow;
use crate::history::cause::kind::{Cause, CauseKind};
use crate::model::need::Need;
use crate::model::time::{Seconds, Time};

pub static CHECK: Check = Check {
    name: "webhook",
    needs: &[Need::Webhooks, Need::DryRuns],
    stands_in_for: &[
        &node_lost::CHECK,
        &candidate_failing::CHECK,
        &mass_stall::CHECK,
        &no_leader::CHECK,
        &flapping::CHECK,
        &not_campaigning::CHECK,
        &dead_holder::CHECK,
        &heartbeat::CHECK,
    ],
    run: |scene| {
        scene
            .facts
            .webhooks
            .iter()
            .filter(|_| !scene.all.is_empty())
            .map(|it| check(scene, it))
            .collect()
    },
    manual: Manual {
        finds: "An admission webhook that covers Lease updates: info. A warning if a dry-run write fails or takes over 2 s, or its Leases stall. An error once it blocks one",
        first_step: "Take Leases out of its rules",
    },
};

const SLOW_WRITE: Seconds = 2.0;

/// What a dry run or a candidate's log says of one webhook and one Lease.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    AtFault,
    Cleared,
    None,
}

fn check(scene: &Scene, webhook: &Webhook) -> Finding {
    let mut covered = scene.cases.clone();
    covered.retain(|case| !webhook.spared.contains(case.key));
    let last_accepted = covered
        .iter()
        .filter_map(|case| case.judged.verdict.renewal)
        .map(|it| it.time)
        .max();
    let can_block = webhook.fails_closed && !webhook.has_conditions;
    let mut blocked = Vec::new();
    let mut stalling = Vec::new();
    for case in &covered {
        let due = write_was_due(scene, case);
        match evidence(scene, webhook, case) {
            Evidence::AtFault if due.is_some() || scene.current_failure(case).is_some() => {
                blocked.push(*case)
            }
            // With nothing better to go by, a webhook that fails closed is down if no renewal has passed it since.
            Evidence::None if can_block && due.is_some() && due >= last_accepted => {
                blocked.push(*case)
            }
            Evidence::Cleared => {}
            _ if case.stopped().is_some() || !case.observed.watched.delays.is_empty() => {
                stalling.push(*case)
            }
            _ => {}
        }
    }
    // Once some are known to be blocked, one that stopped before them has a cause of its own.
    stalling.retain(|case| blocked.is_empty() || case.stopped().is_none());

    let dry_runs = covered
        .iter()
        .filter_map(|case| case.observed.asked.dry_run.as_ref());
    let bad_dry_run = dry_runs.clone().find(|it| is_bad(scene, webhook, it));
    let is_failing = bad_dry_run.is_some() || !blocked.is_empty();
    // A blocked Lease gets no finding of its own, so this one must be as severe as that would be.
    let severity = if !blocked.is_empty() {
        Severity::Error
    } else if is_failing || !stalling.is_empty() {
        Severity::Warning
    } else {
        Severity::Info
    };
    let effect = if webhook.fails_closed {
        "no Lease that it covers can be renewed while it is down"
    } else {
        "it delays renewals while it is slow"
    };
    let which = if webhook.has_conditions {
        " that meet its matchConditions"
    } else {
        ""
    };
    let mut message = format!(
        "the admission webhook {} intercepts Lease updates{which}, so {effect}",
        webhook.name
    );
    let logged = blocked.iter().find_map(|case| scene.current_failure(case));
    // A webhook may let this user's write through, and deny the holder's.
    let is_accepted = |it: &&DryRun| logged.is_none() && matches!(it, DryRun::Accepted(_));
    message += &match bad_dry_run.or(dry_runs.clone().find(is_accepted)) {
        Some(DryRun::Accepted(took)) => format!(". A dry-run write took {took:.1}s"),
        Some(DryRun::TimedOut(limit)) => {
            format!(". A dry-run write got no answer within {limit:.0}s")
        }
        Some(DryRun::Denied(error)) => format!(". A dry-run write failed: {error}"),
        None => String::new(),
    };
    let leases = keys(blocked.iter().chain(&stalling));
    let finding = if leases.is_empty() {
        Finding::new(severity, message)
    } else {
        Finding::listing(leases, severity, message + ". Stalling now")
    };
    let text = match severity {
        Severity::Info => "take leases out of its rules",
        _ if bad_dry_run.is_some() || logged.is_some() => {
            "repair it or take leases out of its rules, and then restart what stays Stale"
        }
        _ => {
            "check that it is up (if it is, restart what stays Stale), and take leases out of its rules"
        }
    };
    finding
        .explaining(keys(&blocked))
        .because(logged.filter(|_| !matches!(bad_dry_run, Some(DryRun::Denied(_)))))
        .step(Hint::kubectl(text, ["edit", &webhook.configuration]))
}

fn evidence(scene: &Scene, webhook: &Webhook, case: &Case) -> Evidence {
    match scene.current_failure(case).map(|it| it.cause) {
        Some(Cause::Webhook(Some(name))) if name == webhook.name => return Evidence::AtFault,
        // A webhook that is slow and fails open shows only as a timeout.
        Some(cause) if cause.kind() != CauseKind::Timeout => return Evidence::Cleared,
        _ => {}
    }
    match &case.observed.asked.dry_run {
        Some(dry_run) if is_bad(scene, webhook, dry_run) => Evidence::AtFault,
        Some(_) => Evidence::Cleared,
        None => Evidence::None,
    }
}

fn is_bad(scene: &Scene, webhook: &Webhook, dry_run: &DryRun) -> bool {
    match dry_run {
        DryRun::Denied(error) => error.contains(&format!("\"{}\"", webhook.name)),
        DryRun::Accepted(took) | DryRun::TimedOut(took) => {
            *took > SLOW_WRITE && !are_slow(&scene.facts.reads)
        }
    }
}

/// The time by which a running process should have written the Lease, if none has.
fn write_was_due(scene: &Scene, case: &Case) -> Option<Time> {
    match case.stopped() {
        Some(last_renewal) => Some(last_renewal.plus(case.judged.verdict.duration?)),
        None => no_leader::idle_since(scene.facts, case),
    }
}
