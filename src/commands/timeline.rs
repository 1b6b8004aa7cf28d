use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Context, Exit, Result};
use crate::logs::event::{Delay, Event, Kind};
use crate::logs::input;
use crate::logs::log::{self, Log};
use crate::logs::timeline::{Entry, History, Stall, Timeline};
use crate::output::table::{Colour, Table};
use crate::output::{JsonOnly, json};
use crate::terminal::progress::Progress;
use crate::terminal::{self, escape};

/// A stall in a large cluster takes in every Node's Lease.
const LEASES_NAMED_IN_A_STALL: usize = 6;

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

pub fn run(args: &Args, namespace: Option<&str>) -> Result<Exit> {
    let mut logs = Vec::new();
    for path in &args.files {
        logs.extend(read(path)?);
    }
    logs.iter().for_each(warn_of_unplaced_events);
    let mut timeline = Timeline::merge(logs);
    if let Some(namespace) = namespace {
        timeline.leases.retain(|history| history.lease.namespace == namespace);
        timeline.stalls.retain(|stall| stall.leases.iter().any(|lease| lease.namespace == namespace));
    }
    if timeline.leases.is_empty() {
        let names: Vec<_> = args.files.iter().map(|path| input::name(path)).collect();
        let place = namespace.map(|namespace| format!(" for namespace {namespace}")).unwrap_or_default();
        terminal::say(&format!("No Lease events found in {}{place}.", names.join(", ")));
        terminal::hint(
            &"a program that lost its Lease has usually restarted: use kubectl logs --previous".into(),
        );
    }
    terminal::print(|out| match args.output {
        Some(JsonOnly::Json) => json::write_pretty(out, &Report::of(&timeline)),
        None => write_text(out, &timeline),
    })?;
    Ok(Exit::Done)
}

fn read(path: &Path) -> Result<Vec<Log>> {
    let name = input::name(path);
    if input::is_stdin(path) && io::stdin().is_terminal() {
        terminal::say("Paste a log and press Ctrl-D, or press Ctrl-C and name a file.");
    }
    let progress = Progress::new();
    log::read(&name, input::open(path)?, |bytes| {
        progress.set(&format!("Reading {name}: {} MiB", bytes >> 20))
    })
    .context(format_args!("cannot read {name}"))
}

fn warn_of_unplaced_events(log: &Log) {
    if let Some(first) = log.unplaced.first() {
        let others = match log.unplaced.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        terminal::warn(&format!(
            "{} does not say which Lease this is about: {}{others}",
            log.source, first.message
        ));
    }
}

fn message(event: &Event) -> String {
    match event.trace.as_ref().and_then(|trace| trace.delay.as_ref()) {
        Some(Delay::Etcd) => format!("{}, mostly in etcd", event.message),
        Some(Delay::Webhook(name)) => format!("{}, mostly in the webhook {name}", event.message),
        None => event.message.clone(),
    }
}

fn write_text(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    let mut sources = timeline.leases.iter().flat_map(|history| &history.entries).map(|entry| &entry.source);
    let with_source = sources.next().is_some_and(|first| sources.any(|source| source != first));
    let with_colour = terminal::stdout_has_colour();
    for (index, history) in timeline.leases.iter().enumerate() {
        writeln!(out, "{}{}", if index == 0 { "" } else { "\n" }, history.lease)?;
        if let Some(cause) = &history.cause {
            writeln!(out, "Likely cause: {}", escape(&cause.to_string()))?;
        }
        match (history.slow_requests(), history.slowest()) {
            (0, _) => {}
            (count, None) => writeln!(out, "Slow requests: {count}")?,
            (count, Some(took)) => {
                writeln!(out, "Slow requests: {count}, the slowest {}ms", took.as_millis())?
            }
        }
        events_table(history, with_source, with_colour).write(out)?;
    }
    if !timeline.stalls.is_empty() {
        writeln!(out, "\nStalls (slow requests that overlap)")?;
        stalls_table(&timeline.stalls).write(out)?;
    }
    Ok(())
}

fn events_table(history: &History, with_source: bool, with_colour: bool) -> Table {
    let mut table = Table::default();
    let mut row = |cells: [&str; 4], colour: Option<Colour>| {
        table.row(
            cells.iter().enumerate().filter(|(column, _)| with_source || *column != 2).map(|(_, cell)| cell),
        );
        if let Some(colour) = colour.filter(|_| with_colour) {
            table.paint(1, colour);
        }
    };
    row(["TIME", "EVENT", "SOURCE", "MESSAGE"], None);
    let alike = |a: &Entry, b: &Entry| a.source == b.source && message(&a.event) == message(&b.event);
    for run in history.entries.chunk_by(alike) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let mut text = message(&first.event);
        if run.len() > 1 {
            text += &format!(" ({} times, until {})", run.len(), time(&last.event).unwrap_or("-"));
        }
        let kind = first.event.kind;
        row([time(&first.event).unwrap_or("-"), kind.name(), &first.source, &text], colour(kind));
    }
    table
}

fn time(event: &Event) -> Option<&str> {
    event.time.as_ref().map(|time| time.shown.as_str())
}

fn colour(kind: Kind) -> Option<Colour> {
    match kind {
        Kind::Campaigning => None,
        Kind::Acquired => Some(Colour::Green),
        Kind::RequestFailed | Kind::ReleaseFailed | Kind::SlowRequest => Some(Colour::Yellow),
        Kind::Forbidden | Kind::RenewFailed | Kind::Lost => Some(Colour::Red),
    }
}

fn stalls_table(stalls: &[Stall]) -> Table {
    let mut table = Table::default();
    table.row(["START", "END", "LEASES"]);
    for stall in stalls {
        let named: Vec<_> =
            stall.leases.iter().take(LEASES_NAMED_IN_A_STALL).map(ToString::to_string).collect();
        let mut leases = named.join(", ");
        if stall.leases.len() > named.len() {
            leases += &format!(" and {} more", stall.leases.len() - named.len());
        }
        table.row([&stall.start.shown, &stall.end.shown, &leases]);
    }
    table
}

#[derive(Serialize)]
struct Report<'a> {
    leases: Vec<LeaseReport<'a>>,
    stalls: Vec<StallReport<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeaseReport<'a> {
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    slow_requests: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowest_ms: Option<i128>,
    events: Vec<EventReport<'a>>,
}

#[derive(Serialize)]
struct EventReport<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    event: &'static str,
    message: String,
}

#[derive(Serialize)]
struct StallReport<'a> {
    start: &'a str,
    end: &'a str,
    leases: Vec<String>,
}

impl<'a> Report<'a> {
    fn of(timeline: &'a Timeline) -> Self {
        let event = |Entry { event, .. }: &'a Entry| EventReport {
            time: time(event),
            event: event.kind.name(),
            message: message(event),
        };
        let lease = |history: &'a History| LeaseReport {
            namespace: &history.lease.namespace,
            name: &history.lease.name,
            cause: history.cause.as_ref().map(ToString::to_string),
            slow_requests: history.slow_requests(),
            slowest_ms: history.slowest().map(|took| took.as_millis()),
            events: history.entries.iter().map(event).collect(),
        };
        let stall = |stall: &'a Stall| StallReport {
            start: &stall.start.shown,
            end: &stall.end.shown,
            leases: stall.leases.iter().map(ToString::to_string).collect(),
        };
        Self {
            leases: timeline.leases.iter().map(lease).collect(),
            stalls: timeline.stalls.iter().map(stall).collect(),
        }
    }
}
