//! Runs every check over the facts. It skips, ignores and merges, so that no check has to.

use std::collections::{HashMap, HashSet};

use crate::checks::finding::{Finding, Severity, Step, StepKind, allowed_for};
use crate::checks::ignore::Ignore;
use crate::checks::scene::Scene;
use crate::checks::{CHECKS, Check, api_slow, mass_stall, no_leader, routine};
use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::{Facts, WorkloadWithoutLease};
use crate::model::need::{Missing, Need};
use crate::model::record::Key;

#[derive(Debug, Default)]
pub struct Diagnosis {
    /// The worst comes first.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// How many Leases were checked, or `None` if they could not be listed.
    pub leases: Option<usize>,
    /// How many errors and warnings the user chose to ignore.
    pub ignored: usize,
    /// A fact that is missing because a request failed. Ignoring a check does not hide this.
    pub failure: Option<Missing>,
}

/// A check that could not be made, or only in part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub check: &'static str,
    pub missing: Missing,
}

/// The part of a diagnosis that is about one Lease.
#[derive(Debug)]
pub struct LeaseDiagnosis {
    pub lease: Key,
    pub findings: Vec<Finding>,
    /// What to do if the Lease were released, and nobody took it. It is `None` if no workload is known.
    pub if_left_free: Option<Hint>,
    /// What there is to do or to know that no finding says.
    pub routine: Vec<Step>,
}

impl Diagnosis {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|it| it.severity == severity)
            .count()
    }

    /// Whether any finding is this severe, or worse.
    pub fn fails(&self, fail_on: Severity) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity <= fail_on)
    }
}

impl LeaseDiagnosis {
    /// The best comes first, and there is always one. At most `most` are from the findings.
    pub fn steps(&self, most: usize) -> Vec<&Step> {
        let mut steps: Vec<&Step> = Vec::new();
        let is_new = |steps: &[&Step], step: &Step| {
            let command = &step.hint.command;
            steps
                .iter()
                .all(|it| *it != step && (command.is_none() || it.hint.command != *command))
        };
        for step in self.findings.iter().flat_map(|finding| &finding.steps) {
            let has_room = steps.len() < most;
            if has_room && is_new(&steps, step) {
                steps.push(step);
            }
        }
        for step in &self.routine {
            if is_new(&steps, step) {
                steps.push(step);
            }
        }
        steps
    }

    /// The advice for a command that shows no findings: the first step, with its Lease or its cause.
    pub fn first_hints(&self) -> Vec<Hint> {
        let steps = self.steps(2);
        let second_half = steps
            .get(1)
            .filter(|step| step.kind == StepKind::SecondHalf);
        let chosen = steps.first().into_iter().chain(second_half);
        let mut hints: Vec<Hint> = chosen.map(|step| step.hint.clone()).collect();
        if let Some(first) = hints.first_mut() {
            first.text = match self.findings.first() {
                Some(finding) if finding.beside_verdict.is_none() => {
                    format!("{}; {}", finding.message(), first.text)
                }
                _ => format!("{}: {}", self.lease, first.text),
            };
        }
        hints
    }
}

pub fn diagnose(facts: &Facts, ignore: &Ignore) -> Diagnosis {
    let (findings, ignored) = run(facts, &facts.cases(), ignore);
    let mut skipped = skipped(facts);
    skipped.retain(|skipped| !ignore.hides_check(skipped.check));
    Diagnosis {
        findings: merge(findings),
        skipped,
        leases: facts
            .gap(Need::Leases)
            .is_none()
            .then(|| facts.in_question().count()),
        ignored,
        failure: facts.failure().cloned(),
    }
}

/// Diagnoses each Lease in question apart, in their order. Also gives the problems that are about none of them.
pub fn diagnose_each(facts: &Facts, ignore: &Ignore) -> (Vec<LeaseDiagnosis>, Vec<Finding>) {
    let cases = facts.cases();
    let (mut findings, _) = run(facts, &cases, ignore);
    // A stall is over by now, so what it left behind is the thing to mend first.
    findings.sort_by_key(|finding| finding.is(&mass_stall::CHECK));
    let mut diagnoses = Vec::new();
    let is_about = |finding: &Finding, case: &Case| {
        let is_of_workload =
            finding.workload.is_some() && finding.workload.as_ref() == case.workload();
        let is_general = finding.workload.is_none()
            && finding.leases.is_empty()
            && finding.severity != Severity::Info;
        is_of_workload || is_general || finding.leases.contains(case.key)
    };
    let asked = || cases.iter().filter(|case| !case.observed.is_context);
    for case in asked() {
        let own: Vec<Finding> = findings
            .iter()
            .filter(|it| is_about(it, case))
            .cloned()
            .collect();
        diagnoses.push(LeaseDiagnosis {
            lease: case.key.clone(),
            if_left_free: no_leader::if_left_free(facts, case),
            routine: allowed_for(case.judged, routine::steps(facts, case, &own)),
            findings: own,
        });
    }
    findings.retain(|finding| finding.severity != Severity::Info);
    findings.retain(|finding| !asked().any(|case| is_about(finding, case)));
    (diagnoses, findings)
}

