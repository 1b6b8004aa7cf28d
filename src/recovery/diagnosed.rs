//! All that recovery asks of the checks.

use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::{Check, Finding};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;
use crate::diagnosis::report::{LeaseDiagnosis, diagnose_each};
use crate::diagnosis::skipped::SkipReason;
use crate::error::Hint;
use crate::facts::Source;
use crate::facts::diagnose::briefly;
use crate::facts::evidence::around;
use crate::model::clue::Clue;
use crate::model::gap::Gap;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::output::advice;
use crate::render::{problem, remedy};

/// The first steps, if the candidates may not update the Lease or share one identity.
///
/// The error says why their rights could not be looked up.
pub async fn why_none_can_lead(source: &Source, judged: &Judged) -> Result<Option<Vec<Hint>>, Gap> {
    // A leader that renews shows that its workload has the rights.
    if !judged.is_suspect() && judged.namesakes_nodes().is_empty() {
        return Ok(None);
    }
    let mut evidence = Evidence::of([judged.clone()]);
    if let Ok(cluster) = source.require_cluster() {
        around::for_hints(cluster, &mut evidence).await;
    }
    for diagnosis in diagnose_each(&evidence, 1) {
        if diagnosis.rules_out_failover() {
            return Ok(Some(remedy::first_steps(&judged.lease.key, &diagnosis)));
        }
    }
    let mut skipped = evidence.skipped.into_iter();
    match skipped.find(|it| it.check == Check::CandidateForbidden) {
        None => Ok(None),
        Some(skipped) => match skipped.reason {
            SkipReason::Failed { failure, .. } => Err(Gap::Failed(failure)),
            _ => Err(Gap::Forbidden),
        },
    }
}

/// What to do about a Lease, going by the Lease and its holder alone.
pub fn advice_for(judged: &Judged) -> Vec<Hint> {
    remedy::advice_for(judged)
}

/// What to do first or instead, if a release is not the remedy.
pub async fn before_release(source: &Source, judged: &Judged) -> Vec<Hint> {
    let mut hints = Vec::new();
    for diagnosis in briefly(source, &[judged]).await {
        match diagnosis.remedies().next() {
            Some(Remedy::Release { .. } | Remedy::Nothing(_) | Remedy::ListLeftovers) | None => {}
            Some(_) => hints = remedy::first_steps(&judged.lease.key, &diagnosis),
        }
    }
    hints
}

/// What to do about Leases that were released and that nobody took. They are given as they were before.
pub async fn when_nobody_took(source: &Source, leases: &[&Judged]) -> Vec<Hint> {
    let mut hints = Vec::new();
    for (judged, diagnosis) in leases.iter().zip(briefly(source, leases).await) {
        for hint in why_nobody_took(judged, &diagnosis) {
            if !hints.contains(&hint) {
                hints.push(hint);
            }
        }
    }
    hints
}

fn why_nobody_took(judged: &Judged, diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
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
