//! Merges logs into one timeline for each Lease.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::cause::explanation::{Explanation, LeaseLines, TroubleOutcome};
use crate::history::cause::kind::Cause;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::event::LogEventKind;
use crate::history::log::source::LogSource;
use crate::history::log::time::LogTime;
use crate::history::timeline::entry::{BackgroundEntry, MOMENT, TimelineEntry};
use crate::history::timeline::incidents::{Incident, find_incidents};
use crate::history::timeline::repeats::once_each;
use crate::history::timeline::stalls::{Stall, find_stalls};
use crate::model::record::Key;

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug)]
pub struct Timeline {
    pub leases: Vec<LeaseTimeline>,
    pub stalls: Vec<Stall>,
    pub incidents: Vec<Incident>,
    /// The datastore's own lines, oldest first.
    pub datastore: Vec<BackgroundEntry>,
    /// A client's waits for its rate limiter, for requests that name no Lease.
    pub throttling: Vec<BackgroundEntry>,
}

#[derive(Debug)]
pub struct LeaseTimeline {
    pub lease: LeaseRef,
    pub entries: Vec<TimelineEntry>,
    pub losses: Vec<Explanation>,
    /// The last trouble, if no loss followed it.
    pub trouble: Option<Explanation>,
}

impl Timeline {
    /// `collected` is about when the logs were saved, for those that give no year, or only ages.
    pub fn merge(mut logs: Vec<Log>, collected: Option<DateTime>) -> Self {
        if let Some(collected) = collected {
            let times = logs.iter_mut().flat_map(Log::times_mut);
            times.for_each(|time| time.settle_age(collected));
        }
        settle_years(&mut logs, collected);
        // The unnamed Leases of two programs are not known to be the same one.
        let mut by_lease = BTreeMap::<(LeaseRef, Option<Rc<LogSource>>), Vec<TimelineEntry>>::new();
        let mut background = Vec::new();
        for log in logs {
            let source = Rc::new(log.source);
            let first = log.events.iter().find_map(|(_, event)| event.time.as_ref());
            let mut at = first.map_or(DateTime::MAX, |time| time.at);
            for (lease, event) in log.events {
                at = event.time.as_ref().map_or(at, |time| place(time, at));
                let owner = lease.name.is_none().then(|| source.clone());
                by_lease
                    .entry((lease, owner))
                    .or_default()
                    .push(TimelineEntry {
                        event,
                        source: source.clone(),
                        at,
                        stalled_with_others: false,
                    });
            }
            background.extend(log.background.into_iter().map(|line| BackgroundEntry {
                at: line.time.as_ref().map_or(DateTime::MAX, |time| time.at),
                source: source.clone(),
                line,
            }));
        }
        background.sort_by_key(|entry| entry.at);
        let mut leases: Vec<_> = by_lease
            .into_iter()
            .map(|((lease, _), entries)| (lease, once_each(entries)))
            .collect();
        let stalls = find_stalls(&mut leases);
        let mut leases: Vec<_> = leases
            .into_iter()
            .map(|(lease, entries)| LeaseTimeline::new(lease, entries, &background))
            .collect();
        let mut losses = Vec::new();
        for LeaseTimeline {
            lease, losses: own, ..
        } in &mut leases
        {
            losses.extend(own.iter_mut().map(|loss| (&*lease, loss)));
        }
        let incidents = find_incidents(losses);
        let (datastore, mut throttling): (Vec<_>, Vec<_>) = background
            .into_iter()
            .partition(|entry| entry.line.is_from_datastore());
        // Most programs are throttled when they start, so that is news only where nothing else went wrong.
        let has_cause = leases.iter().any(|lease| lease.explanation().is_some());
        throttling.retain(|_| !has_cause);
        Self {
            leases,
            stalls,
            incidents,
            datastore,
            throttling,
        }
    }

    /// Keeps what may be about a Lease in `namespace`.
    pub fn narrow_to(&mut self, namespace: &str) {
        let has_one = |leases: &[LeaseRef]| leases.iter().any(|lease| lease.may_be_in(namespace));
        self.leases.retain(|own| own.lease.may_be_in(namespace));
        self.stalls.retain(|stall| has_one(&stall.leases));
        self.incidents.retain(|incident| has_one(&incident.leases));
    }
}

