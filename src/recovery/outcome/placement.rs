//! Whether leadership went where it was wanted.

use crate::model::clue::Clue;
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::workload::WorkloadId;
use crate::recovery::options::Options;
use crate::recovery::plan::{Plan, Stop};
use crate::recovery::successor::standby::{Standby, is_held_at};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    AsWanted,
    /// The old leader's Pod or host won again.
    SamePlace,
    OtherWorkload(WorkloadId),
    /// The old leader had a Pod or a Node here, and none was found for the new one.
    NotFound,
    /// Another than the one that `--to` names.
    NotTheTarget,
    /// The Node that leadership had to leave.
    SameNode,
    /// A Pod of the revision that a blocked rollout is to replace.
    OldRevision(WorkloadId),
}

/// `displaced` is the old leader's identity, and `new` is the Lease under the new one. The order is the policy.
pub fn placement(plan: &Plan, displaced: &str, new: &Judged, options: &Options) -> Placement {
    let old = &plan.judged;
    let holder = new.lease.holder().unwrap_or_default();
    let is_on_lost_node = old.holder_status() == Some(HolderStatus::NodeNotReady);
    let node_to_leave = options
        .node
        .as_deref()
        .or(old.node().filter(|_| is_on_lost_node));
    let is_same_place = match old.pod().zip(new.pod()) {
        // A Pod whose kubelet saw the eviction never starts again, so a new identity under its name is its replacement's.
        _ if plan.stop == Stop::Evict && !is_on_lost_node => holder == displaced,
        Some((old, new)) => old.key == new.key,
        None => place(old, displaced) == place(new, holder),
    };
    if is_same_place {
        return Placement::SamePlace;
    }
    let Some(planned) = plan.hand_over() else {
        return Placement::AsWanted;
    };
    let new_workload = new.pod().and_then(|pod| pod.workload.as_ref());
    if let Some((old, new)) = workload(old).zip(new_workload)
        && old != new
    {
        return Placement::OtherWorkload(new.clone());
    }
    if let Some(((old, new), workload)) = old.pod().zip(new.pod()).zip(new_workload)
        && planned.unblocks_rollout
        && old.revision() == new.revision()
    {
        return Placement::OldRevision(workload.clone());
    }
    let is_new_leader = |standby: &Standby| match new.pod().zip(standby.pod.as_ref()) {
        Some((found, planned)) => found.key == *planned,
        None => standby.name_in_identity.as_deref() == Some(place(new, holder)),
    };
    if planned.standbys.iter().any(is_new_leader) {
        Placement::AsWanted
    } else if old.node().is_some() && new.node().is_none() {
        Placement::NotFound
    } else if options.to.as_ref().is_some_and(|to| !is_held_at(new, to)) {
        Placement::NotTheTarget
    } else if node_to_leave.is_some() && new.node() == node_to_leave {
        Placement::SameNode
    } else {
        Placement::AsWanted
    }
}

fn workload(judged: &Judged) -> Option<&WorkloadId> {
    let of_pod = judged.pod().and_then(|pod| pod.workload.as_ref());
    let of_lease = judged.workload.as_ref().filter(|it| !it.is_guess);
    of_pod.or(of_lease.map(|workload| &workload.id))
}

/// The name of an identity's Pod or host, which a restart does not change.
fn place<'a>(judged: &'a Judged, identity: &'a str) -> &'a str {
    Clue::in_identity(judged, identity).map_or(identity::short(identity), |clue| clue.name)
}
