//! `doctor`, on incidents modelled on real reports.

mod candidates;
mod elections;
mod first_screen;
mod ignoring;
mod quiet;
mod rollouts;
pub mod save;
mod saved;
mod whole_cluster;

use crate::prelude::*;
use lab::incidents::*;
use lab::workload::Workload;

/// The errors and warnings.
fn problems(output: &Output) -> Vec<Value> {
    let findings = output.json()["findings"].as_array().unwrap().clone();
    findings
        .into_iter()
        .filter(|finding| finding["severity"] != "info")
        .collect()
}

#[track_caller]
fn the_finding(output: Output, check: &str, message: &str, remedy: &str) -> Value {
    the_finding_with(output.exits(4), check, message, remedy)
}

/// The same, whatever the exit code.
#[track_caller]
fn the_finding_with(output: Output, check: &str, message: &str, remedy: &str) -> Value {
    let [finding] = &problems(&output)[..] else {
        panic!("not one finding\n{output}")
    };
    let says = |field: &str, text| finding[field].as_str().unwrap().contains(text);
    assert!(
        finding["check"] == check && says("message", message) && says("remedy", remedy),
        "{output}"
    );
    finding.clone()
}

/// `doctor` has one finding, and `describe` has it too, with the same remedy on its page. `scope` is for `doctor`.
#[track_caller]
fn both_find(
    ns: &Namespace,
    scope: &str,
    name: &str,
    check: &str,
    message: &str,
    remedy: &str,
) -> Value {
    let finding = the_finding(doctor_and_saved(ns, scope), check, message, remedy);
    let output = ns.run(&format!("describe {name} -o json")).exits(0);
    let status = output.json()["status"].take();
    let same = status["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|other| other["check"] == check);
    let same = same.unwrap_or_else(|| panic!("no {check}\n{output}"));
    assert_eq!(
        (&same["severity"], &same["steps"]),
        (&finding["severity"], &finding["steps"]),
        "{output}"
    );
    let page = ns
        .run(&format!("describe {name}"))
        .exits(0)
        .prints(&format!("{check}: "))
        .prints(message);
    let (_, next) = page.stdout.split_once("\nNext:").unwrap();
    assert!(
        next.contains(finding["steps"][0]["text"].as_str().unwrap()),
        "{page}"
    );
    finding
}

/// Runs `doctor`, and checks that its saved facts give the same findings. The other tests can make the lab slow.
#[track_caller]
fn doctor_and_saved(ns: &Namespace, flags: &str) -> Output {
    let file = ns.lab.workspace.path("facts.tar.gz");
    let live = ns.run(&format!(
        "doctor --observe=1s --ignore=api-slow -o json --save={} {flags}",
        file.display()
    ));
    let saved = ns.lab.workspace.run(
        &format!("doctor --ignore=api-slow -o json -f {}", file.display()),
        "",
    );
    // A suggested command names its cluster or its file.
    let report = |output: &Output| {
        let mut report = output.json();
        for finding in report["findings"].as_array_mut().unwrap() {
            finding["remedy"].take();
            finding["steps"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|step| _ = step["command"].take());
        }
        report
    };
    assert_eq!(report(&live), report(&saved), "{live}\n{saved}");
    live
}

/// Makes a workload's Pods look an hour old, which spares the wait until they are no longer just starting.
fn make_old(workload: &Workload) {
    for pod in workload.pods() {
        let patch = json!({"status": {"startTime": format!("{}Z", &ago(HOUR)[..19])}});
        pod.api
            .call("PATCH", &format!("{}/status", pod.path()), &patch)
            .unwrap();
    }
}

fn patch_deployment(ns: &Namespace, name: &str, patch: Value) {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/{name}", ns.name);
    ns.lab.api().call("PATCH", &path, &patch).unwrap();
}

fn wait_until_stale(ns: &Namespace, name: &str) {
    wait_for("the Lease to expire", || {
        (ns.status(name)["state"] == "Stale").then_some(())
    });
}

/// Runs the commands of a finding's remedy, as a user would paste them.
#[track_caller]
fn follow(lab: &Lab, finding: &Value) {
    for step in finding["steps"].as_array().unwrap() {
        let command = step["command"].as_str().unwrap();
        lab.kubectl(command.strip_prefix("kubectl ").unwrap())
            .exits(0);
    }
}

#[test]
fn it_is_quiet_on_a_healthy_cluster_then_finds_an_operator_that_an_outage_silenced() {
    let lab = Lab::start();
    let system = lab.namespace("kube-system");
    lab.api().create("", &node("k8s1", true));
    let _kubelet = lab
        .namespace("kube-node-lease")
        .create_live(heartbeat("k8s1", 0));
    system.create(abandoned_lease("leftover"));
    system.create_aged(abandoned_lease("released"));
    system.run("release released --yes --timeout=0").exits(0);
    system
        .create(lease("veteran", UUID, HOUR, 0).with(json!({"spec": {"leaseTransitions": 9000}})));
    system.create(terraform_lock("lock-tfstate-busy", "id", 60));
    lab.namespace("kube-node-lease")
        .create(heartbeat("retired", 30 * DAY));
    system.cilium_operator("k8s1", 5, 0);
    let operator = system.keep_renewing(CILIUM_LOCK, Habit::STEADY);
    let proxy = lab.proxy(|_| Fault::None);
    lab.run(&format!(
        "doctor --ignore=api-slow --observe=4s {}",
        proxy.flag
    ))
    .exits(0)
    .prints("No problem found")
    .prints("info dead-holder")
    .prints("info heartbeat")
    .lacks("skipped");
    for seen in proxy.seen() {
        let is_list = ["/pods?", "/configmaps?"]
            .iter()
            .any(|list| seen.path.contains(list));
        let accept = seen.headers["accept"].to_str().unwrap();
        let is_light = seen.path.contains("Selector")
            || accept.contains("as=Table")
            || accept.contains("as=PartialObjectMetadata");
        let only_reads = seen.method == "GET" || seen.path.contains("subjectaccessreviews");
        assert!(only_reads && (!is_list || is_light), "{seen:?}");
    }

    lab.kill_server();
    drop(operator);
    lab.start_server();
    wait_for("it to expire", || {
        (system.status(CILIUM_LOCK)["state"] == "Stale").then_some(())
    });
    let restart = format!("restart it: kubectl delete pod {CILIUM_POD} -n kube-system");
    the_finding(
        lab.run("doctor --ignore=api-slow --observe=3s -o json"),
        "not-campaigning",
        CILIUM_LOCK,
        &restart,
    );
}

#[test]
fn it_names_etcd_also_when_no_list_ever_completes() {
    let lab = Lab::start();
    let _operator = lab.namespace("openshift-apiserver-operator").controller(
        "openshift-apiserver-operator-lock",
        pod("operator-0", "n"),
        137,
    );
    let proxy = lab.proxy(|_| Fault::None);
    let during = lab.spawn(&format!("doctor --observe=8s -o json {}", proxy.flag));
    wait_for("the watch", || {
        (proxy.count(Seen::is_watch) > 0).then_some(())
    });
    lab.stall_etcd();
    let output = lab.run("doctor --observe=2s -o json");
    assert!(
        output.json()["skipped"]
            .to_string()
            .contains("no list of Leases was completed"),
        "{output}"
    );
    for flags in ["", "--fail-on=error", "--ignore=api-slow"] {
        lab.run(&format!("doctor --observe=0 --request-timeout=1s {flags}"))
            .exits(1)
            .prints("No Lease was checked")
            .says("no list of Leases was completed");
    }
    lab.run("metrics --request-timeout=1s").exits(1);
    let finding = the_finding_with(output.exits(1), "api-slow", "etcd", "check etcd's members");
    assert_eq!(finding["severity"], "error");
    the_finding_with(
        during.finish().exits(1),
        "api-slow",
        "openshift-apiserver-operator-lock",
        "etcd",
    );
}

#[test]
fn slow_lease_requests_are_one_finding_with_the_leases_at_risk() {
    let ns = Namespace::fresh();
    let proxy = ns.lab.slow_leases();
    let locks = [
        ("kube-scheduler", 15),
        ("kube-controller-manager", 15),
        ("plndr-svcs-lock", 9),
        ("5b9825d2.gateway.envoyproxy.io", 15),
        ("rbd.csi.ceph.com-x", 137),
    ];
    let slow = lab::api::Api::new(&proxy.kubeconfig);
    let _holders = locks.map(|(name, duration)| {
        ns.create(lease(name, &format!("holder-of-{name}"), duration, 0));
        ns.keep_renewing_through(slow.clone(), name, Habit::STEADY)
    });
    let output = ns.run(&format!("doctor --observe=6s -o json {}", proxy.flag));
    let finding = the_finding(
        output,
        "api-slow",
        &format!("Closest to expiring: {}/plndr-svcs-lock", ns.name),
        "kubectl get --raw",
    );
    assert_eq!(finding["leases"].as_array().unwrap().len(), 5);
}

#[test]
fn a_restart_loop_behind_a_fresh_lease_is_flapping() {
    let ns = Namespace::fresh();
    let _gloo = ns.restart_loop("n");
    let finding = both_find(
        &ns,
        "",
        "gloo-fed",
        "flapping",
        "Last exit: main exited with code 1",
        "--previous",
    );
    assert!(
        finding["message"]
            .as_str()
            .unwrap()
            .contains("restarted 112 times, about 11")
    );
}

#[test]
fn frequent_elections_and_handovers_are_flapping() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    let about = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "name": "lock", "namespace": ns.name});
    let event = json!({"involvedObject": about, "reason": "LeaderElection", "message": "a became leader", "count": 9});
    ns.create(object("v1", "Event", "elected").with(event));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let doctor = ns.spawn(&format!(
        "doctor --ignore=api-slow --observe=5s -o json {}",
        proxy.flag
    ));
    wait_for("the watch", || {
        (proxy.count(Seen::is_watch) > 0).then_some(())
    });
    ["b", "c"]
        .iter()
        .for_each(|holder| _ = ns.patch_spec("lock", json!({"holderIdentity": holder})));
    the_finding(
        doctor.finish(),
        "flapping",
        "9 new leaders in the last hour; it changed leader 2 times",
        "the same lease duration",
    );
}

