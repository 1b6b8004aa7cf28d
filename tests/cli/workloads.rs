//! Naming a workload, a Pod or a Node in place of a Lease.

use crate::prelude::*;
use lab::workload::options::{Kind, Program};

/// It is paused, so that the lab's controllers make no Pod for it.
fn deployment(name: &str) -> Value {
    let labels = json!({"app": name});
    object("apps/v1", "Deployment", name).with(json!({"spec": {
        "paused": true, "replicas": 2, "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"serviceAccountName": name, "containers": [{"name": "main", "image": "example"}]},
        },
    }}))
}

fn replica(deployment: &str, suffix: &str, node: &str) -> Value {
    pod(&format!("{deployment}-7d9f8b6c5d-{suffix}"), node)
        .with(json!({"metadata": {"labels": {"app": deployment}}}))
}

/// Allows the ServiceAccount `account` of `home` to write one Lease of `ns`.
fn grant(ns: &Namespace, lease: &str, home: &Namespace, account: &str) {
    let rbac = "rbac.authorization.k8s.io/v1";
    let rule = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"],
        "resourceNames": [lease], "verbs": ["get", "update"]});
    ns.create(object(rbac, "Role", lease).with(json!({"rules": [rule]})));
    ns.create(object(rbac, "RoleBinding", lease).with(json!({
        "roleRef": {"kind": "Role", "name": lease},
        "subjects": [{"kind": "ServiceAccount", "namespace": home.name, "name": account}],
    })));
}

fn became_leader(ns: &Namespace, lease: &str, holder: &str) {
    ns.create(object("v1", "Event", lease).with(json!({
        "involvedObject": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "namespace": ns.name, "name": lease},
        "reason": "LeaderElection", "message": format!("{holder} became leader"),
    })));
}

#[track_caller]
fn names(output: Output) -> Vec<String> {
    let rows = output.exits(0).rows();
    rows.iter()
        .map(|row| row.rsplit('/').next().unwrap().to_owned())
        .collect()
}

#[test]
fn a_real_workload_or_any_of_its_pods_names_its_lease_in_another_namespace() {
    let (ns, locks) = (Namespace::fresh(), Namespace::fresh());
    let nodes = ns.nodes(2);
    let cart = ns
        .workload("cart")
        .lease_in(&locks.name, "80807133.example.com")
        .start(&nodes);
    let (leader, standby) = (cart.leader(), cart.standbys().remove(0));
    for name in [
        "deploy/cart",
        "deployments.apps/cart",
        "deploy/ca*",
        &format!("pod/{}", standby.name),
    ] {
        let list = ns.run(&format!("list '{name}' -o json")).exits(0).json();
        assert_eq!(list["items"].as_array().unwrap().len(), 1, "{name}");
        assert_eq!(list["items"][0]["metadata"]["namespace"], locks.name);
        assert_eq!(
            list["items"][0]["status"]["workload"],
            json!({"kind": "Deployment", "namespace": ns.name, "name": "cart"})
        );
    }
    ns.run("list deploy/cart").exits(0).prints("NAMESPACE");
    ns.run("holder deploy/cart")
        .exits(0)
        .prints(&format!("pod/{}\n", leader.name));
    ns.run("describe deploy/cart")
        .exits(0)
        .prints(&standby.name);
    let on = |node: &str| names(locks.run(&format!("list --node {node} -o name")));
    assert_eq!(on(&leader.node), ["80807133.example.com"]);
    assert!(on(&standby.node).is_empty());
    locks
        .run(&format!("list --holder {}", leader.node))
        .exits(0)
        .says("use --node");
    locks
        .run("list --node no-such-node")
        .exits(1)
        .says("Node \"no-such-node\" not found");
}

#[test]
fn statefulsets_daemonsets_and_static_pods_are_workloads_too() {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let start = |name, kind| {
        ns.workload(name)
            .kind(kind)
            .replicas(1)
            .program(Program::script("sleep 600"))
            .start(&nodes)
    };
    let workloads = [
        start("db", Kind::StatefulSet),
        start("agent", Kind::DaemonSet),
        start("proxy", Kind::Static),
    ];
    let [db, agent, proxy] = workloads.each_ref().map(|it| it.pods().remove(0));
    ns.create(lease("one", &db.name, 600, 0));
    ns.create(lease("two", &identity(&agent.name), 600, 0));
    ns.create(lease("three", &identity(&proxy.node), 600, 0));
    for (name, lease, kind) in [
        ("sts/db", "one", "StatefulSet"),
        ("ds/agent", "two", "DaemonSet"),
        (&format!("po/{}", proxy.name), "three", "StaticPod"),
    ] {
        assert_eq!(names(ns.run(&format!("list {name} -o name"))), [lease]);
        assert_eq!(ns.status(lease)["workload"]["kind"], kind);
    }
}

