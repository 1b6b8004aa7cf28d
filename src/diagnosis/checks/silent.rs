//! Elections whose holder has stopped renewing: `not-campaigning` and `dead-holder`.

use crate::diagnosis::checks::leaderless::{self, TIME_TO_TAKE};
use crate::diagnosis::evidence::Observed;
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::{
    FenceReason, LogQuestion, NoAction, NodeQuestion, Process, ReleaseReason, Remedy,
    RestartReason, WatchReason,
};
use crate::model::clue::Clue;
use crate::model::election::candidates::{Candidate, Election};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::time::MINUTE;
use crate::model::verdict::State;

/// A new Pod that must wait out a longer duration than this is an outage, and no ordinary handover.
const LONGEST_HANDOVER: i64 = 3 * MINUTE;

pub fn check(observed: &Observed, election: &Election) -> Option<Finding> {
    let judged = &observed.judged;
    if !judged.is_suspect() || judged.verdict.state == State::Unknown {
        return None;
    }
    match judged.holder_status() {
        Some(HolderStatus::Running | HolderStatus::NodeReady) => not_renewing(observed),
        _ => dead_holder(observed, election),
    }
}

/// A new process waits a whole duration from its start, and another restart only begins that wait again.
pub fn has_just_restarted(judged: &Judged) -> bool {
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

fn not_renewing(observed: &Observed) -> Option<Finding> {
    let judged = &observed.judged;
    if !observed.is_stale() {
        return None;
    }
    if observed.is_long_dead() && names_only_a_node(judged) {
        return Some(observed.finding(
            Severity::Info,
            Problem::LeftOverOnNode,
            vec![Remedy::ListLeftovers],
        ));
    }
    let (severity, remedy) = if has_just_restarted(judged) {
        (
            Severity::Warning,
            Remedy::Watch {
                lease: observed.key(),
                reason: WatchReason::JustRestarted,
            },
        )
    } else {
        (
            Severity::Error,
            Remedy::Restart {
                process: Process::holding(judged),
                reason: RestartReason::NotTrying,
            },
        )
    };
    Some(observed.finding(
        severity,
        Problem::NotRenewing {
            judged: Box::new(judged.clone()),
        },
        vec![remedy],
    ))
}

/// A Node outlives the controllers that once ran on it, so its being Ready says little.
fn names_only_a_node(judged: &Judged) -> bool {
    match (judged.pod(), Clue::of(judged)) {
        (Some(pod), Some(clue)) => pod.host_name().is_none() && pod.key.name != clue.name,
        (Some(_), None) => false,
        (None, _) => true,
    }
}

/// The order of the cases is the policy.
fn dead_holder(observed: &Observed, election: &Election) -> Option<Finding> {
    let judged = &observed.judged;
    let status = judged.holder_status().unwrap_or(HolderStatus::Unknown);
    let mut others = leaderless::live_pods(election);
    others.retain(|candidate| !candidate.has_identity);
    let found = |severity, waiting: Option<&Pod>, remedies| {
        let problem = Problem::DeadHolder {
            judged: Box::new(judged.clone()),
            waiting: waiting.cloned().map(Box::new),
        };
        Some(observed.finding(severity, problem, remedies))
    };
    let blocked = blocked_pod(judged, &others);

    // A long duration is not a fault. A dump cannot show that a Pod is gone, but it can show the next one failing.
    let is_unplaced = matches!(status, HolderStatus::Unknown | HolderStatus::Forbidden);
    if is_unplaced && !observed.is_stale() && blocked.is_none_or(|pod| pod.trouble.is_none()) {
        return None;
    }
    if let Some(workload) = election
        .workload
        .as_ref()
        .filter(|workload| workload.wanted == Some(0) && !workload.is_guess)
    {
        let problem = Problem::ScaledToZero {
            workload: workload.id.clone(),
        };
        return Some(observed.finding(
            Severity::Info,
            problem,
            vec![Remedy::Nothing(NoAction::ScaledToZero)],
        ));
    }
    if let Some(pod) = successor(judged, &others) {
        let watch = Remedy::Watch {
            lease: observed.key(),
            reason: WatchReason::Handover,
        };
        return found(Severity::Info, Some(pod), vec![watch]);
    }
    if blocked.is_some() {
        return found(Severity::Error, blocked, release(judged));
    }
    let own_pod_is_failing = judged
        .pod()
        .is_some_and(|pod| !pod.finished && pod.trouble.is_some());
    if observed.is_long_dead() && !own_pod_is_failing && !has_older_standby(judged, &others) {
        let release = Remedy::Release {
            lease: observed.key(),
            reason: ReleaseReason::LeftOver,
        };
        return Some(observed.finding(
            Severity::Info,
            Problem::LeftOver,
            vec![release, Remedy::PruneLeftovers],
        ));
    }
    let is_down = matches!(
        status,
        HolderStatus::NotReady | HolderStatus::Terminating | HolderStatus::NodeNotReady
    );
    let mut remedies = release(judged);
    let mut severity = if observed.is_stale() && is_down {
        Severity::Error
    } else {
        Severity::Warning
    };
    if observed.is_stale() {
        remedies.splice(..0, leaderless::why_no_pods(election));
    }
    // A working candidate takes an expired Lease by itself, so these may not take a free one either.
    if observed.is_stale()
        && others
            .iter()
            .any(|candidate| candidate.status == HolderStatus::Running)
    {
        remedies.extend(leaderless::restart_candidates(
            election,
            RestartReason::IfNobodyTakesIt,
        ));
        if has_older_standby(judged, &others) {
            severity = Severity::Error;
        }
    }
    found(severity, None, remedies)
}

/// The Pod that is about to take the Lease in an ordinary handover, as during a rolling update.
fn successor<'a>(judged: &Judged, others: &[&Candidate<'a>]) -> Option<&'a Pod> {
    let verdict = &judged.verdict;
    let duration = verdict
        .duration
        .filter(|duration| *duration <= LONGEST_HANDOVER)?;
    // Each new process waits a whole duration from when it first reads the Lease.
    let before_the_wait = verdict.observed.plus(-duration);
    let has_just_expired = verdict.overdue().unwrap_or(0) <= TIME_TO_TAKE;
    let is_about_to = |candidate: &&&Candidate| {
        (has_just_expired && candidate.status == HolderStatus::Running)
            || leaderless::is_starting(candidate.pod, before_the_wait)
    };
    others
        .iter()
        .find(is_about_to)
        .map(|candidate| candidate.pod)
}

