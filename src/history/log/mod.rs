//! One program's log. Data flows one way: bytes, lines, records, statements, and events with their Leases.

pub mod background;
pub mod event;
mod lines;
mod placement;
mod record;
pub mod source;
mod statement;
pub mod time;
mod trace;
mod wording;
mod wrapping;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::background::BackgroundLine;
use crate::history::log::event::{Delay, LogEvent, LogEventKind, Trace};
use crate::history::log::record::LogRecord;
use crate::history::log::source::LogSource;
use crate::history::log::statement::Statement;
use crate::history::log::trace::TraceStep;
use crate::history::{exports, regex};

/// A trace is written whole, but a collector may shuffle its lines with those of a few others.
const OPEN_TRACES: usize = 16;

/// What `kubectl cluster-info dump` puts around each container's log.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^ ==== \x20 (START|END) \x20logs\x20for\x20container\x20 ([!-~]+) \x20of\x20pod\x20 ([!-~]+) / ([!-~]+)",
    )
});

#[derive(Clone, Debug)]
pub struct Log {
    pub source: LogSource,
    pub events: Vec<(LeaseRef, LogEvent)>,
    pub background: Vec<BackgroundLine>,
}

/// Adds the logs in one file to `logs`: several, when prefixes show that it mixes Pods or units.
///
/// `source` is for the lines that name none. After a failure, `logs` has what was read until then.
pub fn read(
    source: &LogSource,
    input: impl Read,
    logs: &mut Vec<Log>,
    progress: impl FnMut(u64),
) -> io::Result<()> {
    let mut file = LogFile {
        section: Some(source.clone()),
        drafts: BTreeMap::new(),
    };
    let result = file.read(input, progress);
    let drafts = file.drafts.into_iter();
    logs.extend(drafts.map(|(source, draft)| draft.finish(source)));
    result
}

struct LogFile {
    /// Whose lines are being read. `None` between the logs of a `cluster-info dump`, where it has objects.
    section: Option<LogSource>,
    drafts: BTreeMap<LogSource, LogDraft>,
}

impl LogFile {
    fn read(&mut self, input: impl Read, progress: impl FnMut(u64)) -> io::Result<()> {
        let has_keyword = |row: &[u8]| wording::find_keyword(row).is_some();
        let rest = exports::read(input, &has_keyword, &mut |entry| {
            // A Kubernetes object may quote a log line, as an Event does.
            if !entry.contains_key("involvedObject") && !entry.contains_key("spec") {
                record::parse_entry(entry, &mut |record| self.add(record));
            }
        })?;
        lines::scan(rest, progress, |line| match MARKER.captures(line) {
            Some(marker) => {
                self.section = (&marker[1] == "START").then(|| LogSource::Pod {
                    namespace: Some(marker[3].to_owned()),
                    name: marker[4].to_owned(),
                    container: Some(marker[2].to_owned()),
                    is_previous: false,
                });
            }
            None => record::parse(line, &mut |record| self.add(record)),
        })
    }

    fn add(&mut self, mut record: LogRecord) {
        let Some(section) = &self.section else {
            return;
        };
        // Where the Pod is known, a `pod_name` field is about something else.
        let named = record.source.take().filter(|_| section.pod().is_none());
        let source = named.unwrap_or_else(|| section.clone());
        self.drafts.entry(source).or_default().add(&record);
    }
}

/// A log whose events have yet to be given their Leases, which later lines may name.
#[derive(Default)]
struct LogDraft {
    statements: Vec<Statement>,
    /// These stay apart because k3s logs its API server and its electors together.
    slow_requests: Vec<(LeaseRef, LogEvent)>,
    background: Vec<BackgroundLine>,
}

impl LogDraft {
    fn add(&mut self, record: &LogRecord) {
        if let Some(request) = trace::slow_request(record) {
            self.slow_requests.push(request);
        } else if let Some(statement) = statement::read(record) {
            let repeats_mention = self.statements.last().is_some_and(|last| {
                last.event.is_none()
                    && statement.event.is_none()
                    && last.subject == statement.subject
            });
            if !repeats_mention {
                self.statements.push(statement);
            }
        } else if let Some(line) = background::read(record) {
            self.add_background(line);
        }
        trace::steps(&record.message).for_each(|step| self.explain(step));
    }

    fn add_background(&mut self, line: BackgroundLine) {
        if let (Some(lease), Some(took), true) = (&line.lease, line.took, line.is_from_datastore())
        {
            let event = LogEvent {
                time: line.time.clone(),
                kind: LogEventKind::SlowRequest,
                message: line.message.clone(),
                holder: None,
                trace: Some(Trace {
                    id: None,
                    took,
                    delay: Some(Delay::Etcd),
                }),
            };
            self.slow_requests.push((lease.clone(), event));
        }
        // A stalled etcd logs every request, so one line of a kind is kept for each second.
        let second = |line: &BackgroundLine| line.time.as_ref().map(|time| time.whole_seconds());
        let is_repeat = self.background.last().is_some_and(|last| {
            last.kind == line.kind && second(last) == second(&line) && line.lease.is_none()
        });
        if !is_repeat {
            self.background.push(line);
        }
    }

    fn explain(&mut self, step: TraceStep) {
        let recent = self.slow_requests.iter_mut().rev().take(OPEN_TRACES);
        let trace = recent
            .filter_map(|(_, event)| event.trace.as_mut())
            .find(|trace| trace.id == Some(step.trace));
        if let Some(trace) = trace.filter(|trace| step.took > trace.took / 2) {
            trace.delay = Some(step.delay);
        }
    }

    fn finish(mut self, source: LogSource) -> Log {
        // Log services export the newest entry first.
        let events = self
            .statements
            .iter()
            .filter_map(|statement| statement.event.as_ref());
        let times: Vec<_> = events.filter_map(|event| event.time.as_ref()).collect();
        let is_dated = times.iter().all(|time| time.has_year());
        if is_dated && times.first().map(|time| time.at) > times.last().map(|time| time.at) {
            self.statements.reverse();
        }
        let mut events = placement::place(&source, self.statements);
        events.extend(self.slow_requests);
        Log {
            source,
            events,
            background: self.background,
        }
    }
}

#[cfg(test)]
mod tests;
