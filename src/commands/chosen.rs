//! Finds the Leases that `release` or `failover` is to act on.

use std::rc::Rc;

use crate::commands::report;
use crate::commands::reporter::Reporter;
use crate::error::Result;
use crate::facts::Source;
use crate::facts::query::Query;
use crate::model::clue::Clue;
use crate::model::election::inventory::Inventory;
use crate::model::filter::Filter;
use crate::model::judged::Judged;
use crate::model::name::{Name, TargetKind};
use crate::model::systems::system::Type;
use crate::recovery::options::Options;
use crate::recovery::outcome::Ending;
use crate::recovery::outcome::report::Report;
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::plan::{Plan, Plans};
use crate::ui::Ui;

/// Reports what is missing or unreadable. A Lease that was named gets an answer, even if the selection leaves it out.
pub async fn find(
    ui: &Ui,
    source: &Source,
    mut query: Query,
    options: &Options,
    reporter: &mut Reporter<'_>,
) -> Result<(Plans, Rc<Inventory>)> {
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
    let mut plans = Plans::default();
    for judged in std::mem::take(&mut found.leases) {
        let is_exact = found.exact.contains(&judged.lease.key);
        let filter = if is_exact { &for_exact_names } else { &filter };
        let is_selected = filter.allows_lease(&judged) && filter.allows_holder(&judged);
        // A Node holds heartbeats and locks too, and for a failover a selection means only its elections.
        let applies = !options.is_failover() || judged.verdict.kind == Type::Election;
        let is_wanted = is_exact || (is_selected && applies);
        if !is_wanted {
            continue;
        }
        let refusal = if !is_selected {
            Some(Refusal::NotSelected)
        } else if !is_meant(&query, found.namespace.as_deref(), &judged) {
            Some(Refusal::NotHeldByPod)
        } else {
            None
        };
        let plan = Plan::new(judged, is_exact, options);
        match refusal {
            Some(refusal) => plans.ended.push((plan, Ending::Refused(refusal))),
            None => plans.active.push(plan),
        }
    }
    report::unseen_holders(ui, source, &found);
    if plans.active.is_empty() && plans.ended.is_empty() {
        report::if_empty(ui, &query, &found, "matching Leases");
    }
    for problem in &found.problems {
        reporter.report_all(std::iter::empty(), problem);
    }
    for (key, error) in found.misses {
        reporter.report(Report::not_found(&key, error, query.ignore_not_found));
    }
    Ok((plans, found.inventory))
}

/// Elsewhere `pod/x` stands for the Leases of x's workload. For a write it means only those that x holds.
pub fn is_meant(query: &Query, namespace: Option<&str>, judged: &Judged) -> bool {
    let holders_name = match judged.pod() {
        Some(pod) => Some(pod.key.name.as_str()),
        None => Clue::of(judged).map(|clue| clue.name),
    };
    let means_it = |name: &Name| match name.target {
        None => name.matches(&judged.lease.key, namespace),
        Some(TargetKind::Pod) => holders_name.is_some_and(|it| name.matches_name(it)),
        Some(TargetKind::Workload(kind)) => judged.workload.as_ref().is_some_and(|workload| {
            workload.id.known_kind() == Some(kind) && name.matches_name(&workload.id.name)
        }),
    };
    let mut names = query.names.iter();
    !names.any(|name| name.target == Some(TargetKind::Pod)) || query.names.iter().any(means_it)
}
