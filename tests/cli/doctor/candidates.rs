//! Incidents whose cause is in what the candidates and the server say.

use crate::doctor::{
    both_find, doctor_and_saved, make_old, problems, the_finding, wait_until_stale,
};
use crate::prelude::*;
use lab::workload::options::{Kind, Program};

const TOO_MANY: &str = r#"{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"TooManyRequests","code":429,"message":"Too many requests, please try again later."}"#;
const JSON: &[(&str, &str)] = &[("content-type", "application/json")];

#[test]
fn an_error_that_goes_on_leads_the_finding_and_one_that_is_over_is_no_cause() {
    let ns = Namespace::fresh();
    let proxy = ns.lab.proxy(|_| Fault::None);
    let options = ns.workload("cart").replicas(1).timings([4, 3, 1]);
    let cart = options
        .kubeconfig(&proxy.kubeconfig)
        .lease_verbs(&[])
        .start(&ns.nodes(1));
    let pod = cart.leader();
    let first = pod.leaderships().remove(0);

    proxy.set_rule(|seen| {
        if seen.path.contains("/leases/") {
            Fault::Reply(429, JSON, TOO_MANY)
        } else {
            Fault::None
        }
    });
    wait_until_stale(&ns, "cart");
    wait_for("the new process to fail twice", || {
        let runs = pod.containers[0].runs();
        (runs.get(1)?.log().matches("Too many requests").count() >= 2).then_some(())
    });
    let finding = both_find(
        &ns,
        "",
        "cart",
        "candidate-failing",
        "its candidates' requests keep failing",
        "manifest flow-schema",
    );
    assert_eq!(finding["cause"]["causeKind"], "Overloaded");
    let page = ns
        .run("describe cart")
        .lacks("delete pod")
        .lacks("lease release");
    assert_eq!(
        page.stdout.matches("Too many requests").count(),
        1,
        "{page}"
    );
    ns.run("stale")
        .says("requests keep failing")
        .lacks("delete pod");
    ns.run("metrics")
        .prints(r#"check="candidate-failing",severity="error""#);

    // Its ServiceAccount has no right to Leases, but its own kubeconfig has.
    proxy.set_rule(|_| Fault::None);
    cart.leader_after(&first);
    pod.signal(Signal::SIGSTOP);
    wait_until_stale(&ns, "cart");
    let finding = the_finding(
        doctor_and_saved(&ns, ""),
        "not-campaigning",
        "is stale",
        "restart",
    );
    assert_eq!(finding["cause"], Value::Null, "{finding}");
}

fn quota(ns: &Namespace, resource: &str) {
    let none = json!({resource: "0"});
    ns.create(object("v1", "ResourceQuota", "tight").with(json!({"spec": {"hard": none}})));
    // Admission goes by the status, whose controller does not run in the lab.
    let path = format!("/api/v1/namespaces/{}/resourcequotas/tight/status", ns.name);
    let status = json!({"status": {"hard": none, "used": none}});
    ns.lab.api().call("PATCH", &path, &status).unwrap();
}

#[test]
fn a_quota_that_stops_the_lease_is_named() {
    let ns = Namespace::fresh();
    quota(&ns, "count/leases.coordination.k8s.io");
    let cart = ns
        .workload("cart")
        .replicas(1)
        .lease("4f2a9c1e.example.com")
        .start(&ns.nodes(1));
    wait_for("a denial", || {
        cart.logs().contains("exceeded quota").then_some(())
    });

    let message = format!(
        "cannot create its Lease {}/4f2a9c1e.example.com: the ResourceQuota tight",
        ns.name
    );
    the_finding(
        doctor_and_saved(&ns, ""),
        "candidate-failing",
        &message,
        "kubectl describe resourcequota",
    );
    ns.run("describe deploy/cart")
        .exits(1)
        .prints(&message)
        .lacks("annotate");
    // On a whole cluster, its Role for Leases is why it is asked.
    wait_for("its log to be read in time", || {
        ns.lab
            .run("doctor --observe=0")
            .stdout
            .contains(&message)
            .then_some(())
    });
}

#[test]
fn a_quota_that_stops_the_pods_is_quoted() {
    let ns = Namespace::fresh();
    quota(&ns, "pods");
    ns.create_aged(lease(
        "cart",
        &identity("cart-7d9f8b6c5d-x2x9z"),
        15,
        2 * DAY,
    ));
    let _cart = ns.workload("cart").replicas(1).create(&ns.nodes(1));
    wait_for("the Deployment to say why", || {
        ns.run("describe cart")
            .stdout
            .contains("quota")
            .then_some(())
    });

    let finding = both_find(
        &ns,
        "",
        "cart",
        "dead-holder",
        "exceeded quota: tight",
        "kubectl describe resourcequota",
    );
    assert_eq!(finding["severity"], "error");
}

#[test]
fn two_deployments_with_one_lease_name_share_it_unless_they_are_revisions() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let start = |name: &str, lease: &str, labels: Value| {
        let options = ns.workload(name).replicas(1).lease(lease);
        options
            .template(json!({"metadata": {"labels": labels}}))
            .start(&nodes)
    };
    let _revisions = ["stable", "canary"].map(|it| {
        start(
            &format!("istiod-{it}"),
            "istio-leader",
            json!({"istio.io/rev": it}),
        )
    });
    let cart = start("cart", "controller-leader", json!({}));
    cart.leader();
    assert_eq!(
        problems(&ns.run("doctor --observe=0 --ignore=api-slow -o json")),
        [] as [Value; 0]
    );

    let _mail = start("mail", "controller-leader", json!({}));
    let message = format!("leads, so Deployment {}/mail does no work", ns.name);
    both_find(
        &ns,
        "",
        "controller-leader",
        "shared-lease",
        &message,
        "kubectl edit deployment/mail",
    );
    ns.run("describe deploy/mail").exits(0).prints(&message);
}

