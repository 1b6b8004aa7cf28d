use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::commands::output::JsonOnly;
use crate::commands::sources::Sources;
use crate::dump::reader::is_dump;
use crate::error::{Error, Exit, Result};
use crate::history::file_kind::{self, FileKind};
use crate::history::log::event::LogEventKind;
use crate::history::log::source::LogSource;
use crate::history::log::{self, Log};
use crate::history::timeline::{LeaseTimeline, Timeline};
use crate::history::words::timeline as report;
use crate::input;
use crate::input::files::read_files;
use crate::output::command_line::PLUGIN;
use crate::ui::Ui;

/// Show event by event what logs say about Leases, and the likely cause
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl logs deploy/my-operator --previous | kubectl lease timeline
  kubectl logs -n kube-system -l tier=control-plane --prefix --tail=-1 | kubectl lease timeline
  kubectl lease timeline operator.log kube-apiserver.log -o json")]
pub struct Args {
    /// Logs, folders or archives to merge; with none, or with -, standard input
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,

    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
}

pub fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let namespace = sources.options.namespace.as_deref();
    let (logs, problems) = read(ui, &args.files)?;
    let mut timeline = Timeline::merge(logs, None);
    if let Some(namespace) = namespace {
        timeline.narrow_to(namespace);
    }
    for lease in &timeline.leases {
        warn_if_unnamed(ui, lease);
    }
    let exits = problems
        .iter()
        .map(|error| ui.report(error, &sources.origin()));
    let exit = exits.max().unwrap_or(Exit::Done);
    if timeline.leases.is_empty() && exit != Exit::Done {
        return Ok(exit);
    }
    if timeline.leases.is_empty() {
        let names: Vec<_> = args.files.iter().map(|path| input::name(path)).collect();
        let names = names.join(", ");
        match namespace {
            Some(namespace) => ui.say(&format!(
                "No Lease events found in {names} for namespace {namespace}."
            )),
            None => ui.say(&format!(
                "No Lease events found in {names}: no line has the wording of a known elector."
            )),
        }
    }
    ui.print(|out| match args.output {
        Some(JsonOnly::Json) => report::write_json(out, &timeline),
        None => report::write_text(out, &timeline, ui.style()),
    })?;
    if only_waits(&timeline) {
        ui.tip("no program led in these logs; if one has restarted, its loss is in kubectl logs --previous");
    }
    Ok(exit)
}

/// The logs, and an error for each file that could not be read.
fn read(ui: &Ui, paths: &[PathBuf]) -> Result<(Vec<Log>, Vec<Error>)> {
    if paths.iter().any(|path| input::is_dash(path)) && io::stdin().is_terminal() {
        ui.say("Paste a log and press Ctrl-D, or press Ctrl-C and name a file.");
    }
    let progress = ui.progress();
    let mut logs = Vec::new();
    let problems = read_files(paths, &file_kind::may_be_log, &mut |entry| {
        let name = entry.name;
        if entry.inner_path.is_some() && is_dump(&entry) {
            return Ok(());
        }
        if entry.is_named_and_empty() {
            ui.warn(&format!("{name} is empty"));
        }
        if FileKind::of(entry.start) != FileKind::Log {
            ui.warn(&format!(
                "{name} is an audit log or a saved watch, which {} history -f reads",
                *PLUGIN
            ));
        }
        log::read(&LogSource::of_file(name), entry.text, &mut logs, |bytes| {
            progress.set(&format!("Reading {name}: {} MiB", bytes >> 20));
        })
    })?;
    Ok((logs, problems))
}

fn warn_if_unnamed(ui: &Ui, lease: &LeaseTimeline) {
    if let (None, [first, others @ ..]) = (&lease.lease.name, &lease.entries[..]) {
        let others = match others.len() {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        ui.warn(&format!(
            "{} does not say which Lease this is about: {}{others}",
            first.source, first.event.message
        ));
    }
}

/// Whether the logs look like those of a program that has just restarted: it asks for its Lease, and no more.
fn only_waits(timeline: &Timeline) -> bool {
    let mut entries = timeline.leases.iter().flat_map(|lease| &lease.entries);
    !timeline.leases.is_empty()
        && timeline.datastore.is_empty()
        && entries.all(|entry| entry.event.kind == LogEventKind::Campaigning)
}
