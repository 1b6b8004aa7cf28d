//! Says why a holder has its status, how a workload was found, and what a look-up could not see.

use crate::lease::holder::{Gap, Reason};

/// It is also `status.holder.reason` in JSON.
pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Trouble(trouble) => trouble.as_str().to_owned(),
        Reason::NamesNothing => "the identity names no Pod or Node".to_owned(),
        Reason::SeveralPods(count) => format!("{count} Pods have that name"),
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
        Gap::NotSaved => "it is not in the saved files".to_owned(),
    }
}