#[test]
fn each_way_finds_the_workload_in_a_cluster_and_in_its_dump() {
    let ns = Namespace::fresh();
    ns.create(deployment("cart"));
    ns.create(replica("cart", "bbbbb", "n"));
    let gone = identity("cart-5c6b7d8f9g-x2x9z");
    let annotation =
        json!({"metadata": {"annotations": {"kubectl-lease/workload": "deploy/cart"}}});
    ns.create(lease("a", "vm-7", 600, 0).with(annotation));
    ns.create(lease("b", &identity("cart-7d9f8b6c5d-bbbbb"), 600, 0));
    ns.create(lease("c", &gone, 15, DAY));
    ns.create_aged(lease("c2", &gone, 15, DAY));
    ns.run("release c2 --yes --timeout=0").exits(0);
    ns.create(lease("c3", "", 15, DAY));
    became_leader(&ns, "c3", &gone);
    ns.create(lease("c4", "", 15, DAY));
    grant(&ns, "c4", &ns, "cart");
    ns.create(lease("cart-lock", "", 15, DAY));
    ns.create(abandoned_lease("unrelated"));

    let kinds = "lease,pod,deploy,event,role,rolebinding";
    let saved = |text: String| ns.lab.workspace.file("dump.json", text);
    let dump = saved(
        ns.lab
            .kubectl(&format!("-n {} get {kinds} -o json", ns.name))
            .exits(0)
            .stdout,
    );
    let own_output = saved(ns.run("list -o json").exits(0).stdout);
    let ways = |flag: &str| {
        let path = "{range .items[*]}{.status.workloadFoundBy}{.status.workloadIsGuess} {end}";
        ns.run(&format!("list deploy/cart {flag} -o jsonpath='{path}'"))
            .exits(0)
            .stdout
    };
    let expected = "Annotation HolderPod GonePod ReleaseRecord Events Roletrue LeaseNametrue ";
    assert_eq!(ways(""), expected);
    assert_eq!(ways(&format!("-f {dump}")), expected);
    assert_eq!(
        ways(&format!("-f {own_output}")),
        "Saved ".repeat(5) + &"Savedtrue ".repeat(2)
    );
    assert_eq!(ns.status("unrelated")["workload"], Value::Null);
}

#[test]
fn a_guess_never_leads_to_a_write() {
    let ns = Namespace::fresh();
    ns.create(deployment("cart"));
    ns.create_aged(lease("cart-lock", "vm-7", 15, 3 * DAY));
    let before = ns.lease("cart-lock");
    assert_eq!(names(ns.run("stale deploy/cart -o name")), ["cart-lock"]);
    for command in [
        "release",
        "release --force --delete",
        "prune",
        "failover",
        "undo",
    ] {
        ns.run(&format!("{command} deploy/cart --yes"))
            .exits(3)
            .says("only a guess");
    }

    ns.create_aged(lease("real", &identity("cart-7d9f8b6c5d-x2x9z"), 15, DAY));
    ns.run("release deploy/cart --yes --timeout=0").exits(0);
    assert_eq!(ns.holder("real"), "");
    assert_eq!(ns.lease("cart-lock"), before);
}

#[test]
fn a_workloads_live_lease_is_refused_as_if_it_had_been_named() {
    let ns = Namespace::fresh();
    ns.create(deployment("cart"));
    ns.create(replica("cart", "bbbbb", "n"));
    ns.create(lease("lock", "cart-7d9f8b6c5d-bbbbb", 600, 0));
    ns.run("release deploy/cart --yes").exits(3).says("--force");
}

#[test]
fn a_missing_workload_and_one_with_no_lease_are_told_apart() {
    let ns = Namespace::fresh();
    ns.create(deployment("cart"));
    ns.create(lease("left", "gone-7d9f8b6c5d-x2x9z", 15, DAY));
    ns.run("list deploy/cart").exits(1).says(&format!(
        "no Lease was found for Deployment {}/cart",
        ns.name
    ));
    ns.run("list deploy/crat")
        .exits(1)
        .says("Deployment \"crat\" not found in namespace");
    ns.run("watch deploy/crat").exits(1).says("not found");
    ns.run("list pod/nobody")
        .exits(1)
        .says("Pod \"nobody\" not found");
    ns.run("list deploy/crat --ignore-not-found").exits(0);
    assert_eq!(
        names(ns.run("list pod/gone-7d9f8b6c5d-x2x9z -o name")),
        ["left"]
    );
}

