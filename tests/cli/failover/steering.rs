//! `--to`, by each way of steering.

use crate::failover::{
    COORDINATION_GATE, NEVER_EXPIRES, is_reserved, moved, namespace_with_policy, steering_lab,
};
use crate::manifests::{Reach, grant};
use crate::prelude::*;
use lab::programs::CURRENT;
use lab::workload::options::{Kind, Program};

#[test]
fn a_reservation_chooses_the_successor_of_a_fence() {
    let ns = namespace_with_policy();
    let options = ns.workload("manager").version(CURRENT).kind(Kind::Static);
    let manager = options.start(&ns.nodes(3));
    let target = manager.standbys().remove(1);
    let result = moved(&ns, &format!("manager --to {}", target.node));
    assert_eq!(result["method"], "fence");
    assert_eq!(manager.leader(), target);
    assert_eq!(manager.leaderships().len(), 2);
    manager.assert_no_overlap();
    assert!(!is_reserved(&ns, "manager"));
}

#[test]
fn a_reservation_chooses_the_successor_of_a_leader_that_gives_its_lease_up() {
    let ns = namespace_with_policy();
    let options = ns.workload("cart").version(CURRENT).releases_on_exit();
    let cart = options
        .timings(NEVER_EXPIRES)
        .replicas(3)
        .start(&ns.nodes(3));
    let [rival, target] = cart.standbys().try_into().unwrap();
    // The target sleeps until the rival has had its chance.
    target.signal(Signal::SIGSTOP);
    let failover = ns.spawn(&format!(
        "failover cart --to {} --yes --timeout=60s",
        target.name
    ));
    wait_for("the rival to be turned away", || {
        rival
            .log()
            .contains("reserved by kubectl lease failover")
            .then_some(())
    });
    ns.run("failover cart --yes").exits(3);
    target.signal(Signal::SIGCONT);
    failover.finish().exits(0).prints(&target.name);
    assert_eq!(cart.leader(), target);
    cart.assert_no_overlap();
    assert!(!is_reserved(&ns, "cart"));
}

#[test]
fn a_fixed_identity_is_written_and_counts_only_once_it_renews() {
    let ns = Namespace::fresh();
    let options = ns
        .workload("db")
        .kind(Kind::StatefulSet)
        .program(Program::Idle);
    let _database = options.replicas(3).start(&ns.nodes(1));
    ns.create(lease("lock", "db-0", 3, 0));
    let _old = ns.keep_renewing("lock", Habit::STEADY);
    ns.run("failover lock --method=evict --yes")
        .exits(3)
        .says("same identity");

    let failover = ns.spawn("failover lock --to db-2 --yes");
    wait_for("the handover", || {
        (ns.holder("lock") == "db-2").then_some(())
    });
    let target = ns.keep_renewing("lock", Habit::STEADY);
    failover.finish().exits(0).prints("to db-2");
    assert_eq!(ns.lease("lock")["spec"]["leaseDurationSeconds"], 3);

    let output = ns.run("failover lock --to db-1 --yes --timeout=3s -o json");
    drop(target);
    assert_eq!(
        output.exits(4).says("has not renewed").json()["outcome"],
        "NotMoved"
    );
}

#[test]
fn under_coordinated_election_the_youngest_candidate_leads_and_stays() {
    let ns = steering_lab().namespace("kube-system");
    let options = ns
        .workload("kube-scheduler")
        .version(CURRENT)
        .kind(Kind::Static);
    let options = options.releases_on_exit().flags(&[COORDINATION_GATE]);
    let nodes = ns.nodes(3);
    // The first election waits for all the candidates. If one appears just after it, the server may ask
    // its choice to step down before that has renewed, and then nobody ever leads.
    ns.create(lease("kube-scheduler", "earlier", 10, 0));
    let scheduler = options.start(&nodes);
    let standbys = scheduler.standbys();
    let path = "/apis/coordination.k8s.io/v1beta1/namespaces/kube-system/leasecandidates";
    let candidates = ns.lab.api().get(path)["items"].take();
    let created = |node: &str| {
        let all = candidates
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["metadata"]);
        let own = all.filter(|it| it["name"].as_str().unwrap().starts_with(node));
        own.map(|it| it["creationTimestamp"].as_str().unwrap())
            .max()
    };
    let target = standbys
        .iter()
        .max_by_key(|pod| created(&pod.node))
        .unwrap();

    // Creation times are in whole seconds, and those that are moved back must be later than the target's.
    wait_for("a later second", || {
        (ago(1).as_str() > created(&target.node).unwrap()).then_some(())
    });
    let operator = grant(&ns, Reach::Cluster, "operator", "coordinator");
    let output = ns.run(&format!(
        "failover kube-scheduler --to {} --yes -o json {operator}",
        target.node
    ));
    let outcome = output.json()["outcome"].take();
    let lease = ns.lease("kube-scheduler");
    assert_eq!(outcome, "Moved", "{output}\n{lease}\n{}", scheduler.logs());
    // The server reconsiders every 5 s, and would ask a leader that is not its choice to step down.
    ns.wait_for_renewals("kube-scheduler", 12);
    assert!(target.is_leading(), "{}", scheduler.logs());
    assert_eq!(
        ns.lease("kube-scheduler")["spec"]["preferredHolder"],
        Value::Null
    );
    scheduler.assert_no_overlap();
}
