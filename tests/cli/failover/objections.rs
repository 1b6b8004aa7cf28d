//! What objects to stopping a leader, by a fence as much as by an eviction.

use crate::failover::{at_prompt, is_eviction, patch, staged};
use crate::manifests::{Reach, grant};
use crate::prelude::*;
use lab::workload::options::{Kind, Program};

fn protected() -> Value {
    json!({"metadata": {"annotations": {"kubectl-lease/protected": "ask first"}}})
}

fn is_terminating(ns: &Namespace, pod: &str) -> bool {
    let path = format!("/api/v1/namespaces/{}/pods/{pod}", ns.name);
    !ns.lab.api().get(&path)["metadata"]["deletionTimestamp"].is_null()
}

#[test]
fn a_lease_that_is_protected_during_the_prompt_is_left_alone() {
    for (line, name) in [
        ("failover cart", "cart"),
        ("failover cart", "other"),
        ("release cart --force --fence-for=1s", "cart"),
    ] {
        let ns = Namespace::fresh();
        let [leader, _] = staged(&ns, "cart", 300);
        ns.create(lease("other", &identity(&leader), 300, 0));
        let mut terminal = at_prompt(&ns, line);
        patch(&ns, name, protected());
        let before = ns.lease("cart");
        terminal.press("cart\r");
        terminal.exits(3);
        assert!(ns.lease("cart") == before && !is_terminating(&ns, &leader));
    }
}

#[test]
fn a_pod_that_holds_a_protected_lease_in_any_namespace_is_not_stopped() {
    let (ns, elsewhere) = (Namespace::fresh(), Namespace::fresh());
    let [leader, _] = staged(&ns, "guardian", 300);
    elsewhere.create(lease("primary", &leader, 300, 0).with(protected()));
    for line in ["failover", "failover --method=fence", "release --force"] {
        ns.run(&format!("{line} guardian --yes"))
            .exits(3)
            .says(&format!(
                "also holds {}/primary, which is protected",
                elsewhere.name
            ));
    }
    assert_eq!(ns.holder("guardian"), identity(&leader));
}

#[test]
fn a_budget_also_stops_a_fence_that_was_not_asked_for() {
    let ns = Namespace::fresh();
    let options = ns.workload("db").kind(Kind::StatefulSet);
    let database = options.program(Program::Idle).start(&ns.nodes(1));
    database.disruption_budget(2);
    ns.create(lease("db", &identity("db-0"), 300, 0));
    let reader = grant(&ns, Reach::Namespace, "reader", &ns.name);
    ns.run("failover db --yes")
        .exits(3)
        .says("disruption budget db");
    for line in ["failover db --method=fence", "release db --force"] {
        ns.run(&format!("{line} --dry-run"))
            .exits(0)
            .says("does not obey a disruption budget")
            .says("budget db");
    }
    ns.run(&format!("failover db --dry-run {reader}"))
        .exits(0)
        .prints("would be moved")
        .says("no permission to list disruption budgets")
        .says("no permission to try the write");

    let selector = json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}});
    ns.create(object("policy/v1", "PodDisruptionBudget", "second").with(selector));
    ns.run("failover db --yes")
        .exits(3)
        .says("more than one PodDisruptionBudget");
}

#[test]
fn a_busy_server_is_no_budget() {
    let ns = Namespace::fresh();
    let [leader, _] = staged(&ns, "cart", 300);
    let busy = Fault::Reply(429, &[], "Too many requests, please try again later.");
    let proxy = ns.lab.faulty_proxy(busy.clone(), usize::MAX, is_eviction);
    ns.run(&format!("failover cart --yes {}", proxy.flag))
        .exits(1)
        .says("cannot evict")
        .lacks("budget");
    assert!(!is_terminating(&ns, &leader));
    let proxy = ns.lab.faulty_proxy(busy, 1, is_eviction);
    ns.spawn(&format!("failover cart --yes {}", proxy.flag))
        .expect("evicted");
    assert!(is_terminating(&ns, &leader));
}

#[test]
fn nodes_that_cannot_be_read_do_not_pass_for_ready_and_not_cordoned() {
    let ns = Namespace::fresh();
    let web = ns.workload("web").start(&ns.nodes(2));
    let leader = web.leader();
    let lists_nodes = |seen: &Seen| seen.path.starts_with("/api/v1/nodes");
    let proxy = ns
        .lab
        .faulty_proxy(Fault::Reply(400, &[], ""), usize::MAX, lists_nodes);
    ns.run(&format!("failover web --yes {}", proxy.flag))
        .exits(1)
        .says("cannot see which Nodes are cordoned");
    assert_eq!(web.leader().name, leader.name);
}

#[test]
fn a_look_up_of_the_standbys_rights_that_is_slow_or_fails_drops_no_guard() {
    let ns = Namespace::fresh();
    let options = ns.workload("web").program(Program::Idle);
    let web = options.lease_verbs(&["get"]).start(&ns.nodes(1));
    let sibling = web.pods().remove(0).name;
    let gone = format!("{}zzzzz", &sibling[..sibling.len() - 5]);
    let before = ns.create_aged(lease("web", &identity(&gone), 15, HOUR));
    let asks_for_rights = |seen: &Seen| seen.path.contains("/localsubjectaccessreviews");
    for (fault, code, words) in [
        (Fault::SlowRequest(3.5), 3, "cannot help"),
        (
            Fault::Reply(400, &[], ""),
            1,
            "cannot ask whether the standbys",
        ),
    ] {
        let proxy = ns.lab.faulty_proxy(fault, usize::MAX, asks_for_rights);
        ns.run(&format!("failover web --yes {}", proxy.flag))
            .exits(code)
            .says(words);
    }
    assert_eq!(ns.lease("web"), before);
}
