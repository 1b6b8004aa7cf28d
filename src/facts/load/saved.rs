//! Loads facts from saved files.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use k8s_openapi::api::core::v1::Namespace;

use crate::dump::Dump;
use crate::facts::load::webhooks::LeaseWebhooks;
use crate::facts::load::{Request, logs, namespaces, renewals, rights, surroundings, workloads};
use crate::facts::pod_logs;
use crate::facts::store::{Facts, Observed};
use crate::model::election::workload;
use crate::model::flow_schema::FlowSchemas;
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};

pub fn load(dump: &Dump, mut facts: Facts, request: &Request) -> Facts {
    facts.inventory = dump.inventory.clone();
    let times = dump.leases.iter().map(|judged| judged.verdict.observed);
    facts.now = times.max().unwrap_or_else(|| jiff::Timestamp::now().into());
    let namespaces = namespaces(&facts, &request.place);
    let chosen: HashSet<Key> = facts.leases.iter().map(|it| it.key().clone()).collect();
    let others = dump
        .leases
        .iter()
        .filter(|it| !chosen.contains(&it.lease.key));
    facts
        .leases
        .extend(others.cloned().map(Observed::as_context));
    if request.needs.contains(&Need::Logs) {
        ask_candidates(dump, &mut facts, request, namespaces.as_ref());
    }
    add_surroundings(dump, &mut facts, namespaces.as_ref());
    let mut missing = facts.inventory.missing();
    missing.extend(facts.logs.missing());
    for Missing { need, gap } in missing {
        facts.note_missing(need, gap);
    }
    facts.missing.sort_by_key(|missing| missing.need);
    facts.missing.retain(|it| request.needs.contains(&it.need));
    facts
}

fn ask_candidates(
    dump: &Dump,
    facts: &mut Facts,
    request: &Request,
    namespaces: Option<&BTreeSet<String>>,
) {
    let asks_neighbours = request.needs.contains(&Need::Neighbours);
    if asks_neighbours {
        let mut ids = workloads::with_roles(&dump.inventory);
        ids.retain(|id| namespaces.is_none_or(|it| it.contains(&id.namespace)));
        for judged in &dump.leases {
            judged.workload.iter().for_each(|it| _ = ids.remove(&it.id));
        }
        for id in ids {
            workloads::entry(facts, &id);
        }
    }
    // A saved log costs no request, so in a whole cluster too every workload is asked.
    let everywhere: BTreeSet<String> = dump
        .inventory
        .pods()
        .map(|pod| pod.key.namespace.clone())
        .collect();
    let everyone_in = asks_neighbours.then(|| namespaces.unwrap_or(&everywhere));
    let chosen = logs::choose(facts, &dump.inventory, everyone_in);
    facts.logs = pod_logs::from_dump(dump, chosen.iter().map(|(pod, _)| &pod.key).collect());
    if facts.logs.read.is_empty() {
        return;
    }
    for (key, ids) in logs::note_campaigns(&facts.logs, Rc::make_mut(&mut facts.inventory)) {
        let is_asked_for = logs::is_asked_for(facts, &ids, &request.place);
        match facts.leases.iter_mut().find(|it| *it.key() == key) {
            Some(observed) => {
                observed.is_context &= !is_asked_for;
                if let Some(found) = workload::find(&observed.judged, &facts.inventory) {
                    observed.judged.workload = Some(found.into());
                }
            }
            None => ids
                .iter()
                .for_each(|id| workloads::entry(facts, id).expected = Some(key.clone())),
        }
    }
    let inventory = facts.inventory.clone();
    workloads::settle(facts, &inventory);
}

fn add_surroundings(dump: &Dump, facts: &mut Facts, namespaces: Option<&BTreeSet<String>>) {
    let mut not_saved = vec![Need::ApiTimes, Need::LeaderForLifeLocks];
    if rights::questions(facts, &facts.inventory)
        .iter()
        .any(Option::is_some)
    {
        not_saved.push(Need::Rights);
    }
    if facts
        .cases()
        .iter()
        .any(|case| renewals::doubt(case).is_some())
    {
        not_saved.push(Need::Renewals);
    }
    match LeaseWebhooks::saved(dump) {
        Some(webhooks) => facts.webhooks = webhooks.covering(&facts.leases),
        None => not_saved.push(Need::Webhooks),
    }
    match dump.objects.list::<Namespace>("Namespace") {
        Some(saved) => facts.terminating_namespaces = surroundings::terminating_among(&saved),
        None => not_saved.push(Need::Namespaces),
    }
    match dump.objects.list("FlowSchema") {
        Some(saved) => facts.flow_schemas = FlowSchemas::new(saved),
        None => not_saved.push(Need::FlowSchemas),
    }
    if facts
        .cases()
        .iter()
        .any(|case| !case.observed.is_context && case.config_map(&dump.inventory).is_some())
    {
        not_saved.push(Need::ConfigMaps);
    }
    for need in not_saved {
        facts.note_missing(need, Gap::NotSaved);
    }
    // A dump may hold only some Leases, so a Node's is missed only when its namespace shows why.
    let named = std::mem::take(&mut facts.nodes_without_lease);
    if facts.terminating_namespaces.contains(NODE_LEASE_NAMESPACE)
        && namespaces.is_none_or(|it| it.contains(NODE_LEASE_NAMESPACE))
    {
        let leases = dump.leases.iter().map(|judged| &judged.lease.key);
        facts.nodes_without_lease = surroundings::without_lease(&dump.inventory, leases);
        facts
            .nodes_without_lease
            .retain(|node| named.is_empty() || named.iter().any(|it| it.name == node.name));
    }
}
