//! `timeline`'s report.

use std::io::{self, Write};

use serde::Serialize;

use crate::history::cause::explanation::{Explanation, TroubleOutcome};
use crate::history::cause::kind::CauseKind;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{Delay, LogEvent, LogEventKind};
use crate::history::log::time::LogTime;
use crate::history::timeline::entry::{BackgroundEntry, TimelineEntry};
use crate::history::timeline::incidents::Incident;
use crate::history::timeline::stalls::Stall;
use crate::history::timeline::{LeaseTimeline, Timeline};
use crate::history::words::cause;
use crate::output::escape::escape;
use crate::output::json;
use crate::output::style::{Colour, OutputStyle};
use crate::output::table::Table;

/// A stall in a large cluster takes in every Node's Lease.
const LEASES_NAMED_IN_A_STALL: usize = 6;

/// A Lease's name, as far as it is known.
pub fn lease_name(lease: &LeaseRef) -> String {
    match (&lease.namespace, &lease.name) {
        (Some(namespace), Some(name)) => format!("{namespace}/{name}"),
        (None, Some(name)) => name.clone(),
        (Some(namespace), None) => format!("(an unnamed Lease in {namespace})"),
        (None, None) => "(an unnamed Lease)".to_owned(),
    }
}

fn message(event: &LogEvent) -> String {
    match event.trace.as_ref().and_then(|trace| trace.delay.as_ref()) {
        Some(Delay::Etcd) => format!("{}, mostly in etcd", event.message),
        Some(Delay::Webhook(name)) => format!("{}, mostly in the webhook {name}", event.message),
        Some(Delay::Logged(_)) | None => event.message.clone(),
    }
}

pub fn write_text(out: &mut dyn Write, timeline: &Timeline, style: OutputStyle) -> io::Result<()> {
    let mut sources = timeline
        .leases
        .iter()
        .flat_map(|lease| &lease.entries)
        .map(|entry| &entry.source);
    let with_source = sources
        .next()
        .is_some_and(|first| first.pod().is_some() || sources.any(|source| source != first));
    let mut separator = "";
    for lease in &timeline.leases {
        writeln!(out, "{separator}{}", escape(&lease_name(&lease.lease)))?;
        separator = "\n";
        for line in summary(lease) {
            writeln!(out, "{}", style.wrap("", "  ", &escape(&line)))?;
        }
        events_table(lease, with_source, style.has_colour).write(out)?;
    }
    if !timeline.incidents.is_empty() {
        writeln!(out, "\nIncidents (Leases that were lost together)")?;
        incidents_table(&timeline.incidents).write(out)?;
    }
    if !timeline.stalls.is_empty() {
        writeln!(out, "\nStalls (slow requests that overlap)")?;
        stalls_table(&timeline.stalls).write(out)?;
    }
    for (title, lines) in [
        (
            "Datastore (its own lines about delays and failures)",
            &timeline.datastore,
        ),
        (
            "Throttling (requests that were held back)",
            &timeline.throttling,
        ),
    ] {
        if !lines.is_empty() {
            writeln!(out, "{separator}{title}")?;
            spells_table(lines).write(out)?;
            separator = "\n";
        }
    }
    Ok(())
}

/// The lines between a Lease's name and its events.
fn summary(lease: &LeaseTimeline) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(found) = lease.explanation() {
        let cause = cause::in_full(found);
        if found.outcome == TroubleOutcome::Overcome {
            lines.push(format!("Likely cause: {cause}; it then acquired the Lease"));
        } else {
            lines.push(format!("Likely cause: {cause}"));
            lines.push(format!("What to do: {}", cause::remedy(&found.cause)));
        }
    }
    let earlier = &lease.losses[..lease.losses.len().saturating_sub(1)];
    for alike in earlier.chunk_by(|a, b| a.cause == b.cause) {
        let (first, last) = (&alike[0], &alike[alike.len() - 1]);
        let when = match alike.len() {
            1 => format!("Earlier loss at {}", shown(&first.until)),
            count => format!(
                "{count} earlier losses from {} to {}",
                shown(&first.until),
                shown(&last.until)
            ),
        };
        lines.push(format!("{when}: {}", cause::in_full(last)));
    }
    if let Some(trouble) = lease.trouble_since_loss() {
        lines.push(format!("Since the last loss: {}", cause::in_full(trouble)));
    }
    match (lease.slow_requests(), lease.slowest()) {
        (0, _) => {}
        (count, None) => lines.push(format!("Slow requests: {count}")),
        (count, Some(took)) => lines.push(format!(
            "Slow requests: {count}, the slowest {}ms",
            took.as_millis()
        )),
    }
    lines
}

fn shown(time: &Option<LogTime>) -> &str {
    time.as_ref().map_or("-", |time| &time.shown)
}

pub fn write_json(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    json::write_pretty(out, &TimelineJson::of(timeline))
}

fn events_table(lease: &LeaseTimeline, with_source: bool, with_colour: bool) -> Table {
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
    let alike = |a: &TimelineEntry, b: &TimelineEntry| {
        a.source == b.source && message(&a.event) == message(&b.event)
    };
    for run in lease.entries.chunk_by(alike) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let mut text = message(&first.event);
        if run.len() > 1 {
            text += &format!(" ({} times, until {})", run.len(), shown(&last.event.time));
        }
        let kind = first.event.kind;
        row(
            [
                shown(&first.event.time),
                <&str>::from(kind),
                &first.source.to_string(),
                &text,
            ],
            colour(kind),
        );
    }
    table
}

