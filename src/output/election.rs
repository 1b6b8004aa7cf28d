//! Says why a holder has its status, how a workload was found, and what a look-up could not see.

use std::collections::{BTreeSet, HashSet};

use crate::model::annotations;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::holder::{Holder, Reason};
use crate::model::record::Lease;
use crate::model::workload::{FoundBy, Workload, WorkloadId};
use crate::output::phrases::some_of;

/// It is also `status.holder.reason` in JSON.
pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Trouble(trouble) => trouble.as_str().to_owned(),
        Reason::NamesNothing => "the identity names no Pod or Node".to_owned(),
        Reason::SeveralPods(nodes) => format!("{} Pods have that name", nodes.len()),
        Reason::NoSuchName => "no Pod or Node has that name".to_owned(),
        Reason::HostIsNoNode => "its host is no Node, as on a managed control plane".to_owned(),
        Reason::PodsForbidden(namespace) => format!("no permission to read Pods in {namespace}"),
        Reason::NodesForbidden => "no permission to list Nodes".to_owned(),
        Reason::OnlyNamespaceSearched(namespace) => {
            format!("only namespace {namespace} could be searched")
        }
        Reason::NodesNotSearched => "Nodes could not be searched".to_owned(),
        Reason::ClusterNotSearched => {
            "no such Pod here, and no permission to search the whole cluster".to_owned()
        }
        Reason::Gap(cause) => gap(cause),
        Reason::Saved(text) => text.clone(),
    }
}

/// Follows "because".
pub fn gap(gap: &Gap) -> String {
    match gap {
        Gap::Forbidden => "the look-up was forbidden".to_owned(),
        Gap::TimedOut(limit) => format!(
            "the look-up timed out after {}",
            humantime::format_duration(*limit)
        ),
        Gap::Failed(cause) => format!("the look-up failed: {cause}"),
        Gap::Partial(cause) => cause.clone(),
        Gap::NotSaved => "it is not in the saved files".to_owned(),
    }
}

/// Follows the workload's name: "Deployment apps/web, found from the holder's Pod".
pub fn found_by(workload: &Workload) -> String {
    let source = match &workload.found_by {
        FoundBy::Annotation => format!("the annotation {}", annotations::WORKLOAD),
        FoundBy::HolderPod => "the holder's Pod".to_owned(),
        FoundBy::Log => "its Pods' logs".to_owned(),
        FoundBy::GonePod => "the name of the holder's Pod".to_owned(),
        FoundBy::ReleaseRecord => "the holder that was released".to_owned(),
        FoundBy::Events => "an earlier leader in the Events".to_owned(),
        FoundBy::Role(name) => format!("Role {name}"),
        FoundBy::LeaseName => "the Lease's name".to_owned(),
        FoundBy::Saved => "the saved status".to_owned(),
        FoundBy::CommandLine => "the command line".to_owned(),
    };
    let verb = if workload.is_guess {
        "guessed"
    } else {
        "found"
    };
    format!("{verb} from {source}")
}

/// Each thing that a look-up could not see, with the cause: "Roles (forbidden)".
pub fn not_looked_at(inventory: &Inventory) -> Vec<String> {
    let forbidden = inventory.forbidden().into_iter();
    let mut items: Vec<String> = forbidden
        .map(|what| format!("{what} (forbidden)"))
        .collect();
    for (need, gap) in &inventory.unseen {
        items.push(format!("{} ({})", need.noun(), gap.briefly()));
    }
    items
}

pub fn missing_workloads(missing: &HashSet<WorkloadId>) -> String {
    format!(
        "the annotation {} is ignored where it names a workload that does not exist: {}",
        annotations::WORKLOAD,
        some_of(BTreeSet::from_iter(missing))
    )
}

/// Names the first of the annotations that mean nothing, and counts the rest.
pub fn invalid_annotations<'a>(
    mut invalid: impl Iterator<Item = (&'a Lease, &'static str)>,
) -> Option<String> {
    let (lease, name) = invalid.next()?;
    let expected = if name == annotations::TYPE {
        "Election, Heartbeat or Lock"
    } else {
        "deploy/NAME, sts/NAME or ds/NAME, perhaps after NAMESPACE/"
    };
    let more = match invalid.count() {
        0 => String::new(),
        count => format!(" ({count} more like it)"),
    };
    Some(format!(
        "{}: the annotation {name} is ignored, because it must be {expected}{more}",
        lease.key
    ))
}

/// A holder's status with its reason.
pub fn holder_status(holder: &Holder) -> String {
    match &holder.reason {
        Some(why) => format!("{} ({})", holder.status, reason(why)),
        None => holder.status.to_string(),
    }
}