#[test]
fn a_statefulset_whose_lease_is_in_another_namespace_is_its_holder() {
    let (ns, home) = (Namespace::fresh(), Namespace::fresh());
    let options = ns.workload("ledger").kind(Kind::StatefulSet).replicas(1);
    let ledger = options.lease_in(&home.name, "ledger").start(&ns.nodes(1));
    ledger.leader();
    let report = ns.run("doctor --observe=0 --ignore=api-slow -o json");
    assert_eq!(problems(&report), [] as [Value; 0]);
    ns.run("describe sts/ledger").exits(0).lacks("outside");
}

#[test]
fn a_new_workload_whose_pods_crash_before_they_create_a_lease_is_found() {
    let ns = Namespace::fresh();
    let options = ns.workload("tuner").replicas(1);
    let _tuner = options.program(Program::Crashing).start(&ns.nodes(1));
    wait_for("the finding", || {
        let report = ns.run("doctor --observe=0 --ignore=api-slow");
        let is_found = report.stdout.contains("warning missing-lease: Deployment");
        is_found.then(|| report.exits(4).prints("kubectl logs"))
    });
}

#[test]
fn a_free_lease_belongs_to_the_workload_whose_log_names_it() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("4f2a9c1e.example.com", "", 1, 600));
    let script = "echo \"attempting to acquire leader lease $POD_NAMESPACE/4f2a9c1e.example.com...\"; exec sleep 2000000";
    let options = ns
        .workload("cart")
        .replicas(1)
        .program(Program::script(script));
    let cart = options.ready_after("attempting").start(&ns.nodes(1));
    make_old(&cart);

    both_find(
        &ns,
        "",
        "4f2a9c1e.example.com",
        "no-leader",
        "may be hung",
        "rollout restart deployment/cart",
    );
}

