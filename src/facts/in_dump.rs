//! Answers a query from saved files.

use crate::cluster::leases::Scope;
use crate::dump::Dump;
use crate::dump::selector::Selectors;
use crate::error::Result;
use crate::facts::query::{Found, Query};
use crate::facts::{by_target, misses};
use crate::model::election::target::Target;
use crate::model::judged::Judged;
use crate::model::record::Key;

pub fn find(dump: &Dump, query: &Query, scope: &Scope) -> Result<Found> {
    let selectors = Selectors::parse(&scope.labels, &scope.fields)?;
    let namespace = scope.namespace.as_deref();
    let selected = || dump.leases.iter().filter(|it| selectors.matches(&it.lease));
    let mut found = Found {
        inventory: dump.inventory.clone(),
        namespace: scope.namespace.clone(),
        problems: dump.unreadable.clone(),
        ..Found::default()
    };
    let named = selected().filter(|judged| query.is_named(&judged.lease.key, namespace));
    let is_allowed = |judged: &Judged| query.filter.allows_lease(judged);
    found.leases = named.filter(|judged| is_allowed(judged)).cloned().collect();

    let mut missing = Vec::new();
    for name in &query.names {
        if selected().any(|judged| name.matches(&judged.lease.key, namespace)) {
            continue;
        }
        if name.target.is_some() {
            let targets = Target::all_named(name, namespace, &dump.inventory, &dump.leases);
            let is_owned = |judged: &&Judged| targets.iter().any(|target| target.owns(judged));
            let leases: Vec<Judged> = selected().filter(is_owned).cloned().collect();
            by_target::choose(query, name, &targets, &leases, &dump.inventory, &mut found);
        } else if !name.is_glob() {
            missing.push(name);
        }
    }
    let known: Vec<Key> = dump.leases.iter().map(|it| it.lease.key.clone()).collect();
    found
        .misses
        .extend(misses::explain(&missing, scope, &known, &dump.inventory));

    found.leases.retain(is_allowed);
    if query.filter.node.is_some() {
        found
            .problems
            .extend(misses::unknown_holders(&query.filter, &found.leases));
    }
    found
        .leases
        .retain(|judged| query.filter.allows_holder(judged));
    let holder = query.filter.holder.as_deref();
    found.holder_is_node = holder.is_some_and(|it| dump.inventory.node_is_ready(it).is_some());
    Ok(found)
}