#[test]
fn a_misspelt_workload_or_node_is_pointed_out() {
    let ns = Namespace::fresh();
    ns.create(deployment("spelt"));
    ns.create(replica("spelt", "bbbbb", "spelt-node"));
    let typo = json!({"metadata": {"annotations": {"kubectl-lease/workload": "deploy/spetl"}}});
    ns.create(lease("lock", &identity("spelt-7d9f8b6c5d-bbbbb"), HOUR, 0).with(typo));
    ns.run("describe deploy/spelt")
        .exits(0)
        .prints("found from the holder's Pod")
        .says("names a workload that does not exist");
    for name in ["deploy/spetl", "sts/spelt"] {
        ns.run(&format!("list {name}"))
            .exits(1)
            .says("did you mean deployment/spelt?");
    }
    ns.run("describe node/spelt-node")
        .exits(1)
        .says("--node=spelt-node");
    ns.run("watch --node spetl-node --timeout=1s")
        .says(r#"Node "spetl-node" not found"#);
}

#[test]
fn a_lease_in_a_namespace_called_deploy_keeps_its_name() {
    let ns = Namespace::fresh();
    ns.create(deployment("twofold"));
    ns.create(lease(
        "of-the-workload",
        "twofold-7d9f8b6c5d-x2x9z",
        15,
        DAY,
    ));
    ns.lab
        .namespace("deploy")
        .create(lease("twofold", "a", 15, 0));
    assert_eq!(names(ns.run("list deploy/twofold -o name")), ["twofold"]);
    assert_eq!(
        names(ns.run("list deployment/twofold -o name")),
        ["of-the-workload"]
    );
}

#[test]
fn a_user_of_one_namespace_finds_a_workload_by_its_pods_and_is_told_what_was_not_searched() {
    let ns = Namespace::fresh();
    ns.create(replica("cart", "bbbbb", "n"));
    ns.create(lease("lock", "cart-7d9f8b6c5d-bbbbb", 600, 0));
    let reading = |resources: Value| json!([{"apiGroups": ["coordination.k8s.io", ""], "resources": resources, "verbs": ["get", "list"]}]);
    let user = ns.user_with("pods", reading(json!(["leases", "pods"])));
    let output = ns.run(&format!("list deploy/cart -o name {user}"));
    assert_eq!(
        names(output.says("Leases in other namespaces (forbidden)")),
        ["lock"]
    );

    let user = ns.user_with("leases", reading(json!(["leases"])));
    ns.run(&format!("list deploy/cart {user}"))
        .exits(1)
        .says("no permission")
        .lacks("not found");
    ns.create_aged(abandoned_lease("left"));
    ns.run(&format!("prune --dry-run {user}"))
        .exits(1)
        .says("be looked up");
    ns.run(&format!("list --node n {user}"))
        .exits(1)
        .says("--node may have missed Leases");
}

#[test]
fn a_watch_follows_a_workloads_lease_from_before_it_exists_until_it_is_free() {
    let (ns, node) = (Namespace::fresh(), "watched-node");
    ns.create(deployment("watched"));
    ns.create(replica("watched", "bbbbb", node));
    let watches =
        ["deploy/watched", "--node watched-node"].map(|it| ns.spawn(&format!("watch {it}")));
    watches[0].expect("waiting for one");
    watches[1].expect("No Leases found");
    ns.create(lease("other", "someone", 600, 0));
    ns.create(lease("lock", "watched-7d9f8b6c5d-bbbbb", 600, 0));
    ns.patch_spec("lock", json!({"holderIdentity": ""}));
    for watch in &watches {
        watch.expect("Released");
        assert!(!watch.stdout().contains("other"), "{}", watch.stdout());
    }
}

#[test]
fn workloads_pods_and_nodes_are_completed() {
    let ns = Namespace::fresh();
    let node_name = format!("{}-completed", ns.name);
    ns.lab.api().create("", &node(&node_name, true));
    ns.create(deployment("cart"));
    ns.create(pod("db-0", &node_name));
    for (words, expected) in [
        ("describe dep".to_owned(), "deploy/ :6".to_owned()),
        ("describe deploy/c".into(), "deploy/cart :4".into()),
        ("doctor --ignore flap".into(), "flapping :4".into()),
        (
            format!("failover --to {}-c", ns.name),
            format!("{node_name} :4"),
        ),
        ("holder pod/".into(), "pod/db-0 :4".into()),
        (
            format!("list --node {}-c", ns.name),
            format!("{node_name} :4"),
        ),
    ] {
        let output = ns.lab.run(&format!("__complete -n {} {words}", ns.name));
        assert_eq!(output.rows().join(" "), expected, "{words}");
    }
}

#[test]
fn many_holders_in_many_namespaces_are_found_without_a_list_of_whole_pods() {
    let lab = Lab::shared();
    let label = json!({"metadata": {"labels": {"scene": "scattered"}}});
    let running = restarting(0, None);
    for number in 0..14 {
        let ns = Namespace::fresh();
        let name = format!("scattered-{number}");
        let state = if number == 1 {
            restarting(9, Some("CrashLoopBackOff"))
        } else {
            running.clone()
        };
        ns.create(replica(&name, "bbbbb", "n").with(state));
        let holder = format!(
            "{name}-7d9f8b6c5d-{}",
            if number == 0 { "x2x9z" } else { "bbbbb" }
        );
        ns.create(lease("lock", &identity(&holder), 60, 90).with(label.clone()));
    }
    // Rows have no namespace, so Pods of one name must not be given each other's state.
    for (lease_name, waiting) in [("well", None), ("ill", Some("Error"))] {
        let ns = Namespace::fresh();
        ns.create(pod("namesake-0", "n").with(restarting(1, waiting)));
        let namesake = json!({"metadata": {"labels": {"scene": "scattered"}}});
        ns.create(lease(lease_name, "namesake-0", 600, 0).with(namesake));
    }
    let proxy = lab.proxy(|_| Fault::None);
    let run = |line: &str| {
        lab.run(&format!("{line} -A -l scene=scattered {}", proxy.flag))
            .exits(0)
    };
    let table = run("stale").stdout;
    let counts = ["NotFound", "NotReady", "Running"].map(|status| table.matches(status).count());
    assert_eq!(counts, [1, 1, 12], "{table}");
    for item in run("list -o json").json()["items"].as_array().unwrap() {
        let (status, holder) = (
            &item["status"],
            item["spec"]["holderIdentity"].as_str().unwrap(),
        );
        if holder == "namesake-0" {
            assert_eq!(status["holder"]["namespace"], item["metadata"]["namespace"]);
            assert_eq!(
                status["holder"]["status"] == "Running",
                item["metadata"]["name"] == "well"
            );
            continue;
        }
        let workload = status["workload"]["name"].as_str().unwrap();
        assert!(holder.starts_with(&format!("{workload}-")), "{status}");
        assert_eq!(
            status["holder"]["reason"] == "CrashLoopBackOff",
            workload == "scattered-1"
        );
    }
    let lists_whole_pods = |seen: &Seen| {
        seen.path.contains("/pods?")
            && !seen.path.contains("Selector")
            // A hint reads one small page, for the candidates of the Lease that it is about.
            && !seen.path.ends_with("limit=100")
            && !seen.headers["accept"].to_str().unwrap().contains(";as=")
    };
    assert_eq!(proxy.count(lists_whole_pods), 0);
}

#[test]
fn a_pods_address_uid_and_dns_name_are_found_in_a_cluster() {
    let ns = Namespace::fresh();
    let name = "shapes-7d9f8b6c5d-x2x9z";
    let created = ns.create(pod(name, "n").with(json!({"status": {"podIP": "10.9.8.7"}})));
    for (index, holder) in [
        created["metadata"]["uid"].as_str().unwrap().to_owned(),
        "10.9.8.7:8080".into(),
        format!("{}/{name}", ns.name),
        format!("{name}.shapes.{}.svc.cluster.local", ns.name),
        format!("leader-{name}"),
        format!("{name}-{UUID}"),
        format!("7@{name}"),
    ]
    .iter()
    .enumerate()
    {
        let lock = format!("lock-{index}");
        ns.create(lease(&lock, holder, 600, 0));
        assert_eq!(ns.status(&lock)["holder"]["pod"], name, "{holder}");
    }
}
