//! The evidence that saved files hold.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Event, Namespace};

use crate::diagnosis::checks::renewing::hinges_on_a_renewal;
use crate::diagnosis::evidence::{Evidence, NODE_LEASE_NAMESPACE, NodeWithoutLease, Observed};
use crate::diagnosis::finding::Check;
use crate::diagnosis::skipped::{SkipReason, Unread};
use crate::dump::Dump;
use crate::facts::evidence::around::EventsByLease;
use crate::facts::evidence::reading::{HOLDER_CHECKS, WORKLOAD_CHECKS};
use crate::facts::evidence::webhooks::LeaseWebhooks;
use crate::facts::evidence::{events, namespaces, rights};
use crate::model::event::{LeaseEvent, lease_event};
use crate::model::record::Key;

/// Completes the evidence about some of a dump's Leases, and gives the Events if it has any.
pub fn complete(dump: &Dump, evidence: &mut Evidence) -> Option<EventsByLease> {
    evidence.set_inventory(dump.inventory.clone());
    if dump.inventory.pods().next().is_none() {
        evidence.skip(&WORKLOAD_CHECKS, &SkipReason::NotSaved(Unread::Pods));
        evidence.skip(&HOLDER_CHECKS, &SkipReason::NotSaved(Unread::Pods));
    }
    if rights::questions(evidence).iter().any(Option::is_some) {
        evidence.skip(&[Check::CandidateForbidden], &SkipReason::NeedsCluster);
    }
    if evidence
        .leases
        .iter()
        .any(|observed| hinges_on_a_renewal(observed, &evidence.election(observed)))
    {
        evidence.skip(&[Check::ForeignHolder], &SkipReason::NeedsCluster);
    }
    match LeaseWebhooks::saved(dump) {
        Some(webhooks) => evidence.webhooks = webhooks.covering(&evidence.leases),
        None => evidence.skip(&[Check::Webhook], &SkipReason::NotSaved(Unread::Webhooks)),
    }
    match dump.objects.list::<Namespace>("Namespace") {
        Some(saved) => evidence.terminating_namespaces = namespaces::terminating_among(&saved),
        None => evidence.skip(
            &[Check::MissingLease],
            &SkipReason::NotSaved(Unread::Namespaces),
        ),
    }
    let Some(saved) = dump.objects.list::<Event>("Event") else {
        evidence.skip(&[Check::Flapping], &SkipReason::NotSaved(Unread::Events));
        return None;
    };
    let mut saved: Vec<LeaseEvent> = saved.into_iter().filter_map(lease_event).collect();
    saved.sort_by_key(|event| event.time);
    let events = events::by_lease(saved);
    events::count_elections(&mut evidence.leases, &events);
    Some(events)
}

/// A dump may hold only some Leases, so a Node's is missed only when its namespace shows why.
pub fn nodes_without_lease(dump: &Dump, evidence: &Evidence) -> Vec<NodeWithoutLease> {
    if !evidence
        .terminating_namespaces
        .contains(NODE_LEASE_NAMESPACE)
    {
        return Vec::new();
    }
    let keys = dump.leases.iter().map(|judged| &judged.lease.key);
    let heartbeats: HashSet<&str> = keys
        .filter(|key| key.namespace == NODE_LEASE_NAMESPACE)
        .map(|key| key.name.as_str())
        .collect();
    let mut names: Vec<&str> = dump
        .inventory
        .nodes()
        .filter(|node| !heartbeats.contains(node))
        .collect();
    names.sort_unstable();
    names
        .into_iter()
        .map(|name| NodeWithoutLease {
            name: name.to_owned(),
            age: None,
        })
        .collect()
}

/// Adds the rest of the dump's Leases after the chosen ones, so that shared causes show.
pub fn add_other_leases(dump: &Dump, evidence: &mut Evidence) {
    let chosen: HashSet<Key> = evidence.leases.iter().map(Observed::key).collect();
    let others = dump
        .leases
        .iter()
        .filter(|judged| !chosen.contains(&judged.lease.key));
    evidence.leases.extend(others.cloned().map(Observed::from));
}
