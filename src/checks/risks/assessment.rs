//! Applies the risks to each election.

use std::cmp::Reverse;
use std::time::Duration;

use crate::checks::ignore::Ignore;
use crate::checks::risks::{ALL, Risk, Subject, Warning};
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::holder::Reason;
use crate::model::need::Missing;
use crate::model::record::Key;
use crate::model::systems::system::System;
use crate::model::timings::reading::Reading;
use crate::model::verdict::State;
use crate::model::workload::WorkloadId;

const PROVIDERS_NAMESPACE: &str = "kube-system";

/// All that `risks` found in one cluster or dump.
#[derive(Default)]
pub struct Forecast {
    pub outage: Duration,
    /// The worst comes first.
    pub elections: Vec<Assessment>,
    /// Each risk that could not be looked for, or only in part.
    pub skipped: Vec<(&'static Risk, Missing)>,
    /// The elections that were left out because they have no leader and no candidate.
    pub idle: usize,
    /// The elections that were left out by `--ignore` or the annotation.
    pub ignored: usize,
}

pub struct Assessment {
    pub key: Key,
    pub system: Option<&'static System>,
    pub workload: Option<WorkloadId>,
    /// The container whose settings were read.
    pub container: Option<String>,
    pub reading: Reading,
    pub fate: Fate,
    pub standbys: Option<usize>,
    /// It belongs to a control plane that runs outside the cluster. The user cannot change it, so it has no warnings.
    pub is_managed: bool,
    pub warnings: Vec<(&'static Risk, Warning)>,
    /// The warnings that were left out by `--ignore` or the annotation.
    pub ignored: usize,
}

/// What the outage does to a leader. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Ends,
    /// It depends on how long after a renewal the outage begins.
    MayEnd,
    /// There is none to end. Its numbers and risks are those of its next leader.
    NoLeader,
    /// Its library does not follow client-go's rules.
    Unknown,
    Survives,
}

impl Fate {
    pub fn of(reading: &Reading, outage: Duration) -> Self {
        match reading.predictable() {
            None => Self::Unknown,
            Some(timings) if outage <= timings.survives() => Self::Survives,
            Some(timings) if outage < timings.ends() => Self::MayEnd,
            Some(_) => Self::Ends,
        }
    }
}

impl Forecast {
    pub fn of(facts: &Facts, outage: Duration, ignore: &Ignore) -> Self {
        let mut forecast = Self {
            outage,
            ..Self::default()
        };
        for case in facts
            .cases()
            .iter()
            .filter(|it| it.is_election() && !it.observed.is_context)
        {
            if ignore.hides_lease(case.judged) {
                forecast.ignored += 1;
            } else if is_idle(case) {
                forecast.idle += 1;
            } else {
                forecast
                    .elections
                    .push(Assessment::of(case, facts, outage, ignore));
            }
        }
        forecast.elections.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let wanted = ALL.iter().filter(|risk| !ignore.hides_check(risk.name));
        for risk in wanted.filter(|_| !forecast.elections.is_empty()) {
            let missing = facts
                .missing
                .iter()
                .filter(|it| risk.needs.contains(&it.need));
            forecast
                .skipped
                .extend(missing.map(|it| (*risk, it.clone())));
        }
        forecast
    }

    pub fn has_risks(&self) -> bool {
        self.elections.iter().any(|it| !it.warnings.is_empty())
    }
}

impl Assessment {
    fn of(case: &Case, facts: &Facts, outage: Duration, ignore: &Ignore) -> Self {
        let reading = case.reading(&facts.inventory, &facts.config_maps);
        let settings = case.settings(&facts.inventory, &facts.config_maps);
        let subject = Subject {
            case,
            facts,
            reading: &reading,
            settings,
            outage,
        };
        let is_managed = is_managed(case, &facts.inventory);
        let mut warnings = Vec::new();
        for risk in ALL.into_iter().filter(|_| !is_managed) {
            warnings.extend((risk.rule)(&subject).map(|warning| (risk, warning)));
        }
        let found = warnings.len();
        warnings.retain(|(risk, _)| !ignore.hides(risk.name, case.judged));
        let fate = if has_leader(case) {
            Fate::of(&reading, outage)
        } else {
            Fate::NoLeader
        };
        Self {
            key: case.key.clone(),
            system: case.judged.verdict.system,
            workload: case.certain_workload().cloned(),
            container: settings
                .map(|it| it.container.clone())
                .filter(|it| !it.is_empty()),
            fate,
            reading,
            standbys: standbys(case),
            is_managed,
            ignored: found - warnings.len(),
            warnings,
        }
    }

    pub fn rank(&self) -> impl Ord + use<'_> {
        let survives = self.reading.timings.survives();
        (
            self.is_managed,
            self.fate,
            survives,
            Reverse(self.warnings.len()),
            &self.key,
        )
    }

    /// Only a leader writes. A standby reads.
    pub fn writes_per_second(&self) -> f64 {
        match self.fate {
            Fate::NoLeader => 0.0,
            _ => self.reading.timings.writes_per_second(),
        }
    }

    pub fn has(&self, risk: &Risk) -> bool {
        self.warnings.iter().any(|(own, _)| *own == risk)
    }
}

fn is_idle(case: &Case) -> bool {
    !has_leader(case) && case.election.live().is_empty()
}

fn has_leader(case: &Case) -> bool {
    matches!(case.state(), State::Held | State::Unknown)
}

/// The Ready candidates other than the leader. `None` if they were not all seen, or if some Pods do not campaign.
fn standbys(case: &Case) -> Option<usize> {
    case.certain_workload()?;
    let election = &case.election;
    if !election.is_complete
        || case
            .judged
            .verdict
            .system
            .is_some_and(|it| it.some_campaign)
    {
        return None;
    }
    // A leader whose identity names no Pod is one of those that were counted, and so is the next if there is none.
    let is_among_them = election.holders().next().is_none();
    Some(
        election
            .standbys()
            .count()
            .saturating_sub(is_among_them.into()),
    )
}

/// A provider keeps its Leases in kube-system, and renews them from hosts and Pods that the cluster does not have.
fn is_managed(case: &Case, inventory: &Inventory) -> bool {
    let is_outside = match case
        .judged
        .holder
        .as_ref()
        .and_then(|it| it.reason.as_ref())
    {
        Some(Reason::HostIsNoNode) => true,
        // Saved files that have Nodes and this namespace's Pods are taken to have them all.
        Some(Reason::Gap(Gap::NotSaved)) => {
            inventory.nodes().next().is_some()
                && inventory.pods_in(PROVIDERS_NAMESPACE).next().is_some()
        }
        _ => case.is_held_from_outside(),
    };
    let has_no_pods = case.election.live().is_empty();
    case.key.namespace == PROVIDERS_NAMESPACE && has_leader(case) && has_no_pods && is_outside
}
