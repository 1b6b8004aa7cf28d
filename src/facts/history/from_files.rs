//! The history in files: audit logs, logs, dumps and saved watches, read in one pass.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;

use crate::dump::reader::{DumpReader, is_dump, is_dump_path};
use crate::dump::sections::has_logs_inside;
use crate::error::{Error, Origin, Result};
use crate::facts::history::records;
use crate::facts::query::{Found, Query};
use crate::facts::{Source, Store};
use crate::history::audit::reader::AuditReader;
use crate::history::file_kind::{self, FileKind};
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::{LeaseSightings, Period, Sightings};
use crate::history::leaders::{from_logs, from_watch};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::source::LogSource;
use crate::history::log::{self, Log};
use crate::history::timeline::{Timeline, assume_lease};
use crate::input::files::{Entry, read_files};
use crate::model::event::{LeaseEvent, lease_event};
use crate::model::identity;
use crate::model::name::{Name, TargetKind};
use crate::model::record::Key;
use crate::model::systems::Systems;
use crate::model::time::Time;

pub struct FileOptions<'a> {
    pub paths: &'a [PathBuf],
    pub query: &'a Query,
    pub namespace: Option<&'a str>,
    /// Counted back from the last time in the files.
    pub since: Option<Duration>,
    /// The time to judge saved Leases at.
    pub at: Option<Time>,
    pub local_now: jiff::Timestamp,
    pub systems: &'static Systems,
}

#[derive(Default)]
pub struct FileHistory {
    /// `None` if the files have nothing about the selected Leases.
    pub history: Option<History>,
    /// The exact names that no file has.
    pub unknown_names: Vec<Name>,
    pub problems: Vec<Error>,
    /// Files of a dump that could not be read, and show no sign of holding Leases.
    pub left_out: Vec<Error>,
    /// Each file with entries that are not whole JSON, and their number.
    pub damaged: Vec<(String, usize)>,
    /// The files that the user named, and that have nothing in them.
    pub empty: Vec<String>,
    /// Logs whose lines show a leader, but name no Lease.
    pub unnamed: Vec<LogSource>,
    /// The number of acquisitions and losses whose lines have no date.
    pub undated: usize,
    /// Whether some log gives no year and no zone, so that both are assumed.
    pub assumes_year: bool,
}

struct FileReader<'a> {
    audit: AuditReader<'a>,
    dump: DumpReader,
    logs: Vec<Log>,
    sightings: Sightings,
    damaged: Vec<(String, usize)>,
}

