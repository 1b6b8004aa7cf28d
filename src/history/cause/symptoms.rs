//! What each of an elector's lines points to, and which of its lines belong to one spell of trouble.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::cause::errors::{cause_of, request_timeout};
use crate::history::cause::kind::Cause;
use crate::history::log::background::BackgroundKind;
use crate::history::log::event::{Delay, LogEventKind};
use crate::history::timeline::entry::{MOMENT, TimelineEntry};

/// Covers a long renew deadline, such as OpenShift's 107 s.
pub const LONGEST_DEADLINE: SignedDuration = SignedDuration::from_secs(120);
/// A failure that lasts is logged at each retry, and OpenShift's come every 26 s. A longer silence means success.
pub const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(30);
/// An API server that has just started refuses everybody until it has loaded the RBAC rules.
const SERVER_START: SignedDuration = SignedDuration::from_secs(15);
/// A request that fails this close to the loss was ended by the renew deadline.
pub const DEADLINE_END: SignedDuration = SignedDuration::from_millis(100);

/// The trouble that lasted until `end`, oldest first. What came before a silence was overcome.
pub fn unbroken_run<'a>(entries: &[&'a TimelineEntry], end: DateTime) -> Vec<&'a TimelineEntry> {
    let age = |entry: &TimelineEntry| end.duration_since(entry.at);
    let recent: Vec<&TimelineEntry> = entries
        .iter()
        .rev()
        .copied()
        .take_while(|entry| age(entry) <= LONGEST_DEADLINE)
        .filter(|entry| entry.event.kind != LogEventKind::Campaigning)
        .collect();
    let timeout = recent
        .iter()
        .find_map(|entry| request_timeout(&entry.event.message));
    let timeout = timeout.map(|timeout| timeout.min(LONGEST_DEADLINE));
    let deadline = timeout.map_or(LONGEST_DEADLINE, |timeout| timeout * 3 + MOMENT * 5);
    let longest_silence = timeout.unwrap_or_default().max(LONGEST_RETRY);

    let mut run: Vec<&TimelineEntry> = Vec::new();
    for entry in recent {
        let next = run.last().map_or(end, |next| next.at);
        // After a conflict, a leader reads the Lease in silence until its deadline.
        let is_displaced = || {
            let is_symptom = |later: &&TimelineEntry| age(later) <= DEADLINE_END;
            own_cause(entry) == Some(Cause::Conflict) && run.iter().all(is_symptom)
        };
        if age(entry) > deadline
            || (next.duration_since(entry.at) > longest_silence && !is_displaced())
        {
            break;
        }
        run.push(entry);
    }
    run.reverse();
    run
}

/// Whether the denials in `run` are only a few seconds' worth, just after the server was unreachable.
pub fn is_server_start(run: &[&TimelineEntry]) -> bool {
    let is_denial = |entry: &&&TimelineEntry| entry.event.kind == LogEventKind::Forbidden;
    let (Some(first), Some(last)) = (run.iter().find(is_denial), run.iter().rfind(is_denial))
    else {
        return false;
    };
    let mut earlier = run.iter().take_while(|entry| entry.at < first.at);
    last.at.duration_since(first.at) <= SERVER_START
        && earlier.any(|entry| own_cause(entry).is_some_and(|cause| cause.is_shared()))
}

/// client-go renews without reading first, so any other write to its Lease, even of a label, causes one conflict.
/// It then reads and tries again at once, and says more only if that fails too.
pub fn is_harmless_conflict(run: &[&TimelineEntry]) -> bool {
    let [earlier @ .., last] = run else {
        return false;
    };
    let is_long_past = |entry: &&TimelineEntry| last.at.duration_since(entry.at) > LONGEST_RETRY;
    // client-go spelled it "optimitically" at first.
    last.event.message.contains("tically")
        && own_cause(last) == Some(Cause::Conflict)
        && earlier.iter().all(is_long_past)
}

/// What one line points to by itself.
pub fn own_cause(entry: &TimelineEntry) -> Option<Cause> {
    let event = &entry.event;
    Some(match event.kind {
        LogEventKind::ReleaseFailed => match cause_of(&event.message) {
            Cause::Invalid(reason) => Cause::InvalidRelease(reason),
            other => other,
        },
        kind if kind.is_failed_request() => cause_of(&event.message),
        LogEventKind::Exited => Cause::OwnError,
        LogEventKind::Waiting if is_for_life(&event.message) => {
            Cause::OwnedByPod(event.holder.clone())
        }
        LogEventKind::Waiting if event.message.contains("end of term") => Cause::Replaced,
        LogEventKind::Waiting if event.holder.is_some() || event.message.contains("held") => {
            Cause::HeldByAnother(event.holder.clone())
        }
        LogEventKind::Waiting => Cause::NotChosen,
        LogEventKind::SlowRequest => match event.trace.as_ref().map(|trace| &trace.delay) {
            Some(Some(Delay::Webhook(name))) => Cause::SlowWebhook(name.clone()),
            Some(Some(Delay::Etcd)) => Cause::SlowEtcd,
            Some(Some(Delay::Logged(BackgroundKind::Throttling))) => throttled(&event.message),
            Some(Some(Delay::Logged(kind))) => Cause::Datastore(*kind),
            _ if entry.stalled_with_others => Cause::Stall,
            Some(None) => Cause::SlowServer,
            None => Cause::Timeout,
        },
        _ => return None,
    })
}

fn is_for_life(message: &str) -> bool {
    message.starts_with("Found existing lock") || message.starts_with("Not the leader")
}

fn throttled(message: &str) -> Cause {
    if message.contains("server-side") {
        Cause::Overloaded
    } else {
        Cause::Throttled
    }
}

/// What the line of the loss says by itself.
pub fn cause_in_loss(loss: &TimelineEntry) -> Cause {
    let message = &loss.event.message;
    // client-go ends its line so whatever the cause, except that its oldest versions thus tell of a request that hung.
    let is_stock = ["for the condition", "context deadline exceeded"]
        .iter()
        .any(|words| message.contains(words))
        && message.contains("ailed to renew lease")
        && !message.contains("tryAcquireOrRenew");
    match cause_of(message) {
        _ if loss.event.kind == LogEventKind::Exited => Cause::OwnError,
        Cause::Timeout if is_stock => Cause::NoRequestFailed,
        Cause::OtherError if loss.event.kind == LogEventKind::RenewFailed => Cause::NoRequestFailed,
        Cause::OtherError => Cause::Unexplained,
        cause => cause,
    }
}
