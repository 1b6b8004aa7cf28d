//! One Lease in full, as `describe` prints it.
//!
//! The verdict and the next steps come last, because a terminal shows the end of a long page.

mod election;
mod page;
mod record;

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::diagnosis::skipped::SkipReason;
use crate::error::{Hint, Origin};
use crate::facts::describe::{Described, Description, MissingLease};
use crate::model::election::candidates::Election;
use crate::model::event::LeaseEvent;
use crate::model::time::{Time, age};
use crate::output;
use crate::output::column::labels;
use crate::output::style::OutputStyle;
use crate::output::{advice, listing};
use crate::render::description::election::CandidateJson;
use crate::render::description::page::Page;
use crate::render::findings::{FindingJson, finding_json, skip_reason, unread};
use crate::render::{pod_logs, problem, remedy};

/// More would push the verdict off a screen of 24 lines.
const MOST_STEPS: usize = 3;

pub fn write(
    out: &mut dyn Write,
    description: &Description,
    origin: &Origin,
    style: OutputStyle,
) -> io::Result<()> {
    let mut page = Page { out, origin, style };
    let mut separator = "";
    for described in &description.leases {
        write!(page.out, "{separator}")?;
        write_lease(&mut page, described, description)?;
        separator = "\n\n";
    }
    for missing in &description.missing {
        write!(page.out, "{separator}")?;
        write_missing(&mut page, missing, description)?;
        separator = "\n\n";
    }
    Ok(())
}

/// The Lease as `list -o json` prints it, with its candidates and findings.
pub fn object(described: &Described, description: &Description, origin: &Origin) -> Value {
    let election = Election::of(&described.judged, &description.inventory);
    let candidates: Vec<CandidateJson> = election
        .candidates
        .iter()
        .map(CandidateJson::from)
        .collect();
    let findings: Vec<FindingJson> = described
        .diagnosis
        .findings
        .iter()
        .map(|finding| finding_json(finding, origin))
        .collect();
    let mut object = listing::object(&described.judged, false);
    object["status"]["candidates"] = json!(candidates);
    object["status"]["findings"] = json!(findings);
    object
}

/// What could not be read for any of the Leases, and `more` besides.
pub fn not_looked_at(description: &Description, more: &[SkipReason]) -> Vec<String> {
    let mut parts = output::election::not_looked_at(&description.inventory);
    let skipped = description
        .skipped
        .iter()
        .map(|skipped| (Some(skipped.check), &skipped.reason));
    for (check, reason) in skipped.chain(more.iter().map(|reason| (None, reason))) {
        let part = match (reason, check) {
            (SkipReason::Forbidden(what), _) => format!("{} (forbidden)", unread(*what)),
            (SkipReason::Failed { what, failure }, _) => format!("{} ({failure})", unread(*what)),
            (SkipReason::NotSaved(what), _) => format!("{} (not saved)", unread(*what)),
            (SkipReason::NeedsCluster, Some(check)) => format!("{check} (needs a live cluster)"),
            _ => skip_reason(reason),
        };
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    let logs = pod_logs::gaps(&description.unread_logs);
    if !logs.is_empty() {
        parts.push(problem::some_of(logs));
    }
    parts
}

fn write_lease(
    page: &mut Page,
    described: &Described,
    description: &Description,
) -> io::Result<()> {
    let judged = &described.judged;
    let verdict = &judged.verdict;
    page.field("Name", &judged.lease.key.name)?;
    page.field("Namespace", &judged.lease.key.namespace)?;
    page.optional("Context", description.context.as_ref())?;
    page.field("Labels", &labels(judged))?;
    page.field("State", verdict.state.into())?;
    page.field("Type", verdict.kind.into())?;
    page.optional("System", verdict.system_name())?;
    record::evidence(page, judged, &described.companions.legacy_locks)?;
    record::last_release(page, judged)?;
    if let Some(events) = &described.events {
        write_events(page, events, verdict.observed)?;
    }
    if let Some(previous) = &described.previous_holder {
        election::previous_holder(page, previous, verdict.observed)?;
    }
    election::holder(page, judged)?;
    election::coordinated(page, judged, &described.companions.lease_candidates)?;
    election::workload(page, &Election::of(judged, &description.inventory))?;

    write_unseen(
        page,
        &not_looked_at(description, &described.companions.unread),
    )?;
    page.findings(&described.diagnosis.findings)?;
    page.optional("Reserved", record::reservation(judged))?;
    page.field(
        "Verdict",
        &format!("This Lease {}.", advice::sentence(judged)),
    )?;
    page.optional("Caution", verdict.system.and_then(|system| system.caution))?;
    let mut steps = remedy::next_steps(&described.diagnosis);
    steps.truncate(MOST_STEPS);
    page.next_steps(&steps)
}

fn write_missing(
    page: &mut Page,
    missing: &MissingLease,
    description: &Description,
) -> io::Result<()> {
    let finding = &missing.finding;
    page.optional("Context", description.context.as_ref())?;
    if let Some(workload) = &missing.workload {
        election::workload(
            page,
            &Election::of_workload(workload, &description.inventory),
        )?;
    }
    write_unseen(page, &not_looked_at(description, &[]))?;
    page.findings(std::slice::from_ref(finding))?;
    let steps: Vec<Hint> = finding.remedies.iter().map(remedy::hint).collect();
    page.next_steps(&steps)
}

fn write_unseen(page: &mut Page, unseen: &[String]) -> io::Result<()> {
    if unseen.is_empty() {
        return Ok(());
    }
    page.field("Not looked at", &unseen.join("; "))
}

fn write_events(page: &mut Page, events: &[LeaseEvent], now: Time) -> io::Result<()> {
    if events.is_empty() {
        return page.field("Events", "<none>");
    }
    let row = |event: &LeaseEvent| {
        [
            age(now.seconds_since(event.time)),
            event.reason.clone(),
            event.message.clone(),
        ]
    };
    let rows: Vec<_> = events.iter().rev().map(row).collect();
    page.heading("Events")?;
    page.rows(["AGE", "REASON", "MESSAGE"], &rows)
}