#[test]
fn a_webhook_that_crash_loops_behind_its_predecessor_gets_the_release_command() {
    let ns = Namespace::fresh();
    ns.reinstalled_webhook("n");
    let release = format!("kubectl lease release {WEBHOOK_LOCK} -n {}", ns.name);
    both_find(
        &ns,
        "",
        WEBHOOK_LOCK,
        "dead-holder",
        "CrashLoopBackOff",
        &release,
    );
}

#[test]
fn an_unreachable_webhook_is_named_as_the_one_cause() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    let _holders =
        ["a", "b", "c"].map(|name| ns.controller(name, pod(&format!("{name}-0"), "n"), 4));
    lab.unreachable_webhook(json!({"matchLabels": {"kubernetes.io/metadata.name": "apps"}}));
    wait_for("all to expire", || {
        (ns.run("stale -o name").rows().len() == 3).then_some(())
    });
    let finding = both_find(
        &ns,
        "-A",
        "a",
        "webhook",
        "validate.policy.example.com",
        "validatingwebhookconfiguration/policy",
    );
    assert_eq!(finding["leases"].as_array().unwrap().len(), 3);
    ns.run("describe a").lacks("delete pod");
    let hints = ns.run("stale").lacks("delete pod").stderr;
    assert_eq!(
        hints
            .matches("validatingwebhookconfiguration/policy")
            .count(),
        1
    );
    // The alert LeaseRenewalsBlocked selects these.
    ns.run("metrics")
        .prints(r#"check="webhook",severity="error""#);
}

