//! A diagnosis as `doctor` prints it. `describe` prints its findings and steps the same way.

pub mod fleet;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::checks::finding::{Finding, Severity, Step};
use crate::checks::runner::{Diagnosis, Skipped};
use crate::error::{Hint, Origin};
use crate::facts::campaign::LoggedCause;
use crate::history::cause::kind::CauseKind;
use crate::history::words::cause;
use crate::model::gap::Gap;
use crate::model::need::Missing;
use crate::model::record::Key;
use crate::output::command_line::command_line;
use crate::output::escape::escape;
use crate::output::phrases::count;
use crate::output::style::{Colour, OutputStyle};

/// A longer line of a log is cut down to its end, where Go puts the error.
const LONGEST_QUOTATION: usize = 220;

#[derive(Serialize)]
pub struct ReportJson {
    pub findings: Vec<FindingJson>,
    pub skipped: Vec<SkippedJson>,
}

#[derive(Serialize)]
pub struct FindingJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<LoggedCauseJson>,
    check: &'static str,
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
    check: &'static str,
    reason: String,
}

pub fn to_json(diagnosis: &Diagnosis, origin: &Origin) -> ReportJson {
    let skipped = diagnosis.skipped.iter().map(|skipped| SkippedJson {
        check: skipped.check,
        reason: skipped.missing.sentence(),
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
    let step = |Step { hint, .. }: &Step| StepJson {
        command: hint
            .command
            .as_ref()
            .map(|command| command_line(command, origin)),
        text: hint.text.clone(),
    };
    let steps: Vec<StepJson> = finding.steps.iter().map(step).collect();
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
        line: explanation.line.message.clone(),
        message: cause::sentence(&explanation.cause),
        pod: explanation.line.source.pod().map(str::to_owned),
    });
    FindingJson {
        cause,
        check: finding.check,
        leases: finding.leases.iter().map(Key::to_string).collect(),
        message: finding.message(),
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
        write_finding(out, finding, &finding.message(), "", style)?;
        for step in &finding.steps {
            write_step(out, &step.hint, origin, style)?;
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
    let reason = |missing: &Missing| match missing.gap {
        Gap::Partial(_) => format!(", in part: {}", missing.sentence()),
        _ => format!(": {}", missing.sentence()),
    };
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for skipped in skipped {
        by_reason
            .entry(reason(&skipped.missing))
            .or_default()
            .push(skipped.check);
    }
    let line =
        |(reason, checks): (String, Vec<&str>)| format!("skipped {}{reason}", checks.join(", "));
    by_reason.into_iter().map(line).collect()
}

/// Writes what is wrong, without the steps.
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
    let label = format!("{indent}{severity} {}: ", finding.check);
    let inner = format!("{indent}  ");
    writeln!(out, "{}", style.wrap(&label, &inner, &escape(message)))?;
    if let Some(logged) = &finding.cause {
        let mut text = format!("From {}", quotation(logged));
        let sentence = cause::sentence(&logged.cause);
        if !message.contains(&sentence) {
            text = format!("Cause: {sentence}. {text}");
        }
        writeln!(out, "{}", style.wrap(&inner, &inner, &escape(&text)))?;
    }
    Ok(())
}

fn quotation(logged: &LoggedCause) -> String {
    let mut line = logged.line.clone();
    // Each wrapper puts its own words and a colon before the error that it got.
    let starts = line.message.match_indices(": ").map(|(start, _)| start + 2);
    let is_short = |start: &usize| line.message.len() - start <= LONGEST_QUOTATION;
    if let Some(start) = [0]
        .into_iter()
        .chain(starts)
        .find(is_short)
        .filter(|start| *start > 0)
    {
        line.message = format!("... {}", &line.message[start..]);
    }
    cause::quotation(&line)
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
        Some(leases) if diagnosis.failure.is_some() => {
            format!(
                "The check of {} is incomplete, because a request failed.",
                count(leases, "Lease")
            )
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
