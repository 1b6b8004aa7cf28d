use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cluster::leases::Detail;
use crate::commands::history::{CLUSTER_PERIOD, period, warn_of_files};
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::facts::history::files::{self, Note};
use crate::facts::history::from_cluster;
use crate::facts::query::HolderLookup;
use crate::history::log::event::LogEventKind;
use crate::history::timeline::{LeaseTimeline, Timeline};
use crate::history::words;
use crate::input;
use crate::model::name::Name;
use crate::model::need::Missing;
use crate::output::command_line::PLUGIN;
use crate::ui::Ui;

/// Show event by event what logs say about Leases, and the likely cause
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease timeline deploy/my-operator -n operators
  kubectl logs -n kube-system -l tier=control-plane --prefix --tail=-1 | kubectl lease timeline
  kubectl lease timeline -f operator.log -f kube-apiserver.log -o json")]
pub struct Args {
    /// Read the logs of deploy/NAME, sts/NAME, ds/NAME or pod/NAME from the cluster. Anything else is a file, as with -f
    #[arg(value_name = "NAME|FILE")]
    inputs: Vec<PathBuf>,
    /// Read a log, a folder or archive of logs, or - for standard input, which is the default
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// How far back to read a workload's logs [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = period)]
    since: Option<Duration>,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let names: Vec<Name> = args
        .inputs
        .iter()
        .filter_map(|input| workload(input))
        .collect();
    let paths = [&args.inputs[..], &args.filename[..]].concat();
    if names.is_empty() && args.since.is_some() {
        Err(Error::usage(
            "--since is for a workload's logs; files are read whole",
        ))
    } else if paths.is_empty() {
        in_files(ui, sources, args, &["-".into()])
    } else if names.is_empty() {
        in_files(ui, sources, args, &paths)
    } else if names.len() == paths.len() {
        in_cluster(ui, sources, args, names).await
    } else {
        Err(
            Error::usage("name either workloads or files, and not both").hint(
                "to merge them, save the workload's logs with kubectl logs --prefix --timestamps",
            ),
        )
    }
}

/// A file of that name comes first, as it needs no cluster.
fn workload(input: &Path) -> Option<Name> {
    let name: Name = input.to_str()?.parse().ok()?;
    (name.target.is_some() && !input.exists()).then_some(name)
}

async fn in_cluster(ui: &Ui, sources: &Sources, args: &Args, names: Vec<Name>) -> Result<Exit> {
    let source = sources.cluster()?;
    let shown: Vec<String> = names.iter().map(Name::to_string).collect();
    let names = Names {
        names,
        ..Names::default()
    };
    let query = Selection::default().query(&names, Detail::Record, HolderLookup::Elections);
    let progress = ui.progress();
    progress.set("Finding the Leases and their candidates");
    let mut found = source.find(&query).await?;
    let reading = |done, all| progress.set(&format!("Reading logs: {done} of {all} Pods"));
    let since = args.since.unwrap_or(CLUSTER_PERIOD);
    let (timeline, gaps) = from_cluster::timeline(&source, &query, &found, since, &reading).await;
    drop(progress);
    // The logs of a workload with no Lease are what says why it has none.
    if !timeline.leases.is_empty() && found.misses.len() == found.without_lease.len() {
        found.misses.clear();
    }
    for gap in gaps.iter().map(Missing::sentence) {
        ui.warn(&format!("{gap}; events may be missing"));
    }
    let mut exit = report::gaps(ui, &source, &query, &found);
    if timeline.leases.is_empty() && !gaps.is_empty() {
        exit = Exit::Failed;
    }
    let place = format!(
        "the last {} of the logs of {}",
        humantime::format_duration(since),
        shown.join(", ")
    );
    print(ui, args, &timeline, &place, exit)
}

fn in_files(ui: &Ui, sources: &Sources, args: &Args, paths: &[PathBuf]) -> Result<Exit> {
    if paths.iter().any(|path| input::is_dash(path)) && io::stdin().is_terminal() {
        ui.say("Paste a log and press Ctrl-D, or press Ctrl-C and name a file.");
    }
    let progress = ui.progress();
    let reading =
        |name: &str, bytes: u64| progress.set(&format!("Reading {name}: {} MiB", bytes >> 20));
    let files = files::read(paths, &|_| false, None, &reading)?;
    drop(progress);
    warn_of_files(ui, &files.notes);
    for (name, note) in &files.notes {
        if matches!(note, Note::Read(account) if account.other_entries > 0) {
            ui.warn(&format!(
                "{name} has entries of an audit log or a saved watch, which {} history -f reads",
                *PLUGIN
            ));
        }
    }
    let exits = files
        .problems
        .iter()
        .map(|error| ui.report(error, &sources.origin()));
    let exit = exits.max().unwrap_or(Exit::Done);

    let mut timeline = Timeline::merge(files.logs, None);
    let mut place = paths
        .iter()
        .map(|path| input::name(path))
        .collect::<Vec<_>>()
        .join(", ");
    if let Some(namespace) = &sources.options.namespace {
        timeline.narrow_to(namespace);
        place = format!("{place} for namespace {namespace}");
    }
    print(ui, args, &timeline, &place, exit)?;
    if only_waits(&timeline) {
        ui.tip("no program led in these logs; if one has restarted, its loss is in kubectl logs --previous");
    }
    Ok(exit)
}

/// `place` is what was read, and `exit` how that went.
fn print(ui: &Ui, args: &Args, timeline: &Timeline, place: &str, exit: Exit) -> Result<Exit> {
    if timeline.leases.is_empty() {
        if exit != Exit::Done {
            return Ok(exit);
        }
        ui.say(&format!("No Lease events found in {place}."));
    }
    for lease in &timeline.leases {
        warn_if_unnamed(ui, lease);
    }
    let entries = timeline.leases.iter().flat_map(|lease| &lease.entries);
    let untimed: Vec<_> = entries.filter(|entry| entry.event.time.is_none()).collect();
    if let [first, _, ..] = untimed[..] {
        ui.warn(&format!(
            "no time was found on {} lines, so they are taken to be oldest first. For example: {}",
            untimed.len(),
            first.event.message
        ));
    }
    ui.print(|out| match args.output {
        Some(JsonOnly::Json) => words::timeline::write_json(out, timeline),
        None => words::timeline::write_text(out, timeline, ui.style()),
    })?;
    Ok(exit)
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
