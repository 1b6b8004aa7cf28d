//! `risks` on a real control plane. The compatibility run puts its predictions through real outages.

use crate::contexts::Clusters;
use crate::prelude::*;
use lab::workload::options::Program;

const HASH: &str = "7d9f8b6c5d";

/// A Deployment, a Pod on each of `nodes`, and the Lease that the first Pod holds. No process runs.
pub fn operator(
    name: &str,
    (lock, duration): (&str, i64),
    containers: Value,
    nodes: &[&str],
) -> Vec<Value> {
    let mut containers = containers;
    for container in containers.as_array_mut().unwrap() {
        *container = json!({"name": "main", "image": "example"}).with(container.take());
    }
    let running = |it: &Value| json!({"name": it["name"], "ready": true, "state": {"running": {}}});
    let statuses: Vec<Value> = containers.as_array().unwrap().iter().map(running).collect();
    let template =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}});
    let spec = json!({"replicas": nodes.len(), "selector": {"matchLabels": {"app": name}}, "template": template});
    let pod_name = |number: usize| format!("{name}-{HASH}-x2x9{}", ["b", "c", "d"][number]);
    let mut objects = vec![object("apps/v1", "Deployment", name).with(json!({"spec": spec}))];
    for (number, node) in nodes.iter().enumerate() {
        let pod = pod(&pod_name(number), node).with(template.clone());
        objects.push(pod.with(json!({"status": {"containerStatuses": statuses}})));
    }
    objects.push(lease(lock, &identity(&pod_name(0)), duration, 0));
    objects
}

fn create(ns: &Namespace, objects: Vec<Value>) {
    for object in objects {
        ns.create(object);
    }
}

#[track_caller]
fn election(ns: &Namespace, line: &str) -> Value {
    ns.run(&format!("risks {line} -o json")).exits(0).json()["elections"][0].take()
}

/// As in `15 read, 10 assumed, 2 observed`.
fn timings(election: &Value) -> String {
    let one = |name: &str| {
        let timing = &election["timings"][name];
        format!(
            "{} {}",
            timing["seconds"],
            timing["source"].as_str().unwrap()
        )
    };
    ["leaseDuration", "renewDeadline", "retryPeriod"]
        .map(one)
        .join(", ")
}

fn risks(election: &Value) -> Vec<&str> {
    let all = election["risks"].as_array().unwrap().iter();
    all.map(|it| it["risk"].as_str().unwrap()).collect()
}

/// Runs the command of the risk's first step, as it was printed.
#[track_caller]
fn cure(ns: &Namespace, election: &Value, risk: &str) -> Output {
    let mut all = election["risks"].as_array().unwrap().iter();
    let found = all.find(|it| it["risk"] == risk).expect(risk);
    let script = found["steps"][0]["command"].as_str().expect("no command");
    let mut shell = ns.lab.command("sh", "-c");
    ns.lab.workspace.spawn(shell.arg(script)).finish()
}

fn template(ns: &Namespace, name: &str) -> Value {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/{name}", ns.name);
    ns.lab.api().get(&path)["spec"]["template"]["spec"].take()
}

#[test]
fn a_real_electors_timings_are_read_and_the_printed_change_makes_it_survive() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let sidecar = [
        "sh",
        "-c",
        "exec sleep 2000000",
        "--leader-elect-renew-deadline=7s",
    ];
    let sidecar = Program::Command(sidecar.map(str::to_owned).into());
    let cart = ns
        .workload("cart")
        .releases_on_exit()
        .replicas(1)
        .sidecar(sidecar)
        .start(&nodes);
    let old = cart.leader();
    let before = election(&ns, "deploy/cart --outage 10s");
    assert_eq!(timings(&before), "8 read, 6 read, 1 read");
    assert_eq!(
        risks(&before),
        ["short-deadline", "no-standby", "low-priority"]
    );

    cure(&ns, &before, "short-deadline").exits(0);
    cart.leader_other_than(&old);
    let after = election(&ns, "deploy/cart --outage 10s");
    assert_eq!(timings(&after), "17 read, 12 read, 1 read");
    assert_eq!(after["survivesSeconds"], 11);
    assert!(!risks(&after).contains(&"short-deadline"), "{after}");
}

