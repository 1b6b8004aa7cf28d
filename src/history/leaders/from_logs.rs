//! What a Lease's timeline shows of its leaders.

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::history::cause::errors::request_timeout;
use crate::history::cause::explanation::Explanation;
use crate::history::cause::kind::Cause;
use crate::history::cause::symptoms::{LONGEST_DEADLINE, LONGEST_RETRY, own_cause};
use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::sighting::{LeaseSightings, Period, Seen};
use crate::history::log::event::LogEventKind;
use crate::history::log::source::LogSource;
use crate::history::log::time::LogTime;
use crate::history::timeline::LeaseTimeline;
use crate::model::record::FENCE_PREFIX;
use crate::model::time::Time;

/// Gives the number of acquisitions and losses that were left out because their lines have no date.
pub fn add_timeline(seen: &mut LeaseSightings, timeline: &LeaseTimeline) -> usize {
    let mut undated = 0;
    for entry in &timeline.entries {
        let event = &entry.event;
        let Some(at) = dated(&event.time, entry.at) else {
            undated += usize::from(event.kind == LogEventKind::Acquired);
            continue;
        };
        let author = || author(&entry.source, &seen.candidates);
        let ending = |how, reason| Seen::Ended(LeadershipEnd::new(how, at, reason));
        let (who, what) = match (event.kind, event.holder.as_deref()) {
            (LogEventKind::Acquired, holder) => {
                let identity = holder.map(str::to_owned);
                (
                    Actor {
                        identity,
                        ..author()
                    },
                    Seen::Acquired,
                )
            }
            (LogEventKind::Stopped, Some(holder)) => (
                Actor::with_identity(holder),
                ending(Ended::Unknown, EndReason::NotRecorded),
            ),
            (LogEventKind::Released, _) => (author(), ending(Ended::Released, EndReason::GaveUp)),
            (LogEventKind::Waiting | LogEventKind::NewLeader, Some(holder))
                if holder.starts_with(FENCE_PREFIX) =>
            {
                (
                    Actor::default(),
                    ending(Ended::Fenced, EndReason::NotRecorded),
                )
            }
            (LogEventKind::Waiting | LogEventKind::NewLeader, Some(holder)) => {
                (Actor::with_identity(holder), Seen::Named)
            }
            _ => continue,
        };
        seen.add(at, &who, what);
    }
    for loss in &timeline.losses {
        match dated(&loss.until, loss.at) {
            Some(at) => {
                let who = author(&loss.source, &seen.candidates);
                seen.add_ending(&who, ending_of(loss, at));
            }
            None => undated += 1,
        }
    }
    seen.outages = outages(timeline);
    undated
}

/// Each run of failed requests, from when the first was sent until the last had failed.
fn outages(timeline: &LeaseTimeline) -> Vec<Period> {
    let mut outages: Vec<Period> = Vec::new();
    let mut is_unbroken = false;
    for entry in &timeline.entries {
        let event = &entry.event;
        is_unbroken &= event.kind != LogEventKind::Acquired;
        // A conflict is an answer, so the control plane was working.
        let cause = own_cause(entry).filter(|cause| *cause != Cause::Conflict);
        let is_failure = event.kind.is_failed_request() && cause.is_some();
        let Some(to) = dated(&event.time, entry.at).filter(|_| is_failure) else {
            continue;
        };
        // A request that hangs is logged only when it times out.
        let waited = request_timeout(&event.message).filter(|_| cause == Some(Cause::Timeout));
        let from = to.plus(-waited.unwrap_or_default().min(LONGEST_DEADLINE).as_secs());
        match outages.last_mut() {
            Some(last) if is_unbroken && from.seconds_since(last.to) <= LONGEST_RETRY.as_secs() => {
                last.to = to;
            }
            _ => outages.push(Period { from, to }),
        }
        is_unbroken = true;
    }
    outages
}

pub fn first_time(timeline: &LeaseTimeline) -> Option<Time> {
    let mut entries = timeline.entries.iter();
    entries.find_map(|entry| dated(&entry.event.time, entry.at))
}

fn ending_of(loss: &Explanation, at: Time) -> LeadershipEnd {
    let how = match &loss.cause {
        Cause::Taken(Some(holder)) if holder.starts_with(FENCE_PREFIX) => Ended::Fenced,
        Cause::Deleted => Ended::Deleted,
        // A program that shuts down may or may not clear its Lease.
        Cause::Shutdown => Ended::Unknown,
        _ => Ended::Lost,
    };
    LeadershipEnd::new(how, at, EndReason::Logged(Box::new(loss.clone())))
}

fn author(source: &LogSource, candidates: &[Actor]) -> Actor {
    let mut who = Actor::default();
    match source {
        LogSource::Pod { name, .. } => {
            who.pod = Some(name.clone());
            if let Some(known) = candidates.iter().find(|known| known.pod == who.pod) {
                who.learn(known);
            }
        }
        LogSource::Unit { host, .. } => {
            who.host = Some(host.clone());
            who.log = Some(source.to_string());
        }
        LogSource::Named(name) => who.log = Some(name.clone()),
    }
    who
}

fn dated(time: &Option<LogTime>, at: DateTime) -> Option<Time> {
    time.as_ref().filter(|time| time.has_date())?;
    Offset::UTC.to_timestamp(at).ok().map(Time::from)
}
