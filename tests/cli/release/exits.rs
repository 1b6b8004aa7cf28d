//! A release that goes by the kubelet's report of the holder's exit.

use jiff::Timestamp;

use crate::prelude::*;
use lab::workload::options::{Kind, Program, WorkloadOptions};

const FORCED: &str = "release cart --force --yes --timeout=0";

/// A leader that exits 4 s after it is fenced, and whose fence would last ten minutes.
fn cart<'lab>(ns: &Namespace<'lab>) -> WorkloadOptions<'lab> {
    ns.workload("cart").timings([300, 3, 1]).replicas(1)
}

#[test]
fn a_forced_release_clears_within_three_seconds_of_the_exit() {
    let ns = Namespace::fresh();
    let cart = cart(&ns).replicas(2).start(&ns.nodes(2));
    let old = cart.leader();
    let first = old.leaderships().remove(0);
    let output = ns
        .run(FORCED)
        .exits(0)
        .says("or until its holder exits")
        .says("has exited");
    let since_exit = Timestamp::now().duration_since(old.first_exit().time);
    assert!(since_exit.as_secs() < 3, "{since_exit:#}");
    output
        .says("will probably restart, and may win again")
        .says("failover cart");
    cart.leader_after(&first);
    cart.assert_no_overlap();
}

#[test]
fn also_for_a_static_pod_and_with_no_permission_to_watch() {
    let ns = Namespace::fresh();
    let cart = cart(&ns).kind(Kind::Static).start(&ns.nodes(1));
    let first = cart.leader().leaderships().remove(0);
    let proxy = ns.lab.proxy(|seen| match seen.is_watch() {
        true => Fault::Reply(403, &[], ""),
        false => Fault::None,
    });
    ns.run(&format!("{FORCED} {}", proxy.flag))
        .exits(0)
        .says("has exited");
    cart.leader_after(&first);
    cart.assert_no_overlap();
}

#[test]
fn of_several_containers_only_the_one_that_lost_the_lease_counts() {
    let ns = Namespace::fresh();
    let sidecar = Program::script("echo failed to renew lease other/cart; sleep 1");
    let cart = cart(&ns)
        .timings([300, 8, 1])
        .sidecar(sidecar)
        .create(&ns.nodes(1));
    let old = cart.leader();
    let first = old.leaderships().remove(0);
    ns.run(FORCED).exits(0).says("has exited");
    assert!(old.leaderships()[0].to.is_some());
    cart.leader_after(&first);
    cart.assert_no_overlap();
}

#[test]
fn a_stateful_sets_pod_is_given_one_more_renewal_interval() {
    let ns = Namespace::fresh();
    let cart = cart(&ns)
        .kind(Kind::StatefulSet)
        .timings([300, 5, 4])
        .start(&ns.nodes(1));
    let old = cart.leader();
    // The renewal straight after an acquisition says nothing of the interval.
    wait_for("a renewal after a whole retry period", || {
        let spec = ns.lease("cart")["spec"].take();
        let time = |field: &str| spec[field].as_str().unwrap().parse::<Timestamp>().unwrap();
        (time("renewTime")
            .duration_since(time("acquireTime"))
            .as_secs()
            >= 3)
            .then_some(())
    });
    ns.run(FORCED).exits(0).says("has exited");
    let since_exit = Timestamp::now().duration_since(old.first_exit().time);
    assert!(since_exit.as_secs_f64() > 3.5, "{since_exit:#}");
}

#[test]
fn a_pod_that_vanishes_is_no_exit() {
    let ns = Namespace::fresh();
    let cart = cart(&ns).ignores_sigterm(30).start(&ns.nodes(1));
    let old = cart.leader();
    let release = ns.spawn(FORCED);
    release.expect("fenced for");
    old.force_delete();
    old.first_exit();
    ns.wait_for_renewals("cart", 3);
    assert!(
        ns.holder("cart").starts_with("kubectl-lease-fence_"),
        "{}",
        release.stderr()
    );
}

/// A Pod made by hand on its own Node, whose container last ended `exited` seconds ago.
fn holder_with_exit(ns: &Namespace, node_is_ready: bool, exited: i64, code: i32) {
    let node_name = format!("{}-node", ns.name);
    ns.lab.api().create("", &node(&node_name, node_is_ready));
    let mut holder =
        pod("exited-7d9f8b6c5d-x2x9z", &node_name).with(restarting(3, Some("CrashLoopBackOff")));
    let run = &mut holder["status"]["containerStatuses"][0]["lastState"]["terminated"];
    run["exitCode"] = code.into();
    run["startedAt"] = ago(DAY).into();
    run["finishedAt"] = ago(exited).into();
    ns.create(holder);
}

#[test]
fn an_exit_on_record_skips_the_safety_wait_if_it_is_later_than_the_last_renewal_on_a_ready_node() {
    for (node_is_ready, exited, code, plan) in [
        (true, 90, 1, "Plan:     clear it"),
        (true, 90, 255, "Plan:     watch it for 60s"),
        (true, 110, 1, "Plan:     watch it for 60s"),
        (false, 90, 1, "Plan:     watch it for 60s"),
    ] {
        let ns = Namespace::fresh();
        holder_with_exit(&ns, node_is_ready, exited, code);
        ns.create_aged(lease("lock", &identity("exited-7d9f8b6c5d-x2x9z"), 60, 100));
        ns.run("release lock --dry-run").exits(0).says(plan);
    }
}

#[test]
fn an_abandoned_fence_is_cleared_once_the_holder_that_it_displaced_has_exited() {
    let ns = Namespace::fresh();
    let cart = cart(&ns).timings([137, 6, 1]).start(&ns.nodes(1));
    let old = cart.leader();
    let first = old.leaderships().remove(0);
    let release = ns.spawn(FORCED);
    release.expect("fenced for");
    old.signal(Signal::SIGSTOP);
    release.signal(Signal::SIGINT);
    release.finish().exits(130);
    ns.run("release cart --yes").exits(3);
    old.signal(Signal::SIGCONT);
    wait_for("the report of the exit", || {
        old.container_status()["lastState"]
            .get("terminated")
            .map(drop)
    });
    ns.run("release cart --yes --timeout=0")
        .exits(0)
        .says("its container exited");
    cart.leader_after(&first);
    cart.assert_no_overlap();
}
