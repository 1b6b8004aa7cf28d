//! What to say when a name or a selection finds nothing.

use crate::cluster::leases::Scope;
use crate::error::{Error, Hint, Subcommand};
use crate::model::election::inventory::Inventory;
use crate::model::filter::Filter;
use crate::model::holder::{HolderStatus, Reason};
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::model::record::Key;

/// `known` holds the Leases, and `inventory` the workloads, that the user may have meant.
pub fn explain(
    missing: &[&Name],
    scope: &Scope,
    known: &[Key],
    inventory: &Inventory,
) -> Vec<(Key, Error)> {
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
        let mut workloads = inventory.workloads_naming(&name.name);
        let workload = workloads
            .find(|id| id.name == name.name && namespace.is_none_or(|it| it == id.namespace));
        let mut near = Vec::from_iter(workload.and_then(|id| id.argument()));
        near.extend(name.near(known).into_iter().map(Key::to_string));
        let hint = if near.is_empty() {
            Hint::plugin("to see what there is", Subcommand::List, ["-A"])
        } else {
            format!("did you mean {}?", near.join(" or ")).into()
        };
        let mut error =
            Error::failed(format!("Lease {:?} not found{place}{selected}", name.name)).hint(hint);
        error.hints.extend(for_other_kind(name));
        (Key::new(namespace.unwrap_or_default(), &name.name), error)
    };
    missing.iter().map(explain).collect()
}

/// For `node/x` and the like, whose first part was taken for a namespace.
fn for_other_kind(name: &Name) -> Option<Hint> {
    match name.namespace.as_deref()? {
        "no" | "node" | "nodes" => Some(Hint::plugin(
            "to see the Leases that are held on a Node",
            Subcommand::List,
            ["-A", &format!("--node={}", name.name)],
        )),
        "rs" | "replicaset" | "replicasets" | "svc" | "service" | "job" | "cronjob" => {
            Some("in KIND/NAME, the kind can be lease, deploy, sts, ds or pod".into())
        }
        _ => None,
    }
}

/// The errors for those of `leases` that `filter` leaves out only because their holder is not known.
pub fn unknown_holders(filter: &Filter, leases: &[Judged]) -> Vec<Error> {
    let ambiguous = leases
        .iter()
        .filter_map(|judged| may_be_on_node(judged, filter.node.as_ref()?));
    ambiguous.chain(unseen_holders(filter, leases)).collect()
}

fn may_be_on_node(judged: &Judged, node: &String) -> Option<Error> {
    let key = &judged.lease.key;
    let mut nodes = judged.namesakes_nodes().iter().flatten();
    nodes.find(|other| *other == node)?;
    let message = format!(
        "--node may have missed {key}: its holder's identity fits several Pods, and one of them runs on {node}"
    );
    let words = [key.name.as_str(), "-n", &key.namespace];
    Some(Error::failed(message).hint(Hint::plugin("to see them", Subcommand::Describe, words)))
}

fn unseen_holders(filter: &Filter, leases: &[Judged]) -> Option<Error> {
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
