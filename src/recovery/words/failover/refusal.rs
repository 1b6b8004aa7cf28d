//! Why a failover is refused, and what to do instead.

use crate::cluster::failure::Failure;
use crate::error::{Hint, Subcommand};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::workload::WorkloadKind;
use crate::output::advice;
use crate::output::phrases;
use crate::recovery::rules::failover::coordinated::NotElectable;
use crate::recovery::rules::failover::method::EvictionObstacle;
use crate::recovery::rules::failover::plan::{FailoverRefusal, NoSteering};
use crate::recovery::rules::failover::situation::FailoverOptions;
use crate::recovery::rules::failover::standby::{NoStandby, Standby};
use crate::recovery::run::failover::survey::SurveyStep;
use crate::recovery::words::report::{OutcomeKind, Report};

/// More standbys than this are counted, and not named.
const MOST_NAMED: usize = 3;

/// `is_exact` says that the user named this Lease.
pub fn refused(
    judged: &Judged,
    refusal: &FailoverRefusal,
    is_exact: bool,
    options: &FailoverOptions,
) -> Report {
    let key = &judged.lease.key;
    let (reason, hints) = match refusal {
        FailoverRefusal::NotAnElection => (
            "is a lock, not an election, so it has no standby".to_owned(),
            vec![advice::describe(
                "to see who holds it, and how to free it",
                key,
            )],
        ),
        FailoverRefusal::NoLeader => (
            "has no leader to move".to_owned(),
            vec![advice::describe("to see why no candidate takes it", key)],
        ),
        FailoverRefusal::Reserved(reservation) => (
            format!(
                "is being moved to {} by another failover",
                reservation.target
            ),
            vec![format!("that reservation ends by {}", reservation.until).into()],
        ),
        FailoverRefusal::NoStandby(cause) => no_standby(judged, cause, options),
        FailoverRefusal::CannotEvict(obstacle) => (
            format!(
                "cannot be moved by an eviction: {}",
                eviction_obstacle(*obstacle)
            ),
            vec![fence_instead(
                "to fence the leader out instead",
                key,
                options,
            )],
        ),
        FailoverRefusal::EvictionDenied(cause) => eviction_denied(judged, cause, options),
        FailoverRefusal::HoldsProtected(other) => (
            format!("was not moved: its leader also holds {other}, which is protected"),
            vec![advice::describe("to see how that one is moved", other)],
        ),
        FailoverRefusal::CannotSteer(cause) => {
            let to = options.to.as_deref().unwrap_or_default();
            let mut hints = Vec::from_iter(install_policy(cause));
            hints.push(failover(
                "to move it without choosing the successor",
                key,
                &[],
            ));
            (
                format!("cannot be steered to {to}: {}", no_steering(cause)),
                hints,
            )
        }
    };
    // A selection may match what has no leader to move. An election that stays where it is must be noticed.
    let is_beside_the_point = matches!(
        refusal,
        FailoverRefusal::NotAnElection | FailoverRefusal::NoLeader
    );
    if is_beside_the_point && !is_exact {
        return Report::new(judged, OutcomeKind::Skipped, reason);
    }
    let mut report = Report::new(judged, OutcomeKind::Refused, reason);
    report.hints = hints;
    report
}

/// For a Lease whose diagnosis shows that no standby could take over.
pub fn by_diagnosis(judged: &Judged, steps: Vec<Hint>) -> Report {
    let reason = "was not moved, because a failover cannot help";
    let mut report = Report::new(judged, OutcomeKind::Refused, reason);
    report.hints = steps;
    report
}

pub fn already_there(judged: &Judged, options: &FailoverOptions) -> Report {
    let to = options.to.as_deref().unwrap_or_default();
    Report::new(
        judged,
        OutcomeKind::Skipped,
        format!("is already led by {to}"),
    )
}

pub fn not_surveyed(judged: &Judged, step: SurveyStep, failure: &Failure) -> Report {
    let attempt = match step {
        SurveyStep::LeaseCandidates => "cannot list its LeaseCandidates",
        SurveyStep::OtherLeases => "cannot look for its leader's other Leases",
        SurveyStep::Eviction => "a dry run of the eviction failed",
        SurveyStep::Write => "a dry-run write to it failed",
    };
    Report::new(
        judged,
        OutcomeKind::Failed,
        format!("was not moved: {attempt}: {failure}"),
    )
}

pub(super) fn eviction_denied(
    judged: &Judged,
    cause: &str,
    options: &FailoverOptions,
) -> (String, Vec<Hint>) {
    let key = &judged.lease.key;
    let namespace = judged
        .pod()
        .map_or(&key.namespace, |pod| &pod.key.namespace);
    let budgets = Hint::kubectl(
        "wait until more replicas are Ready, or add one. To see the disruption budgets",
        ["get", "poddisruptionbudgets", "-n", namespace],
    );
    let text =
        "a fence asks no disruption budget, though the leader's container will probably restart";
    (
        format!("was not moved, because the eviction was denied: {cause}"),
        vec![budgets, fence_instead(text, key, options)],
    )
}

/// Follows "no eviction, because".
pub(super) fn eviction_obstacle(obstacle: EvictionObstacle) -> &'static str {
    match obstacle {
        EvictionObstacle::NoPod => "the leader has no Pod here",
        EvictionObstacle::StaticPod => "the leader is a static Pod",
        EvictionObstacle::NoOwner => "nothing would replace the leader's Pod",
        EvictionObstacle::NodeNotReady => "the leader's Node is not Ready",
        EvictionObstacle::NotRunning => "the leader's Pod has a container that is not running",
        EvictionObstacle::IdentityOutlivesPod => {
            "the Pod's replacement could have the same identity"
        }
        EvictionObstacle::Forbidden => "you have no permission to evict Pods",
        EvictionObstacle::NotADeployment => "the leader's Pod does not belong to a Deployment",
        EvictionObstacle::Stale => "the leader has stopped renewing",
    }
}

