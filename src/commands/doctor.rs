use std::time::Duration;

use crate::cluster::Cluster;
use crate::cluster::connection::flags::{Flags, duration};
use crate::cluster::leases::Detail;
use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::{Check, Severity, diagnose};
use crate::error::{Exit, Result};
use crate::output::{JsonOnly, findings};
use crate::selection::flags::{Names, Saved, Selection};
use crate::selection::{Holders, Request};
use crate::terminal::{self, progress::Progress};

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

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    let (evidence, gaps) = if args.saved.filename.is_empty() {
        (in_cluster(args, flags).await?, Exit::Done)
    } else {
        in_files(args, flags)?
    };
    let found = diagnose(&evidence);
    terminal::print(|out| match args.output {
        Some(JsonOnly::Json) => findings::write_json(out, &found, &evidence),
        None => findings::write_text(out, &found, &evidence),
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

async fn in_cluster(args: &Args, flags: &Flags) -> Result<Evidence> {
    let cluster = Cluster::new(flags)?;
    let progress = Progress::new();
    progress.set(&format!(
        "watching Leases for {}",
        humantime::format_duration(args.observe)
    ));
    let namespace = flags.namespace.as_deref().filter(|_| !args.all_namespaces);
    let evidence = match cluster.evidence(namespace, args.observe).await {
        Err(failure) if failure.is_forbidden() && namespace.is_none() => {
            let own = cluster.connection.namespace();
            terminal::warn(&format!(
                "you may not list Leases in all namespaces; looking only at {own}"
            ));
            cluster.evidence(Some(own), args.observe).await
        }
        evidence => evidence,
    };
    evidence.map_err(|failure| cluster.error("list Leases", failure))
}

fn in_files(args: &Args, flags: &Flags) -> Result<(Evidence, Exit)> {
    let (names, selection) = (
        Names::default(),
        Selection {
            all_namespaces: args.all_namespaces,
            ..Selection::default()
        },
    );
    let request = Request::new(&names, &selection, Detail::Record, Holders::All);
    let found = request.in_files(flags, &args.saved)?;
    args.saved.remind_of_cluster();
    let gaps = request.report_gaps(&found);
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
