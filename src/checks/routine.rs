//! What to do about a Lease, beside what the checks find.

use crate::checks::finding::{Finding, Severity, Step, StepKind};
use crate::checks::no_leader::{self, Vacancy};
use crate::checks::pods::PodsState;
use crate::checks::{heartbeat, steps, stuck_lock};
use crate::facts::case::Case;
use crate::facts::store::{Facts, NextWrite};
use crate::model::holder::HolderStatus;
use crate::model::systems::system::Type;
use crate::model::verdict::State;

/// A leader that renews may be hung whatever else is wrong, so no finding hides the step for that.
pub fn steps(facts: &Facts, case: &Case, findings: &[Finding]) -> Vec<Step> {
    if findings.is_empty() {
        return without_findings(facts, case);
    }
    if !case.is_election() || case.state() != State::Held || case.is_silent() {
        return Vec::new();
    }
    let has_problem = findings.iter().any(|it| it.severity != Severity::Info);
    let mut steps = while_held(case);
    steps.retain(|step| step.kind == StepKind::Displace || !has_problem);
    steps
}

fn without_findings(facts: &Facts, case: &Case) -> Vec<Step> {
    let step = match (case.judged.verdict.kind, case.state()) {
        (Type::Heartbeat, _) => heartbeat::step(case),
        (_, State::Held) => return while_held(case),
        (_, State::Fenced) => steps::watch("wait, and see who takes it", case.key),
        (_, State::Unknown | State::Stale) => steps::watch("see whether it is renewed", case.key),
        (_, State::Locked) => stuck_lock::step(case),
        (Type::Lock, State::Free) => nothing("nothing: the lock can be taken"),
        (Type::Election, State::Free) => {
            match (
                no_leader::vacancy(facts, case),
                PodsState::of(facts, &case.election, case.now()),
            ) {
                (Vacancy::Harmless(why), _) => nothing(why),
                (_, Some(pods)) if pods.lacks_pods() => pods.step(),
                _ => steps::watch(
                    "a candidate should take it soon. To see that happen",
                    case.key,
                ),
            }
        }
    };
    vec![step]
}

/// A hung process can go on renewing, and only the user can tell whether it does its work.
fn while_held(case: &Case) -> Vec<Step> {
    let status = case.judged.holder_status();
    if status == Some(HolderStatus::NotFound)
        && case.observed.asked.next_write != Some(NextWrite::Renewed)
    {
        let text = "no Pod here has its holder's name: it has just stopped, or it runs elsewhere. To see whether it still renews";
        return vec![steps::watch(text, case.key)];
    }
    if case.is_held_from_outside() {
        return vec![nothing(
            "nothing: its holder runs outside this cluster's Pods, as a hosted control plane does",
        )];
    }
    if case.judged.pod().is_some_and(|pod| pod.terminating) {
        let text = "its holder's Pod is Terminating, and a candidate should take it once that has exited. To see that happen";
        return vec![steps::watch(text, case.key)];
    }
    let mut all = vec![nothing("nothing, if it is doing its work")];
    if case.election.standbys().next().is_some() {
        all.push(steps::failover(
            "if it is hung, or to move it to a standby",
            case.key,
        ));
    } else if steps::is_replaceable(case) {
        all.push(steps::replace(
            "if it is hung, replace its Pod; no standby is Ready",
            case.key,
        ));
    } else {
        all.push(steps::restart_holder(
            "a hung process can go on renewing; if it does no work, restart it",
            case,
        ));
        if case.judged.pod().is_none() {
            all.push(steps::force_release(
                "to let another candidate lead, take it from its holder",
                case.key,
            ));
        }
    }
    all
}

fn nothing(text: &str) -> Step {
    StepKind::Nothing.step(text)
}