pub(super) fn no_steering(cause: &NoSteering) -> String {
    match cause {
        NoSteering::NoPolicy => "the failover policy is not in force".to_owned(),
        NoSteering::NoNameInIdentity => {
            "its identities have no Pod or Node name in them".to_owned()
        }
        NoSteering::NotElectable(NotElectable::NoLeaseCandidate) => {
            "the election is coordinated, and no LeaseCandidate of the target could be found"
                .to_owned()
        }
        NoSteering::NotElectable(NotElectable::OlderVersion(rival)) => {
            format!("the API server prefers {rival}, which has an older version")
        }
    }
}

pub(super) fn install_policy(cause: &NoSteering) -> Option<Hint> {
    let text = "the policy needs Kubernetes 1.30 or later. To install it, once for the cluster";
    (*cause == NoSteering::NoPolicy)
        .then(|| Hint::plugin(text, Subcommand::Manifest, ["failover-policy"]))
}

/// "a on n1, b on n2 or c on n3"
pub(super) fn one_of(standbys: &[Standby]) -> String {
    let mut names: Vec<String> = standbys.iter().take(MOST_NAMED).map(place).collect();
    if standbys.len() > MOST_NAMED {
        names.push(format!("{} more", standbys.len() - MOST_NAMED));
    }
    phrases::one_of(names)
}

pub(super) fn place(standby: &Standby) -> String {
    match (&standby.pod, &standby.node) {
        (Some(pod), Some(node)) => format!("{} on {node}", pod.name),
        _ => standby.name().to_owned(),
    }
}

fn no_standby(
    judged: &Judged,
    cause: &NoStandby,
    options: &FailoverOptions,
) -> (String, Vec<Hint>) {
    let key = &judged.lease.key;
    let to = options.to.as_deref().unwrap_or_default();
    let see_candidates = || advice::describe("to see its candidates", key);
    match cause {
        NoStandby::Unknown => {
            let name_one =
                "if another Node runs a standby as a host process, name it with --to NODE";
            let text = "to displace the leader without knowing who takes over";
            (
                "has no standby that can be seen".to_owned(),
                vec![name_one.into(), advice::release(text, key, &["--force"])],
            )
        }
        NoStandby::SingleReplica => (
            "has no standby: its leader is its workload's only Pod".to_owned(),
            vec![
                add_replica(judged, 2),
                advice::restart(judged, "or restart the leader, with no leader meanwhile"),
            ],
        ),
        NoStandby::NoneReady(1) if judged.pod().is_none() => (
            "has no standby: its workload's only Pod is not Ready".to_owned(),
            vec![see_candidates()],
        ),
        NoStandby::NoneReady(1) => (
            "has no standby: its other Pod is not Ready".to_owned(),
            vec![see_candidates()],
        ),
        NoStandby::NoneReady(count) => (
            format!("has no standby: none of its {count} other Pods is Ready"),
            vec![see_candidates()],
        ),
        NoStandby::AllOnNode { pods } => (
            "has no Ready standby on another Node".to_owned(),
            vec![add_replica(judged, pods + 1)],
        ),
        NoStandby::AllLeaving => {
            let leader = judged.pod().map_or("POD", |pod| &pod.key.name);
            (
                "has no standby: each of them leads another of the selected elections".to_owned(),
                vec![format!("move one Pod's Leases at a time, with --holder {leader}").into()],
            )
        }
        NoStandby::NotAStandby(standbys) if standbys.is_empty() => (
            format!(
                "cannot be moved to {to}, which is neither a Ready Node nor a standby that could be found"
            ),
            vec![Hint::kubectl("to see the Nodes", ["get", "nodes"])],
        ),
        NoStandby::NotAStandby(standbys) => (
            format!("cannot be moved to {to}, which was not found among its Ready standbys"),
            vec![format!("choose {}", one_of(standbys)).into()],
        ),
    }
}

fn add_replica(judged: &Judged, replicas: usize) -> Hint {
    let workload = judged.pod().and_then(|pod| pod.workload.as_ref());
    let scalable = workload.filter(|it| it.known_kind() != Some(WorkloadKind::DaemonSet));
    let Some((workload, argument)) = scalable.and_then(|it| Some((it, it.argument()?))) else {
        return "start a candidate on another Node first".into();
    };
    Hint::kubectl(
        "add a replica, and run this again once it is Ready",
        [
            "scale",
            &argument,
            &format!("--replicas={replicas}"),
            "-n",
            &workload.namespace,
        ],
    )
}

pub(super) fn fence_instead(text: &str, key: &Key, options: &FailoverOptions) -> Hint {
    let to = options.to.iter().map(|to| format!("--to={to}"));
    let node = options.node.iter().map(|node| format!("--node={node}"));
    let flags: Vec<String> = to
        .chain(node)
        .chain(["--method=fence".to_owned()])
        .collect();
    failover(text, key, &flags)
}

fn failover(text: &str, key: &Key, flags: &[String]) -> Hint {
    let words = [&*key.name, "-n", &key.namespace].into_iter();
    Hint::plugin(
        text,
        Subcommand::Failover,
        words.chain(flags.iter().map(String::as_str)),
    )
}