#[test]
fn a_webhook_whose_conditions_leave_leases_out_is_no_finding_and_no_risk() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    let _holder = ns.controller("a", pod("a-0", "n"), 3600);
    lab.unreachable_webhook(json!({"matchLabels": {"kubernetes.io/metadata.name": "apps"}}));
    let server_calls_it_if = |expression: &str, is_called: bool| {
        let conditions = json!([{"name": "which", "expression": expression}]);
        let webhook = json!({"name": "validate.policy.example.com", "matchConditions": conditions});
        let patch = json!({"webhooks": [webhook]}).to_string();
        let patch = shlex::try_quote(&patch).unwrap();
        lab.kubectl(&format!(
            "patch validatingwebhookconfiguration policy -p {patch}"
        ))
        .exits(0);
        wait_for("the server to use the condition", || {
            let write = lab.kubectl("label lease a a=b -n apps --dry-run=server");
            (write.stderr.contains("failed calling webhook") == is_called).then_some(())
        });
    };
    for expression in [
        r#"!(request.resource.group == "coordination.k8s.io" && request.resource.resource == "leases")"#,
        "!(request.resource.resource == 'leases' &&\n request.resource.group == 'coordination.k8s.io')",
        "request.resource.group != 'coordination.k8s.io'",
        "request.resource.resource != 'leases'",
        "request.kind.kind != 'Lease'",
    ] {
        server_calls_it_if("request.resource.resource == 'leases'", true);
        ns.run("risks a").prints("matchConditions");
        server_calls_it_if(expression, false);
        ns.run("risks a").exits(0).lacks("validate.policy");
        ns.run("describe a").exits(0).lacks("validate.policy");
    }
}

