//! Incidents that show only in a Lease's workload and candidates.

use crate::doctor::{both_find, follow, make_old, the_finding};
use crate::prelude::*;
use lab::workload::options::Program;

#[test]
fn a_rollout_whose_pods_all_crash_leaves_no_leader() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").replicas(1).start(&ns.nodes(1));
    let old = cart.leader();
    let crash =
        json!({"name": "main", "command": ["sh", "-c", "echo 'panic: no configuration'; exit 1"]});
    let patch = json!({"spec": {
        "strategy": {"$retainKeys": ["type"], "type": "Recreate"},
        "template": {"spec": {"containers": [crash]}},
    }});
    let patch = ns.lab.workspace.file("patch.json", patch.to_string());
    ns.lab
        .kubectl(&format!(
            "patch deployment cart -n {} --patch-file={patch}",
            ns.name
        ))
        .exits(0);
    // Scaled any earlier, the old ReplicaSet would start a second elector first.
    wait_for("the old Pod to go", || old.object().is_none().then_some(()));
    cart.scale(2);
    // Ten minutes is longer than any candidate needs.
    ns.delete_lease("cart");
    ns.create_aged(lease("cart", "", 1, 600));
    wait_for("two Pods that crash", || {
        let crashing = cart
            .pods()
            .iter()
            .filter(|pod| {
                pod.container_status()["state"]["waiting"]["reason"] == "CrashLoopBackOff"
            })
            .count();
        (crashing == 2).then_some(())
    });
    both_find(
        &ns,
        "",
        "cart",
        "no-leader",
        "has 2 Pods, all crashing",
        "--previous",
    );
}

#[test]
fn running_pods_that_never_try_again_are_told_to_restart() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .program(Program::Idle)
        .start(&ns.nodes(1));
    ns.create(lease("cart-leader", &identity(&cart.pods()[0].name), 15, 0));
    ns.run("release cart-leader --force --no-fence --yes --timeout=1s")
        .says("has 2 running Pods; if none takes")
        .says("rollout restart deployment/cart");
    ns.run("doctor --ignore=api-slow --observe=0").exits(0);
    ns.delete_lease("cart-leader");
    let owned = json!({"metadata": {"annotations": {"kubectl-lease/workload": "deploy/cart"}}});
    ns.create_aged(lease("cart-leader", "", 1, 600).with(owned));
    make_old(&cart);
    let restart = format!(
        "restart them: kubectl rollout restart deployment/cart -n {}",
        ns.name
    );
    let finding = both_find(
        &ns,
        "",
        "cart-leader",
        "no-leader",
        "has 2 running Pods, but none is trying",
        &restart,
    );
    assert_eq!(finding["severity"], "error");
}

#[test]
fn candidates_that_may_not_update_get_the_rule_that_lets_them_lead() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("cart", &identity("cart-7d9f8b6c5d-x2x9z"), 1, 600));
    let cart = ns
        .workload("cart")
        .replicas(1)
        .lease_verbs(&["get", "create"])
        .start(&ns.nodes(1));
    wait_for("a denial", || {
        cart.logs().contains("cannot update").then_some(())
    });
    let message = format!(
        "its ServiceAccount {}/cart has no permission to update it",
        ns.name
    );
    let rule = "resourceNames: [cart], verbs: [update]";
    let finding = both_find(&ns, "", "cart", "candidate-forbidden", &message, rule);
    assert_eq!(finding["cause"]["causeKind"], "Forbidden");
    ns.run("describe cart").prints("cannot update resource");
    ns.run("stale").says(rule).lacks("kubectl lease release");
    ns.run("failover deploy/cart --yes").exits(3).says(rule);

    ns.run("release cart --yes --timeout=2s")
        .prints("nobody took it")
        .says(rule)
        .lacks("no candidate seems");

    follow(ns.lab, &finding);
    cart.leader();
    ns.run("doctor --ignore=api-slow --observe=0").exits(0);
}

