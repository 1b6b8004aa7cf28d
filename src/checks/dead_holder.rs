//! `dead-holder`: the holder is silent, and is gone, down or cannot be looked up.

use crate::checks::finding::{Finding, Group, Severity, Step, StepKind};
use crate::checks::pods::{self, PodsState, TIME_TO_TAKE};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, leftover, not_campaigning, steps};
use crate::error::{Hint, Subcommand};
use crate::facts::campaign::Standing;
use crate::facts::case::Case;
use crate::model::election::candidates::Candidate;
use crate::model::holder::HolderStatus;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::time::{MINUTE, age};
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::phrases::pod_state;

pub static CHECK: Check = Check {
    name: "dead-holder",
    needs: &[Need::Pods, Need::Nodes, Need::States],
    stands_in_for: &[],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "Stale, or silent for two minutes, with a holder that is gone, down or unknown; or a fence that nobody renews. An error if a Pod waits for it. Info for a leftover: its workload is gone or has finished, or it is a day old",
        first_step: "`release`; for a leftover, `prune`",
    },
};

/// A new Pod that must wait out a longer duration than this is an outage, and no ordinary handover.
pub const LONGEST_HANDOVER: i64 = 3 * MINUTE;
/// A fence is renewed every second, and a request that hangs is given up within this time.
const ABANDONED_FENCE: i64 = 20;

/// The order of the cases is the policy.
fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    if case.state() == State::Fenced {
        return abandoned_fence(case);
    }
    if !case.is_silent() || not_campaigning::applies(case) {
        return None;
    }
    let status = case.judged.holder_status().unwrap_or(HolderStatus::Unknown);
    let mut others = case.election.live();
    others.retain(|candidate| !candidate.has_identity);
    let blocked = blocked_pod(case, &others);
    // A long duration is not a fault. A dump cannot show that a Pod is gone, but it can show the next one failing.
    let is_unplaced = matches!(status, HolderStatus::Unknown | HolderStatus::Forbidden);
    if is_unplaced && !case.is_stale() && blocked.is_none_or(|pod| pod.trouble.is_none()) {
        return held_by_nobody(scene, case, &others);
    }
    let workload = case.election.workload.as_ref();
    if let Some(workload) = workload.filter(|it| it.wanted == Some(0) && !it.is_guess) {
        let text = format!("{} is scaled to zero, so nothing renews these", workload.id);
        let step =
            StepKind::Nothing.step("nothing, unless it should run: its workload is scaled to zero");
        return Some(
            Finding::listing(vec![case.key.clone()], Severity::Info, &text)
                .step(step)
                .in_group(text),
        );
    }
    if let Some(new) = leftover::replaced_by(scene.facts, case).filter(|_| case.is_stale()) {
        return Some(leftover::finding(
            scene,
            case,
            &format!("left over, as its workload now competes for {new}"),
        ));
    }
    if leftover::has_no_workload_left(scene, case) {
        return Some(leftover::finding(
            scene,
            case,
            "left over, as its holder has stopped for good and no workload was found that wants it",
        ));
    }
    let pods = PodsState::of(scene.facts, &case.election, case.now());
    if let Some((workload, pods)) = workload.zip(pods.as_ref())
        && (pods.is_refused() || pods::none_can_start(scene, case))
    {
        let message = format!(
            "{} has no leader, because {} {}",
            case.key,
            pods::named(workload),
            pods.words()
        );
        let finding = Finding::about(case, pods::severity(workload), message).step(pods.step());
        let release = steps::release(
            "a release will not cure that, but once a Pod runs it spares it the wait",
            case.key,
        );
        let finding = finding.steps(case.is_stale().then_some(release));
        return Some(
            finding
                .because(scene.cause(case))
                .in_group(Group::of_holder(case)),
        );
    }
    if let Some(pod) = successor(case, &others) {
        let watch = steps::watch(
            "a candidate should take it soon. To see that happen",
            case.key,
        );
        return Some(
            silent(case, Severity::Info, &waiting(pod))
                .step(watch)
                .in_group(Group::of_holder(case)),
        );
    }
    if let Some(pod) = blocked {
        let finding = silent(case, Severity::Error, &waiting(pod));
        return Some(releasable(scene, case, finding, Vec::new()));
    }
    if let Some((workload, pods)) = workload.zip(pods).filter(|(_, it)| it.lacks_pods()) {
        let more = format!("; {} {}", pods::named(workload), pods.words());
        let finding = silent(case, Severity::Warning, &more).step(pods.step());
        return Some(releasable(scene, case, finding, Vec::new()));
    }
    let own_pod_is_failing = case
        .judged
        .pod()
        .is_some_and(|pod| !pod.finished && pod.trouble.is_some());
    let is_wanted =
        has_older_standby(case, &others) || scene.facts.inventory.campaigns.contains_key(case.key);
    if case.is_long_dead() && !own_pod_is_failing && !is_wanted {
        return Some(leftover::finding(
            scene,
            case,
            "Stale for over a day, so probably left over",
        ));
    }
    let is_down = matches!(
        status,
        HolderStatus::NotReady | HolderStatus::Terminating | HolderStatus::NodeNotReady
    );
    // A working candidate takes an expired Lease by itself, so these may not take a free one either.
    let are_idle = case.is_stale() && others.iter().any(|it| it.status == HolderStatus::Running);
    let is_outage = (case.is_stale() && is_down) || (are_idle && is_wanted);
    let severity = if is_outage {
        Severity::Error
    } else {
        Severity::Warning
    };
    if are_idle && have_tried_in_vain(scene, case, &others) {
        let text = "its candidates have not taken it in all this time, so a release will not help; restart";
        let restart = steps::restart_candidates(text, &case.election);
        let finding = silent(case, severity, "").steps(restart);
        return Some(
            finding
                .because(scene.cause(case))
                .in_group(Group::of_holder(case)),
        );
    }
    let restart = steps::restart_candidates("if no Pod takes it then, restart", &case.election)
        .filter(|_| are_idle);
    Some(releasable(
        scene,
        case,
        silent(case, severity, ""),
        Vec::from_iter(restart),
    ))
}

