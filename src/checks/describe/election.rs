//! The parts of `describe` that say who holds a Lease, who held it, and who competes for it.

use std::io;

use serde::Serialize;

use crate::checks::describe::page::Page;
use crate::checks::describe::previous::{Fate, PreviousHolder};
use crate::model::election::candidates::{Candidate, Election};
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::time::{Time, age};
use crate::output::column::WIDEST_CELL;
use crate::output::election::{found_by, holder_status};
use crate::output::phrases::{container_exit, count, pod_state};

/// An item of `status.candidates`.
#[derive(Serialize)]
pub struct CandidateJson<'a> {
    pod: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    status: HolderStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

impl<'a> From<&Candidate<'a>> for CandidateJson<'a> {
    fn from(candidate: &Candidate<'a>) -> Self {
        let pod = candidate.pod;
        Self {
            pod: &pod.key.name,
            namespace: &pod.key.namespace,
            node: pod.node.as_deref(),
            status: candidate.status,
            reason: pod.trouble.as_ref().map(|trouble| trouble.as_str()),
        }
    }
}

pub fn holder(page: &mut Page, judged: &Judged) -> io::Result<()> {
    let Some(identity) = judged.lease.holder() else {
        return Ok(());
    };
    let now = judged.verdict.observed;
    page.heading("Holder")?;
    if identity.len() > WIDEST_CELL {
        page.field("  Identity", &identity::abridged(identity))?;
    } else {
        page.field("  Identity", identity)?;
    }
    page.optional("  Status", judged.holder.as_deref().map(holder_status))?;
    if let Some(pod) = judged.pod() {
        page.field("  Pod", &pod.key.to_string())?;
        // A Pod that is known only from a saved status has no start time.
        let restarts = pod
            .started
            .map(|time| format!("{} in {}", pod.restarts, age(now.seconds_since(time))));
        page.optional("  Restarts", restarts)?;
        page.optional(
            "  Last exit",
            pod.last_exit.as_ref().map(|exit| container_exit(exit, now)),
        )?;
    }
    page.optional("  Node", judged.node())
}

pub fn previous_holder(page: &mut Page, previous: &PreviousHolder, now: Time) -> io::Result<()> {
    let since = match &previous.fate {
        Fate::PodGone => "its Pod is gone".to_owned(),
        Fate::Restarted(exit) => format!("it has restarted ({})", container_exit(exit, now)),
        Fate::Exited(exit) => format!("it is down ({})", container_exit(exit, now)),
        Fate::NotRestarted => "it has not restarted".to_owned(),
        Fate::Unknown => "whether it has restarted is not known".to_owned(),
    };
    page.heading("Previous holder")?;
    page.field("  Identity", &identity::abridged(&previous.identity))?;
    page.field("  Since then", &since)
}

pub fn workload(page: &mut Page, election: &Election) -> io::Result<()> {
    let Some(workload) = &election.workload else {
        if matches!(election.candidates[..], [only] if only.has_identity) {
            return Ok(());
        }
        return candidates(page, "Likely candidates", election);
    };
    page.field(
        "Workload",
        &format!("{}, {}", workload.id, found_by(workload)),
    )?;
    page.optional(
        "  Wants",
        workload
            .wanted
            .map(|wanted| count(wanted.unsigned_abs() as usize, "Pod")),
    )?;
    if election.candidates.is_empty() && election.is_complete {
        return page.field("Candidates", "<none>");
    }
    candidates(page, "Candidates", election)
}

fn candidates(page: &mut Page, title: &str, election: &Election) -> io::Result<()> {
    if election.candidates.is_empty() {
        return Ok(());
    }
    let row = |candidate: &Candidate| {
        let pod = candidate.pod;
        let status = match candidate.status {
            HolderStatus::NodeNotReady if pod.terminating => "Terminating,NodeNotReady",
            HolderStatus::NodeNotReady => "NodeNotReady",
            _ => pod_state(pod),
        };
        [
            pod.key.name.clone(),
            status.to_owned(),
            pod.restarts.to_string(),
            pod.node.as_deref().unwrap_or("-").to_owned(),
            if candidate.has_identity { "holder" } else { "" }.to_owned(),
        ]
    };
    let rows: Vec<_> = election.candidates.iter().map(row).collect();
    page.heading(title)?;
    page.rows(["POD", "STATUS", "RESTARTS", "NODE", "ROLE"], &rows)
}

pub fn coordinated(
    page: &mut Page,
    judged: &Judged,
    candidates: &[LeaseCandidate],
) -> io::Result<()> {
    let spec = &judged.lease.spec;
    if spec.strategy.is_none() && spec.preferred_holder.is_none() && candidates.is_empty() {
        return Ok(());
    }
    page.heading("Coordinated election")?;
    page.optional("  Strategy", spec.strategy.as_ref())?;
    page.field(
        "  Preferred holder",
        spec.preferred_holder.as_deref().unwrap_or("<none>"),
    )?;
    let row = |candidate: &LeaseCandidate| {
        let renewed = candidate
            .renew_time
            .map(|time| age(judged.verdict.observed.seconds_since(time)));
        [
            Some(candidate.name.clone()),
            candidate.binary_version.clone(),
            renewed,
        ]
        .map(|cell| cell.unwrap_or("-".to_owned()))
    };
    let rows: Vec<_> = candidates.iter().map(row).collect();
    page.rows(["LEASECANDIDATE", "VERSION", "RENEWED"], &rows)
}
