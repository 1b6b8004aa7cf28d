//! Gives each event of one log its Lease. Where the log leaves a doubt, the event gets none.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::source::LogSource;
use crate::history::log::statement::{Statement, Subject};
use crate::model::record::NODE_LEASE_NAMESPACE;

/// How far from a line to look for the one that names its Lease, in lines and in time.
const NEAR_LINES: usize = 16;
const NEAR_TIME: SignedDuration = SignedDuration::from_secs(15);
/// A leader tries to release its Lease before it announces the loss, which can take a renew deadline.
const LONGEST_EXIT: SignedDuration = SignedDuration::from_secs(120);

pub fn place(source: &LogSource, statements: Vec<Statement>) -> Vec<(LeaseRef, LogEvent)> {
    let complete: BTreeSet<&LeaseRef> = statements
        .iter()
        .filter_map(|statement| match &statement.subject {
            Subject::Lease(lease) if lease.is_complete() => Some(lease),
            _ => None,
        })
        .collect();
    let named: Vec<LeaseRef> = statements
        .iter()
        .map(|statement| completed(&statement.subject, &complete))
        .collect();
    let (heartbeats, elections): (BTreeSet<&LeaseRef>, BTreeSet<&LeaseRef>) = named
        .iter()
        .filter(|lease| lease.name.is_some())
        .partition(|lease| lease.is_heartbeat());

    let lease_of = |index: usize| {
        let (lease, statement) = (&named[index], &statements[index]);
        if lease.name.is_some() {
            return lease.clone();
        }
        let is_failure = statement
            .kind()
            .is_some_and(LogEventKind::is_failed_request);
        // The kubelet's "Failed to update lease" is also client-go's.
        let is_kubelet = source.kubelet_host().is_some() || !heartbeats.is_empty();
        let found = if statement.subject == Subject::Heartbeat
            || (is_failure && is_kubelet && elections.is_empty())
        {
            only(heartbeats.iter().copied()).cloned().or_else(|| {
                let host = source.kubelet_host()?;
                Some(LeaseRef::new(NODE_LEASE_NAMESPACE, host))
            })
        } else if matches!(statement.subject, Subject::Cut { .. }) {
            None
        } else {
            only(elections.iter().copied())
                .or_else(|| by_neighbours(index, &statements, &named))
                .cloned()
        };
        let fits = |found: &LeaseRef| {
            let namespace = lease.namespace.as_deref();
            namespace.is_none_or(|namespace| found.may_be_in(namespace))
        };
        found.filter(fits).unwrap_or_else(|| lease.clone())
    };
    let leases: Vec<LeaseRef> = (0..statements.len()).map(lease_of).collect();
    let placed = leases.into_iter().zip(statements);
    let mut events: Vec<_> = placed
        .filter_map(|(lease, statement)| Some((lease, statement.event?)))
        .collect();
    // A program's last error matters only to its election.
    let is_own = |(lease, event): &(LeaseRef, LogEvent)| {
        lease.name.is_none() && event.kind != LogEventKind::Exited
    };
    let has_unnamed_election = events.iter().any(is_own);
    events.retain(|(lease, event)| {
        event.kind != LogEventKind::Exited || lease.name.is_some() || has_unnamed_election
    });
    events
}

/// Fills in what a line leaves out, if just one Lease that the log names in full fits it.
fn completed(subject: &Subject, complete: &BTreeSet<&LeaseRef>) -> LeaseRef {
    let known = complete.iter().copied();
    match subject {
        Subject::Heartbeat => LeaseRef::default(),
        Subject::Lease(lease) if lease.is_complete() || lease.name.is_none() => lease.clone(),
        Subject::Lease(lease) => only(known.filter(|known| known.name == lease.name))
            .unwrap_or(lease)
            .clone(),
        Subject::Cut { namespace, start } => {
            let fits = |known: &&LeaseRef| {
                let name = known.name.as_deref().unwrap_or_default();
                known.may_be_in(namespace) && name.starts_with(start)
            };
            only(known.filter(fits)).cloned().unwrap_or(LeaseRef {
                namespace: Some(namespace.clone()),
                name: None,
            })
        }
    }
}

/// For a program with several elections.
fn by_neighbours<'a>(
    index: usize,
    statements: &[Statement],
    named: &'a [LeaseRef],
) -> Option<&'a LeaseRef> {
    let is_near = |other: usize, limit: SignedDuration| {
        let is_election = named[other].name.is_some() && !named[other].is_heartbeat();
        is_election && gap(&statements[index], &statements[other]).is_none_or(|gap| gap <= limit)
    };
    let is_trouble = |other: &usize| {
        statements[*other]
            .kind()
            .is_some_and(|kind| kind.is_failed_request() || kind.is_loss())
    };
    let before = (index.saturating_sub(NEAR_LINES)..index).rev();
    let mut after = index + 1..statements.len().min(index + 1 + NEAR_LINES);
    match statements[index].kind()? {
        // A program exits over the first Lease that it fails to renew, which is then its last trouble.
        LogEventKind::Lost | LogEventKind::ReleaseFailed | LogEventKind::Exited => before
            .filter(is_trouble)
            .find(|&other| is_near(other, LONGEST_EXIT))
            .map(|other| &named[other]),
        // client-go names the Lease on the next line.
        LogEventKind::Waiting => after
            .next()
            .filter(|&next| statements[next].event.is_none() && is_near(next, NEAR_TIME))
            .map(|next| &named[next]),
        LogEventKind::RequestFailed | LogEventKind::Forbidden | LogEventKind::RenewFailed => {
            let in_trouble: BTreeSet<&LeaseRef> = before
                .chain(after)
                .filter(|other| is_trouble(other) && is_near(*other, NEAR_TIME))
                .map(|other| &named[other])
                .collect();
            only(in_trouble.into_iter())
        }
        _ => None,
    }
}

fn gap(first: &Statement, second: &Statement) -> Option<SignedDuration> {
    let time = |statement: &Statement| Some(statement.event.as_ref()?.time.as_ref()?.at);
    Some(time(first)?.duration_since(time(second)?).abs())
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
