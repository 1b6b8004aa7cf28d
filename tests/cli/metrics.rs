//! `metrics`, once and as a server.

use std::io::Read;

use crate::contexts::Clusters;
use crate::manifests::{Reach, grant};
use crate::prelude::*;
use lab::exporter::Exporter;
use lab::workload::options::Program;

const LISTEN: &str = "metrics --listen 127.0.0.1:0 --interval 1s";
const UP: &str = "kubectl_lease_up 1";
const DOWN: &str = "kubectl_lease_up 0";

/// The start of a sample that is about one Lease.
fn sample(metric: &str, ns: &Namespace, lease: &str) -> String {
    format!(
        r#"kubectl_lease_{metric}{{namespace="{}",lease="{lease}""#,
        ns.name
    )
}

fn state(ns: &Namespace, lease: &str, state: &str) -> String {
    format!(
        r#"{},type="Election",state="{state}"}} 1"#,
        sample("state", ns, lease)
    )
}

/// The check and severity of each finding about `lease`.
fn findings(page: &str, lease: &str) -> Vec<String> {
    let finding = format!(
        r#"kubectl_lease_finding\{{check="(.*)",severity="(.*)",namespace=".*",lease="{lease}"\}} 1"#
    );
    let finding = regex::Regex::new(&finding).unwrap();
    let found = finding.captures_iter(page);
    found
        .map(|found| format!("{} {}", &found[1], &found[2]))
        .collect()
}

