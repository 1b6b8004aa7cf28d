//! The leaders of each Lease within a period, and the parts of that period about which nothing is known.

use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::incidents::{self, Incident};
use crate::history::leaders::sighting::{HistoryKey, LeaseSightings, Period, Sightings, uncovered};
use crate::history::leaders::succession::{self, Leader};
use crate::model::time::Time;

/// A shorter gap between two leaders is the handover itself.
const SHORTEST_UNSEEN: i64 = 60;

#[derive(Debug)]
pub struct History {
    pub period: Period,
    pub leases: Vec<LeaseHistory>,
    pub incidents: Vec<Incident>,
}

#[derive(Debug)]
pub struct LeaseHistory {
    pub key: HistoryKey,
    pub leaders: Vec<Leader>,
    /// Others may have led during these.
    pub unseen: Vec<Period>,
    /// When the candidates' requests kept failing, oldest first.
    pub outages: Vec<Period>,
    /// How long the present leader is known to have led.
    pub present_until: Time,
    /// When the Lease was created, if that is within the period and no leader is known from before.
    pub created: Option<Time>,
}

impl History {
    pub fn of(sightings: Sightings, period: Period) -> Self {
        let leases = sightings.leases.into_iter();
        let leases: Vec<_> = leases
            .map(|(key, seen)| LeaseHistory::of(key, seen, period))
            .collect();
        Self {
            incidents: incidents::find(&leases, period),
            leases,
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
        for (who, node) in &seen.on_lost_nodes {
            end_with_node(&mut leaders, who, node, seen.duration.unwrap_or(0));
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
        let mut uninterrupted = uncovered(period, seen.interruptions, 0);
        uninterrupted.extend(&seen.watched);
        let interruptions = uncovered(period, uninterrupted, 1);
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
        // After an interruption a watch went on, and would have shown a change of leader.
        let last_seen = leaders.last().map(|leader| leader.last_seen);
        let mut starts = unseen.iter().map(|unseen| unseen.from);
        let present_until = starts
            .find(|from| Some(*from) >= last_seen)
            .unwrap_or(period.to);
        // These count however short they are, and even if one leader is seen on both sides.
        unseen.extend(interruptions);
        unseen.sort();
        Self {
            key,
            unseen,
            outages: seen.outages,
            present_until,
            leaders,
            created,
        }
    }

    /// Whether some of the time between `from` and `to` was not seen.
    pub fn has_unseen(&self, from: Time, to: Time) -> bool {
        let next = self.unseen.partition_point(|unseen| unseen.to <= from);
        self.unseen.get(next).is_some_and(|unseen| unseen.from < to)
    }

    /// The seconds with no leader after this one, where both ends of that are known.
    pub fn gap_after(&self, index: usize) -> Option<i64> {
        let (ending, next) = (
            self.leaders[index].ending.as_ref()?,
            self.leaders.get(index + 1)?,
        );
        let is_unseen = self.has_unseen(ending.at, next.from);
        let is_known = !ending.was_earlier && !next.began_earlier && !is_unseen;
        is_known.then(|| next.from.seconds_since(ending.at))
    }
}

/// A leader on a lost Node leaves no log and no exit. Its successor waited one duration from its last renewal.
fn end_with_node(leaders: &mut [Leader], who: &Actor, node: &str, duration: i64) {
    let Some(leader) = leaders
        .iter_mut()
        .rfind(|leader| leader.who.is(who) == Some(true))
    else {
        return;
    };
    let at = match &leader.ending {
        Some(known) if matches!(known.reason, EndReason::Silent) => known.at,
        Some(known) if known.was_earlier && known.how == Ended::Unknown => {
            known.at.plus(-duration).max(leader.last_seen)
        }
        _ => return,
    };
    leader.ending = Some(LeadershipEnd::new(
        Ended::Lost,
        at,
        EndReason::NodeLost(node.to_owned()),
    ));
}
