use super::*;
use crate::history::cause::kind::Cause;
use crate::history::log::event::LogEventKind;
use crate::history::log::{self, source::LogSource};
use crate::history::timeline::entry::MOMENT;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/ns/leases";

pub fn merged(files: &[&str]) -> Timeline {
    let mut logs = Vec::new();
    for (number, file) in files.iter().enumerate() {
        log::read(
            &LogSource::Named(number.to_string()),
            file.as_bytes(),
            &mut logs,
            drop,
        )
        .unwrap();
    }
    Timeline::merge(logs, None)
}

/// Each event as `name:LogEventKind`.
fn events(files: &[&str]) -> String {
    let timeline = merged(files);
    let events = timeline.leases.iter().flat_map(|history| {
        history.entries.iter().map(|entry| {
            format!(
                "{}:{}",
                history.lease.name.as_deref().unwrap_or("?"),
                <&str>::from(entry.event.kind)
            )
        })
    });
    events.collect::<Vec<_>>().join(" ")
}

fn klog(time: &str, message: &str) -> String {
    format!("I{time} 1 a.go:1] {message}\n")
}

fn trace(id: usize, lease: &str, end: i64, took: i64) -> String {
    let time = format!("0301 10:00:{:02}.{:03}", end / 1000, end % 1000);
    klog(
        &time,
        &format!(r#"Trace[{id}]: "Get" url:{LEASES}/{lease} (x) (total time: {took}ms):"#),
    )
}

#[test]
fn a_line_with_no_lease_belongs_to_the_one_its_log_was_last_about() {
    let (a, b, lost) = (
        "successfully acquired lease ns/a\n",
        "failed to renew lease ns/b\n",
        "leader election lost\n",
    );
    let heartbeat = "Put https://h/namespaces/kube-node-lease/leases/n: EOF";
    let conflict = "Failed to update lock: leases.coordination.k8s.io \"a\": modified\n";
    for (files, expected) in [
        (
            vec![format!("{a}{b}{lost}")],
            "a:Acquired b:RenewFailed b:Lost",
        ),
        (
            vec![format!("{a}{b}{conflict}")],
            "a:Acquired a:RequestFailed b:RenewFailed",
        ),
        (
            vec![format!("[pod/x/c] {a}[pod/y/c] {b}[pod/x/c] {lost}")],
            "a:Acquired a:Lost b:RenewFailed",
        ),
        (
            vec![format!("{a}{}{lost}", trace(1, "b", 900, 600))],
            "a:Acquired a:Lost b:SlowRequest",
        ),
        (
            vec![format!("{a}Failed to update lease: {heartbeat}\n{lost}")],
            "n:RequestFailed a:Acquired a:Lost",
        ),
        (vec![format!("{lost}{a}")], "a:Lost a:Acquired"),
        (vec![a.to_owned(), lost.to_owned()], "?:Lost a:Acquired"),
    ] {
        assert_eq!(
            events(&files.iter().map(String::as_str).collect::<Vec<_>>()),
            expected,
            "{files:?}"
        );
    }
}

#[test]
fn an_echo_is_one_event_but_a_retry_or_another_replica_is_two() {
    let failed = |second: &str| {
        klog(
            &format!("0301 10:00:{second}"),
            "error retrieving resource lock ns/a: EOF",
        )
    };
    let count = |files: &[&str]| merged(files).leases[0].entries.len();
    assert_eq!(count(&[&(failed("00.999") + &failed("01.001"))]), 1);
    assert_eq!(count(&[&(failed("00.100") + &failed("00.300"))]), 2);
    assert_eq!(count(&[&failed("00.100"), &failed("00.101")]), 2);
    assert_eq!(count(&[&failed("00.100"), &failed("00.100")]), 1);
}

#[test]
fn a_timeout_and_its_trace_are_one_slow_request() {
    let timeout = |time| {
        klog(
            time,
            &format!(r#""Post-timeout activity" method="GET" path="{LEASES}/a""#),
        )
    };
    for (log, requests) in [
        (trace(1, "a", 5000, 3000) + &timeout("0301 10:00:05.001"), 1),
        (timeout("0301 10:00:04.999") + &trace(1, "a", 5000, 3000), 1),
        (
            trace(1, "a", 5000, 3000)
                + &timeout("0301 10:00:05.001")
                + &timeout("0301 10:00:05.002"),
            2,
        ),
    ] {
        let history = merged(&[&log]).leases.remove(0);
        assert_eq!(
            (history.slow_requests(), history.slowest()),
            (requests, Some(MOMENT * 3)),
            "{log}"
        );
    }
}

#[test]
fn requests_that_time_out_one_after_another_are_one_stall() {
    let timeout = |second| {
        let message = format!(r#""Post-timeout activity" method="GET" path="{LEASES}/a""#);
        klog(&format!("0301 10:00:{second}"), &message)
    };
    let stalls = merged(&[&["10.0", "10.9", "17.0", "24.0", "24.9"]
        .map(timeout)
        .concat()])
    .stalls;
    let spans: Vec<_> = stalls
        .iter()
        .map(|it| it.end.at.duration_since(it.start.at).as_millis())
        .collect();
    assert_eq!(spans, [19_900]);
}

#[test]
fn a_request_that_outlasts_the_loss_still_explains_it() {
    let lost = klog("0301 10:00:10.0", "failed to renew lease ns/a");
    let cause = |end, took| {
        merged(&[&lost, &trace(1, "a", end, took)])
            .leases
            .remove(0)
            .explanation()
            .map(|found| found.cause.clone())
    };
    assert_eq!(cause(12_000, 9000), Some(Cause::SlowServer));
    assert_eq!(cause(12_000, 1000), Some(Cause::NoRequestFailed));
}

#[test]
fn times_without_a_year_keep_their_order() {
    let acquired = |time| klog(time, "successfully acquired lease ns/a");
    let failed = |time| klog(time, "failed to renew lease ns/a");
    let dated = "2026-01-01T00:00:05Z INFO failed to renew lease ns/a";
    for files in [
        [
            acquired("1231 23:59:59.0") + &failed("0101 00:00:01.0"),
            String::new(),
        ],
        [
            acquired("0110 10:00:00.0") + &failed("0920 10:00:00.0"),
            String::new(),
        ],
        [failed("0101 00:00:01.0"), acquired("1231 23:59:59.0")],
        [dated.to_owned(), acquired("1231 23:59:59.0")],
        [dated.to_owned(), acquired("0101 00:00:01.0")],
    ] {
        assert_eq!(
            events(&[&files[0], &files[1]]),
            "a:Acquired a:RenewFailed",
            "{files:?}"
        );
    }
}

#[test]
fn a_stall_is_exactly_the_requests_that_overlap() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let spans: Vec<_> = (0..8)
            .map(|_| (random.i64(5000..30_000), random.i64(500..4000)))
            .collect();
        let lines = spans
            .iter()
            .enumerate()
            .map(|(id, &(end, took))| trace(id, &id.to_string(), end, took));
        let stalls = merged(&[&lines.collect::<String>()]).stalls;
        assert!(
            stalls
                .windows(2)
                .all(|pair| pair[0].end.at < pair[1].start.at),
            "{spans:?}"
        );
        for (id, &(end, took)) in spans.iter().enumerate() {
            let overlapping = spans
                .iter()
                .filter(|other| other.0 - other.1 <= end && end - took <= other.0);
            let listed = stalls
                .iter()
                .flat_map(|stall| &stall.leases)
                .filter(|lease| lease.name == Some(id.to_string()));
            assert_eq!(
                listed.count(),
                usize::from(overlapping.count() > 1),
                "{spans:?}"
            );
        }
    }
}

fn dressed(style: usize, second: usize, message: &str) -> String {
    let (dated, quoted) = (
        format!("2026-03-01T10:00:{second:02}.25Z"),
        serde_json::json!(message),
    );
    let klog = format!("E0301 10:00:{second:02}.250000       1 leaderelection.go:1] {message}");
    match style {
        0 => klog,
        1 => format!("[pod/a-1/manager] {dated} {klog}"),
        2 => format!("{dated} stderr F {klog}"),
        3 => format!(
            "Mar 01 10:00:{second:02} node-1 manager[7]: level=error msg={quoted} subsys=klog"
        ),
        4 => format!(r#"time="{dated}" level=error msg={quoted}"#),
        5 => format!(r#"{{"level":"error","ts":"{dated}","msg":{quoted}}}"#),
        6 => format!("{dated}\tERROR\t{message}"),
        _ => serde_json::json!({"log": klog + "\n", "stream": "stderr", "time": dated}).to_string(),
    }
}

const MESSAGES: [(&str, Option<LogEventKind>); 6] = [
    (
        "attempting to acquire leader lease ns/a...",
        Some(LogEventKind::Campaigning),
    ),
    (
        "successfully acquired lease ns/a",
        Some(LogEventKind::Acquired),
    ),
    (
        r#"error retrieving resource lock ns/a: Get "https://h/é": EOF"#,
        Some(LogEventKind::RequestFailed),
    ),
    (
        "failed to renew lease ns/a: context deadline exceeded",
        Some(LogEventKind::RenewFailed),
    ),
    ("leader election lost", Some(LogEventKind::Lost)),
    ("reconciled ns/b", None),
];

#[test]
fn the_events_are_the_same_whatever_the_logger_the_echoes_and_the_line_breaks() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let (style, line_break) = (
            random.usize(..8),
            ["\n", "\r\n", "\r", " ", ""][random.usize(..5)],
        );
        let mut said = vec![MESSAGES[0]];
        said.extend((0..8).map(|_| MESSAGES[random.usize(..MESSAGES.len())]));
        let line = |(index, (message, _)): (usize, &(&str, _))| {
            (dressed(style, index * 3, message) + line_break).repeat(random.usize(1..4))
        };
        let log: String = said.iter().enumerate().map(line).collect();
        let timeline = merged(&[&log]);
        let [history] = &timeline.leases[..] else {
            panic!("{log}")
        };
        let read = history
            .entries
            .iter()
            .map(|entry| (entry.event.message.as_str(), Some(entry.event.kind)));
        said.retain(|(_, kind)| kind.is_some());
        assert_eq!(read.collect::<Vec<_>>(), said, "{log}");
    }
}

#[test]
fn damage_to_one_line_spares_the_next() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..1000 {
        let line = match random.usize(..9) {
            8 => trace(1, "a", 900, 600),
            style => dressed(style, 0, MESSAGES[random.usize(..MESSAGES.len())].0),
        };
        let mut bytes = line.into_bytes();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = [b'"', b'\\', b'9', b'{', 0xc3, random.u8(..)][random.usize(..6)];
        }
        bytes.extend(b"\nsuccessfully acquired lease zz/whole");
        // The damaged line itself may be reported.
        let mut logs = Vec::new();
        let _ = log::read(&LogSource::Named("log".into()), &bytes[..], &mut logs, drop);
        let mut events = logs.iter().flat_map(|log| &log.events);
        assert!(
            events.any(|(lease, _)| lease.name.as_deref() == Some("whole")),
            "{bytes:?}"
        );
    }
}
