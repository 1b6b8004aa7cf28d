//! A release that goes by the kubelet's report of the holder's exit.

use jiff::Timestamp;

use crate::prelude::*;
use lab::workload::Workload;
use lab::workload::options::{Kind, Program, WorkloadOptions};

const FORCED: &str = "release cart --force --yes --timeout=0";

/// A leader that exits 4 s after it is fenced, and whose fence would last ten minutes.
fn cart<'lab>(ns: &Namespace<'lab>) -> WorkloadOptions<'lab> {
    ns.workload("cart").timings([300, 3, 1]).replicas(1)
}

/// Waits until the leader has exited, and checks that the fence is still up well after that.
fn assert_fence_outlasts_exit(ns: &Namespace, release: &Process, workload: &Workload) {
    workload.all_pods()[0].first_exit();
    sleep(3.0);
    assert!(
        ns.holder("cart").starts_with("kubectl-lease-fence_"),
        "{}",
        release.stderr()
    );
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
    sleep(4.5);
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
    assert_fence_outlasts_exit(&ns, &release, &cart);
}

/// A Pod made by hand on its own Node, whose container last ended `exited` seconds ago.
fn holder_with_exit(ns: &Namespace, node_is_ready: bool, exited: i64) {
    let node_name = format!("{}-node", ns.name);
    ns.lab.api().create("", &node(&node_name, node_is_ready));
    let mut holder =
        pod("exited-7d9f8b6c5d-x2x9z", &node_name).with(restarting(3, Some("CrashLoopBackOff")));
    holder["status"]["containerStatuses"][0]["lastState"]["terminated"]["finishedAt"] =
        ago(exited).into();
    ns.create(holder);
}

#[test]
fn an_exit_on_record_skips_the_safety_wait_if_it_is_later_than_the_last_renewal_on_a_ready_node() {
    for (node_is_ready, exited, plan) in [
        (true, 90, "Plan:     clear it"),
        (true, 110, "Plan:     watch it for 60s"),
        (false, 90, "Plan:     watch it for 60s"),
    ] {
        let ns = Namespace::fresh();
        holder_with_exit(&ns, node_is_ready, exited);
        ns.create_aged(lease("lock", &identity("exited-7d9f8b6c5d-x2x9z"), 60, 100));
        ns.run("release lock --dry-run").exits(0).says(plan);
    }
}
