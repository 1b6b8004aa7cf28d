//! What to say when a name or a selection finds nothing.

use crate::cluster::leases::Scope;
use crate::error::{Error, Hint, Subcommand};
use crate::lease::filter::Filter;
use crate::lease::holder::{HolderStatus, Reason};
use crate::lease::judged::Judged;
use crate::lease::name::Name;
use crate::lease::record::Key;

/// `known` holds the Leases that the user may have meant.
pub fn explain(missing: &[&Name], scope: &Scope, known: &[Key]) -> Vec<(Key, Error)> {
    let explain = |name: &&Name| {
        let namespace = name.namespace_or(scope.namespace.as_deref());
        let place = namespace
            .map(|namespace| format!(" in namespace {namespace}"))
            .unwrap_or_default();
        let selected = if scope.labels.is_empty() && scope.fields.is_empty() {
            ""
        } else {
            " by that selector"
        };
        let near: Vec<String> = name.near(known).into_iter().map(Key::to_string).collect();
        let hint = if near.is_empty() {
            Hint::plugin("to see what there is", Subcommand::List, ["-A"])
        } else {
            format!("did you mean {}?", near.join(" or ")).into()
        };
        let error =
            Error::failed(format!("Lease {:?} not found{place}{selected}", name.name)).hint(hint);
        (Key::new(namespace.unwrap_or_default(), &name.name), error)
    };
    missing.iter().map(explain).collect()
}

/// An error if `filter` leaves out any of `leases` only because its holder could not be looked up.
pub fn unseen_holders(filter: &Filter, leases: &[Judged]) -> Option<Error> {
    let is_unseen = |judged: &&Judged| {
        judged.holder.as_ref().is_some_and(|holder| {
            holder.status == HolderStatus::Forbidden
                || matches!(holder.reason, Some(Reason::Gap(_)))
        })
    };
    let unseen = leases.iter().filter(is_unseen);
    let missed = unseen
        .filter(|judged| !filter.allows_holder(judged))
        .count();
    let flag = if filter.node.is_some() {
        "--node"
    } else {
        "--holder-status"
    };
    (missed > 0).then(|| {
        Error::failed(format!(
            "{flag} may have missed Leases: {missed} of the holders could not be looked up"
        ))
    })
}
