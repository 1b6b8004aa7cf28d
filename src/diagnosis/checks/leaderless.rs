//! Elections whose candidates do not lead: `candidate-forbidden` and `no-leader`.

use crate::diagnosis::evidence::{Observed, WorkloadWithoutLease};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{MissingRights, PodsState, Problem, Verb};
use crate::diagnosis::remedy::{LogQuestion, NoAction, Process, Remedy, RestartReason};
use crate::model::election::candidates::{Candidate, Election};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::{DAY, MINUTE, Time};
use crate::model::verdict::State;
use crate::model::workload::Workload;

/// The slowest common retry period is 26 s, so a working candidate takes a free Lease within this many seconds.
pub const TIME_TO_TAKE: i64 = 30;
/// A Pod may need this long to be scheduled, pull its image and become Ready.
const TIME_TO_START: i64 = 2 * MINUTE;
/// The kubelet waits five minutes at most before it restarts a container, which then runs for a moment.
const LONGEST_BACK_OFF: i64 = 6 * MINUTE;
const RESTARTS_IN_A_LOOP: i64 = 3;
/// A Lease with one of these words in its name is taken for one job, and then given back.
const START_UP_WORDS: [&str; 8] = [
    "upgrade",
    "migrate",
    "migration",
    "migrations",
    "init",
    "startup",
    "bootstrap",
    "install",
];

/// Why a Free election has no leader.
pub enum Vacancy {
    /// A candidate is about to take it.
    Brief,
    Harmless(NoAction),
    Outage {
        free_for: i64,
        pods: PodsState,
    },
}

pub fn vacancy(judged: &Judged, election: &Election) -> Vacancy {
    let now = judged.verdict.observed;
    let pods = live_pods(election);
    let Some(workload) = &election.workload else {
        return Vacancy::Harmless(NoAction::NoCandidateKnown);
    };
    if is_start_up_lock(&judged.lease.key, workload) {
        return Vacancy::Harmless(NoAction::StartUpLock);
    }
    if workload.wanted == Some(0) {
        return Vacancy::Harmless(NoAction::ScaledToZero);
    }
    if pods.is_empty() && (workload.wanted.is_none() || !election.is_complete) {
        return Vacancy::Harmless(NoAction::NoCandidateKnown);
    }
    let freed = freed_at(judged).unwrap_or(now);
    let free_for = now.seconds_since(freed);
    let are_all_starting =
        !pods.is_empty() && pods.iter().all(|candidate| is_starting(candidate.pod, now));
    if free_for <= TIME_TO_TAKE || are_all_starting {
        return Vacancy::Brief;
    }
    if are_newer_and_healthy(&pods, freed, now) {
        return Vacancy::Harmless(NoAction::Unused);
    }
    Vacancy::Outage {
        free_for,
        pods: pods_state(&pods, workload, now),
    }
}

pub fn no_leader(observed: &Observed, election: &Election) -> Option<Finding> {
    if observed.judged.verdict.state != State::Free {
        return None;
    }
    let Vacancy::Outage { free_for, pods } = vacancy(&observed.judged, election) else {
        return None;
    };
    outage(observed, election, free_for, pods)
}

/// The finding that a held Lease would get if it were released, and nobody took it.
pub fn if_left_free(observed: &Observed, election: &Election) -> Option<Finding> {
    let workload = election.workload.as_ref()?;
    let pods = live_pods(election);
    if pods.is_empty() && (workload.wanted.is_none() || !election.is_complete) {
        return None;
    }
    outage(
        observed,
        election,
        0,
        pods_state(&pods, workload, observed.judged.verdict.observed),
    )
}

fn outage(
    observed: &Observed,
    election: &Election,
    free_for: i64,
    pods: PodsState,
) -> Option<Finding> {
    let workload = election.workload.clone()?;
    let remedy = match &pods {
        PodsState::Idle { .. } => restart_candidates(election, RestartReason::NotTrying)?,
        PodsState::Failing { example, .. } => why_it_fails(example),
        PodsState::None { .. } => Remedy::DescribeWorkload(workload.id.clone()),
    };
    Some(observed.finding(
        severity(&workload),
        Problem::NoLeader {
            free_for,
            workload,
            pods,
        },
        vec![remedy],
    ))
}