/// `progress` is told a file's name, and how many of its bytes are read.
pub async fn gather(
    options: &FileOptions<'_>,
    progress: &dyn Fn(&str, u64),
) -> Result<FileHistory> {
    let is_worth_keeping = |lease: &LeaseRef| !lease.is_heartbeat() || options.selects(lease);
    let mut reader = FileReader {
        audit: AuditReader::new(&is_worth_keeping),
        dump: DumpReader::default(),
        logs: Vec::new(),
        sightings: Sightings::default(),
        damaged: Vec::new(),
    };
    let wanted = |path: &str| file_kind::may_be_log(path) || is_dump_path(path);
    let mut empty = Vec::new();
    let problems = read_files(options.paths, &wanted, &mut |entry| {
        if entry.is_named_and_empty() {
            empty.push(entry.name.to_owned());
        }
        reader.add(entry, progress)
    })?;
    let FileReader {
        audit,
        dump,
        mut logs,
        mut sightings,
        damaged,
    } = reader;
    audit.finish(&mut sightings);
    let mut result = FileHistory {
        problems,
        damaged,
        empty,
        ..FileHistory::default()
    };

    let found = add_dump(dump, options, &mut sightings, &mut result).await?;
    let contests = records::contests(options.query, &found);
    records::add_contests(&mut sightings, &contests);
    records::assume_leases(&mut logs, &contests);
    add_logs(logs, options, &mut sightings, &mut result);

    let span = sightings.span();
    // A dump's history goes back as far as its Leases' own times do.
    let recorded_from = sightings.recorded_from.filter(|_| contests.is_empty());
    sightings.leases.retain(|key, seen| {
        let is_found = |contest: &records::Contest| {
            key.lease.key().as_ref() == Some(&contest.judged.lease.key)
        };
        let mut names = options.query.names.iter();
        let is_named = options.selects(&key.lease)
            || names.any(|name| options.was_led_by(name, &key.lease, seen));
        let is_selected = !options.query.narrows() && is_named;
        (is_selected && !seen.sightings.is_empty()) || contests.iter().any(is_found)
    });
    let is_known = |name: &Name| {
        let is_missed = |(key, _): &(Key, Error)| key.name == name.name;
        let is_in_dump = !found.leases.is_empty() && !found.misses.iter().any(is_missed);
        is_in_dump
            || name.is_glob()
            || sightings.leases.iter().any(|(key, seen)| {
                options.means(name, &key.lease) || options.was_led_by(name, &key.lease, seen)
            })
    };
    result.unknown_names = options
        .query
        .names
        .iter()
        .filter(|name| !is_known(name))
        .cloned()
        .collect();
    result.history = span.filter(|_| !sightings.leases.is_empty()).map(|span| {
        let start = options
            .since
            .map(|since| span.to.plus(-(since.as_secs() as i64)));
        let from = start
            .or(recorded_from)
            .or_else(|| first_time(&sightings))
            .unwrap_or(span.from);
        History::of(sightings, Period { from, ..span })
    });
    Ok(result)
}

fn first_time(sightings: &Sightings) -> Option<Time> {
    let leases = sightings.leases.values();
    leases.filter_map(|seen| seen.first_time()).min()
}

impl FileReader<'_> {
    fn add(&mut self, entry: Entry, progress: &dyn Fn(&str, u64)) -> io::Result<()> {
        let name = entry.name;
        progress(name, 0);
        let progress = |bytes| progress(name, bytes);
        let damaged = match FileKind::of(entry.start) {
            FileKind::Audit => self.audit.read(entry.text, progress)?,
            FileKind::Watch => from_watch::read(entry.text, &mut self.sightings)?,
            FileKind::Log if has_logs_inside(entry.start) => {
                return self.dump.add_with_logs(entry, &mut |pod_log, text| {
                    log::read(&pod_log.into(), text, &mut self.logs, drop)
                });
            }
            FileKind::Log if is_dump(&entry) || !file_kind::may_be_log(name) => {
                return self.dump.add(entry);
            }
            FileKind::Log => {
                return log::read(
                    &LogSource::of_file(name),
                    entry.text,
                    &mut self.logs,
                    progress,
                );
            }
        };
        if damaged > 0 {
            self.damaged.push((name.to_owned(), damaged));
        }
        Ok(())
    }
}

/// Adds the dump's Events, and gives those of its Leases that the query selects.
async fn add_dump(
    reader: DumpReader,
    options: &FileOptions<'_>,
    sightings: &mut Sightings,
    result: &mut FileHistory,
) -> Result<Found> {
    let dump = reader.finish(options.at, options.local_now.into(), options.systems);
    let events = dump.objects.list::<Event>("Event").unwrap_or_default();
    let events: Vec<LeaseEvent> = events.into_iter().filter_map(lease_event).collect();
    let observed = dump.leases.iter().map(|judged| judged.verdict.observed);
    if let Some(end) = observed.chain(events.iter().map(|event| event.time)).max() {
        records::add_events(sightings, &events, end);
    }
    result.left_out = dump.left_out.clone();
    if dump.leases.is_empty() {
        if options.query.narrows() {
            return Err(Error::usage(
                "the files have no saved Lease, so selectors and filters have nothing to look at",
            )
            .hint("select by NAME or -n, or add a dump with another -f"));
        }
        result.problems.extend(dump.unreadable);
        return Ok(Found::default());
    }
    let source = Source {
        store: Store::Dump(Box::new(dump)),
        origin: Origin::default(),
        namespace: options.namespace.map(str::to_owned),
    };
    let mut found = source.find(options.query).await?;
    result.problems.append(&mut found.problems);
    Ok(found)
}

