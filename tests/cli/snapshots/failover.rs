//! `failover`.

use crate::prelude::*;
use crate::snapshots::transcript::Transcript;

const CART: [&str; 2] = ["moving-7d9f8b6c5d-bbbbb", "moving-7d9f8b6c5d-ccccc"];
const ALONE: &str = "alone-7d9f8b6c5d-bbbbb";

/// Pods that no kubelet runs, and Leases that nobody renews but that last for the test.
fn scene(name: &str) -> Namespace<'static> {
    let ns = Lab::shared().namespace(name);
    for (index, name) in CART.into_iter().chain([ALONE]).enumerate() {
        let node_name = format!("{}-{index}", ns.name);
        ns.lab.api().create("", &node(&node_name, true));
        ns.create(pod(name, &node_name));
    }
    ns.create(lease("cart", &identity(CART[0]), 100, 0));
    ns.create(lease("alone", &identity(ALONE), 100, 0));
    ns
}

fn transcript() -> Transcript {
    Transcript::new().filter(r"\b\d+s ago", "[N]s ago")
}

#[test]
fn plans() {
    let ns = scene("snapshot-move");
    transcript()
        .run_in(&ns, "failover cart --dry-run")
        .run_in(&ns, "failover cart --method=fence --dry-run -o json")
        .run_in(&ns, "failover cart")
        .check("failover_plans");
}

#[test]
fn refusals() {
    let ns = scene("snapshot-stay");
    ns.create(lease("free", "", 15, 0));
    ns.create(lease("outside", "somebody", 100, 0));
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", 3 * DAY + 10));
    transcript()
        .run_in(&ns, "failover alone --yes")
        .run_in(&ns, "failover outside --yes")
        .run_in(&ns, "failover free --yes")
        .run_in(&ns, "failover lock-tfstate-prod --yes")
        .run_in(&ns, "failover cart --to typo --yes")
        .run_in(&ns, &format!("failover cart --to {} --yes", CART[0]))
        .run_in(&ns, &format!("failover cart --to {} --yes", CART[1]))
        .run_in(&ns, &format!("failover pod/{} --dry-run", CART[1]))
        .check("failover_refusals");
}

#[test]
fn endings() {
    let ns = scene("snapshot-end");
    let failover = "failover cart --yes --timeout=1s -o json";
    let running = ns.spawn(failover);
    running.expect("evicted");
    ns.patch_spec("cart", json!({"holderIdentity": ""}));
    transcript()
        .in_lab(ns.lab)
        .add(failover, &running.finish())
        .check("failover_endings");
}
