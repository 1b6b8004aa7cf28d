//! Looks up the Pods and Nodes that may be holders, in a number of requests that does not grow with the Leases.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::future::join_all;

use k8s_openapi::api::core::v1::{Node, Pod as PodObject};
use kube::api::ListParams;
use serde_json::Value;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection, field_is};
use crate::election::holder::{self, has_pods_on_node, pods_named};
use crate::election::inventory::Inventory;
use crate::lease::clue::Clue;
use crate::lease::holder::Gap;
use crate::lease::identity::{Form, LONGEST_HOST_NAME};
use crate::lease::judged::Judged;
use crate::lease::pod::Pod;
use crate::lease::record::Key;

/// Look-ups add to an answer; they must never keep the user from it.
const TIME_LIMIT: Duration = Duration::from_millis(4500);
/// Up to this many are asked for one by one; more are found in a list.
const FEW: usize = 12;
/// Up to this many namespaces are listed one by one; more are found in a list of the whole cluster.
const FEW_NAMESPACES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Holders,
    /// Also every other Pod of their namespaces.
    WithNeighbours,
    /// Never a whole list of Pods, at the price of one request for each holder.
    OneByOne,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PodQuery {
    /// `None` is all of them.
    namespace: Option<String>,
    wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Wanted {
    All,
    Named(String),
    OnNode(String),
}

struct Lookup<'a> {
    cluster: &'a Cluster,
    search: Search,
    inventory: RefCell<Inventory>,
    /// The namespaces of which every Pod is known; `None` is the whole cluster.
    listed: RefCell<HashSet<Option<String>>>,
}

/// Sets [`Judged::holder`] on each of `leases`. It cannot fail: what was not found out is `Unknown`.
pub async fn look_up<'a>(
    cluster: &Cluster,
    leases: impl IntoIterator<Item = &'a mut Judged>,
    search: Search,
) -> Inventory {
    let mut leases: Vec<&mut Judged> = leases.into_iter().collect();
    let clues: Vec<Clue> = leases
        .iter()
        .filter_map(|judged| Clue::of(judged))
        .collect();
    let lookup = Lookup::new(cluster, search);
    let finished = clues.is_empty()
        || tokio::time::timeout(TIME_LIMIT, lookup.run(&clues))
            .await
            .is_ok();
    let mut inventory = lookup.inventory.into_inner();
    if !finished {
        inventory.gap = Some(Gap::TimedOut(TIME_LIMIT));
    }
    for judged in &mut leases {
        judged.holder = holder::find(judged, &inventory).map(Box::new);
    }
    inventory
}

/// The Pods with these names, and their Nodes.
pub async fn pods(cluster: &Cluster, keys: impl Iterator<Item = Key>) -> Inventory {
    let lookup = Lookup::new(cluster, Search::OneByOne);
    lookup.pods(keys.map(PodQuery::from)).await;
    let nodes: BTreeSet<String> = lookup
        .inventory
        .borrow()
        .pods()
        .filter_map(|pod| pod.node.clone())
        .collect();
    lookup.nodes(Some(nodes)).await;
    lookup.inventory.into_inner()
}

impl PodQuery {
    fn near(clue: &Clue, wanted: Wanted) -> Self {
        Self::new(Some(clue.namespace), wanted)
    }

    fn new(namespace: Option<&str>, wanted: Wanted) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            wanted,
        }
    }
}

impl From<Key> for PodQuery {
    fn from(key: Key) -> Self {
        Self {
            namespace: Some(key.namespace),
            wanted: Wanted::Named(key.name),
        }
    }
}

impl<'a> Lookup<'a> {
    fn new(cluster: &'a Cluster, search: Search) -> Self {
        Self {
            cluster,
            search,
            inventory: RefCell::default(),
            listed: RefCell::default(),
        }
    }

