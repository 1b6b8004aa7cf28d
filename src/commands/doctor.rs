use std::time::Duration;

use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::ignore::IgnoreFlags;
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::diagnosis::finding::Severity;
use crate::error::{Exit, Result};
use crate::facts::Source;
use crate::facts::diagnose::{DoctorOptions, Examination, examine};
use crate::facts::fleet::Answer;
use crate::facts::query::HolderLookup;
use crate::output::json;
use crate::render::fleet_findings::{self, ClusterReport};
use crate::render::{findings, pod_logs, problem};
use crate::ui::Ui;

/// Find out why Leases are failing, and what to do
///
/// Looks at all namespaces, or at -n, and changes nothing. Exits with 4 if it finds an error or a warning.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease doctor
  kubectl lease doctor -n operators --observe 1m
  kubectl lease doctor --fail-on=error --ignore clock-skew --ignore 'staging/*'
  kubectl lease doctor --all-contexts
  kubectl lease doctor -f support-bundle.tar.gz -o json")]
pub struct Args {
    /// How long to watch renewals and time the API server
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    observe: Duration,
    /// Look in all namespaces even if -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Exit with 4 for a finding that is this severe, or worse
    #[arg(
        long,
        value_name = "SEVERITY",
        default_value = "warning",
        ignore_case = true
    )]
    fail_on: FailOn,
    #[command(flatten)]
    ignore: IgnoreFlags,
    /// Print the findings as JSON
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
    #[command(flatten)]
    saved: Saved,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Warning,
    Error,
}

impl From<FailOn> for Severity {
    fn from(fail_on: FailOn) -> Self {
        match fail_on {
            FailOn::Warning => Self::Warning,
            FailOn::Error => Self::Error,
        }
    }
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let options = DoctorOptions {
        namespace: sources
            .options
            .namespace
            .clone()
            .filter(|_| !args.all_namespaces),
        observe: args.observe,
        ignore: args.ignore.ignore(),
    };
    let fleet = sources.fleet(&args.saved)?;
    let progress = ui.progress();
    if args.saved.filename.is_empty() {
        let observe = humantime::format_duration(args.observe);
        progress.set(&format!("watching Leases for {observe}"));
    }
    let question = async |source: &Source| examine(source, &options).await;
    let answers = fleet.ask(question).all().await;
    drop(progress);

    let mut exit = Exit::Done;
    let mut reports = Vec::new();
    for Answer { origin, result } in answers {
        let ui = ui.about(origin);
        let diagnosis = match result {
            Ok((source, examination)) => {
                exit = exit.max(report_gaps(&ui, source, &examination));
                if examination.diagnosis.leases == Some(0) && args.output.is_some() {
                    ui.warn("no Lease was found to check");
                }
                if !examination.diagnosis.findings.is_empty() {
                    report::remind_of_cluster(&ui, source);
                }
                exit = exit.max(report_saved_files(&ui, source, args).await?);
                if examination.diagnosis.fails(args.fail_on.into()) {
                    exit = exit.max(Exit::CheckFailed);
                }
                Ok(examination.diagnosis)
            }
            Err(error) => {
                exit = exit.max(ui.report(&error, origin));
                Err(error)
            }
        };
        reports.push(ClusterReport { origin, diagnosis });
    }
    if fleet.names_contexts() {
        ui.print(|out| match args.output {
            Some(JsonOnly::Json) => fleet_findings::write_json(out, &reports),
            None => fleet_findings::write_text(out, &reports, ui.style()),
        })?;
    } else if let [
        ClusterReport {
            origin,
            diagnosis: Ok(diagnosis),
        },
    ] = &reports[..]
    {
        ui.print(|out| match args.output {
            Some(JsonOnly::Json) => json::write_pretty(out, &findings::to_json(diagnosis, origin)),
            None => findings::write_text(out, diagnosis, origin, ui.style()),
        })?;
    }
    Ok(exit)
}

/// Says what could not be looked at, and gives the exit code that follows.
fn report_gaps(ui: &Ui, source: &Source, examination: &Examination) -> Exit {
    if let Some(namespace) = &examination.only_namespace {
        ui.warn(&format!(
            "no permission to list Leases in all namespaces; looking only at {namespace}"
        ));
    }
    let unread_logs = pod_logs::gaps(&examination.unread_logs);
    if !unread_logs.is_empty() {
        ui.warn(&format!(
            "a cause may be missing: {}",
            problem::some_of(unread_logs)
        ));
    }
    // For one cluster this is a finding. Among many it is also a cluster that failed, as it is for list.
    if source.origin.context.is_some() && examination.diagnosis.leases.is_none() {
        ui.error(fleet_findings::NOT_LISTED);
        return Exit::Failed;
    }
    Exit::Done
}

/// Says what a dump lacks or leaves in doubt, and gives the exit code that follows.
async fn report_saved_files(ui: &Ui, source: &Source, args: &Args) -> Result<Exit> {
    if source.cluster().is_some() {
        return Ok(Exit::Done);
    }
    let selection = Selection {
        all_namespaces: args.all_namespaces,
        ..Selection::default()
    };
    let query = selection.query(&Names::default(), Detail::Record, HolderLookup::None);
    let found = source.find(&query).await?;
    Ok(report::gaps(ui, source, &query, &found))
}
