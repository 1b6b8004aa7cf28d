//! Gathers what a move is planned from, and tries what it relies on. It changes nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::{join, join_all};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::identity::{self, is_host_name};
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::record::{Key, Lease};
use crate::model::reservation::{POLICY_NAME, Reservation};
use crate::model::time::MINUTE;
use crate::model::write::Write;
use crate::recovery::objections::lookups::{Around, is_ready};
use crate::recovery::options::Options;
use crate::recovery::outcome::Ending;
use crate::recovery::plan::{Plan, Stop, Then, Unchecked, stop};
use crate::recovery::successor::method::MethodChoice;
use crate::recovery::successor::{NodeCondition, Situation, plan_move};

/// What the API server said of one Lease.
struct Answers {
    lease_candidates: Result<Vec<LeaseCandidate>, Failure>,
    has_policy: Result<bool, Failure>,
}

/// Turns each plan into a hand-over, or gives the reason why it cannot be one.
pub async fn plan_moves(
    cluster: &Cluster,
    plans: &mut [Plan],
    around: &[Around],
    inventory: &Inventory,
    options: &Options,
) -> Vec<Result<(), Ending>> {
    let answers = join_all(plans.iter().map(|it| ask(cluster, &it.judged.lease))).await;
    let candidates = answers.iter().flat_map(|it| &it.lease_candidates).flatten();
    let mut names: BTreeSet<&str> = candidates.map(|it| identity::host(&it.name)).collect();
    names.extend(options.to.as_deref());
    let servers = around.iter().flat_map(|it| &it.other_servers).flatten();
    names.extend(servers.map(String::as_str));
    let nodes = read_nodes(cluster, names).await;
    let pods = plans.iter().filter_map(|plan| plan.judged.pod());
    let leaving: HashSet<Key> = pods.map(|pod| pod.key.clone()).collect();

    let add_move = |((plan, around), answers): ((&mut Plan, &Around), Answers)| {
        let lease_candidates = match answers.lease_candidates {
            Ok(candidates) => candidates,
            Err(failure) => {
                let unchecked = Unchecked::new("list its LeaseCandidates", &failure);
                if !failure.is_forbidden() {
                    return Err(Ending::Unchecked(unchecked));
                }
                plan.unchecked.push(unchecked);
                Vec::new()
            }
        };
        // A reader is shown the plan that someone with the rights would get.
        let is_reader =
            options.is_dry_run() && answers.has_policy.as_ref().is_err_and(may_not_patch);
        let situation = Situation {
            judged: &plan.judged,
            election: election_of(&plan.judged, inventory),
            nodes: &nodes,
            other_servers: match &around.other_servers {
                Some(servers) if around.is_server => servers,
                _ => &[],
            },
            leaving: &leaving,
            lease_candidates,
            may_evict: is_reader || !around.may_not_evict,
            has_policy: *answers.has_policy.as_ref().unwrap_or(&true),
            has_legacy_lock: !plan.legacy_locks.is_empty(),
        };
        let planned = plan_move(&situation, options).map_err(Ending::Refused)?;
        if planned.choice == MethodChoice::Evict {
            plan.stop = Stop::Evict;
        } else if plan.stop == Stop::Fence {
            stop::for_live(plan.duration, options).map_err(Ending::Refused)?;
        }
        plan.then = Then::HandOver(planned);
        match answers.has_policy {
            Ok(_) => {}
            Err(_) if is_reader => {
                let what = "try the write, the eviction or the failover policy; this plan assumes that they work";
                plan.unchecked.push(Unchecked::new(what, Gap::Forbidden));
            }
            // A leader must not be stopped if its Lease then cannot be written.
            Err(failure) => {
                let gap = Gap::Failed(failure.to_string());
                let unchecked = Unchecked::new("write to it, even in a dry run", gap);
                return Err(Ending::Unchecked(unchecked));
            }
        }
        Ok(())
    };
    let each = plans.iter_mut().zip(around).zip(answers);
    each.map(add_move).collect()
}

/// If the holder's Pod was only a guess, so are the Pods beside it.
fn election_of<'a>(judged: &Judged, inventory: &'a Inventory) -> Election<'a> {
    let election = Election::of(judged, inventory);
    if judged.pod().is_none() && election.holders().count() == 1 {
        return Election {
            workload: None,
            candidates: Vec::new(),
            is_complete: false,
        };
    }
    election
}

async fn ask(cluster: &Cluster, lease: &Lease) -> Answers {
    let candidates = async {
        match lease.spec.strategy {
            Some(_) => cluster.lease_candidates(&lease.key).await,
            None => Ok(Vec::new()),
        }
    };
    let (lease_candidates, has_policy) = join(candidates, try_reservation(cluster, lease)).await;
    Answers {
        lease_candidates,
        has_policy,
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
        Err(failure) => Err(failure),
    }
}

/// A webhook can answer 403 too.
fn may_not_patch(failure: &Failure) -> bool {
    matches!(failure, Failure::Status { message, .. } if message.contains("cannot patch resource"))
}

/// The cordoned Nodes, and those of `names` that exist. One that cannot be read is left out.
pub async fn read_nodes(
    cluster: &Cluster,
    mut names: BTreeSet<&str>,
) -> HashMap<String, NodeCondition> {
    names.retain(|name| is_host_name(name));
    let all_nodes = collection::<Node>(None);
    let named = names.into_iter().map(|name| cluster.get(&all_nodes, name));
    let selector = ListParams::default().fields("spec.unschedulable=true");
    let (named, cordoned) = join(join_all(named), cluster.all::<Node>(None, &selector)).await;
    let named = named.into_iter().flatten().flatten();
    let condition = |node: Node| {
        let unschedulable = node.spec.as_ref().and_then(|spec| spec.unschedulable);
        let condition = NodeCondition {
            is_ready: is_ready(&node),
            is_cordoned: unschedulable == Some(true),
        };
        (node.name_any(), condition)
    };
    let nodes = named.chain(cordoned.unwrap_or_default());
    nodes.map(condition).collect()
}
