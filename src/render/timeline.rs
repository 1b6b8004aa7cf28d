//! `timeline`'s report.

use std::io::{self, Write};

use serde::Serialize;

use crate::history::event::{Delay, Event, Kind};
use crate::history::timeline::{Entry, History, Stall, Timeline};
use crate::render::escape::escape;
use crate::render::json;
use crate::render::style::{Colour, OutputStyle};
use crate::render::table::Table;

/// A stall in a large cluster takes in every Node's Lease.
const LEASES_NAMED_IN_A_STALL: usize = 6;

fn message(event: &Event) -> String {
    match event.trace.as_ref().and_then(|trace| trace.delay.as_ref()) {
        Some(Delay::Etcd) => format!("{}, mostly in etcd", event.message),
        Some(Delay::Webhook(name)) => format!("{}, mostly in the webhook {name}", event.message),
        None => event.message.clone(),
    }
}

pub fn write_text(out: &mut dyn Write, timeline: &Timeline, style: OutputStyle) -> io::Result<()> {
    let mut sources = timeline
        .leases
        .iter()
        .flat_map(|history| &history.entries)
        .map(|entry| &entry.source);
    let with_source = sources
        .next()
        .is_some_and(|first| sources.any(|source| source != first));
    let with_colour = style.has_colour;
    for (index, history) in timeline.leases.iter().enumerate() {
        writeln!(
            out,
            "{}{}",
            if index == 0 { "" } else { "\n" },
            history.lease
        )?;
        if let Some(cause) = &history.cause {
            writeln!(out, "Likely cause: {}", escape(&cause.to_string()))?;
        }
        match (history.slow_requests(), history.slowest()) {
            (0, _) => {}
            (count, None) => writeln!(out, "Slow requests: {count}")?,
            (count, Some(took)) => writeln!(
                out,
                "Slow requests: {count}, the slowest {}ms",
                took.as_millis()
            )?,
        }
        events_table(history, with_source, with_colour).write(out)?;
    }
    if !timeline.stalls.is_empty() {
        writeln!(out, "\nStalls (slow requests that overlap)")?;
        stalls_table(&timeline.stalls).write(out)?;
    }
    Ok(())
}

pub fn write_json(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    json::write_pretty(out, &Report::of(timeline))
}

fn events_table(history: &History, with_source: bool, with_colour: bool) -> Table {
    let mut table = Table::default();
    let mut row = |cells: [&str; 4], colour: Option<Colour>| {
        table.row(
            cells
                .iter()
                .enumerate()
                .filter(|(column, _)| with_source || *column != 2)
                .map(|(_, cell)| cell),
        );
        if let Some(colour) = colour.filter(|_| with_colour) {
            table.paint(1, colour);
        }
    };
    row(["TIME", "EVENT", "SOURCE", "MESSAGE"], None);
    let alike =
        |a: &Entry, b: &Entry| a.source == b.source && message(&a.event) == message(&b.event);
    for run in history.entries.chunk_by(alike) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let mut text = message(&first.event);
        if run.len() > 1 {
            text += &format!(
                " ({} times, until {})",
                run.len(),
                time(&last.event).unwrap_or("-")
            );
        }
        let kind = first.event.kind;
        row(
            [
                time(&first.event).unwrap_or("-"),
                <&str>::from(kind),
                &first.source,
                &text,
            ],
            colour(kind),
        );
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
        let named: Vec<_> = stall
            .leases
            .iter()
            .take(LEASES_NAMED_IN_A_STALL)
            .map(ToString::to_string)
            .collect();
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
            event: <&str>::from(event.kind),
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
