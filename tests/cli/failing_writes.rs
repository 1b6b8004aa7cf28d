//! Writes that are lost, denied, or race with each other.

use crate::prelude::*;
use lab::incidents::WEBHOOK_CONFIGURATION;

#[test]
fn after_a_lost_write_the_true_outcome_is_reported_and_nothing_is_sent_again() {
    for (fault, flag, code, outcome) in [
        (Fault::LoseReply, "", 0, "Released"),
        (Fault::LoseReply, "--delete", 0, "Deleted"),
        (Fault::LoseRequest, "", 1, "Failed"),
        (Fault::LoseRequest, "--delete", 1, "Failed"),
        (
            Fault::Reply(503, &[("retry-after", "1")], ""),
            "",
            1,
            "Failed",
        ),
        (Fault::Reply(200, &[], "{}"), "--delete", 1, "Failed"),
        (
            Fault::Reply(
                200,
                &[],
                r#"{"apiVersion":"v1","kind":"Status","status":"Failure"}"#,
            ),
            "--delete",
            1,
            "Failed",
        ),
    ] {
        let ns = Namespace::fresh();
        ns.create_aged(abandoned_lease("lock"));
        let proxy = ns.lab.faulty_proxy(fault, 1, Seen::writes_lease);
        let output = ns
            .run(&format!(
                "release lock --yes --timeout=0 -o json {flag} {}",
                proxy.flag
            ))
            .exits(code);
        assert_eq!(output.json()["outcome"], outcome);
        assert_eq!(
            (
                proxy.count(Seen::writes_lease),
                ns.holder("lock").is_empty()
            ),
            (1, code == 0)
        );
    }
}

#[test]
fn when_the_read_after_it_fails_too_the_outcome_is_unknown() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let mut written = false;
    let proxy = ns.lab.proxy(move |seen| {
        written |= seen.writes_lease();
        if written {
            Fault::LoseReply
        } else {
            Fault::None
        }
    });
    ns.run(&format!(
        "release lock --yes --request-timeout=3s {}",
        proxy.flag
    ))
    .exits(1)
    .says("the outcome is unknown");
    assert_eq!(proxy.count(Seen::writes_lease), 1);
}

#[test]
fn a_fence_survives_the_loss_of_every_reply_to_its_writes() {
    let ns = Namespace::fresh();
    let _live = ns.create_live(lease("lock", "a", 5, 0));
    let proxy = ns
        .lab
        .faulty_proxy(Fault::LoseReply, usize::MAX, Seen::writes_lease);
    ns.run(&format!(
        "release lock --yes --force --timeout=0 {}",
        proxy.flag
    ))
    .exits(0)
    .lacks("warning");
    assert_eq!(ns.holder("lock"), "");
    let writes: Vec<bool> = proxy.seen().iter().map(Seen::writes_lease).collect();
    assert!(
        !writes.windows(2).any(|pair| pair == [true, true]),
        "a write followed a lost one with no read between"
    );
}

#[test]
fn of_two_releases_at_once_at_most_one_acts() {
    for (lease, flags) in [
        (abandoned_lease("lock"), ""),
        (lease("lock", "a", 100, 0), "--force --fence-for=5s"),
    ] {
        let ns = Namespace::fresh();
        ns.create_aged(lease);
        let line = format!("release lock --timeout=0 -o json {flags}");
        let mut terminals = [(); 2].map(|()| {
            Terminal::run(
                &ns.lab.plugin_command(&format!("-n {} {line}", ns.name)),
                40,
                400,
            )
        });
        terminals.iter().for_each(|terminal| {
            terminal
                .wait_until("a prompt", |text| {
                    text.contains("[y/N]") || text.contains("Type the")
                })
                .clear()
        });
        terminals
            .iter_mut()
            .for_each(|terminal| terminal.press(if flags.is_empty() { "y\r" } else { "lock\r" }));
        let results = terminals
            .each_ref()
            .map(|terminal| terminal.wait_until("a result", |text| text.contains("\"message\"")));
        assert_eq!(
            results
                .iter()
                .filter(|text| text.contains(r#""outcome":"Released""#))
                .count(),
            1,
            "{results:?}"
        );
    }
}

#[test]
fn a_denial_is_named_and_a_forbidden_event_fails_nothing() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("dead"));
    ns.create(lease("held", "a", 100, 0));
    let rules = |verbs: Value| json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs}]);
    let (reader, writer) = (
        ns.user_with("reader", rules(json!(["get"]))),
        ns.user_with("writer", rules(json!(["get", "patch"]))),
    );
    let lines = [
        "release dead --yes --force --no-fence --timeout=0",
        "release held --yes --force --fence-for=1s --timeout=0",
    ];
    for line in lines {
        ns.run(&format!("{line} {reader}"))
            .exits(1)
            .says("cannot patch resource")
            .says("needs the right to patch");
    }
    ns.lab
        .unreachable_webhook(json!({"matchLabels": {"kubernetes.io/metadata.name": ns.name}}));
    let rehearsal = || ns.run("release dead --dry-run=server").code;
    wait_for("the webhook", || (rehearsal() == Some(1)).then_some(()));
    for line in lines {
        ns.run(line)
            .exits(1)
            .says("failed calling webhook \"validate.policy.example.com\"");
    }
    ns.lab.api().delete(WEBHOOK_CONFIGURATION);
    wait_for("the webhook to go", || {
        (rehearsal() == Some(0)).then_some(())
    });
    ns.run(&format!("{} {writer}", lines[0]))
        .exits(0)
        .prints("released")
        .says("no Event was recorded");
}

#[test]
fn a_write_that_gets_429_is_sent_again_after_the_pause_that_was_asked_for() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let busy = Fault::Reply(429, &[("retry-after", "1")], "");
    let proxy = ns.lab.faulty_proxy(busy, 2, Seen::writes_lease);
    let start = std::time::Instant::now();
    ns.run(&format!("release lock --yes --timeout=0 {}", proxy.flag))
        .exits(0);
    assert!(start.elapsed().as_secs() >= 2);
    assert_eq!(proxy.count(Seen::writes_lease), 3);
}
