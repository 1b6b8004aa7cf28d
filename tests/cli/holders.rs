//! The holder look-up against real Pods and Nodes, and the `holder` command.

use crate::prelude::*;
use lab::incidents::host_network;

#[test]
fn every_status_is_found_one_by_one_and_in_a_list() {
    let (ns, elsewhere) = (Namespace::fresh(), Namespace::fresh());
    let [up, down, bare] =
        ["up.example.com", "down", "bare"].map(|name| format!("{}-{name}", ns.name));
    for (name, ready) in [(&up, true), (&down, false), (&bare, true)] {
        ns.lab.api().create("", &node(name, ready));
    }
    let long = format!("{}-and-more", "long".repeat(16));
    ns.create(pod("ready-0", &up));
    ns.create(pod(&long, &up));
    ns.create(pod("renamed", &up).with(json!({"spec": {"hostname": "custom"}})));
    ns.create(pod("disguised", &up).with(json!({"spec": {"hostname": "app-b2c4d"}})));
    ns.create(pod("agent", &up).with(host_network()));
    ns.create(pod("stranded-0", &down));
    ns.create(
        pod("evicted-0", &up).with(json!({"status": {"phase": "Failed", "reason": "Evicted"}})),
    );
    ns.create(pod("leaving-0", &up));
    ns.lab
        .api()
        .delete(&format!("/api/v1/namespaces/{}/pods/leaving-0", ns.name));
    elsewhere.create(pod("cert-manager-6f7b8c9d5f-ggggg", &up));
    elsewhere.create(pod("tenant-0", &up));
    let in_pod = |status: &str, pod: &str, node: &str| json!({"status": status, "namespace": ns.name, "pod": pod, "node": node});
    let unknown = json!({"status": "Unknown", "reason": "no Pod or Node has that name"});
    let cases = [
        (identity("ready-0"), in_pod("Running", "ready-0", &up)),
        (long[..63].to_owned(), in_pod("Running", &long, &up)),
        (identity("app-b2c4d"), in_pod("Running", "disguised", &up)),
        ("custom".into(), in_pod("Running", "renamed", &up)),
        (
            identity(&format!("{}-up", ns.name)),
            in_pod("Running", "agent", &up),
        ),
        (
            "stranded-0".into(),
            in_pod("NodeNotReady", "stranded-0", &down),
        ),
        (
            "evicted-0_10.0.0.1".into(),
            in_pod("NotReady", "evicted-0", &up).with(json!({"reason": "Evicted"})),
        ),
        ("leaving-0".into(), in_pod("Terminating", "leaving-0", &up)),
        (
            "cert-manager-6f7b8c9d5f-ggggg-external-cert-manager-controller".into(),
            in_pod("Running", "cert-manager-6f7b8c9d5f-ggggg", &up)
                .with(json!({"namespace": elsewhere.name})),
        ),
        (bare.clone(), json!({"status": "NodeReady", "node": bare})),
        (
            down.clone(),
            json!({"status": "NodeNotReady", "node": down}),
        ),
        (
            "gone-6f7b8c9d5f-ggggg".into(),
            json!({"status": "NotFound"}),
        ),
        ("ready".into(), unknown.clone()),
        ("tenant-0".into(), unknown.clone()),
        (identity("ip-10-0-1-23.ec2.internal"), unknown),
    ];
    for (index, (identity, expected)) in cases.iter().enumerate() {
        ns.create(lease(&format!("lock-{index:02}"), identity, 15, 0));
        assert_eq!(
            ns.status(&format!("lock-{index:02}"))["holder"],
            *expected,
            "{identity}"
        );
    }
    let list = ns.run("list -o json").json();
    for (item, (identity, expected)) in list["items"].as_array().unwrap().iter().zip(&cases) {
        assert_eq!(item["status"]["holder"], *expected, "{identity} in a list");
    }
}

#[test]
fn a_control_plane_holder_is_its_static_pod_and_never_not_found() {
    let system = Lab::shared().namespace("kube-system");
    system.create(pod("kube-controller-manager-cp-7", "cp-7").with(host_network()));
    system.create(lease("kube-controller-manager", &identity("cp-7"), 15, 0));
    let output = system.run("holder kube-controller-manager").exits(0);
    assert_eq!(
        output.stdout,
        "--namespace=kube-system pod/kube-controller-manager-cp-7\n"
    );
    system
        .lab
        .kubectl(&format!("get {}", output.stdout))
        .exits(0);
    system.create(lease(
        "cloud-controller-manager",
        &identity("ccm-6f7b8c9d5f-hhhhh"),
        15,
        600,
    ));
    assert_eq!(
        system
            .run("holder cloud-controller-manager")
            .exits(1)
            .says("managed control plane")
            .stdout,
        ""
    );
}

#[test]
fn a_failed_or_hanging_look_up_gives_unknown_and_fails_only_what_needs_holders() {
    let ns = Namespace::fresh();
    ns.create(abandoned_lease("lock"));
    for fault in [
        Fault::Reply(400, &[], ""),
        Fault::Reply(404, &[], "no route"),
        Fault::SlowRequest(600.0),
    ] {
        let proxy = ns
            .lab
            .faulty_proxy(fault, usize::MAX, |seen| seen.path.contains("/pods"));
        let run = |line: &str| ns.run(&format!("{line} --request-timeout=3s {}", proxy.flag));
        let output = run("list lock -o json").exits(1);
        assert_eq!(output.json()["status"]["holder"]["status"], "Unknown");
        run("prune --dry-run")
            .exits(1)
            .says("could not all be looked up");
        let table = run("list --no-headers")
            .exits(0)
            .says("some holders are Unknown");
        assert_eq!(table.rows().len(), 1);
    }
}

#[test]
fn requests_do_not_grow_with_the_rows() {
    let requests = |count: usize, renewed_ago: i64| {
        let (ns, proxy) = (Namespace::fresh(), Lab::shared().proxy(|_| Fault::None));
        let holder = |n: usize| format!("gone-{n}-bbbbb");
        ns.lab.api().create_all(
            &ns.name,
            (0..count).map(|n| lease(&format!("lock-{n}"), &holder(n), 600, renewed_ago)),
        );
        assert_eq!(
            ns.run(&format!("list --no-headers {}", proxy.flag))
                .exits(0)
                .rows()
                .len(),
            count
        );
        assert_eq!(
            proxy.count(|seen| seen.reads_leases() && seen.path.contains("resourceVersion")),
            0,
            "reads of Leases must be consistent"
        );
        // A Stale Lease also costs one check of the server's clock, which is no look-up.
        proxy.count(|seen| !seen.path.contains("selfsubjectaccessreviews"))
    };
    assert_eq!(
        [requests(20, 0), requests(20, DAY), requests(300, DAY)],
        [1, 4, 4]
    );
}
