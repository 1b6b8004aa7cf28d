//! `history -f`: audit logs, saved watches, bundles and logs.

use std::io::Write;

use crate::history::leaders;
use crate::prelude::*;
use lab::processes::Workspace;

const SAVED_WATCH: &str = include_str!("../../fixtures/format-1/watch.jsonl");
const AUDIT: &str = include_str!("../../fixtures/history/audit.jsonl");
const PODS: &str = include_str!("../../fixtures/history/pods.log");

/// Two workloads with accounts of their own share a Lease. The first is fenced, and the second shuts down.
fn audited_handovers(level: &str) -> Vec<String> {
    let lab = Lab::start_audited(level);
    let ns = lab.namespace("shop");
    let nodes = ns.nodes(1);
    let start = |name| {
        ns.workload(name)
            .replicas(1)
            .lease("cart")
            .releases_on_exit()
            .restart_delay(600.0)
            .start(&nodes)
    };
    let blue = start("blue");
    blue.leader();
    let green = start("green");
    lab.kubectl("label lease cart -n shop team=a").exits(0);
    ns.run("release cart --force --yes").exits(0);
    green.leader().signal(Signal::SIGTERM);
    wait_for("the release", || ns.holder("cart").is_empty().then_some(()));
    let line = format!("history shop/cart -o json -f {}", lab.audit_log().display());
    let found = leaders(lab.workspace.run(&line, ""), "client");
    let short = |row: String| {
        row.replace("system:serviceaccount:shop:", "")
            .replace(" at 127.0.0.1", "")
    };
    found.into_iter().map(short).collect()
}

#[test]
fn a_real_audit_log_at_request_level_shows_a_fence_and_a_release() {
    assert_eq!(
        audited_handovers("Request"),
        ["blue Fenced Displaced", "green Released Shutdown"]
    );
}

#[test]
fn a_real_audit_log_at_metadata_level_shows_who_wrote() {
    assert_eq!(
        audited_handovers("Metadata"),
        ["blue Fenced Displaced", "green"]
    );
}

#[test]
fn an_audit_log_and_logs_explain_each_other() {
    let workspace = Workspace::new();
    let pods = workspace.file("pods.log", PODS);
    let alone = leaders(
        workspace.run("history cart -o json -f -", AUDIT),
        "holderIdentity",
    );
    assert_eq!(alone, ["cart-0 Lost Unknown", "cart-1"]);
    let by_pod_names = workspace.run("history sts/mail -o json -f -", AUDIT);
    assert_eq!(
        leaders(by_pod_names, "holderIdentity"),
        ["mail-0 Lost Unknown", "mail-1"]
    );
    let together = workspace.run(&format!("history cart -o json -f - -f {pods}"), AUDIT);
    assert_eq!(
        leaders(together, "pod"),
        ["cart-0 Lost Datastore", "cart-1"]
    );
}

#[test]
fn a_watch_that_the_first_release_saved_is_read() {
    let run =
        |name: &str| Workspace::new().run(&format!("history {name} -o json -f -"), SAVED_WATCH);
    assert_eq!(
        leaders(run("cart-leader"), "holderIdentity"),
        ["cart-0 Fenced Displaced"]
    );
    assert_eq!(leaders(run("orders-leader"), "ended").len(), 2);
}

/// Version 0.2.0 wrote the file: never edit it.
#[test]
fn a_watch_that_the_second_release_saved_is_read() {
    let saved = include_str!("../../fixtures/format-2/watch.jsonl");
    for (name, expected) in [
        (
            "cart",
            &["cart-0 Lost Unknown", "cart-1 Fenced Displaced", "cart-2"][..],
        ),
        ("mail", &["mail-0 Deleted Displaced"]),
        ("queue", &["queue-0"]),
    ] {
        let output = Workspace::new().run(&format!("history {name} -o json -f -"), saved);
        assert_eq!(output.stderr, "");
        assert_eq!(leaders(output, "holderIdentity"), expected);
    }
}

