//! `describe`, and the advice that goes with each case.

use crate::prelude::*;

#[test]
fn it_shows_the_pod_its_siblings_and_the_events() {
    let ns = Namespace::fresh();
    ns.create(pod("shop-5d8f7b9c4d-bbbbb", "worker-9").with(restarting(7, None)));
    ns.create(
        pod("shop-5d8f7b9c4d-ccccc", "worker-9").with(restarting(2, Some("CrashLoopBackOff"))),
    );
    ns.create(pod("other-5d8f7b9c4d-ddddd", "worker-9"));
    ns.create(lease("lock", &identity("shop-5d8f7b9c4d-bbbbb"), 15, 600));
    for (name, group, message) in [
        ("ours", "coordination.k8s.io/v1", "x became leader"),
        ("theirs", "example.com/v1", "another kind of Lease"),
    ] {
        let about =
            json!({"apiVersion": group, "kind": "Lease", "name": "lock", "namespace": ns.name});
        ns.create(object("v1", "Event", name).with(
            json!({"involvedObject": about, "reason": "LeaderElection", "message": message}),
        ));
    }
    let output = ns
        .run("describe lock")
        .exits(0)
        .prints("x became leader")
        .lacks("another kind")
        .lacks("other-5d8f");
    let rows = output.rows();
    for row in [
        "State: Stale",
        "Status: Running",
        "Workload: Deployment shop",
        "Node: worker-9",
        "shop-5d8f7b9c4d-ccccc CrashLoopBackOff 2 worker-9",
    ] {
        assert!(rows.contains(&row.to_owned()), "no {row:?}\n{output}");
    }
    let restart = format!("kubectl delete pod shop-5d8f7b9c4d-bbbbb -n {}", ns.name);
    output
        .prints("7 in 2")
        .prints("main exited with code 1 (Error)")
        .prints("a release will not help")
        .prints(&restart);
    ns.run("stale").says(&restart);
    ns.run("release lock --dry-run").exits(0).says(&restart);
}

#[test]
fn it_shows_who_took_a_terraform_lock() {
    let ns = Namespace::fresh();
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", 26 * HOUR + 60));
    ns.run("describe lock-tfstate-prod")
        .exits(0)
        .prints("ci@runner-7")
        .prints("apply")
        .prints("26h ago")
        .prints("--holder=4f1c");
}

#[test]
fn a_suggested_command_survives_the_shell_and_stays_on_the_same_cluster() {
    let ns = Namespace::fresh();
    ns.create(bare_lease(
        "mutex",
        json!({"holderIdentity": "job $(touch pwned); 'x'"}),
    ));
    let output = ns.run("describe mutex --context lab").exits(0);
    let suggested = output.stdout.lines().last().unwrap();
    assert!(suggested.ends_with("--context=lab"), "{suggested}");
    let mut shell = ns.lab.command("sh", "-c");
    ns.lab
        .workspace
        .spawn(shell.arg(format!("{suggested} --yes")))
        .finish()
        .exits(0);
    assert!(ns.holder("mutex").is_empty() && !ns.lab.workspace.folder.join("pwned").exists());
}

#[test]
fn a_user_with_few_rights_is_told_what_was_not_looked_at() {
    let ns = Namespace::fresh();
    ns.create(abandoned_lease("lock"));
    let user = ns.user_with(
        "leases",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get"]}]),
    );
    let output = ns
        .run(&format!("describe lock {user}"))
        .exits(0)
        .prints("Forbidden (you may not read Pods");
    output
        .prints("Pods (forbidden)")
        .prints("Events (forbidden)")
        .prints("ConfigMap twin (forbidden)");
}
