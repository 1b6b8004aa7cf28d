//! `kubectl lease history` of a cluster.

mod files;

use crate::prelude::*;
use lab::kubelet::pod::Pod;
use lab::processes::Workspace;
use lab::workload::options::{Kind, Program};

/// Each leader of the first Lease as `name Ended causeKind`.
fn leaders(output: Output, name: &str) -> Vec<String> {
    let report = output.exits(0).json();
    let row = |leader: &Value| {
        let cells = [name, "ended", "causeKind"].map(|field| leader[field].as_str());
        cells.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let leaders = report["leases"][0]["leaders"].as_array();
    leaders
        .unwrap_or_else(|| panic!("{report}"))
        .iter()
        .map(row)
        .collect()
}

#[test]
fn a_workloads_history_has_each_leader_and_how_it_ended() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").replicas(2).start(&ns.nodes(2));
    let killed = cart.leader();
    killed.signal(Signal::SIGKILL);
    let displaced = cart.leader_after(&killed.leaderships()[0]);
    ns.run("release cart --force --yes --reason drill").exits(0);
    let present = cart.leader_after(&cart.leaderships()[1]);

    let expected = [
        format!("{} Lost Unknown", killed.name),
        format!("{} Fenced Displaced", displaced.name),
        present.name.clone(),
    ];
    let found = leaders(ns.run("history deploy/cart -o json"), "pod");
    // A second restart of one Pod replaces the record of its first exit.
    if killed.name == displaced.name {
        assert!(found[0].starts_with(&killed.name), "{found:?}");
        assert_eq!(found[1..], expected[1..]);
    } else {
        assert_eq!(found, expected);
    }
    ns.run("history cart")
        .exits(0)
        .prints("took the Lease from it with a fence: drill")
        .prints("present leader");
}

#[test]
fn the_previous_log_gives_the_cause_and_a_user_who_cannot_read_it_is_told() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .kind(Kind::StatefulSet)
        .replicas(1)
        .start(&ns.nodes(1));
    let pod = cart.leader();
    let role = format!(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings/cart-leader-election",
        ns.name
    );
    ns.lab.api().delete(&role);
    wait_for("the leader to restart", || {
        (pod.restarts() > 0).then_some(())
    });

    let report = wait_for("the restart to be reported", || {
        let report = ns.run("history cart -o json").exits(0).json();
        (report["leases"][0]["leaders"][0]["ended"] == "Lost").then_some(report)
    });
    let leader = &report["leases"][0]["leaders"][0];
    assert_eq!(leader["causeKind"], "Forbidden", "{report}");
    assert!(
        leader["evidence"]
            .as_str()
            .unwrap()
            .contains("is forbidden"),
        "{report}"
    );

    let user = ns.user_with(
        "no-logs",
        json!([{"apiGroups": ["coordination.k8s.io", "", "apps"], "verbs": ["get", "list"],
            "resources": ["leases", "pods", "events", "statefulsets"]}]),
    );
    ns.run(&format!("history cart {user}"))
        .exits(0)
        .prints(&pod.name)
        .says("no permission to read Pod logs");
}

#[test]
fn a_log_over_the_limit_is_reported_and_its_end_is_still_read() {
    let ns = Namespace::fresh();
    let script = r#"yes "$(printf '%01000d' 0)" | head -n 17000
        echo 'successfully acquired lease'; echo 'Failed to update lock: Unauthorized'; echo 'stopped leading'
        exec sleep 600"#;
    let cart = ns
        .workload("cart")
        .replicas(1)
        .program(Program::script(script));
    let cart = cart.ready_after("stopped leading").start(&ns.nodes(1));
    let pod = &cart.pods()[0];
    ns.create(lease("cart", &pod.name, 600, 0).with(json!({"spec": {"acquireTime": ago(0)}})));
    ns.run("history cart")
        .exits(0)
        .says("only a part was read of the logs that are over 16 MiB")
        .prints("rejected the client's credentials");
}

#[test]
fn what_came_before_the_present_holder_is_reported_as_not_seen() {
    let ns = Namespace::fresh();
    ns.create(lease("cart", "cart-0", 600, 0).with(json!({"spec": {"acquireTime": ago(3600)}})));
    let report = ns.run("history --since 3h -o json").exits(0).json();
    let lease = &report["leases"][0];
    assert_eq!(lease["leaders"][0].get("ended"), None);
    assert_eq!(
        lease["notSeen"],
        json!([{"from": report["from"], "to": lease["leaders"][0]["from"]}])
    );
    ns.run("history --since 3h").prints("Not seen: ");
    ns.run("history --since 30m").exits(0).lacks("Not seen");
    ns.run("history missing").exits(1).says("not found");
}

