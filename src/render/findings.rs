//! `doctor`'s report.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::{Finding, Severity};
use crate::error::Origin;
use crate::render::description::write_step;
use crate::render::escape::escape;
use crate::render::style::{Colour, OutputStyle};
use crate::render::{command_line, json};

pub fn write_json(
    out: &mut dyn Write,
    findings: &[Finding],
    evidence: &Evidence,
    origin: &Origin,
) -> io::Result<()> {
    let object = |Finding {
                      check,
                      severity,
                      leases,
                      message,
                      remedy,
                  }: &Finding| {
        let command = remedy
            .command
            .as_ref()
            .map(|command| format!(": {}", command_line::command_line(command, origin)));
        json!({
            "check": check, "severity": severity, "message": message,
            "leases": leases.iter().map(ToString::to_string).collect::<Vec<String>>(),
            "remedy": format!("{}{}", remedy.text, command.unwrap_or_default()),
        })
    };
    json::write_pretty(
        out,
        &json!({"findings": findings.iter().map(object).collect::<Vec<Value>>(), "skipped": evidence.skipped}),
    )
}

pub fn write_text(
    out: &mut dyn Write,
    findings: &[Finding],
    evidence: &Evidence,
    origin: &Origin,
    style: OutputStyle,
) -> io::Result<()> {
    for finding in findings {
        let colour = match finding.severity {
            Severity::Error => Colour::Red,
            Severity::Warning => Colour::Yellow,
            Severity::Info => Colour::Cyan,
        };
        let severity = style.emphasise(finding.severity.into(), colour);
        writeln!(
            out,
            "{severity} {}: {}",
            finding.check,
            escape(&finding.message)
        )?;
        write_step(out, &finding.remedy, origin)?;
        writeln!(out)?;
    }
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    evidence.skipped.iter().for_each(|skipped| {
        by_reason
            .entry(&skipped.reason)
            .or_default()
            .push(skipped.check.to_string())
    });
    by_reason.iter().try_for_each(|(reason, checks)| {
        writeln!(out, "skipped {}: {}", checks.join(", "), escape(reason))
    })?;
    let count =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let of = |severity| {
        findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    };
    let leases = count(evidence.leases.len(), "Lease");
    match (of(Severity::Error), of(Severity::Warning)) {
        (0, 0) if evidence.leases.is_empty() => writeln!(out, "No Lease was found to check."),
        (0, 0) if evidence.skipped.is_empty() => writeln!(out, "No problem found in {leases}."),
        (0, 0) => writeln!(
            out,
            "No problem found in {leases}, by the checks that could be made."
        ),
        (errors, warnings) => {
            writeln!(
                out,
                "{} and {} in {leases}.",
                count(errors, "error"),
                count(warnings, "warning")
            )
        }
    }
}
