//! What is healthy, although it looks like an incident.

use crate::doctor::make_old;
use crate::prelude::*;
use lab::workload::options::Program;

#[test]
fn a_rolling_update_and_scaling_to_zero_are_no_problem() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").timings([4, 3, 1]).start(&ns.nodes(2));
    let old = cart.leader();
    let throughout = ns.spawn("doctor --ignore=api-slow --observe=12s");
    ns.lab
        .kubectl(&format!("rollout restart deployment/cart -n {}", ns.name))
        .exits(0);
    wait_for("the rollout", || {
        ns.run("doctor --observe=0 --ignore=api-slow").exits(0);
        let has_new_leader = !ns.holder("cart").starts_with(&old.name);
        (has_new_leader && cart.all_pods().len() == 4 && cart.pods().len() == 2).then_some(())
    });
    throughout.finish().lacks("flapping").lacks("error");

    cart.scale(0);
    wait_for("it to expire", || {
        (ns.status("cart")["state"] == "Stale"
            && cart.all_pods().iter().all(|pod| pod.object().is_none()))
        .then_some(())
    });
    ns.run("doctor --observe=0 --ignore=api-slow")
        .exits(0)
        .prints("is scaled to zero")
        .prints("No problem found");
    ns.run("describe cart").exits(0).lacks("lease release");
}

#[test]
fn hosted_controllers_start_up_locks_and_leftovers_are_no_problem() {
    let ns = Namespace::fresh();
    ns.create(pod("longhorn-manager-7d9f8b6c5d-bbbbb", "n"));
    let owned =
        |workload: &str| json!({"metadata": {"annotations": {"kubectl-lease/workload": workload}}});
    ns.create_aged(
        lease("longhorn-manager-upgrade-lock", "", 1, HOUR).with(owned("deploy/longhorn-manager")),
    );
    let _hosted = ns.create_live(lease(
        "disk-csi-azure-com",
        &identity("csi-azuredisk-controller-7d9f8b6c5d-x2x9z"),
        15,
        0,
    ));
    let newer = ns
        .workload("cart")
        .program(Program::Idle)
        .replicas(1)
        .start(&ns.nodes(1));
    ns.create_aged(lease("cart", "", 1, 9 * DAY));
    ns.create_aged(lease(
        "cart-old",
        &identity("cart-7d9f8b6c5d-x2x9z"),
        15,
        9 * DAY,
    ));
    ns.create_aged(abandoned_lease("leftover"));
    make_old(&newer);
    ns.run("doctor --observe=2s --ignore=api-slow")
        .exits(0)
        .prints("No problem found in 5 Leases.");
    ns.run("describe longhorn-manager-upgrade-lock")
        .prints("taken at start-up");
    ns.run("describe cart").prints("have never used it");
}

#[test]
fn an_empty_namespace_is_not_called_healthy() {
    let ns = Namespace::fresh();
    ns.run("doctor --ignore=api-slow --observe=0")
        .exits(0)
        .prints("No Lease was found to check.")
        .lacks("No problem");
}

#[test]
fn a_pause_of_doctor_itself_is_not_blamed_on_the_cluster() {
    let ns = Namespace::fresh();
    let _holders =
        ["a", "b", "c"].map(|name| ns.controller(name, pod(&format!("{name}-0"), "n"), 5));
    // A small delay lets the pause begin while a timed read is under way.
    let is_probe = |seen: &Seen| seen.path.contains("limit=1");
    let proxy = ns.lab.proxy(move |seen| {
        if is_probe(seen) {
            Fault::SlowRequest(0.2)
        } else {
            Fault::None
        }
    });
    let doctor = ns.spawn(&format!("doctor --observe=10s {}", proxy.flag));
    wait_for("some renewals", || {
        (proxy.count(is_probe) >= 7).then_some(())
    });
    doctor.signal(Signal::SIGSTOP);
    sleep(9.0);
    doctor.signal(Signal::SIGCONT);
    // A busy lab may be a little slow, but no read may have been timed across the pause.
    let output = doctor
        .finish()
        .prints("in 3 Leases.")
        .lacks("error")
        .lacks("mass-stall");
    let long_read = regex::Regex::new(r"the slowest (9|\d\d)\.").unwrap();
    assert!(!long_read.is_match(&output.stdout), "{output}");
}
