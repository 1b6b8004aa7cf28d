//! What the saved output of `watch -o json` shows of each Lease's leaders.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde_json::Value;

use crate::history::exports;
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
struct SavedWatchLine {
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

/// Gives the number of lines that begin as JSON and are no event.
pub fn read(input: impl Read, sightings: &mut Sightings) -> io::Result<usize> {
    let mut clusters = BTreeMap::<Option<String>, WatchedCluster>::new();
    let mut unreadable = 0;
    let mut add = |line: serde_json::Result<SavedWatchLine>| match line {
        Ok(line) => clusters
            .entry(line.context.clone())
            .or_default()
            .add(line, sightings),
        Err(_) => unreadable += 1,
    };
    let rest = exports::read(input, &|_| false, &mut |entry| {
        add(serde_json::from_value(Value::Object(entry)))
    })?;
    for line in BufReader::new(rest).split(b'\n') {
        let line = line?;
        // `kubectl logs` may put a prefix before the exporter's events, and mixes its warnings in.
        if let Some(start) = memchr::memmem::find(&line, b"{\"") {
            let events = serde_json::Deserializer::from_slice(&line[start..]);
            events.into_iter().for_each(&mut add);
        }
    }
    let end = clusters
        .values()
        .filter_map(|cluster| Some(cluster.periods.last()?.to))
        .max();
    for mut cluster in clusters.into_values() {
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
            let seen = sightings.leases.entry(key).or_default();
            seen.watched.extend(&cluster.periods);
            seen.interruptions
                .extend(cluster.periods.windows(2).map(between));
        }
    }
    Ok(unreadable)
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
