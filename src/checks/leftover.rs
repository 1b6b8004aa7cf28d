//! Whether a Lease is only left over, which is no problem at any age.

use crate::checks::finding::{Finding, Group, Severity, Step};
use crate::checks::scene::Scene;
use crate::checks::steps;
use crate::error::{Hint, Subcommand};
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::time::MINUTE;

/// A Lease that is older than a rollout by more than this was not brought by it.
const ROLLOUT_LENGTH: i64 = 10 * MINUTE;

/// The Lease that its workload's Pods compete for in its place, since a rollout renamed or moved it.
pub fn replaced_by(facts: &Facts, case: &Case) -> Option<Key> {
    let live = case.election.live();
    let logs = &facts.logs;
    let wanted: Vec<Key> = live
        .iter()
        .flat_map(|it| logs.leases_wanted(&it.pod.key))
        .collect();
    // A Pod that has held it, or whose log was not read, may want it still.
    let is_accounted_for = |revision| {
        live.iter()
            .any(|it| it.pod.revision() == revision && !logs.leases_wanted(&it.pod.key).is_empty())
    };
    if wanted.contains(case.key)
        || live
            .iter()
            .any(|it| it.has_identity || !is_accounted_for(it.pod.revision()))
    {
        return None;
    }
    let began = live
        .iter()
        .map(|it| it.pod.created)
        .chain([case.last_write()])
        .min()??;
    let is_new = |key: &Key| {
        let other = facts.leases.iter().find(|it| it.key() == key);
        other.is_none_or(|it| it.judged.lease.created >= Some(began.plus(-ROLLOUT_LENGTH)))
    };
    wanted.into_iter().find(is_new)
}

/// Whether the holder has stopped for good, and everything was looked at that could want the Lease.
pub fn has_no_workload_left(scene: &Scene, case: &Case) -> bool {
    let has_finished = case.judged.pod().is_some_and(|pod| pod.finished);
    let is_gone = case
        .judged
        .holder
        .as_ref()
        .is_some_and(|it| it.is_certainly_gone());
    let was_searched = scene.facts.gap(Need::Workloads).is_none() && case.election.is_complete;
    let has_ended = match case.workload() {
        Some(id) => id.kind == "Job" && (has_finished || is_gone),
        None => was_searched && (has_finished || is_gone),
    };
    case.is_stale() && has_ended && case.election.live().is_empty()
}

pub fn finding(scene: &Scene, case: &Case, text: &str) -> Finding {
    let is_recent = !case.is_long_dead();
    let age = is_recent.then_some("--older-than=0s");
    let prune = |text: &str, words: &[&str]| {
        Step::from(Hint::plugin(
            text,
            Subcommand::Prune,
            words.iter().copied().chain(age),
        ))
    };
    let namespace = case.key.namespace.as_str();
    // The leftovers of a whole cluster are one finding, unless they are new enough to be of interest.
    let scope: &[&str] = if is_recent || scene.is_one_namespace {
        &["-n", namespace]
    } else {
        &["-A"]
    };
    let group = Group {
        name: format!("{text} {scope:?}"),
        steps: Some(vec![prune(
            "delete those that nothing will miss; it asks first",
            scope,
        )]),
        text: None,
    };
    Finding::listing(vec![case.key.clone()], Severity::Info, text)
        .step(prune(
            "delete it, if nothing will miss it",
            &[&case.key.name, "-n", namespace],
        ))
        .step(steps::release(
            "if it is still in use, release it",
            case.key,
        ))
        .in_group(group)
}
