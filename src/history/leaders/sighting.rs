//! What the inputs show of each Lease's holders.

use std::collections::BTreeMap;

use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::LeadershipEnd;
use crate::history::lease_ref::LeaseRef;
use crate::model::time::Time;

#[derive(Clone, Debug)]
pub struct Sighting {
    pub at: Time,
    /// With nothing in it, whoever led at that time.
    pub who: Actor,
    pub seen: Seen,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Acquired,
    /// It renewed the Lease then.
    Holding,
    /// Another program saw its name on the Lease, which does not show that it was alive.
    Named,
    /// It held the Lease when that was read, and had last renewed it at this time.
    Present(Time),
    Ended(LeadershipEnd),
    /// A container's exit. It ends a leadership that is known of, and does not show that there was one.
    Exited(LeadershipEnd),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    pub from: Time,
    pub to: Time,
}

/// Saved watches of several clusters may have Leases of one name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryKey {
    pub context: Option<String>,
    pub lease: LeaseRef,
}

#[derive(Debug, Default)]
pub struct LeaseSightings {
    pub sightings: Vec<Sighting>,
    /// When some input would have shown every change of holder.
    pub watched: Vec<Period>,
    /// When a watch was disconnected or stopped, and then went on.
    pub interruptions: Vec<Period>,
    /// When the candidates' requests kept failing, by their logs, oldest first.
    pub outages: Vec<Period>,
    /// The Pods that compete for the Lease now.
    pub candidates: Vec<Actor>,
    /// Those whose Node is not Ready, each with that Node.
    pub on_lost_nodes: Vec<(Actor, String)>,
    pub created: Option<Time>,
    /// The lease duration, in seconds.
    pub duration: Option<i64>,
}

#[derive(Debug, Default)]
pub struct Sightings {
    pub leases: BTreeMap<HistoryKey, LeaseSightings>,
    /// The first time in any log, audit log or saved watch. What they say of `acquireTime` may be far older.
    pub recorded_from: Option<Time>,
}

impl Sightings {
    pub fn of(&mut self, lease: LeaseRef) -> &mut LeaseSightings {
        let key = HistoryKey {
            context: None,
            lease,
        };
        self.leases.entry(key).or_default()
    }

    pub fn note_recorded(&mut self, time: Time) {
        self.recorded_from = Some(self.recorded_from.map_or(time, |from| from.min(time)));
    }

    /// From the first to the last time that anything is known of.
    pub fn span(&self) -> Option<Period> {
        let times = self.leases.values().flat_map(|lease| {
            let watched = lease
                .watched
                .iter()
                .flat_map(|period| [period.from, period.to]);
            lease
                .sightings
                .iter()
                .map(|sighting| sighting.at)
                .chain(watched)
        });
        Some(Period {
            from: times.clone().min()?,
            to: times.max()?,
        })
    }
}

impl LeaseSightings {
    /// When it is first known to have had a leader, or to have been watched.
    pub fn first_time(&self) -> Option<Time> {
        let of_leaders = self.sightings.iter().filter(|sighting| {
            sighting.who != Actor::default() && !matches!(sighting.seen, Seen::Exited(_))
        });
        let times = of_leaders.map(|sighting| sighting.at);
        times
            .chain(self.watched.iter().map(|period| period.from))
            .min()
    }

    pub fn add(&mut self, at: Time, who: &Actor, seen: Seen) {
        let who = who.clone();
        self.sightings.push(Sighting { at, who, seen });
    }

    pub fn add_ending(&mut self, who: &Actor, ending: LeadershipEnd) {
        self.add(ending.at, who, Seen::Ended(ending));
    }
}

impl Period {
    /// From the first to the last of `periods`.
    pub fn around(periods: &[Self]) -> Option<Self> {
        Some(Self {
            from: periods.iter().map(|period| period.from).min()?,
            to: periods.iter().map(|period| period.to).max()?,
        })
    }
}

/// The parts of `period` outside `known` that last for `shortest` seconds or more.
pub fn uncovered(period: Period, mut known: Vec<Period>, shortest: i64) -> Vec<Period> {
    known.sort();
    known.push(Period {
        from: period.to,
        to: period.to,
    });
    let mut gaps = Vec::new();
    let mut from = period.from;
    for next in known {
        let to = next.from.min(period.to);
        if to.seconds_since(from) >= shortest {
            gaps.push(Period { from, to });
        }
        from = from.max(next.to);
    }
    gaps
}
