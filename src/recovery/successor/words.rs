//! What the user is shown before a failover: what stops, who takes over, and how long nobody leads.

use std::time::Duration;

use crate::model::holder::HolderStatus;
use crate::model::time::wait;
use crate::recovery::lengths::{
    exit_limit, fence_length, grace_period, namesake_wait, usual_takeover_time, wait_for_silent,
};
use crate::recovery::options::Options;
use crate::recovery::plan::words::{field, leader, lease_fields};
use crate::recovery::plan::{Plan, Stop};
use crate::recovery::successor::method::MethodChoice;
use crate::recovery::successor::{Move, steering};

/// Leases that have the same plan, as those of one Pod do, are shown together.
pub fn lines(plans: &[Plan], options: &Options) -> Vec<String> {
    if let [only] = plans {
        return [lease_fields(&only.judged), steps(only, options)].concat();
    }
    let mut groups: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    for plan in plans {
        let lease = field("Lease", &plan.key().to_string());
        let steps = steps(plan, options);
        match groups.iter_mut().find(|(_, known)| *known == steps) {
            Some((leases, _)) => leases.push(lease),
            None => groups.push((vec![lease], steps)),
        }
    }
    let block = |(leases, steps)| [vec![String::new()], leases, steps].concat();
    groups.into_iter().flat_map(block).collect()
}

fn steps(plan: &Plan, options: &Options) -> Vec<String> {
    let Some(planned) = plan.hand_over() else {
        return Vec::new();
    };
    let mut lines = vec![field("Plan", &displacement(plan, options))];
    if let MethodChoice::Fence(Some(obstacle)) = planned.choice {
        let reason = format!("no eviction, because {}", obstacle.cause());
        lines.push(field("Method", &reason));
    }
    let is_gone = plan.judged.holder_status() == Some(HolderStatus::NotFound);
    let may_win_again = plan.stop != Stop::Evict && !is_gone;
    lines.push(field("Next", &steering::describe(planned, may_win_again)));
    lines.push(field("Gap", &gap(plan, planned)));
    lines
}

fn displacement(plan: &Plan, options: &Options) -> String {
    let leader = leader(&plan.judged);
    let mut text = match (plan.evicted_pod(), plan.stop.wait()) {
        (Some(pod), _) if plan.watches_exit() => format!(
            "evict Pod {}, wait for it to exit (fence it if it still renews after {}), then free the Lease",
            pod.key,
            wait(exit_limit(plan, options))
        ),
        (Some(pod), _) if plan.hand_over().is_some_and(Move::awaits_replacement) => format!(
            "evict Pod {} so that a replacement starts, fence it once that runs, then free the Lease",
            pod.key
        ),
        (Some(pod), _) => format!(
            "evict Pod {} so that a replacement starts, watch for {} that it has stopped (fence it if it renews), then free the Lease",
            pod.key,
            wait(safety_wait(plan))
        ),
        (None, Some(length)) if plan.fences_if_renewed => format!(
            "watch for {} that {leader} has stopped (fence it if it renews), then free the Lease",
            wait(length)
        ),
        (None, Some(length)) => format!(
            "watch for {} that {leader} has stopped, then free the Lease",
            wait(length)
        ),
        (None, None) if plan.stop == Stop::Fence => {
            let process = match plan.judged.pod() {
                Some(_) => "container",
                None => "process",
            };
            format!(
                "fence {leader} out with a placeholder holder, then free the Lease; its {process} will probably restart"
            )
        }
        (None, None) => format!("free the Lease, since {leader} has stopped"),
    };
    for legacy_lock in &plan.legacy_locks {
        text += &format!(", with its legacy {} lock", legacy_lock.kind);
    }
    text
}

fn safety_wait(plan: &Plan) -> Duration {
    let stop = wait_for_silent(&plan.judged, Some(plan.judged.verdict.observed));
    stop.wait().unwrap_or_default()
}

fn gap(plan: &Plan, planned: &Move) -> String {
    let usual = usual_takeover_time(plan);
    let whole_fence = wait(fence_length(plan.duration, None) + usual);
    if planned.awaits_replacement() {
        return format!("nobody will lead for up to {whole_fence}");
    }
    let mut gap = match plan.stop {
        Stop::Evict if plan.watches_exit() => format!(
            "about {}, plus up to {} if the Pod uses its whole grace period",
            wait(usual + namesake_wait(plan)),
            wait(grace_period(plan))
        ),
        Stop::Evict => format!("about {} more", wait(safety_wait(plan) + usual)),
        Stop::Fence if plan.watches_exit() => format!(
            "about {} if the container exits when it loses the Lease, as most do; otherwise for up to {whole_fence}",
            wait(usual)
        ),
        Stop::Fence => format!("up to {whole_fence}"),
        stop => format!(
            "about {} more",
            wait(stop.wait().unwrap_or_default() + usual)
        ),
    };
    if plan.stop == Stop::Evict || plan.fences_if_renewed {
        gap += &format!("; for up to {whole_fence} if it has to be fenced");
    }
    if planned.standbys.is_empty() {
        return format!("nobody will lead for {gap}; longer if a new Pod is slow to start");
    }
    format!("nobody will lead for {gap}")
}
