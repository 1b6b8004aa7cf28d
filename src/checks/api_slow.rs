//! `api-slow`: the API server or etcd answers slowly, or not at all.

use crate::checks::finding::{Finding, Severity};
use crate::checks::scene::{Scene, keys};
use crate::checks::{
    Check, Manual, candidate_failing, dead_holder, heartbeat, mass_stall, node_lost,
    not_campaigning,
};
use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::{Facts, Probe};
use crate::facts::watch::probes::{SLOW_READ, are_slow, slowest};
use crate::history::cause::kind::CauseKind;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::time::{MINUTE, age};
use crate::model::verdict::State;
use crate::output::phrases::some_of;

pub static CHECK: Check = Check {
    name: "api-slow",
    needs: &[Need::ApiTimes],
    stands_in_for: &[
        &node_lost::CHECK,
        &candidate_failing::CHECK,
        &mass_stall::CHECK,
        &not_campaigning::CHECK,
        &dead_holder::CHECK,
        &heartbeat::CHECK,
    ],
    run: |scene| Vec::from_iter(check(scene)),
    manual: Manual {
        finds: "Consistent Lease reads, one a second, of which a third take over 500 ms or fail, or one takes over 3 s. It names etcd if they are slow and `/version` is not",
        first_step: "Check etcd or the API server",
    },
};

const MARGINS_SHOWN: usize = 5;
const TOO_MANY_REQUESTS: u16 = 429;

fn check(scene: &Scene) -> Option<Finding> {
    let facts = scene.facts;
    let delayed = || mass_stall::together(&scene.cases, mass_stall::delayed).is_some();
    // One slow read counts if many renewals were late too.
    let stalled_once = slowest(&facts.reads) > SLOW_READ && delayed();
    if !(are_slow(&facts.reads) || stalled_once || facts.gap(Need::Leases).is_some()) {
        return None;
    }
    let (mut message, step) = what_was_seen(facts);
    let expired = expired(scene);
    if !expired.is_empty() {
        message += &format!(". Expired: {}", some_of(&expired));
    }
    let mut margins: Vec<(i64, &Key)> = scene
        .cases
        .iter()
        .filter_map(|it| Some((margin(it)?, it.key)))
        .collect();
    margins.sort();
    margins.truncate(MARGINS_SHOWN);
    if !margins.is_empty() {
        let closest = margins
            .iter()
            .map(|(margin, key)| format!("{key} ({})", age(*margin)));
        message += &format!(". Closest to expiring: {}", some_of(closest));
    }
    let is_outage = facts.reads.iter().any(|it| it.failure.is_some()) || !expired.is_empty();
    let severity = if is_outage {
        Severity::Error
    } else {
        Severity::Warning
    };
    let mut leases = expired.clone();
    leases.extend(margins.into_iter().map(|(_, key)| key.clone()));
    let mut explained = expired;
    if let Some((_, stall)) = mass_stall::largest(&scene.cases) {
        explained.extend(keys(
            stall
                .cases
                .iter()
                .filter(|case| !has_own_cause(scene, case)),
        ));
    }
    Some(
        Finding::new(severity, message)
            .with_leases(leases)
            .explaining(explained)
            .step(step),
    )
}

/// Only a delay says where the fault is. An error that comes at once is quoted, and no more.
fn what_was_seen(facts: &Facts) -> (String, Hint) {
    let reads = &facts.reads;
    let failed: Vec<&Probe> = reads.iter().filter(|it| it.failure.is_some()).collect();
    let slow = reads.iter().filter(|it| it.took > SLOW_READ).count();
    let last_failure = failed.last().and_then(|it| it.failure.as_ref());
    let seen = match (last_failure, facts.gap(Need::Leases)) {
        (Some(failure), _) => format!(
            "{} of {} consistent Lease reads failed ({failure})",
            failed.len(),
            reads.len()
        ),
        (None, Some(gap)) => format!("no list of Leases was completed ({})", gap.briefly()),
        (None, None) => format!(
            "{slow} of {} consistent Lease reads took over {:.0} ms, the slowest {:.1}s",
            reads.len(),
            1000.0 * SLOW_READ,
            slowest(reads)
        ),
    };
    if failed
        .last()
        .is_some_and(|it| it.status == Some(TOO_MANY_REQUESTS))
    {
        let text = "the API server is turning requests away; see which priority level is full, and find the client that fills it";
        return (
            seen,
            Hint::kubectl(
                text,
                [
                    "get",
                    "--raw",
                    "/debug/api_priority_and_fairness/dump_priority_levels",
                ],
            ),
        );
    }
    let readyz = |text| Hint::kubectl(text, ["get", "--raw", "/readyz?verbose"]);
    if slow == 0 || facts.versions.is_empty() {
        return (
            seen,
            readyz(
                "see which of the API server's own checks fail, and look at any gateway before it",
            ),
        );
    }
    if are_slow(&facts.versions) || 2.0 * slowest(&facts.versions) > slowest(reads) {
        let message = format!(
            "{seen}, and /version is slow or fails too, so the fault is in the API server or on the way to it"
        );
        return (
            message,
            readyz("check the API server's load and the network"),
        );
    }
    let quickest = 1000.0 * slowest(&facts.versions);
    (
        format!("{seen}, while /version took at most {quickest:.0} ms, so the delay is in etcd"),
        Hint::kubectl(
            "check etcd's members and disk latency",
            ["get", "--raw", "/readyz/etcd"],
        ),
    )
}

/// The Leases that a slow API server accounts for. One that stopped alone and a while ago has its own problem.
fn expired(scene: &Scene) -> Vec<Key> {
    let mut cases = match mass_stall::together(&scene.cases, |case| case.stopped()) {
        Some(stall) => stall.cases,
        None => {
            let is_recent = |case: &&Case| {
                case.stopped().is_some() && case.judged.verdict.age() < Some(5 * MINUTE)
            };
            scene.cases.iter().copied().filter(is_recent).collect()
        }
    };
    cases.retain(|case| !has_own_cause(scene, case));
    keys(&cases)
}

/// Whether its candidates get an error that no slow server gives.
fn has_own_cause(scene: &Scene, case: &Case) -> bool {
    use CauseKind::{Datastore, Overloaded, Timeout};
    let failure = scene.current_failure(case);
    failure.is_some_and(|it| !matches!(it.cause.kind(), Datastore | Overloaded | Timeout))
}

/// How many seconds a Lease that is still held was from expiring, at its closest.
fn margin(case: &Case) -> Option<i64> {
    let verdict = &case.judged.verdict;
    if case.observed.is_context || !matches!(verdict.state, State::Held | State::Unknown) {
        return None;
    }
    let longest_gap = case.observed.watched.longest_gap.unwrap_or(0.0).ceil() as i64;
    Some(verdict.duration? - verdict.age()?.max(longest_gap))
}
