//! However a failover ends, the election keeps working.

use crate::failover::{is_eviction, is_reserved, namespace_with_policy};
use crate::prelude::*;
use lab::kubelet::pod::Pod;
use lab::programs::CURRENT;
use lab::workload::Workload;

/// Three replicas, whose leader runs on for `grace_seconds` once it is evicted. Gives the leader and a target.
fn slow_to_stop(ns: &Namespace, grace_seconds: u32) -> (Workload, Pod, Pod) {
    let options = ns.workload("cart").version(CURRENT).replicas(3);
    let cart = options.ignores_sigterm(grace_seconds).start(&ns.nodes(3));
    let (old, target) = (cart.leader(), cart.standbys().remove(0));
    (cart, old, target)
}

fn wait_for_eviction(pod: &Pod) {
    wait_for("the eviction", || pod.deleted.is_cancelled().then_some(()));
}

#[test]
fn a_leader_that_ignores_its_eviction_is_fenced() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 600);
    let output = ns
        .run(&format!(
            "failover cart --to {} --yes -o json --timeout=4s",
            target.name
        ))
        .exits(0)
        .says("fence it if it still renews after 9s")
        .says("fenced for");
    assert_eq!(output.json()["previousLeader"], "Exited");
    assert!(cart.leader() == target && !old.is_running());
    cart.assert_no_overlap();
    assert!(!is_reserved(&ns, "cart"));
}

#[test]
fn ctrl_c_after_the_eviction_withdraws_the_reservation() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 600);
    let failover = ns.spawn(&format!("failover cart --to {} --yes", target.name));
    failover.expect("evicted");
    assert!(is_reserved(&ns, "cart"));
    failover.signal(Signal::SIGINT);
    failover
        .finish()
        .exits(130)
        .says("interrupted")
        .says("was evicted");
    assert!(old.is_leading() && !is_reserved(&ns, "cart"));

    old.signal(Signal::SIGKILL);
    cart.leader_other_than(&old);
    cart.assert_no_overlap();
}

#[test]
fn ctrl_c_during_a_fence_leaves_one_that_expires() {
    let ns = namespace_with_policy();
    let cart = ns
        .workload("cart")
        .version(CURRENT)
        .timings([5, 4, 1])
        .start(&ns.nodes(2));
    let old = cart.leader();
    let failover = ns.spawn("failover cart --method=fence --yes");
    ns.wait_for_fence("cart");
    failover.signal(Signal::SIGINT);
    failover.finish().exits(130).says("fence");
    let events = ns.lab.kubectl(&format!("get events -n {}", ns.name));
    events.prints(&format!("fenced this Lease from {}", old.name));
    assert!(!is_reserved(&ns, "cart"));
    cart.leader_after(&old.leaderships()[0]);
    cart.assert_no_overlap();
}

#[test]
fn a_target_that_dies_is_reported_and_another_leads() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 3);
    target.signal(Signal::SIGSTOP);
    let output = ns.run(&format!("failover cart --to {} --yes -o json", target.name));
    let result = output.exits(4).says(&format!("not {}", target.name)).json();
    assert_eq!(result["outcome"], "NotMoved");
    assert_eq!(result["holderIdentity"], ns.holder("cart"));
    assert!(![old, target].contains(&cart.leader()));
    cart.assert_no_overlap();
    assert!(!is_reserved(&ns, "cart"));
}

#[test]
fn after_a_kill_the_reservation_for_a_dead_target_expires_by_itself() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 3);
    target.signal(Signal::SIGSTOP);
    let mut failover = ns.spawn(&format!(
        "failover cart --to {} --yes --timeout=5s",
        target.name
    ));
    wait_for_eviction(&old);
    failover.kill();
    assert!(is_reserved(&ns, "cart"));
    assert_ne!(cart.leader_other_than(&old), target);
    cart.assert_no_overlap();
}

#[test]
fn a_lost_server_is_no_success_and_the_target_still_takes_over() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 3);
    let proxy = ns.lab.proxy(|_| Fault::None);
    let flags = format!(
        "--to {} --timeout=10s --request-timeout=3s {}",
        target.name, proxy.flag
    );
    let failover = ns.spawn(&format!("failover cart --yes -o json {flags}"));
    failover.expect("evicted");
    proxy.swallow();
    let output = failover
        .finish()
        .exits(1)
        .says("could not be read")
        .says("was evicted")
        .says("expires by itself");
    assert_eq!(output.json()["outcome"], "Failed");
    assert_eq!(cart.leader_other_than(&old), target);
    cart.assert_no_overlap();
}

#[test]
fn an_eviction_that_is_denied_after_the_plan_changes_nothing_and_one_with_a_lost_reply_goes_on() {
    let ns = namespace_with_policy();
    let (cart, old, target) = slow_to_stop(&ns, 1);
    let line = format!("failover cart --to {} --yes", target.name);
    let denial = Fault::Reply(
        429,
        &[],
        r#"{"message": "the disruption budget is used up"}"#,
    );
    let proxy = ns.lab.faulty_proxy(denial, 1, is_eviction);
    ns.run(&format!("{line} {}", proxy.flag))
        .exits(3)
        .says("the disruption budget is used up");
    assert!(old.is_leading() && !is_reserved(&ns, "cart"));

    let proxy = ns.lab.faulty_proxy(Fault::LoseReply, 1, is_eviction);
    ns.run(&format!("{line} {}", proxy.flag)).exits(0);
    assert_eq!(cart.leader(), target);
    cart.assert_no_overlap();
}
