//! Reads from a server that is overloaded, slow, or behind a broken gateway.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::prelude::*;

const GATEWAY_PAGE: &str = "<html><body>upstream unavailable</body></html>";

#[test]
fn a_read_is_retried_and_a_partial_list_is_never_shown() {
    let ns = Namespace::fresh();
    (0..5).for_each(|n| _ = ns.create(lease(&format!("lock-{n}"), "", 15, 0)));
    let cases = [
        (Fault::Reply(429, &[], ""), "429 Too Many Requests"),
        (
            Fault::Reply(
                500,
                &[],
                r#"{"kind":"Status","code":500,"message":"etcdserver: leader changed"}"#,
            ),
            "leader changed",
        ),
        (
            Fault::Reply(503, &[], GATEWAY_PAGE),
            "503 Service Unavailable",
        ),
        (Fault::Reply(200, &[], GATEWAY_PAGE), "not from Kubernetes"),
        (Fault::CutBody, "cut short"),
        (Fault::LoseReply, "broken off"),
    ];
    lab::side_by_side(cases, |(fault, cause)| {
        for format in ["name", "jsonpath={.items[*].metadata.name}"] {
            let passing = ns.lab.faulty_proxy(fault.clone(), 2, Seen::reads_leases);
            assert_eq!(
                ns.run(&format!("list -o {format} {}", passing.flag))
                    .exits(0)
                    .stdout
                    .matches("lock-")
                    .count(),
                5,
                "{cause}"
            );
        }
        let lasting = ns.lab.faulty_proxy(fault, usize::MAX, Seen::reads_leases);
        let output = ns
            .run(&format!("list --request-timeout=2500ms {}", lasting.flag))
            .exits(1)
            .says(cause)
            .says(&lasting.tls_url);
        assert_eq!(output.lacks("<html>").stdout, "");
    });
}

#[test]
fn retry_after_is_honoured() {
    let ns = Namespace::fresh();
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let proxy = ns.lab.proxy(move |_| {
        let mut times = noted.lock().unwrap();
        times.push(Instant::now());
        if times.len() == 1 {
            Fault::Reply(429, &[("retry-after", "3")], "")
        } else {
            Fault::None
        }
    });
    ns.run(&format!("list {}", proxy.flag))
        .exits(0)
        .says("slow to answer");
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(3));
    let too_long = ns
        .lab
        .proxy(|_| Fault::Reply(429, &[("retry-after", "600")], ""));
    ns.run(&format!("list {}", too_long.flag))
        .exits(1)
        .says("429");
    assert_eq!(too_long.seen().len(), 1);
}

#[test]
fn a_reply_that_is_later_than_its_duration_does_not_age_a_live_lease() {
    let ns = Namespace::fresh();
    let _live = ns.create_live(lease("lock", "a", 6, 0));
    let proxy = ns
        .lab
        .faulty_proxy(Fault::LateReply(10.0), usize::MAX, Seen::reads_leases);
    let patient = ns.spawn(&format!("list {}", proxy.flag));
    ns.run(&format!("list --request-timeout=1 {}", proxy.flag))
        .exits(1)
        .says("timed out after 1s")
        .says(&proxy.tls_url);
    patient
        .finish()
        .exits(0)
        .prints("Held")
        .says("slow to answer");
}