/// The holder names nothing here, and every candidate's log shows that it waits. Any other might be the holder.
fn held_by_nobody(scene: &Scene, case: &Case, others: &[Candidate]) -> Option<Finding> {
    let mut trying = scene.campaigns(case);
    trying.retain(|(_, it)| it.standing == Standing::Trying);
    let (candidate, _) = trying.first().filter(|_| trying.len() == others.len())?;
    // Only the user can know that a short fence is safe, so the command has none.
    let text = "take it from its holder. If you know that no process is that holder, as after an edit by hand, add --fence-for=30s";
    let finding = silent(case, Severity::Warning, &waiting(candidate.pod));
    Some(finding.step(steps::force_release(text, case.key)))
}

/// Whether every candidate has tried for so long that it would have taken the expired Lease, unless it is hung.
fn have_tried_in_vain(scene: &Scene, case: &Case, others: &[Candidate]) -> bool {
    let duration = case.judged.verdict.duration.unwrap_or(0);
    let long_ago = case.now().plus(-LONGEST_HANDOVER - duration);
    let mut tried = scene.campaigns(case);
    tried.retain(|(_, it)| it.since.is_some_and(|since| since < long_ago));
    case.last_write() < Some(long_ago) && tried.len() == others.len()
}

/// The verdict and the note about the holder, and then `more`.
pub fn silent(case: &Case, severity: Severity, more: &str) -> Finding {
    let note = advice::note(case.judged);
    let noted = note
        .as_ref()
        .map_or(String::new(), |note| format!("; {note}"));
    let message = format!(
        "{} {}{noted}{more}",
        case.key,
        advice::sentence(case.judged)
    );
    let mut finding = Finding::about(case, severity, message);
    finding.beside_verdict =
        Some(note.unwrap_or("its holder has stopped renewing it".to_owned()) + more);
    finding
}

fn waiting(pod: &Pod) -> String {
    let reason = pods::quoted(pod.held_up_by.as_deref());
    format!(
        "; Pod {} ({}{reason}) is waiting for it",
        pod.key.name,
        pod_state(pod)
    )
}