#[test]
fn each_printed_command_makes_the_change_that_it_says() {
    let ns = Namespace::fresh();
    let flags = json!([
        {"name": "proxy", "args": ["--upstream=a"]},
        {"name": "cert-manager-controller", "args": ["--leader-election-renew-deadline", "30s", "--v=2"]},
    ]);
    create(
        &ns,
        operator("certs", ("cert-manager-controller", 60), flags, &["a"]),
    );
    let before = election(&ns, "deploy/certs --outage 60s");
    cure(&ns, &before, "no-standby").exits(0);
    cure(&ns, &before, "short-deadline").exits(0);
    assert_eq!(
        template(&ns, "certs")["containers"][1]["args"],
        json!([
            "--leader-election-renew-deadline",
            "90s",
            "--v=2",
            "--leader-election-lease-duration=105s"
        ])
    );
    // The template is no longer the one that the patch was made for.
    cure(&ns, &before, "short-deadline").exits(1);

    create(
        &ns,
        operator("keda", ("operator.keda.sh", 15), json!([{}]), &["a", "a"]),
    );
    let before = election(&ns, "deploy/keda");
    cure(&ns, &before, "short-deadline").exits(0);
    cure(&ns, &before, "one-node").exits(0);
    let changed = template(&ns, "keda");
    assert_eq!(
        changed["containers"][0]["env"],
        json!([
            {"name": "KEDA_OPERATOR_LEADER_ELECTION_LEASE_DURATION", "value": "39s"},
            {"name": "KEDA_OPERATOR_LEADER_ELECTION_RENEW_DEADLINE", "value": "34s"},
        ])
    );
    assert_eq!(
        changed["topologySpreadConstraints"][0]["labelSelector"],
        json!({"matchLabels": {"app": "keda"}})
    );

    let renamed = json!([{"env": [{"name": "CONFIG_LEADERELECTION_NAME", "value": "config-leader-election-controller"}]}]);
    let data = json!({"data": {"retry-period": "5s", "buckets": "1"}});
    ns.create(object("v1", "ConfigMap", "config-leader-election-controller").with(data));
    create(
        &ns,
        operator("serving", ("serving.00-of-01", 60), renamed, &["a"]),
    );
    let before = election(&ns, "deploy/serving --outage 60s");
    assert_eq!(timings(&before), "60 read, 40 read, 5 read");
    cure(&ns, &before, "short-deadline").exits(0);
    ns.patch_spec("serving.00-of-01", json!({"leaseDurationSeconds": 75}));
    assert_eq!(
        timings(&election(&ns, "deploy/serving")),
        "75 read, 70 read, 5 read"
    );
}

#[test]
fn a_retry_period_that_no_setting_gives_is_observed() {
    let ns = Namespace::fresh();
    let elector = ns.elector("lock", &Campaign::brisk());
    elector.started_leading();
    // A busy machine can delay one renewal, and the first of a leadership comes at once.
    wait_for("an observed retry period", || {
        (timings(&election(&ns, "lock")) == "8 observed, 5 assumed, 1 observed").then_some(())
    });
}

#[test]
fn many_elections_are_read_from_templates_unless_a_rollout_is_under_way() {
    let ns = Namespace::fresh();
    let flags = |deadline: u32| {
        let args = [
            "--lease-duration=600s".to_owned(),
            format!("--renew-deadline={deadline}s"),
            "--retry-period=5s".to_owned(),
        ];
        json!([{"args": args}])
    };
    for number in 0..14 {
        let name = format!("many{number}");
        let mut objects = operator(&name, (&name, 600), flags(400), &["a"]);
        if number == 0 {
            objects[0] = operator(&name, (&name, 600), flags(500), &["a"]).remove(0);
        }
        create(&ns, objects);
    }
    let status = format!(
        "/apis/apps/v1/namespaces/{}/deployments/many0/status",
        ns.name
    );
    let rolling = json!({"status": {"replicas": 1, "updatedReplicas": 0}});
    ns.lab.api().call("PATCH", &status, &rolling).unwrap();
    let output = ns.run("risks -o json -v=6").exits(0);
    let all = output.json()["elections"].take();
    let read: Vec<String> = all.as_array().unwrap().iter().map(timings).collect();
    assert_eq!(read, ["600 read, 400 read, 5 read"; 14]);
    assert_eq!(
        output.stderr.matches("/pods/many").count(),
        1,
        "{}",
        output.stderr
    );
}

