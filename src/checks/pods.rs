//! How the Pods of a workload with no leader are doing, in words and as a step.

use crate::checks::finding::{Severity, Step};
use crate::checks::scene::Scene;
use crate::checks::steps;
use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::model::election::candidates::{Candidate, Election};
use crate::model::holder::HolderStatus;
use crate::model::pod::{Container, Pod};
use crate::model::record::Key;
use crate::model::time::{MINUTE, Time};
use crate::model::workload::Workload;
use crate::output::phrases::{count, pod_state};

/// The slowest common retry period is 26 s, so a working candidate takes a free Lease within this many seconds.
pub const TIME_TO_TAKE: i64 = 30;
/// A Pod may need this long to be scheduled, pull its image and become Ready.
const TIME_TO_START: i64 = 2 * MINUTE;
/// The kubelet waits five minutes at most before it restarts a container, which then runs for a moment.
const LONGEST_BACK_OFF: i64 = 6 * MINUTE;
/// A process exits with one of these when the kubelet stops it.
const STOPPED_CODES: [i32; 3] = [0, 137, 143];
const RESTARTS_IN_A_LOOP: i64 = 3;

pub enum PodsState<'a> {
    /// `failure` is its controller's words for why it cannot create one.
    None {
        workload: &'a Workload,
        failure: Option<&'a str>,
    },
    /// Its only Pods are being deleted, and this one is well past its grace period.
    Undeleted { example: &'a Pod },
    /// None of them stays Ready. The example is one that crashes, if any does.
    Failing {
        count: usize,
        are_all_crashing: bool,
        example: &'a Pod,
    },
    /// `count` of them are Ready.
    Idle { count: usize, example: &'a Pod },
}

impl<'a> PodsState<'a> {
    /// `None` if no workload is known, or it may have Pods that were not seen.
    pub fn of(facts: &'a Facts, election: &'a Election, now: Time) -> Option<Self> {
        let workload = election.workload.as_ref()?;
        let pods = election.live();
        let Some(first) = pods.first() else {
            let is_overdue = |pod: &&Pod| {
                let deadline = pod.deletion_deadline;
                deadline.is_some_and(|it| now.seconds_since(it) > TIME_TO_TAKE)
            };
            let undeleted = facts.inventory.pods_of(&workload.id).find(is_overdue);
            let object = facts.inventory.workload_object(&workload.id);
            let failure = object.and_then(|it| it.failure.as_deref());
            if let Some(example) =
                undeleted.filter(|_| failure.is_none() && workload.wanted > Some(0))
            {
                return Some(Self::Undeleted { example });
            }
            return (workload.wanted.is_some() && election.is_complete)
                .then_some(Self::None { workload, failure });
        };
        let idle: Vec<&Candidate> = pods.iter().filter(|it| is_healthy(it, now)).collect();
        if let Some(example) = idle.first() {
            return Some(Self::Idle {
                count: idle.len(),
                example: example.pod,
            });
        }
        let crashing: Vec<&Candidate> = pods
            .iter()
            .filter(|it| is_in_crash_loop(it.pod, now))
            .collect();
        Some(Self::Failing {
            count: pods.len(),
            are_all_crashing: crashing.len() == pods.len(),
            example: crashing.first().unwrap_or(&first).pod,
        })
    }

    /// Follows the workload's name.
    pub fn words(&self) -> String {
        match *self {
            Self::None { workload, failure } => match workload.wanted.unwrap_or(0).unsigned_abs() {
                0 => "is scaled to zero".to_owned(),
                wanted => format!(
                    "wants {} but has none{}",
                    count(wanted as usize, "Pod"),
                    quoted(failure)
                ),
            },
            Self::Undeleted { example } => format!(
                "has no Pod but {}, which is still Terminating after its grace period",
                example.key.name
            ),
            Self::Idle { count: running, .. } => format!("has {}", count(running, "running Pod")),
            Self::Failing {
                count: failing,
                are_all_crashing,
                example,
            } => {
                let state = if are_all_crashing {
                    "crashing"
                } else {
                    "not Ready"
                };
                let all = if failing == 1 { "which is" } else { "all" };
                format!(
                    "has {}, {all} {state} ({}: {}, {}){}",
                    count(failing, "Pod"),
                    example.key.name,
                    pod_state(example),
                    count(example.restarts.unsigned_abs() as usize, "restart"),
                    quoted(example.held_up_by.as_deref())
                )
            }
        }
    }

    /// What to do about Pods that are missing or failing. For idle ones, it is to read a log.
    pub fn step(&self) -> Step {
        match *self {
            Self::None {
                workload,
                failure: Some(failure),
            } if failure.contains("quota") => {
                let text = "raise the quota or free some of it, and the Pods will be created";
                Hint::kubectl(
                    text,
                    ["describe", "resourcequota", "-n", &workload.id.namespace],
                )
                .into()
            }
            Self::None { workload, failure } => {
                let text = match failure {
                    Some(_) => "remove what keeps its Pods from being created",
                    None => "see why its workload has no Pod",
                };
                steps::on_workload(text, &["describe"], &workload.id).into()
            }
            Self::Undeleted { example } => {
                let Key { namespace, name } = &example.key;
                let text = "a finalizer or its Node holds the deletion up, and the next Pod waits for that. To see its finalizers";
                let output = "-o=jsonpath={.metadata.finalizers}";
                Hint::kubectl(text, ["get", "pod", name, "-n", namespace, output]).into()
            }
            Self::Failing { example, .. }
                if example.restarts == 0 && running_since(example).is_some() =>
            {
                steps::log("see why its Pod runs and is not Ready", example)
            }
            // A Pod that has never run has no log.
            Self::Failing { example, .. }
                if example.last_exit.is_none() && example.restarts == 0 =>
            {
                why_it_does_not_start(example)
            }
            Self::Failing { example, .. } => steps::log_of_exit("find out why it exits", example),
            Self::Idle { example, .. } => {
                steps::log("see whether it tries to become leader", example)
            }
        }
    }

    /// Whether it wants Pods for certain and has none, which no release can help.
    pub fn lacks_pods(&self) -> bool {
        matches!(self, Self::None { workload, .. } if workload.wanted > Some(0) && !workload.is_guess)
    }

    /// Whether it is known why none is created, so that waiting will not help either.
    pub fn is_refused(&self) -> bool {
        matches!(self, Self::Undeleted { .. })
            || matches!(self, Self::None { workload, failure: Some(_) } if workload.wanted > Some(0))
    }
}

/// Whether no Pod would take even a free Lease: each is kept from starting, never tries, or exits before it does.
///
/// One that its liveness probe kills while it waits for the Lease crashes too, but has tried.
pub fn none_can_start(scene: &Scene, case: &Case) -> bool {
    let campaigns = scene.campaigns(case);
    let none_has_tried = !campaigns.is_empty()
        && campaigns
            .iter()
            .all(|(_, it)| it.since.is_none() && it.failures.is_none());
    // A Pod that runs for longer than this, and wants an expired Lease, takes it.
    let longest_wait = TIME_TO_START + case.judged.verdict.duration.unwrap_or(0);
    let has_waited_in_vain = |pod: &Pod| {
        let is_old =
            running_since(pod).is_some_and(|it| case.now().seconds_since(it) > longest_wait);
        case.is_stale() && none_has_tried && pod.trouble.is_some() && is_old
    };
    let cannot_start = |pod: &Pod| {
        let is_scheduled = pod.node.is_some();
        let has_failed = pod.last_exit.is_some() && !was_stopped(pod);
        let is_held_up =
            pod.held_up_by.is_some() && !(is_scheduled && is_starting(pod, case.now()));
        is_held_up
            || has_waited_in_vain(pod)
            || (none_has_tried && has_failed && is_in_crash_loop(pod, case.now()))
    };
    let live = case.election.live();
    !live.is_empty() && live.iter().all(|it| cannot_start(it.pod))
}

/// When the last of its containers started, if all of them run.
pub fn running_since(pod: &Pod) -> Option<Time> {
    let starts: Option<Vec<Time>> = pod
        .containers
        .iter()
        .map(Container::running_since)
        .collect();
    starts?.into_iter().max()
}

/// Whether the kubelet stopped its last run, as it does when a probe fails.
pub fn was_stopped(pod: &Pod) -> bool {
    pod.last_exit.as_ref().is_some_and(|exit| {
        STOPPED_CODES.contains(&exit.exit_code) && exit.reason.as_deref() != Some("OOMKilled")
    })
}

fn why_it_does_not_start(pod: &Pod) -> Step {
    let words = ["describe", "pod", &pod.key.name, "-n", &pod.key.namespace];
    Hint::kubectl("see why its Pod does not start", words).into()
}

pub fn quoted(reason: Option<&str>) -> String {
    reason.map_or(String::new(), |reason| {
        format!(": {}", reason.trim_end_matches('.'))
    })
}

pub fn named(workload: &Workload) -> String {
    if workload.is_guess {
        format!("{} (probably its workload)", workload.id)
    } else {
        workload.id.to_string()
    }
}

/// A guess may warn, and no more.
pub fn severity(workload: &Workload) -> Severity {
    if workload.is_guess {
        Severity::Warning
    } else {
        Severity::Error
    }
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
pub fn are_newer_and_healthy(pods: &[Candidate], last_used: Time, now: Time) -> bool {
    let is_so = |it: &Candidate| is_healthy(it, now) && it.pod.started >= Some(last_used);
    !pods.is_empty() && pods.iter().all(is_so)
}

fn is_healthy(candidate: &Candidate, now: Time) -> bool {
    candidate.status == HolderStatus::Running && !is_in_crash_loop(candidate.pod, now)
}

/// A Pod with no readiness probe is Ready for a moment between its crashes.
pub fn is_in_crash_loop(pod: &Pod, now: Time) -> bool {
    let last_exit = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
    let has_just_exited = last_exit.is_some_and(|time| now.seconds_since(time) <= LONGEST_BACK_OFF);
    pod.is_crashing() || (pod.restarts >= RESTARTS_IN_A_LOOP && has_just_exited)
}
