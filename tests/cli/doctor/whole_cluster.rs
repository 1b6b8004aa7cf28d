//! Incidents that reach a whole cluster, and so need one of their own.

use crate::doctor::{both_find, doctor_and_saved, problems, the_finding, wait_until_stale};
use crate::prelude::*;
use lab::incidents::{WEBHOOK_CONFIGURATION, WEBHOOK_LOCK};

#[test]
fn an_etcd_stall_that_changes_three_leaders_is_one_finding() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    let nodes = ns.nodes(3);
    let start = |(name, node)| {
        ns.workload(name)
            .replicas(1)
            .timings([5, 3, 1])
            .start(std::slice::from_ref(node))
    };
    let workloads: Vec<_> = ["cart", "mail", "shop"]
        .into_iter()
        .zip(&nodes)
        .map(start)
        .collect();
    let released = workloads[0].leader().leaderships().remove(0);
    ns.run("release cart --force --yes").exits(0);
    workloads[0].leader_after(&released);
    let before: Vec<_> = workloads
        .iter()
        .map(|workload| workload.leader().leaderships().pop().unwrap())
        .collect();
    lab.run("doctor --observe=0 --ignore=api-slow").exits(0);

    lab.stall_etcd();
    for workload in &workloads {
        let has_stopped = || workload.leaderships().iter().all(|it| it.to.is_some());
        wait_for("the leader to give up", || has_stopped().then_some(()));
    }
    lab.resume_etcd();
    for (workload, leadership) in workloads.iter().zip(&before) {
        workload.leader_after(leadership);
    }
    wait_for("the kubelets to catch up", || {
        lab.run("stale -A -o name").rows().is_empty().then_some(())
    });
    let finding = both_find(
        &ns,
        "-A",
        "cart",
        "mass-stall",
        "3 Leases of unrelated processes changed leader",
        "etcd",
    );
    assert_eq!(finding["leases"].as_array().unwrap().len(), 3);

    let moved = workloads[1].leader().leaderships().pop().unwrap();
    ns.run("release mail --force --yes").exits(0);
    workloads[1].leader_after(&moved);
    let output = lab.run("doctor --observe=0 --ignore=api-slow -o json");
    the_finding(output, "mass-stall", "3 Leases", "etcd");
}

/// The incidents share one control plane, and each is cleared away before the next.
#[test]
fn incidents_among_namespaces_and_nodes_are_found() {
    let lab = Lab::start();
    a_slow_webhook_that_fails_open_is_the_cause(&lab);
    a_blocked_pod_is_found_among_many_leftovers(&lab);
    a_kubelet_whose_node_was_deleted_is_a_zombie(&lab);
    nodes_have_no_lease_while_their_namespace_is_terminating(&lab);
}

fn a_slow_webhook_that_fails_open_is_the_cause(lab: &Lab) {
    let ns = lab.namespace("guarded");
    let cart = ns
        .workload("cart")
        .replicas(1)
        .timings([4, 3, 1])
        .start(&ns.nodes(1));
    cart.leader();
    let never_answers = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "failurePolicy": "Ignore", "timeoutSeconds": 10,
        "clientConfig": {"url": format!("https://{}/", never_answers.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["leases"]}],
    });
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "policy",
    );
    lab.api()
        .create("", &configuration.with(json!({"webhooks": [webhook]})));
    wait_until_stale(&ns, "cart");

    let finding = the_finding(
        doctor_and_saved(&ns, ""),
        "webhook",
        "slow.example.com",
        "kubectl edit validatingwebhookconfiguration/policy",
    );
    assert_eq!(finding["severity"], "error");
    lab.api().delete(WEBHOOK_CONFIGURATION);
    drop(cart);
    ns.delete_lease("cart");
}

fn a_blocked_pod_is_found_among_many_leftovers(lab: &Lab) {
    for number in 0..25 {
        lab.namespace(&format!("old-{number}"))
            .create_aged(abandoned_lease("leftover"));
    }
    let ns = lab.namespace("serving");
    ns.reinstalled_webhook("n");
    both_find(
        &ns,
        "-A",
        WEBHOOK_LOCK,
        "dead-holder",
        "(CrashLoopBackOff) is waiting for it",
        "kubectl lease release",
    );
    lab.run("prune -A --yes").exits(0);
    assert_eq!(lab.run("list -A --type=Election -o name").rows().len(), 1);
    ns.delete_lease(WEBHOOK_LOCK);
}

fn a_kubelet_whose_node_was_deleted_is_a_zombie(lab: &Lab) {
    let ns = lab.namespace("kube-node-lease");
    let kubelet = ns.create_live(heartbeat("deleted", 0));
    both_find(
        &ns,
        "-A",
        "deleted",
        "zombie-holder",
        "its Node deleted was deleted",
        "stop the kubelet on deleted",
    );
    drop(kubelet);
    ns.delete_lease("deleted");
}

fn nodes_have_no_lease_while_their_namespace_is_terminating(lab: &Lab) {
    let ns = lab.namespace("kube-node-lease");
    for name in ["worker-1", "worker-2"] {
        lab.api().create("", &node(name, true));
    }
    assert_eq!(
        problems(&lab.run("doctor --observe=0 --ignore=api-slow -o json")),
        [] as [Value; 0]
    );
    lab.api().delete("/api/v1/namespaces/kube-node-lease");
    let remedy = "kubectl describe namespace kube-node-lease";
    the_finding(
        lab.run("doctor --ignore=api-slow --observe=1s -o json"),
        "missing-lease",
        "2 Nodes have no Lease",
        remedy,
    );
    ns.run("describe worker-1")
        .exits(1)
        .prints("error missing-lease")
        .prints("is Terminating")
        .prints(remedy);

    let doomed = lab.namespace("doomed");
    doomed.create(lease("lock", "a", HOUR, 0));
    lab.api().delete("/api/v1/namespaces/doomed");
    both_find(
        &doomed,
        "",
        "lock",
        "missing-lease",
        "namespace doomed is Terminating",
        "describe namespace doomed",
    );
}
