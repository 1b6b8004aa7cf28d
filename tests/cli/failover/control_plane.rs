//! Leaders that carry the control plane. They have a lab of their own, as each scene changes what the cluster is.

use crate::prelude::*;

#[test]
fn a_failover_knows_what_else_stops_and_how_long_nobody_led() {
    let lab = Lab::start();
    kube_vip(&lab.namespace("kube-system"));
    k3s(&lab.namespace("kube-system"));
    stalled_etcd(&lab.namespace("shop"));
}

fn server(name: &str, address: &str) -> Value {
    node(name, true).with(json!({
        "metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}},
        "status": {"addresses": [{"type": "InternalIP", "address": address}]},
    }))
}

fn kube_vip(ns: &Namespace) {
    let api = ns.lab.api();
    for (prefix, virtual_address, code) in [("a", "127.0.0.1", 3), ("b", "192.0.2.100", 0)] {
        let nodes =
            [1, 2].map(|number| (format!("{prefix}-{number}"), format!("192.0.2.{number}")));
        for (name, address) in &nodes {
            api.create("", &server(name, address));
            let env = [json!({"name": "address", "value": virtual_address})];
            let container = json!({"name": "main", "image": "example", "env": env});
            let spec = json!({"spec": {"hostNetwork": true, "containers": [container]}});
            let mirror = pod(&format!("kube-vip-{name}"), name).with(spec);
            ns.create(mirror.with(owned_by("v1", "Node", name, UUID)));
        }
        let leader = &nodes[0].0;
        let before = ns.create(lease("plndr-cp-lock", leader, 300, 0));
        let go = if code == 0 { "--dry-run" } else { "--yes" };
        for line in [
            &format!("failover -A --node {leader}"),
            "release plndr-cp-lock --force",
        ] {
            let output = ns.run(&format!("{line} {go}")).exits(code);
            if code == 3 {
                output
                    .says("connected through")
                    .says("--server=https://192.0.2.2:");
            }
        }
        assert_eq!(ns.lease("plndr-cp-lock"), before);
        ns.delete_lease("plndr-cp-lock");
        for (name, _) in &nodes {
            api.delete(&format!("/api/v1/nodes/{name}"));
        }
    }
}

fn k3s(ns: &Namespace) {
    let version = json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"}}});
    let api = ns.lab.api();
    api.create("", &server("k3s-1", "192.0.2.1").with(version.clone()));
    ns.create(lease("kube-scheduler", &identity("k3s-1"), 300, 0));
    for line in ["failover", "release --force"] {
        ns.run(&format!("{line} kube-scheduler --yes"))
            .exits(3)
            .says("the only control plane server");
    }
    api.create("", &server("k3s-2", "192.0.2.2").with(version));
    ns.run("failover kube-scheduler --dry-run")
        .exits(0)
        .says("the whole server restarts")
        .prints("to k3s-2");
}

fn stalled_etcd(ns: &Namespace) {
    const STALL: f64 = 7.0;
    let options = ns.workload("cart").timings([300, 20, 1]).ignores_sigterm(2);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    let failover = ns.spawn("failover cart --yes -o json");
    wait_for("the eviction", || old.deleted.is_cancelled().then_some(()));
    ns.lab.stall_etcd();
    let exited = old.first_exit().time;
    sleep(STALL);
    ns.lab.resume_etcd();
    let result = failover.finish().exits(0).json();
    let led = cart.leader().leaderships()[0].from;
    let real = led.duration_since(exited).as_secs_f64();
    let reported = result["secondsWithoutLeader"].as_f64().unwrap();
    assert!(
        reported > STALL - 1.0 && (reported - real).abs() < 4.0,
        "{reported} for {real}"
    );
}
