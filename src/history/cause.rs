//! The likely cause of a Lease's trouble, from its events.

use std::fmt;

use jiff::SignedDuration;

use crate::history::event::{Delay, Event, Kind};
use crate::history::timeline::Entry;

/// Covers a long renew deadline, such as OpenShift's 107 s.
const LEAD_UP: SignedDuration = SignedDuration::from_secs(120);

/// Ordered from cause to symptom: a stalled etcd brings timeouts, and those bring throttling and conflicts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Webhook,
    NoNamespace,
    Forbidden,
    Unauthorized,
    Certificate,
    Etcd,
    Overloaded,
    Unreachable,
    SlowWebhook(String),
    SlowEtcd,
    Stall,
    Timeout,
    Throttled,
    Conflict,
    ShutDown,
    Slow,
    OtherError,
    NoRequestFailed,
    Unexplained,
}

/// The first row that matches decides: a webhook's error quotes its own timeout or refused connection.
const ERRORS: [(&[&str], Cause); 12] = [
    (
        &["failed calling webhook", "admission webhook"],
        Cause::Webhook,
    ),
    (
        &["is being terminated", ": namespaces \""],
        Cause::NoNamespace,
    ),
    (&["is forbidden"], Cause::Forbidden),
    (
        &["Unauthorized", "provide credentials"],
        Cause::Unauthorized,
    ),
    (&["x509:", "tls: "], Cause::Certificate),
    (&["etcdserver:", "rpc error:"], Cause::Etcd),
    (
        &["too many requests", "Too many requests"],
        Cause::Overloaded,
    ),
    (
        &[
            "dial tcp",
            "connection reset",
            "connection lost",
            "EOF",
            "GOAWAY",
        ],
        Cause::Unreachable,
    ),
    (
        &[
            "client rate limiter Wait returned an error: context deadline",
            "would exceed context",
        ],
        Cause::Throttled,
    ),
    (
        &[
            "deadline exceeded",
            "Timeout",
            "timeout:",
            " timeout",
            "time allotted",
        ],
        Cause::Timeout,
    ),
    (
        &["has been modified", "already exists", "Precondition failed"],
        Cause::Conflict,
    ),
    (&["context canceled"], Cause::ShutDown),
];

/// Explains the last loss of the Lease or, if it was never lost, its last trouble.
pub fn likely(entries: &[Entry]) -> Option<Cause> {
    let last_loss = entries
        .iter()
        .rposition(|entry| matches!(entry.event.kind, Kind::RenewFailed | Kind::Lost));
    let last = last_loss.or_else(|| entries.iter().rposition(|entry| evidence(entry).is_some()))?;
    let since = entries[last].at.saturating_sub(LEAD_UP);
    let source = &entries[last].source;
    // What failed before this program took the Lease was overcome.
    let took_it = |entry: &Entry| entry.event.kind == Kind::Acquired && entry.source == *source;
    let lead_up = entries[..=last]
        .iter()
        .rev()
        .take_while(|entry| entry.at >= since && !took_it(entry));
    // The server logs a slow request when it ends, which may be after its client has given up.
    let pending = |entry: &&Entry| {
        entry
            .waiting_since()
            .is_some_and(|since| since <= entries[last].at)
    };
    lead_up
        .chain(entries[last..].iter().filter(pending))
        .filter_map(evidence)
        .min()
}

