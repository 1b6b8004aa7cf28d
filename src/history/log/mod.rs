//! One program's log. Data flows one way: records, statements, and events with their Leases.

pub mod background;
pub(super) mod continuation;
pub mod event;
mod general;
mod header;
mod logged_event;
mod placement;
pub(super) mod record;
pub mod saved_line;
pub mod source;
mod statement;
pub mod time;
mod trace;
pub(super) mod wording;
pub(super) mod wrapping;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::LazyLock;

use jiff::civil::DateTime;
use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::background::BackgroundLine;
use crate::history::log::event::{Delay, LogEvent, LogEventKind, Trace};
use crate::history::log::record::LogRecord;
use crate::history::log::source::LogSource;
use crate::history::log::statement::Statement;
use crate::history::log::time::LogTime;
use crate::history::log::trace::TraceStep;
use crate::history::reader::Reader;
use crate::history::regex;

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
    mut input: impl Read,
    logs: &mut Vec<Log>,
    mut progress: impl FnMut(u64),
) -> io::Result<()> {
    let mut reader = Reader::new(&|_| false);
    let result = reader.read(source, &mut input, &mut progress);
    logs.extend(reader.finish().0);
    result.map(drop)
}

impl Log {
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut LogTime> {
        let of_events = self.events.iter_mut().map(|(_, event)| &mut event.time);
        let of_background = self.background.iter_mut().map(|line| &mut line.time);
        of_events.chain(of_background).flatten()
    }
}

pub(super) struct LogFile {
    /// Whose lines are being read. `None` between the logs of a `cluster-info dump`, where it has objects.
    section: Option<LogSource>,
    /// The object that the output of `kubectl describe` last named.
    described: LeaseRef,
    drafts: BTreeMap<LogSource, LogDraft>,
}

impl LogFile {
    pub fn new(source: &LogSource) -> Self {
        Self {
            section: Some(source.clone()),
            described: LeaseRef::default(),
            drafts: BTreeMap::new(),
        }
    }

    /// Whether `line` says what the next lines are about.
    pub fn is_heading(line: &str) -> bool {
        line.starts_with("Name:") || line.starts_with("Namespace:") || MARKER.is_match(line)
    }

    pub fn add_heading(&mut self, line: &str) {
        if let Some(marker) = MARKER.captures(line) {
            self.section = (&marker[1] == "START").then(|| LogSource::Pod {
                namespace: Some(marker[3].to_owned()),
                name: marker[4].to_owned(),
                container: Some(marker[2].to_owned()),
                is_previous: false,
            });
        } else if let Some(name) = line.strip_prefix("Name:") {
            self.described = LeaseRef::named(name.trim());
        } else if let Some(namespace) = line.strip_prefix("Namespace:") {
            self.described.namespace = Some(namespace.trim().to_owned());
        }
    }

    /// Gives whether the record says anything of a Lease.
    pub fn add(&mut self, mut record: LogRecord) -> bool {
        let Some(section) = &self.section else {
            return false;
        };
        // Where the Pod is known, a `pod_name` field is about something else.
        let named = record.source.take().filter(|_| section.pod().is_none());
        let source = named.unwrap_or_else(|| section.clone());
        self.drafts
            .entry(source)
            .or_default()
            .add(&record, &self.described)
    }

    pub fn finish(self) -> impl Iterator<Item = Log> {
        let logs = self
            .drafts
            .into_iter()
            .map(|(source, draft)| draft.finish(source));
        logs.filter(|log| !log.events.is_empty() || !log.background.is_empty())
    }
}

/// A log whose events have yet to be given their Leases, which later lines may name.
#[derive(Default)]
struct LogDraft {
    statements: Vec<Statement>,
    /// These stay apart because k3s logs its API server and its electors together.
    requests: Vec<(LeaseRef, LogEvent)>,
    background: Vec<BackgroundLine>,
    /// The last time that had a year, which klog's lines beside it lack.
    dated: Option<DateTime>,
    /// Whether a line was about a DHCP lease, an etcd lease or a Raft leader.
    has_other_kind: bool,
}

impl LogDraft {
    fn add(&mut self, record: &LogRecord, described: &LeaseRef) -> bool {
        if let Some(time) = record
            .time
            .as_ref()
            .filter(|it| it.has_year() && !it.is_age())
        {
            self.dated = Some(time.at);
        }
        let mut is_about_lease = true;
        if let Some(request) = trace::slow_request(record) {
            self.requests.push(request);
        } else if let Some(statement) = statement::read(record, described) {
            is_about_lease = statement.kind() != Some(LogEventKind::Exited);
            self.add_statement(statement);
        } else if let Some(line) = background::read(record) {
            self.add_background(line);
        } else {
            is_about_lease = false;
            self.has_other_kind |= general::is_about_another_kind(record, &record.message);
        }
        trace::steps(&record.message).for_each(|step| self.explain(step));
        is_about_lease
    }

    fn add_statement(&mut self, mut statement: Statement) {
        if let Some(last) = self
            .statements
            .last()
            .filter(|last| last.subject == statement.subject)
        {
            match (&last.event, &mut statement.event) {
                (None, None) => return,
                // Some electors say that they acquired the Lease at every renewal.
                (Some(last), Some(event))
                    if last.kind == LogEventKind::Acquired
                        && statement.is_doubtful
                        && event.kind == last.kind =>
                {
                    return;
                }
                // Leader-for-life names the lock's owner only once.
                (Some(last), Some(event))
                    if last.kind == LogEventKind::Waiting
                        && event.message.starts_with("Not the leader") =>
                {
                    event.holder = last.holder.clone();
                }
                _ => {}
            }
        }
        self.statements.push(statement);
    }

    fn add_background(&mut self, line: BackgroundLine) {
        if let Some(lease) = &line.lease {
            let trace = line.took.map(|took| Trace {
                id: None,
                took,
                delay: Some(Delay::Logged(line.kind)),
            });
            let event = LogEvent {
                time: line.time.clone(),
                kind: match trace {
                    Some(_) => LogEventKind::SlowRequest,
                    None => LogEventKind::RequestFailed,
                },
                message: line.message.clone(),
                holder: None,
                trace,
            };
            self.requests.push((lease.clone(), event));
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
        let recent = self.requests.iter_mut().rev().take(OPEN_TRACES);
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
        let is_known_elector = self.statements.iter().any(|statement| {
            let kind = statement.kind();
            !statement.is_doubtful
                && matches!(
                    kind,
                    Some(LogEventKind::Campaigning | LogEventKind::Acquired)
                )
        });
        self.statements
            .retain(|statement| !(is_known_elector && statement.is_doubtful));
        // Where a program has such leaders, a line that names no Lease is about one of them.
        self.statements
            .retain(|statement| !(self.has_other_kind && statement.is_vague));
        if let Some(dated) = self.dated {
            let events = self.statements.iter_mut().flat_map(|it| &mut it.event);
            events
                .flat_map(|it| &mut it.time)
                .for_each(|time| time.take_year_from(dated));
        }
        let mut events = placement::place(&source, self.statements);
        events.extend(self.requests);
        let mut log = Log {
            source,
            events,
            background: self.background,
        };
        // k3s writes klog's local times beside lines that give their zone.
        let zone = log.times_mut().find_map(|time| time.zone());
        if let Some(zone) = zone {
            log.times_mut().for_each(|time| time.assume_zone(zone));
        }
        log
    }
}

#[cfg(test)]
mod tests;