fn colour(kind: LogEventKind) -> Option<Colour> {
    use LogEventKind as Kind;
    match kind {
        Kind::Campaigning | Kind::Waiting | Kind::NewLeader | Kind::Released | Kind::Stopped => {
            None
        }
        Kind::Acquired => Some(Colour::Green),
        Kind::RequestFailed | Kind::ReleaseFailed | Kind::SlowRequest => Some(Colour::Yellow),
        Kind::Forbidden | Kind::RenewFailed | Kind::Lost | Kind::Exited => Some(Colour::Red),
    }
}

fn lease_list(leases: &[LeaseRef]) -> String {
    let named: Vec<_> = leases
        .iter()
        .take(LEASES_NAMED_IN_A_STALL)
        .map(lease_name)
        .collect();
    match leases.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn stalls_table(stalls: &[Stall]) -> Table {
    let mut table = Table::default();
    table.row(["START", "END", "LEASES"]);
    for stall in stalls {
        table.row([
            &stall.start.shown,
            &stall.end.shown,
            &lease_list(&stall.leases),
        ]);
    }
    table
}

fn incidents_table(incidents: &[Incident]) -> Table {
    let mut table = Table::default();
    table.row(["START", "END", "LEASES", "CAUSE"]);
    for incident in incidents {
        let cause = incident
            .shown_by
            .as_ref()
            .map_or_else(|| "each has its own".to_owned(), cause::in_full);
        table.row([
            &incident.start.shown,
            &incident.end.shown,
            &lease_list(&incident.leases),
            &cause,
        ]);
    }
    table
}

/// A row for each spell of lines, with the worst of them.
fn spells_table(lines: &[BackgroundEntry]) -> Table {
    let mut table = Table::default();
    table.row(["START", "END", "WORST LINE"]);
    for spell in lines.chunk_by(|a, b| b.at.duration_since(a.at).as_mins() < 1) {
        let (first, last) = (&spell[0].line, &spell[spell.len() - 1].line);
        let lines = spell.iter().map(|entry| &entry.line);
        let worst = lines.min_by_key(|line| line.rank()).unwrap_or(first);
        table.row([shown(&first.time), shown(&last.time), &worst.message]);
    }
    table
}

#[derive(Serialize)]
struct TimelineJson<'a> {
    leases: Vec<LeaseTimelineJson<'a>>,
    stalls: Vec<SpanJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incidents: Vec<SpanJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    datastore: Vec<BackgroundJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    throttling: Vec<BackgroundJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeaseTimelineJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(flatten)]
    cause: Option<CauseJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    slow_requests: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowest_ms: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    losses: Vec<LossJson<'a>>,
    events: Vec<LogEventJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CauseJson {
    cause_kind: CauseKind,
    cause: String,
}

#[derive(Serialize)]
struct LossJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<&'a str>,
    #[serde(flatten)]
    cause: CauseJson,
    evidence: &'a str,
}

#[derive(Serialize)]
struct LogEventJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    event: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<&'a str>,
    message: String,
}

/// A stall or an incident.
#[derive(Serialize)]
struct SpanJson<'a> {
    start: &'a str,
    end: &'a str,
    leases: Vec<String>,
    #[serde(flatten)]
    cause: Option<CauseJson>,
}

#[derive(Serialize)]
struct BackgroundJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    message: &'a str,
}

fn time_json(time: &Option<LogTime>) -> Option<&str> {
    time.as_ref().map(|time| time.shown.as_str())
}

impl CauseJson {
    fn of(explanation: &Explanation) -> Self {
        Self {
            cause_kind: explanation.cause.kind(),
            cause: cause::in_full(explanation),
        }
    }
}

impl<'a> LeaseTimelineJson<'a> {
    fn of(lease: &'a LeaseTimeline) -> Self {
        let event = |entry: &'a TimelineEntry| LogEventJson {
            time: time_json(&entry.event.time),
            event: <&str>::from(entry.event.kind),
            pod: entry.source.pod(),
            message: message(&entry.event),
        };
        let loss = |loss: &'a Explanation| LossJson {
            time: time_json(&loss.until),
            pod: loss.source.pod(),
            cause: CauseJson::of(loss),
            evidence: &loss.evidence.message,
        };
        Self {
            namespace: lease.lease.namespace.as_deref(),
            name: lease.lease.name.as_deref(),
            cause: lease.explanation().map(CauseJson::of),
            remedy: lease.explanation().map(|found| cause::remedy(&found.cause)),
            slow_requests: lease.slow_requests(),
            slowest_ms: lease.slowest().map(|took| took.as_millis() as i64),
            losses: lease.losses.iter().map(loss).collect(),
            events: lease.entries.iter().map(event).collect(),
        }
    }
}

impl<'a> TimelineJson<'a> {
    fn of(timeline: &'a Timeline) -> Self {
        let stall = |stall: &'a Stall| SpanJson {
            start: &stall.start.shown,
            end: &stall.end.shown,
            leases: stall.leases.iter().map(lease_name).collect(),
            cause: None,
        };
        let incident = |incident: &'a Incident| SpanJson {
            start: &incident.start.shown,
            end: &incident.end.shown,
            leases: incident.leases.iter().map(lease_name).collect(),
            cause: incident.shown_by.as_ref().map(CauseJson::of),
        };
        let line = |entry: &'a BackgroundEntry| BackgroundJson {
            time: time_json(&entry.line.time),
            message: &entry.line.message,
        };
        Self {
            leases: timeline.leases.iter().map(LeaseTimelineJson::of).collect(),
            stalls: timeline.stalls.iter().map(stall).collect(),
            incidents: timeline.incidents.iter().map(incident).collect(),
            datastore: timeline.datastore.iter().map(line).collect(),
            throttling: timeline.throttling.iter().map(line).collect(),
        }
    }
}
