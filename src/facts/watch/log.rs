//! The facts that a watch gives: late renewals, and changes of leader.

use std::collections::HashMap;

use crate::cluster::client::Cluster;
use crate::cluster::observer::Observer;
use crate::facts::case::{early_takeover, follows_release};
use crate::facts::store::{Facts, Observed, WhileWatched};
use crate::model::gap::Gap;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::time::Seconds;
use crate::model::tracker::Tracked;
use crate::model::tracker::events::{WatchEvent, WatchEventKind};
use crate::model::verdict::State;
use crate::output::phrases::count;

/// What an observer's events say that its tracker does not keep.
pub struct WatchLog {
    since: Seconds,
    seen: HashMap<Key, WhileWatched>,
}

impl WatchLog {
    pub fn new(observer: &Observer) -> Self {
        Self {
            since: observer.now(),
            seen: HashMap::new(),
        }
    }

    pub fn note(&mut self, events: &[WatchEvent]) {
        for event in events {
            if let (WatchEventKind::Acquired, Some(judged)) = (event.kind, &event.subject)
                && !follows_release(&judged.lease)
            {
                let seen = self.seen.entry(judged.lease.key.clone()).or_default();
                seen.handovers += 1;
                seen.early_takeover = early_takeover(event).or(seen.early_takeover.take());
            }
        }
    }

    /// The Leases as they are now, with what was seen since this log began.
    pub fn facts(&self, observer: &Observer, cluster: &Cluster) -> Facts {
        let now = observer.now();
        let server_now = cluster.clock.now();
        let observe = |tracked: &Tracked| {
            let mut observed = Observed::from(observer.tracker.view(tracked, now));
            let mut watched = self.seen.get(observed.key()).cloned().unwrap_or_default();
            let usual = tracked.usual_gap();
            watched.interval = usual;
            for (end, gap) in tracked.gaps().filter(|(end, _)| *end >= self.since) {
                watched.longest_gap = Some(gap.max(watched.longest_gap.unwrap_or(0.0)));
                if usual.is_some_and(|usual| Tracked::is_delay(gap, usual)) {
                    watched.delays.push(server_now.plus((end - now) as i64));
                }
            }
            observed.watched = watched;
            observed
        };
        let mut facts = Facts {
            leases: observer.tracker.leases().map(observe).collect(),
            watched_for: now - self.since,
            ..Facts::default()
        };
        let is_unknown = |it: &&Observed| it.judged.verdict.state == State::Unknown;
        let unknown = facts.leases.iter().filter(is_unknown).count();
        if unknown > 0 {
            let leases = count(unknown, "Lease");
            let sentence =
                format!("the watch was interrupted, so the state of {leases} is not known");
            facts.note_missing(Need::States, Gap::Partial(sentence));
        }
        facts
    }
}
