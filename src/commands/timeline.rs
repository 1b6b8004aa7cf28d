use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::commands::output::JsonOnly;
use crate::commands::sources::Sources;
use crate::error::{Context, Exit, Result};
use crate::history::log::{self, Log};
use crate::history::timeline::Timeline;
use crate::input;
use crate::render::timeline as report;
use crate::ui::Ui;

/// Show what happened to Leases, and why, from controller and API server logs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl logs deploy/my-operator --previous | kubectl lease timeline
  kubectl logs -n kube-system -l tier=control-plane --prefix --tail=-1 | kubectl lease timeline
  kubectl lease timeline operator.log kube-apiserver.log -o json")]
pub struct Args {
    /// Logs to merge; with none, or with -, standard input
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,

    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
}

pub fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let namespace = sources.options.namespace.as_deref();
    let mut logs = Vec::new();
    for path in &args.files {
        logs.extend(read(ui, path)?);
    }
    logs.iter().for_each(|log| warn_of_unplaced_events(ui, log));
    let mut timeline = Timeline::merge(logs);
    if let Some(namespace) = namespace {
        timeline
            .leases
            .retain(|history| history.lease.namespace == namespace);
        timeline.stalls.retain(|stall| {
            stall
                .leases
                .iter()
                .any(|lease| lease.namespace == namespace)
        });
    }
    if timeline.leases.is_empty() {
        let names: Vec<_> = args.files.iter().map(|path| input::name(path)).collect();
        let place = namespace
            .map(|namespace| format!(" for namespace {namespace}"))
            .unwrap_or_default();
        ui.say(&format!(
            "No Lease events found in {}{place}.",
            names.join(", ")
        ));
        ui.tip("a program that lost its Lease has usually restarted: use kubectl logs --previous");
    }
    ui.print(|out| match args.output {
        Some(JsonOnly::Json) => report::write_json(out, &timeline),
        None => report::write_text(out, &timeline, ui.style()),
    })?;
    Ok(Exit::Done)
}

fn read(ui: &Ui, path: &Path) -> Result<Vec<Log>> {
    let name = input::name(path);
    if input::is_dash(path) && io::stdin().is_terminal() {
        ui.say("Paste a log and press Ctrl-D, or press Ctrl-C and name a file.");
    }
    let progress = ui.progress();
    log::read(&name, input::log::open(path)?, |bytes| {
        progress.set(&format!("Reading {name}: {} MiB", bytes >> 20))
    })
    .context(format_args!("cannot read {name}"))
}

fn warn_of_unplaced_events(ui: &Ui, log: &Log) {
    if let Some(first) = log.unplaced.first() {
        let others = match log.unplaced.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        ui.warn(&format!(
            "{} does not say which Lease this is about: {}{others}",
            log.source, first.message
        ));
    }
}
