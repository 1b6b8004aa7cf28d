//! What the saved output of `watch -o json` shows of each Lease's leaders.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::history::fields::Object;
use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::sighting::{HistoryKey, LeaseSightings, Period, Seen, Sightings};
use crate::history::lease_ref::LeaseRef;
use crate::model::record::FENCE_PREFIX;
use crate::model::time::Time;

/// A list that comes this many seconds after the last event is the start of another run of `watch`.
const NEW_RUN: i64 = 5;

/// The names of events and states stay text, so that a later version's do not make a line unreadable.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedWatchLine {
    time: Time,
    event: String,
    context: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    state: Option<String>,
    holder_identity: Option<String>,
    previous_holder_identity: Option<String>,
    seconds_since_renewal: Option<i64>,
}

/// One cluster's part of a file.
#[derive(Default)]
struct WatchedCluster {
    periods: Vec<Period>,
    is_disconnected: bool,
    leases: BTreeSet<HistoryKey>,
}

impl SavedWatchLine {
    /// `None` for any other object, and the text of an event that has a wrong value.
    pub fn of(object: &Object) -> Option<Result<Self, String>> {
        let event = object.get("event")?;
        let has = |key: &&str| object.contains_key(*key);
        let is_about_lease = ["time", "namespace", "name", "state"].iter().all(has);
        let is_about_watch = has(&"time") && (event == "Disconnected" || event == "Reconnected");
        let text = |_| Value::from(object.clone()).to_string();
        (is_about_lease || is_about_watch).then(|| Self::deserialize(object).map_err(text))
    }
}

/// Reads the events of one file.
pub struct WatchReader<'a> {
    clusters: BTreeMap<Option<String>, WatchedCluster>,
    sightings: &'a mut Sightings,
}

impl<'a> WatchReader<'a> {
    pub fn new(sightings: &'a mut Sightings) -> Self {
        Self {
            clusters: BTreeMap::new(),
            sightings,
        }
    }

    pub fn add(&mut self, line: SavedWatchLine) {
        let cluster = self.clusters.entry(line.context.clone()).or_default();
        cluster.add(line, self.sightings);
    }

    pub fn finish(self) {
        let last_time = |cluster: &WatchedCluster| Some(cluster.periods.last()?.to);
        let end = self.clusters.values().filter_map(last_time).max();
        for mut cluster in self.clusters.into_values() {
            // A quiet cluster was watched for as long as the others.
            if let (Some(last), Some(end), false) =
                (cluster.periods.last_mut(), end, cluster.is_disconnected)
            {
                last.to = end;
            }
            let between = |pair: &[Period]| Period {
                from: pair[0].to,
                to: pair[1].from,
            };
            for key in cluster.leases {
                let seen = self.sightings.leases.entry(key).or_default();
                seen.watched.extend(&cluster.periods);
                seen.interruptions
                    .extend(cluster.periods.windows(2).map(between));
            }
        }
    }
}

impl WatchedCluster {
    fn add(&mut self, line: SavedWatchLine, sightings: &mut Sightings) {
        let time = line.time;
        sightings.note_recorded(time);
        let was_disconnected = self.is_disconnected;
        match line.event.as_str() {
            "Disconnected" => self.is_disconnected = true,
            "Reconnected" | "Listed" => self.is_disconnected = false,
            _ => {}
        }
        let is_new_run =
            |last: &Period| line.event == "Listed" && time.seconds_since(last.to) > NEW_RUN;
        match self.periods.last_mut() {
            Some(_) if was_disconnected && self.is_disconnected => {}
            Some(last) if !was_disconnected && !is_new_run(last) => last.to = last.to.max(time),
            _ => self.periods.push(Period {
                from: time,
                to: time,
            }),
        }
        if let (Some(namespace), Some(name)) = (&line.namespace, &line.name) {
            let key = HistoryKey {
                context: line.context.clone(),
                lease: LeaseRef::new(namespace, name),
            };
            add_event(sightings.leases.entry(key.clone()).or_default(), &line);
            self.leases.insert(key);
        }
    }
}

fn add_event(seen: &mut LeaseSightings, line: &SavedWatchLine) {
    let time = line.time;
    let actor = |identity: &Option<String>| {
        let real = identity
            .as_deref()
            .filter(|identity| !identity.starts_with(FENCE_PREFIX));
        real.map(Actor::with_identity)
    };
    let holder = actor(&line.holder_identity);
    let previous = actor(&line.previous_holder_identity).unwrap_or_default();
    let ending = |how| LeadershipEnd::new(how, time, EndReason::NotRecorded);
    match (line.event.as_str(), holder) {
        ("Deleted", holder) => seen.add_ending(&holder.unwrap_or(previous), ending(Ended::Deleted)),
        ("Released", _) => seen.add_ending(&previous, ending(Ended::Released)),
        ("Fenced", _) => seen.add_ending(&previous, ending(Ended::Fenced)),
        ("Acquired" | "Created", Some(holder)) => seen.add(time, &holder, Seen::Acquired),
        (_, Some(holder)) => {
            let renewed = time.plus(-line.seconds_since_renewal.unwrap_or(0).max(0));
            seen.add(renewed, &holder, Seen::Holding);
            if line.state.as_deref() == Some("Stale") {
                seen.watched.push(Period {
                    from: renewed,
                    to: time,
                });
                seen.add_ending(
                    &holder,
                    LeadershipEnd::new(Ended::Lost, renewed, EndReason::Silent),
                );
            }
        }
        (_, None) => {}
    }
}