/// A Pod that is failing, or too new to have waited out the duration. A liveness probe may be killing it meanwhile.
fn blocked_pod<'a>(judged: &Judged, others: &[&Candidate<'a>]) -> Option<&'a Pod> {
    let verdict = &judged.verdict;
    let is_still_waiting = |pod: &Pod| {
        let last_start = pod
            .last_exit
            .as_ref()
            .and_then(|exit| exit.finished_at)
            .or(pod.started);
        last_start
            .is_some_and(|started| Some(verdict.observed.seconds_since(started)) < verdict.duration)
    };
    let pods = || others.iter().map(|candidate| candidate.pod);
    pods()
        .find(|pod| pod.trouble.is_some())
        .or_else(|| pods().find(|pod| is_still_waiting(pod)))
}

/// Whether a Pod still runs that was there while the Lease was in use, and so is known to be a candidate.
fn has_older_standby(judged: &Judged, others: &[&Candidate]) -> bool {
    let last_renewal = judged.verdict.renewal.map(|renewal| renewal.time);
    others.iter().any(|candidate| {
        candidate.status == HolderStatus::Running
            && candidate.pod.started.is_some()
            && candidate.pod.started < last_renewal
    })
}

fn release(judged: &Judged) -> Vec<Remedy> {
    let release = |reason| Remedy::Release {
        lease: judged.lease.key.clone(),
        reason,
    };
    if judged.lease.is_fence() {
        return vec![release(ReleaseReason::AbandonedFence)];
    }
    let is_stale = judged.verdict.state == State::Stale;
    match judged.holder_status() {
        Some(HolderStatus::NotFound) if is_stale => vec![release(ReleaseReason::HolderGone)],
        Some(HolderStatus::NotFound) => vec![release(ReleaseReason::HolderSilent)],
        // A plain release refuses a Lease that has not expired, unless its Pod is not found.
        _ if !is_stale => vec![Remedy::ForceRelease {
            lease: judged.lease.key.clone(),
            reason: FenceReason::NotExpired,
        }],
        Some(HolderStatus::NotReady | HolderStatus::Terminating) => {
            let mut remedies = vec![release(ReleaseReason::PodDown)];
            if let Some(pod) = judged.pod() {
                remedies.push(Remedy::ReadLogs {
                    pod: Box::new(pod.clone()),
                    question: LogQuestion::WhyItIsDown,
                });
            }
            remedies
        }
        Some(HolderStatus::NodeNotReady) => {
            let node = judged.node().unwrap_or_default().to_owned();
            vec![
                Remedy::DescribeNode {
                    node,
                    question: NodeQuestion::IsItDown,
                },
                release(ReleaseReason::NodeLost),
            ]
        }
        _ => vec![release(ReleaseReason::HolderUnknown)],
    }
}
