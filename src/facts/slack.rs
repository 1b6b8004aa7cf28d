//! The Leases that would be Stale but for the time allowed for collecting a dump.

use crate::dump::Dump;
use crate::dump::selector::Selectors;
use crate::facts::query::{Found, Query};
use crate::model::filter::Filter;
use crate::model::judged::Judged;
use crate::model::verdict::State;

/// Those that `query` selects, whichever states it asks for.
pub fn held_by_slack<'a>(dump: &'a Dump, query: &Query, found: &Found) -> Vec<&'a Judged> {
    let selectors = Selectors::parse(&query.label_selector, &query.field_selector);
    let filter = Filter {
        states: vec![State::Held],
        ..query.filter.clone()
    };
    let is_selected = |judged: &&Judged| {
        let is_named = query.is_named(&judged.lease.key, found.namespace.as_deref());
        (is_named || found.targets.iter().any(|target| target.owns(judged)))
            && selectors
                .as_ref()
                .is_ok_and(|selectors| selectors.matches(&judged.lease))
            && filter.allows_lease(judged)
            && filter.allows_holder(judged)
    };
    let expired = dump
        .leases
        .iter()
        .filter(|judged| judged.verdict.has_expired());
    expired.filter(is_selected).collect()
}
