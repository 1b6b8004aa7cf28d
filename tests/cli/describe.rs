//! `describe`, and the advice that goes with each case.

use crate::prelude::*;
use lab::reservation::reserved_for;
use lab::workload::options::Program;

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
        &format!(
            "Workload: Deployment {}/shop, found from the holder's Pod",
            ns.name
        ),
        "Context: lab",
        "Node: worker-9",
        "shop-5d8f7b9c4d-ccccc CrashLoopBackOff 2 worker-9",
    ] {
        assert!(rows.contains(&row.to_owned()), "no {row:?}\n{output}");
    }
    let restart = format!("kubectl delete pod shop-5d8f7b9c4d-bbbbb -n {}", ns.name);
    output
        .prints("7 in 2")
        .prints("main exited with code 1 (Error)")
        .prints("A release will not help")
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
        .prints("Forbidden (no permission to read Pods");
    output
        .prints("Pods (forbidden)")
        .prints("Events (forbidden)")
        .prints("legacy ConfigMap and Endpoints locks (forbidden)");
}

#[test]
fn it_names_the_candidates_and_the_previous_holder_and_recommends_failover() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").timings([4, 3, 1]).start(&ns.nodes(2));
    let old = cart.leader();
    let standby = cart.standbys().remove(0);
    ns.run("describe cart")
        .exits(0)
        .prints(&format!("kubectl lease failover cart -n {}", ns.name))
        .lacks("Previous holder");

    let status = ns.run("describe cart -o json").exits(0).json()["status"].take();
    let candidate = |pod: &str, node: &str| json!({"pod": pod, "namespace": ns.name, "node": node, "status": "Running"});
    assert_eq!(
        status["candidates"],
        json!([
            candidate(&old.name, &old.node),
            candidate(&standby.name, &standby.node)
        ])
    );
    assert_eq!(status["findings"], json!([]));
    assert_eq!(status["workload"], ns.status("cart")["workload"]);
    ns.run("describe cart -o yaml")
        .exits(0)
        .prints("kind: Lease")
        .prints(&format!("pod: {}", standby.name));
    assert_eq!(
        ns.run("describe -o json").json()["items"][0]["metadata"]["name"],
        "cart"
    );

    let first = old.leaderships().remove(0);
    old.signal(Signal::SIGKILL);
    cart.leader_after(&first);
    wait_for("the restart to show", || {
        let page = ns.run("describe cart").stdout;
        let (_, previous) = page.split_once("Previous holder:")?;
        (previous.contains(&old.name)
            && previous.contains("it has restarted (main exited with code 137"))
        .then_some(())
    });
}

#[test]
fn the_verdict_and_the_next_step_stay_on_a_small_screen() {
    let ns = Namespace::fresh();
    let options = ns
        .workload("cart-operator-controller-manager")
        .program(Program::Idle)
        .lease_verbs(&["get"]);
    let _cart = options.replicas(4).start(&ns.nodes(1));
    ns.create(lease(
        "b9c4d7f8.cart.example.com",
        &identity("cart-operator-controller-manager-7d9f8b6c5d-x2x9z"),
        15,
        600,
    ));
    let mut terminal = Terminal::run(
        &ns.lab.plugin_command(&format!("describe -n {}", ns.name)),
        24,
        80,
    );
    terminal.expect("--serviceaccount");
    terminal.exits(0);
    let screen = terminal.text();
    for wanted in [
        "error candidate-forbidden:",
        "Verdict:",
        "Next:",
        "kubectl create role ",
    ] {
        assert!(screen.contains(wanted), "no {wanted:?}\n{screen}");
    }
    assert!(
        !screen.contains("Name:"),
        "the page is too short to test this\n{screen}"
    );
}

#[test]
fn a_reservation_is_shown_only_while_it_is_in_force() {
    let ns = Namespace::fresh();
    ns.create(lease("reserved", "", 1, 0).with(reserved_for("cp-3", 300)));
    ns.create(lease("expired", "", 1, 0).with(reserved_for("cp-3", -5)));
    ns.run("describe reserved")
        .exits(0)
        .prints("for cp-3, by a failover");
    ns.run("describe expired").exits(0).lacks("Reserved:");
}