impl LeaseTimeline {
    fn new(lease: LeaseRef, entries: Vec<TimelineEntry>, background: &[BackgroundEntry]) -> Self {
        let lines = LeaseLines {
            lease: &lease,
            entries: &entries,
            background,
        };
        let (losses, trouble) = lines.explain();
        Self {
            lease,
            entries,
            losses,
            trouble,
        }
    }

    /// The last loss or, if the Lease was never lost, its last trouble.
    pub fn explanation(&self) -> Option<&Explanation> {
        self.losses.last().or(self.trouble.as_ref())
    }

    /// A failure that began after the last loss, has another cause, and is not known to have ended.
    pub fn trouble_since_loss(&self) -> Option<&Explanation> {
        let (loss, trouble) = (self.losses.last()?, self.trouble.as_ref()?);
        let is_news = trouble.outcome == TroubleOutcome::Open
            && trouble.cause.kind() != loss.cause.kind()
            && !trouble.cause.is_vague()
            && !trouble.cause.is_wait()
            && trouble.cause != Cause::Conflict;
        is_news.then_some(trouble)
    }

    pub fn slow_requests(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.event.kind == LogEventKind::SlowRequest)
            .count()
    }

    pub fn slowest(&self) -> Option<SignedDuration> {
        self.entries
            .iter()
            .filter_map(|entry| Some(entry.event.trace.as_ref()?.took))
            .max()
    }
}

/// Gives `key` the events of a candidate's log that may be about it, where the log names no other election.
pub fn assume_lease(log: &mut Log, key: &Key) {
    let is_other = |lease: &LeaseRef| !lease.may_be(key) && !lease.is_heartbeat();
    let names_another = log.events.iter().any(|(lease, _)| is_other(lease));
    for (lease, _) in &mut log.events {
        if lease.may_be(key) && (lease.name.is_some() || !names_another) {
            *lease = key.into();
        }
    }
}

/// Why `key` has no working leader, by its candidates' logs: a failure that goes on, or else the last loss.
///
/// Trouble that a candidate overcame gives `None`.
pub fn present_cause(key: &Key, logs: impl IntoIterator<Item = Log>) -> Option<Explanation> {
    let mut logs: Vec<Log> = logs.into_iter().collect();
    logs.iter_mut().for_each(|log| assume_lease(log, key));
    let timeline = Timeline::merge(logs, None);
    let lease = LeaseRef::from(key);
    let own = timeline.leases.iter().find(|own| own.lease == lease)?;
    let found = own.trouble_since_loss().or(own.explanation())?;
    (found.outcome != TroubleOutcome::Overcome).then(|| found.clone())
}

/// A time in whole seconds must not jump ahead of the finer one just before it in the same log.
fn place(time: &LogTime, previous: DateTime) -> DateTime {
    let same_second = (SignedDuration::ZERO..MOMENT).contains(&previous.duration_since(time.at));
    if !time.has_fraction && same_second {
        previous
    } else {
        time.at
    }
}

/// klog and syslog give no year. Logs are collected together, so their ends are taken to be within half a
/// year of each other; from its end each runs backwards, with some slack for excerpts pasted out of order.
fn settle_years(logs: &mut [Log], collected: Option<DateTime>) {
    let times = || {
        logs.iter().flat_map(|log| {
            let background = log.background.iter().map(|line| &line.time);
            background
                .chain(log.events.iter().map(|(_, event)| &event.time))
                .flatten()
        })
    };
    let half_a_year_after = |end: DateTime| end.saturating_add(DAY * 183);
    let dated = times()
        .filter(|time| time.has_year())
        .map(|time| time.at)
        .max();
    let limit = dated
        .map(half_a_year_after)
        .or(collected.map(|collected| collected.saturating_add(DAY * 31)))
        .or_else(|| times().next_back().map(|time| half_a_year_after(time.at)));
    let Some(limit) = limit else {
        return;
    };
    for log in logs {
        let (requests, others): (Vec<_>, Vec<_>) = log
            .events
            .iter_mut()
            .map(|(_, event)| event)
            .partition(|event| event.kind == LogEventKind::SlowRequest);
        for events in [requests, others] {
            settle_backwards(events.into_iter().map(|event| &mut event.time), limit);
        }
        settle_backwards(log.background.iter_mut().map(|line| &mut line.time), limit);
    }
}

fn settle_backwards<'a>(
    times: impl DoubleEndedIterator<Item = &'a mut Option<LogTime>>,
    mut limit: DateTime,
) {
    for time in times.rev().flatten() {
        time.settle_before(limit);
        limit = time.at.saturating_add(DAY * 31);
    }
}
