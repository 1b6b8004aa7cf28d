//! Who follows, and what that is called. The tests take the candidates' part, to choose the winner.

use crate::failover::{at_prompt, is_reserved, namespace_with_policy, patch, staged, take};
use crate::prelude::*;
use lab::reservation::reserved_for;
use lab::workload::options::{Kind, Program};

fn wait_for_holder(ns: &Namespace, name: &str, holder: &str) {
    wait_for("the last write", || {
        (ns.holder(name) == holder).then_some(())
    });
}

#[test]
fn where_only_some_pods_campaign_no_successor_is_picked_and_a_wrong_one_costs_seconds() {
    const NAME: &str = "cilium-l2announce-shop-web";
    let ns = Namespace::fresh();
    let nodes = ns.nodes(3);
    let options = ns.workload("cilium").kind(Kind::DaemonSet);
    let on_host = json!({"spec": {"hostNetwork": true}});
    let _agents = options
        .program(Program::Idle)
        .template(on_host)
        .start(&nodes);
    let old = ns.create_live(lease(NAME, &nodes[0].name, 6, 0));
    let failover = ns.spawn(&format!("failover {NAME} --yes"));
    wait_for_holder(&ns, NAME, "");
    drop(old);
    let _new = take(&ns, NAME, &nodes[2].name);
    failover
        .finish()
        .exits(0)
        .says("none is chosen without --to")
        .prints(&nodes[2].name);
    // This elector writes no duration, so the clear's has been put right.
    assert_eq!(ns.lease(NAME)["spec"]["leaseDurationSeconds"], 6);

    // One that does write it can be given a short one.
    ns.patch_spec(NAME, json!({"leaseDurationSeconds": 7}));
    let _failover = ns.spawn(&format!("failover {NAME} --to {} --yes", nodes[1].name));
    wait_for_holder(&ns, NAME, &nodes[1].name);
    assert!(ns.lease(NAME)["spec"]["leaseDurationSeconds"].as_i64() < Some(7));
}

#[test]
fn a_leader_whose_name_begins_with_the_targets_is_not_the_target() {
    let ns = Namespace::fresh();
    let target = format!("{}-minikube", ns.name);
    let leader = format!("{target}-m02");
    for name in [&target, &leader] {
        ns.lab.api().create("", &node(name, true));
    }
    let _old = ns.create_live(lease("lock", &leader, 3, 0));
    let failover = ns.spawn(&format!("failover lock --to {target} --yes -o json"));
    wait_for_holder(&ns, "lock", &target);
    ns.patch_spec("lock", json!({"holderIdentity": leader}));
    let result = failover.finish().exits(4).says("won it again").json();
    assert_eq!(
        [&result["outcome"], &result["successor"]],
        ["NotMoved", "Same"]
    );
}

#[test]
fn a_winner_of_another_workload_is_no_move_and_a_slow_standby_gets_its_time() {
    for (winner, code, outcome) in [(0, 0, "Moved"), (1, 4, "NotMoved")] {
        let ns = Namespace::fresh();
        let workloads = ["cart", "other"].map(|name| staged(&ns, name, 137));
        let failover = ns.spawn("failover cart --yes -o json");
        failover.expect("evicted");
        ns.patch_spec("cart", json!({"holderIdentity": ""}));
        // At 137/107/26, as on OpenShift, a standby looks every 57 s at the slowest.
        failover.expect("waiting up to 74s for a new leader");
        let _new = take(&ns, "cart", &identity(&workloads[winner][1]));
        assert_eq!(failover.finish().exits(code).json()["outcome"], outcome);
    }
}

#[test]
fn a_lease_that_is_given_up_during_the_prompt_has_not_moved_until_it_is_taken() {
    let ns = Namespace::fresh();
    staged(&ns, "cart", 300);
    let mut terminal = at_prompt(&ns, "failover cart --timeout=1s");
    let given_up = ns.patch_spec("cart", json!({"holderIdentity": ""}));
    terminal.press("cart\r");
    terminal.exits(4);
    terminal.expect("nobody took it");
    assert_eq!(ns.lease("cart"), given_up);
}

#[test]
fn an_election_with_a_legacy_lock_gets_no_reservation() {
    let ns = namespace_with_policy();
    let [leader, standby] = staged(&ns, "cart", 300);
    let record = json!({"holderIdentity": identity(&leader)}).to_string();
    let annotations = json!({"control-plane.alpha.kubernetes.io/leader": record});
    ns.create(
        object("v1", "ConfigMap", "cart").with(json!({"metadata": {"annotations": annotations}})),
    );
    ns.run(&format!("failover cart --to {standby} --yes"))
        .exits(3)
        .says("cannot be reserved");
    ns.run("failover cart --method=fence --dry-run")
        .exits(0)
        .says("cannot be reserved");
}

#[test]
fn a_failover_that_is_refused_leaves_anothers_reservation() {
    let ns = namespace_with_policy();
    let [_, standby] = staged(&ns, "cart", 300);
    let mut terminal = at_prompt(&ns, &format!("failover cart --to {standby}"));
    let reserved = patch(&ns, "cart", reserved_for(&standby, 300));
    terminal.press("cart\r");
    terminal.exits(3);
    assert_eq!(ns.lease("cart"), reserved);
}

#[test]
fn ctrl_c_during_the_reservations_write_does_not_wait_for_its_reply() {
    let ns = namespace_with_policy();
    let [_, standby] = staged(&ns, "cart", 300);
    let is_real_write = |seen: &Seen| seen.writes_lease() && !seen.path.contains("dryRun");
    let proxy = ns
        .lab
        .faulty_proxy(Fault::LateReply(600.0), 1, is_real_write);
    let flags = format!("--to {standby} --request-timeout=10m {}", proxy.flag);
    let failover = ns.spawn(&format!("failover cart --yes {flags}"));
    wait_for("the reservation", || is_reserved(&ns, "cart").then_some(()));
    failover.signal(Signal::SIGINT);
    failover.finish().exits(130).says("the outcome is unknown");
    assert!(!is_reserved(&ns, "cart"));
}
