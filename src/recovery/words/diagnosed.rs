//! What the diagnosis of a Lease adds to its release.

use crate::diagnosis::finding::{Check, Finding};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;
use crate::diagnosis::report::LeaseDiagnosis;
use crate::error::Hint;
use crate::model::clue::Clue;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::output::advice;
use crate::render::{problem, remedy};

/// What to do first or instead, if a release is not the remedy.
pub fn before_release(judged: &Judged, diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
    match diagnosis.remedies().next() {
        Some(Remedy::Release { .. } | Remedy::Nothing(_) | Remedy::ListLeftovers) | None => {
            Vec::new()
        }
        Some(_) => remedy::first_steps(&judged.lease.key, diagnosis),
    }
}

/// Why nobody took a Lease that was released. `judged` is the Lease as it was before.
pub fn when_nobody_took_it(judged: &Judged, diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
    let key = &judged.lease.key;
    let is_forbidden = |finding: &Finding| finding.check() == Check::CandidateForbidden;
    if diagnosis.findings.first().is_some_and(is_forbidden) {
        return remedy::first_steps(key, diagnosis);
    }
    let Some(Finding {
        problem: Problem::NoLeader { workload, pods, .. },
        remedies,
        ..
    }) = &diagnosis.if_left_free
    else {
        return vec![without_workload(judged)];
    };
    let with_state = |mut step: Hint| {
        step.text = format!(
            "{} {}; if none takes {key} soon, {}",
            workload.id,
            problem::pods_state(pods),
            step.text
        );
        step
    };
    remedies.iter().map(remedy::hint).map(with_state).collect()
}

fn without_workload(judged: &Judged) -> Hint {
    let text = "no candidate seems to be running";
    let stem = Clue::of(judged).and_then(|clue| identity::stem(clue.name));
    if let (None, Some(stem)) = (judged.pod(), stem) {
        let words = ["get", "pods", "-n", &judged.lease.key.namespace];
        return Hint::kubectl(
            format!("{text}; if {stem} should be, restart it. To find its Pods"),
            words,
        );
    }
    let system = judged.verdict.system_name().unwrap_or("the controller");
    advice::restart(judged, &format!("{text}; restart {system}"))
}