fn add_logs(
    mut logs: Vec<Log>,
    options: &FileOptions,
    sightings: &mut Sightings,
    result: &mut FileHistory,
) {
    if let Some(key) = options.only_lease() {
        // In a bundle most logs are those of other programs, and only a dump tells which.
        let named_by_user = logs.iter_mut().filter(|log| {
            !matches!(
                log.source,
                LogSource::Pod {
                    namespace: Some(_),
                    ..
                }
            )
        });
        named_by_user.for_each(|log| assume_lease(log, &key));
    }
    let end = sightings.span().map(|span| span.to.civil());
    let collected = end.unwrap_or(jiff::tz::Offset::UTC.to_datetime(options.local_now));
    for timeline in Timeline::merge(logs, Some(collected)).leases {
        let mut sources = timeline.entries.iter().map(|entry| &entry.source);
        if timeline.lease.name.is_none() {
            result
                .unnamed
                .extend(sources.next().map(|source| (**source).clone()));
            continue;
        }
        let undated = from_logs::add_timeline(sightings.of(timeline.lease.clone()), &timeline);
        if let Some(time) = from_logs::first_time(&timeline) {
            sightings.note_recorded(time);
        }
        if options.selects(&timeline.lease) {
            let mut times = timeline
                .entries
                .iter()
                .filter_map(|entry| entry.event.time.as_ref());
            result.assumes_year |= times.any(|time| time.has_date() && !time.has_year());
            result.undated += undated;
        }
    }
}

impl FileOptions<'_> {
    fn scope(&self) -> Option<&str> {
        self.namespace.filter(|_| !self.query.all_namespaces)
    }

    /// Whether the names and `-n` select a Lease. Heartbeats are selected only by name.
    fn selects(&self, lease: &LeaseRef) -> bool {
        if self.query.names.is_empty() {
            return !lease.is_heartbeat()
                && self
                    .scope()
                    .is_none_or(|namespace| lease.may_be_in(namespace));
        }
        self.query.names.iter().any(|name| self.means(name, lease))
    }

    fn means(&self, name: &Name, lease: &LeaseRef) -> bool {
        let namespace = lease
            .namespace
            .as_deref()
            .or(name.namespace_or(self.scope()));
        let key = Key::new(
            namespace.unwrap_or_default(),
            lease.name.as_deref().unwrap_or_default(),
        );
        name.matches(&key, self.scope())
    }

    /// For `deploy/x` or `pod/x`, whether a leader has the name of such a Pod. Only a dump knows Pods' owners.
    fn was_led_by(&self, name: &Name, lease: &LeaseRef, seen: &LeaseSightings) -> bool {
        let is_meant = |pod: &str| match name.target {
            Some(TargetKind::Pod) => name.matches_name(pod),
            Some(TargetKind::Workload(_)) => {
                let numbered = pod
                    .rsplit_once('-')
                    .filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
                let stem = identity::stem(pod).or(numbered.map(|(stem, _)| stem));
                stem.is_some_and(|stem| name.matches_name(stem))
            }
            None => false,
        };
        let mut pods = seen.sightings.iter().filter_map(|sighting| {
            let who = &sighting.who;
            who.pod
                .as_deref()
                .or(who.identity.as_deref().map(identity::host))
        });
        self.scope()
            .is_none_or(|namespace| lease.may_be_in(namespace))
            && pods.any(is_meant)
    }

    /// The Lease, if the user named just one, with its namespace.
    fn only_lease(&self) -> Option<Key> {
        match &self.query.names[..] {
            [name] if !name.is_glob() && name.target.is_none() => {
                Some(Key::new(name.namespace_or(self.scope())?, &name.name))
            }
            _ => None,
        }
    }
}