#[test]
fn a_lost_node_is_one_finding_whose_step_starts_replacements() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(2);
    nodes[1].cordon();
    let workloads = ["cart", "mail", "shop"].map(|name| {
        ns.workload(name)
            .replicas(1)
            .timings([4, 3, 1])
            .start(&nodes)
    });
    let leaders = workloads.each_ref().map(|it| it.leader());
    nodes[1].uncordon();
    nodes[0].lose();
    leaders.iter().for_each(|pod| pod.signal(Signal::SIGSTOP));
    workloads
        .iter()
        .for_each(|it| wait_until_stale(&ns, &it.name));

    let cure = format!(
        "failover -n {} --node={} --allow-no-standby",
        ns.name, nodes[0].name
    );
    the_finding(
        doctor_and_saved(&ns, ""),
        "node-lost",
        "3 leaders that it ran stopped renewing",
        &cure,
    );
    ns.run("describe cart")
        .prints("error node-lost")
        .prints("--allow-no-standby")
        .lacks("mass-stall");

    ns.run(&format!("{cure} --yes")).exits(0);
    for (workload, old) in workloads.iter().zip(&leaders) {
        assert_eq!(workload.leader_other_than(old).node, nodes[1].name);
    }
}

#[test]
fn one_takeover_before_the_lease_expired_is_flapping() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 30, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let doctor = ns.spawn(&format!(
        "doctor --observe=4s --ignore=api-slow -o json {}",
        proxy.flag
    ));
    wait_for("the watch", || {
        (proxy.count(Seen::is_watch) > 0).then_some(())
    });
    ns.patch_spec(
        "lock",
        json!({"holderIdentity": "b", "acquireTime": ago(0), "renewTime": ago(0)}),
    );

    the_finding(
        doctor.finish(),
        "flapping",
        "b took it before it had expired",
        "the same lease duration",
    );
}

#[test]
fn the_lease_of_a_workload_that_is_gone_or_has_finished_is_a_leftover() {
    let ns = Namespace::fresh();
    ns.create_aged(lease(
        "uninstalled",
        &identity("cart-7d9f8b6c5d-x2x9z"),
        15,
        120,
    ));
    let finished = json!({"status": {"phase": "Succeeded"}});
    ns.create(
        pod("backup-29123456-x2x9z", "n")
            .with(owned_by("batch/v1", "Job", "backup-29123456", UUID))
            .with(finished),
    );
    ns.create_aged(lease("backup", &identity("backup-29123456-x2x9z"), 15, 120));

    let output = doctor_and_saved(&ns, "").json();
    let finding = output["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["check"] == "dead-holder")
        .unwrap();
    assert_eq!(
        (
            &finding["severity"],
            finding["leases"].as_array().unwrap().len()
        ),
        (&json!("info"), 2),
        "{output}"
    );
    let prune = finding["steps"][0]["command"].as_str().unwrap();
    let prune = prune.strip_prefix("kubectl ").unwrap();
    ns.lab.kubectl(&format!("{prune} --yes")).exits(0);
    assert!(ns.run("list -o name").rows().is_empty());
}

#[test]
fn a_fence_that_nobody_renews_is_a_warning() {
    let ns = Namespace::fresh();
    ns.create_aged(lease(
        "lock",
        "kubectl-lease-fence_3a936295d56d58de",
        274,
        30,
    ));
    both_find(
        &ns,
        "",
        "lock",
        "dead-holder",
        "the release that wrote it has stopped",
        "kubectl lease release lock",
    );
}

#[test]
fn an_error_that_comes_at_once_is_not_blamed_on_etcd() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", HOUR, 0));
    for (code, remedy) in [(429, "priority level"), (500, "/readyz")] {
        let proxy = ns.lab.proxy(move |seen| {
            if seen.path.contains("limit=1") && seen.reads_leases() {
                Fault::Reply(code, &[], "")
            } else {
                Fault::None
            }
        });
        let output = ns
            .run(&format!("doctor --observe=0 -o json {}", proxy.flag))
            .lacks("etcd");
        the_finding(output, "api-slow", &code.to_string(), remedy);
    }
}

#[test]
fn a_lease_namespace_that_does_not_exist_is_not_blamed_on_rbac() {
    let ns = Namespace::fresh();
    let options = ns
        .workload("cart")
        .replicas(1)
        .flags(&["--leader-elect-resource-namespace=misspelt"]);
    let cart = options.start(&ns.nodes(1));
    wait_for("a denial", || {
        cart.logs().contains("is forbidden").then_some(())
    });

    the_finding(
        doctor_and_saved(&ns, ""),
        "candidate-failing",
        "namespace misspelt does not exist",
        "kubectl edit deployment/cart",
    );
}
