//! Finds the Leases that `release` or `failover` is to act on.

use std::rc::Rc;

use crate::commands::report;
use crate::commands::reporter::Reporter;
use crate::error::Result;
use crate::facts::Source;
use crate::facts::query::Query;
use crate::model::election::inventory::Inventory;
use crate::model::filter::Filter;
use crate::model::judged::Judged;
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::plan::Plan;
use crate::recovery::run::task::Job;
use crate::recovery::words::report::Report;
use crate::ui::Ui;

pub struct Chosen {
    pub judged: Judged,
    /// It was asked for by its exact name, so that not acting on it is an error.
    pub is_exact: bool,
    /// A Lease that was named gets an answer, even if the selection leaves it out.
    pub is_selected: bool,
}

pub struct ChosenLeases {
    pub leases: Vec<Chosen>,
    pub inventory: Rc<Inventory>,
}

impl Chosen {
    pub fn job(self, plan: Plan, goal: Goal) -> Job {
        Job {
            judged: self.judged,
            plan,
            goal,
            exact: self.is_exact,
        }
    }
}

/// Reports what is missing or unreadable. `applies` narrows a glob or a selection, and never an exact name.
pub async fn find(
    ui: &Ui,
    source: &Source,
    mut query: Query,
    applies: impl Fn(&Judged) -> bool,
    reporter: &mut Reporter<'_>,
) -> Result<ChosenLeases> {
    let filter = query.filter.clone();
    // With an exact name, --holder is a guard, which the plan checks.
    let for_exact_names = Filter {
        holder: None,
        ..filter.clone()
    };
    if query.names.iter().any(|name| !name.is_glob()) {
        query.filter = Filter::default();
    }
    let mut found = source.find(&query.clone().for_writing()).await?;
    let mut leases = Vec::new();
    for judged in std::mem::take(&mut found.leases) {
        let is_exact = found.exact.contains(&judged.lease.key);
        let filter = if is_exact { &for_exact_names } else { &filter };
        let is_selected = filter.allows_lease(&judged) && filter.allows_holder(&judged);
        if is_exact || (is_selected && applies(&judged)) {
            leases.push(Chosen {
                judged,
                is_exact,
                is_selected,
            });
        }
    }
    report::unseen_holders(ui, source, &found);
    if leases.is_empty() {
        report::if_empty(ui, &query, &found, "matching Leases");
    }
    for problem in &found.problems {
        reporter.report_all(std::iter::empty(), problem);
    }
    for (key, error) in found.misses {
        reporter.report(Report::not_found(&key, error, query.ignore_not_found));
    }
    Ok(ChosenLeases {
        leases,
        inventory: found.inventory,
    })
}
