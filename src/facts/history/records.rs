//! Turns Leases, Events and logs into a history, whether they were read from a cluster or from files.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::facts::query::{Found, Query};
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::{LeaseSightings, Period, Sightings};
use crate::history::leaders::{from_cluster, from_logs};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::source::LogSource;
use crate::history::timeline::{Timeline, assume_lease};
use crate::model::election::candidates::{Candidate, Election};
use crate::model::event::LeaseEvent;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::time::Time;

/// A Lease and the Pods that compete for it.
pub struct Contest<'a> {
    pub judged: &'a Judged,
    pub candidates: Vec<Candidate<'a>>,
}

pub struct Records<'a> {
    pub contests: Vec<Contest<'a>>,
    pub events: Vec<LeaseEvent>,
    pub logs: Vec<Log>,
    /// What audit logs and saved watches show.
    pub sightings: Sightings,
    /// When a cluster was read. Files end with the last time in them.
    pub now: Option<Time>,
    /// When the logs were saved, if the user said so.
    pub saved_at: Option<Time>,
}

/// What a history lacks or assumes, because the logs do not say.
#[derive(Default)]
pub struct Doubts {
    /// Logs whose lines show a leader, but name no Lease.
    pub unnamed: Vec<LogSource>,
    /// The number of acquisitions and losses whose lines have no date.
    pub undated: usize,
    pub assumes_year: bool,
    pub assumes_zone: bool,
    /// The time from which the ages in kubectl's tables were counted back.
    pub ages_from: Option<Time>,
}

/// Heartbeats have no leaders, so they are left out unless the user asked for them.
pub fn contests<'a>(query: &Query, found: &'a Found) -> Vec<Contest<'a>> {
    let wants_heartbeats = !query.names.is_empty() || !query.filter.types.is_empty();
    let wanted = |judged: &&Judged| wants_heartbeats || judged.verdict.kind != Type::Heartbeat;
    let contest = |judged: &'a Judged| {
        let candidates = Election::of(judged, &found.inventory).candidates;
        Contest { judged, candidates }
    };
    found.leases.iter().filter(wanted).map(contest).collect()
}

impl Records<'_> {
    /// The history of the Leases in `contests` and of those that `is_wanted` picks, if there are any.
    pub fn into_history(
        mut self,
        since: Option<Duration>,
        is_wanted: &dyn Fn(&LeaseRef, &LeaseSightings) -> bool,
    ) -> (Option<History>, Doubts) {
        self.add_objects();
        let doubts = self.add_logs(is_wanted);
        let Self {
            contests,
            mut sightings,
            now,
            ..
        } = self;
        let span = sightings.span();
        let found: BTreeSet<LeaseRef> = contests
            .iter()
            .map(|it| (&it.judged.lease.key).into())
            .collect();
        sightings.leases.retain(|key, seen| {
            found.contains(&key.lease)
                || (!seen.sightings.is_empty() && is_wanted(&key.lease, seen))
        });
        let history = span.filter(|_| !sightings.leases.is_empty()).map(|span| {
            let to = now.unwrap_or(span.to);
            // A dump's history goes back as far as its Leases' own times do.
            let recorded_from = sightings.recorded_from.filter(|_| contests.is_empty());
            let first_times = sightings
                .leases
                .values()
                .filter_map(LeaseSightings::first_time);
            let from = since
                .map(|since| to.plus(-(since.as_secs() as i64)))
                .or(recorded_from)
                .or(first_times.min())
                .unwrap_or(span.from);
            History::of(sightings, Period { from, to })
        });
        (history, doubts)
    }

    fn add_objects(&mut self) {
        for Contest { judged, candidates } in &self.contests {
            let seen = self.sightings.of((&judged.lease.key).into());
            from_cluster::add_lease(seen, judged);
            for candidate in candidates {
                from_cluster::add_candidate(seen, candidate);
            }
        }
        let observed = self.contests.iter().map(|it| it.judged.verdict.observed);
        let times = observed.chain(self.events.iter().map(|event| event.time));
        let Some(end) = self.now.or(times.max()) else {
            return;
        };
        let mut by_lease = BTreeMap::<&Key, Vec<&LeaseEvent>>::new();
        for event in &self.events {
            by_lease.entry(&event.lease).or_default().push(event);
        }
        for (key, events) in by_lease {
            from_cluster::add_events(self.sightings.of(key.into()), &events, end);
        }
    }

    fn add_logs(&mut self, is_wanted: &dyn Fn(&LeaseRef, &LeaseSightings) -> bool) -> Doubts {
        let mut doubts = Doubts::default();
        let mut logs = std::mem::take(&mut self.logs);
        assume_leases(&mut logs, &self.contests);
        let end = self.saved_at.or(self.sightings.span().map(|span| span.to));
        let collected = end.unwrap_or_else(|| jiff::Timestamp::now().into());
        for timeline in Timeline::merge(logs, Some(collected.civil())).leases {
            if timeline.lease.name.is_none() {
                let first = timeline.entries.first();
                doubts
                    .unnamed
                    .extend(first.map(|entry| (*entry.source).clone()));
                continue;
            }
            let seen = self.sightings.of(timeline.lease.clone());
            let undated = from_logs::add_timeline(seen, &timeline);
            let first = from_logs::first_time(&timeline);
            let mut times = timeline
                .entries
                .iter()
                .filter_map(|entry| entry.event.time.as_ref());
            // A table has every Event up to the time at which it was printed.
            if let Some(from) = first.filter(|_| times.all(|time| time.is_age())) {
                seen.watched.push(Period {
                    from,
                    to: collected,
                });
            }
            if is_wanted(&timeline.lease, seen) {
                doubts.undated += undated;
                let times = timeline
                    .entries
                    .iter()
                    .filter_map(|entry| entry.event.time.as_ref());
                for time in times.filter(|time| time.has_date()) {
                    if time.is_age() {
                        doubts.ages_from = Some(collected);
                    } else {
                        doubts.assumes_year |= !time.has_year();
                        doubts.assumes_zone |= time.zone().is_none();
                    }
                }
            }
            if let Some(time) = first {
                self.sightings.note_recorded(time);
            }
        }
        doubts
    }
}

/// Gives the lines of a Pod that competes for just one Lease to that Lease, if they name none.
pub fn assume_leases(logs: &mut [Log], contests: &[Contest]) {
    let mut by_pod_name = BTreeMap::<&str, Vec<(&str, &Key)>>::new();
    for Contest { judged, candidates } in contests {
        for Candidate { pod, .. } in candidates {
            let leases = by_pod_name.entry(&pod.key.name).or_default();
            leases.push((&pod.key.namespace, &judged.lease.key));
        }
    }
    for log in logs {
        let LogSource::Pod {
            namespace: Some(namespace),
            name,
            ..
        } = &log.source
        else {
            continue;
        };
        let mut leases = by_pod_name.get(name.as_str()).cloned().unwrap_or_default();
        leases.retain(|(own, _)| namespace.is_empty() || own == namespace);
        if let [(_, lease)] = leases[..] {
            assume_lease(log, lease);
        }
    }
}
