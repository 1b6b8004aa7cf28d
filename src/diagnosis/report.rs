//! Runs every check over the evidence. `doctor`, `describe` and the hints of other commands all use the result.

use std::collections::{HashMap, HashSet};

use crate::diagnosis::checks::{
    api, clock, flapping, heartbeat, leaderless, locks, missing, renewing, silent, stall, webhook,
};
use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::finding::{Check, Finding, Severity};
use crate::diagnosis::ignore::Ignore;
use crate::diagnosis::merge::merge;
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;
use crate::diagnosis::routine;
use crate::diagnosis::skipped::Skipped;
use crate::model::election::candidates::Election;
use crate::model::record::{Key, Lease};

#[derive(Debug, Default)]
pub struct Diagnosis {
    /// The worst comes first.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// How many Leases were checked, or `None` if they could not be listed.
    pub leases: Option<usize>,
    /// How many errors and warnings the user chose to ignore.
    pub ignored: usize,
}

/// The part of a diagnosis that is about one Lease.
#[derive(Debug)]
pub struct LeaseDiagnosis {
    pub findings: Vec<Finding>,
    /// What would be wrong if the Lease were released, and nobody took it.
    pub if_left_free: Option<Finding>,
    /// What there is to do or to know about an election that works.
    routine: Vec<Remedy>,
}

impl LeaseDiagnosis {
    /// The best comes first, and there is always one.
    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        self.findings
            .iter()
            .flat_map(|finding| &finding.remedies)
            .chain(&self.routine)
    }

    /// Whether the standbys may not take the Lease, or believe that they hold it already.
    pub fn rules_out_failover(&self) -> bool {
        self.findings.first().is_some_and(|finding| {
            finding.severity == Severity::Error
                && matches!(
                    finding.check(),
                    Check::CandidateForbidden | Check::SharedIdentity
                )
        })
    }
}

impl Diagnosis {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// Whether any finding is this severe, or worse.
    pub fn fails(&self, fail_on: Severity) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity <= fail_on)
    }
}

pub fn diagnose(evidence: &Evidence, ignore: &Ignore) -> Diagnosis {
    let mut run = Checker::new(evidence, ignore);
    let mut own = Vec::new();
    for observed in &evidence.leases {
        let findings = run.own_findings(observed, &evidence.election(observed));
        own.extend(findings.into_iter().map(|finding| (observed, finding)));
    }
    let mut findings = run.shared;
    findings.extend(merge(own));
    sort(&mut findings);
    let mut skipped = evidence.skipped.clone();
    skipped.retain(|skipped| !ignore.hides_check(skipped.check));
    Diagnosis {
        findings,
        skipped,
        leases: evidence
            .list_failure
            .is_none()
            .then_some(evidence.leases.len()),
        ignored: run.ignored,
    }
}

/// Diagnoses each of the first `count` Leases apart. The others are there only to show shared causes.
pub fn diagnose_each(evidence: &Evidence, count: usize) -> Vec<LeaseDiagnosis> {
    let ignore = Ignore::default();
    let mut run = Checker::new(evidence, &ignore);
    let mut diagnoses = Vec::new();
    for observed in evidence.leases.iter().take(count) {
        let election = evidence.election(observed);
        let mut findings = run.own_findings(observed, &election);
        let shared = run
            .shared
            .iter()
            .filter(|finding| finding.leases.contains(&observed.judged.lease.key));
        findings.extend(shared.cloned());
        sort(&mut findings);
        // A stall is over by now, so what it left behind is the thing to mend first.
        findings.sort_by_key(|finding| finding.check() == Check::MassStall);
        let mut routine = Vec::new();
        if findings
            .iter()
            .all(|finding| finding.check() == Check::ClockSkew)
        {
            routine = Remedy::allowed_for(&observed.judged, routine::remedies(observed, &election));
        }
        diagnoses.push(LeaseDiagnosis {
            findings,
            if_left_free: leaderless::if_left_free(observed, &election),
            routine,
        });
    }
    diagnoses
}

fn sort(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| (finding.severity, finding.check()));
}

/// One pass over the evidence. Shared causes are found first, because they stand in for their effects.
struct Checker<'a> {
    evidence: &'a Evidence,
    ignore: &'a Ignore,
    leases: HashMap<&'a Key, &'a Lease>,
    /// The findings that are not about one Lease.
    shared: Vec<Finding>,
    /// The Leases that get no finding of their own.
    explained: HashSet<Key>,
    in_stall: HashSet<Key>,
    ignored: usize,
}

