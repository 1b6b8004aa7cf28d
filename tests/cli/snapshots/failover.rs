//! `failover`.

use crate::prelude::*;
use crate::snapshots::transcript::Transcript;

/// Pods that no kubelet runs, and Leases that nobody renews but that last for the test.
///
/// Generated names are unique in a cluster, so each scene's Pods are named after it. It gives those of `cart`.
fn scene(name: &str) -> (Namespace<'static>, [String; 2]) {
    let ns = Lab::shared().namespace(&format!("snapshot-{name}"));
    let cart = ["bbbbb", "ccccc"].map(|suffix| format!("{name}-7d9f8b6c5d-{suffix}"));
    let alone = format!("{name}-alone-7d9f8b6c5d-bbbbb");
    for (index, name) in cart.iter().chain([&alone]).enumerate() {
        let node_name = format!("{}-{index}", ns.name);
        ns.lab.api().create("", &node(&node_name, true));
        ns.create(pod(name, &node_name));
    }
    ns.create(lease("cart", &identity(&cart[0]), 100, 0));
    ns.create(lease("alone", &identity(&alone), 100, 0));
    (ns, cart)
}

fn transcript() -> Transcript {
    Transcript::new().filter(r"\b\d+s ago", "[N]s ago")
}

#[test]
fn plans() {
    let (ns, _) = scene("move");
    transcript()
        .run_in(&ns, "failover cart --dry-run")
        .run_in(&ns, "failover cart --method=fence --dry-run -o json")
        .run_in(&ns, "failover cart")
        .check("failover_plans");
}

#[test]
fn refusals() {
    let (ns, cart) = scene("stay");
    ns.create(lease("free", "", 15, 0));
    ns.create(lease("outside", "somebody", 100, 0));
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", 3 * DAY + 10));
    transcript()
        .run_in(&ns, "failover alone --yes")
        .run_in(&ns, "failover outside --yes")
        .run_in(&ns, "failover free --yes")
        .run_in(&ns, "failover lock-tfstate-prod --yes")
        .run_in(&ns, "failover cart --to typo --yes")
        .run_in(&ns, &format!("failover cart --to {} --yes", cart[0]))
        .run_in(&ns, &format!("failover cart --to {} --yes", cart[1]))
        .run_in(&ns, &format!("failover pod/{} --dry-run", cart[1]))
        .check("failover_refusals");
}

#[test]
fn endings() {
    let (ns, _) = scene("end");
    let failover = "failover cart --yes --timeout=1s -o json";
    let running = ns.spawn(failover);
    running.expect("evicted");
    ns.patch_spec("cart", json!({"holderIdentity": ""}));
    transcript()
        .in_lab(ns.lab)
        .add(failover, &running.finish())
        .check("failover_endings");
}
