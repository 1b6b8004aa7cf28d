//! What a user meets first: names, missing rights, and requests that fail.

use crate::doctor::wait_until_stale;
use crate::prelude::*;

#[test]
fn a_workload_can_be_named_to_doctor_and_to_ignore() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .replicas(1)
        .lease("lock")
        .timings([4, 3, 1])
        .start(&ns.nodes(1));
    let leader = cart.leader();
    ns.create(lease("other", "elsewhere", 15, 600));
    ns.run("describe cart")
        .exits(1)
        .says("did you mean deployment/cart");
    ns.run("doctor deploy/cart --observe=1s --ignore=api-slow")
        .exits(0)
        .prints(&leader.name)
        .prints("problem found in 1 Lease.");

    ns.delete_lease("other");
    leader.signal(Signal::SIGSTOP);
    wait_until_stale(&ns, "lock");
    ns.run("doctor deploy/cart --ignore=api-slow --observe=0")
        .exits(4)
        .prints("error not-campaigning");
    for (pattern, exit) in [("deploy/cart", 0), ("deploy/c*", 0), ("sts/cart", 4)] {
        ns.run(&format!(
            "doctor --observe=0 --ignore=api-slow --ignore='{pattern}'"
        ))
        .exits(exit);
        ns.run(&format!("stale --exit-code --ignore='{pattern}'"))
            .exits(exit);
    }
}

#[test]
fn a_failed_look_up_is_no_all_clear() {
    let ns = Namespace::fresh();
    let _cart = ns.controller("lock", pod("cart-0", "n"), 15);
    let proxy = ns.lab.proxy(|seen| {
        if seen.path.contains("/pods") {
            Fault::Reply(500, &[], "")
        } else {
            Fault::None
        }
    });
    for command in [
        "doctor --observe=0",
        "doctor --observe=0 --fail-on=error --ignore='*'",
        "describe lock",
        "metrics",
    ] {
        ns.run(&format!("{command} --request-timeout=2s {}", proxy.flag))
            .exits(1)
            .lacks("No problem");
    }
}

#[test]
fn a_namespace_that_does_not_exist_is_not_called_empty() {
    let lab = Lab::shared();
    for command in ["doctor", "metrics"] {
        lab.run(&format!("{command} -n misspelt"))
            .exits(1)
            .says(r#"namespace "misspelt" not found"#);
    }
    for command in ["list", "stale"] {
        lab.run(&format!("{command} -n misspelt"))
            .exits(0)
            .says(r#"warning: namespace "misspelt" does not exist"#);
    }
}

#[test]
fn a_user_who_cannot_read_leases_is_given_the_role() {
    let ns = Namespace::fresh();
    let user = ns.user_with(
        "viewer",
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]),
    );
    ns.run(&format!("list {user}"))
        .exits(1)
        .says("view does not cover Leases")
        .says("kubectl lease manifest reader");
}

#[test]
fn describe_shows_only_the_last_events() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", HOUR, 0));
    let about = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "name": "lock", "namespace": ns.name});
    for number in 1..=8 {
        let time = format!("{}Z", &ago(number * HOUR)[..19]);
        let event = json!({"involvedObject": about, "message": format!("host-{number} became leader"), "lastTimestamp": time});
        ns.create(object("v1", "Event", &format!("elected-{number}")).with(event));
    }
    ns.run("describe lock")
        .prints("host-5 became")
        .lacks("host-6 became")
        .prints("3 earlier Events");
}