#[test]
fn a_terminating_pod_that_renews_from_a_lost_node_is_a_zombie() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").ignores_sigterm(1).start(&ns.nodes(2));
    let old = cart.leader();
    cart.node_of(&old).lose();
    let failover = format!("kubectl lease failover cart -n {}", ns.name);
    let finding = both_find(&ns, "", "cart", "zombie-holder", "is not Ready", &failover);
    assert_eq!(finding["severity"], "warning");

    old.delete();
    wait_for("the grace period to be well over", || {
        ns.run("describe cart")
            .stdout
            .contains("should have stopped")
            .then_some(())
    });
    let finding = both_find(
        &ns,
        "",
        "cart",
        "zombie-holder",
        "is Terminating and should have stopped",
        &failover,
    );
    assert_eq!(finding["severity"], "error");
    ns.run("describe cart").lacks("delete pod");
}

#[test]
fn replicas_with_one_host_name_share_an_identity() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .program(Program::Idle)
        .host_name("cart-host")
        .start(&ns.nodes(2));
    ns.create(lease("cart-leader", "cart-host", 15, 0));
    let _both = [(); 2].map(|()| ns.keep_renewing("cart-leader", Habit::STEADY));
    let finding = both_find(
        &ns,
        "",
        "cart-leader",
        "shared-identity",
        "2 running Pods have the identity cart-host",
        "spec.hostname",
    );
    assert!(
        cart.pods()
            .iter()
            .all(|pod| finding["message"].as_str().unwrap().contains(&pod.name))
    );
    ns.run("failover deploy/cart --yes")
        .exits(3)
        .says("2 running Pods have the identity cart-host");
    ns.run(&format!("list --node {}", cart.pods()[0].node))
        .exits(1)
        .says("--node may have missed");
}

#[test]
fn a_holder_in_another_cluster_is_foreign_once_a_pod_here_waits() {
    let ns = Namespace::fresh();
    let _outsider = ns.create_live(lease("cart", &identity("cart-7d9f8b6c5d-x2x9z"), 15, 0));
    ns.run("doctor --ignore=api-slow --observe=1s")
        .exits(0)
        .lacks("foreign-holder:");
    ns.run("describe cart")
        .exits(0)
        .lacks("gone")
        .lacks("lease release");

    let _cart = ns.workload("cart").replicas(1).start(&ns.nodes(1));
    let message = "renewed by cart-7d9f8b6c5d-x2x9z, which is no Pod in this cluster, while 1 Pod";
    both_find(
        &ns,
        "",
        "cart",
        "foreign-holder",
        message,
        "stop the other copy",
    );
    ns.run("describe cart")
        .lacks("is gone")
        .lacks("lease release");
}

#[test]
fn a_workload_that_never_created_its_lease_has_its_rights_checked() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let _denied = ns
        .workload("denied")
        .replicas(1)
        .lease_verbs(&["get", "update"])
        .start(&nodes);
    let _idle = ns
        .workload("idle")
        .replicas(1)
        .program(Program::Idle)
        .start(&nodes);
    ns.run("describe deploy/denied")
        .exits(1)
        .prints("does not exist, and its ServiceAccount")
        .prints("no permission to create it")
        .prints("--verb=create");
    ns.run("describe deploy/denied -o json")
        .exits(1)
        .says("no permission to create it");
    ns.run("describe deploy/idle")
        .exits(1)
        .prints("it has never created one")
        .prints("kubectl logs idle-");
}

#[test]
fn a_user_who_may_not_review_access_is_told_so() {
    let ns = Namespace::fresh();
    ns.create(lease(
        "cart",
        &identity("cart-7d9f8b6c5d-x2x9z"),
        HOUR,
        2 * HOUR,
    ));
    let _cart = ns
        .workload("cart")
        .replicas(1)
        .program(Program::Crashing)
        .lease_verbs(&["get"])
        .start(&ns.nodes(1));
    let user = ns.user_with(
        "reader",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]),
    );
    let output = ns
        .run(&format!(
            "doctor --ignore=api-slow --observe=0 -o json {user}"
        ))
        .prints("create localsubjectaccessreviews");
    the_finding(output, "dead-holder", "which is crashing", "--previous");
}
