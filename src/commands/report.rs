//! What every command says about the parts of its answer that are missing.

use crate::dump;
use crate::dump::Dump;
use crate::error::{Error, Exit};
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::slack::held_by_slack;
use crate::facts::{Source, Store};
use crate::model::annotations;
use crate::model::gap::Gap;
use crate::model::need::Missing;
use crate::output;
use crate::ui::Ui;

/// Warns of what a look-up could not see, and of annotations that have no effect.
pub fn unseen_holders(ui: &Ui, source: &Source, found: &Found) {
    if found.holder_is_node {
        ui.tip("--holder matches the holder's identity. To select every leader that runs on that Node, use --node");
    }
    ignored_annotations(ui, found);
    if source.cluster().is_none() {
        return;
    }
    if let Some(gap) = &found.inventory.gap {
        let gap = output::election::gap(gap);
        ui.warn(&format!("some holders are Unknown because {gap}"));
    }
    let unseen = output::election::not_looked_at(&found.inventory);
    if !unseen.is_empty() {
        ui.warn(&format!("not looked at: {}", unseen.join(", ")));
    }
}

pub fn ignored_annotations(ui: &Ui, found: &Found) {
    let invalid = found
        .leases
        .iter()
        .flat_map(|judged| annotations::invalid(&judged.lease).map(|name| (&*judged.lease, name)));
    if let Some(warning) = output::election::invalid_annotations(invalid) {
        ui.warn(&warning);
    }
    let missing = &found.inventory.missing_workloads;
    if !missing.is_empty() {
        ui.warn(&output::election::missing_workloads(missing));
    }
}

/// Reports what was not found or not read, and gives the exit code that follows.
pub fn gaps(ui: &Ui, source: &Source, query: &Query, found: &Found) -> Exit {
    if let Store::Dump(dump) = &source.store {
        doubts_of_dump(ui, dump, query, found);
    }
    if let Some(namespace) = found
        .namespace
        .as_ref()
        .filter(|_| found.namespace_is_missing)
    {
        ui.warn(&format!("namespace {namespace:?} does not exist"));
    }
    let misses = found
        .misses
        .iter()
        .map(|(_, error)| error)
        .filter(|_| !query.ignore_not_found);
    let lookup = failed_lookup(query, found);
    let exits = misses
        .chain(&found.problems)
        .chain(&lookup)
        .map(|error| ui.report(error, &source.origin));
    exits.max().unwrap_or(Exit::Done)
}

/// A table only takes notes from its holders. Every other output is wrong without them.
fn failed_lookup(query: &Query, found: &Found) -> Option<Error> {
    if query.holders < HolderLookup::All {
        return None;
    }
    let error = Error::failed("the holders could not all be looked up");
    match found.inventory.gap.as_ref()? {
        Gap::TimedOut(_) => Some(error.hint("allow longer with --request-timeout")),
        Gap::Failed(_) => Some(error),
        Gap::Forbidden | Gap::NotSaved | Gap::Partial(_) => None,
    }
}

fn doubts_of_dump(ui: &Ui, dump: &Dump, query: &Query, found: &Found) {
    for warning in dump::words::left_out(&dump.left_out) {
        ui.warn(&warning);
    }
    let doubtful = held_by_slack(dump, query, found);
    if !doubtful.is_empty() {
        ui.warn(&dump::words::held_by_slack(&doubtful));
        ui.tip("if the dump was collected quickly, they are Stale. --at TIME judges them with no slack");
    }
}

/// Says that there is nothing to show, unless an error says why. `what` is as in "No Stale Leases".
pub fn if_empty(ui: &Ui, query: &Query, found: &Found, what: &str) {
    let has_error = !found.misses.is_empty() || !found.problems.is_empty();
    if found.leases.is_empty() && !has_error && !query.ignore_not_found {
        nothing_found(ui, query, found.namespace.as_deref(), what);
    }
}

pub fn nothing_found(ui: &Ui, query: &Query, namespace: Option<&str>, what: &str) {
    let names_have_no_namespace = query.names.iter().all(|name| name.namespace.is_none());
    match namespace.filter(|_| names_have_no_namespace) {
        Some(namespace) => {
            ui.say(&format!("No {what} found in namespace {namespace}."));
            ui.tip("add -A to look in all namespaces");
        }
        None => ui.say(&format!("No {what} found.")),
    }
}

/// For a command that suggests what to do about saved Leases.
pub fn remind_of_cluster(ui: &Ui, source: &Source) {
    if source.cluster().is_none() {
        ui.say("a suggested command with no --filename goes to your current cluster, which may not be the dump's");
    }
}

/// A diagnosis that lacks a fact because a request failed is no answer, whatever it found.
pub fn failure(ui: &Ui, failure: Option<&Missing>) -> Exit {
    match failure {
        Some(missing) => {
            ui.error(&missing.sentence());
            Exit::Failed
        }
        None => Exit::Done,
    }
}