fn value(page: &str, sample: &str) -> u64 {
    let line = page.lines().find(|line| line.starts_with(sample));
    let line = line.unwrap_or_else(|| panic!("no {sample} in\n{page}"));
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn once_it_prints_each_lease_and_only_counts_held_heartbeats() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("held", "a", HOUR, 100));
    ns.create_aged(abandoned_lease("left-over"));
    ns.create(terraform_lock("lock-tfstate-default-prod", "id", 10));
    let konnectivity = json!({"metadata": {"labels": {"k8s-app": "konnectivity-server"}}});
    ns.create(lease("beating", "a", HOUR, 0).with(konnectivity.clone()));
    ns.create_aged(lease("stopped", "a", 30, 600).with(konnectivity));
    let output = ns
        .run("metrics")
        .exits(0)
        .prints(UP)
        .prints(&state(&ns, "held", "Held"))
        .prints(&state(&ns, "left-over", "Stale"))
        .prints(r#"lease="lock-tfstate-default-prod",type="Lock",state="Locked"} 1"#)
        .prints(r#"lease="stopped",type="Heartbeat",state="Stale"} 1"#)
        .prints(r#"kubectl_lease_heartbeats{state="Held"} 1"#)
        .prints(r#"kubectl_lease_heartbeats{state="Stale"} 1"#)
        .lacks("beating");
    let page = &output.stdout;
    assert!((99..190).contains(&value(page, &sample("renewal_age_seconds", &ns, "held"))));
    assert_eq!(value(page, &sample("holder_changes_total", &ns, "held")), 3);
    assert_eq!(findings(page, "left-over"), ["dead-holder info"]);
    let ignoring = ns.run("metrics --ignore */left-*").exits(0);
    assert!(findings(&ignoring.stdout, "left-over").is_empty());
}

#[test]
fn a_cluster_that_fails_is_down_and_the_others_are_labelled() {
    let clusters = Clusters::new();
    clusters.west.create(lease("lock", "a", HOUR, 0));
    let flags = format!("-n {} --all-contexts", clusters.west.name);
    let once = clusters.run(&format!("metrics {flags} --request-timeout 5s"));
    let once = once.exits(1).says("error: [hung] ").stdout;
    let exporter =
        Exporter::start(clusters.spawn(&format!("{LISTEN} {flags} --request-timeout 10m")));
    exporter.wait_for(r#"kubectl_lease_up{context="east"} 1"#);
    let served = exporter.wait_for(r#"kubectl_lease_up{context="west"} 1"#);
    for page in [once, served] {
        for (context, up) in [("east", 1), ("hung", 0), ("locked", 0), ("west", 1)] {
            assert_eq!(
                value(
                    &page,
                    &format!(r#"kubectl_lease_up{{context="{context}"}}"#)
                ),
                up
            );
        }
        assert_eq!(
            value(&page, r#"kubectl_lease_state{context="west",namespace="#),
            1
        );
        assert_eq!(page.matches("# TYPE kubectl_lease_up ").count(), 1);
    }
    exporter.process.expect(r#""context":"west""#);
}

#[test]
fn it_follows_a_lease_from_creation_to_deletion_and_exits_0_on_sigterm() {
    let ns = Namespace::fresh();
    let exporter = Exporter::start(ns.spawn(LISTEN));
    exporter.wait_for(UP);
    ns.create(lease("lock", "a", HOUR, 0));
    let changes = sample("holder_changes_total", &ns, "lock");
    assert_eq!(
        value(&exporter.wait_for(&state(&ns, "lock", "Held")), &changes),
        0
    );
    ns.patch_spec(
        "lock",
        json!({"holderIdentity": "b", "renewTime": ago(0), "leaseDurationSeconds": 1}),
    );
    let page = exporter.wait_for(&state(&ns, "lock", "Stale"));
    assert_eq!(value(&page, &changes), 1);
    assert!(!page.contains(&state(&ns, "lock", "Held")));
    exporter.wait_until("a finding", |page| !findings(page, "lock").is_empty());
    ns.delete_lease("lock");
    exporter.wait_until("the series to go", |page| !page.contains(r#"lease="lock""#));

    exporter.process.signal(Signal::SIGTERM);
    let events = exporter.process.finish().exits(0).json_lines();
    let kinds: Vec<_> = events
        .iter()
        .map(|event| event["event"].as_str().unwrap())
        .collect();
    assert_eq!(kinds, ["Created", "Acquired", "Stale", "Deleted"]);
}

#[test]
fn only_real_trouble_is_a_finding_that_the_alerts_select() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let idle = ns.workload("idle").replicas(1).program(Program::Idle);
    let _idle = idle.lease("no-leader").start(&nodes);
    let workload =
        json!({"metadata": {"annotations": {"kubectl-lease/workload": "deployment/idle"}}});
    ns.create(lease("no-leader", "", 15, 0).with(workload));
    ns.create_aged(lease("dead", "elsewhere", 15, 120));
    ns.create_aged(lease(
        "left-over",
        &identity("web-7d9f8b6c5d-x2x9z"),
        15,
        120,
    ));
    ns.create(lease("slow-clock", "a", 60, 0));
    let behind = Habit {
        clock_behind: HOUR,
        ..Habit::STEADY
    };
    let _renewer = ns.keep_renewing("slow-clock", behind);

    let exporter = Exporter::start(ns.spawn(LISTEN));
    let page = exporter.wait_until("no-leader", |page| !findings(page, "no-leader").is_empty());
    assert_eq!(findings(&page, "no-leader"), ["no-leader error"]);
    assert_eq!(findings(&page, "dead"), ["dead-holder warning"]);
    assert_eq!(findings(&page, "left-over"), ["dead-holder info"]);
    assert!(
        findings(&page, "slow-clock")
            .iter()
            .all(|it| it.starts_with("clock-skew"))
    );
    assert!(page.contains(&state(&ns, "slow-clock", "Held")), "{page}");
    assert!(value(&page, &sample("renewal_age_seconds", &ns, "slow-clock")) < 60);
}

#[test]
fn it_starts_in_an_outage_and_calls_nothing_stale_while_it_cannot_see() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    ns.create_aged(abandoned_lease("left-over"));
    let _renewer = ns.create_live(lease("live", "a", 5, 0));
    lab.kill_server();
    let exporter = Exporter::start(ns.spawn(&format!("{LISTEN} --request-timeout 2s")));
    exporter.process.expect("still trying");
    exporter.wait_for(DOWN);
    assert!(exporter.get("/healthz").starts_with("HTTP/1.1 200"));
    lab.start_server();
    exporter.wait_for(&state(&ns, "live", "Held"));
    exporter.wait_for(&state(&ns, "left-over", "Stale"));

    lab.stall_etcd();
    let stalled = std::time::Instant::now();
    exporter.wait_for(DOWN);
    exporter.wait_until("the stall to last two durations", |page| {
        assert!(
            page.contains(DOWN) && page.contains(&state(&ns, "live", "Unknown")),
            "{page}"
        );
        assert!(
            !page.contains("Stale") && !page.contains("kubectl_lease_finding{"),
            "{page}"
        );
        stalled.elapsed().as_secs() >= 10
    });
    lab.resume_etcd();
    exporter.wait_for(&state(&ns, "live", "Held"));
    let events = exporter.process.stdout();
    assert!(!events.contains(r#""event":"Stale""#), "{events}");
}

#[test]
fn it_follows_a_rotated_service_account_token() {
    let ns = Namespace::fresh();
    ns.lab
        .kubectl(&format!("create serviceaccount exporter -n {}", ns.name))
        .exits(0);
    let account = format!("system:serviceaccount:{}:exporter", ns.name);
    grant(&ns, Reach::Namespace, "reader", &account);
    // A token that is bound to an object stops working when that is deleted.
    let token = |secret: &str| {
        ns.create(object("v1", "Secret", secret));
        let flags = format!("--bound-object-kind=Secret --bound-object-name={secret}");
        ns.lab
            .kubectl(&format!("create token exporter -n {} {flags}", ns.name))
            .exits(0)
            .stdout
    };
    let old = token("old");
    let file = ns.lab.workspace.file("token", &old);
    let kubeconfig = ns
        .lab
        .kubeconfig_for(ns.lab.cluster(), json!({"tokenFile": file}));
    let exporter = Exporter::start(ns.spawn(&format!("{LISTEN} --kubeconfig {kubeconfig}")));
    exporter.wait_for(UP);

    std::fs::write(&file, token("new")).unwrap();
    ns.lab
        .api()
        .delete(&format!("/api/v1/namespaces/{}/secrets/old", ns.name));
    wait_for("the old token to be refused", || {
        let listed = ns.run(&format!("list --token {}", old.trim()));
        listed.stderr.contains("Unauthorized").then_some(())
    });
    // Only a new request, which needs the new token, can confirm that a Lease is Stale.
    ns.create(lease("lock", "a", 1, 0));
    exporter.wait_for(&state(&ns, "lock", "Stale"));
}

#[test]
fn checks_that_it_has_no_right_to_make_are_reported() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let rules = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list", "watch"]}]);
    let user = ns.user_with("leases-only", rules);
    ns.run(&format!("metrics {user}"))
        .exits(0)
        .prints(r#"kubectl_lease_check_skipped{check="dead-holder"} 1"#)
        .says("warning: skipped ");
}

#[test]
fn it_serves_two_paths_and_limits_its_clients() {
    let ns = Namespace::fresh();
    let exporter = Exporter::start(ns.spawn(LISTEN));
    let status = |reply: String| reply.split(' ').nth(1).unwrap_or_default().to_owned();
    assert!(
        exporter
            .get("/metrics?x=1")
            .contains("content-type: text/plain; version=0.0.4")
    );
    for path in ["/", "/metrics/", "/debug/pprof"] {
        assert_eq!(status(exporter.get(path)), "404");
    }
    assert_eq!(
        status(exporter.send("POST /metrics HTTP/1.1\r\n\r\n")),
        "405"
    );
    assert_eq!(status(exporter.send("nonsense\r\n\r\n")), "400");
    let long = format!(
        "GET /metrics HTTP/1.1\r\nCookie: {}\r\n\r\n",
        "x".repeat(100_000)
    );
    assert!(["431", ""].contains(&status(exporter.send(&long)).as_str()));

    let mut idle: Vec<_> = (0..40).map(|_| exporter.connect()).collect();
    assert_eq!(status(exporter.get("/healthz")), "200");
    idle[0].set_nonblocking(true).unwrap();
    assert_eq!(
        idle[0].read(&mut [0]).unwrap(),
        0,
        "the oldest is closed to make room"
    );
    assert_eq!(
        idle[39].read(&mut [0]).unwrap(),
        0,
        "the newest is closed in time"
    );

    let taken = ns.run(&format!("metrics --listen {}", exporter.address));
    taken.exits(1).says("cannot listen on 127.0.0.1:");
    ns.run("metrics --listen 9090").exits(2).says("HOST:PORT");
}

#[test]
fn it_keeps_serving_when_nobody_reads_its_events() {
    let ns = Namespace::fresh();
    let holder = "x".repeat(20_000);
    for n in 0..8 {
        ns.create(lease(&format!("lock-{n}"), &holder, HOUR, 0));
    }
    let pipe = ns.lab.workspace.path("pipe");
    let script = format!(
        "-c 'mkfifo {1} && exec kubectl-lease -n {0} {LISTEN} 1<>{1}'",
        ns.name,
        pipe.display()
    );
    let exporter = Exporter::start(ns.lab.workspace.spawn(&mut ns.lab.command("sh", &script)));
    exporter.wait_for(&state(&ns, "lock-7", "Held"));
    exporter.process.signal(Signal::SIGTERM);
    exporter.process.finish().exits(0);
}
