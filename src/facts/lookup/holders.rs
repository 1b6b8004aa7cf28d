//! Reads the Pods and Nodes that may be holders. Each step asks only about those that the earlier ones did not find.

use std::collections::{BTreeSet, HashSet};

use crate::facts::lookup::reader::{FEW, MANY, Reader, SOME, for_each};
use crate::facts::query::HolderLookup;
use crate::model::clue::{Clue, Shape};
use crate::model::election::holder::{has_pods_on_node, pods_named, pods_with_identity};
use crate::model::holder::Holder;
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::verdict::State;

type Sought<'a> = (&'a Judged, Clue<'a>);
/// The name of every Pod in the cluster.
type PodNames = HashSet<String>;

pub async fn read(reader: &Reader<'_>, leases: &[&Judged], depth: HolderLookup) {
    let mut subjects: Vec<Sought> = leases
        .iter()
        .filter_map(|judged| Some((*judged, Clue::of(judged)?)))
        .collect();
    if depth == HolderLookup::Elections {
        // A hint asks for the candidates of a holder that this run has just searched for in vain.
        subjects.retain(|(judged, _)| {
            !judged
                .holder
                .as_deref()
                .is_some_and(Holder::is_certainly_gone)
        });
    }
    let hosts: HashSet<&str> = subjects.iter().map(|(_, clue)| clue.name).collect();
    let (names, ()) = tokio::join!(by_likeliest_name(reader, &subjects, depth), async {
        if hosts.len() > FEW {
            reader.all_nodes().await;
        }
    });

    let missing = unplaced(reader, &subjects);
    // A host may be a Node under another spelling, which only the whole list shows. A kubelet's name is exact.
    let may_be_respelled = |(_, clue): &Sought| clue.may_be_node() && clue.form != Form::Kubelet;
    let nodes = async {
        if missing.iter().any(may_be_respelled) {
            reader.all_nodes().await;
        }
    };
    // Few Nodes are named like a Deployment's Pods, so the search for such a Pod does not wait for them.
    let is_pod_like = |(_, clue): &Sought| identity::is_from_deployment(clue.name);
    let pod_like: Vec<Sought> = missing.iter().copied().filter(is_pod_like).collect();
    tokio::join!(nodes, further_afield(reader, &pod_like, names.as_ref()));

    let is_node = |(_, clue): &Sought| {
        clue.may_be_node() && reader.inventory().node_called(clue.name).is_some()
    };
    let (on_nodes, mut nowhere): (Vec<Sought>, Vec<Sought>) =
        missing.into_iter().partition(is_node);
    nowhere.retain(|subject| !is_pod_like(subject));
    tokio::join!(
        on_their_nodes(reader, &on_nodes),
        further_afield(reader, &nowhere, names.as_ref())
    );
    tokio::join!(
        whole_where_it_matters(reader, &subjects),
        their_nodes(reader, &subjects)
    );
}

fn unplaced<'a>(reader: &Reader, subjects: &[Sought<'a>]) -> Vec<Sought<'a>> {
    let inventory = reader.inventory();
    let is_unplaced = |(judged, clue): &&Sought| pods_named(judged, clue, &inventory).is_empty();
    subjects.iter().filter(is_unplaced).copied().collect()
}

/// Gives the names of all Pods, if it read them.
async fn by_likeliest_name(
    reader: &Reader<'_>,
    subjects: &[Sought<'_>],
    depth: HolderLookup,
) -> Option<PodNames> {
    let likeliest = |(_, clue): &Sought| match clue.form {
        Form::Host if clue.is_pod_name() => Some(Key::new(clue.namespace, clue.name)),
        Form::ControlPlane | Form::HostLabel => {
            Some(Key::new(clue.namespace, &clue.static_pods().next()?))
        }
        _ => None,
    };
    let mut keys: BTreeSet<Key> = subjects.iter().filter_map(likeliest).collect();
    let namespaces: BTreeSet<String> = keys.iter().map(|key| key.namespace.clone()).collect();
    if keys.len() <= FEW {
        reader.whole_pods(keys).await;
        return None;
    }
    // Some holders that are scattered over many namespaces do not justify the metadata of every Pod.
    if keys.len() <= SOME && namespaces.len() > FEW && depth < HolderLookup::Elections {
        let names = reader.pod_names().await;
        keys.retain(|key| names.as_ref().is_none_or(|names| names.contains(&key.name)));
        reader.whole_pods(keys).await;
        return names;
    }
    if keys.len() > MANY {
        reader.brief_pods_in(None).await;
    }
    reader.brief_namespaces(namespaces).await;
    None
}

async fn on_their_nodes(reader: &Reader<'_>, subjects: &[Sought<'_>]) {
    let mut places = BTreeSet::new();
    for (_, clue) in subjects.iter().filter(|(_, clue)| has_pods_on_node(clue)) {
        if let Some(node) = reader.inventory().node_called(clue.name) {
            places.extend(clue.homes().map(|home| (home.to_owned(), node.to_owned())));
        }
    }
    if places.len() > SOME {
        let namespaces = places.into_iter().map(|(namespace, _)| namespace);
        return reader.whole_namespaces(namespaces.collect()).await;
    }
    for_each(places, async |(namespace, node)| {
        reader.pods_on_node(&namespace, &node).await;
    })
    .await;
}