/// When running candidates should have taken a Free election, if they have not.
pub fn idle_since(observed: &Observed, election: &Election) -> Option<Time> {
    if !observed.is_election() || observed.judged.verdict.state != State::Free {
        return None;
    }
    match vacancy(&observed.judged, election) {
        Vacancy::Outage {
            pods: PodsState::Idle { .. },
            ..
        } => Some(freed_at(&observed.judged)?.plus(TIME_TO_TAKE)),
        _ => None,
    }
}

/// The ServiceAccount whose rights would explain why this election has no live leader.
pub fn account_to_review(observed: &Observed, election: &Election) -> Option<Key> {
    let judged = &observed.judged;
    let has_no_live_leader = judged.verdict.state == State::Free
        || (judged.is_suspect() && judged.verdict.state != State::Unknown);
    if !observed.is_election() || !has_no_live_leader || live_pods(election).is_empty() {
        return None;
    }
    let workload = election.workload.as_ref()?;
    if is_start_up_lock(&judged.lease.key, workload) {
        return None;
    }
    service_account(workload, election)
}

/// The newest Pod's account, because a rollout may have changed it. A static Pod has none.
pub fn service_account(workload: &Workload, election: &Election) -> Option<Key> {
    if workload.id.is_static() {
        return None;
    }
    let pods = live_pods(election);
    let read_whole = pods.iter().filter(|candidate| !candidate.pod.is_brief);
    let newest = read_whole.max_by_key(|candidate| candidate.pod.started);
    let name = match newest {
        Some(candidate) => candidate.pod.service_account.as_ref(),
        None => workload.service_account.as_ref(),
    };
    Some(Key::new(&workload.id.namespace, name?))
}

pub fn forbidden(observed: &Observed, election: &Election) -> Option<Finding> {
    let judged = &observed.judged;
    let rights = observed.missing_rights.clone()?;
    let workload = election.workload.clone()?;
    // A later version that uses no Lease has no rights to it either, and its Pods are healthy.
    let last_used = judged
        .verdict
        .renewal
        .map(|renewal| renewal.time)
        .or(freed_at(judged))?;
    let was_given_up = rights.verbs.contains(&Verb::Get)
        && rights.verbs.contains(&Verb::Update)
        && judged.verdict.observed.seconds_since(last_used) > DAY
        && are_newer_and_healthy(&live_pods(election), last_used, judged.verdict.observed);
    if was_given_up {
        return None;
    }
    let remedies = grant(&workload, &rights);
    Some(observed.finding(
        severity(&workload),
        Problem::CandidateForbidden {
            workload,
            rights,
            has_lease: true,
        },
        remedies,
    ))
}

pub fn without_lease(without: &WorkloadWithoutLease, election: &Election) -> Finding {
    let workload = without.workload.clone();
    let leases = Vec::from_iter(without.expected.clone());
    if let Some(rights) = without.missing_rights.clone() {
        return Finding {
            severity: Severity::Warning,
            leases,
            remedies: grant(&workload, &rights),
            problem: Problem::CandidateForbidden {
                workload,
                rights,
                has_lease: false,
            },
            cause: None,
        };
    }
    let pods = live_pods(election);
    let state = pods_state(&pods, &workload, without.observed);
    let remedy = match (&state, pods.first()) {
        (PodsState::Failing { example, .. }, _) => why_it_fails(example),
        (PodsState::Idle { .. }, Some(candidate)) => Remedy::ReadLogs {
            pod: Box::new(candidate.pod.clone()),
            question: LogQuestion::WhetherItTries,
        },
        _ => Remedy::DescribeWorkload(workload.id.clone()),
    };
    Finding {
        severity: Severity::Warning,
        leases,
        problem: Problem::NoLease {
            workload: workload.id,
            expected: without.expected.clone(),
            pods: state,
        },
        remedies: vec![remedy],
        cause: None,
    }
}

/// The candidates that have not ended and are not being deleted.
pub fn live_pods<'e, 'a>(election: &'e Election<'a>) -> Vec<&'e Candidate<'a>> {
    let is_live = |candidate: &&Candidate| !candidate.pod.finished && !candidate.pod.terminating;
    election.candidates.iter().filter(is_live).collect()
}

/// Whether it is too new to be judged by not leading.
pub fn is_starting(pod: &Pod, now: Time) -> bool {
    let allowed = if pod.trouble.is_some() {
        TIME_TO_START
    } else {
        TIME_TO_TAKE
    };
    let is_new = pod
        .started
        .is_some_and(|started| now.seconds_since(started) <= allowed);
    is_new && pod.restarts == 0 && !pod.is_crashing()
}