#[test]
fn a_managed_control_planes_election_is_marked_and_is_no_risk() {
    let ns = Lab::shared().namespace("kube-system");
    ns.create(lease(
        "providers-controller",
        &identity("ip-10-0-1-7"),
        600,
        0,
    ));
    let line = "risks providers-controller --outage 1h --exit-code";
    ns.run(line).exits(0).prints("It is managed");
}

#[test]
fn what_could_not_be_read_is_assumed_and_said() {
    let ns = Namespace::fresh();
    create(
        &ns,
        operator(
            "hidden",
            ("cert-manager-controller", 60),
            json!([{}]),
            &["a"],
        ),
    );
    let rules = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list"]}]);
    let user = ns.user_with("leases-only", rules);
    let answer = ns.run(&format!("risks {user} -o json")).exits(0).json();
    assert_eq!(
        timings(&answer["elections"][0]),
        "60 observed, 40 assumed, 15 assumed"
    );
    assert_eq!(answer["elections"][0]["standbys"], Value::Null);
    for risk in [
        "short-deadline",
        "no-standby",
        "one-node",
        "webhook",
        "low-priority",
    ] {
        let mut skipped = answer["skipped"].as_array().unwrap().iter();
        assert!(skipped.any(|it| it["check"] == risk), "{risk}: {answer}");
    }

    let proxy = ns.lab.proxy(|seen| {
        if seen.path.contains("flowschemas") {
            Fault::Reply(500, &[], "")
        } else {
            Fault::None
        }
    });
    ns.run(&format!("risks --kubeconfig {}", proxy.kubeconfig))
        .exits(1)
        .says("cannot read FlowSchemas");
}

#[test]
fn saved_facts_give_the_clusters_answer_and_no_other_setting() {
    let ns = Namespace::fresh();
    let flags = json!([{"args": ["--token=s3cret", "--leader-election-renew-deadline", "30s"]}]);
    create(
        &ns,
        operator("certs", ("cert-manager-controller", 60), flags, &["a", "a"]),
    );
    let data = json!({"data": {"retry-period": "5s", "key": "s3cret"}});
    ns.create(object("v1", "ConfigMap", "config-leader-election").with(data));
    create(
        &ns,
        operator("serving", ("serving.00-of-01", 60), json!([{}]), &["a"]),
    );
    let live = ns.run("risks --outage 1m -o json").exits(0).json();
    assert_eq!(timings(&live["elections"][0]), "60 read, 30 read, 15 read");
    assert_eq!(timings(&live["elections"][1]), "60 read, 40 read, 5 read");

    for command in ["doctor --observe=0", "describe deploy/certs deploy/serving"] {
        let file = ns.lab.workspace.path("facts.tar.gz");
        ns.run(&format!("{command} --save={}", file.display()))
            .says("saved");
        let saved = ns.run(&format!("risks --outage 1m -o json -f {}", file.display()));
        assert_eq!(saved.exits(0).json(), live, "{command}");
        assert!(!crate::doctor::save::unpacked(&file).contains("s3cret"));
    }
}

