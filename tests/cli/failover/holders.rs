//! Only a process that is certainly the holder is evicted, or has its exit trusted.

use jiff::Timestamp;

use crate::failover::{is_eviction, moved, staged};
use crate::prelude::*;
use lab::workload::options::{Kind, Program};

/// A real leader runs on, while its Pod's status says that a run has ended in the way that `report` gives.
fn the_whole_fence_follows(report: fn() -> Value) {
    let ns = Namespace::fresh();
    let options = ns.workload("manager").kind(Kind::Static);
    let manager = options.restart_delay(600.0).start(&ns.nodes(2));
    let leader = manager.leader();
    manager.node_of(&leader).disconnect();
    let acquired = leader.leaderships()[0].from;
    wait_for("a later second than the leader's start", || {
        (Timestamp::now().duration_since(acquired).as_secs() >= 2).then_some(())
    });
    let failover = ns.spawn("failover manager --yes -o json");
    failover.expect("fenced for");
    let status = leader.container_status().with(json!({
        "state": {"running": null, "waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": report()},
    }));
    let status = json!({"status": {"containerStatuses": [status]}});
    let path = leader.path() + "/status";
    ns.lab.api().call("PATCH", &path, &status).unwrap();
    let result = failover.finish().exits(0).lacks("has exited").json();
    assert_eq!(result["previousLeader"], "Unknown");
    assert!(manager.leader() != leader);
    manager.assert_no_overlap();
}

#[test]
fn the_crash_of_an_orphaned_leaders_namesake_does_not_end_the_fence() {
    the_whole_fence_follows(|| json!({"exitCode": 1, "startedAt": ago(0), "finishedAt": ago(-1)}));
}

#[test]
fn nor_does_an_exit_that_the_runtime_only_assumed() {
    the_whole_fence_follows(
        || json!({"exitCode": 255, "reason": "Unknown", "startedAt": ago(HOUR), "finishedAt": ago(-1)}),
    );
}

#[test]
fn a_pod_that_only_shares_the_holders_node_is_never_evicted() {
    let ns = Namespace::fresh();
    let options = ns.workload("exporter").program(Program::Idle);
    let on_host = json!({"spec": {"hostNetwork": true}});
    let exporter = options.template(on_host).start(&ns.nodes(2));
    let pods = exporter.pods();
    ns.create(lease("agent", &identity(&pods[0].node), 300, 0));
    for flags in ["", "--allow-no-standby", "--method=evict"] {
        ns.run(&format!("failover agent --yes {flags}"))
            .exits(3)
            .says("no standby that can be seen");
    }
    assert_eq!(exporter.pods(), pods);
}

#[test]
fn the_cilium_operator_is_evicted_since_its_letters_are_new_at_each_start() {
    let ns = Namespace::fresh();
    let options = ns.workload("cilium-operator").program(Program::Idle);
    let on_host = json!({"spec": {"hostNetwork": true}});
    let operator = options.template(on_host).start(&ns.nodes(2));
    let pod = operator.pods().remove(0);
    let holder = format!("{}-sJIQbbPYPS", pod.node);
    let taken = json!({"spec": {"acquireTime": ago(0)}});
    ns.create(lease("cilium-operator-resource-lock", &holder, 300, 0).with(taken));
    ns.run("failover deploy/cilium-operator --dry-run")
        .exits(0)
        .says(&format!("evict Pod {}/{}", ns.name, pod.name));
}

#[test]
fn a_standbys_name_means_no_lease() {
    let ns = Namespace::fresh();
    let [leader, standby] = staged(&ns, "cart", 300);
    let proxy = ns.lab.proxy(|_| Fault::None);
    for command in ["failover", "release --force"] {
        let output = ns.run(&format!(
            "{command} pod/{standby} --yes -o json {}",
            proxy.flag
        ));
        assert_eq!(output.exits(0).json()["outcome"], "Skipped");
    }
    assert_eq!(
        proxy.count(is_eviction) + proxy.count(Seen::writes_lease),
        0
    );
    ns.run(&format!("failover pod/{leader} --dry-run"))
        .exits(0)
        .prints("would be moved");
}

#[test]
fn a_single_replica_whose_identity_names_no_pod_is_not_its_own_standby() {
    let ns = Namespace::fresh();
    let options = ns.workload("web").program(Program::Idle).replicas(1);
    let _web = options.start(&ns.nodes(1));
    let own = json!({"metadata": {"annotations": {"kubectl-lease/workload": "deploy/web"}}});
    let before = ns.create(lease("lock", UUID, 300, 0).with(own));
    for flags in ["", "--allow-no-standby"] {
        ns.run(&format!("failover lock --yes {flags}"))
            .exits(3)
            .says("no standby for certain");
    }
    assert_eq!(ns.lease("lock"), before);
}

#[test]
fn a_hung_leader_that_ignores_sigterm_is_moved() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings([300, 6, 1]).ignores_sigterm(3);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    old.signal(Signal::SIGSTOP);
    assert_eq!(moved(&ns, "cart")["previousLeader"], "Exited");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();
}

#[test]
fn a_leader_that_should_have_exited_and_still_runs_is_warned_of() {
    let ns = Namespace::fresh();
    let options = ns.workload("web").program(Program::Idle).replicas(1);
    let web = options.start(&ns.nodes(1));
    let pod = web.pods().remove(0);
    let taken = json!({"spec": {"acquireTime": ago(0)}});
    ns.create(lease("5f3a9c1e.example.com", &identity(&pod.name), 300, 0).with(taken));
    let output = ns
        .run("release 5f3a9c1e.example.com --force --fence-for=1s --yes --timeout=0 -o json")
        .exits(0)
        .says("it is still running")
        .says(&format!("kubectl delete pod {}", pod.name));
    assert_eq!(output.json()["previousLeader"], "Running");
}
