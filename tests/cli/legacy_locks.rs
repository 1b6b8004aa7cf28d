//! Locks that have a ConfigMap or Endpoints as their other half.

use crate::prelude::*;

const RECORD: &str = "control-plane.alpha.kubernetes.io/leader";

fn legacy_lock(kind: &str, holder: &str) -> Value {
    let record =
        json!({"holderIdentity": holder, "leaseDurationSeconds": 60, "leaderTransitions": 3});
    object("v1", kind, "lock")
        .with(json!({"metadata": {"annotations": {RECORD: record.to_string()}}}))
}

fn record(ns: &Namespace, resource: &str) -> Value {
    let object = ns
        .lab
        .api()
        .get(&format!("/api/v1/namespaces/{}/{resource}/lock", ns.name));
    serde_json::from_str(object["metadata"]["annotations"][RECORD].as_str().unwrap()).unwrap()
}

#[test]
fn two_old_schedulers_on_configmapsleases_hand_over_cleanly() {
    let ns = Namespace::fresh();
    let campaign = Campaign {
        flags: &["--leader-elect-resource-lock=configmapsleases"],
        ..Campaign::brisk().old_client()
    };
    let (leader, standby) = ns.leader_and_standby("lock", &campaign);
    ns.run("describe lock")
        .prints("ConfigMap lock is the other half");
    let release = ns.spawn("release lock --force --yes --timeout=30s");
    release.expect("fenced for");
    assert!(
        record(&ns, "configmaps")["holderIdentity"]
            .as_str()
            .unwrap()
            .starts_with("kubectl-lease-fence_")
    );
    release
        .finish()
        .exits(0)
        .says("legacy ConfigMap lock")
        .prints("took it");
    leader.assert_stopped_before(&standby);
    assert_eq!(
        record(&ns, "configmaps")["holderIdentity"],
        ns.holder("lock")
    );
}

#[test]
fn a_legacy_lock_is_cleared_and_never_deleted_and_an_old_record_is_no_legacy_lock() {
    let ns = Namespace::fresh();
    let lease = ns.create_aged(abandoned_lease("lock"));
    ns.create(legacy_lock(
        "Endpoints",
        lease["spec"]["holderIdentity"].as_str().unwrap(),
    ));
    ns.create(legacy_lock("ConfigMap", "left-by-a-migration"));
    ns.run("release lock --yes --delete --timeout=0")
        .exits(0)
        .lacks("deprecated");
    let cleared = record(&ns, "endpoints").with(json!({"acquireTime": null, "renewTime": null}));
    assert_eq!(
        cleared,
        json!({"holderIdentity": "", "leaseDurationSeconds": 1, "leaderTransitions": 3})
    );
    assert_eq!(
        record(&ns, "configmaps")["holderIdentity"],
        "left-by-a-migration"
    );
}

#[test]
fn a_legacy_lock_is_put_back_when_the_lease_cannot_be_written() {
    for (lease, flags) in [
        (lease("lock", "a", 60, DAY), "--force --no-fence"),
        (lease("lock", "a", 60, 0), "--force --fence-for=70s"),
    ] {
        let ns = Namespace::fresh();
        ns.create(lease);
        ns.create(legacy_lock("ConfigMap", "a"));
        let before = record(&ns, "configmaps");
        let rules = json!([
            {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get"]},
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]},
        ]);
        ns.run(&format!(
            "release lock --yes {flags} {}",
            ns.user_with("half", rules)
        ))
        .exits(1)
        .says("cannot patch resource \"leases\"");
        assert_eq!(record(&ns, "configmaps"), before);
    }
}

#[test]
fn a_legacy_lock_that_an_earlier_release_could_not_see_is_found_and_cleared() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 60, DAY));
    ns.create(legacy_lock("ConfigMap", "a"));
    let user = ns.user_with(
        "leases",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "patch"]}]),
    );
    ns.run(&format!(
        "release lock --yes --force --no-fence --timeout=0 {user}"
    ))
    .exits(0);
    ns.run("describe lock")
        .prints("ConfigMap lock is the other half");
    ns.run("release lock --yes --timeout=0")
        .exits(0)
        .prints("released");
    assert_eq!(record(&ns, "configmaps")["holderIdentity"], "");
    ns.run("release lock").exits(0).prints("already free");
}

#[test]
fn a_legacy_lock_that_is_still_renewed_needs_a_fence_and_the_right_holder() {
    let ns = Namespace::fresh();
    let released = json!({"previous": {"holderIdentity": "a"}}).to_string();
    let annotations = json!({"metadata": {"annotations": {"kubectl-lease/released": released}}});
    ns.create(lease("lock", "", 1, HOUR).with(annotations));
    let renewed = json!({"holderIdentity": "a", "leaseDurationSeconds": 60, "renewTime": ago(0)});
    let annotations = json!({"metadata": {"annotations": {RECORD: renewed.to_string()}}});
    ns.create(object("v1", "ConfigMap", "lock").with(annotations));
    ns.run("release lock --yes")
        .exits(3)
        .says("a is still renewing");
    ns.run("release lock --yes --force --holder=b")
        .exits(3)
        .says("not by b");
    assert_eq!(record(&ns, "configmaps"), renewed);
    ns.run("release lock --yes --force --fence-for=2s --timeout=0")
        .exits(0)
        .says("fenced for");
    assert_eq!(record(&ns, "configmaps")["holderIdentity"], "");
}
