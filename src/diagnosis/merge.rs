//! Joins findings that one message can speak for: those about one process, or all the leftovers.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use crate::diagnosis::evidence::Observed;
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;

/// Findings of one kind and severity are joined if they also have this in common.
#[derive(PartialEq, Eq, Hash)]
enum Common<'a> {
    Nothing,
    Namespace(&'a str),
    System(Option<&'a str>),
    /// A namespace, and the process that holds Leases in it.
    Process(&'a str, (Option<&'a str>, &'a str)),
    /// A namespace, and the workload that competes for Leases in it.
    Workload(&'a str, String),
    Lease(&'a str, &'a str),
}

pub fn merge(findings: Vec<(&Observed, Finding)>) -> Vec<Finding> {
    type Group<'a> = (
        Discriminant<Problem>,
        Severity,
        Option<Discriminant<Remedy>>,
        Common<'a>,
    );
    let mut positions: HashMap<Group, usize> = HashMap::new();
    let mut merged: Vec<Finding> = Vec::new();
    for (observed, finding) in findings {
        let group = (
            discriminant(&finding.problem),
            finding.severity,
            finding.remedies.first().map(discriminant),
            common(observed, &finding),
        );
        let position = *positions.entry(group).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(first) => absorb(first, finding, observed),
            None => merged.push(finding),
        }
    }
    merged
}

fn common<'a>(observed: &'a Observed, finding: &Finding) -> Common<'a> {
    let key = &observed.judged.lease.key;
    match &finding.problem {
        Problem::LeftOver | Problem::LeftOverOnNode | Problem::HolderClocks(_) => Common::Nothing,
        Problem::TerminatingNamespace { .. } => Common::Namespace(&key.namespace),
        Problem::SilentHeartbeat { .. } | Problem::OrphanedHeartbeat { .. } => {
            Common::System(observed.judged.verdict.system_name())
        }
        Problem::NoLeader { workload, .. } => {
            Common::Workload(&key.namespace, workload.id.to_string())
        }
        Problem::ScaledToZero { workload } => {
            Common::Workload(&key.namespace, workload.to_string())
        }
        Problem::Flapping(_) if observed.judged.pod().is_some() => {
            Common::Process(&key.namespace, observed.process())
        }
        Problem::NotRenewing { .. }
        | Problem::SharedIdentity { .. }
        | Problem::ForeignHolder { .. } => Common::Process(&key.namespace, observed.process()),
        // The command that frees them all selects only Stale Leases.
        Problem::DeadHolder { .. } if observed.is_stale() => {
            Common::Process(&key.namespace, observed.process())
        }
        _ => Common::Lease(&key.namespace, &key.name),
    }
}

fn absorb(first: &mut Finding, other: Finding, observed: &Observed) {
    first.leases.extend(other.leases);
    match (&mut first.problem, other.problem) {
        (Problem::HolderClocks(clocks), Problem::HolderClocks(more)) => {
            clocks.extend(more);
            first.remedies = vec![Remedy::SetHolderClock { node: None }];
        }
        (Problem::LeftOver, _) => first.remedies = vec![Remedy::PruneLeftovers],
        _ => release_all(&mut first.remedies, observed),
    }
}

fn release_all(remedies: &mut [Remedy], observed: &Observed) {
    for remedy in remedies {
        if let Remedy::Release { lease, .. } = remedy {
            *remedy = Remedy::ReleaseAll {
                holder: observed.process().1.to_owned(),
                namespace: lease.namespace.clone(),
            };
        }
    }
}
