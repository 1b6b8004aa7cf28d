//! The lab's kubelet does what the other tests rely on.

use crate::prelude::*;
use lab::workload::options::{Kind, Program};

fn kubectl(ns: &Namespace, line: &str) -> Output {
    ns.lab.kubectl(&format!("-n {} {line}", ns.name))
}

#[test]
fn a_deployments_pods_elect_a_leader_under_their_own_names_and_survive_an_eviction() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").start(&ns.nodes(2));
    let old = cart.leader();
    assert!(ns.holder("cart").starts_with(&format!("{}_", old.name)));
    assert_ne!(cart.standbys()[0].node, old.node);

    cart.disruption_budget(2);
    assert!(old.evict().unwrap_err().contains("429"));
    kubectl(&ns, "delete pdb cart").exits(0);
    cart.node_of(&old).cordon();
    old.evict().unwrap();
    wait_for("the Pod to go", || old.object().is_none().then_some(()));
    assert!(!old.is_running());
    assert!(
        ns.holder("cart").starts_with(&old.name),
        "it keeps its Lease"
    );

    cart.leader_other_than(&old);
    cart.assert_no_overlap();
    cart.wait_until_ready(2);
    assert!(cart.pods().iter().all(|pod| pod.node != old.node));
}

#[test]
fn a_scheduler_gives_its_lease_up_when_its_pod_is_deleted() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").releases_on_exit().timings([300, 6, 1]);
    let cart = options.replicas(1).start(&ns.nodes(1));
    let old = cart.leader();
    // It renews as soon as it leads, and cannot give the Lease up if SIGTERM cuts a renewal short.
    wait_for("the first renewal", || {
        let spec = ns.lease("cart")["spec"].take();
        (spec["renewTime"] != spec["acquireTime"]).then_some(())
    });
    old.delete();
    cart.leader_other_than(&old);
    cart.assert_no_overlap();
}

#[test]
fn a_static_pod_has_its_nodes_name_and_outlives_its_mirror() {
    let ns = Namespace::fresh();
    let manager = ns
        .workload("manager")
        .kind(Kind::Static)
        .start(&ns.nodes(1));
    let pod = manager.leader();
    assert_eq!(pod.name, format!("manager-{}", pod.node));
    assert!(ns.holder("manager").starts_with(&format!("{}_", pod.node)));

    let uid = || Some(pod.object()?["metadata"]["uid"].take());
    let first = uid();
    pod.delete();
    wait_for("a new mirror", || {
        (uid() != first && pod.is_ready()).then_some(())
    });
    assert!(pod.is_leading() && pod.restarts() == 0);
}

#[test]
fn a_container_that_exits_is_reported_and_restarted_and_its_logs_are_kept() {
    let ns = Namespace::fresh();
    let program = Program::script("echo first $$; sleep 2; echo second; exec sleep 600");
    let options = ns.workload("web").program(program).ready_after("second");
    let web = options
        .replicas(1)
        .sidecar(Program::Idle)
        .start(&ns.nodes(1));
    let pod = &web.pods()[0];
    let logs = |flags: &str| kubectl(&ns, &format!("logs {} -c main {flags}", pod.name));
    logs("--previous")
        .exits(1)
        .says("previous terminated container");
    let before = logs("").exits(0).stdout;
    assert_eq!(logs("--limit-bytes=3").stdout, "fir");
    assert_eq!(logs("--tail=1").stdout, "second\n");
    let stamped = logs("--timestamps").stdout;
    let (time, _) = stamped.lines().last().unwrap().split_once(' ').unwrap();
    assert_eq!(logs(&format!("--since-time={time}")).stdout, "second\n");

    pod.signal(Signal::SIGKILL);
    let status = wait_for("a restart", || {
        Some(pod.container_status()).filter(|status| status["restartCount"] == 1)
    });
    assert_eq!(status["lastState"]["terminated"]["exitCode"], 137);
    assert!(status["state"]["running"]["startedAt"].is_string());
    assert_eq!(logs("--previous").stdout, before);
    assert_eq!(
        pod.object().unwrap()["status"]["containerStatuses"][1]["restartCount"],
        0
    );
}

#[test]
fn a_crashing_container_backs_off() {
    let ns = Namespace::fresh();
    let options = ns.workload("web").program(Program::Crashing).replicas(1);
    let web = options.start(&ns.nodes(1));
    let pod = &web.pods()[0];
    assert!(!pod.is_ready());
    kubectl(&ns, "get pods").prints("CrashLoopBackOff");
    kubectl(&ns, &format!("logs {} --previous", pod.name)).prints("panic");
}

#[test]
fn a_process_outlives_a_force_delete_and_a_lost_node_but_not_its_grace_period() {
    let ns = Namespace::fresh();
    let options = ns.workload("web").program(Program::Idle).ignores_sigterm(2);
    let web = options.replicas(3).start(&ns.nodes(3));
    let [forced, stranded, stubborn] = web.pods().try_into().unwrap();
    forced.force_delete();
    web.node_of(&stranded).lose();
    stranded.delete();
    stubborn.delete();

    assert_eq!(stubborn.first_exit().code, 137);
    assert!(forced.is_running() && forced.object().is_none());
    assert!(stranded.is_running() && !stranded.is_ready());
    kubectl(&ns, &format!("logs {}", stranded.name)).exits(1);
    web.node_of(&stranded).recover();
    wait_for("the Pod to go", || {
        stranded.object().is_none().then_some(())
    });
}

#[test]
fn stateful_sets_and_daemon_sets_run_and_objects_made_by_hand_are_left_alone() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(2);
    let by_hand = ns.create(pod("by-hand", &nodes[0].name));
    kubectl(&ns, "create deployment by-hand --image=example").exits(0);

    let idle = |name: &str, kind: Kind| ns.workload(name).kind(kind).program(Program::Idle);
    let database = idle("db", Kind::StatefulSet).replicas(1).start(&nodes);
    let first = database.pods().remove(0);
    first.delete();
    wait_for("db-0 again", || {
        database
            .pods()
            .into_iter()
            .find(|pod| *pod != first && pod.name == "db-0")
    });
    let program = Program::script("hostname; exec sleep 600");
    let agent = idle("agent", Kind::DaemonSet)
        .program(program)
        .host_name("same");
    let agent = agent.ready_after("same").start(&nodes);
    assert_ne!(agent.pods()[0].node, agent.pods()[1].node);

    let path = format!("/api/v1/namespaces/{}/pods/by-hand", ns.name);
    assert_eq!(ns.lab.api().get(&path), by_hand);
    kubectl(&ns, "get replicasets").lacks("by-hand");
}

#[test]
fn two_leaders_at_once_are_noticed() {
    let ns = Namespace::fresh();
    let program = Program::script("echo started leading; exec sleep 600");
    let both = ns
        .workload("both")
        .program(program)
        .ready_after("leading")
        .start(&ns.nodes(1));
    assert!(lab::leadership::longest_overlap(&both.leaderships()).is_positive());
}
