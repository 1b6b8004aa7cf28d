//! Gathers what a failover is planned from, and tries what the plan relies on. It changes nothing.

use std::collections::{BTreeSet, HashMap};

use futures::future::{join, join_all};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use serde_json::json;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::reads::collection;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::identity::{self, is_host_name};
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::pod::Pod;
use crate::model::record::Lease;
use crate::model::reservation::{POLICY_NAME, Reservation, is_named_in};
use crate::model::systems::system::Type;
use crate::model::time::MINUTE;
use crate::model::write::Write;
use crate::recovery::rules::failover::plan::{
    FailoverPlan, is_to_move, leaving_pods, plan_failover,
};
use crate::recovery::rules::failover::situation::{
    EvictionCheck, FailoverOptions, NodeCondition, Situation,
};

pub struct Survey {
    /// One for each Lease, in order.
    pub plans: Vec<Result<FailoverPlan, (SurveyStep, Failure)>>,
    pub nodes: HashMap<String, NodeCondition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SurveyStep {
    LeaseCandidates,
    OtherLeases,
    Eviction,
    Write,
}

/// `leases` must have been looked up with their candidates, which gave `inventory`.
pub async fn survey(
    cluster: &Cluster,
    leases: &[Judged],
    inventory: &Inventory,
    options: &FailoverOptions,
) -> Survey {
    let moving: Vec<&Judged> = leases.iter().filter(|it| is_to_move(it, options)).collect();
    let candidates = join_all(leases.iter().map(|it| lease_candidates(cluster, &it.lease)));
    let (candidates, neighbours) = join(candidates, leases_near(cluster, &moving)).await;
    let hosts = candidates
        .iter()
        .flatten()
        .flatten()
        .map(|it| identity::host(&it.name));
    let named = options.to.iter().chain(&options.node).map(String::as_str);
    let nodes = read_nodes(cluster, hosts.chain(named).collect()).await;
    let leaving = leaving_pods(leases, options);

    let plan = async |(judged, candidates): (&Judged, Result<_, Failure>)| {
        let neighbours = neighbours.as_ref();
        let neighbours = neighbours.map_err(|it| (SurveyStep::OtherLeases, it.clone()))?;
        let is_held_too =
            |other: &&Judged| judged.pod().is_some_and(|pod| is_held_by_pod(other, pod));
        let situation = Situation {
            judged,
            election: Election::of(judged, inventory),
            nodes: &nodes,
            leaving: &leaving,
            other_leases: neighbours.iter().filter(is_held_too).collect(),
            lease_candidates: candidates.map_err(|it| (SurveyStep::LeaseCandidates, it))?,
            eviction: EvictionCheck::Allowed,
            has_policy: true,
        };
        checked_plan(cluster, situation, options).await
    };
    let plans = join_all(leases.iter().zip(candidates).map(plan)).await;
    Survey { plans, nodes }
}

/// Plans as if everything were allowed, tries that in dry runs, and plans again with the answers.
async fn checked_plan(
    cluster: &Cluster,
    mut situation: Situation<'_>,
    options: &FailoverOptions,
) -> Result<FailoverPlan, (SurveyStep, Failure)> {
    let hoped_for = plan_failover(&situation, options);
    let FailoverPlan::Move(planned) = &hoped_for else {
        return Ok(hoped_for);
    };
    let judged = situation.judged;
    if let Some(pod) = judged.pod().filter(|_| planned.evicts()) {
        let tried = try_eviction(cluster, pod).await;
        situation.eviction = tried.map_err(|it| (SurveyStep::Eviction, it))?;
    }
    let tried = try_reservation(cluster, &judged.lease).await;
    situation.has_policy = tried.map_err(|it| (SurveyStep::Write, it))?;
    Ok(plan_failover(&situation, options))
}

async fn try_eviction(cluster: &Cluster, pod: &Pod) -> Result<EvictionCheck, Failure> {
    match cluster.evict(pod, true).await {
        Ok(()) => Ok(EvictionCheck::Allowed),
        Err(failure) if lacks_permission(&failure) => Ok(EvictionCheck::Forbidden),
        Err(Failure::Status { code, message, .. }) if code.is_client_error() => {
            Ok(EvictionCheck::Denied(message))
        }
        Err(failure) => Err(failure),
    }
}

/// Whether the policy denies a takeover of this Lease that goes against a reservation.
async fn try_reservation(cluster: &Cluster, lease: &Lease) -> Result<bool, Failure> {
    let reservation = Reservation {
        target: "kubectl-lease-target".to_owned(),
        until: cluster.clock.now().plus(5 * MINUTE),
    };
    let write = Write::Merge(json!({
        "metadata": {"labels": reservation.labels(), "annotations": reservation.annotations()},
        "spec": {"holderIdentity": "kubectl-lease-rival"},
    }));
    let options = WriteOptions {
        timeout_policy: TimeoutPolicy::OneTry,
        dry_run: true,
    };
    match cluster.write_lease(&lease.key, write, options).await {
        Ok(_) => Ok(false),
        Err(Failure::Status { message, .. }) if message.contains(POLICY_NAME) => Ok(true),
        // A leader must not be evicted if its Lease then cannot be written.
        Err(failure) => Err(failure),
    }
}

/// A webhook can answer 403 too, and its denial is no reason to fence instead.
fn lacks_permission(failure: &Failure) -> bool {
    matches!(failure, Failure::Status { message, .. } if message.contains("cannot create resource"))
}

async fn lease_candidates(
    cluster: &Cluster,
    lease: &Lease,
) -> Result<Vec<LeaseCandidate>, Failure> {
    if lease.spec.strategy.is_none() {
        return Ok(Vec::new());
    }
    match cluster.lease_candidates(&lease.key).await {
        Err(failure) if failure.is_forbidden() => Ok(Vec::new()),
        listed => listed,
    }
}

/// The Leases that stay, in the namespaces of those that move and of their Pods.
async fn leases_near(cluster: &Cluster, moving: &[&Judged]) -> Result<Vec<Judged>, Failure> {
    let mut namespaces = BTreeSet::new();
    for judged in moving {
        if let Some(pod) = judged.pod() {
            namespaces.extend([&judged.lease.key.namespace, &pod.key.namespace]);
        }
    }
    let list = async |namespace: &String| {
        let scope = Scope::default().in_namespace(Some(namespace));
        cluster
            .list(&scope, Detail::Record, TimeoutPolicy::Retry)
            .await
    };
    let mut leases = Vec::new();
    for listed in join_all(namespaces.into_iter().map(list)).await {
        match listed {
            Err(failure) if failure.is_forbidden() => {}
            listed => leases.extend(listed?.leases),
        }
    }
    let moving: BTreeSet<_> = moving.iter().map(|judged| &judged.lease.key).collect();
    leases.retain(|it| it.verdict.kind != Type::Heartbeat && !moving.contains(&it.lease.key));
    Ok(leases)
}

fn is_held_by_pod(judged: &Judged, pod: &Pod) -> bool {
    let holder = judged.lease.real_holder().unwrap_or_default();
    is_named_in(holder, &pod.key.name) || pod.host_name().is_some_and(|it| is_named_in(holder, it))
}

/// The cordoned Nodes, and those of `names` that exist. One that cannot be read is left out.
async fn read_nodes(
    cluster: &Cluster,
    mut names: BTreeSet<&str>,
) -> HashMap<String, NodeCondition> {
    names.retain(|name| is_host_name(name));
    let all_nodes = collection::<Node>(None);
    let named = join_all(
        names
            .into_iter()
            .map(|name| cluster.get::<Node>(&all_nodes, name)),
    );
    let selector = ListParams::default().fields("spec.unschedulable=true");
    let (named, cordoned) = join(named, cluster.all::<Node>(None, &selector)).await;
    let nodes = named
        .into_iter()
        .flatten()
        .flatten()
        .chain(cordoned.unwrap_or_default());
    let condition = |node: Node| {
        let conditions = node.status.and_then(|status| status.conditions);
        let mut conditions = conditions.into_iter().flatten();
        let condition = NodeCondition {
            is_ready: conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
            is_cordoned: node.spec.is_some_and(|it| it.unschedulable == Some(true)),
        };
        (node.metadata.name.unwrap_or_default(), condition)
    };
    nodes.map(condition).collect()
}
