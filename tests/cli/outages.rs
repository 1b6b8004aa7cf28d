//! A control plane that really goes down or stalls. Each test has its own.

use crate::connection::exec_user;
use crate::prelude::*;
use crate::watch::events;
use lab::ADMIN_TOKEN;

#[test]
fn a_watch_outlives_a_restart_and_its_token_and_reports_what_it_missed() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    ["changed", "deleted", "reborn", "same"]
        .iter()
        .for_each(|name| _ = ns.create(lease(name, "a", HOUR, 0)));
    ns.create(object("v1", "ServiceAccount", "watcher"));
    let account = "/api/v1/namespaces/apps/serviceaccounts/watcher";
    let issued = lab
        .api()
        .call("POST", &format!("{account}/token"), &json!({"spec": {}}))
        .unwrap();
    ns.create(object("rbac.authorization.k8s.io/v1", "RoleBinding", "watcher").with(json!({
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "ServiceAccount", "name": "watcher"}],
    })));
    let status = lab.workspace.file(
        "status",
        json!({"token": issued["status"]["token"]}).to_string(),
    );
    let flag = format!(
        "--kubeconfig={}",
        lab.kubeconfig_for(lab.cluster(), exec_user(&lab, &status))
    );
    wait_for("RBAC", || {
        (ns.run(&format!("list {flag}")).code == Some(0)).then_some(())
    });
    let watch = ns.spawn(&format!("watch -o json {flag}"));
    watch.expect("\"same\"");

    // The server remembers the token until it restarts.
    lab.api().delete(account);
    lab.kill_server();
    watch.expect("Disconnected");
    lab.start_server();
    wait_for("a new login", || {
        (watch.stderr().matches("logging in").count() > 1).then_some(())
    });
    ns.patch_spec("changed", json!({"holderIdentity": "b"}));
    ns.delete_lease("deleted");
    ns.delete_lease("reborn");
    ns.create(lease("reborn", "a", HOUR, 0));
    std::fs::write(status, json!({"token": ADMIN_TOKEN}).to_string()).unwrap();
    watch.expect(r#""Deleted","namespace":"apps","name":"deleted""#);
    assert_eq!(
        events(&watch)[4..],
        [
            "Disconnected",
            "Reconnected",
            "Acquired changed",
            "Deleted reborn",
            "Created reborn",
            "Deleted deleted"
        ]
    );
}

#[test]
fn while_etcd_is_stopped_nothing_live_is_called_stale() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    let _live = ns.create_live(lease("lock", "a", 6, 0));
    let watch = ns.spawn("watch -o json");
    watch.expect("Listed");
    lab.stall_etcd();
    let stalled_at = std::time::Instant::now();
    let patient = ns.spawn("list --request-timeout=0");
    ns.run("list --request-timeout=3s")
        .exits(1)
        .says("slow to answer")
        .says("timed out after 3s")
        .says(&lab.url());
    watch.expect("Disconnected");
    assert_eq!(events(&watch), ["Listed lock", "Disconnected"]);
    let stalled_for = stalled_at.elapsed().as_secs();
    lab.resume_etcd();
    patient.finish().exits(0).prints("Held");
    watch.expect("Reconnected");
    ns.create(lease("later", "a", HOUR, 0));
    watch.expect("Created");
    assert!(!watch.stdout().contains("Stale"), "{}", watch.stdout());
    let reported = regex::Regex::new(r#""message":"after (\d+)s""#).unwrap();
    let reported: u64 = reported.captures(&watch.stdout()).unwrap()[1]
        .parse()
        .unwrap();
    assert!(
        reported + 1 >= stalled_for,
        "{reported}s for a stall of {stalled_for}s"
    );
}

#[test]
fn after_an_outage_a_stale_selection_frees_only_the_dead() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    ns.create(pod("web-0", "n"));
    let names = ["alive-1", "alive-2", "dead"];
    names
        .iter()
        .zip(["web-0", "somebody", "somebody"])
        .for_each(|(name, holder)| _ = ns.create(lease(name, holder, 8, 0)));
    ns.wait_past_write_time("dead", 1);
    names
        .iter()
        .for_each(|name| _ = ns.patch_spec(name, json!({"renewTime": ago(0)})));
    lab.kill_server();
    lab.start_server();
    wait_for("all to look stale", || {
        (ns.run("stale -o name").rows().len() == 3).then_some(())
    });
    let release = ns.spawn("release --stale --yes --timeout=0 -o json");
    release.expect("watching for");
    let _holders = ["alive-1", "alive-2"].map(|name| {
        ns.keep_renewing(
            name,
            Habit {
                every: 3.0,
                ..Habit::STEADY
            },
        )
    });
    let outcomes = crate::bulk::outcomes(&release.finish().exits(0));
    assert_eq!(
        outcomes,
        json!({"alive-1": "Skipped", "alive-2": "Skipped", "dead": "Released"})
    );
}
