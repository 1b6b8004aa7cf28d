//! What a candidate's log says of an election: which Lease it wants, whether it leads, and what fails.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::facts::pod_logs::PodLogs;
use crate::history::cause::errors::cause_of;
use crate::history::cause::explanation::{QuotedLine, TroubleOutcome};
use crate::history::cause::kind::{Cause, CauseKind};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::source::LogSource;
use crate::history::timeline::{assume_lease, present_cause};
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::{DAY, MINUTE, Time};

/// Failures are over once none has been logged for three of their usual gaps, but no sooner or later than these.
const SHORTEST_QUIET: i64 = 10;
const LONGEST_QUIET: i64 = 3 * MINUTE;
/// This many of the latest failures give the cause and the usual gap.
const LATEST: usize = 6;

/// A cause, with the line that shows it.
#[derive(Clone, Debug)]
pub struct LoggedCause {
    pub cause: Cause,
    pub line: QuotedLine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Its log has no attempt to take the Lease, or none since it lost it.
    NotTrying,
    Trying,
    Leading,
}

#[derive(Clone, Debug)]
pub struct Campaign {
    pub standing: Standing,
    /// When it last began to try, or to lead.
    pub since: Option<Time>,
    /// The requests that have failed since the last one that is known to have worked.
    pub failures: Option<Failures>,
}

#[derive(Clone, Debug)]
pub struct Failures {
    pub cause: LoggedCause,
    pub count: usize,
    /// Whether they go on.
    pub are_current: bool,
}

impl PodLogs {
    /// `None` if the Pod's log was not read. No failure counts that is older than `worked`.
    pub fn campaign(
        &self,
        pod: &Pod,
        lease: &Key,
        worked: Option<Time>,
        now: Time,
    ) -> Option<Campaign> {
        if !self.has(&pod.key) {
            return None;
        }
        let mut standing = Standing::NotTrying;
        let mut since = None;
        let mut failed: Vec<(Time, LoggedCause)> = Vec::new();
        for log in self.about(&pod.key, lease) {
            let source = Rc::new(log.source);
            // A new run starts with no claim, but a crash does not end the failures that caused it.
            if is_current_run(&source) && pod.containers.len() <= 1 {
                standing = Standing::NotTrying;
            }
            for (_, event) in log.events {
                let time = time_of(&event, now);
                match event.kind {
                    LogEventKind::Campaigning => {
                        standing = Standing::Trying;
                        since = time;
                    }
                    LogEventKind::Acquired => {
                        standing = Standing::Leading;
                        since = time;
                        failed.clear();
                    }
                    LogEventKind::Waiting => {
                        standing = Standing::Trying;
                        // A candidate that may read and not write says this between its failures.
                        failed.retain(|(_, it)| is_denial(&it.cause));
                    }
                    LogEventKind::RenewFailed
                    | LogEventKind::Lost
                    | LogEventKind::Released
                    | LogEventKind::Stopped
                    | LogEventKind::Exited => {
                        standing = Standing::NotTrying;
                    }
                    LogEventKind::RequestFailed | LogEventKind::Forbidden => {
                        let time = time.filter(|time| Some(*time) >= worked);
                        failed.extend(time.zip(failure(&source, event)));
                    }
                    _ => {}
                }
            }
        }
        Some(Campaign {
            standing,
            since,
            failures: summarise(
                &failed,
                pod,
                self.read_at.get(&pod.key).copied().unwrap_or(now),
            ),
        })
    }

    /// Why these Pods lost the Lease or cannot take it, going only by the lines from `since` on.
    pub fn cause_since(
        &self,
        pods: &[&Pod],
        lease: &Key,
        since: Time,
        now: Time,
    ) -> Option<LoggedCause> {
        let mut logs: Vec<Log> = pods
            .iter()
            .flat_map(|pod| self.about(&pod.key, lease))
            .collect();
        for log in &mut logs {
            log.events
                .retain(|(_, event)| time_of(event, now).is_none_or(|time| time >= since));
        }
        let found = present_cause(lease, logs)?;
        // Every standby logs that another holds the Lease.
        let says_nothing = matches!(
            found.cause.kind(),
            CauseKind::Unknown | CauseKind::HeldByAnother
        );
        // And all but one lose the race to take it.
        let is_lost_race = found.cause == Cause::Conflict && found.outcome != TroubleOutcome::Lost;
        (!says_nothing && !is_lost_race).then_some(LoggedCause {
            cause: found.cause,
            line: found.evidence,
        })
    }

