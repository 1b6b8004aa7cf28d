//! What can go wrong with an election that works today. A risk is added by writing one file and naming it in [`ALL`].

pub mod assessment;
mod change;
pub mod explanation;
pub mod json;
mod low_priority;
mod no_standby;
mod one_node;
pub mod overview;
mod short_deadline;
#[cfg(test)]
mod tests;
mod unsafe_timings;
mod webhook;

use std::time::Duration;

use crate::error::Hint;
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::need::Need;
use crate::model::timings::reading::Reading;
use crate::model::timings::settings::Settings;

/// The worst comes first.
pub static ALL: [&Risk; 6] = [
    &short_deadline::RISK,
    &unsafe_timings::RISK,
    &no_standby::RISK,
    &one_node::RISK,
    &webhook::RISK,
    &low_priority::RISK,
];

pub struct Risk {
    pub name: &'static str,
    /// The manual's words for it, which also stand below the table.
    pub when: &'static str,
    /// The manual's words for its remedy.
    #[cfg_attr(not(test), expect(dead_code))]
    pub change: &'static str,
    needs: &'static [Need],
    /// One step cures many elections, so its steps stand below the table, and no row names it.
    has_common_steps: bool,
    rule: fn(&Subject) -> Option<Warning>,
}

/// What a risk's rule found in one election.
pub struct Warning {
    pub message: String,
    pub steps: Vec<Hint>,
}

/// One election, as a rule sees it.
pub struct Subject<'a> {
    case: &'a Case<'a>,
    facts: &'a Facts,
    reading: &'a Reading,
    settings: Option<&'a Settings>,
    outage: Duration,
}

/// All that the risks need.
pub fn needs() -> Vec<Need> {
    ALL.iter().flat_map(|risk| risk.needs).copied().collect()
}

impl Subject<'_> {
    fn workload_object(&self) -> Option<&WorkloadObject> {
        self.case.workload_object(&self.facts.inventory)
    }

    /// `kubectl VERB deployment/x -n NAMESPACE MORE`, if the workload is certain and kubectl can change it.
    fn kubectl(&self, text: &str, verb: &str, more: &[&str]) -> Option<Hint> {
        let id = self.case.certain_workload()?;
        let workload = [&id.argument()?, "-n", &id.namespace];
        let words = verb.split(' ').chain(workload).chain(more.iter().copied());
        Some(Hint::kubectl(text, words))
    }
}

impl PartialEq for Risk {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
