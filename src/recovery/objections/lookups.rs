//! Looks up what the objections go by. A look-up that is forbidden or fails is noted, and never taken for a "no".

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Node, Pod as PodObject};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};

use crate::cluster::client::Cluster;
use crate::cluster::eviction::{denial_of, may_not_evict};
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::reads::collection;
use crate::cluster::request::TimeoutPolicy;
use crate::error::Hint;
use crate::facts::Source;
use crate::model;
use crate::model::clue::Clue;
use crate::model::gap::Gap;
use crate::model::holder::{HolderStatus, Reason};
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::system::{LeaderIs, Type};
use crate::recovery::diagnosed::why_none_can_lead;
use crate::recovery::exit::has_fixed_identity;
use crate::recovery::options::Options;
use crate::recovery::plan::{Plan, Unchecked};

const SERVER_LABELS: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node.kubernetes.io/microk8s-controlplane",
];
const VIRTUAL_ADDRESS_VARIABLES: [&str; 2] = ["address", "vip_address"];

/// What is around the holder of one Lease.
#[derive(Clone, Debug, Default)]
pub struct Around {
    /// The holder's other Leases, in any namespace.
    pub other_leases: Vec<Judged>,
    pub denial: Option<Denial>,
    /// The user has no permission to evict the holder's Pod.
    pub may_not_evict: bool,
    /// The holder is a whole control plane server.
    pub is_server: bool,
    /// The other control plane Nodes that are Ready, if they were looked up.
    pub other_servers: Option<Vec<String>>,
    pub carries_api_address: bool,
    /// The API server's URL on one of those Nodes.
    pub node_url: Option<String>,
    pub why_none_can_lead: Option<Vec<Hint>>,
    pub unchecked: Vec<Unchecked>,
}

/// Why the holder's Pod may not be evicted.
#[derive(Clone, Debug)]
pub struct Denial {
    pub message: String,
    /// Otherwise an admission webhook or policy denies it.
    pub is_budget: bool,
}

/// Gives one for each plan. That of a plan which can stop no process is empty.
pub async fn look_around(
    source: &Source,
    cluster: &Cluster,
    plans: &[Plan],
    options: &Options,
) -> Vec<Around> {
    let may_stop =
        |plan: &&Plan| options.is_failover() || plan.stops_process() || plan.fences_if_renewed;
    let stopping: Vec<&Plan> = plans.iter().filter(may_stop).collect();
    let pods = stopping.iter().filter_map(|plan| plan.judged.pod());
    let pods: HashMap<&Key, &Pod> = pods.map(|pod| (&pod.key, pod)).collect();
    let evictions = pods
        .into_iter()
        .map(async |(key, pod)| (key, try_eviction(cluster, pod).await));
    let ((leases, unlisted), evictions) =
        tokio::join!(all_leases(cluster, &stopping), join_all(evictions));
    let evictions: HashMap<&Key, Around> = evictions.into_iter().collect();

    let look = async |plan: &Plan| {
        let judged = &plan.judged;
        if !may_stop(&plan) {
            return Around::default();
        }
        let mut around = match judged.pod() {
            Some(pod) => evictions[&pod.key].clone(),
            None => without_pod(judged),
        };
        around.unchecked.extend(unlisted.clone());
        around.other_leases = other_leases(cluster, judged, &leases).await;
        add_control_plane(cluster, judged, &leases, &mut around).await;
        if options.is_failover() {
            match why_none_can_lead(source, judged).await {
                Ok(steps) => around.why_none_can_lead = steps,
                Err(gap) => around.note("ask whether the standbys may update the Lease", gap),
            }
        }
        around
    };
    join_all(plans.iter().map(look)).await
}

impl Around {
    fn note(&mut self, what: &str, gap: impl Into<Gap>) {
        self.unchecked.push(Unchecked::new(what, gap));
    }
}

fn without_pod(judged: &Judged) -> Around {
    let mut around = Around::default();
    let what = "look up the holder's Pod, and its disruption budgets";
    match judged.holder.as_deref() {
        Some(holder) if holder.status == HolderStatus::Forbidden => {
            around.note(what, Gap::Forbidden);
        }
        Some(holder) => {
            if let Some(Reason::Gap(gap)) = &holder.reason {
                around.note(what, gap.clone());
            }
        }
        None => {}
    }
    around
}

/// A dry run gives the API server's own answer. A user who may not evict has to read the budgets instead.
async fn try_eviction(cluster: &Cluster, pod: &Pod) -> Around {
    let mut around = Around::default();
    let Err(failure) = cluster.evict(pod, true).await else {
        return around;
    };
    if let Some(message) = denial_of(&failure) {
        around.denial = Some(Denial {
            is_budget: message
                .to_lowercase()
                .replace(' ', "")
                .contains("disruptionbudget"),
            message: message.to_owned(),
        });
    } else if may_not_evict(&failure) {
        around.may_not_evict = true;
        let every = ListParams::default();
        match cluster.all(Some(&pod.key.namespace), &every).await {
            Ok(budgets) => around.denial = denial_by(budgets, pod),
            Err(failure) => around.note("list disruption budgets", &failure),
        }
    } else if !failure.is_not_found() {
        around.note(
            "try the eviction, which asks the disruption budgets",
            &failure,
        );
    }
    around
}

