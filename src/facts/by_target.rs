//! Chooses the Leases of the workloads and Pods that the user named, and says why one has none.

use std::collections::BTreeSet;

use crate::error::{Error, Exit, Hint, Subcommand};
use crate::facts::query::{Found, Query};
use crate::facts::store::WorkloadWithoutLease;
use crate::model::annotations;
use crate::model::election::inventory::Inventory;
use crate::model::election::target::Target;
use crate::model::election::workload::account_of;
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::name::{Name, TargetKind};
use crate::model::need::Need;
use crate::model::record::Key;

/// Adds to `found` those of `leases` that belong to the targets of `name`. They must have been looked up.
pub fn choose(
    query: &Query,
    name: &Name,
    targets: &[Target],
    leases: &[Judged],
    inventory: &Inventory,
    found: &mut Found,
) {
    if targets.is_empty() && !name.is_glob() {
        note_missing(name, inventory, found);
    }
    for target in targets {
        let own = leases.iter().filter(|judged| target.owns(judged));
        let (guessed, chosen): (Vec<&Judged>, Vec<&Judged>) =
            own.partition(|judged| query.is_for_writing && target.guesses(judged));
        if chosen.is_empty() && !guessed.is_empty() {
            found
                .problems
                .extend(guessed.iter().map(|it| only_a_guess(it, target)));
        } else if chosen.is_empty() && !name.is_glob() {
            match target {
                Target::MissingPod(_) => note_missing(name, inventory, found),
                _ => note_no_lease(target, inventory, found),
            }
        }
        for judged in chosen {
            let key = &judged.lease.key;
            if !name.is_glob() {
                found.exact.insert(key.clone());
            }
            if found.leases.iter().all(|known| known.lease.key != *key) {
                found.leases.push(judged.clone());
            }
        }
    }
    found.targets.extend_from_slice(targets);
}

fn only_a_guess(judged: &Judged, target: &Target) -> Error {
    let key = &judged.lease.key;
    let message =
        format!("it is only a guess that {key} belongs to {target}, so it was not changed");
    let words = [key.name.as_str(), "-n", &key.namespace];
    Error::new(Exit::Refused, message).hint(Hint::plugin(
        format!("if that is right, give {key} as NAME. To see what the guess rests on"),
        Subcommand::Describe,
        words,
    ))
}

fn note_missing(name: &Name, inventory: &Inventory, found: &mut Found) {
    let (kind, gap) = match name.target {
        Some(TargetKind::Workload(kind)) => (kind.as_str(), inventory.unseen.get(&Need::Workloads)),
        _ if inventory.forbidden().iter().any(|it| *it != "Nodes") => {
            ("Pod", Some(&Gap::Forbidden))
        }
        _ => ("Pod", inventory.gap.as_ref()),
    };
    let namespace = found.namespace.as_deref();
    let place = namespace.map(|namespace| format!(" in namespace {namespace}"));
    let place = place.unwrap_or_default();
    let subject = format!("{kind} {:?}", name.name);
    let cause = match gap {
        Some(Gap::Forbidden) => "no permission".to_owned(),
        Some(Gap::TimedOut(_)) => "the request timed out".to_owned(),
        Some(Gap::Failed(cause) | Gap::Partial(cause)) => cause.clone(),
        Some(Gap::NotSaved) | None => {
            let files = if inventory.gap == Some(Gap::NotSaved) {
                " in the saved files"
            } else {
                ""
            };
            let mut error = Error::failed(format!("{subject} not found{place}{files}"));
            if let Some(near) = similar_workloads(name, namespace, inventory) {
                error = error.hint(format!("did you mean {near}?"));
            } else if namespace.is_some() {
                error = error.hint(format!(
                    "-n is the {kind}'s namespace; -A looks in all of them"
                ));
            }
            let key = Key::new(namespace.unwrap_or_default(), &name.name);
            return found.misses.push((key, error));
        }
    };
    let message = format!("cannot read {subject}{place}: {cause}");
    found
        .problems
        .push(Error::failed(message).hint("give the Lease's own name instead"));
}

/// Those with a name like `name`, of any kind, as far as their Pods have shown them.
fn similar_workloads(
    name: &Name,
    namespace: Option<&str>,
    inventory: &Inventory,
) -> Option<String> {
    let mut workloads = inventory.workloads_in(namespace);
    workloads.retain(|id| name.near([&Key::new(&id.namespace, &id.name)]).len() == 1);
    let near: BTreeSet<String> = workloads.iter().filter_map(|id| id.argument()).collect();
    (!near.is_empty()).then(|| Vec::from_iter(near.into_iter().take(3)).join(" or "))
}

fn note_no_lease(target: &Target, inventory: &Inventory, found: &mut Found) {
    let mut error = Error::failed(format!("no Lease was found for {target}"));
    if let Target::Workload(id) = target {
        let account = account_of(id, inventory);
        let expected = account.map(|account| inventory.grants.leases_of(&account));
        if let Some(argument) = id.argument() {
            let words = [argument.as_str(), "-n", &id.namespace];
            let text = "to check its Pods and their permissions";
            error = error.hint(Hint::plugin(text, Subcommand::Describe, words));
            error = error.hint(format!(
                "if it has one, annotate that Lease with {}={}/{argument}",
                annotations::WORKLOAD,
                id.namespace
            ));
        }
        found.without_lease.push(WorkloadWithoutLease {
            workload: id.clone(),
            expected: expected.unwrap_or_default().into_iter().next(),
            is_named: true,
            missing_rights: None,
        });
    }
    found.misses.push((target.key(), error));
}
