//! Reads what surrounds some Leases in a cluster. `doctor` does so for all that it watched, and `describe` for a few.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::request::TimeoutPolicy;
use crate::diagnosis::checks::{api, stall, webhook};
use crate::diagnosis::evidence::{Evidence, NODE_LEASE_NAMESPACE, Observed};
use crate::diagnosis::finding::Check;
use crate::diagnosis::skipped::{SkipReason, Unread};
use crate::facts::evidence::reading::{TIME_LIMIT, in_time, or_skip, skip_unseen};
use crate::facts::evidence::renewals::{RenewalSeen, wait_for_renewals};
use crate::facts::evidence::webhooks::LeaseWebhooks;
use crate::facts::evidence::{events, namespaces, rights};
use crate::facts::lookup::look_up;
use crate::facts::query::HolderLookup;
use crate::facts::related;
use crate::model::election::inventory::Inventory;
use crate::model::event::LeaseEvent;
use crate::model::gap::Gap;
use crate::model::record::Key;

/// Covers a kubelet, which renews every 10 s.
const LONG_RENEWAL_WAIT: Duration = Duration::from_secs(11);
/// Covers most controllers, and keeps a user who asked about one Lease waiting less.
const SHORT_RENEWAL_WAIT: Duration = Duration::from_secs(5);

pub type EventsByLease = HashMap<Key, Vec<LeaseEvent>>;

/// Completes the evidence about all the Leases of one namespace, or of the cluster.
pub async fn all_leases(cluster: &Cluster, namespace: Option<&str>, evidence: &mut Evidence) {
    let heartbeats: HashSet<String> = evidence
        .leases
        .iter()
        .map(|observed| &observed.judged.lease.key)
        .filter(|key| key.namespace == NODE_LEASE_NAMESPACE)
        .map(|key| key.name.clone())
        .collect();
    let nodes = async {
        match namespace {
            None | Some(NODE_LEASE_NAMESPACE) => {
                namespaces::nodes_without_lease(cluster, |node| !heartbeats.contains(node)).await
            }
            Some(_) => Ok(Vec::new()),
        }
    };
    let elections = async {
        add_elections(cluster, evidence).await;
        question_suspects(cluster, evidence, Some(LONG_RENEWAL_WAIT)).await;
    };
    let ((), webhooks, events, terminating, nodes) = tokio::join!(
        elections,
        in_time(LeaseWebhooks::read(cluster)),
        in_time(related::all_events(cluster, namespace)),
        in_time(namespaces::terminating(cluster, namespace)),
        in_time(nodes),
    );
    add_events(evidence, events);
    let webhooks =
        or_skip(evidence, webhooks, Check::Webhook, Unread::Webhooks).unwrap_or_default();
    evidence.webhooks = webhooks.covering(&evidence.leases);
    evidence.terminating_namespaces = or_skip(
        evidence,
        terminating,
        Check::MissingLease,
        Unread::Namespaces,
    )
    .unwrap_or_default();
    evidence.nodes_without_lease =
        or_skip(evidence, nodes, Check::MissingLease, Unread::Nodes).unwrap_or_default();
}

/// Completes the evidence about chosen Leases, whose elections have been looked up. Gives their Events.
///
/// `nodes` are those whose Lease the user asked for in vain.
pub async fn chosen_leases(
    cluster: &Cluster,
    evidence: &mut Evidence,
    nodes: &[&str],
) -> Option<EventsByLease> {
    let keys: Vec<Key> = evidence.leases.iter().map(Observed::key).collect();
    let mut places = keys
        .iter()
        .map(|key| key.namespace.as_str())
        .chain(nodes.first().map(|_| NODE_LEASE_NAMESPACE));
    let first = places.next();
    let namespace = first.filter(|first| places.all(|other| other == *first));
    let events = async {
        match &keys[..] {
            [] => Ok(Vec::new()),
            [only] => related::events(cluster, namespace, "involvedObject.name", &only.name).await,
            _ => related::all_events(cluster, namespace).await,
        }
    };
    let without_lease = async {
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        namespaces::nodes_without_lease(cluster, |node| nodes.contains(&node)).await
    };
    let ((), webhooks, events, terminating, without_lease) = tokio::join!(
        question_suspects(cluster, evidence, Some(SHORT_RENEWAL_WAIT)),
        in_time(LeaseWebhooks::read(cluster)),
        in_time(events),
        in_time(namespaces::terminating(cluster, namespace)),
        in_time(without_lease),
    );
    let events = add_events(evidence, events);
    evidence.terminating_namespaces = or_skip(
        evidence,
        terminating,
        Check::MissingLease,
        Unread::Namespaces,
    )
    .unwrap_or_default();
    evidence.nodes_without_lease =
        or_skip(evidence, without_lease, Check::MissingLease, Unread::Nodes).unwrap_or_default();
    add_shared_causes(cluster, evidence, webhooks).await;
    events
}

/// The least that a hint needs in order to agree with `doctor`: candidates, their rights, and webhooks.
pub async fn for_hints(cluster: &Cluster, evidence: &mut Evidence) {
    let elections = async {
        add_elections(cluster, evidence).await;
        question_suspects(cluster, evidence, None).await;
    };
    let ((), webhooks) = tokio::join!(elections, LeaseWebhooks::read(cluster));
    if webhooks
        .as_ref()
        .is_ok_and(|webhooks| !webhooks.covering(&evidence.leases).is_empty())
    {
        add_shared_causes(cluster, evidence, webhooks).await;
    }
}

