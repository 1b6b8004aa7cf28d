//! Answers a query from saved files.

use crate::cluster::leases::Scope;
use crate::error::Result;
use crate::lease::judged::Judged;
use crate::lease::name::Name;
use crate::lease::record::Key;
use crate::source::dump::Dump;
use crate::source::dump::selector::Selectors;
use crate::source::misses;
use crate::source::query::{Found, Query};

pub fn find(dump: &Dump, query: &Query, scope: &Scope) -> Result<Found> {
    let selectors = Selectors::parse(&scope.labels, &scope.fields)?;
    let namespace = scope.namespace.as_deref();
    let mut leases: Vec<&Judged> = dump.leases.iter().collect();
    leases.retain(|judged| {
        query.is_named(&judged.lease.key, namespace) && selectors.matches(&judged.lease)
    });

    let exists = |name: &Name| {
        name.is_glob()
            || leases
                .iter()
                .any(|judged| name.matches(&judged.lease.key, namespace))
    };
    let missing: Vec<&Name> = query.names.iter().filter(|name| !exists(name)).collect();
    let known: Vec<Key> = dump
        .leases
        .iter()
        .map(|judged| judged.lease.key.clone())
        .collect();

    leases.retain(|judged| query.filter.allows_lease(judged) && query.filter.allows_holder(judged));
    Ok(Found {
        leases: leases.into_iter().cloned().collect(),
        inventory: dump.inventory.clone(),
        namespace: scope.namespace.clone(),
        misses: misses::explain(&missing, scope, &known),
        problems: dump.unreadable.clone(),
    })
}
