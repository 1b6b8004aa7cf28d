//! Gathers what a move is planned from, and tries what it relies on. It changes nothing.

use std::collections::{HashMap, HashSet};

use futures::future::{join, join_all};
use serde_json::json;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::facts::lookup;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::record::{Key, Lease};
use crate::model::reservation::{POLICY_NAME, Reservation};
use crate::model::time::MINUTE;
use crate::model::write::Write;
use crate::recovery::objections::lookups::Around;
use crate::recovery::options::Options;
use crate::recovery::outcome::Ending;
use crate::recovery::plan::{Plan, Stop, Then, Unchecked, stop};
use crate::recovery::successor::method::MethodChoice;
use crate::recovery::successor::{Situation, plan_move};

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
    let answers = join_all(plans.iter().map(|it| ask(cluster, &it.judged.lease)));
    let (answers, nodes) = join(answers, lookup::nodes(cluster)).await;
    let (nodes, node_gap) = match nodes {
        Ok(nodes) => (nodes, None),
        Err(gap) => (HashMap::new(), Some(gap)),
    };
    let pods = plans.iter().filter_map(|plan| plan.judged.pod());
    let leaving: HashSet<Key> = pods.map(|pod| pod.key.clone()).collect();

    let add_move = |((plan, around), answers): ((&mut Plan, &Around), Answers)| {
        if let Some(gap) = node_gap.clone() {
            go_without(plan, "see which Nodes are cordoned or not Ready", gap)?;
        }
        if let Err(failure) = &answers.lease_candidates {
            go_without(plan, "list its LeaseCandidates", failure.into())?;
        }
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
            lease_candidates: answers.lease_candidates.unwrap_or_default(),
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

/// The plan names a look-up that was forbidden. One that failed stops it.
fn go_without(plan: &mut Plan, what: &str, gap: Gap) -> Result<(), Ending> {
    let unchecked = Unchecked::new(what, gap);
    if unchecked.gap.is_failure() {
        return Err(Ending::Unchecked(unchecked));
    }
    plan.unchecked.push(unchecked);
    Ok(())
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