async fn add_elections(cluster: &Cluster, evidence: &mut Evidence) {
    let is_api_slow = api::is_slow(&evidence.reads);
    let leases = evidence
        .leases
        .iter_mut()
        .map(|observed| &mut observed.judged);
    let lookup = look_up(cluster, leases, HolderLookup::Elections);
    // On a sick server each step of the look-up could take the whole request timeout.
    let inventory = if is_api_slow {
        tokio::time::timeout(TIME_LIMIT, lookup)
            .await
            .unwrap_or_else(|_| timed_out())
    } else {
        lookup.await
    };
    skip_unseen(evidence, &inventory);
    evidence.set_inventory(Rc::new(inventory));
}

fn timed_out() -> Inventory {
    let mut inventory = Inventory::default();
    inventory.gap = Some(Gap::TimedOut(TIME_LIMIT));
    inventory
}

/// Asks what only a few Leases raise: whether their candidates may lead, and whether their holders still renew.
async fn question_suspects(
    cluster: &Cluster,
    evidence: &mut Evidence,
    renewal_wait: Option<Duration>,
) {
    let renewals = async {
        match renewal_wait {
            Some(limit) => wait_for_renewals(cluster, evidence, limit).await,
            None => Vec::new(),
        }
    };
    let (reviews, sightings) = tokio::join!(
        rights::review(cluster, rights::questions(evidence)),
        renewals
    );
    for (position, review) in reviews {
        if let Some(missing) = or_skip(
            evidence,
            review,
            Check::CandidateForbidden,
            Unread::AccessReviews,
        ) {
            rights::store(evidence, position, missing);
        }
    }
    for (position, sighting) in sightings {
        let observed = &mut evidence.leases[position];
        match sighting {
            RenewalSeen::Renewed => observed.renewed_after_lookup = true,
            RenewalSeen::Replaced => {}
            RenewalSeen::NotSeen => {
                let check = if observed.is_election() {
                    Check::ForeignHolder
                } else {
                    Check::ZombieHolder
                };
                let seconds = renewal_wait.unwrap_or_default().as_secs();
                let reason = SkipReason::NoRenewalSeen {
                    lease: observed.key(),
                    seconds,
                };
                evidence.skip(&[check], &reason);
            }
        }
    }
}

fn add_events(
    evidence: &mut Evidence,
    events: Result<Vec<LeaseEvent>, Failure>,
) -> Option<EventsByLease> {
    let events = events::by_lease(or_skip(evidence, events, Check::Flapping, Unread::Events)?);
    events::count_elections(&mut evidence.leases, &events);
    Some(events)
}

/// A webhook or a stall shows only beside other Leases, so those are added if one could be the cause.
async fn add_shared_causes(
    cluster: &Cluster,
    evidence: &mut Evidence,
    webhooks: Result<LeaseWebhooks, Failure>,
) {
    let mut webhooks =
        or_skip(evidence, webhooks, Check::Webhook, Unread::Webhooks).unwrap_or_default();
    let is_disturbed = |observed: &Observed| {
        stall::changed_leader(observed).is_some()
            || webhook::write_was_due(observed, evidence).is_some()
    };
    if evidence.leases.iter().any(is_disturbed) {
        let others = in_time(other_leases(cluster, &evidence.leases)).await;
        match or_skip(evidence, others, Check::MassStall, Unread::OtherLeases) {
            Some(others) => evidence.leases.extend(others),
            None => webhooks = LeaseWebhooks::default(),
        }
    }
    evidence.webhooks = webhooks.covering(&evidence.leases);
}

async fn other_leases(cluster: &Cluster, chosen: &[Observed]) -> Result<Vec<Observed>, Failure> {
    let list = async |namespace| {
        let scope = Scope::default().in_namespace(namespace);
        cluster
            .list(&scope, Detail::Record, TimeoutPolicy::OneTry)
            .await
    };
    let own_namespace = chosen
        .first()
        .map(|first| first.judged.lease.key.namespace.as_str());
    let listed = match list(None).await {
        Err(failure) if failure.is_forbidden() => list(own_namespace).await?,
        listed => listed?,
    };
    let known: HashSet<&Key> = chosen
        .iter()
        .map(|observed| &observed.judged.lease.key)
        .collect();
    let others = listed
        .leases
        .into_iter()
        .filter(|judged| !known.contains(&judged.lease.key));
    let mut others: Vec<Observed> = others.map(Observed::from).collect();

    // What is known of a holder can only take a Lease out of a stall, so none is looked up if there is no stall.
    if stall::may_include(chosen, &others) {
        let mut disturbed: Vec<&mut Observed> = others
            .iter_mut()
            .filter(|other| stall::lost_leader(other).is_some())
            .collect();
        let inventory = look_up(
            cluster,
            disturbed.iter_mut().map(|other| &mut other.judged),
            HolderLookup::Elections,
        )
        .await;
        for other in disturbed {
            other.note_new_pods(&inventory);
        }
    }
    Ok(others)
}
