//! What `failover` refuses, changing nothing.

use crate::failover::{NEVER_EXPIRES, moved};
use crate::prelude::*;
use lab::workload::options::Program;

#[test]
fn a_disruption_budget_holds() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .timings(NEVER_EXPIRES)
        .start(&ns.nodes(2));
    let old = cart.leader();
    cart.disruption_budget(2);
    let output = ns.run("failover cart --yes -o json").exits(3);
    let output = output.says("disruption budget cart").says("--method=fence");
    assert_eq!(output.json()["outcome"], "Refused");
    assert!(old.is_leading() && cart.pods().contains(&old));

    ns.lab
        .kubectl(&format!("-n {} delete pdb cart", ns.name))
        .exits(0);
    cart.disruption_budget(1);
    moved(&ns, "cart");
}

#[test]
fn it_needs_a_ready_standby_in_the_right_place() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let web = ns
        .workload("web")
        .program(Program::Idle)
        .replicas(1)
        .start(&nodes);
    let pod = web.pods().remove(0);
    let before = ns.create(lease("lock", &identity(&pod.name), 300, 0));
    let refused = |flags: &str| ns.run(&format!("failover {flags} --yes")).exits(3);
    refused("lock")
        .says("no other Pod")
        .says("--allow-no-standby");

    web.scale(2);
    web.wait_until_ready(2);
    let standby = web.pods().remove(1);
    refused(&format!("--node {}", pod.node)).says("on another Node");
    refused("lock --to typo").says(&standby.name);
    refused(&format!("lock --to pod/{}", standby.name)).says("manifest failover-policy");
    refused("lock --holder other").says("not by other");
    ns.run(&format!("failover lock --to {} --yes", pod.name))
        .exits(0)
        .says("already");
    let elsewhere = ns.lab.node(&format!("{}-elsewhere", ns.name));
    ns.run(&format!("failover lock --node {} --yes", elsewhere.name))
        .exits(0)
        .says("not in the selection");

    ns.create(lease("second", &identity(&standby.name), 300, 0));
    refused("lock second").says("--holder");
    assert_eq!(ns.lease("lock"), before);
    assert_eq!(web.pods().len(), 2);
}

#[test]
fn only_an_unprotected_election_with_a_leader_is_moved() {
    let ns = Namespace::fresh();
    let web = ns
        .workload("web")
        .program(Program::Idle)
        .start(&ns.nodes(1));
    let pod = web.pods().remove(0);
    let held = |name| lease(name, &identity(&pod.name), 300, 0);
    ns.create(held("primary").with(owned_by("postgresql.cnpg.io/v1", "Cluster", "db", UUID)));
    ns.create(held("beside-primary"));
    ns.create(lease("free", "", 15, 0));
    ns.create(terraform_lock("lock-tfstate-a", "4f1c", HOUR));
    for (name, cause) in [
        ("primary", "protected"),
        ("beside-primary", "primary, which is protected"),
        ("'*primary'", "primary, which is protected"),
        ("free", "no leader"),
        ("lock-tfstate-a", "not an election"),
    ] {
        ns.run(&format!("failover {name} --yes"))
            .exits(3)
            .says(cause);
    }
    let missing = ns.run("failover typo --yes -o json").exits(1);
    assert_eq!(missing.json()["outcome"], "NotFound");
    assert!(web.pods().contains(&pod));
}

#[test]
fn flags_that_cannot_work_are_usage_errors() {
    let ns = Namespace::fresh();
    for (line, cause) in [
        ("", "say which"),
        ("lock --timeout=0", "above 0"),
        ("lock --to n1 --node n1", "same Node"),
        ("lock --method=delete", "evict"),
        ("lock --backup x", "deletes no Lease"),
        ("lock -f dump.json", "live cluster"),
    ] {
        ns.run(&format!("failover {line}")).exits(2).says(cause);
    }
}