#[test]
fn a_deleted_lease_is_known_by_its_events() {
    let ns = Namespace::fresh();
    ns.create(object("v1", "Event", "led").with(json!({
        "involvedObject": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "namespace": ns.name, "name": "cart"},
        "reason": "LeaderElection", "message": "cart-0 became leader", "lastTimestamp": ago(300),
    })));
    let found = leaders(ns.run("history cart -o json"), "holderIdentity");
    assert_eq!(found, ["cart-0 Deleted Displaced"]);
}

#[test]
fn an_incident_lasts_while_requests_fail_and_not_until_a_new_leader() {
    let timeout = r#"Get "https://h/leases/x?timeout=5s": context deadline exceeded"#;
    let log = format!(
        "[pod/slow-0/c] 2026-03-01T09:00:00.0Z successfully acquired lease shop/slow
[pod/cart-0/c] 2026-03-01T10:00:05.0Z error retrieving resource lock shop/cart: {timeout}
[pod/cart-0/c] 2026-03-01T10:00:10.0Z failed to renew lease shop/cart: context deadline exceeded
[pod/mail-0/c] 2026-03-01T10:00:09.0Z error retrieving resource lock shop/mail: etcdserver: leader changed
[pod/mail-0/c] 2026-03-01T10:00:11.0Z failed to renew lease shop/mail: context deadline exceeded
[pod/cart-1/c] 2026-03-01T10:00:19.0Z error retrieving resource lock shop/cart: {timeout}
[pod/cart-1/c] 2026-03-01T10:00:37.0Z successfully acquired lease shop/cart
[pod/cart-1/c] 2026-03-01T10:00:45.0Z Failed to update lock: Unauthorized"
    );
    let report = Workspace::new()
        .run("history -o json -f -", log)
        .exits(0)
        .json();
    let incident = json!({
        "start": "2026-03-01T10:00:10Z", "end": "2026-03-01T10:00:11Z", "seconds": 19,
        "leases": ["shop/cart", "shop/mail"], "survivors": ["shop/slow"],
        "causeKind": "Datastore", "cause": "etcd was slow or unavailable",
    });
    assert_eq!(report["incidents"], json!([incident]));
}

#[test]
fn a_leader_that_died_with_its_node_is_lost() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(2);
    let cart = ns.workload("cart").replicas(2).start(&nodes);
    let old = cart.leader();
    wait_for("its Event", || {
        ns.run("describe cart")
            .stdout
            .contains("became leader")
            .then_some(())
    });
    nodes
        .iter()
        .find(|node| node.name == old.node)
        .unwrap()
        .lose();
    old.signal(Signal::SIGSTOP);
    cart.leader_other_than(&old);
    let found = leaders(ns.run("history cart -o json"), "pod");
    assert_eq!(found[0], format!("{} Lost Unknown", old.name));
    ns.run("history cart").prints("is not Ready");
}

#[test]
fn a_real_etcd_stall_is_one_incident() {
    let lab = Lab::start();
    let ns = lab.namespace("stall");
    let nodes = ns.nodes(1);
    let start = |name, timings| ns.workload(name).replicas(1).timings(timings).start(&nodes);
    // A first error that names no timeout cannot be dated back, so only half of the deadline is sure to show.
    let brisk = [start("cart", [8, 6, 1]), start("mail", [8, 6, 1])];
    let patient = start("queue", [120, 90, 5]);
    patient.leader();
    let fallen = brisk.each_ref().map(|workload| workload.leader());

    let stalled = std::time::Instant::now();
    lab.stall_etcd();
    wait_for("both to lose their Leases", || {
        let has_lost = |pod: &Pod| pod.leaderships()[0].to.is_some();
        fallen.iter().all(has_lost).then_some(())
    });
    lab.resume_etcd();
    let stalled = stalled.elapsed().as_secs();

    let report = wait_for("a cause in the logs, and the survivor's renewal", || {
        let report = ns.run("history -o json").json();
        let kind = report["incidents"][0]["causeKind"].as_str()?;
        let has_survivor = report["incidents"][0]["survivors"] != json!([]);
        (kind != "Unknown" && has_survivor).then_some(report)
    });
    let [incident] = &report["incidents"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(incident["leases"], json!(["stall/cart", "stall/mail"]));
    assert_eq!(incident["survivors"], json!(["stall/queue"]), "{report}");
    assert_eq!(incident["causeKind"], "Timeout");
    let leaders = report["leases"][0]["leaders"].as_array().unwrap();
    let is_first = |leader: &&Value| leader["holderIdentity"] == leaders[0]["holderIdentity"];
    assert_eq!(leaders.iter().filter(is_first).count(), 1, "{report}");
    let seconds = incident["seconds"].as_u64().unwrap();
    assert!((3..=stalled + 2).contains(&seconds), "{incident}");
    ns.run("history").prints("kubectl lease risks -A --outage=");
}