    /// Each step asks only about the holders that the earlier ones did not find.
    async fn run(&self, clues: &[Clue<'_>]) {
        if self.search == Search::WithNeighbours {
            let with_pods = clues
                .iter()
                .filter(|clue| clue.may_be_pod() || !clue.apps.is_empty());
            self.pods(with_pods.map(|clue| PodQuery::near(clue, Wanted::All)))
                .await;
        }
        self.by_likeliest_name(clues).await;
        let unplaced = self.unplaced(clues.iter());
        // A host may be a Node under another spelling, which only the whole list shows; a kubelet's cannot.
        let all_nodes = unplaced.iter().any(|clue| clue.form != Form::Kubelet);
        if all_nodes {
            self.nodes(None).await;
            self.on_their_nodes(&unplaced).await;
            self.further_afield(&unplaced).await;
        }
        let placed: Vec<Pod> = {
            let inventory = self.inventory.borrow();
            clues
                .iter()
                .flat_map(|clue| pods_named(clue, &inventory))
                .cloned()
                .collect()
        };
        if !all_nodes {
            let names = unplaced.iter().map(|clue| clue.name.to_owned());
            self.nodes(Some(
                names
                    .chain(placed.iter().filter_map(|pod| pod.node.clone()))
                    .collect(),
            ))
            .await;
        }
        if self.search == Search::WithNeighbours {
            self.pods(
                placed
                    .iter()
                    .map(|pod| PodQuery::new(Some(&pod.key.namespace), Wanted::All)),
            )
            .await;
        }
    }

    async fn by_likeliest_name(&self, clues: &[Clue<'_>]) {
        let query = |clue: &Clue| {
            let name = match clue.form {
                Form::Host => clue.name.to_owned(),
                Form::ControlPlane | Form::HostLabel => clue.static_pods().next()?,
                Form::Kubelet | Form::Node | Form::NodeAndLetters | Form::Opaque => return None,
            };
            Some(PodQuery::near(clue, Wanted::Named(name)))
        };
        self.pods(clues.iter().filter_map(query)).await;
    }

    async fn on_their_nodes(&self, clues: &[&Clue<'_>]) {
        let hosted = clues
            .iter()
            .filter(|clue| has_pods_on_node(clue))
            .filter_map(|clue| Some((clue, self.node_of(clue)?)));
        let queries = hosted.flat_map(|(clue, node)| {
            clue.homes()
                .map(move |home| PodQuery::new(Some(home), Wanted::OnNode(node.clone())))
        });
        self.pods(queries).await;
    }

    /// For names that are neither a Node's nor that of a Pod beside the Lease.
    async fn further_afield<'c>(&self, clues: &[&'c Clue<'c>]) {
        let nowhere = || {
            clues
                .iter()
                .copied()
                .filter(|clue| clue.may_be_pod() && self.node_of(clue).is_none())
        };
        let query = |clue: &Clue| match clue.form {
            Form::ControlPlane => Some(PodQuery::near(clue, Wanted::Named(clue.name.to_owned()))),
            _ if self.search == Search::OneByOne && clue.name.len() < LONGEST_HOST_NAME - 2 => None,
            // Only a list finds a Pod whose host name is not its name.
            _ => Some(PodQuery::near(clue, Wanted::All)),
        };
        self.pods(nowhere().filter_map(query)).await;
        let elsewhere = self
            .unplaced(nowhere())
            .into_iter()
            .filter(|clue| clue.may_be_elsewhere());
        self.pods(elsewhere.map(|clue| PodQuery::new(None, Wanted::Named(clue.name.to_owned()))))
            .await;
    }

    fn node_of(&self, clue: &Clue) -> Option<String> {
        self.inventory
            .borrow()
            .node_called(clue.name)
            .map(str::to_owned)
    }

    fn unplaced<'c>(&self, clues: impl Iterator<Item = &'c Clue<'c>>) -> Vec<&'c Clue<'c>> {
        let inventory = self.inventory.borrow();
        clues
            .filter(|clue| pods_named(clue, &inventory).is_empty())
            .collect()
    }

    async fn pods(&self, queries: impl Iterator<Item = PodQuery>) {
        let is_known = |query: &PodQuery| {
            [&None, &query.namespace]
                .iter()
                .any(|it| self.listed.borrow().contains(it))
        };
        let mut queries: BTreeSet<PodQuery> = queries.filter(|query| !is_known(query)).collect();
        let lists = queries
            .iter()
            .filter(|query| query.wanted == Wanted::All)
            .count();
        if self.search == Search::OneByOne {
            if queries.len() > FEW && queries.iter().all(|query| query.namespace.is_none()) {
                queries = self.locate(&queries).await;
            }
        } else if queries.len() > FEW || lists > FEW_NAMESPACES {
            queries = queries
                .into_iter()
                .map(|query| PodQuery {
                    wanted: Wanted::All,
                    ..query
                })
                .collect();
            // A user who may not list the whole cluster may still list each namespace.
            if queries.len() > FEW_NAMESPACES && self.ask(&PodQuery::new(None, Wanted::All)).await {
                return;
            }
        }
        join_all(queries.iter().map(|query| self.ask(query))).await;
    }

    /// Each search of the whole cluster reads every Pod, so many are made as one, of names alone.
    async fn locate(&self, queries: &BTreeSet<PodQuery>) -> BTreeSet<PodQuery> {
        let mut located = BTreeSet::new();
        let keep = |pod: Value| {
            let key = Key::new(
                pod["metadata"]["namespace"].as_str().unwrap_or_default(),
                pod["metadata"]["name"].as_str().unwrap_or_default(),
            );
            if queries.contains(&PodQuery::new(None, Wanted::Named(key.name.clone()))) {
                located.insert(key.into());
            }
        };
        let listed = self
            .cluster
            .each(
                &collection::<PodObject>(None),
                &ListParams::default(),
                View::Metadata,
                keep,
            )
            .await;
        self.settle(listed, |inventory| {
            inventory.other_namespaces_forbidden = true
        });
        located
    }

    /// False if the user may not ask this.
    async fn ask(&self, query: &PodQuery) -> bool {
        let pods = collection::<PodObject>(query.namespace.as_deref());
        let keep = |pod| self.inventory.borrow_mut().add_pod(pod);
        let selected = |field, value| ListParams::default().fields(&field_is(field, value));
        let result = match (&query.wanted, &query.namespace) {
            (Wanted::Named(name), Some(_)) => self
                .cluster
                .get(&pods, name)
                .await
                .map(|pod| pod.into_iter().for_each(keep)),
            (Wanted::Named(name), None) => {
                self.cluster
                    .each(&pods, &selected("metadata.name", name), View::Whole, keep)
                    .await
            }
            (Wanted::OnNode(node), _) => {
                self.cluster
                    .each(&pods, &selected("spec.nodeName", node), View::Whole, keep)
                    .await
            }
            (Wanted::All, _) => {
                self.cluster
                    .each(&pods, &ListParams::default(), View::Whole, keep)
                    .await
            }
        };
        if result.is_ok() && query.wanted == Wanted::All {
            self.listed.borrow_mut().insert(query.namespace.clone());
        }
        self.settle(result, |inventory| match &query.namespace {
            Some(namespace) => drop(inventory.forbidden_namespaces.insert(namespace.clone())),
            None => inventory.other_namespaces_forbidden = true,
        })
    }

    /// `None` is all of them.
    async fn nodes(&self, names: Option<BTreeSet<String>>) {
        let keep = |node: Value| match &node["cells"] {
            // Something on the way does not pass tables on.
            Value::Null => self.inventory.borrow_mut().add_node_object(&node),
            cells => {
                let ready =
                    cells[1].as_str().unwrap_or_default().split(',').next() == Some("Ready");
                self.inventory
                    .borrow_mut()
                    .add_node(cells[0].as_str().unwrap_or_default(), ready);
            }
        };
        let selectors = match names {
            Some(names) if names.len() <= FEW => names
                .iter()
                .map(|name| field_is("metadata.name", name))
                .collect(),
            _ => vec![String::new()],
        };
        join_all(selectors.iter().map(async |selector| {
            let params = ListParams::default().fields(selector);
            self.settle(
                self.cluster
                    .each(&collection::<Node>(None), &params, View::TableRow, keep)
                    .await,
                |inventory| inventory.nodes_forbidden = true,
            )
        }))
        .await;
    }

    fn settle(&self, result: Result<(), Failure>, forbidden: impl FnOnce(&mut Inventory)) -> bool {
        let mut inventory = self.inventory.borrow_mut();
        match result {
            Err(failure) if failure.is_forbidden() => {
                forbidden(&mut inventory);
                return false;
            }
            Err(failure) => inventory.gap = Some(Gap::Failed(failure.to_string())),
            Ok(()) => {}
        }
        true
    }
}
