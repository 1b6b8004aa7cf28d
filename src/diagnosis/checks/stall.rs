//! `mass-stall`: the Leases of unrelated processes were disturbed at one time.

use std::collections::HashSet;

use crate::diagnosis::evidence::{Evidence, Observed, follows_release};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{Problem, StallSign};
use crate::diagnosis::remedy::{NodeQuestion, Remedy};
use crate::model::holder::HolderStatus;
use crate::model::record::Key;
use crate::model::time::{HOUR, MINUTE, Time};
use crate::model::verdict::{SKEW_TOLERANCE, State};

/// Two processes can fail at once by chance.
const FEWEST_PROCESSES: usize = 3;
/// Signs within this many seconds of each other count as one event.
const WINDOW: i64 = 30;

/// When a Lease showed one kind of disturbance, if it did.
type SignTime = fn(&Observed) -> Option<Time>;

pub struct StallGroup {
    pub time: Time,
    pub leases: Vec<Key>,
    /// The Node that all of their holders run on, if there is one.
    node: Option<String>,
}

pub fn check(evidence: &Evidence) -> Option<Finding> {
    // The gravest sign that enough Leases show is the one that is reported.
    let signs: [(StallSign, SignTime); 4] = [
        (StallSign::Stopped, stopped),
        (StallSign::Delayed, delayed),
        (StallSign::NewLeader, changed_leader),
        (StallSign::LostLeader, lost_leader),
    ];
    let (sign, group) = signs
        .into_iter()
        .find_map(|(sign, time)| Some((sign, together(evidence, time)?)))?;
    let is_still_stale = evidence
        .leases
        .iter()
        .any(|observed| observed.is_stale() && group.leases.contains(&observed.judged.lease.key));
    let remedy = match group.node {
        Some(node) => Remedy::DescribeNode {
            node,
            question: NodeQuestion::SharedByAll,
        },
        None => Remedy::FindSharedCause,
    };
    Some(Finding {
        severity: if is_still_stale {
            Severity::Error
        } else {
            Severity::Warning
        },
        leases: group.leases,
        problem: Problem::MassStall {
            sign,
            time: group.time,
        },
        remedies: vec![remedy],
        cause: None,
    })
}

/// The largest group of Leases that showed a sign at about one time, if enough processes are behind it.
pub fn together(evidence: &Evidence, sign: SignTime) -> Option<StallGroup> {
    let mut signs: Vec<(Time, &Observed)> = evidence
        .leases
        .iter()
        .filter_map(|observed| Some((sign(observed)?, observed)))
        .collect();
    signs.sort_by_key(|(time, _)| *time);
    let mut largest: &[(Time, &Observed)] = &[];
    for (start, (first, _)) in signs.iter().enumerate() {
        let end = signs.partition_point(|(time, _)| *time <= first.plus(WINDOW));
        let window = &signs[start..end];
        if window.len() >= largest.len() && has_enough_processes(window) {
            largest = window;
        }
    }
    let (time, first) = largest.first()?;
    let node = first.judged.node();
    let share_a_node = largest
        .iter()
        .all(|(_, observed)| observed.judged.node() == node);
    Some(StallGroup {
        time: *time,
        leases: largest.iter().map(|(_, observed)| observed.key()).collect(),
        node: node.filter(|_| share_a_node).map(str::to_owned),
    })
}

fn has_enough_processes(window: &[(Time, &Observed)]) -> bool {
    let mut processes = HashSet::new();
    window.iter().any(|(_, observed)| {
        processes.insert(observed.process());
        processes.len() >= FEWEST_PROCESSES
    })
}

/// The last renewal of a Lease that went Stale lately, and not because its own Pod is gone or down.
pub fn stopped(observed: &Observed) -> Option<Time> {
    let judged = &observed.judged;
    let pod_is_down = matches!(
        judged.holder_status(),
        Some(HolderStatus::NotFound | HolderStatus::NotReady | HolderStatus::Terminating)
    );
    if !observed.is_stale()
        || judged.verdict.age()? >= HOUR
        || pod_is_down
        || judged.lease.is_fence()
    {
        return None;
    }
    Some(judged.verdict.renewal?.time)
}

pub fn delayed(observed: &Observed) -> Option<Time> {
    observed.delays.last().copied()
}

/// When the Lease lately got a new leader, unless its creation, a release or a rollout explains that.
pub fn changed_leader(observed: &Observed) -> Option<Time> {
    let lease = &observed.judged.lease;
    let verdict = &observed.judged.verdict;
    let acquired = observed.acquired()?;
    let is_recent =
        verdict.state == State::Held && verdict.observed.seconds_since(acquired) < 10 * MINUTE;
    let is_first_leader = lease.spec.lease_transitions? == 0
        || acquired.seconds_since(lease.created?) <= SKEW_TOLERANCE;
    if !is_recent
        || is_first_leader
        || follows_release(lease)
        || observed.new_pods_since(acquired) > 0
    {
        return None;
    }
    Some(acquired)
}

/// Just after a stall, some of its Leases have a new leader and others are still waiting for one.
pub fn lost_leader(observed: &Observed) -> Option<Time> {
    let duration = observed.judged.verdict.duration?;
    let expired = stopped(observed).map(|last_renewal| last_renewal.plus(duration));
    expired.or_else(|| changed_leader(observed))
}

/// Whether enough of `others` were disturbed at about the time of one of `chosen` to make a stall with it.
pub fn may_include(chosen: &[Observed], others: &[Observed]) -> bool {
    let times = |observed: &Observed| stopped(observed).into_iter().chain(lost_leader(observed));
    let chosen_times: Vec<Time> = chosen.iter().flat_map(times).collect();
    let is_near = |time: Time| {
        chosen_times
            .iter()
            .any(|own| time.seconds_since(*own).abs() <= WINDOW)
    };
    let near = chosen
        .iter()
        .chain(others)
        .filter(|observed| times(observed).any(is_near));
    near.count() >= FEWEST_PROCESSES
}
