//! `not-campaigning`: a Lease is Stale, although its holder's Pod or Node runs.

use crate::checks::finding::{Finding, Group, Severity, StepKind};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, api_slow, dead_holder, mass_stall, pods, steps};
use crate::error::{Hint, Subcommand};
use crate::facts::campaign::Standing;
use crate::facts::case::Case;
use crate::model::clue::Clue;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::time::age;
use crate::model::timings::Timing;
use crate::model::timings::reading::Basis;
use crate::model::verdict::State;

pub static CHECK: Check = Check {
    name: "not-campaigning",
    needs: &[Need::Pods, Need::States],
    stands_in_for: &[],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "Stale while its Pod or Node runs, and no request is known to fail. Only a warning if its container has restarted since, or if it is minutes late and has not yet expired",
        first_step: "Restart it; a release will not help. After a restart, wait; with a long duration, `release --force`",
    },
};

pub fn applies(case: &Case) -> bool {
    matches!(
        case.judged.holder_status(),
        Some(HolderStatus::Running | HolderStatus::NodeReady)
    )
}

fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    if !applies(case) {
        return None;
    }
    if !case.is_stale() {
        return started_again(scene, case).or_else(|| late(scene, case));
    }
    if case.is_long_dead() && names_only_a_node(case.judged) {
        return Some(left_on_a_node(case));
    }
    let campaign = scene
        .campaigns(case)
        .into_iter()
        .find(|(it, _)| it.has_identity);
    let finding = if has_just_restarted(case.judged) {
        if [&mass_stall::CHECK, &api_slow::CHECK]
            .iter()
            .any(|it| scene.is_explained_by(it, case.key))
        {
            return None;
        }
        let text = "its container has just restarted and must wait one lease duration, so do not restart it again. To see it lead";
        dead_holder::silent(case, Severity::Warning, "").step(steps::watch(text, case.key))
    } else {
        // Only a log that was read can show that there is no attempt.
        let seen = match campaign.map(|(_, it)| it.standing) {
            Some(Standing::NotTrying) => "it runs but is no longer trying to become leader",
            Some(Standing::Leading) => {
                "it runs, and its log says that it leads, so it is probably hung"
            }
            Some(Standing::Trying) => {
                "it runs, and its log shows an attempt but no error that goes on, so it may be hung"
            }
            None => {
                "it runs but does not renew, and its log was not read: it may be hung, or may have given up"
            }
        };
        let text = format!("{seen}. A release will not help; restart it");
        dead_holder::silent(case, Severity::Error, "").step(steps::restart_holder(&text, case))
    };
    Some(
        finding
            .because(scene.cause(case))
            .in_group(Group::of_holder(case)),
    )
}

/// A new process in the holder's Pod has a new identity, so it waits out a long duration like any other candidate.
fn started_again(scene: &Scene, case: &Case) -> Option<Finding> {
    let started = pods::running_since(case.judged.pod()?)?;
    let is_long = case.judged.verdict.duration? > dead_holder::LONGEST_HANDOVER;
    if !is_long || !case.is_silent() || started <= case.last_write()? {
        return None;
    }
    // Only the user can know that a short fence is safe, so the command has none.
    let text = "a new process waits a whole lease duration, so do not restart it again. \
        To spare it the wait, take the Lease from the old one. If you know that it has stopped, add --fence-for=30s";
    let more = "; its container has been started again since";
    let finding = dead_holder::silent(case, Severity::Warning, more);
    Some(
        finding
            .step(steps::force_release(text, case.key))
            .because(scene.cause(case)),
    )
}

/// A long duration hides a leader that stopped minutes ago.
fn late(scene: &Scene, case: &Case) -> Option<Finding> {
    let verdict = &case.judged.verdict;
    let silent = verdict
        .age()
        .filter(|_| case.state() == State::Held && case.is_silent())?;
    let reading = case.reading(&scene.facts.inventory, &scene.facts.config_maps);
    // With no retry period to go by: no elector leaves a renewal to the last third of its duration.
    let overdue = match reading.basis(Timing::RetryPeriod) {
        Basis::Assumed => verdict.duration? * 2 / 3,
        _ => 3 * reading.timings.retry.as_secs() as i64,
    };
    if silent <= overdue || has_just_restarted(case.judged) {
        return None;
    }
    let more = format!("; a renewal was due within {}", age(overdue.max(1)));
    let text = "it runs but has stopped renewing, so it may be hung. If so, restart it";
    let finding = dead_holder::silent(case, Severity::Warning, &more);
    Some(
        finding
            .step(steps::restart_holder(text, case))
            .because(scene.cause(case)),
    )
}

fn left_on_a_node(case: &Case) -> Finding {
    let text = "if one should have a leader, restart its controller. To see them";
    let list = |scope: &[&str]| {
        let words = scope.iter().copied().chain(["--older-than=24h"]);
        StepKind::Nothing.step(Hint::plugin(text, Subcommand::Stale, words))
    };
    Finding::listing(
        vec![case.key.clone()],
        Severity::Info,
        "Stale for over a day, so probably left over",
    )
    .step(list(&["-n", &case.key.namespace]))
    .in_group(case.key.namespace.as_str())
}

/// A new process waits a whole duration from its start, and another restart only begins that wait again.
fn has_just_restarted(judged: &Judged) -> bool {
    let verdict = &judged.verdict;
    let exited = judged
        .pod()
        .and_then(|pod| pod.last_exit.as_ref()?.finished_at);
    let (Some(exited), Some(renewal), Some(duration)) = (exited, verdict.renewal, verdict.duration)
    else {
        return false;
    };
    exited >= renewal.time && verdict.observed.seconds_since(exited) < 2 * duration
}

/// A Node outlives the controllers that once ran on it, so its being Ready says little.
fn names_only_a_node(judged: &Judged) -> bool {
    match (judged.pod(), Clue::of(judged)) {
        (Some(pod), Some(clue)) => pod.host_name().is_none() && pod.key.name != clue.name,
        (Some(_), None) => false,
        (None, _) => true,
    }
}
