//! `doctor`'s report on many contexts: a line for each cluster, and then each one's findings.

use std::io::{self, Write};

use serde::Serialize;

use crate::checks::report::{self, FindingJson, SkippedJson};
use crate::checks::runner::Diagnosis;
use crate::error::{Origin, Result};
use crate::model::need::Missing;
use crate::output::escape::escape;
use crate::output::json;
use crate::output::style::OutputStyle;
use crate::output::table::Table;

/// One cluster's diagnosis, or why there is none.
pub struct ClusterReport<'a> {
    pub origin: &'a Origin,
    pub diagnosis: Result<Diagnosis>,
}

impl ClusterReport<'_> {
    fn context(&self) -> &str {
        self.origin.context.as_deref().unwrap_or_default()
    }
}

pub fn write_text(
    out: &mut dyn Write,
    reports: &[ClusterReport],
    style: OutputStyle,
) -> io::Result<()> {
    let mut summaries = Table::default();
    for report in reports {
        let summary = match &report.diagnosis {
            Ok(diagnosis) => report::summary(diagnosis),
            Err(error) => format!("Not checked: {error}"),
        };
        summaries.row([report.context(), &summary]);
    }
    summaries.write(out)?;
    for report in reports {
        if let Ok(diagnosis) = &report.diagnosis
            && !(diagnosis.findings.is_empty() && diagnosis.skipped.is_empty())
        {
            writeln!(out, "\n== {} ==", escape(report.context()))?;
            report::write_text(out, diagnosis, report.origin, style)?;
        }
    }
    Ok(())
}

#[derive(Default, Serialize)]
struct FleetJson<'a> {
    clusters: Vec<InContext<'a, ClusterJson>>,
    findings: Vec<InContext<'a, FindingJson>>,
    skipped: Vec<InContext<'a, SkippedJson>>,
}

#[derive(Serialize)]
struct InContext<'a, T> {
    context: &'a str,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
struct ClusterJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// How many were checked.
    leases: usize,
}

pub fn write_json(out: &mut dyn Write, reports: &[ClusterReport]) -> io::Result<()> {
    let mut fleet = FleetJson::default();
    for report in reports {
        let context = report.context();
        let fields = match &report.diagnosis {
            Ok(diagnosis) => {
                let own = report::to_json(diagnosis, report.origin);
                fleet.findings.extend(in_context(context, own.findings));
                fleet.skipped.extend(in_context(context, own.skipped));
                ClusterJson {
                    error: diagnosis.failure.as_ref().map(Missing::sentence),
                    leases: diagnosis.leases.unwrap_or(0),
                }
            }
            Err(error) => ClusterJson {
                error: Some(error.message.clone()),
                leases: 0,
            },
        };
        fleet.clusters.push(InContext { context, fields });
    }
    json::write_pretty(out, &fleet)
}

fn in_context<T>(context: &str, items: Vec<T>) -> impl Iterator<Item = InContext<'_, T>> {
    items
        .into_iter()
        .map(move |fields| InContext { context, fields })
}