    /// The Leases that a Pod's log says that it competes for.
    pub fn leases_wanted(&self, pod: &Key) -> BTreeSet<Key> {
        use LogEventKind::{Acquired, Campaigning, RenewFailed, Waiting};
        self.leases_named(pod, |kind| {
            matches!(kind, Campaigning | Acquired | Waiting | RenewFailed)
        })
    }

    /// The Leases for which a Pod's log has a failed request. The Pod may be no candidate for them.
    pub fn leases_failing(&self, pod: &Key) -> BTreeSet<Key> {
        self.leases_named(pod, LogEventKind::is_failed_request)
    }

    fn leases_named(&self, pod: &Key, counts: fn(LogEventKind) -> bool) -> BTreeSet<Key> {
        let events = self.of(pod).iter().flat_map(|log| &log.events);
        let events = events.filter(|(lease, event)| counts(event.kind) && !lease.is_heartbeat());
        let key = |lease: &LeaseRef| {
            let namespace = lease.namespace.as_ref().unwrap_or(&pod.namespace);
            Some(Key::new(namespace, lease.name.as_ref()?))
        };
        events.filter_map(|(lease, _)| key(lease)).collect()
    }

    /// A Pod's logs with only the events about one Lease, the previous runs first.
    fn about(&self, pod: &Key, lease: &Key) -> Vec<Log> {
        let mut logs = self.of(pod).to_vec();
        for log in &mut logs {
            assume_lease(log, lease);
            log.events
                .retain(|(named, _)| *named == LeaseRef::from(lease));
        }
        logs.sort_by_key(|log| is_current_run(&log.source));
        logs
    }
}

/// Whether the server turned the request down for a reason that does not pass by itself.
pub fn is_denial(cause: &Cause) -> bool {
    use CauseKind::{Credentials, Forbidden, Invalid, Namespace, Policy, Webhook};
    matches!(
        cause.kind(),
        Webhook | Policy | Forbidden | Credentials | Namespace | Invalid
    )
}

fn is_current_run(source: &LogSource) -> bool {
    !matches!(
        source,
        LogSource::Pod {
            is_previous: true,
            ..
        }
    )
}

/// A conflict shows a request that reached the Lease and lost a race, which is how an election works.
fn failure(source: &Rc<LogSource>, event: LogEvent) -> Option<LoggedCause> {
    let cause = cause_of(&event.message);
    let is_routine = matches!(cause.kind(), CauseKind::Displaced | CauseKind::Shutdown);
    (!is_routine).then(|| LoggedCause {
        cause,
        line: QuotedLine {
            source: source.clone(),
            time: event.time,
            message: event.message,
        },
    })
}

fn summarise(failed: &[(Time, LoggedCause)], pod: &Pod, now: Time) -> Option<Failures> {
    let (last, _) = failed.last()?;
    let latest = &failed[failed.len().saturating_sub(LATEST)..];
    let gaps = latest
        .windows(2)
        .map(|pair| pair[1].0.seconds_since(pair[0].0));
    // One attempt may log several lines at once, and one long gap is the time between two outages.
    let mut gaps: Vec<i64> = gaps.filter(|gap| *gap > 0).collect();
    gaps.sort();
    let usual = gaps
        .get(gaps.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(0);
    let quiet = (3 * usual).clamp(SHORTEST_QUIET, LONGEST_QUIET);
    // An error of the latest attempt outranks the timeouts that follow from it, but not a later error.
    let last_attempt = latest
        .iter()
        .rev()
        .take_while(|(time, _)| last.seconds_since(*time) <= quiet);
    let (_, cause) = last_attempt.min_by_key(|(_, it)| &it.cause)?;
    // A container that exits on a denial waits up to five minutes for its next attempt.
    let will_fail_again = pod.is_crashing() && is_denial(&cause.cause);
    Some(Failures {
        cause: cause.clone(),
        count: failed.len(),
        are_current: now.seconds_since(*last) <= quiet || will_fail_again,
    })
}

/// A saved log may have no year, and is from no later than the dump that it is in.
pub fn time_of(event: &LogEvent, now: Time) -> Option<Time> {
    let mut time = event.time.clone()?;
    time.settle_before(now.plus(DAY).civil());
    let utc = time.at.to_zoned(jiff::tz::TimeZone::UTC).ok()?;
    Some(utc.timestamp().into())
}
