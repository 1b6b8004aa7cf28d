//! The facts as one check sees them.

use crate::checks::Check;
use crate::checks::finding::Finding;
use crate::facts::campaign::{Campaign, Failures, LoggedCause};
use crate::facts::case::Case;
use crate::facts::store::{Facts, WorkloadWithoutLease};
use crate::model::election::candidates::{Candidate, Election};
use crate::model::election::workload::described;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::Time;
use crate::model::verdict::State;
use crate::model::workload::FoundBy;

pub struct Scene<'a> {
    pub facts: &'a Facts,
    /// Every Lease, even one that an earlier finding explains.
    pub all: &'a [Case<'a>],
    /// The Leases that no earlier finding explains in place of this check.
    pub cases: Vec<&'a Case<'a>>,
    /// The same for the workloads that have no Lease.
    pub without_lease: Vec<&'a WorkloadWithoutLease>,
    pub earlier: &'a [Finding],
    /// Whether the Leases that the user asked about are all in one namespace.
    pub is_one_namespace: bool,
}

impl<'a> Scene<'a> {
    /// Applies a rule about one Lease to each of those that the user asked about.
    pub fn each(&self, rule: impl Fn(&Self, &Case) -> Option<Finding>) -> Vec<Finding> {
        let asked = self.cases.iter().filter(|case| !case.observed.is_context);
        asked.filter_map(|case| rule(self, case)).collect()
    }

    pub fn each_election(&self, rule: impl Fn(&Self, &Case) -> Option<Finding>) -> Vec<Finding> {
        self.each(|scene, case| case.is_election().then(|| rule(scene, case))?)
    }

    /// Whether a reported finding of an earlier check explains this Lease.
    pub fn is_explained_by(&self, check: &Check, lease: &Key) -> bool {
        let mut findings = self.earlier.iter();
        findings.any(|finding| finding.is(check) && finding.explains.contains(lease))
    }

    pub fn election_of(&self, without: &WorkloadWithoutLease) -> Election<'a> {
        let inventory = &self.facts.inventory;
        let workload = described(&without.workload, FoundBy::CommandLine, false, inventory);
        Election::of_workload(&workload, inventory)
    }

    /// What the log of each live candidate says. One whose log was not read is left out.
    pub fn campaigns<'c>(&self, case: &Case<'c>) -> Vec<(Candidate<'c>, Campaign)> {
        let campaign = |candidate: Candidate<'c>| {
            // The leader's renewals say nothing of a standby's requests.
            let is_standby = case.state() == State::Held && !candidate.has_identity;
            let worked = if is_standby {
                case.acquired()
            } else {
                case.last_write()
            };
            let logs = &self.facts.logs;
            Some((
                candidate,
                logs.campaign(candidate.pod, case.key, worked, case.now())?,
            ))
        };
        case.election
            .live()
            .into_iter()
            .filter_map(campaign)
            .collect()
    }

    /// The same for a workload whose Lease does not exist.
    pub fn campaigns_of(&self, without: &WorkloadWithoutLease) -> Vec<(Candidate<'a>, Campaign)> {
        let unnamed = Key::new(&without.workload.namespace, "");
        let lease = without.expected.as_ref().unwrap_or(&unnamed);
        let campaign = |candidate: Candidate<'a>| {
            let logs = &self.facts.logs;
            Some((
                candidate,
                logs.campaign(candidate.pod, lease, None, self.facts.now)?,
            ))
        };
        self.election_of(without)
            .live()
            .into_iter()
            .filter_map(campaign)
            .collect()
    }

    /// The error that a candidate's requests for this Lease still get.
    pub fn current_failure(&self, case: &Case) -> Option<LoggedCause> {
        let campaigns = self.campaigns(case);
        let failures = campaigns
            .iter()
            .filter_map(|(_, campaign)| current(campaign));
        failures
            .map(|it| it.cause.clone())
            .min_by(|a, b| a.cause.cmp(&b.cause))
    }

    /// Why its candidates lost the Lease or cannot take it, by what they logged after its last write.
    pub fn cause(&self, case: &Case) -> Option<LoggedCause> {
        self.cause_since(case, case.last_write()?)
    }

    pub fn cause_since(&self, case: &Case, since: Time) -> Option<LoggedCause> {
        let pods: Vec<&Pod> = case.election.candidates.iter().map(|it| it.pod).collect();
        self.facts
            .logs
            .cause_since(&pods, case.key, since, case.now())
    }
}

pub fn current(campaign: &Campaign) -> Option<&Failures> {
    campaign
        .failures
        .as_ref()
        .filter(|failures| failures.are_current)
}

pub fn keys<'a>(cases: impl IntoIterator<Item = &'a &'a Case<'a>>) -> Vec<Key> {
    cases.into_iter().map(|case| case.key.clone()).collect()
}
