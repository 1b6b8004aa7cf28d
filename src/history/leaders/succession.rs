//! Folds one Lease's sightings into its leaders.

use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::sighting::{Seen, Sighting};
use crate::model::time::Time;

/// Two inputs give one moment within this many seconds of each other.
const SAME_MOMENT: i64 = 2;
/// `acquireTime` is taken before the request, and the log line is written after it.
const SLOW_ACQUISITION: i64 = 10;
/// A leader may log its loss this long after it was displaced, and a release is recorded after its fence.
const LATEST_ACCOUNT: i64 = 600;
/// The Lease itself overrules what is logged up to this long after it was read, as a Node's clock may be ahead.
const CLOCK_DIFFERENCE: i64 = 60;
/// How far back to look for the leader that an ending belongs to.
const RECENT_LEADERS: usize = 64;

#[derive(Clone, Debug)]
pub struct Leader {
    pub who: Actor,
    pub from: Time,
    /// It was already leading at `from`, which is only when it was first seen.
    pub began_earlier: bool,
    /// The last time that it is known to have led.
    pub last_seen: Time,
    /// Its last renewal, if it was last seen in the Lease itself. A Lease names a dead holder until it expires.
    pub renewed: Option<Time>,
    /// `None` for the present leader.
    pub ending: Option<LeadershipEnd>,
}

impl Leader {
    /// Whether `later` releases it after its Lease was deleted, so that it must have created that again.
    fn held_a_new_lease(&self, later: &LeadershipEnd) -> bool {
        let was_deleted_before = |own: &LeadershipEnd| {
            own.how == Ended::Deleted && later.at.seconds_since(own.at) > SAME_MOMENT
        };
        matches!(later.reason, EndReason::Release { .. })
            && self.ending.as_ref().is_some_and(was_deleted_before)
    }
}

/// Oldest first.
pub fn leaders(mut sightings: Vec<Sighting>) -> Vec<Leader> {
    sightings.sort_by_key(|sighting| match sighting.seen {
        Seen::Present(_) => sighting.at.plus(CLOCK_DIFFERENCE),
        _ => sighting.at,
    });
    let mut succession = LeaderList::default();
    for Sighting { at, who, seen } in sightings {
        match seen {
            Seen::Acquired => succession.acquired(who, at),
            Seen::Holding => succession.holding(who, at, false),
            Seen::Present(renewed) => succession.present(who, at, renewed),
            Seen::Named => succession.named(who, at),
            Seen::Ended(ending) => succession.ended(who, ending),
            Seen::Exited(ending) => succession.exited(&who, ending),
        }
    }
    let mut leaders = succession.leaders;
    // A paused leader logs its loss when it wakes, long after the next one began.
    for index in 1..leaders.len() {
        let next = leaders[index].from;
        let leader = &mut leaders[index - 1];
        let ending = leader
            .ending
            .get_or_insert(LeadershipEnd::before(Ended::Unknown, next));
        ending.at = ending.at.min(next).max(leader.from);
    }
    leaders
}

#[derive(Default)]
struct LeaderList {
    leaders: Vec<Leader>,
}

impl LeaderList {
    fn acquired(&mut self, who: Actor, at: Time) {
        if let Some(last) = self.leaders.last_mut() {
            let since_start = at.seconds_since(last.from);
            let is_open = last.ending.is_none();
            let same_identity = who.identity.is_some() && who.identity == last.who.identity;
            let is_same = match last.who.is(&who) {
                // A process with a fixed identity takes its own Lease again when it restarts.
                Some(true) => {
                    since_start <= SAME_MOMENT
                        || (is_open && (same_identity || since_start <= SLOW_ACQUISITION))
                }
                Some(false) => false,
                None => since_start <= SAME_MOMENT,
            };
            if is_same {
                last.began_earlier &= since_start > SLOW_ACQUISITION;
                last.last_seen = last.last_seen.max(at);
                return last.who.learn(&who);
            }
        }
        self.begin(who, at, false);
    }

    /// A Lease goes on naming a leader that has lost it, until it expires.
    fn present(&mut self, who: Actor, at: Time, renewed: Time) {
        let has_lost = |last: &&mut Leader| {
            let is_loss = |end: &LeadershipEnd| end.how == Ended::Lost && end.at > renewed;
            last.who.is(&who) == Some(true) && last.ending.as_ref().is_some_and(is_loss)
        };
        match self.leaders.last_mut().filter(has_lost) {
            Some(last) => last.who.learn(&who),
            None => self.holding(who, at, true),
        }
        if let Some(last) = self.leaders.last_mut() {
            last.renewed = Some(renewed);
        }
    }

