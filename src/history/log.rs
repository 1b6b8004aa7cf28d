//! One program's log: its events, and the Lease that each belongs to.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::mem;

use crate::history::event::{Event, Kind};
use crate::history::lines;
use crate::history::record::{self, Record};
use crate::history::trace::{self, Step};
use crate::history::wording::{self, Subject};
use crate::lease::record::Key;

/// A trace is written whole, but a collector may shuffle its lines with those of a few others.
const OPEN_TRACES: usize = 16;

#[derive(Debug, Default)]
pub struct Log {
    /// The Pod or unit that its lines' prefix names, or else the file.
    pub source: String,
    pub events: Vec<(Key, Event)>,
    /// Events whose Lease the log never names.
    pub unplaced: Vec<Event>,
    last_about: Option<Key>,
    last_election: Option<Key>,
    by_name: BTreeMap<String, Key>,
}

/// The logs in one file: several, when prefixes show that it mixes Pods or units.
pub fn read(name: &str, input: impl Read, progress: impl FnMut(u64)) -> io::Result<Vec<Log>> {
    let mut logs = BTreeMap::<String, Log>::new();
    lines::scan(input, progress, |line| {
        record::parse(line, &mut |record| {
            logs.entry(record.source.clone()).or_default().add(&record)
        });
    })?;
    let named = |(source, log): (String, Log)| Log {
        source: if source.is_empty() {
            name.into()
        } else {
            source
        },
        ..log
    };
    Ok(logs.into_iter().map(named).collect())
}

/// Nobody loses an election for these, though k3s logs their failures among its electors' lines.
fn is_heartbeat(Key { namespace, name }: &Key) -> bool {
    namespace == "kube-node-lease" || (namespace == "kube-system" && name.starts_with("apiserver-"))
}

impl Log {
    fn add(&mut self, record: &Record) {
        // k3s logs its API server and its electors together, so a trace must not change `last_about`.
        if let Some(request) = trace::slow_request(record) {
            self.events.push(request);
        } else if let Some((subject, event)) = wording::read(record) {
            self.place(subject, event);
        }
        trace::steps(&record.message).for_each(|step| self.explain(step));
    }

    fn place(&mut self, subject: Subject, event: Option<Event>) {
        let ends_a_term = |event: &Event| {
            matches!(
                event.kind,
                Kind::RenewFailed | Kind::ReleaseFailed | Kind::Lost
            )
        };
        let lease = match subject {
            Subject::Lease(lease) => Some(lease),
            Subject::Name(name) => self.by_name.get(&name).cloned(),
            Subject::Unnamed if event.as_ref().is_some_and(ends_a_term) => {
                self.last_election.clone()
            }
            Subject::Unnamed => self.last_about.clone(),
        };
        let Some(lease) = lease else {
            return self.unplaced.extend(event);
        };
        // An excerpt may start in the middle of a failure, before the line that names the Lease.
        let earlier = if self.last_about.is_none() {
            mem::take(&mut self.unplaced)
        } else {
            Vec::new()
        };
        self.events.extend(
            earlier
                .into_iter()
                .chain(event)
                .map(|event| (lease.clone(), event)),
        );
        if self.last_about.as_ref() != Some(&lease) {
            self.by_name.insert(lease.name.clone(), lease.clone());
            if !is_heartbeat(&lease) {
                self.last_election = Some(lease.clone());
            }
            self.last_about = Some(lease);
        }
    }

    fn explain(&mut self, step: Step) {
        let recent = self.events.iter_mut().rev().take(OPEN_TRACES);
        let trace = recent
            .filter_map(|(_, event)| event.trace.as_mut())
            .find(|trace| trace.id == step.trace);
        if let Some(trace) = trace.filter(|trace| step.took > trace.took / 2) {
            trace.delay = Some(step.delay);
        }
    }
}
