use std::time::Duration;

use crate::cluster::client::Cluster;
use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::{Check, Severity, diagnose};
use crate::error::{Exit, Result};
use crate::render::findings;
use crate::source::errors::request_error;
use crate::source::query::HolderLookup;
use crate::source::{Source, evidence};
use crate::ui::Ui;

/// Find out why Leases are failing, and the remedy
///
/// Looks at all namespaces, or at -n, and changes nothing. Exits with 4 if it finds an error or a warning.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease doctor
  kubectl lease doctor -n operators --observe 1m
  kubectl lease doctor -f support-bundle/ -o json")]
pub struct Args {
    /// How long to watch renewals and time the API server
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    observe: Duration,
    /// Look in all namespaces even if -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print the findings as JSON
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let source = sources.open(&args.saved)?;
    let (evidence, gaps) = match source.cluster() {
        Some(cluster) => (
            in_cluster(ui, cluster, sources.options.namespace.as_deref(), args).await?,
            Exit::Done,
        ),
        None => in_files(ui, &source, args).await?,
    };
    let found = diagnose(&evidence);
    ui.print(|out| match args.output {
        Some(JsonOnly::Json) => findings::write_json(out, &found, &evidence, &source.origin),
        None => findings::write_text(out, &found, &evidence, &source.origin, ui.style()),
    })?;
    let healthy = found
        .iter()
        .all(|finding| finding.severity == Severity::Info);
    Ok(gaps.max(if healthy {
        Exit::Done
    } else {
        Exit::CheckFailed
    }))
}

async fn in_cluster(
    ui: &Ui,
    cluster: &Cluster,
    namespace: Option<&str>,
    args: &Args,
) -> Result<Evidence> {
    let progress = ui.progress();
    progress.set(&format!(
        "watching Leases for {}",
        humantime::format_duration(args.observe)
    ));
    let namespace = namespace.filter(|_| !args.all_namespaces);
    let gathered = match evidence::gather(cluster, namespace, args.observe).await {
        Err(failure) if failure.is_forbidden() && namespace.is_none() => {
            let own = cluster.connection.namespace();
            ui.warn(&format!(
                "you may not list Leases in all namespaces; looking only at {own}"
            ));
            evidence::gather(cluster, Some(own), args.observe).await
        }
        gathered => gathered,
    };
    gathered.map_err(|failure| request_error(cluster, "list Leases", failure))
}

async fn in_files(ui: &Ui, source: &Source, args: &Args) -> Result<(Evidence, Exit)> {
    let selection = Selection {
        all_namespaces: args.all_namespaces,
        ..Selection::default()
    };
    let query = selection.query(&Names::default(), Detail::Record, HolderLookup::All);
    let found = source.find(&query).await?;
    report::remind_of_cluster(ui, source);
    let gaps = report::gaps(ui, source, &query, &found);
    let leases = found.leases.into_iter().map(Observed::from).collect();
    let mut evidence = Evidence {
        leases,
        candidates: found.inventory,
        ..Evidence::default()
    };
    evidence.skip(
        &[Check::ApiSlow, Check::Webhook, Check::LegacyLock],
        "saved Leases, Pods and Nodes cannot tell",
    );
    Ok((evidence, gaps))
}
