//! `flapping`: a Lease that is always fresh, because its holder keeps being replaced.
//!
//! Only rates count. `leaseTransitions` is a lifetime total, and a high one may be years old.

use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{Flapping, Problem, RestartRate};
use crate::diagnosis::remedy::{LogQuestion, Remedy};
use crate::model::holder::HolderStatus;
use crate::model::pod::Pod;
use crate::model::time::{DAY, HOUR, MINUTE, Time};
use crate::model::verdict::State;

const ELECTIONS_IN_AN_HOUR: usize = 5;
const HANDOVERS_WHILE_WATCHING: usize = 2;
const FEWEST_RESTARTS: i64 = 5;
const RESTARTS_IN_A_DAY: i64 = 12;

/// The handovers of a Lease in a mass stall are the stall's doing, so only its Pod's restarts count.
pub fn check(observed: &Observed, evidence: &Evidence, is_in_stall: bool) -> Option<Finding> {
    let verdict = &observed.judged.verdict;
    let now = verdict.observed;
    let pod = observed.judged.pod();
    let restarts = pod
        .filter(|pod| verdict.state == State::Held || pod.trouble.is_some())
        .and_then(|pod| restart_rate(pod, now));

    // Each Pod that a rollout started accounts for one change of leader.
    let by_rollout_in = |seconds: i64| observed.new_pods_since(now.plus(-seconds));
    let many_elections = observed.elections >= ELECTIONS_IN_AN_HOUR + by_rollout_in(HOUR);
    let many_handovers =
        observed.handovers >= HANDOVERS_WHILE_WATCHING + by_rollout_in(evidence.watched_for as i64);
    let changes_leader_often = (many_elections || many_handovers) && !is_in_stall;
    if restarts.is_none() && !changes_leader_often {
        return None;
    }
    let remedy = match pod {
        Some(pod) if pod.restarts > 0 => Remedy::ReadLogs {
            pod: Box::new(pod.clone()),
            question: LogQuestion::WhyItExits,
        },
        _ => Remedy::ReadHistory(observed.key()),
    };
    let flapping = Flapping {
        now,
        restarts,
        elections_in_an_hour: many_elections.then_some(observed.elections),
        handovers: many_handovers.then_some((observed.handovers, evidence.watched_for)),
        last_exit: pod.and_then(|pod| pod.last_exit.clone()),
    };
    Some(observed.finding(Severity::Warning, Problem::Flapping(flapping), vec![remedy]))
}

/// Between two crashes the Lease is Stale, and the kubelet waits up to five minutes.
pub fn may_be_between_crashes(observed: &Observed) -> bool {
    let judged = &observed.judged;
    judged.holder_status() == Some(HolderStatus::NotReady)
        && judged.verdict.age() < Some(10 * MINUTE)
}

/// `None` unless it restarts often, and still does: a bad first hour says nothing of today.
fn restart_rate(pod: &Pod, now: Time) -> Option<RestartRate> {
    if pod.restarts < FEWEST_RESTARTS {
        return None;
    }
    let lifetime = now.seconds_since(pod.started?).max(HOUR);
    let per_day = pod.restarts.saturating_mul(DAY) / lifetime;
    let longest_pause = HOUR.max(3 * lifetime / pod.restarts);
    let last_exit = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
    let has_settled = last_exit.is_some_and(|time| now.seconds_since(time) > longest_pause);
    if per_day < RESTARTS_IN_A_DAY || has_settled {
        return None;
    }
    Some(RestartRate {
        pod: pod.key.name.clone(),
        restarts: pod.restarts,
        per_day,
    })
}
