//! Finds a Lease's losses and its last trouble, and gives each the cause that the lines around it show.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::cause::kind::Cause;
use crate::history::cause::symptoms::{
    DEADLINE_END, LONGEST_DEADLINE, LONGEST_RETRY, cause_in_loss, is_harmless_conflict,
    is_server_start, own_cause, unbroken_run,
};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::LogEventKind;
use crate::history::log::source::LogSource;
use crate::history::log::time::LogTime;
use crate::history::timeline::entry::{BackgroundEntry, MOMENT, TimelineEntry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleOutcome {
    Lost,
    /// The trouble passed, and the program then acquired the Lease.
    Overcome,
    /// The log says no more.
    Open,
}

/// A loss, or trouble that led to none.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub outcome: TroubleOutcome,
    /// The program that had the trouble.
    pub source: Rc<LogSource>,
    pub at: DateTime,
    /// When the trouble began, and when it ended or was last logged.
    pub since: Option<LogTime>,
    pub until: Option<LogTime>,
    pub cause: Cause,
    pub evidence: QuotedLine,
}

/// The line that shows a cause.
#[derive(Clone, Debug)]
pub struct QuotedLine {
    pub source: Rc<LogSource>,
    pub time: Option<LogTime>,
    pub message: String,
}

/// All that the logs have about one Lease. Both lists are in the order of time.
pub struct LeaseLines<'a> {
    pub lease: &'a LeaseRef,
    pub entries: &'a [TimelineEntry],
    pub background: &'a [BackgroundEntry],
}

/// What one program has logged since it last acquired or lost the Lease.
#[derive(Default)]
struct ElectorState<'a> {
    entries: Vec<&'a TimelineEntry>,
    acquired: Option<DateTime>,
    is_standby: bool,
    /// The index of the loss that it is still announcing.
    loss: Option<usize>,
}

type QuotedCause = (Cause, QuotedLine);

