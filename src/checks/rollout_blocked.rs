//! `rollout-blocked`: the new Pod is Ready only once it leads, and the old Pod leads until the new one is Ready.

use crate::checks::finding::{Finding, Severity, Step, StepKind};
use crate::checks::scene::{Scene, current};
use crate::checks::{Check, Manual, pods, steps};
use crate::facts::campaign::Standing;
use crate::facts::case::Case;
use crate::model::need::Need;
use crate::model::pod::{Container, Pod};
use crate::model::time::{MINUTE, age};
use crate::model::verdict::{SKEW_TOLERANCE, State};
use crate::model::workload::WorkloadId;
use crate::output::advice;

pub static CHECK: Check = Check {
    name: "rollout-blocked",
    needs: &[Need::Pods, Need::Workloads, Need::Logs],
    stands_in_for: &[],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "A new Pod that runs and waits for the Lease, and is not Ready, while an old Pod leads: info after 10 s, a warning after a minute, and an error past the progress deadline",
        first_step: "Let a Deployment stop its old Pods first, or `failover --allow-no-standby`",
    },
};

/// These count from the new Pod's first probe.
const WORTH_A_MENTION: i64 = 10;
const STALLED: i64 = MINUTE;

fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    let old = case
        .judged
        .pod()
        .filter(|pod| pod.trouble.is_none() && !pod.terminating)?;
    let workload = old
        .workload
        .as_ref()
        .filter(|_| case.state() == State::Held)?;
    let live = case.election.live();
    let is_new = |pod: &&Pod| pod.revision() != old.revision() && pod.created >= old.created;
    let new = live
        .iter()
        .map(|it| it.pod)
        .filter(is_new)
        .max_by_key(|pod| pod.created)?;
    // A Pod of the new revision that is Ready without leading shows that its probe does not need the Lease.
    let is_ready_standby = |pod: &Pod| pod.revision() == new.revision() && pod.trouble.is_none();
    // A liveness or startup probe that needs the Lease kills the new Pod again and again.
    let is_killed = new.restarts > 0 && pods::was_stopped(new);
    let crashes = pods::is_in_crash_loop(new, case.now()) && !is_killed;
    if crashes || live.iter().any(|it| is_ready_standby(it.pod)) {
        return None;
    }
    let unready_for = if is_killed {
        case.now().seconds_since(new.started?)
    } else {
        new.containers
            .iter()
            .map(|it| probed_for(it, case))
            .min()??
    };
    let is_past_deadline = scene
        .facts
        .inventory
        .workload_object(workload)
        .is_some_and(|it| it.is_stalled);
    let campaign = scene
        .campaigns(case)
        .into_iter()
        .find(|(it, _)| it.pod.key == new.key);
    let is_waiting = campaign.as_ref().map(|(_, it)| {
        let has_tried = it.standing == Standing::Trying || (is_killed && it.since.is_some());
        has_tried && current(it).is_none()
    });
    // An old Pod that was Ready before it led makes the new one's wait less likely to be for the Lease.
    let was_ready_as_standby = case.election.standbys().next().is_some()
        || old
            .ready_since
            .zip(case.acquired())
            .is_some_and(|(ready, led)| led.seconds_since(ready) > SKEW_TOLERANCE);
    let severity = match is_waiting {
        Some(true) if is_past_deadline && !was_ready_as_standby => Severity::Error,
        Some(true) | None if is_past_deadline => Severity::Warning,
        Some(true) if unready_for > STALLED && !was_ready_as_standby => Severity::Warning,
        Some(true) if unready_for > WORTH_A_MENTION => Severity::Info,
        _ => return None,
    };
    let stalled = if severity == Severity::Info {
        "may have stalled"
    } else {
        "has stalled"
    };
    let waits = if is_waiting.is_some() {
        "waits for"
    } else {
        "may be waiting for"
    };
    let message = format!(
        "the rollout of {workload} {stalled}: its new Pod {} has not been Ready for {}, and {waits} {}, which its old Pod {} holds",
        new.key.name,
        age(unready_for.max(0)),
        case.key,
        old.key.name
    );
    Some(Finding::about(case, severity, message).steps(cure(case, workload)))
}

/// An evicted Pod is replaced by another of the old revision, which often wins the Lease. So a failover comes
/// second wherever the rollout itself can remove the old Pod.
fn cure(case: &Case, workload: &WorkloadId) -> Vec<Step> {
    let failover = |text| steps::replace(text, case.key);
    let Some(mut patch) = advice::let_old_pods_go(workload) else {
        return vec![
            failover("if the new Pod is Ready only when it leads, move the Lease to it"),
            steps::on_workload(
                "then let a standby pass the readiness probe",
                &["edit"],
                workload,
            )
            .into(),
        ];
    };
    patch.text = format!("if the new Pod is Ready only when it leads, {}", patch.text);
    vec![
        StepKind::Displace.step(patch),
        failover(
            "or move the Lease to it. Without the failover policy, the old Pod's replacement may win",
        ),
    ]
}

/// `None` unless the container runs.
fn probed_for(container: &Container, case: &Case) -> Option<i64> {
    Some(case.now().seconds_since(container.running_since()?) - container.probe_delay)
}