/// Such Pods never used the Lease, so they probably belong to a version that does not.
fn are_newer_and_healthy(pods: &[&Candidate], last_used: Time, now: Time) -> bool {
    let is_newer_and_healthy = |candidate: &&Candidate| {
        is_healthy(candidate, now) && candidate.pod.started >= Some(last_used)
    };
    !pods.is_empty() && pods.iter().all(is_newer_and_healthy)
}

fn is_healthy(candidate: &Candidate, now: Time) -> bool {
    candidate.status == HolderStatus::Running && !is_in_crash_loop(candidate.pod, now)
}

/// A Pod with no readiness probe is Ready for a moment between its crashes.
fn is_in_crash_loop(pod: &Pod, now: Time) -> bool {
    let last_exit = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
    let has_just_exited = last_exit.is_some_and(|time| now.seconds_since(time) <= LONGEST_BACK_OFF);
    pod.is_crashing() || (pod.restarts >= RESTARTS_IN_A_LOOP && has_just_exited)
}

pub fn restart_candidates(election: &Election, reason: RestartReason) -> Option<Remedy> {
    if let Some(workload) = &election.workload
        && workload.id.argument().is_some()
    {
        return Some(Remedy::RestartWorkload {
            workload: workload.id.clone(),
            reason,
        });
    }
    let running = election
        .candidates
        .iter()
        .find(|candidate| candidate.status == HolderStatus::Running)?;
    Some(Remedy::Restart {
        process: Process::in_pod(running.pod),
        reason,
    })
}

/// For a workload that wants Pods and has none, which no release can help.
pub fn why_no_pods(election: &Election) -> Option<Remedy> {
    let workload = election.workload.as_ref()?;
    let has_none = election.is_complete && election.candidates.is_empty();
    (has_none && workload.wanted > Some(0) && !workload.is_guess)
        .then(|| Remedy::DescribeWorkload(workload.id.clone()))
}

fn why_it_fails(pod: &Pod) -> Remedy {
    // A Pod that has never run has no log.
    if pod.last_exit.is_none() && pod.restarts == 0 {
        return Remedy::DescribePod(pod.key.clone());
    }
    Remedy::ReadLogs {
        pod: Box::new(pod.clone()),
        question: LogQuestion::WhyItExits,
    }
}

fn grant(workload: &Workload, rights: &MissingRights) -> Vec<Remedy> {
    let name = format!(
        "{}-lease",
        rights.lease.as_ref().unwrap_or(&workload.id.name)
    );
    vec![
        Remedy::CreateRole {
            name: name.clone(),
            rights: rights.clone(),
        },
        Remedy::BindRole {
            name,
            rights: rights.clone(),
        },
    ]
}

fn pods_state(pods: &[&Candidate], workload: &Workload, now: Time) -> PodsState {
    let Some(first) = pods.first() else {
        return PodsState::None {
            wanted: workload.wanted,
        };
    };
    let idle = pods
        .iter()
        .filter(|candidate| is_healthy(candidate, now))
        .count();
    if idle > 0 {
        return PodsState::Idle { count: idle };
    }
    let is_crashing = |candidate: &&&Candidate| is_in_crash_loop(candidate.pod, now);
    let example = pods.iter().find(is_crashing).unwrap_or(first);
    PodsState::Failing {
        count: pods.len(),
        are_all_crashing: pods.iter().filter(is_crashing).count() == pods.len(),
        example: Box::new(example.pod.clone()),
    }
}

fn severity(workload: &Workload) -> Severity {
    if workload.is_guess {
        Severity::Warning
    } else {
        Severity::Error
    }
}

/// A word that the workload's own name has too, as `system-upgrade-controller` does, says nothing of the Lease.
fn is_start_up_lock(lease: &Key, workload: &Workload) -> bool {
    lease
        .name
        .split(['-', '.'])
        .any(|word| START_UP_WORDS.contains(&word) && !workload.id.name.contains(word))
}

/// The holder's clock is used only when the server recorded no time.
fn freed_at(judged: &Judged) -> Option<Time> {
    let lease = &judged.lease;
    lease
        .trusted_write_time()
        .or(lease.spec.renew_time)
        .or(lease.created)
}