/// The API server's rule for an eviction.
fn denial_by(mut budgets: Vec<PodDisruptionBudget>, pod: &Pod) -> Option<Denial> {
    budgets.retain(|budget| {
        let selector = budget.spec.as_ref().and_then(|spec| spec.selector.clone());
        let selector = selector.and_then(|it| Selector::try_from(it).ok());
        selector.is_some_and(|selector| selector.matches(&pod.labels))
    });
    let message = match &budgets[..] {
        _ if pod.finished || pod.terminating => return None,
        [] => return None,
        [budget] if allows_eviction(budget, pod) => return None,
        [budget] => format!(
            "the disruption budget {} allows no disruption",
            budget.name_any()
        ),
        several => {
            let names: Vec<String> = several.iter().map(ResourceExt::name_any).collect();
            format!("it has several disruption budgets: {}", names.join(", "))
        }
    };
    let is_budget = true;
    Some(Denial { message, is_budget })
}

fn allows_eviction(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let status = budget.status.clone().unwrap_or_default();
    let spec = budget.spec.clone().unwrap_or_default();
    let allows_unready = spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
        || status.current_healthy >= status.desired_healthy;
    status.disruptions_allowed > Default::default() || (pod.trouble.is_some() && allows_unready)
}

/// The Leases of all namespaces or, without permission for that, of those that the plans and their Pods are in.
async fn all_leases(cluster: &Cluster, plans: &[&Plan]) -> (Vec<Judged>, Option<Unchecked>) {
    if plans.is_empty() {
        return (Vec::new(), None);
    }
    let list = async |namespace: Option<&str>| {
        let scope = Scope {
            fields: "metadata.namespace!=kube-node-lease".to_owned(),
            ..Scope::default().in_namespace(namespace)
        };
        let list = cluster.list(&scope, Detail::Record, TimeoutPolicy::Retry);
        list.await.map(|list| list.leases)
    };
    let what = "look for the holder's other Leases";
    match list(None).await {
        Ok(leases) => return (leases, None),
        Err(failure) if failure.is_forbidden() => {}
        Err(failure) => return (Vec::new(), Some(Unchecked::new(what, &failure))),
    }
    let mut namespaces = BTreeSet::new();
    for plan in plans {
        namespaces.insert(plan.key().namespace.as_str());
        namespaces.extend(plan.judged.pod().map(|pod| pod.key.namespace.as_str()));
    }
    let mut leases = Vec::new();
    let mut unchecked = Unchecked::new(format!("{what} in other namespaces"), Gap::Forbidden);
    for listed in join_all(namespaces.into_iter().map(Some).map(list)).await {
        match listed {
            Ok(listed) => leases.extend(listed),
            Err(_) if unchecked.gap.is_failure() => {}
            Err(failure) => unchecked = Unchecked::new(what, &failure),
        }
    }
    (leases, Some(unchecked))
}

async fn other_leases(cluster: &Cluster, judged: &Judged, leases: &[Judged]) -> Vec<Judged> {
    let mut others = Vec::new();
    for other in leases {
        if other.lease.key != judged.lease.key
            && other.verdict.kind != Type::Heartbeat
            && has_same_holder(cluster, judged, other).await
        {
            others.push(other.clone());
        }
    }
    others
}

async fn has_same_holder(cluster: &Cluster, judged: &Judged, other: &Judged) -> bool {
    if other.lease.holder() == judged.lease.holder() && !has_fixed_identity(judged) {
        return true;
    }
    let Some(theirs) = Clue::of(other) else {
        return false;
    };
    let ours = Clue::of(judged).filter(|ours| ours.name == theirs.name);
    let Some(pod) = judged.pod() else {
        return ours.is_some_and(|ours| ours.must_be_pod());
    };
    if pod.key.name != theirs.name && pod.host_name() != Some(theirs.name) {
        // Many processes go by a Node's name, so the other Lease must be known to be this program's.
        return ours.is_some() && theirs.apps.iter().any(|app| pod.belongs_to(app));
    }
    if theirs.namespace == pod.key.namespace || identity::is_generated(theirs.name) {
        return true;
    }
    // Every tenant may have a Pod such as `postgres-0`, and then that one is the holder.
    let pods = collection::<PodObject>(Some(theirs.namespace));
    let namesake = cluster.get::<Pod>(&pods, theirs.name).await;
    !matches!(namesake, Ok(Some(_)))
}