fn evidence(entry: &Entry) -> Option<Cause> {
    let Event {
        kind,
        message,
        trace,
        ..
    } = &entry.event;
    let error = || {
        ERRORS
            .iter()
            .find(|(signs, _)| signs.iter().any(|sign| message.contains(sign)))
    };
    Some(match kind {
        Kind::Campaigning | Kind::Acquired => return None,
        Kind::RequestFailed | Kind::Forbidden | Kind::ReleaseFailed => {
            error().map_or(Cause::OtherError, |(_, cause)| cause.clone())
        }
        Kind::RenewFailed if message.contains("context canceled") => Cause::ShutDown,
        // Old client-go left a hanging request behind without logging it.
        Kind::RenewFailed if message.contains("tryAcquireOrRenew") => Cause::Timeout,
        Kind::RenewFailed => Cause::NoRequestFailed,
        Kind::Lost => Cause::Unexplained,
        Kind::SlowRequest => match trace.as_ref().map(|trace| &trace.delay) {
            Some(Some(Delay::Webhook(name))) => Cause::SlowWebhook(name.clone()),
            Some(Some(Delay::Etcd)) => Cause::SlowEtcd,
            _ if entry.stalled_with_others => Cause::Stall,
            Some(None) => Cause::Slow,
            None => Cause::Timeout,
        },
    })
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Webhook => "an admission webhook failed or refused the write",
            Self::NoNamespace => "the Lease's namespace is missing or being deleted",
            Self::Forbidden => "RBAC forbids the request: an elector needs get, create and update on leases",
            Self::Unauthorized => "the API server rejected the client's credentials",
            Self::Certificate => "TLS to the API server failed: a certificate is expired or not trusted",
            Self::Etcd => "etcd was slow or unavailable",
            Self::Overloaded => "the API server was overloaded and turned requests away",
            Self::Unreachable => "the API server was unreachable: it was down, or the network to it was",
            Self::SlowWebhook(name) => return write!(f, "the admission webhook {name} was slow"),
            Self::SlowEtcd => "etcd was slow: writes spent most of their time waiting for it",
            Self::Stall => "the API server stalled on several Leases at once, which points to etcd",
            Self::Timeout => "requests timed out: the API server or etcd was slow, or the network dropped them",
            Self::Throttled => "the client's own rate limit held its requests back",
            Self::Conflict => "someone else wrote the Lease first",
            Self::ShutDown => "the program was shutting down",
            Self::Slow => "the API server was slow to answer",
            Self::OtherError => "requests failed; their messages say how",
            Self::NoRequestFailed => {
                "no failed request was logged: another holder took the Lease, or the program was paused or starved of CPU"
            }
            Self::Unexplained => "unknown: the log shows no failure before the loss",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::log;
    use crate::history::timeline::Timeline;

    /// Each message comes a minute after the one before.
    fn cause_of(messages: &[&str]) -> Option<Cause> {
        let messages = ["attempting to acquire leader lease ns/a"]
            .iter()
            .chain(messages)
            .enumerate();
        let lines = messages
            .map(|(minute, message)| format!("I0301 10:{minute:02}:00.0 1 a.go:1] {message}\n"));
        let logs = log::read("log", lines.collect::<String>().as_bytes(), drop).unwrap();
        Timeline::merge(logs).leases.remove(0).cause
    }

    #[test]
    fn an_error_names_its_cause() {
        for (error, cause) in [
            (
                r#"failed calling webhook "a.io": dial tcp 10.0.0.1:443: i/o timeout"#,
                Cause::Webhook,
            ),
            (r#"namespaces "ns" not found"#, Cause::NoNamespace),
            (
                r#"leases.coordination.k8s.io "a" is forbidden: User "u" cannot"#,
                Cause::Forbidden,
            ),
            ("Unauthorized", Cause::Unauthorized),
            (
                "x509: certificate has expired or is not yet valid",
                Cause::Certificate,
            ),
            ("etcdserver: request timed out", Cause::Etcd),
            (
                "the server has received too many requests",
                Cause::Overloaded,
            ),
            (
                r#"Put "https://h?timeout=5s": dial tcp 10.0.0.1:443: connect: connection refused"#,
                Cause::Unreachable,
            ),
            (
                "net/http: request canceled (Client.Timeout exceeded while awaiting headers)",
                Cause::Timeout,
            ),
            (
                "client rate limiter Wait returned an error: context deadline exceeded",
                Cause::Throttled,
            ),
            (
                "the object has been modified; please apply your changes",
                Cause::Conflict,
            ),
            (
                r#"Put "https://h?timeout=5s": context canceled"#,
                Cause::ShutDown,
            ),
            ("something new", Cause::OtherError),
        ] {
            assert_eq!(
                cause_of(&[&format!("Failed to update lock: {error}")]),
                Some(cause),
                "{error}"
            );
        }
    }

    #[test]
    fn only_the_lead_up_to_the_last_loss_explains_it() {
        let (acquired, lost) = ("successfully acquired lease ns/a", "leader election lost");
        let (denied, late) = (
            "Failed to update lock: Unauthorized",
            "Failed to update lock: deadline exceeded",
        );
        let gave_up = "failed to renew lease ns/a: context deadline exceeded";
        for (messages, cause) in [
            (&[acquired][..], None),
            (&[acquired, lost], Some(Cause::Unexplained)),
            (&[denied, acquired, gave_up], Some(Cause::NoRequestFailed)),
            (&[denied, late, gave_up, lost], Some(Cause::Timeout)),
            (&[late, lost, denied], Some(Cause::Timeout)),
            (
                &[
                    late,
                    "Failed to update lock: the object has been modified",
                    lost,
                ],
                Some(Cause::Timeout),
            ),
        ] {
            assert_eq!(cause_of(messages), cause, "{messages:?}");
        }
    }
}
