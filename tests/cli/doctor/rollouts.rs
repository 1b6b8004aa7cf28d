//! Rollouts that an election blocks or splits, and those that only look so.

use crate::doctor::{both_find, make_old, patch_deployment, problems};
use crate::prelude::*;
use lab::workload::Workload;

/// Starts a rollout in which each word of the command is changed by `edit`.
fn roll_out(ns: &Namespace, workload: &Workload, spec: Value, edit: impl Fn(&str) -> String) {
    let pod = workload.pods()[0].object().unwrap();
    let words = pod["spec"]["containers"][0]["command"].as_array().unwrap();
    let command: Vec<String> = words
        .iter()
        .map(|word| edit(word.as_str().unwrap()))
        .collect();
    let container = json!({"name": "main", "image": "example:new", "command": command});
    let template = json!({"template": {"spec": {"containers": [container]}}});
    patch_deployment(ns, &workload.name, json!({"spec": spec.with(template)}));
}

fn wait_for_new_pod(workload: &Workload, line: &str) {
    wait_for("the new Pod", || {
        workload.pods().get(1)?.log().contains(line).then_some(())
    });
}

#[test]
fn a_new_pod_that_is_ready_only_once_it_leads_blocks_its_rollout() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let slow = ns.workload("slow").replicas(1).start(&nodes);
    slow.leader();
    roll_out(&ns, &slow, json!({"minReadySeconds": 500}), str::to_owned);
    wait_for_new_pod(&slow, "ttempting to acquire");

    let options = ns.workload("cart").replicas(1).timings([4, 3, 1]);
    let cart = options
        .ready_after("uccessfully acquired lease")
        .start(&nodes);
    roll_out(
        &ns,
        &cart,
        json!({"progressDeadlineSeconds": 1}),
        str::to_owned,
    );
    wait_for_new_pod(&cart, "ttempting to acquire");
    wait_for("the progress deadline", || {
        ns.run("describe cart")
            .stdout
            .contains("error rollout-blocked")
            .then_some(())
    });

    let finding = both_find(
        &ns,
        "",
        "cart",
        "rollout-blocked",
        "has stalled",
        "maxUnavailable",
    );
    assert!(
        finding["steps"][1]["command"]
            .to_string()
            .contains("--allow-no-standby")
    );

    // The new Pod is paused, so that the old Pod's replacement is sure to win.
    let (old, new) = (cart.leader(), cart.pods()[1].clone());
    new.signal(Signal::SIGSTOP);
    ns.run("failover cart --allow-no-standby --yes")
        .exits(4)
        .says("the rollout is still blocked")
        .says("maxUnavailable");
    cart.leader_other_than(&old);
    new.signal(Signal::SIGCONT);

    let cure = finding["steps"][0]["command"].as_str().unwrap();
    ns.lab
        .kubectl(cure.strip_prefix("kubectl ").unwrap())
        .exits(0);
    cart.wait_until_ready(1);
    assert_eq!(cart.leader(), new);
}

#[test]
fn a_rollout_that_renames_the_lease_gives_a_second_leader_and_shards_do_not() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let shards = ns
        .workload("shards")
        .replicas(1)
        .lease("$(POD_NAME)")
        .start(&nodes);
    shards.leader();
    roll_out(&ns, &shards, json!({"minReadySeconds": 500}), str::to_owned);
    wait_for_new_pod(&shards, "uccessfully acquired");
    let cart = ns.workload("cart").replicas(1).start(&nodes);
    cart.leader();
    assert_eq!(
        problems(&ns.run("doctor --observe=0 --ignore=api-slow -o json")),
        [] as [Value; 0]
    );

    roll_out(&ns, &cart, json!({"minReadySeconds": 500}), |word| {
        word.replace("name=cart", "name=cart.example.com")
    });
    wait_for_new_pod(&cart, "uccessfully acquired");
    both_find(
        &ns,
        "",
        "cart",
        "second-leader",
        "has two leaders",
        "finish the rollout",
    );
}

#[test]
fn the_old_lease_of_a_finished_rename_is_a_leftover() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("cart", &identity("cart-7d9f8b6c5d-x2x9z"), 15, 120));
    let cart = ns
        .workload("cart")
        .replicas(1)
        .lease("cart-v2")
        .start(&ns.nodes(1));
    cart.leader();
    make_old(&cart);
    let doctor = "doctor --observe=0 --ignore=api-slow";
    ns.run(doctor).exits(0).prints("now competes for");
    ns.run("describe cart")
        .prints("now competes for")
        .lacks("restart");

    ns.delete_lease("cart");
    ns.create_aged(lease("cart", "", 1, 600));
    ns.run(doctor).exits(0).lacks("no-leader");
}
