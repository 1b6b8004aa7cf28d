//! What the user is shown before a failover: what stops, who takes over, and how long nobody leads.

use std::collections::BTreeSet;

use crate::error::Hint;
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::time::wait;
use crate::recovery::rules::failover::method::MethodChoice;
use crate::recovery::rules::failover::plan::{Steering, usual_takeover_time};
use crate::recovery::rules::lengths::fence_length;
use crate::recovery::rules::plan::Method;
use crate::recovery::run::failover::task::{FailoverEvent, FailoverTask};
use crate::recovery::words::failover::refusal::{
    eviction_obstacle, install_policy, no_steering, one_of, place,
};
use crate::recovery::words::plan::{field, lease_fields};

/// Leases that have the same plan, as those of one Pod do, are shown together.
pub fn lines(failovers: &[FailoverTask]) -> Vec<String> {
    if let [only] = failovers {
        return [lease_fields(&only.task.judged), steps(only)].concat();
    }
    let mut groups: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    for failover in failovers {
        let lease = field("Lease", &failover.key().to_string());
        let steps = steps(failover);
        match groups.iter_mut().find(|(_, known)| *known == steps) {
            Some((leases, _)) => leases.push(lease),
            None => groups.push((vec![lease], steps)),
        }
    }
    let block = |(leases, steps)| [vec![String::new()], leases, steps].concat();
    groups.into_iter().flat_map(block).collect()
}

/// The hint to install the policy, if a plan would be surer with it.
pub fn hint(failovers: &[FailoverTask]) -> Option<Hint> {
    failovers
        .iter()
        .find_map(|failover| match &failover.planned.steering {
            Steering::Impossible(cause) => install_policy(cause),
            _ => None,
        })
}

/// The warning and the command for a Node that leadership is leaving.
pub fn not_cordoned(node: &str) -> (String, Hint) {
    (
        format!("Node {node} is not cordoned, so new Pods may start there and lead again"),
        Hint::kubectl("to cordon it", ["cordon", node]),
    )
}

pub fn progress(failover: &FailoverTask, event: FailoverEvent) -> String {
    let key = failover.key();
    match event {
        FailoverEvent::Evicted { limit } => {
            let leader = leader(&failover.task.judged);
            format!(
                "{key}: evicted {leader}; waiting up to {} for it to exit",
                wait(limit)
            )
        }
        FailoverEvent::AwaitingLeader { limit } => {
            format!("{key}: waiting up to {} for a new leader", wait(limit))
        }
    }
}

/// The Pod that holds the Lease, or else the name in its identity.
pub(super) fn leader(judged: &Judged) -> String {
    match judged.pod() {
        Some(pod) => pod.key.name.clone(),
        None => {
            let holder = judged.lease.holder().unwrap_or_default();
            identity::abridged(identity::short(holder)).into_owned()
        }
    }
}

fn steps(failover: &FailoverTask) -> Vec<String> {
    let mut lines = vec![field("Plan", &displacement(failover))];
    if let MethodChoice::Fence(Some(obstacle)) = failover.planned.choice {
        let reason = format!("no eviction, because {}", eviction_obstacle(obstacle));
        lines.push(field("Method", &reason));
    }
    lines.push(field("Next", &successor(failover)));
    lines.push(field("Gap", &gap(failover)));
    let others: BTreeSet<String> = failover
        .planned
        .other_leases
        .iter()
        .map(ToString::to_string)
        .collect();
    if !others.is_empty() {
        let text = format!(
            "the Pod also holds {}, which this run will not free if the Pod stops",
            Vec::from_iter(others).join(", ")
        );
        lines.push(field("Caution", &text));
    }
    lines
}

fn displacement(failover: &FailoverTask) -> String {
    let task = &failover.task;
    let leader = leader(&task.judged);
    let mut text = match (task.judged.pod(), task.method) {
        (Some(pod), _) if failover.planned.evicts() => {
            format!(
                "evict Pod {}, wait for it to exit, then free the Lease",
                pod.key
            )
        }
        (pod, Method::Fence) => {
            let process = if pod.is_some() {
                "container"
            } else {
                "process"
            };
            format!(
                "fence {leader} out with a placeholder holder, then free the Lease; its {process} will probably restart"
            )
        }
        (_, Method::SafetyWait(length)) => {
            format!(
                "watch for {} that {leader} has stopped (fence it if it renews), then free the Lease",
                wait(length)
            )
        }
        (_, Method::AtOnce | Method::Unfenced) => {
            format!("free the Lease, since {leader} has stopped")
        }
    };
    for legacy_lock in &task.legacy_locks {
        text += &format!(", with its legacy {} lock", legacy_lock.kind);
    }
    text
}

fn successor(failover: &FailoverTask) -> String {
    let planned = &failover.planned;
    let target = planned.target().map(place).unwrap_or_default();
    let any = one_of(&planned.standbys);
    let is_gone = failover.task.judged.holder_status() == Some(HolderStatus::NotFound);
    match &planned.steering {
        Steering::NotNeeded => {
            format!("{any} will take over, unless the replacement Pod is quicker")
        }
        Steering::Name {
            reserves: false, ..
        } if planned.evicts() => format!(
            "{target} will take over: its name is written as the holder, unless the leader gives the Lease up first"
        ),
        Steering::Name { .. } => {
            format!("{target} will take over: its name is written as the holder")
        }
        Steering::Reserve(_) => format!("{target} will take over: the Lease is reserved for it"),
        Steering::Preferred(preference) if preference.ahead.is_empty() => {
            format!("{target} will take over, as the preferred holder")
        }
        Steering::Preferred(preference) => {
            let ahead: Vec<&str> = preference.ahead.iter().map(|it| &*it.name).collect();
            format!(
                "{target} will take over, as the preferred holder. To put it first, these LeaseCandidates are deleted and created again: {}",
                ahead.join(", ")
            )
        }
        Steering::Impossible(cause) if planned.evicts() || is_gone => {
            format!(
                "{any} should take over, but any standby may win: {}",
                no_steering(cause)
            )
        }
        Steering::Impossible(cause) => {
            format!(
                "{any} should take over, but the old leader may win again: {}",
                no_steering(cause)
            )
        }
    }
}

fn gap(failover: &FailoverTask) -> String {
    let task = &failover.task;
    let usual = usual_takeover_time(&task.judged);
    let whole_fence = wait(fence_length(task.duration, None) + usual);
    match task.method {
        _ if failover.planned.evicts() => format!("nobody will lead for about {}", wait(usual)),
        Method::Fence if task.watches_exit => format!(
            "nobody will lead for about {} if the container exits when it loses the Lease, as most do; otherwise for up to {whole_fence}",
            wait(usual)
        ),
        Method::Fence => format!("nobody will lead for up to {whole_fence}"),
        Method::SafetyWait(length) => {
            format!("nobody will lead for about {} more", wait(length + usual))
        }
        Method::AtOnce | Method::Unfenced => {
            format!("nobody will lead for about {} more", wait(usual))
        }
    }
}
