//! A diagnosis as `doctor` prints it. `describe` prints its findings and steps the same way.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::diagnosis::finding::{Check, Finding, Severity};
use crate::diagnosis::report::Diagnosis;
use crate::diagnosis::skipped::{SkipReason, Skipped, Unread};
use crate::error::{Hint, Origin};
use crate::history::cause::kind::CauseKind;
use crate::history::words::cause;
use crate::model::legacy_lock::LegacyLockKind;
use crate::model::record::Key;
use crate::output::command_line::command_line;
use crate::output::escape::escape;
use crate::output::phrases::count;
use crate::output::style::{Colour, OutputStyle};
use crate::render::problem::{self};
use crate::render::remedy;

#[derive(Serialize)]
pub struct ReportJson {
    pub findings: Vec<FindingJson>,
    pub skipped: Vec<SkippedJson>,
}

#[derive(Serialize)]
pub struct FindingJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<LoggedCauseJson>,
    check: Check,
    leases: Vec<String>,
    message: String,
    /// The first of the steps.
    remedy: String,
    severity: Severity,
    steps: Vec<StepJson>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LoggedCauseJson {
    cause_kind: CauseKind,
    line: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
}

#[derive(Serialize)]
struct StepJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    text: String,
}

#[derive(Serialize)]
pub struct SkippedJson {
    check: Check,
    reason: String,
}

pub fn to_json(diagnosis: &Diagnosis, origin: &Origin) -> ReportJson {
    let skipped = diagnosis.skipped.iter().map(|skipped| SkippedJson {
        check: skipped.check,
        reason: skip_reason(&skipped.reason),
    });
    ReportJson {
        findings: diagnosis
            .findings
            .iter()
            .map(|finding| finding_json(finding, origin))
            .collect(),
        skipped: skipped.collect(),
    }
}

pub fn finding_json(finding: &Finding, origin: &Origin) -> FindingJson {
    let step = |hint: Hint| StepJson {
        command: hint.command.map(|command| command_line(&command, origin)),
        text: hint.text,
    };
    let steps: Vec<StepJson> = finding
        .remedies
        .iter()
        .map(remedy::hint)
        .map(step)
        .collect();
    let remedy = match steps.first() {
        Some(StepJson {
            text,
            command: Some(command),
        }) => format!("{text}: {command}"),
        Some(StepJson {
            text,
            command: None,
        }) => text.clone(),
        None => String::new(),
    };
    let cause = finding.cause.as_ref().map(|explanation| LoggedCauseJson {
        cause_kind: explanation.cause.kind(),
        line: explanation.evidence.message.clone(),
        message: cause::sentence(&explanation.cause),
        pod: explanation.evidence.source.pod().map(str::to_owned),
    });
    FindingJson {
        cause,
        check: finding.check(),
        leases: finding.leases.iter().map(Key::to_string).collect(),
        message: problem::message(finding),
        remedy,
        severity: finding.severity,
        steps,
    }
}

pub fn write_text(
    out: &mut dyn Write,
    diagnosis: &Diagnosis,
    origin: &Origin,
    style: OutputStyle,
) -> io::Result<()> {
    for finding in &diagnosis.findings {
        write_finding(out, finding, &problem::message(finding), "", style)?;
        for step in finding.remedies.iter().map(remedy::hint) {
            write_step(out, &step, origin, style)?;
        }
        writeln!(out)?;
    }
    for line in skipped_lines(&diagnosis.skipped) {
        writeln!(out, "{}", style.wrap("", "  ", &escape(&line)))?;
    }
    writeln!(out, "{}", style.wrap("", "", &summary(diagnosis)))
}

/// A line for each reason.
pub fn skipped_lines(skipped: &[Skipped]) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for skipped in skipped {
        by_reason
            .entry(skip_reason(&skipped.reason))
            .or_default()
            .push(skipped.check.into());
    }
    let line =
        |(reason, checks): (String, Vec<&str>)| format!("skipped {}: {reason}", checks.join(", "));
    by_reason.into_iter().map(line).collect()
}

