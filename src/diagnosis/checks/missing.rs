//! `missing-lease`: Nodes that have no Lease, and Leases whose namespace is being deleted.

use crate::diagnosis::evidence::{Evidence, NODE_LEASE_NAMESPACE, Observed};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::{NodeQuestion, Remedy};
use crate::model::record::Key;
use crate::model::time::MINUTE;

/// A kubelet creates its Lease within seconds of its Node.
const TIME_TO_CREATE: i64 = MINUTE;

pub fn nodes(evidence: &Evidence) -> Option<Finding> {
    let is_terminating = evidence
        .terminating_namespaces
        .contains(NODE_LEASE_NAMESPACE);
    let leases: Vec<Key> = evidence
        .nodes_without_lease
        .iter()
        .filter(|node| is_terminating || node.age > Some(TIME_TO_CREATE))
        .map(|node| Key::new(NODE_LEASE_NAMESPACE, &node.name))
        .collect();
    let first = leases.first()?;
    let (severity, remedy) = if is_terminating {
        (
            Severity::Error,
            Remedy::FinishNamespaceDeletion(first.namespace.clone()),
        )
    } else {
        let node = first.name.clone();
        (
            Severity::Warning,
            Remedy::DescribeNode {
                node,
                question: NodeQuestion::NoLease,
            },
        )
    };
    Some(Finding {
        severity,
        leases,
        problem: Problem::NodesWithoutLease { is_terminating },
        remedies: vec![remedy],
        cause: None,
    })
}

pub fn namespace(observed: &Observed, evidence: &Evidence) -> Option<Finding> {
    let namespace = &observed.judged.lease.key.namespace;
    if !evidence.terminating_namespaces.contains(namespace) {
        return None;
    }
    let problem = Problem::TerminatingNamespace {
        namespace: namespace.clone(),
    };
    let remedy = Remedy::FinishNamespaceDeletion(namespace.clone());
    Some(observed.finding(Severity::Warning, problem, vec![remedy]))
}
