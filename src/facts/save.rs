//! Writes the facts that a run used to a file, and takes them from such a file again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::dump::archive::write::{self, Contents};
use crate::facts::load::{Place, Request};
use crate::facts::pod_logs;
use crate::facts::store::{Asked, Facts, Observed, WhileWatched};
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};
use crate::model::time::Time;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedFacts<F> {
    of_all: F,
    of_each_lease: BTreeMap<Key, SavedObservation>,
    logs_read: BTreeSet<Key>,
    #[serde(default)]
    logs_read_at: BTreeMap<Key, Time>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SavedObservation {
    is_context: bool,
    watched: WhileWatched,
    asked: Asked,
}

/// Gives a sentence that says what was written.
pub fn write(out: impl Write, facts: &Facts) -> io::Result<String> {
    let observation = |it: &Observed| {
        let saved = SavedObservation {
            is_context: it.is_context,
            watched: it.watched.clone(),
            asked: it.asked.clone(),
        };
        (it.key().clone(), saved)
    };
    let unlisted = facts.missing.iter().find(|it| it.need == Need::Leases);
    let contents = Contents {
        saved_at: facts.now,
        unlisted: unlisted.map(Missing::sentence),
        leases: facts.leases.iter().map(|it| &it.judged).collect(),
        inventory: &facts.inventory,
        logs: facts
            .logs
            .read
            .iter()
            .map(|pod| (pod, facts.logs.of(pod)))
            .collect(),
        facts: json!(SavedFacts {
            of_all: facts,
            of_each_lease: facts.leases.iter().map(observation).collect(),
            logs_read: facts.logs.read.clone(),
            logs_read_at: facts.logs.read_at.clone(),
        }),
    };
    write::write(out, contents)
}

/// `asked` has the Leases and workloads in question, and `saved` is what [`write`] stored.
pub fn restore(dump: &Dump, saved: &Value, mut asked: Facts, request: &Request) -> Facts {
    let mut saved: SavedFacts<Facts> = match SavedFacts::deserialize(saved) {
        Ok(saved) => saved,
        Err(cause) => {
            asked.note_missing(
                Need::States,
                Gap::Failed(format!("the saved facts are not valid: {cause}")),
            );
            return asked;
        }
    };
    let mut facts = saved.of_all;
    facts.inventory = dump.inventory.clone();
    facts.logs = pod_logs::from_dump(dump, saved.logs_read.iter().collect());
    facts.logs.read_at = saved.logs_read_at;

    let are_named = request.place == Place::AroundLeases;
    let chosen: HashSet<&Key> = asked.leases.iter().map(Observed::key).collect();
    for judged in &dump.leases {
        let key = &judged.lease.key;
        let observation = saved.of_each_lease.remove(key).unwrap_or_default();
        facts.leases.push(Observed {
            is_context: !chosen.contains(key) || (observation.is_context && !are_named),
            watched: observation.watched,
            asked: observation.asked,
            ..judged.clone().into()
        });
    }
    match &request.place {
        Place::Cluster => {}
        Place::Namespace(name) => keep_only_namespace(&mut facts, name),
        Place::AroundLeases => keep_only_named(&mut facts, asked),
    }

    for Missing { need, gap } in facts.logs.missing() {
        facts.note_missing(need, gap);
    }
    if facts.reads.is_empty() {
        facts.note_missing(Need::ApiTimes, Gap::NotSaved);
    }
    if facts.flow_schemas.is_empty() && facts.gap(Need::FlowSchemas).is_none() {
        facts.note_missing(Need::FlowSchemas, Gap::NotSaved);
    }
    let is_always_needed = |need: Need| matches!(need, Need::Leases | Need::States);
    facts
        .missing
        .retain(|it| request.needs.contains(&it.need) || is_always_needed(it.need));
    facts
}

fn keep_only_namespace(facts: &mut Facts, name: &str) {
    facts
        .workloads_without_lease
        .retain(|it| it.workload.namespace == name);
    facts
        .leader_for_life_locks
        .retain(|it| it.key.namespace == name);
    if name != NODE_LEASE_NAMESPACE {
        facts.nodes_without_lease.clear();
    }
}

fn keep_only_named(facts: &mut Facts, asked: Facts) {
    let is_named = |name: &String| asked.nodes_without_lease.iter().any(|it| it.name == *name);
    facts
        .nodes_without_lease
        .retain(|node| is_named(&node.name));
    for without in &mut facts.workloads_without_lease {
        without.is_named = false;
    }
    for named in asked.workloads_without_lease {
        let competes = |it: &&mut Observed| {
            facts
                .inventory
                .campaigns
                .get(it.key())
                .is_some_and(|ids| ids.contains(&named.workload))
        };
        let mut own = facts.leases.iter_mut().filter(competes).peekable();
        if own.peek().is_some() {
            own.for_each(|it| it.is_context = false);
        } else if let Some(saved) = facts
            .workloads_without_lease
            .iter_mut()
            .find(|it| it.workload == named.workload)
        {
            saved.is_named = true;
        } else {
            facts.workloads_without_lease.push(named);
        }
    }
}
