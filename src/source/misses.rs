//! What to say when a name or a selection finds nothing.

use crate::cluster::leases::Scope;
use crate::error::{Error, Hint, Subcommand};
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
        let hint = match near.is_empty() {
            true => Hint::plugin("to see what there is", Subcommand::List, ["-A"]),
            false => format!("did you mean {}?", near.join(" or ")).into(),
        };
        let error =
            Error::failed(format!("Lease {:?} not found{place}{selected}", name.name)).hint(hint);
        (Key::new(namespace.unwrap_or_default(), &name.name), error)
    };
    missing.iter().map(explain).collect()
}
