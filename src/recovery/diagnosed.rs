//! All that recovery asks of the checks.

use crate::checks::examine::{briefly, facts_for_hints};
use crate::checks::finding::{Severity, StepKind};
use crate::checks::ignore::Ignore;
use crate::checks::runner::{LeaseDiagnosis, diagnose_each};
use crate::checks::{candidate_failing, candidate_forbidden, shared_identity};
use crate::error::Hint;
use crate::facts::Source;
use crate::facts::store::Facts;
use crate::model::clue::Clue;
use crate::model::gap::Gap;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::output::advice;

/// The first steps, if the candidates may not update the Lease or share one identity.
///
/// The error says why their rights could not be looked up.
pub async fn why_none_can_lead(source: &Source, judged: &Judged) -> Result<Option<Vec<Hint>>, Gap> {
    // A leader that renews shows that its workload has the rights.
    if !judged.is_suspect() && judged.namesakes_nodes().is_empty() {
        return Ok(None);
    }
    let facts = facts_for_hints(source, Facts::of([judged.clone()]), None).await;
    let (diagnoses, _) = diagnose_each(&facts, &Ignore::default());
    for diagnosis in diagnoses.iter().take(1) {
        let mut errors = diagnosis
            .findings
            .iter()
            .filter(|it| it.severity == Severity::Error);
        if errors.any(|it| it.is(&candidate_forbidden::CHECK) || it.is(&shared_identity::CHECK)) {
            return Ok(Some(diagnosis.first_hints()));
        }
    }
    match facts.gap(Need::Rights).or(facts.gap(Need::Pods)) {
        Some(gap) => Err(gap.clone()),
        None => Ok(None),
    }
}

/// What to do about a Lease, going by the Lease and its holder alone.
pub fn advice_for(judged: &Judged) -> Vec<Hint> {
    let (diagnoses, _) = diagnose_each(&Facts::of([judged.clone()]), &Ignore::default());
    let steps = diagnoses.iter().flat_map(|it| it.steps(usize::MAX));
    steps.map(|step| step.hint.clone()).collect()
}

/// What to do first or instead, if a release is not the remedy.
pub async fn before_release(source: &Source, judged: &Judged) -> Vec<Hint> {
    let diagnoses = briefly(source, Facts::of([judged.clone()])).await;
    let has_other_remedy = |diagnosis: &&LeaseDiagnosis| {
        let problem = diagnosis
            .findings
            .first()
            .filter(|it| it.severity != Severity::Info);
        let first = problem.and_then(|it| it.steps.first());
        first.is_some_and(|step| !matches!(step.kind, StepKind::Release | StepKind::Nothing))
    };
    diagnoses
        .first()
        .filter(has_other_remedy)
        .map_or(Vec::new(), LeaseDiagnosis::first_hints)
}

/// What to do about Leases that were released and that nobody took. They are given as they were before.
pub async fn when_nobody_took(source: &Source, leases: &[&Judged]) -> Vec<Hint> {
    let facts = Facts::of(leases.iter().copied().cloned());
    let mut hints = Vec::new();
    for (judged, diagnosis) in leases.iter().zip(briefly(source, facts).await) {
        for hint in why_nobody_took(judged, &diagnosis) {
            if !hints.contains(&hint) {
                hints.push(hint);
            }
        }
    }
    hints
}

fn why_nobody_took(judged: &Judged, diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
    let first = diagnosis.findings.first();
    if first
        .is_some_and(|it| it.is(&candidate_forbidden::CHECK) || it.is(&candidate_failing::CHECK))
    {
        return diagnosis.first_hints();
    }
    vec![
        diagnosis
            .if_left_free
            .clone()
            .unwrap_or_else(|| without_workload(judged)),
    ]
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