#[test]
fn a_bundle_gives_its_leases_events_and_logs() {
    let pod = |name: &str| {
        let owner =
            json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "cart", "uid": "1"}]);
        pod(name, "n1").with(json!({"metadata": {"namespace": "shop", "ownerReferences": owner}}))
    };
    let lease = bare_lease(
        "cart",
        json!({"holderIdentity": "cart-1", "leaseDurationSeconds": 15,
        "acquireTime": "2026-03-01T10:00:20.000000Z", "renewTime": "2026-03-01T10:30:00.000000Z"}),
    );
    let event = object("v1", "Event", "led").with(json!({
        "involvedObject": {"kind": "Lease", "namespace": "shop", "name": "cart"},
        "message": "cart-0 became leader", "lastTimestamp": "2026-03-01T09:40:00Z",
    }));
    let list = |items: Value| {
        format!(
            "{:#}",
            json!({"apiVersion": "v1", "kind": "List", "items": items})
        )
    };
    // Python's elector never names its Lease.
    let log = "2026-03-01 10:00:01,000 Failed to update lock as (403)\n2026-03-01 10:00:05,000 stopped leading\n";
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in [
        (
            "leases/shop.json",
            list(json!([
                lease.with(json!({"metadata": {"namespace": "shop"}}))
            ])),
        ),
        (
            "pods/shop.json",
            list(json!([pod("cart-0"), pod("cart-1")])),
        ),
        ("events/shop.json", list(json!([event]))),
        ("pods/logs/shop/cart-0/main-previous.log", log.to_owned()),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(
            &mut header,
            format!("cluster-resources/{path}"),
            text.as_bytes(),
        )
        .unwrap();
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&tar.into_inner().unwrap()).unwrap();
    let output = Workspace::new().run("history sts/cart -o json -f -", gzip.finish().unwrap());
    assert_eq!(leaders(output, "pod"), ["cart-0 Lost Forbidden", "cart-1"]);
}

#[test]
fn kubectls_cluster_info_dump_gives_its_events_and_its_logs() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").replicas(1).start(&ns.nodes(1));
    let leader = cart.leader();
    // Only the log then knows of the present leader, and only an Event of the earlier one.
    let delete = format!("delete events --all -n {}", ns.name);
    ns.lab.kubectl(&delete).exits(0);
    ns.create(object("v1", "Event", "led").with(json!({
        "involvedObject": {"kind": "Lease", "namespace": ns.name, "name": "cart"},
        "message": "earlier became leader", "lastTimestamp": ago(600),
    })));
    for format in ["json", "yaml"] {
        let command = format!("cluster-info dump --namespaces {} -o {format}", ns.name);
        let dump = ns.lab.kubectl(&command).exits(0).stdout;
        let output = Workspace::new().run("history -f -", &dump).exits(0);
        output.prints("earlier").prints(&leader.name);
        let cut = &dump[..dump.find("==== END").unwrap()];
        Workspace::new()
            .run("history -f -", cut)
            .exits(1)
            .says("cut short");
    }
}

#[test]
fn an_empty_file_is_not_taken_for_a_quiet_log() {
    for command in ["history -f -", "timeline"] {
        Workspace::new()
            .run(command, "")
            .says("standard input is empty");
    }
}

#[test]
fn a_log_that_names_no_lease_is_used_once_the_user_names_it() {
    let log = "2026-03-01 10:00:00,000 INFO cart-0 successfully acquired lease\n";
    let workspace = Workspace::new();
    workspace
        .run("history -f -", log)
        .exits(0)
        .says("because they name no Lease");
    let named = workspace.run("history shop/cart -o json -f -", log);
    assert_eq!(leaders(named, "holderIdentity"), ["cart-0"]);
}

#[test]
fn a_holders_name_cannot_drive_the_terminal() {
    let audit = AUDIT.replace("cart-1", r"\u001b[2J");
    Workspace::new()
        .run("history -f -", audit)
        .exits(0)
        .prints(r"\u{1b}[2J")
        .lacks("\x1b");
}

#[test]
fn a_log_that_prints_its_configuration_is_still_a_log() {
    let configuration =
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";
    for log in [
        format!("{configuration}{}{PODS}", "# a comment\n".repeat(500)),
        format!(
            "apiVersion: v1\nkind: Pod\n{}",
            json!({"severity": "INFO", "text": PODS})
        ),
        format!("I0301 09:00:00.000000 1 a.go:1] Using:\napiVersion: v1\nkind: Pod\n{PODS}"),
    ] {
        let found = leaders(Workspace::new().run("history -o json -f -", log), "pod");
        assert_eq!(found, ["cart-0 Lost Datastore", "cart-1"]);
    }
}