fn skipped(facts: &Facts) -> Vec<Skipped> {
    let mut skipped = Vec::new();
    for missing in &facts.missing {
        let suffers = |check: &&&Check| match missing.need {
            // Only the check that says why can do without the Leases.
            Need::Leases => check.name != api_slow::CHECK.name,
            need => check.needs.contains(&need),
        };
        skipped.extend(CHECKS.iter().filter(suffers).map(|check| Skipped {
            check: check.name,
            missing: missing.clone(),
        }));
    }
    skipped
}

/// Gives the findings, the worst first, and how many problems were ignored.
fn run(facts: &Facts, cases: &[Case], ignore: &Ignore) -> (Vec<Finding>, usize) {
    let by_key: HashMap<&Key, &Case> = cases.iter().map(|case| (case.key, case)).collect();
    let mut findings: Vec<Finding> = Vec::new();
    let mut ignored = 0;
    for check in CHECKS {
        for mut finding in (check.run)(&scene(check, facts, cases, &findings)) {
            finding.check = check.name;
            let is_context =
                |key: &Key| by_key.get(key).is_some_and(|case| case.observed.is_context);
            let is_for_nobody = |it: &Finding| {
                !it.leases.is_empty()
                    && it.leases.iter().all(is_context)
                    && !it.is(&api_slow::CHECK)
            };
            if is_for_nobody(&finding) {
                continue;
            }
            if !ignore.keeps(&mut finding, |key| Some(by_key.get(key)?.judged))
                || is_for_nobody(&finding)
            {
                ignored += usize::from(finding.severity != Severity::Info);
                continue;
            }
            if let [only] = &finding.leases[..]
                && let Some(case) = by_key
                    .get(only)
                    .filter(|it| it.judged.protection().is_some())
            {
                finding.steps = allowed_for(case.judged, finding.steps);
                finding.group = None;
            }
            findings.push(finding);
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    (findings, ignored)
}

fn scene<'a>(
    check: &Check,
    facts: &'a Facts,
    cases: &'a [Case<'a>],
    earlier: &'a [Finding],
) -> Scene<'a> {
    let stands_in = |other: &&&Check| other.stands_in_for.iter().any(|it| it.name == check.name);
    let names: Vec<&str> = CHECKS.iter().filter(stands_in).map(|it| it.name).collect();
    let causes = || earlier.iter().filter(|it| names.contains(&it.check));
    let explained: HashSet<&Key> = causes().flat_map(|finding| &finding.explains).collect();
    let is_open = |it: &&WorkloadWithoutLease| {
        causes().all(|cause| cause.workload.as_ref() != Some(&it.workload))
    };
    let mut namespaces = facts.in_question().map(|it| &it.key().namespace);
    let first = namespaces.next();
    Scene {
        facts,
        all: cases,
        cases: cases
            .iter()
            .filter(|case| !explained.contains(case.key))
            .collect(),
        without_lease: facts
            .workloads_without_lease
            .iter()
            .filter(is_open)
            .collect(),
        earlier,
        is_one_namespace: namespaces.all(|it| Some(it) == first),
    }
}

/// Joins the findings that one message can speak for.
fn merge(findings: Vec<Finding>) -> Vec<Finding> {
    let mut positions: HashMap<(&str, Severity, String), usize> = HashMap::new();
    let mut merged: Vec<(Finding, Vec<Key>)> = Vec::new();
    for finding in findings {
        let mut position = merged.len();
        if let Some(group) = &finding.group {
            let group = (finding.check, finding.severity, group.name.clone());
            position = *positions.entry(group).or_insert(position);
        }
        match merged.get_mut(position) {
            Some((_, others)) => others.extend(finding.leases),
            None => merged.push((finding, Vec::new())),
        }
    }
    let join = |(mut first, others): (Finding, Vec<Key>)| {
        if !others.is_empty() {
            first.absorb(others);
        }
        first
    };
    merged.into_iter().map(join).collect()
}