/// Adds the steps that free the Lease, and then `later`. One command frees all the Stale Leases of one holder.
fn releasable(scene: &Scene, case: &Case, finding: Finding, later: Vec<Step>) -> Finding {
    let finding = finding
        .steps(release(case))
        .steps(later)
        .because(scene.cause(case));
    if !case.is_stale() {
        return finding;
    }
    let holder = format!("--holder={}", case.process().1);
    let release_all = Hint::plugin(
        "release all that it held",
        Subcommand::Release,
        ["--stale", &holder, "-n", &case.key.namespace],
    );
    let for_all = |step: &Step| match step.kind {
        StepKind::Release => StepKind::Release.step(release_all.clone()),
        _ => step.clone(),
    };
    let steps = Some(finding.steps.iter().map(for_all).collect());
    finding.in_group(Group {
        steps,
        ..Group::of_holder(case)
    })
}

fn release(case: &Case) -> Vec<Step> {
    let release = |text| steps::release(text, case.key);
    if case.judged.lease.is_fence() {
        return vec![release("finish the release")];
    }
    match case.judged.holder_status() {
        Some(HolderStatus::NotFound) if case.is_stale() => {
            vec![release("its holder's Pod is gone, so release it")]
        }
        Some(HolderStatus::NotFound) => vec![release(
            "its holder is silent and has no Pod here; release it, which first makes sure that the holder has stopped",
        )],
        // A plain release refuses a Lease that has not expired, unless its Pod is not found.
        _ if !case.is_stale() => vec![steps::force_release(
            "it has not expired, so take it from its holder",
            case.key,
        )],
        Some(HolderStatus::NotReady | HolderStatus::Terminating) => {
            let mut all = vec![release(
                "its Pod is down; release it so that a candidate need not wait",
            )];
            all.extend(
                case.judged
                    .pod()
                    .map(|pod| steps::log_of_exit("see why its Pod is down", pod)),
            );
            all
        }
        _ => vec![release(
            "release it, which first makes sure that the holder has stopped",
        )],
    }
}

fn abandoned_fence(case: &Case) -> Option<Finding> {
    let verdict = &case.judged.verdict;
    let silent = verdict.age().filter(|age| *age >= ABANDONED_FENCE)?;
    let message = format!(
        "{} has a fence that was last renewed {} ago, so the release that wrote it has stopped. Nobody can lead until it expires in {}",
        case.key,
        age(silent),
        age(verdict.remaining())
    );
    Some(
        Finding::about(case, Severity::Warning, message)
            .step(steps::release(
                "if the holder that it displaced has exited, this clears it now",
                case.key,
            ))
            .step(steps::watch(
                "otherwise wait until it expires, and see who takes it",
                case.key,
            )),
    )
}

/// The Pod that is about to take the Lease in an ordinary handover, as during a rolling update.
fn successor<'a>(case: &Case, others: &[Candidate<'a>]) -> Option<&'a Pod> {
    let verdict = &case.judged.verdict;
    let duration = verdict
        .duration
        .filter(|duration| *duration <= LONGEST_HANDOVER)?;
    // Each new process waits a whole duration from when it first reads the Lease.
    let before_the_wait = case.now().plus(-duration);
    let has_just_expired = verdict.overdue().unwrap_or(0) <= TIME_TO_TAKE;
    let is_about_to = |it: &&Candidate| {
        let is_scheduled = it.pod.node.is_some() || it.pod.held_up_by.is_none();
        (has_just_expired && it.status == HolderStatus::Running)
            || (is_scheduled && pods::is_starting(it.pod, before_the_wait))
    };
    others.iter().find(is_about_to).map(|it| it.pod)
}

/// A Pod that is failing, or too new to have waited out the duration. A liveness probe may be killing it meanwhile.
fn blocked_pod<'a>(case: &Case, others: &[Candidate<'a>]) -> Option<&'a Pod> {
    let is_still_waiting = |pod: &&Pod| {
        let last_start = pod
            .last_exit
            .as_ref()
            .and_then(|exit| exit.finished_at)
            .or(pod.started);
        last_start.is_some_and(|started| {
            Some(case.now().seconds_since(started)) < case.judged.verdict.duration
        })
    };
    let pods = || others.iter().map(|candidate| candidate.pod);
    pods()
        .find(|pod| pod.trouble.is_some())
        .or_else(|| pods().find(is_still_waiting))
}

/// Whether a Pod still runs that was there while the Lease was in use, and so is known to be a candidate.
fn has_older_standby(case: &Case, others: &[Candidate]) -> bool {
    let is_older = |pod: &Pod| pod.started.is_some() && pod.started < case.last_write();
    others
        .iter()
        .any(|it| it.status == HolderStatus::Running && is_older(it.pod))
}
