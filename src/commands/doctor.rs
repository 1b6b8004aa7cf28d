use std::time::Duration;

use crate::checks::describe::Description;
use crate::checks::examine::everything_in;
use crate::checks::finding::Severity;
use crate::checks::report::fleet::{self, ClusterReport};
use crate::checks::report::{summary, to_json, write_text};
use crate::checks::runner::diagnose;
use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::ignore::IgnoreFlags;
use crate::commands::output::JsonOnly;
use crate::commands::save::SaveFlag;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::commands::{describe, report};
use crate::error::{Exit, Result};
use crate::facts::Source;
use crate::facts::fleet::Answer;
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::store::Facts;
use crate::model::name::Name;
use crate::output::json;
use crate::ui::Ui;

/// Find out why Leases are failing, and what to do
///
/// Looks at all namespaces, at -n, or at NAME, and changes nothing. Exits with 4 if it finds an error or a warning,
/// and with 1 if a request failed, so that the check is incomplete.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease doctor
  kubectl lease doctor -n operators --observe 1m
  kubectl lease doctor deploy/cart-operator -n shop
  kubectl lease doctor --fail-on=error --ignore clock-skew --ignore 'staging/*'
  kubectl lease doctor --save incident.tar.gz
  kubectl lease doctor --all-contexts
  kubectl lease doctor -f support-bundle.tar.gz -o json")]
pub struct Args {
    /// Only this Lease, or the Leases of deploy/NAME, sts/NAME, ds/NAME or pod/NAME: describe, with watching
    #[arg(value_name = "NAME")]
    names: Vec<Name>,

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
    save: SaveFlag,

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
    args.save.check(sources)?;
    let namespace = sources
        .options
        .namespace
        .as_deref()
        .filter(|_| !args.all_namespaces);
    let ignore = args.ignore.ignore();
    let query = query(args);
    let fleet = sources.fleet(&args.saved)?;
    let progress = ui.progress();
    if args.saved.filename.is_empty() {
        let observe = humantime::format_duration(args.observe);
        progress.set(&format!("watching Leases for {observe}"));
    }
    let question = async |source: &Source| {
        if args.names.is_empty() {
            examine_all(
                &ui.about(&source.origin),
                source,
                &query,
                namespace,
                args.observe,
            )
            .await
        } else {
            describe::gather(source, &query, Some(args.observe)).await
        }
    };
    let answers = fleet.ask(question).all().await;
    drop(progress);

    let mut exit = Exit::Done;
    let mut has_findings = false;
    let mut reports = Vec::new();
    for Answer { origin, result } in answers {
        let ui = ui.about(origin);
        let (source, (found, facts)) = match result {
            Ok(answer) => answer,
            Err(error) => {
                exit = exit.max(ui.report(&error, origin));
                reports.push(ClusterReport {
                    origin,
                    diagnosis: Err(error),
                });
                continue;
            }
        };
        let facts = args.save.complete(source, facts).await;
        let diagnosis = diagnose(&facts, &ignore);
        has_findings |= diagnosis.fails(args.fail_on.into());
        if diagnosis.leases == Some(0) && args.output.is_some() {
            ui.warn("no Lease was found to check");
        }
        if !diagnosis.findings.is_empty() {
            report::remind_of_cluster(&ui, source);
        }
        if !fleet.names_contexts() {
            ui.print(|out| match args.output {
                Some(JsonOnly::Json) => json::write_pretty(out, &to_json(&diagnosis, origin)),
                None if args.names.is_empty() => write_text(out, &diagnosis, origin, ui.style()),
                None => {
                    Description::of(&facts, &ignore, origin, source.context())
                        .write(out, ui.style())?;
                    writeln!(out, "\n{}", summary(&diagnosis))
                }
            })?;
        }
        let is_whole_cluster =
            namespace.is_none() && args.names.is_empty() && source.cluster().is_some();
        if is_whole_cluster && !has_findings && args.output.is_none() && !fleet.names_contexts() {
            ui.tip("only the logs of workloads in trouble were read; doctor -n NAMESPACE reads those of all in it");
        }
        args.save.write(&ui, &facts)?;
        exit = exit.max(describe::report_gaps(&ui, source, &query, &found, &facts));
        reports.push(ClusterReport {
            origin,
            diagnosis: Ok(diagnosis),
        });
    }
    if fleet.names_contexts() {
        ui.print(|out| match args.output {
            Some(JsonOnly::Json) => fleet::write_json(out, &reports),
            None => fleet::write_text(out, &reports, ui.style()),
        })?;
    }
    Ok(if has_findings {
        exit.max(Exit::CheckFailed)
    } else {
        exit
    })
}

fn query(args: &Args) -> Query {
    let selection = Selection {
        all_namespaces: args.all_namespaces,
        ..Selection::default()
    };
    let names = Names {
        names: args.names.clone(),
        ignore_not_found: false,
    };
    let holders = if args.names.is_empty() {
        HolderLookup::None
    } else {
        HolderLookup::Elections
    };
    selection.query(&names, Detail::Record, holders)
}

/// Only saved files have anything to find: what they lack or leave in doubt.
async fn examine_all(
    ui: &Ui,
    source: &Source,
    query: &Query,
    namespace: Option<&str>,
    observe: Duration,
) -> Result<(Found, Facts)> {
    let (facts, only_namespace) = everything_in(source, namespace, observe).await?;
    if let Some(namespace) = only_namespace {
        ui.warn(&format!(
            "no permission to list Leases in all namespaces; looking only at {namespace}"
        ));
    }
    let found = match source.cluster() {
        Some(_) => Found::default(),
        None => source.find(query).await?,
    };
    Ok((found, facts))
}
