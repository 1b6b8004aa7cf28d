//! `no-leader`: an election is Free, although its workload should lead.

use crate::checks::finding::{Finding, Step};
use crate::checks::pods::{self, PodsState, TIME_TO_TAKE};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, flapping, leftover, steps};
use crate::error::Hint;
use crate::facts::campaign::Standing;
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::model::need::Need;
use crate::model::time::{Time, age};
use crate::model::verdict::State;

pub static CHECK: Check = Check {
    name: "no-leader",
    needs: &[Need::Pods, Need::Workloads],
    stands_in_for: &[&flapping::CHECK],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "An election that has been Free for over 30 s while its workload has or wants Pods. It quotes why a Pod cannot be created or scheduled",
        first_step: "Crashing Pods: their logs. Idle Pods: a restart",
    },
};

/// Why a Free election has no leader.
pub enum Vacancy<'a> {
    /// A candidate is about to take it.
    Brief,
    /// With the reason why there is nothing to do.
    Harmless(&'static str),
    Outage {
        free_for: i64,
        pods: PodsState<'a>,
    },
}

pub fn vacancy<'a>(facts: &'a Facts, case: &'a Case) -> Vacancy<'a> {
    let now = case.now();
    let (Some(workload), Some(state)) = (
        &case.election.workload,
        PodsState::of(facts, &case.election, now),
    ) else {
        return Vacancy::Harmless(
            "nothing, unless it should have a leader: no Pod is known to compete for it",
        );
    };
    if case.is_start_up_lock() {
        return Vacancy::Harmless(
            "nothing: by its name, it is taken at start-up and then given back",
        );
    }
    if workload.wanted == Some(0) {
        return Vacancy::Harmless("nothing, unless it should run: its workload is scaled to zero");
    }
    if leftover::replaced_by(facts, case).is_some() {
        return Vacancy::Harmless(
            "nothing: its workload now competes for another Lease, so prune may delete this one",
        );
    }
    let live = case.election.live();
    let freed = case.last_write().unwrap_or(now);
    let free_for = now.seconds_since(freed);
    let are_all_starting = !live.is_empty() && live.iter().all(|it| pods::is_starting(it.pod, now));
    if (free_for <= TIME_TO_TAKE && !state.is_refused()) || are_all_starting {
        return Vacancy::Brief;
    }
    if pods::are_newer_and_healthy(&live, freed, now)
        && !facts.inventory.campaigns.contains_key(case.key)
    {
        return Vacancy::Harmless(
            "nothing, unless it should have a leader: its workload's Pods are healthy, and have never used it",
        );
    }
    Vacancy::Outage {
        free_for,
        pods: state,
    }
}

fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    let workload = case
        .election
        .workload
        .as_ref()
        .filter(|_| case.state() == State::Free)?;
    let Vacancy::Outage { free_for, pods } = vacancy(scene.facts, case) else {
        return None;
    };
    let mut message = format!(
        "{} has had no leader for {}, and {} {}",
        case.key,
        age(free_for),
        pods::named(workload),
        pods.words()
    );
    if let PodsState::Idle { count, .. } = pods {
        let campaigns = scene.campaigns(case);
        message += if campaigns
            .iter()
            .any(|(_, it)| it.standing != Standing::NotTrying)
        {
            ". A log shows an attempt to take it, and no error that goes on, so they may be hung"
        } else if campaigns.len() >= count {
            ", but none is trying to become leader"
        } else {
            ". They may be hung, or no longer trying; not all of their logs were read"
        };
    }
    let finding = Finding::about(case, pods::severity(workload), message);
    let group = format!("{} {}", case.key.namespace, workload.id);
    Some(
        finding
            .step(step(case, &pods))
            .because(scene.cause(case))
            .in_group(group),
    )
}

fn step(case: &Case, pods: &PodsState) -> Step {
    let is_idle = matches!(pods, PodsState::Idle { .. });
    let restart = steps::restart_candidates("restart", &case.election);
    restart.filter(|_| is_idle).unwrap_or_else(|| pods.step())
}

/// What to do if a held Lease were released, and nobody took it.
pub fn if_left_free(facts: &Facts, case: &Case) -> Option<Hint> {
    let pods = PodsState::of(facts, &case.election, case.now())?;
    let mut hint = step(case, &pods).hint;
    hint.text = format!(
        "{} {}; if none takes {} soon, {}",
        case.workload()?,
        pods.words(),
        case.key,
        hint.text
    );
    Some(hint)
}

/// When running candidates should have taken a Free election, if they have not.
pub fn idle_since(facts: &Facts, case: &Case) -> Option<Time> {
    let is_idle = case.is_election()
        && case.state() == State::Free
        && matches!(
            vacancy(facts, case),
            Vacancy::Outage {
                pods: PodsState::Idle { .. },
                ..
            }
        );
    Some(case.last_write().filter(|_| is_idle)?.plus(TIME_TO_TAKE))
}