    fn holding(&mut self, who: Actor, at: Time, is_present: bool) {
        let last = self.leaders.last_mut();
        let Some(last) = last.filter(|last| last.who.is(&who).unwrap_or(last.ending.is_none()))
        else {
            return self.begin(who, at, true);
        };
        let since_end = last
            .ending
            .as_ref()
            .map(|ending| at.seconds_since(ending.at));
        match since_end {
            Some(seconds) if is_present || seconds > SAME_MOMENT => self.begin(who, at, true),
            _ => {
                last.last_seen = last.last_seen.max(at);
                last.renewed = None;
                last.who.learn(&who);
            }
        }
    }

    fn named(&mut self, who: Actor, at: Time) {
        // A standby may be slow to see a change, so the leader before the last is no news either.
        let mut recent = self.leaders.iter_mut().rev().take(2);
        match recent.find(|leader| leader.who.is(&who) != Some(false)) {
            Some(leader) if leader.who.is(&who) == Some(true) => leader.who.learn(&who),
            Some(_) => {}
            None => self.begin(who, at, true),
        }
    }

    fn ended(&mut self, who: Actor, ending: LeadershipEnd) {
        let is_recent = |leader: &Leader| {
            let ended = leader.ending.as_ref();
            ended.is_none_or(|known| ending.at.seconds_since(known.at) <= LATEST_ACCOUNT)
                || ending.how == Ended::Released
                || matches!(ending.reason, EndReason::Release { .. })
        };
        let same = self.latest(|leader| leader.who.is(&who) == Some(true));
        // Whoever began in the same moment is the successor.
        let unknown = self.latest(|leader| leader.from <= ending.at);
        let unknown = unknown.filter(|&index| self.leaders[index].who.is(&who).is_none());
        match same
            .into_iter()
            .chain(unknown)
            .find(|&index| is_recent(&self.leaders[index]))
        {
            Some(index) if self.leaders[index].held_a_new_lease(&ending) => {
                self.insert_ended(who, ending)
            }
            Some(index) => {
                self.leaders[index].who.learn(&who);
                self.end(index, ending);
            }
            None if who == Actor::default() => {}
            None => self.insert_ended(who, ending),
        }
    }

    fn exited(&mut self, who: &Actor, ending: LeadershipEnd) {
        let is_its_exit = |leader: &Leader| {
            let known = leader.ending.as_ref();
            let is_near =
                known.is_none_or(|known| ending.at.seconds_since(known.at) <= SLOW_ACQUISITION);
            leader.who.is(who) == Some(true) && is_near
        };
        if let Some(index) = self.latest(is_its_exit) {
            self.end(index, ending);
        }
    }

    fn latest(&self, is_meant: impl Fn(&Leader) -> bool) -> Option<usize> {
        let mut recent = (0..self.leaders.len()).rev().take(RECENT_LEADERS);
        recent.find(|&index| is_meant(&self.leaders[index]))
    }

    fn end(&mut self, index: usize, ending: LeadershipEnd) {
        match &mut self.leaders[index].ending {
            Some(known) => known.add(ending),
            open => *open = Some(ending),
        }
    }

    fn begin(&mut self, who: Actor, from: Time, began_earlier: bool) {
        if let Some(last) = self.leaders.last_mut() {
            last.ending
                .get_or_insert(LeadershipEnd::before(Ended::Unknown, from));
        }
        self.leaders.push(Leader {
            who,
            from,
            began_earlier,
            last_seen: from,
            renewed: None,
            ending: None,
        });
    }

    /// A leader of which only the end is known. If another has just begun, that one is its successor.
    fn insert_ended(&mut self, who: Actor, ending: LeadershipEnd) {
        let successor = self.leaders.pop_if(|last| {
            last.ending.is_none()
                && !last.began_earlier
                && ending.at.seconds_since(last.from) <= LATEST_ACCOUNT
        });
        let from = successor
            .as_ref()
            .map_or(ending.at, |next| next.from.min(ending.at));
        self.begin(who, from, true);
        self.end(self.leaders.len() - 1, ending);
        self.leaders.extend(successor);
    }
}
