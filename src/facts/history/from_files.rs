//! The history in files: audit logs, logs, dumps and saved watches, read in one pass.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;

use crate::dump::Dump;
use crate::dump::reader::DumpReader;
use crate::error::{Error, Origin, Result};
use crate::facts::history::files::{self, Note};
use crate::facts::history::records::{self, Doubts, Records};
use crate::facts::query::{Found, Query};
use crate::facts::{Source, Store};
use crate::history::leaders::actor::Actor;
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::LeaseSightings;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::source::LogSource;
use crate::history::timeline::assume_lease;
use crate::model::event::lease_event;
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
    /// The time to judge saved Leases at, and to count ages back from.
    pub at: Option<Time>,
    pub local_now: jiff::Timestamp,
    pub systems: &'static Systems,
}

pub struct FileHistory {
    /// `None` if the files have nothing about the selected Leases.
    pub history: Option<History>,
    /// The exact names that no file has.
    pub unknown_names: Vec<Name>,
    pub problems: Vec<Error>,
    /// Files of a dump that could not be read, and show no sign of holding Leases.
    pub left_out: Vec<Error>,
    pub notes: Vec<(String, Note)>,
    pub doubts: Doubts,
}

/// `progress` is told a file's name, and how many of its bytes are read.
pub async fn gather(
    options: &FileOptions<'_>,
    progress: &dyn Fn(&str, u64),
) -> Result<FileHistory> {
    let query = options.query;
    let is_worth_keeping = |lease: &LeaseRef| !lease.is_heartbeat() || options.selects(lease);
    let mut dump = DumpReader::default();
    let mut files = files::read(options.paths, &is_worth_keeping, Some(&mut dump), progress)?;
    let dump = dump.finish(options.at, options.local_now.into(), options.systems);
    let events = dump.objects.list::<Event>("Event").unwrap_or_default();
    let left_out = dump.left_out.clone();
    let mut found = find(dump, options).await?;
    files.problems.append(&mut found.problems);

    if let Some(key) = options.only_lease() {
        // In a bundle most logs are those of other programs, and only a dump tells which.
        let is_in_bundle = |source: &LogSource| {
            matches!(
                source,
                LogSource::Pod {
                    namespace: Some(_),
                    ..
                }
            )
        };
        let named_by_user = files
            .logs
            .iter_mut()
            .filter(|log| !is_in_bundle(&log.source));
        named_by_user.for_each(|log| assume_lease(log, &key));
    }
    let records = Records {
        contests: records::contests(query, &found),
        events: events.into_iter().filter_map(lease_event).collect(),
        logs: files.logs,
        sightings: files.sightings,
        now: None,
        saved_at: options.at,
    };
    let is_wanted = |lease: &LeaseRef, seen: &LeaseSightings| {
        let mut actors = seen.sightings.iter().map(|sighting| &sighting.who);
        let is_named = |who| {
            query
                .names
                .iter()
                .any(|name| options.names_pod(name, lease, who))
        };
        !query.narrows() && (options.selects(lease) || actors.any(is_named))
    };
    let (history, doubts) = records.into_history(options.since, &is_wanted);

    let is_known = |name: &Name| {
        let is_missed = |(key, _): &(Key, Error)| key.name == name.name;
        let is_in_dump = !found.leases.is_empty() && !found.misses.iter().any(is_missed);
        let mut leases = history.iter().flat_map(|history| &history.leases);
        is_in_dump
            || name.is_glob()
            || leases.any(|own| {
                let lease = &own.key.lease;
                options.means(name, lease)
                    || own
                        .leaders
                        .iter()
                        .any(|leader| options.names_pod(name, lease, &leader.who))
            })
    };
    Ok(FileHistory {
        unknown_names: query
            .names
            .iter()
            .filter(|name| !is_known(name))
            .cloned()
            .collect(),
        history,
        problems: files.problems,
        left_out,
        notes: files.notes,
        doubts,
    })
}

/// Those of the dump's Leases that the query selects.
async fn find(dump: Dump, options: &FileOptions<'_>) -> Result<Found> {
    if dump.leases.is_empty() {
        if options.query.narrows() {
            return Err(Error::usage(
                "the files have no saved Lease, so selectors and filters have nothing to look at",
            )
            .hint("select by NAME or -n, or add a dump with another -f"));
        }
        return Ok(Found {
            problems: dump.unreadable,
            ..Found::default()
        });
    }
    let source = Source {
        store: Store::Dump(Box::new(dump)),
        origin: Origin::default(),
        namespace: options.namespace.map(str::to_owned),
    };
    source.find(options.query).await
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
    fn names_pod(&self, name: &Name, lease: &LeaseRef, who: &Actor) -> bool {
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
        let pod = who
            .pod
            .as_deref()
            .or(who.identity.as_deref().map(identity::host));
        self.scope()
            .is_none_or(|namespace| lease.may_be_in(namespace))
            && pod.is_some_and(is_meant)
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
