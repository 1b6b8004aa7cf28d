//! What kube-apiserver says about a slow request for a Lease.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{Delay, LogEvent, LogEventKind, Trace};
use crate::history::log::record::LogRecord;
use crate::history::log::wording::NAME;
use crate::history::regex;

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"Trace\[ ([0-9]+) \]: \x20 "([A-Za-z]+)"#));
static URL: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        "/apis/coordination.k8s.io/[a-z0-9]+/namespaces/{NAME}/leases/{NAME}"
    ))
});
static METHOD: LazyLock<Regex> = LazyLock::new(|| regex("GET|PUT|PATCH|DELETE"));
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"Trace\[ ([0-9]+) \]: [-\x20\[]+ " (?: Txn \x20 call | Call \x20 [a-z]+ \x20 webhook" .*? webhook: ([^,\x20]+) )
           .*? \x20 ([0-9]+) ms \x20 \("#,
    )
});

/// A line under a trace's first, which says where some of the time went.
#[derive(Debug, PartialEq, Eq)]
pub struct TraceStep {
    pub trace: u64,
    pub took: SignedDuration,
    pub delay: Delay,
}

pub fn slow_request(record: &LogRecord) -> Option<(LeaseRef, LogEvent)> {
    let (lease, message, trace) = traced(&record.message).or_else(|| timed_out(record))?;
    Some((
        lease,
        LogEvent {
            time: record.time.clone(),
            kind: LogEventKind::SlowRequest,
            message,
            holder: None,
            trace,
        },
    ))
}

/// Older servers trace the storage call apart from its request. That trace has no URL, so it does not count.
fn traced(text: &str) -> Option<(LeaseRef, String, Option<Trace>)> {
    let (request, rest) = text.split_once("(total time: ")?;
    let lease = lease_in(request)?;
    let opening = OPENING.captures(request)?;
    let took = rest
        .split_once(')')?
        .0
        .parse::<SignedDuration>()
        .ok()?
        .abs();
    let message = format!("{} took {}ms", &opening[2], took.as_millis());
    Some((
        lease,
        message,
        Some(Trace {
            id: Some(opening[1].parse().ok()?),
            took,
            delay: None,
        }),
    ))
}

/// Current servers trace only at `-v=2`, so by default this is all that a stall leaves in their log.
fn timed_out(record: &LogRecord) -> Option<(LeaseRef, String, Option<Trace>)> {
    let (_, rest) = record.message.split_once("ost-timeout activity")?;
    let lease = lease_in(record.field(&["path"]).unwrap_or(rest))?;
    let verb = match METHOD
        .find(record.field(&["method"]).unwrap_or(rest))?
        .as_str()
    {
        "GET" => "Get",
        "PUT" => "Update",
        "PATCH" => "Patch",
        _ => "Delete",
    };
    Some((lease, format!("{verb} timed out"), None))
}

fn lease_in(text: &str) -> Option<LeaseRef> {
    let mut parts = URL.find(text)?.as_str().rsplit('/');
    let (name, namespace) = (parts.next()?, parts.nth(1)?);
    Some(LeaseRef::new(namespace, name))
}

pub fn steps(text: &str) -> impl Iterator<Item = TraceStep> {
    STEP.captures_iter(text).filter_map(|step| {
        Some(TraceStep {
            trace: step[1].parse().ok()?,
            took: SignedDuration::from_millis(step[3].parse().ok()?),
            delay: step
                .get(2)
                .map_or(Delay::Etcd, |name| Delay::Webhook(name.as_str().to_owned())),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::log::record;

    #[test]
    fn slow_requests_are_read_in_every_wording() {
        for (text, expected) in [
            (
                r#"Trace[1]: "Get @" (started: 2019-03-01 10:00:00.1 +0000 UTC m=+9.1) (total time: 1m2.5s):"#,
                "Get took 62500ms",
            ),
            (
                r#"Trace[1]: "Update" url:@,user-agent:x (01-Mar-2026 10:00:00.100) (total time: 702ms):"#,
                "Update took 702ms",
            ),
            (
                r#"Trace[1]: "Patch" name:a.b,url:@,verb:PATCH (01-Mar-2026 10:00:00.100) (total time: 900ms):"#,
                "Patch took 900ms",
            ),
            (
                r#"post-timeout activity - time-elapsed: 2.1ms, GET "@" result: <nil>"#,
                "Get timed out",
            ),
            (
                r#""Post-timeout activity" timeElapsed="2ms" method="PUT" path="@" result=null"#,
                "Update timed out",
            ),
            (
                r#""Post-timeout activity" method="GET" path="/api/v1/nodes""#,
                "",
            ),
            (
                r#"Trace[1]: "GuaranteedUpdate etcd3" key:/leases/ns/a.b (10:00:00.100) (total time: 700ms):"#,
                "",
            ),
        ] {
            let text = text.replace('@', "/apis/coordination.k8s.io/v1/namespaces/ns/leases/a.b");
            let mut message = String::new();
            record::parse(
                &format!("I0301 10:00:01.000000 1 trace.go:1] {text}"),
                &mut |record| {
                    if let record::Record::Log(record) = record
                        && let Some((lease, event)) = slow_request(&record)
                    {
                        assert_eq!(lease, LeaseRef::new("ns", "a.b"));
                        message = event.message;
                    }
                },
            );
            assert_eq!(message, expected, "{text}");
        }
    }

    #[test]
    fn steps_name_etcd_or_the_webhook() {
        let text = r#"Trace[7]: ["Call mutating webhook" configuration:c,webhook:check.example.com,UID:1 40ms (10:00:00.1)]
            Trace[7]:  ---"Txn call failed" err:context deadline exceeded 2999ms (10:00:03.1)]"#;
        let step = |took, delay| TraceStep {
            trace: 7,
            took: SignedDuration::from_millis(took),
            delay,
        };
        let expected = [
            step(40, Delay::Webhook("check.example.com".into())),
            step(2999, Delay::Etcd),
        ];
        assert_eq!(steps(text).collect::<Vec<_>>(), expected);
    }
}
