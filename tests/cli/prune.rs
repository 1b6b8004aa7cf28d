//! `prune`.

use crate::bulk::outcomes;
use crate::prelude::*;

#[test]
fn it_deletes_388_node_leases_down_to_9_and_kubectl_restores_them() {
    let ns = Lab::shared().namespace("kube-node-lease");
    let name = |n: usize| format!("pruned-node-{n}");
    (0..9).for_each(|n| _ = ns.lab.api().create("", &node(&name(n), n > 0)));
    let lease = |n: usize| match n % 2 {
        0 => heartbeat(&name(n), 30 * DAY),
        _ => heartbeat(&name(n), 30 * DAY).with(owned_by("v1", "Node", &name(n), UUID)),
    };
    ns.lab.api().create_all(&ns.name, (0..388).map(lease));
    let count = || ns.run("list -o name").rows().len();
    ns.run("prune").exits(3).says("--yes");
    ns.run("prune --dry-run").exits(0);
    assert_eq!(count(), 388);
    let backup = ns.lab.workspace.path("backup.json").display().to_string();
    assert_eq!(
        ns.run(&format!("prune --yes --backup {backup}"))
            .exits(0)
            .rows()
            .len(),
        379
    );
    assert_eq!(count(), 9);
    ns.lab.kubectl(&format!("create -f {backup}")).exits(0);
    assert_eq!(count(), 388);
}

#[test]
fn it_skips_whatever_is_claimed() {
    let ns = Namespace::fresh();
    let marked = |name, field: &str, key: &str| {
        abandoned_lease(name).with(json!({"metadata": {field: {key: "x"}}}))
    };
    let owner = ns.create(object("v1", "ConfigMap", "owner"));
    ns.create(pod("web-0", "n"));
    ns.user_with("controller", json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["update"], "resourceNames": ["in-role"]}]));
    let kept = [
        marked("managed", "labels", "app.kubernetes.io/managed-by"),
        marked("helm", "annotations", "meta.helm.sh/release-name"),
        marked("argo", "annotations", "argocd.argoproj.io/tracking-id"),
        marked(
            "applied",
            "annotations",
            "kubectl.kubernetes.io/last-applied-configuration",
        ),
        abandoned_lease("owned").with(owned_by(
            "v1",
            "ConfigMap",
            "owner",
            owner["metadata"]["uid"].as_str().unwrap(),
        )),
        abandoned_lease("unreadable-owner").with(owned_by("example.com/v1", "Thing", "a", UUID)),
        abandoned_lease("protected").with(owned_by(
            "longhorn.io/v1beta2",
            "ShareManager",
            "a",
            UUID,
        )),
        abandoned_lease("in-role"),
        lease("running", "web-0", 15, 9 * DAY),
        lease("unknown", "somebody", 15, 9 * DAY),
    ];
    let mut expected = json!({"plain": "Deleted", "dead-owner": "Deleted"});
    kept.into_iter().for_each(|lease| {
        expected[ns.create(lease)["metadata"]["name"].as_str().unwrap()] = "Skipped".into()
    });
    ns.create_aged(abandoned_lease("plain"));
    ns.create_aged(abandoned_lease("dead-owner").with(owned_by("v1", "ConfigMap", "owner", UUID)));
    ns.create_aged(abandoned_lease("kyvernopre"));
    ns.create_aged(lease("recent", "gone-6f7b8c9d5f-lllll", 15, HOUR));
    let local = ns.user_with(
        "local",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
    );
    ns.run(&format!("prune --yes -o json {local}"))
        .exits(0)
        .lacks("Deleted")
        .says("could be searched");
    assert_eq!(outcomes(&ns.run("prune --yes -o json").exits(0)), expected);
    ns.run("prune --yes --older-than=30m")
        .exits(0)
        .prints("recent deleted");
    assert!(ns.find_lease("kyvernopre").is_some());
}