impl<'a> Checker<'a> {
    fn new(evidence: &'a Evidence, ignore: &'a Ignore) -> Self {
        let leases = evidence
            .leases
            .iter()
            .map(|observed| &*observed.judged.lease);
        let mut checker = Self {
            evidence,
            ignore,
            leases: leases.map(|lease| (&lease.key, lease)).collect(),
            shared: Vec::new(),
            explained: HashSet::new(),
            in_stall: HashSet::new(),
            ignored: 0,
        };
        checker.find_shared_causes();
        checker.add_shared(missing::nodes(evidence));
        checker.add_shared(clock::local(evidence));
        for lock in &evidence.leader_for_life_locks {
            checker.add_shared(locks::legacy(lock));
        }
        checker
    }

    fn find_shared_causes(&mut self) {
        let evidence = self.evidence;
        for hook in &evidence.webhooks {
            if self.add_shared(Some(webhook::check(hook, evidence))) {
                self.explained.extend(webhook::blocked_by(hook, evidence));
            }
        }
        let stall = stall::check(evidence)
            .filter(|stall| !stall.leases.iter().all(|key| self.explained.contains(key)));
        let stalled = stall
            .as_ref()
            .map(|stall| stall.leases.clone())
            .unwrap_or_default();
        if self.add_shared(api::check(evidence)) {
            self.explained.extend(api::expired(evidence));
            self.in_stall.extend(stalled);
        } else if self.add_shared(stall) {
            self.in_stall.extend(stalled);
        }
    }

    /// Returns whether there was a finding, and it is to be reported.
    fn add_shared(&mut self, finding: Option<Finding>) -> bool {
        let finding = self.unless_ignored(finding);
        let is_reported = finding.is_some();
        self.shared.extend(finding);
        is_reported
    }

    fn own_findings(&mut self, observed: &Observed, election: &Election) -> Vec<Finding> {
        let evidence = self.evidence;
        if self.explained.contains(&observed.judged.lease.key) {
            return Vec::new();
        }
        let mut findings = if observed.is_election() {
            self.election_findings(observed, election)
        } else {
            Vec::new()
        };
        let others = [
            missing::namespace(observed, evidence),
            renewing::kubelet_without_node(observed),
            heartbeat::check(observed),
            locks::stuck(observed),
            clock::holder(observed, evidence),
        ];
        findings.extend(
            others
                .into_iter()
                .filter_map(|finding| self.unless_ignored(finding)),
        );
        for finding in &mut findings {
            finding.remedies =
                Remedy::allowed_for(&observed.judged, std::mem::take(&mut finding.remedies));
        }
        findings
    }

    /// The order is the policy: a finding that names the cause stands in for those that name its effects.
    fn election_findings(&mut self, observed: &Observed, election: &Election) -> Vec<Finding> {
        if let Some(forbidden) = self.unless_ignored(leaderless::forbidden(observed, election)) {
            return vec![forbidden];
        }
        if let Some(no_leader) = self.unless_ignored(leaderless::no_leader(observed, election)) {
            return vec![no_leader];
        }
        let is_in_stall = self.in_stall.contains(&observed.judged.lease.key);
        let flapping = self.unless_ignored(flapping::check(observed, self.evidence, is_in_stall));
        let is_between_crashes = flapping.is_some() && flapping::may_be_between_crashes(observed);
        let is_recovering = is_in_stall && silent::has_just_restarted(&observed.judged);
        let holder = renewing::shared_identity(observed, election)
            .or_else(|| renewing::zombie(observed, election))
            .or_else(|| renewing::foreign(observed, election))
            .or_else(|| {
                silent::check(observed, election).filter(|_| !is_between_crashes && !is_recovering)
            });
        self.unless_ignored(holder)
            .into_iter()
            .chain(flapping)
            .collect()
    }

    /// Takes the ignored Leases out of a finding, and drops the finding if that leaves none.
    fn unless_ignored(&mut self, finding: Option<Finding>) -> Option<Finding> {
        let mut finding = finding?;
        let check = finding.check();
        // A slow API server is a problem whichever Leases it affects.
        let stands_alone =
            finding.leases.is_empty() || matches!(finding.problem, Problem::ApiSlow(_));
        finding.leases.retain(|key| match self.leases.get(key) {
            Some(lease) => !self.ignore.hides(check, lease),
            None => !self.ignore.names(key),
        });
        if self.ignore.hides_check(check) || (finding.leases.is_empty() && !stands_alone) {
            self.ignored += usize::from(finding.severity != Severity::Info);
            return None;
        }
        Some(finding)
    }
}