#[test]
fn a_leader_for_life_lock_of_an_evicted_pod_is_found() {
    let ns = Namespace::fresh();
    let evicted = json!({"status": {"phase": "Failed", "reason": "Evicted"}});
    for (name, status, data) in [
        ("stuck", evicted.clone(), json!(null)),
        ("fine", json!({}), json!(null)),
        ("settings", evicted, json!({"a": "b"})),
    ] {
        let pod = ns.create(pod(name, "n").with(status));
        let owner = owned_by("v1", "Pod", name, pod["metadata"]["uid"].as_str().unwrap());
        ns.create(
            object("v1", "ConfigMap", &format!("{name}-lock"))
                .with(owner)
                .with(json!({"data": data})),
        );
    }
    the_finding(
        ns.run("doctor --ignore=api-slow --observe=3s -o json"),
        "legacy-lock",
        "stuck-lock is a leader-for-life lock",
        "kubectl delete pod stuck",
    );
    ns.create(lease("lock", "a", HOUR, 0));
    ns.run("describe lock").prints("error legacy-lock");
}

#[test]
fn a_user_with_one_namespace_is_told_what_was_skipped_and_of_a_wrong_clock() {
    let ns = Namespace::fresh();
    let user = ns.user_with(
        "leases",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list"]}]),
    );
    let proxy = ns.lab.proxy(|_| Fault::ClockAhead(HOUR + 30));
    let mut config = lab::kubeconfig(json!({"server": proxy.url}), json!({}));
    config["contexts"][0]["context"]["namespace"] = json!(ns.name);
    let config = ns.lab.workspace.file("kubeconfig", config.to_string());
    let output = ns
        .lab
        .run(&format!(
            "doctor --observe=3s -o json --kubeconfig={config} {user}"
        ))
        .says("looking only at");
    let skipped = output.json()["skipped"].to_string();
    assert!(
        ["webhook", "legacy-lock", "flapping", "mass-stall"]
            .iter()
            .all(|check| skipped.contains(check)),
        "{output}"
    );
    the_finding(
        output,
        "clock-skew",
        "this machine's clock is 60m behind",
        "time synchronisation",
    );
}
