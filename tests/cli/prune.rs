//! `prune`.

use crate::bulk::outcomes;
use crate::prelude::*;
use lab::workload::options::Program;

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
    // The Nodes of other tests have their Leases here too.
    let count = || ns.run("list pruned-node-* -o name").rows().len();
    ns.run("prune pruned-node-*").exits(3).says("--yes");
    ns.run("prune pruned-node-* --dry-run").exits(0);
    assert_eq!(count(), 388);
    let backup = ns.lab.workspace.path("backup.json").display().to_string();
    assert_eq!(
        ns.run(&format!("prune pruned-node-* --yes --backup {backup}"))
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
        marked("ignored", "annotations", "kubectl-lease/ignore"),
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

#[test]
fn it_spares_a_lease_that_a_pod_waits_for_among_any_number_of_leftovers() {
    let ns = Namespace::fresh();
    let labelled = |name| {
        let mine = json!({"metadata": {"labels": {"test": ns.name}}});
        lease(name, &identity("waits-7d9f8b6c5d-x2x9z"), 60, 3 * DAY).with(mine)
    };
    for _ in 0..20 {
        Namespace::fresh().create_aged(labelled("leftover"));
    }
    let last = ns.lab.namespace(&format!("z-{}", ns.name));
    last.create_aged(labelled("awaited"));
    last.create(pod("waits-7d9f8b6c5d-bbbbb", "n").with(restarting(9, Some("CrashLoopBackOff"))));
    ns.run(&format!("prune -A -l test={} --yes", ns.name))
        .exits(0)
        .says("awaited is waited for by 1 Pod")
        .says("20 Leases deleted; 1 kept.")
        .says(&format!("release awaited -n {}", last.name));
    assert!(last.find_lease("awaited").is_some());
}

#[test]
fn free_leases_are_mentioned_and_deleted_only_when_asked_for_and_unused() {
    let ns = Namespace::fresh();
    let _web = ns
        .workload("web")
        .program(Program::Idle)
        .replicas(0)
        .create(&ns.nodes(1));
    for name in ["unused", "web-leader"] {
        ns.create_aged(lease(name, "", 1, 9 * DAY));
    }
    let helm = json!({"metadata": {"labels": {"helm.sh/chart": "a"}}});
    ns.create_aged(lease("managed", "", 1, 9 * DAY).with(helm));
    ns.create_aged(lease("just-freed", "", 1, 9 * DAY));
    ns.patch_spec("just-freed", json!({"renewTime": ago(60)}));
    ns.run("prune --yes")
        .exits(0)
        .says("3 Leases that nobody has held")
        .says(&format!("prune -n {} --state=Free", ns.name));
    ns.run("prune --state=Held").exits(2);

    let output = ns.run("prune --state=Free --yes -o json").exits(0);
    let output = output
        .says("may be used by Deployment")
        .says("release managed");
    assert_eq!(
        outcomes(&output),
        json!({"unused": "Deleted", "web-leader": "Skipped", "managed": "Skipped"})
    );
    assert!(ns.find_lease("unused").is_none() && ns.find_lease("just-freed").is_some());
}

#[test]
fn it_fails_when_it_cannot_look_holders_up() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let reads_pods = |seen: &Seen| seen.path.contains("/pods");
    let broken = ns
        .lab
        .faulty_proxy(Fault::Reply(500, &[], ""), usize::MAX, reads_pods);
    let leases_only =
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]}]);
    for flags in [
        format!("{} --request-timeout=2s", broken.flag),
        ns.user_with("blind", leases_only),
    ] {
        ns.run(&format!("prune --yes {flags}"))
            .exits(1)
            .says("Nothing was deleted; 1 kept.");
    }
    assert!(ns.find_lease("lock").is_some());
}

#[test]
fn a_holder_that_has_finished_counts_as_gone() {
    let ns = Namespace::fresh();
    let finished = json!({"status": {"phase": "Succeeded", "conditions": null}});
    let job = owned_by("batch/v1", "Job", "migrate", UUID);
    ns.create(pod("migrate-x2x9z", "n").with(finished).with(job));
    ns.create_aged(lease("lock", &identity("migrate-x2x9z"), 2, 60));
    ns.run("prune lock --older-than=0s --yes")
        .exits(0)
        .prints("lock deleted");
    assert!(ns.find_lease("lock").is_none());
}

#[test]
fn a_delete_with_no_answer_is_not_called_nothing() {
    for (fault, code) in [(Fault::LateReply(600.0), 130), (Fault::LoseReply, 1)] {
        let ns = Namespace::fresh();
        ns.create_aged(abandoned_lease("lock"));
        let mut was_sent = false;
        let proxy = ns.lab.proxy(move |seen| {
            was_sent |= seen.writes_lease();
            if was_sent { fault.clone() } else { Fault::None }
        });
        let limit = if code == 1 { "2s" } else { "10m" };
        let prune = ns.spawn(&format!(
            "prune lock --state=Stale --yes --request-timeout={limit} {}",
            proxy.flag
        ));
        wait_for("the delete", || {
            ns.find_lease("lock").is_none().then_some(())
        });
        if code == 130 {
            prune.signal(Signal::SIGINT);
        }
        prune
            .finish()
            .exits(code)
            .says("1 Lease may have been deleted")
            .lacks("Nothing was deleted")
            .lacks("still there");
    }
}