/// For identities that are neither a Node's name nor that of a Pod beside the Lease.
async fn further_afield(reader: &Reader<'_>, subjects: &[Sought<'_>], names: Option<&PodNames>) {
    let mut by_name = BTreeSet::new();
    let mut briefly = BTreeSet::new();
    let mut whole = BTreeSet::new();
    let all_names = names.into_iter().flatten();
    let stems: HashSet<&str> = all_names.filter_map(|it| identity::stem(it)).collect();
    for (_, clue) in subjects.iter().filter(|(_, clue)| clue.may_be_pod()) {
        let has_siblings = identity::stem(clue.name).is_some_and(|stem| stems.contains(stem));
        let is_surely_generated = identity::is_from_deployment(clue.name) || has_siblings;
        if clue.form == Form::ControlPlane {
            by_name.insert(Key::new(clue.namespace, clue.name));
        } else if !is_surely_generated && needs_whole_pods(clue) {
            whole.insert(clue.namespace.to_owned());
        } else if let (Some(names), true) = (&names, is_surely_generated) {
            let existing = clue.other_names().filter(|name| names.contains(*name));
            by_name.extend(existing.map(|name| Key::new(clue.namespace, name)));
        } else if clue.shape == Shape::Uuid || clue.other_names().next().is_some() {
            briefly.insert(clue.namespace.to_owned());
        }
    }
    whole.retain(|namespace| {
        let inventory = reader.inventory();
        !inventory.listed.contains(namespace) || inventory.pods_in(namespace).next().is_some()
    });
    briefly.retain(|namespace| !whole.contains(namespace));
    tokio::join!(
        reader.whole_pods(by_name),
        reader.brief_namespaces(briefly),
        reader.whole_namespaces(whole)
    );
    in_other_namespaces(reader, &unplaced(reader, subjects), names).await;
}

/// A row has no `spec.hostname`, and does not say whether an address is the Node's.
fn needs_whole_pods(clue: &Clue) -> bool {
    match clue.shape {
        Shape::Address(_) => true,
        Shape::Uuid => false,
        Shape::Name | Shape::Qualified | Shape::MaybeQualified => identity::is_label(clue.name),
    }
}

async fn in_other_namespaces(
    reader: &Reader<'_>,
    subjects: &[Sought<'_>],
    names: Option<&PodNames>,
) {
    let elsewhere = subjects.iter().filter(|(_, clue)| clue.may_be_elsewhere());
    let mut wanted: BTreeSet<&str> = elsewhere.map(|(_, clue)| clue.name).collect();
    let is_forbidden = reader.inventory().other_namespaces_forbidden;
    if is_forbidden || reader.inventory().listed.has_all() {
        return;
    }
    // Each search by name makes the server go through every Pod, so many are first checked against one list.
    if let Some(names) = names {
        wanted.retain(|name| names.contains(*name));
    } else if wanted.len() > FEW {
        let names = reader.pod_names().await.unwrap_or_default();
        wanted.retain(|name| names.contains(*name));
    }
    for_each(wanted, async |name| reader.pods_anywhere(name).await).await;
}

/// A row is enough for a healthy holder. The server's cache may also lack the new Pod of one that is renewing.
async fn whole_where_it_matters(reader: &Reader<'_>, subjects: &[Sought<'_>]) {
    let mut keys = BTreeSet::new();
    for (judged, clue) in subjects {
        let inventory = reader.inventory();
        let pods = pods_with_identity(judged, clue, &inventory);
        if pods.is_empty() && clue.must_be_pod() && judged.verdict.state != State::Stale {
            keys.insert(Key::new(clue.namespace, clue.name));
        }
        let troubled = pods
            .iter()
            .filter(|pod| pod.trouble.is_some() || judged.is_suspect());
        keys.extend(troubled.map(|pod| pod.key.clone()));
    }
    reader.whole_pods(keys).await;
}

async fn their_nodes(reader: &Reader<'_>, subjects: &[Sought<'_>]) {
    let mut nodes = BTreeSet::new();
    for (judged, clue) in subjects {
        if clue.form == Form::Kubelet {
            nodes.insert(clue.name.to_owned());
        }
        let inventory = reader.inventory();
        let pods = pods_named(judged, clue, &inventory);
        nodes.extend(pods.iter().filter_map(|pod| pod.node.clone()));
    }
    reader.nodes(nodes).await;
}