impl LeaseLines<'_> {
    /// Every loss, and the last trouble if no loss followed it.
    pub fn explain(&self) -> (Vec<Explanation>, Option<Explanation>) {
        let mut losses: Vec<Explanation> = Vec::new();
        let mut troubles = Vec::new();
        let mut electors = BTreeMap::<&LogSource, ElectorState>::new();
        for entry in self.entries {
            let elector = electors.entry(&entry.source).or_default();
            let kind = entry.event.kind;
            let loss = elector.loss.and_then(|index| losses.get_mut(index));
            let announced = loss.filter(|loss| {
                let follows = matches!(
                    kind,
                    LogEventKind::Lost | LogEventKind::ReleaseFailed | LogEventKind::Exited
                );
                follows && entry.at.duration_since(loss.at) <= LONGEST_DEADLINE
            });
            match (kind, announced) {
                // A program logs its own error last, when it has finished shutting down.
                (LogEventKind::Exited, Some(loss))
                    if matches!(loss.cause, Cause::Shutdown | Cause::Unexplained) =>
                {
                    (loss.cause, loss.evidence) = (Cause::OwnError, quote(entry));
                }
                // What fails while it releases the Lease afterwards is not why it was lost.
                (_, Some(_)) => {}
                // client-go also tells a standby that it has stopped leading, when it shuts down.
                (LogEventKind::Lost, None) if elector.is_standby => {}
                (LogEventKind::Exited, None) if elector.acquired.is_none() => {
                    elector.entries.push(entry)
                }
                (LogEventKind::RenewFailed | LogEventKind::Lost | LogEventKind::Exited, None) => {
                    losses.push(self.loss(elector, entry));
                    *elector = ElectorState {
                        loss: Some(losses.len() - 1),
                        ..ElectorState::default()
                    };
                }
                (LogEventKind::Acquired, None) => {
                    troubles.extend(self.overcome(elector, entry));
                    *elector = ElectorState {
                        acquired: Some(entry.at),
                        ..ElectorState::default()
                    };
                }
                (LogEventKind::Campaigning, None) => {
                    (elector.is_standby, elector.acquired, elector.loss) = (true, None, None);
                    elector.entries.push(entry);
                }
                (
                    LogEventKind::NewLeader | LogEventKind::Released | LogEventKind::Stopped,
                    None,
                ) => {}
                (_, None) => elector.entries.push(entry),
            }
        }
        troubles.extend(electors.values().filter_map(|elector| self.open(elector)));
        troubles.retain(|trouble| losses.last().is_none_or(|loss| trouble.at > loss.at));
        // A standby's wait is the last line of many logs, and must not hide another program's failure.
        let rank = |trouble: &Explanation| (!trouble.cause.is_wait(), trouble.at);
        (losses, troubles.into_iter().max_by_key(rank))
    }

    fn loss(&self, elector: &ElectorState, loss: &TimelineEntry) -> Explanation {
        let run = unbroken_run(&elector.entries, loss.at);
        let mut suspects: Vec<QuotedCause> = Vec::new();
        for entry in &run {
            let cause = match (entry.event.kind, own_cause(entry)) {
                (LogEventKind::Waiting, Some(Cause::HeldByAnother(holder))) => Cause::Taken(holder),
                (LogEventKind::ReleaseFailed, _) => continue,
                (_, Some(Cause::NotChosen)) if is_gone(&entry.event.message) => Cause::Deleted,
                (_, Some(Cause::Timeout)) if loss.at.duration_since(entry.at) <= DEADLINE_END => {
                    Cause::DeadlinePassed
                }
                (_, Some(cause)) => cause,
                (_, None) => continue,
            };
            suspects.push((cause, quote(entry)));
        }
        if is_server_start(&run) {
            suspects.retain(|(cause, _)| !matches!(cause, Cause::Forbidden(_)));
        }
        suspects.extend(self.throttling(&run, loss));
        let own = strongest(suspects).filter(|(cause, _)| *cause < cause_in_loss(loss));
        let own = own.unwrap_or_else(|| (cause_in_loss(loss), quote(loss)));
        let first = run.first().copied().unwrap_or(loss);
        let mut found = self.with_other_logs(own, first.at, loss.at);
        if matches!(
            found.0,
            Cause::NoRequestFailed | Cause::Unexplained | Cause::DeadlinePassed
        ) {
            found = self.takeover(elector, loss).unwrap_or(found);
        }
        explanation(TroubleOutcome::Lost, first, loss, found)
    }

    /// Of what kept a candidate from the Lease, the cause is what did so for longest.
    fn overcome(&self, elector: &ElectorState, acquired: &TimelineEntry) -> Option<Explanation> {
        let entries = &elector.entries;
        let mut durations = BTreeMap::<Cause, (SignedDuration, &TimelineEntry)>::new();
        for (index, entry) in entries.iter().enumerate() {
            let next = entries.get(index + 1).copied().unwrap_or(acquired);
            // Candidates race for a free Lease, and a standby's wait for it is no trouble once it is over.
            let cause = own_cause(entry).filter(|_| entry.event.kind != LogEventKind::Waiting);
            if let Some(cause) = cause.filter(|cause| *cause != Cause::Conflict) {
                let lasted = next.at.duration_since(entry.at).min(LONGEST_RETRY);
                durations
                    .entry(cause)
                    .or_insert((SignedDuration::ZERO, entry))
                    .0 += lasted;
            }
        }
        let longest = durations
            .into_iter()
            .rev()
            .max_by_key(|(_, (lasted, _))| *lasted);
        let (cause, (_, first)) = longest?;
        let found = self.with_other_logs((cause, quote(first)), first.at, first.at);
        Some(explanation(
            TroubleOutcome::Overcome,
            first,
            acquired,
            found,
        ))
    }

    fn open(&self, elector: &ElectorState) -> Option<Explanation> {
        let mut troubled = elector.entries.iter().rev();
        let Some(last) = troubled.find(|entry| own_cause(entry).is_some()) else {
            // A candidate whose first request hangs logs nothing more.
            let campaign = elector.entries.last()?;
            let found = self.datastore(campaign.at, campaign.at.saturating_add(LONGEST_RETRY))?;
            return Some(explanation(TroubleOutcome::Open, campaign, campaign, found));
        };
        let run = unbroken_run(&elector.entries, last.at);
        if is_harmless_conflict(&run) {
            return None;
        }
        let is_waiting = last.event.kind == LogEventKind::Waiting;
        let suspects = run
            .iter()
            .filter(|entry| (entry.event.kind == LogEventKind::Waiting) == is_waiting)
            .filter_map(|entry| Some((own_cause(entry)?, quote(entry))));
        let own = if is_waiting {
            (own_cause(last)?, quote(last))
        } else {
            strongest(suspects.chain(self.throttling(&run, last)))?
        };
        let alike = |entry: &&&TimelineEntry| own_cause(entry).as_ref() == Some(&own.0);
        let first = elector.entries.iter().find(alike).unwrap_or(last);
        let since = run.first().map_or(last.at, |entry| entry.at);
        let mut found = self.with_other_logs(own, since, last.at);
        if found.0 == Cause::Deleted {
            found.0 = Cause::Missing;
        }
        Some(explanation(TroubleOutcome::Open, first, last, found))
    }

    /// Replaces a vague cause with a better one from the API server's or the datastore's log.
    fn with_other_logs(&self, own: QuotedCause, since: DateTime, until: DateTime) -> QuotedCause {
        if !own.0.is_vague() {
            return own;
        }
        let start = since.saturating_sub(LONGEST_RETRY);
        // The server logs a slow request when it ends, which may be after its client has given up.
        let entries = self.between(start, until.saturating_add(LONGEST_DEADLINE));
        let slow_requests = entries
            .iter()
            .filter(|entry| entry.waiting_since().is_some_and(|began| began <= until))
            .filter_map(|entry| Some((own_cause(entry)?, quote(entry))));
        let others = slow_requests.chain(self.datastore(start, until));
        strongest(others)
            .filter(|other| other.0 < own.0)
            .unwrap_or(own)
    }

    fn datastore(&self, since: DateTime, until: DateTime) -> Option<QuotedCause> {
        let lines = self.background_between(since, until.saturating_add(LONGEST_DEADLINE));
        let began_in_time = |entry: &&BackgroundEntry| {
            let took = entry.line.took.unwrap_or_default();
            entry.at.saturating_sub(took + MOMENT) <= until
        };
        let worst = lines
            .iter()
            .filter(|entry| entry.line.is_from_datastore() && entry.line.time.is_some())
            .filter(began_in_time)
            .min_by_key(|entry| entry.line.rank())?;
        Some((Cause::Datastore(worst.line.kind), quote_background(worst)))
    }

    /// The rate limiter's error counts only with a wait that the same program logged, or when it keeps coming.
    fn throttling(&self, run: &[&TimelineEntry], last: &TimelineEntry) -> Option<QuotedCause> {
        let is_limiter = |entry: &&&TimelineEntry| own_cause(entry) == Some(Cause::DeadlinePassed);
        let was_limited = run.iter().any(|entry| is_limiter(&entry));
        let waits = self.background_between(last.at.saturating_sub(LONGEST_RETRY), last.at);
        let wait = waits.iter().find(|wait| {
            let is_own = !wait.line.is_from_datastore() && wait.source == last.source;
            is_own && (was_limited || wait.line.lease.as_ref() == Some(self.lease))
        });
        let refused_early = run.iter().filter(is_limiter).find(|entry| {
            entry.event.message.contains("would exceed")
                && last.at.duration_since(entry.at) > MOMENT
        });
        let has_conflict = run
            .iter()
            .any(|entry| own_cause(entry) == Some(Cause::Conflict));
        let evidence = wait
            .map(quote_background)
            .or(refused_early.map(|entry| quote(entry)))?;
        (!has_conflict).then_some((Cause::Throttled, evidence))
    }

    /// Another program's line that says it took the Lease from a leader which had logged no failure.
    fn takeover(&self, elector: &ElectorState, loss: &TimelineEntry) -> Option<QuotedCause> {
        let since = elector.acquired?;
        let taken = self.between(since, loss.at).iter().find(|entry| {
            entry.event.kind == LogEventKind::Acquired
                && entry.source != loss.source
                && entry.at > since
        })?;
        let holder = taken.event.holder.as_deref().or(taken.source.pod());
        Some((Cause::Taken(holder.map(str::to_owned)), quote(taken)))
    }

    fn between(&self, since: DateTime, until: DateTime) -> &[TimelineEntry] {
        let entries = &self.entries[self.entries.partition_point(|entry| entry.at < since)..];
        &entries[..entries.partition_point(|entry| entry.at <= until)]
    }

    fn background_between(&self, since: DateTime, until: DateTime) -> &[BackgroundEntry] {
        let lines = &self.background[self.background.partition_point(|line| line.at < since)..];
        &lines[..lines.partition_point(|line| line.at <= until)]
    }
}

fn is_gone(message: &str) -> bool {
    message.contains("not found") || message.contains("was deleted")
}

fn strongest(suspects: impl IntoIterator<Item = QuotedCause>) -> Option<QuotedCause> {
    suspects.into_iter().min_by(|a, b| a.0.cmp(&b.0))
}

fn explanation(
    outcome: TroubleOutcome,
    first: &TimelineEntry,
    last: &TimelineEntry,
    found: QuotedCause,
) -> Explanation {
    Explanation {
        outcome,
        source: last.source.clone(),
        at: last.at,
        since: first.event.time.clone(),
        until: last.event.time.clone(),
        cause: found.0,
        evidence: found.1,
    }
}

fn quote(entry: &TimelineEntry) -> QuotedLine {
    QuotedLine {
        source: entry.source.clone(),
        time: entry.event.time.clone(),
        message: entry.event.message.clone(),
    }
}

fn quote_background(entry: &BackgroundEntry) -> QuotedLine {
    QuotedLine {
        source: entry.source.clone(),
        time: entry.line.time.clone(),
        message: entry.line.message.clone(),
    }
}
