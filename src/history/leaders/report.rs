//! The leaders of each Lease within a period, and the parts of that period about which nothing is known.

use crate::history::leaders::sighting::{HistoryKey, LeaseSightings, Period, Sightings};
use crate::history::leaders::succession::{self, Leader};
use crate::model::time::Time;

/// A shorter gap between two leaders is the handover itself.
const SHORTEST_UNSEEN: i64 = 60;

#[derive(Debug)]
pub struct History {
    pub period: Period,
    pub leases: Vec<LeaseHistory>,
}

#[derive(Debug)]
pub struct LeaseHistory {
    pub key: HistoryKey,
    pub leaders: Vec<Leader>,
    /// Others may have led during these.
    pub unseen: Vec<Period>,
    /// Those of `unseen` after which a watch went on, and would have shown a change.
    interruptions: Vec<Period>,
    /// When the Lease was created, if that is within the period and no leader is known from before.
    pub created: Option<Time>,
}

impl History {
    pub fn of(sightings: Sightings, period: Period) -> Self {
        let leases = sightings.leases.into_iter();
        Self {
            leases: leases
                .map(|(key, seen)| LeaseHistory::of(key, seen, period))
                .collect(),
            period,
        }
    }
}

impl LeaseHistory {
    fn of(key: HistoryKey, seen: LeaseSightings, period: Period) -> Self {
        let mut leaders = succession::leaders(seen.sightings);
        // The last leader from before the period stays even if it has ended, to show since when nobody led.
        let begun = leaders.iter().rposition(|leader| leader.from < period.from);
        leaders.drain(..begun.unwrap_or(0));
        for leader in &mut leaders {
            leader.who.find_pod(&seen.candidates);
        }
        // `acquireTime` is taken just before the Lease is created.
        let is_first = |created: &Time| {
            leaders
                .iter()
                .all(|leader| leader.from >= created.plus(-SHORTEST_UNSEEN))
        };
        let created = seen
            .created
            .filter(|created| *created > period.from)
            .filter(is_first);
        // A log shows a loss, so with nothing but logs the last leader led until their end.
        let has_only_logs = seen.watched.is_empty();
        let mut interruptions = Vec::new();
        for interruption in seen.interruptions {
            let from = interruption.from.max(period.from);
            interruptions.extend(uncovered(
                Period {
                    from,
                    ..interruption
                },
                seen.watched.clone(),
                1,
            ));
        }
        let mut known = seen.watched;
        known.extend(&interruptions);
        known.extend(leaders.iter().map(|leader| Period {
            from: leader.from,
            to: match &leader.ending {
                None if has_only_logs => period.to,
                None => leader.last_seen,
                Some(ending) if ending.was_earlier => leader.last_seen,
                Some(ending) => ending.at,
            },
        }));
        let from = created.unwrap_or(period.from);
        let mut unseen = uncovered(Period { from, ..period }, known, SHORTEST_UNSEEN);
        // These count however short they are, and even if one leader is seen on both sides.
        unseen.extend(&interruptions);
        unseen.sort();
        unseen.dedup();
        Self {
            key,
            unseen,
            interruptions,
            leaders,
            created,
        }
    }

    /// How long the present leader is known to have led. `end` is the end of the period.
    pub fn present_until(&self, end: Time) -> Time {
        let last_seen = self.leaders.last().map(|leader| leader.last_seen);
        let lasting = self
            .unseen
            .iter()
            .filter(|it| !self.interruptions.contains(it));
        let mut starts = lasting.map(|unseen| unseen.from);
        starts.find(|from| Some(*from) >= last_seen).unwrap_or(end)
    }

    /// The seconds with no leader after this one, where both ends of that are known.
    pub fn gap_after(&self, index: usize) -> Option<i64> {
        let (ending, next) = (
            self.leaders[index].ending.as_ref()?,
            self.leaders.get(index + 1)?,
        );
        let is_unseen = self
            .unseen
            .iter()
            .any(|unseen| unseen.from < next.from && unseen.to > ending.at);
        let is_known = !ending.was_earlier && !next.began_earlier && !is_unseen;
        is_known.then(|| next.from.seconds_since(ending.at))
    }
}

/// The parts of `period` outside `known` that last for `shortest` seconds or more.
fn uncovered(period: Period, mut known: Vec<Period>, shortest: i64) -> Vec<Period> {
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
