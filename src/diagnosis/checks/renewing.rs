//! Leases that are renewed by the wrong process: `shared-identity`, `zombie-holder` and `foreign-holder`.

use crate::diagnosis::checks::leaderless;
use crate::diagnosis::evidence::Observed;
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{Problem, ZombieKind};
use crate::diagnosis::remedy::{FenceReason, NodeQuestion, Remedy};
use crate::model::clue::Clue;
use crate::model::election::candidates::Election;
use crate::model::holder::{HolderStatus, Reason};
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::time::MINUTE;
use crate::model::verdict::{SKEW_TOLERANCE, State};

/// A Node is marked lost after 40 s of silence, so a renewal within this many seconds came after it went silent.
const RENEWED_SINCE_NODE_LOSS: i64 = 30;

pub fn shared_identity(observed: &Observed, election: &Election) -> Option<Finding> {
    let judged = &observed.judged;
    let identity = judged.lease.real_holder()?;
    // A suffix such as `_<uuid>` tells processes apart even when their host name is the same.
    let is_bare_host_name = Clue::of(judged).is_some_and(|clue| clue.name == identity);
    if judged.verdict.state != State::Held || !is_bare_host_name {
        return None;
    }
    let pods: Vec<Key> = leaderless::live_pods(election)
        .iter()
        .filter(|candidate| candidate.has_identity && candidate.status == HolderStatus::Running)
        .map(|candidate| candidate.pod.key.clone())
        .collect();
    if pods.len() < 2 {
        return None;
    }
    let workload = election
        .workload
        .as_ref()
        .map(|workload| workload.id.clone());
    let problem = Problem::SharedIdentity {
        identity: identity.to_owned(),
        pods,
    };
    Some(observed.finding(
        Severity::Error,
        problem,
        vec![Remedy::GiveUniqueIdentity(workload)],
    ))
}

pub fn zombie(observed: &Observed, election: &Election) -> Option<Finding> {
    let judged = &observed.judged;
    let kind = zombie_kind(judged)?;
    let lease = observed.key();
    let reason = FenceReason::Zombie;
    let mut remedies = vec![if election.standbys().next().is_none() {
        Remedy::ForceRelease { lease, reason }
    } else {
        Remedy::Failover { lease, reason }
    }];
    if let Some(node) = judged.node() {
        remedies.push(Remedy::DescribeNode {
            node: node.to_owned(),
            question: NodeQuestion::StillRuns,
        });
    }
    let severity = if kind == ZombieKind::OnLostNode {
        Severity::Warning
    } else {
        Severity::Error
    };
    Some(observed.finding(
        severity,
        Problem::ZombieHolder {
            judged: Box::new(judged.clone()),
            kind,
        },
        remedies,
    ))
}

fn zombie_kind(judged: &Judged) -> Option<ZombieKind> {
    let verdict = &judged.verdict;
    if verdict.state != State::Held || verdict.age()? > RENEWED_SINCE_NODE_LOSS {
        return None;
    }
    let pod = judged.pod()?;
    let is_node_lost = judged.holder_status() == Some(HolderStatus::NodeNotReady);
    let renewed = verdict.renewal?.time;
    match pod
        .deletion_deadline
        .map(|deadline| renewed.seconds_since(deadline))
    {
        Some(by) if by > SKEW_TOLERANCE => Some(ZombieKind::PastDeletion { by, is_node_lost }),
        _ if is_node_lost => Some(ZombieKind::OnLostNode),
        _ => None,
    }
}

pub fn kubelet_without_node(observed: &Observed) -> Option<Finding> {
    if !is_kubelet_without_node(&observed.judged)
        || !(observed.renewed_after_lookup || has_outlived_its_node(&observed.judged))
    {
        return None;
    }
    let problem = Problem::ZombieHolder {
        judged: Box::new(observed.judged.clone()),
        kind: ZombieKind::KubeletWithoutNode,
    };
    let node = observed.judged.lease.key.name.clone();
    Some(observed.finding(
        Severity::Warning,
        problem,
        vec![Remedy::StopKubelet { node }],
    ))
}

fn is_kubelet_without_node(judged: &Judged) -> bool {
    judged.is_kubelet()
        && judged.verdict.state == State::Held
        && judged.holder_status() == Some(HolderStatus::NotFound)
}

/// A Lease is deleted with its Node, and a kubelet that still runs makes a new one with no owner.
fn has_outlived_its_node(judged: &Judged) -> bool {
    match (judged.verdict.renewal, judged.lease.created) {
        (Some(renewal), Some(created)) => {
            judged.lease.owners.is_empty() && renewal.time.seconds_since(created) > MINUTE
        }
        _ => false,
    }
}

pub fn foreign(observed: &Observed, election: &Election) -> Option<Finding> {
    let waiting = waiting_for_outsider(observed, election);
    if waiting == 0 || !observed.renewed_after_lookup {
        return None;
    }
    let problem = Problem::ForeignHolder {
        judged: Box::new(observed.judged.clone()),
        workload: election.workload.clone(),
        waiting,
    };
    Some(observed.finding(Severity::Warning, problem, vec![Remedy::StopForeignHolder]))
}

/// Whether a further renewal would make a finding. Until then, the holder may be one that has just stopped.
pub fn hinges_on_a_renewal(observed: &Observed, election: &Election) -> bool {
    let judged = &observed.judged;
    let is_doubtful_kubelet = is_kubelet_without_node(judged) && !has_outlived_its_node(judged);
    !judged.is_suspect() && (is_doubtful_kubelet || waiting_for_outsider(observed, election) > 0)
}

/// Whether the identity is a host name, and everywhere was searched for that host in vain.
pub fn is_held_from_outside(judged: &Judged) -> bool {
    let (Some(holder), Some(identity)) = (&judged.holder, judged.lease.real_holder()) else {
        return false;
    };
    // Any other identity may be one that a Pod here made up.
    let has_client_go_form = identity::short(identity) != identity
        && Clue::of(judged).is_some_and(|clue| clue.form == Form::Host);
    holder.is_certainly_gone() || (has_client_go_form && holder.reason == Some(Reason::NoSuchName))
}

fn waiting_for_outsider(observed: &Observed, election: &Election) -> usize {
    let judged = &observed.judged;
    if !observed.is_election()
        || judged.verdict.state != State::Held
        || !is_held_from_outside(judged)
    {
        return 0;
    }
    leaderless::live_pods(election).len()
}