#[test]
fn the_exit_code_obeys_ignore_and_the_annotation() {
    let ns = Namespace::fresh();
    create(
        &ns,
        operator(
            "quiet",
            ("crossplane-leader-election-core", 60),
            json!([{}]),
            &["a"],
        ),
    );
    ns.run("risks").exits(0).prints("2 risks found");
    ns.run("risks --exit-code --ignore no-standby").exits(4);
    ns.run("risks --exit-code --ignore 'no-*,low-priority'")
        .exits(0);
    ns.run("risks --exit-code --ignore '*/cross*'")
        .exits(0)
        .says("Ignored: 1 election");

    let annotate = "annotate lease crossplane-leader-election-core kubectl-lease/ignore=no-standby,low-priority";
    ns.lab
        .kubectl(&format!("{annotate} -n {}", ns.name))
        .exits(0);
    ns.run("risks --exit-code")
        .exits(0)
        .prints("Ignored: 2 risks")
        .prints("No other risk found");
    ns.run("risks --exit-code --outage 1m")
        .exits(4)
        .prints("only in code");
}

#[test]
fn the_flow_schema_moves_the_renewals_and_no_other_request() {
    let ns = Namespace::fresh();
    let other = Namespace::fresh();
    create(
        &ns,
        operator(
            "flow",
            ("crossplane-leader-election-core", 60),
            json!([{}]),
            &["a", "b"],
        ),
    );
    let levels = ns
        .lab
        .api()
        .get("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations");
    // The server names the level in its reply, also when it then denies the request.
    let level_of = |account: &Namespace, request: &str| {
        let user = format!("--as=system:serviceaccount:{}:default", account.name);
        let log = ns.lab.kubectl(&format!("{request} {user} -v=8")).stderr;
        let mut all = levels["items"].as_array().unwrap().iter();
        let level = all.find(|it| log.contains(it["metadata"]["uid"].as_str().unwrap()));
        level.expect(&log)["metadata"]["name"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let lease = ns.lease_path("crossplane-leader-election-core");
    let renewal = format!(
        "replace --raw {lease} -f {}",
        ns.lab.workspace.file("lease.json", "{}")
    );
    assert_eq!(level_of(&ns, &renewal), "workload-low");

    cure(&ns, &election(&ns, ""), "low-priority").exits(0);
    wait_for("the FlowSchema", || {
        (level_of(&ns, &renewal) == "leader-election").then_some(())
    });
    assert_eq!(
        level_of(&ns, &format!("get --raw {lease}")),
        "leader-election"
    );
    assert_eq!(level_of(&other, &renewal), "workload-low");
    for request in [
        "get --raw /apis/coordination.k8s.io/v1/leases".to_owned(),
        format!("delete --raw {lease}"),
        format!("get --raw /api/v1/namespaces/{}/configmaps/lock", ns.name),
    ] {
        assert_eq!(level_of(&ns, &request), "workload-low", "{request}");
    }
    assert_eq!(risks(&election(&ns, "")), [""; 0]);
}

#[test]
fn many_contexts_share_one_table_and_one_that_fails_hides_no_other() {
    let clusters = Clusters::new();
    for ns in [&clusters.east, &clusters.west] {
        create(
            ns,
            operator(
                "twice",
                ("crossplane-leader-election-core", 60),
                json!([{}]),
                &["a"],
            ),
        );
    }
    let output = clusters
        .run("risks --contexts east,west")
        .exits(0)
        .prints("2 elections in an outage of 30s");
    assert!(output.rows()[2].starts_with("west crossplane"), "{output}");
    output.prints("--context=west | kubectl apply -f - --context=west");

    let answer = clusters
        .run("risks --contexts east,locked -o json")
        .exits(1)
        .json();
    assert_eq!(answer["elections"][0]["context"], "east");
    assert!(answer["clusters"][1]["error"].is_string(), "{answer}");
}

#[test]
fn the_exporter_says_what_each_election_survives() {
    let ns = Namespace::fresh();
    create(
        &ns,
        operator(
            "measured",
            ("cert-manager-controller", 60),
            json!([{}]),
            &["a", "b", "c"],
        ),
    );
    let labels = format!(r#"namespace="{}",lease="cert-manager-controller""#, ns.name);
    ns.run("metrics")
        .exits(0)
        .prints(&format!(
            "kubectl_lease_survives_outage_seconds{{{labels},source=\"read\"}} 15\n"
        ))
        .prints(&format!("kubectl_lease_standbys{{{labels}}} 2\n"));
}
