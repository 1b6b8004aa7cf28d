//! One Lease in full, as `describe` prints it.
//!
//! The verdict and the next steps come last, because a terminal shows the end of a long page.

mod election;
mod page;
pub mod previous;
mod record;

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::checks::describe::election::CandidateJson;
use crate::checks::describe::page::Page;
use crate::checks::describe::previous::previous_holder;
use crate::checks::finding::Finding;
use crate::checks::ignore::Ignore;
use crate::checks::report::{FindingJson, finding_json};
use crate::checks::runner::{LeaseDiagnosis, diagnose_each};
use crate::error::Origin;
use crate::facts::store::{Facts, Observed};
use crate::model::election::candidates::Election;
use crate::model::election::workload::described;
use crate::model::event::{LeaseEvent, leader_named};
use crate::model::need::{Missing, Need};
use crate::model::time::{Time, age};
use crate::model::workload::FoundBy;
use crate::output::column::labels;
use crate::output::phrases::count;
use crate::output::style::OutputStyle;
use crate::output::{advice, listing};

/// More would push the verdict off a screen of 24 lines.
const MOST_STEPS: usize = 3;
const MOST_EVENTS: usize = 5;

pub struct Description<'a> {
    facts: &'a Facts,
    origin: &'a Origin,
    context: Option<&'a str>,
    /// One for each Lease in question.
    diagnoses: Vec<LeaseDiagnosis>,
    /// Why a Lease that the user asked for does not exist: a workload's, or those of some Nodes.
    pub without_lease: Vec<Finding>,
}

impl<'a> Description<'a> {
    pub fn of(
        facts: &'a Facts,
        ignore: &Ignore,
        origin: &'a Origin,
        context: Option<&'a str>,
    ) -> Self {
        let (diagnoses, without_lease) = diagnose_each(facts, ignore);
        Self {
            facts,
            origin,
            context,
            diagnoses,
            without_lease,
        }
    }

    pub fn write(&self, out: &mut dyn Write, style: OutputStyle) -> io::Result<()> {
        let mut page = Page {
            out,
            origin: self.origin,
            style,
        };
        let mut separator = "";
        for (observed, diagnosis) in self.facts.in_question().zip(&self.diagnoses) {
            write!(page.out, "{separator}")?;
            self.write_lease(&mut page, observed, diagnosis)?;
            separator = "\n\n";
        }
        for findings in self.without_lease.chunk_by(|a, b| a.workload == b.workload) {
            write!(page.out, "{separator}")?;
            self.write_without_lease(&mut page, findings)?;
            separator = "\n\n";
        }
        Ok(())
    }

    /// Each Lease as `list -o json` prints it, with its candidates and findings.
    pub fn objects(&self) -> Vec<Value> {
        let object = |(observed, diagnosis): (&Observed, &LeaseDiagnosis)| {
            let election = Election::of(&observed.judged, &self.facts.inventory);
            let candidates: Vec<CandidateJson> = election
                .candidates
                .iter()
                .map(CandidateJson::from)
                .collect();
            let findings: Vec<FindingJson> = diagnosis
                .findings
                .iter()
                .map(|it| finding_json(it, self.origin))
                .collect();
            let mut object = listing::object(&observed.judged, false);
            object["status"]["candidates"] = json!(candidates);
            object["status"]["findings"] = json!(findings);
            object
        };
        self.facts
            .in_question()
            .zip(&self.diagnoses)
            .map(object)
            .collect()
    }

    pub fn not_looked_at(&self) -> Option<String> {
        let mut parts: Vec<String> = self.facts.missing.iter().map(Missing::briefly).collect();
        if self.facts.inventory.other_namespaces_forbidden && self.facts.gap(Need::Pods).is_none() {
            parts.push("Pods in other namespaces (forbidden)".to_owned());
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    fn write_lease(
        &self,
        page: &mut Page,
        observed: &Observed,
        diagnosis: &LeaseDiagnosis,
    ) -> io::Result<()> {
        let judged = &observed.judged;
        let verdict = &judged.verdict;
        page.field("Name", &judged.lease.key.name)?;
        page.field("Namespace", &judged.lease.key.namespace)?;
        page.optional("Context", self.context)?;
        page.field("Labels", &labels(judged))?;
        page.field("State", verdict.state.into())?;
        page.field("Type", verdict.kind.into())?;
        page.optional("System", verdict.system_name())?;
        record::evidence(page, judged, &observed.legacy_locks)?;
        record::last_release(page, judged)?;

        let events = self.facts.inventory.events(observed.key());
        if !events.is_empty() || self.facts.gap(Need::Events).is_none() {
            write_events(page, events, verdict.observed)?;
        }
        let election = Election::of(judged, &self.facts.inventory);
        let leaders = events
            .iter()
            .filter_map(|event| Some((event.time, leader_named(&event.message)?.to_owned())));
        if let Some(previous) = previous_holder(judged, &election, leaders.collect()) {
            election::previous_holder(page, &previous, verdict.observed)?;
        }
        election::holder(page, judged)?;
        election::coordinated(page, judged, &observed.lease_candidates)?;
        election::workload(page, &election)?;

        page.optional("Not looked at", self.not_looked_at())?;
        page.findings(&diagnosis.findings)?;
        page.optional("Reserved", record::reservation(judged))?;
        page.field(
            "Verdict",
            &format!("This Lease {}.", advice::sentence(judged)),
        )?;
        page.optional("Caution", verdict.system.and_then(|system| system.caution))?;
        page.next_steps(&diagnosis.steps(MOST_STEPS))
    }

    /// The findings are about one workload, or about none.
    fn write_without_lease(&self, page: &mut Page, findings: &[Finding]) -> io::Result<()> {
        let inventory = &self.facts.inventory;
        page.optional("Context", self.context)?;
        if let Some(id) = findings.first().and_then(|it| it.workload.as_ref()) {
            let workload = described(id, FoundBy::CommandLine, false, inventory);
            election::workload(page, &Election::of_workload(&workload, inventory))?;
        }
        page.optional("Not looked at", self.not_looked_at())?;
        page.findings(findings)?;
        page.next_steps(&Vec::from_iter(findings.iter().flat_map(|it| &it.steps)))
    }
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
    let rows: Vec<_> = events.iter().rev().take(MOST_EVENTS).map(row).collect();
    page.heading("Events")?;
    page.rows(["AGE", "REASON", "MESSAGE"], &rows)?;
    match events.len() - rows.len() {
        0 => Ok(()),
        more => writeln!(
            page.out,
            "  ... and {}, which history shows",
            count(more, "earlier Event")
        ),
    }
}