/// Finds out whether the holder is a whole server, or has the address that this run is connected through.
async fn add_control_plane(
    cluster: &Cluster,
    judged: &Judged,
    leases: &[Judged],
    around: &mut Around,
) {
    let leader_is = |judged: &Judged| judged.verdict.system?.leader_is;
    let is_for_api_address = |it: &Judged| leader_is(it) == Some(LeaderIs::ApiAddress);
    let has_api_address =
        is_for_api_address(judged) || around.other_leases.iter().any(is_for_api_address);
    let form = judged.verdict.system.map(|system| system.identity);
    let may_be_in_server = form == Some(Form::ControlPlane) && judged.pod().is_none();
    let is_k3s = leases
        .iter()
        .any(|it| it.verdict.system_name() == Some("k3s"));
    around.is_server = leader_is(judged) == Some(LeaderIs::Server) || (may_be_in_server && is_k3s);
    if !has_api_address && !may_be_in_server && !around.is_server {
        return;
    }
    let mut servers = Vec::new();
    match server_nodes(cluster, judged.node()).await {
        Ok(nodes) => {
            let (own, others): (Vec<&Node>, Vec<&Node>) = nodes
                .iter()
                .partition(|node| node.metadata.name.as_deref() == judged.node());
            around.is_server |= may_be_in_server && own.into_iter().any(is_one_process);
            let others: Vec<&Node> = others.into_iter().filter(|it| is_ready(it)).collect();
            around.other_servers = Some(others.iter().map(|node| node.name_any()).collect());
            around.node_url = others.iter().find_map(|node| url_on(cluster, node));
            servers = nodes;
        }
        Err(failure) => around.note("look for other control plane Nodes", &failure),
    }
    if has_api_address {
        around.carries_api_address = uses_virtual_address(cluster, judged.pod(), &servers).await;
    }
}

/// The control plane Nodes, and the holder's.
async fn server_nodes(cluster: &Cluster, holders: Option<&str>) -> Result<Vec<Node>, Failure> {
    let mut nodes: Vec<Node> = Vec::new();
    for label in SERVER_LABELS {
        let labelled = ListParams::default().labels(label);
        nodes.extend(cluster.all(None, &labelled).await?);
    }
    if let Some(name) = holders {
        nodes.extend(cluster.get(&collection::<Node>(None), name).await?);
    }
    Ok(nodes)
}

/// In k3s and MicroK8s, the scheduler and the controller managers run inside the server.
fn is_one_process(node: &Node) -> bool {
    let info = node.status.as_ref().and_then(|it| it.node_info.as_ref());
    info.is_some_and(|info| info.kubelet_version.contains("+k3s"))
        || node.labels().contains_key("microk8s.io/cluster")
}

pub fn is_ready(node: &Node) -> bool {
    model::node::Node::from_json(&serde_json::json!(node)).is_some_and(|it| it.is_ready)
}

fn addresses(node: &Node) -> impl Iterator<Item = &str> {
    let addresses = node.status.iter().flat_map(|status| &status.addresses);
    addresses.flatten().map(|it| it.address.as_str())
}

fn url_on(cluster: &Cluster, node: &Node) -> Option<String> {
    let address = addresses(node).find_map(|it| it.parse::<IpAddr>().ok())?;
    let port = cluster.connection.server.parse::<http::Uri>().ok()?;
    let socket = std::net::SocketAddr::new(address, port.port_u16().unwrap_or(6443));
    Some(format!("https://{socket}"))
}

/// If kube-vip's Pod does not say which address it has, only a Node's own address is known to be another.
async fn uses_virtual_address(cluster: &Cluster, pod: Option<&Pod>, servers: &[Node]) -> bool {
    let url: http::Uri = cluster.connection.server.parse().unwrap_or_default();
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let resolved = tokio::net::lookup_host((host, 0)).await;
    let is_resolved = resolved.is_ok();
    let sockets = resolved.into_iter().flatten();
    let mut ours: Vec<String> = sockets.map(|socket| socket.ip().to_string()).collect();
    ours.push(host.to_owned());
    let is_ours = |address: &str| ours.iter().any(|it| it == address);
    match virtual_address(cluster, pod).await {
        Some(address) if is_ours(&address) => true,
        Some(address) if is_resolved && address.parse::<IpAddr>().is_ok() => false,
        _ => !servers.iter().flat_map(addresses).any(is_ours),
    }
}

async fn virtual_address(cluster: &Cluster, pod: Option<&Pod>) -> Option<String> {
    let key = &pod?.key;
    let pods = collection::<PodObject>(Some(&key.namespace));
    let object: PodObject = cluster.get(&pods, &key.name).await.ok()??;
    let containers = object.spec?.containers.into_iter();
    let mut variables = containers.flat_map(|container| container.env).flatten();
    let named = variables.find(|it| VIRTUAL_ADDRESS_VARIABLES.contains(&it.name.as_str()))?;
    named.value
}
