//! Which Pods' logs can explain a finding, and what a cause in them changes about it.

use std::cmp::Reverse;

use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::{Check, Finding, Severity};
use crate::diagnosis::remedy::Remedy;
use crate::history::cause::explanation::Explanation;
use crate::history::cause::kind::CauseKind;
use crate::model::holder::HolderStatus;
use crate::model::pod::Pod;
use crate::model::record::Key;

/// Replicas fail alike, and so do the Leases of one finding, so a few logs say as much as all of them.
const PODS_PER_LEASE: usize = 2;
const LEASES_PER_FINDING: usize = 2;

/// The Leases of a finding whose logs are worth reading, each with its most telling Pods.
pub fn suspects<'a>(finding: &Finding, evidence: &'a Evidence) -> Vec<(Key, Vec<&'a Pod>)> {
    use Check::*;
    let shows_in_logs = matches!(
        finding.check(),
        Webhook
            | MassStall
            | CandidateForbidden
            | NoLeader
            | NotCampaigning
            | DeadHolder
            | Flapping
    );
    if !shows_in_logs || finding.severity == Severity::Info {
        return Vec::new();
    }
    let leases = evidence
        .leases
        .iter()
        .filter(|observed| finding.leases.contains(&observed.judged.lease.key));
    let with_pods = leases.filter_map(|observed| {
        let mut candidates = evidence.election(observed).candidates;
        // A lost Node serves no log, and the request for one would hang.
        candidates.retain(|candidate| candidate.status != HolderStatus::NodeNotReady);
        candidates
            .sort_by_key(|candidate| Reverse((candidate.has_identity, candidate.pod.restarts)));
        let pods: Vec<&Pod> = candidates
            .iter()
            .take(PODS_PER_LEASE)
            .map(|candidate| candidate.pod)
            .collect();
        (!pods.is_empty()).then(|| (observed.key(), pods))
    });
    with_pods.take(LEASES_PER_FINDING).collect()
}

/// Keeps the first of `explanations` that says something. A write that still fails needs its own remedy, not a restart.
pub fn explain(finding: &mut Finding, mut explanations: impl Iterator<Item = Explanation>) {
    let check = finding.check();
    finding.cause = explanations.find(|explanation| match explanation.cause.kind() {
        CauseKind::Unknown => false,
        // Every standby logs this.
        CauseKind::HeldByAnother => check == Check::DeadHolder,
        _ => true,
    });
    if let Some(explanation) = finding.lasting_cause()
        && matches!(
            check,
            Check::NoLeader | Check::NotCampaigning | Check::DeadHolder
        )
    {
        finding.remedies = vec![Remedy::RemoveCause(explanation.cause.clone())];
    }
    if check == Check::MassStall
        && let Some(Explanation { cause, .. }) = &finding.cause
        && matches!(cause.kind(), CauseKind::Webhook | CauseKind::Policy)
    {
        finding
            .remedies
            .insert(0, Remedy::RemoveCause(cause.clone()));
    }
}