/// Writes what is wrong, without the remedies.
pub fn write_finding(
    out: &mut dyn Write,
    finding: &Finding,
    message: &str,
    indent: &str,
    style: OutputStyle,
) -> io::Result<()> {
    let colour = match finding.severity {
        Severity::Error => Colour::Red,
        Severity::Warning => Colour::Yellow,
        Severity::Info => Colour::Cyan,
    };
    let severity = style.emphasise(finding.severity.into(), colour);
    let label = format!("{indent}{severity} {}: ", finding.check());
    let inner = format!("{indent}  ");
    writeln!(out, "{}", style.wrap(&label, &inner, &escape(message)))?;
    if let Some(explanation) = &finding.cause {
        let text = format!(
            "Cause: {}. From {}",
            cause::sentence(&explanation.cause),
            cause::quotation(&explanation.evidence)
        );
        writeln!(out, "{}", style.wrap(&inner, &inner, &escape(&text)))?;
    }
    Ok(())
}

/// The command is never wrapped, so that it can be pasted.
pub fn write_step(
    out: &mut dyn Write,
    step: &Hint,
    origin: &Origin,
    style: OutputStyle,
) -> io::Result<()> {
    let colon = if step.command.is_some() { ":" } else { "" };
    let text = format!("{}{colon}", escape(&step.text));
    writeln!(out, "{}", style.wrap("  - ", "    ", &text))?;
    match &step.command {
        Some(command) => writeln!(out, "      {}", command_line(command, origin)),
        None => Ok(()),
    }
}

/// The whole diagnosis in one line.
pub fn summary(diagnosis: &Diagnosis) -> String {
    let problems: Vec<String> = [Severity::Error, Severity::Warning]
        .into_iter()
        .filter(|severity| diagnosis.count(*severity) > 0)
        .map(|severity| count(diagnosis.count(severity), severity.into()))
        .collect();
    let problems = problems.join(" and ");
    let mut line = match diagnosis.leases {
        None if problems.is_empty() => {
            "No Lease was checked, because none could be listed.".to_owned()
        }
        None => format!("{problems}. No Lease was checked, because none could be listed."),
        Some(0) if problems.is_empty() => "No Lease was found to check.".to_owned(),
        Some(0) => format!("{problems}. No Lease was found to check."),
        Some(leases) if !problems.is_empty() => {
            format!("{problems} in {}.", count(leases, "Lease"))
        }
        Some(leases) => {
            let other = if diagnosis.ignored > 0 { "other " } else { "" };
            let limit = if diagnosis.skipped.is_empty() {
                ""
            } else {
                ", by the checks that could be made"
            };
            format!(
                "No {other}problem found in {}{limit}.",
                count(leases, "Lease")
            )
        }
    };
    if diagnosis.ignored > 0 {
        line = format!("{} ignored. {line}", count(diagnosis.ignored, "problem"));
    }
    line
}

pub fn skip_reason(reason: &SkipReason) -> String {
    match reason {
        SkipReason::Forbidden(Unread::AccessReviews) => {
            "no permission to ask what a ServiceAccount may do (create localsubjectaccessreviews)"
                .to_owned()
        }
        SkipReason::Forbidden(what) => format!("no permission to read {}", unread(*what)),
        SkipReason::Failed { what, failure } => format!("cannot read {}: {failure}", unread(*what)),
        SkipReason::NotSaved(what) => format!("the saved files have no {}", unread(*what)),
        SkipReason::NeedsCluster => "only a live cluster can show this".to_owned(),
        SkipReason::NoList { failure } => format!("no list of Leases was completed: {failure}"),
        SkipReason::CannotWatch => "no permission to watch Leases".to_owned(),
        SkipReason::StateUnknown(leases) => {
            format!(
                "the watch was interrupted, so the state of {} is not known",
                count(*leases, "Lease")
            )
        }
        SkipReason::NoRenewalSeen { lease, seconds } => {
            format!(
                "the holder of {lease} has no Pod or Node here, and was not seen to renew within {seconds}s"
            )
        }
    }
}

pub fn unread(what: Unread) -> &'static str {
    match what {
        Unread::AccessReviews => "the rights of ServiceAccounts",
        Unread::ConfigMaps => "ConfigMaps and their Pods",
        Unread::Events => "Events",
        Unread::LeaseCandidates => "LeaseCandidates",
        Unread::LegacyLock(LegacyLockKind::ConfigMap) => "legacy ConfigMap lock",
        Unread::LegacyLock(LegacyLockKind::Endpoints) => "legacy Endpoints lock",
        Unread::LegacyLocks => "legacy ConfigMap and Endpoints locks",
        Unread::Namespaces => "Namespaces",
        Unread::Nodes => "Nodes",
        Unread::OtherLeases => "other Leases",
        Unread::Pods => "Pods",
        Unread::Webhooks => "webhook configurations",
        Unread::Workloads => "the workloads that compete for Leases",
    }
}
