//! `--allow-no-standby`, and the runbook's drain.

use crate::failover::{NEVER_EXPIRES, moved, namespace_with_policy};
use crate::prelude::*;
use lab::programs::CURRENT;

#[test]
fn a_node_with_a_single_replica_and_a_pair_is_drained() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(2);
    let start = |name| {
        ns.workload(name)
            .timings(NEVER_EXPIRES)
            .replicas(1)
            .start(&nodes)
    };
    nodes[1].cordon();
    let (single, pair) = (start("single"), start("pair"));
    let node = single.leader().node;
    assert_eq!(pair.leader().node, node);
    nodes[1].uncordon();
    ns.lab.kubectl(&format!("cordon {node}")).exits(0);
    pair.scale(2);
    pair.wait_until_ready(2);

    let line = format!("failover -A --node {node}");
    ns.run(&format!("{line} --dry-run"))
        .exits(3)
        .says("--allow-no-standby");
    let output = ns.run(&format!("{line} --allow-no-standby --yes -o json"));
    let results = output
        .exits(0)
        .says("replacement will take over")
        .json_lines();
    assert_eq!(results.len(), 2);
    assert!(
        results
            .iter()
            .all(|it| it["outcome"] == "Moved" && it["previousLeader"] == "Exited")
    );
    ns.lab
        .kubectl(&format!("drain {node} --ignore-daemonsets"))
        .exits(0);
    for workload in [single, pair] {
        assert_ne!(workload.leader().node, node);
        assert_eq!(workload.leaderships().len(), 2);
        workload.assert_no_overlap();
    }
}

#[test]
fn the_only_replica_on_a_lost_node_is_replaced() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings([5, 4, 1]).replicas(1);
    let cart = options.restart_delay(600.0).start(&ns.nodes(2));
    let old = cart.leader();
    cart.node_of(&old).lose();
    old.signal(Signal::SIGKILL);
    ns.run("wait cart --for=stale").exits(0);
    let result = moved(&ns, &format!("--node {} --allow-no-standby", old.node));
    assert_eq!(result["method"], "evict");
    assert_eq!(result["previousLeader"], "Unknown");
    assert!(result["secondsWithoutLeader"].as_f64().unwrap() > 5.0);
    assert_ne!(cart.leader().node, old.node);
}

#[test]
fn pods_that_run_on_on_a_lost_node_are_kept_from_winning_again() {
    let ns = namespace_with_policy();
    let nodes = ns.nodes(2);
    nodes[1].cordon();
    let options = ns.workload("cart").version(CURRENT).timings([5, 4, 1]);
    let cart = options.start(&nodes);
    let old = cart.leader();
    nodes[0].lose();
    let line = "failover cart --allow-no-standby --yes";
    ns.run(&format!("{line} --timeout=1s"))
        .exits(4)
        .says("no replacement was seen to start");
    assert!(old.is_leading());

    let failover = ns.spawn(line);
    failover.expect("for its replacement to start");
    nodes[1].uncordon();
    failover.finish().exits(0).says("fenced for");
    assert_eq!(cart.leader().node, nodes[1].name);
    cart.assert_no_overlap();
}

#[test]
fn without_the_policy_a_pod_on_the_lost_node_may_win_and_that_is_no_success() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(2);
    nodes[1].cordon();
    let cart = ns.workload("cart").timings([5, 4, 1]).start(&nodes);
    let old = cart.leader();
    nodes[0].lose();
    nodes[1].uncordon();
    let failover = ns.spawn("failover cart --allow-no-standby --yes");
    failover.expect("a Pod on the lost Node may win again");
    failover.expect("fenced for");
    let mut pods = cart.pods().into_iter();
    let replacement = pods.find(|pod| pod.node != old.node).unwrap();
    replacement.signal(Signal::SIGSTOP);
    failover
        .finish()
        .exits(4)
        .says("manifest failover-policy | kubectl apply -f -\nhint: then run this again");
    cart.assert_no_overlap();
    ns.run("history cart")
        .prints("tried to fail over by eviction and a fence, but cart-")
        .lacks("failed over");
}

#[test]
fn a_budget_on_the_only_replica_suggests_no_fence() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").replicas(1).start(&ns.nodes(1));
    cart.leader();
    cart.disruption_budget(1);
    for flag in ["", "--allow-no-standby"] {
        ns.run(&format!("failover cart --yes {flag}"))
            .exits(3)
            .says("add a replica")
            .lacks("fence");
    }
}

#[test]
fn a_pod_that_is_ready_only_once_it_leads_is_accepted() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings(NEVER_EXPIRES);
    let options = options.ready_after("uccessfully acquired lease");
    let cart = options.create(&ns.nodes(2));
    let old = cart.leader();
    wait_for("the other Pod to campaign", || {
        let mut others = cart.pods().into_iter().filter(|pod| *pod != old);
        others.find(|pod| pod.log().contains("ttempting to acquire"))
    });
    ns.run("failover cart --yes")
        .exits(3)
        .says("--allow-no-standby");
    moved(&ns, "cart --allow-no-standby");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();
}
