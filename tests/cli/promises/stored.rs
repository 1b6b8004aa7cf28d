//! What a release stored opens whole. `tests/fixtures/format-1` is that of 0.1.0, and `format-2` that of 0.2.0: never edit them.

use std::fs;

use crate::prelude::*;
use crate::promises::output::assert_includes;
use lab::plugin;
use lab::processes::Workspace;

const RECORD: &str = "kubectl-lease/released";
const RESERVED: &str = "kubectl-lease/reserved";

fn path(name: &str) -> String {
    let folder = plugin::repository().join("tests/fixtures");
    folder.join(name).display().to_string()
}

fn stored(name: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(path(name)).unwrap()).unwrap()
}

fn open(command: &str, name: &str) -> Output {
    let line = format!("{command} -f {}", path(name));
    Workspace::new().run(&line, "").exits(0)
}

fn record(lease: &Value) -> Value {
    serde_json::from_str(lease["metadata"]["annotations"][RECORD].as_str().unwrap()).unwrap()
}

/// The stored Lease, without what tied it to the cluster that it was saved from.
fn for_the_lab(name: &str) -> Value {
    let metadata =
        json!({"namespace": null, "uid": null, "resourceVersion": null, "creationTimestamp": null});
    stored(name).with(json!({"metadata": metadata}))
}

#[test]
fn a_release_record_is_shown_and_kept() {
    open("describe orders-leader", "format-1/released-election.json")
        .prints("admin")
        .prints("hung after the upgrade")
        .prints("orders-7d9f8b6c5d-x2x9z");
    open("describe lock-tfstate-prod", "format-1/released-lock.json")
        .prints("the runner died")
        .prints("4f1c9e02");
    for name in [
        "format-1/released-election.json",
        "format-1/released-lock.json",
    ] {
        let expected = stored(name).with(json!({"status": {"state": "Free"}}));
        assert_includes(&open("list -o json", name).json()["items"][0], expected);
    }
}

#[test]
fn a_fence_is_still_a_fence() {
    let expected = stored("format-1/fence.json").with(json!({"status": {"state": "Fenced"}}));
    assert_includes(
        &open("list -o json", "format-1/fence.json").json()["items"][0],
        expected,
    );
    open("describe cart-leader", "format-1/fence.json").prints("cart-0");
}

#[test]
fn a_running_fence_is_respected() {
    let ns = Namespace::fresh();
    let spec = json!({"acquireTime": ago(0), "renewTime": ago(0)});
    let before = ns.create(for_the_lab("format-1/fence.json").with(json!({"spec": spec})));
    ns.run("release cart-leader --force --yes").exits(3);
    assert_eq!(ns.lease("cart-leader"), before);
}

#[test]
fn finishing_an_abandoned_fence_keeps_the_holder_that_it_displaced() {
    let ns = Namespace::fresh();
    let spec = json!({"acquireTime": ago(DAY), "renewTime": ago(DAY)});
    let before = ns.create_aged(for_the_lab("format-1/fence.json").with(json!({"spec": spec})));
    ns.run("release cart-leader --yes --timeout=0").exits(0);
    let after = ns.lease("cart-leader");
    assert_eq!(after["spec"]["holderIdentity"], "");
    assert_eq!(record(&after)["previous"], record(&before)["previous"]);
}

#[test]
fn a_backup_opens_and_kubectl_restores_it() {
    let backup = stored("format-1/backup.json");
    assert_includes(
        &open("list -o json", "format-1/backup.json").json(),
        backup.clone(),
    );
    let ns = Lab::shared().namespace("retired");
    // To validate a List, kubectl downloads the whole OpenAPI schema, which a busy server may not send in time.
    let restore = format!(
        "create --validate=false -f {}",
        path("format-1/backup.json")
    );
    ns.lab.kubectl(&restore).exits(0);
    for saved in backup["items"].as_array().unwrap() {
        let name = saved["metadata"]["name"].as_str().unwrap();
        assert_includes(&ns.lease(name), saved.clone());
    }
}

#[test]
fn saved_json_opens_with_the_same_verdicts() {
    let mut saved = stored("format-1/list.json");
    let wording = json!({"status": {"note": null, "holder": {"reason": null}}});
    for item in saved["items"].as_array_mut().unwrap() {
        *item = item.take().with(wording.clone());
        if item["status"]["holder"] == json!({}) {
            *item = item.take().with(json!({"status": {"holder": null}}));
        }
    }
    assert_includes(&open("list -o json", "format-1/list.json").json(), saved);
}

#[test]
fn a_reservation_and_the_record_of_a_fence_are_read() {
    const NAME: &str = "format-2/reserved.json";
    let as_listed = json!({"metadata": {"managedFields": null}, "status": {"state": "Free"}});
    let expected = stored(NAME).with(as_listed);
    assert_includes(&open("list -o json", NAME).json()["items"][0], expected);
    open("describe kube-controller-manager", NAME)
        .prints("cp-3")
        .prints("kernel upgrade");
    open("history kube-controller-manager", NAME).prints("Fenced");

    // Only its deadline is moved, so that it is in force now.
    let ns = Namespace::fresh();
    let lease = for_the_lab(NAME);
    let reservation = lease["metadata"]["annotations"][RESERVED].as_str().unwrap();
    let text = format!(
        "{}{}Z",
        &reservation[..reservation.len() - 20],
        &ago(-300)[..19]
    );
    let held = json!({"holderIdentity": "cp-1", "leaseDurationSeconds": 300, "renewTime": ago(0)});
    ns.create(lease.with(json!({"metadata": {"annotations": {RESERVED: text}}, "spec": held})));
    ns.run("failover kube-controller-manager --yes")
        .exits(3)
        .says("being moved to cp-3");
}

#[test]
fn a_lock_that_was_released_with_no_guard_can_be_restored() {
    let ns = Namespace::fresh();
    let before = ns.create(for_the_lab("format-2/released-lock.json"));
    ns.run("undo lock-tfstate-default-prod --yes").exits(0);
    let after = ns.lease("lock-tfstate-default-prod");
    assert_eq!(after["spec"], record(&before)["previous"]);
    assert_eq!(
        after["metadata"]["annotations"],
        record(&before)["droppedAnnotations"]
    );
}

#[test]
fn a_systems_file_still_teaches_and_protects() {
    let ns = Namespace::fresh();
    let run = |line: &str| {
        ns.run(&format!(
            "{line} --systems {}",
            path("format-2/systems.yaml")
        ))
    };
    let labels = json!({"metadata": {"labels": {"team": "billing"}}});
    ns.create(abandoned_lease("ledger").with(labels));
    run("release ledger --force --yes")
        .exits(3)
        .says("page the billing team");
    ns.create(bare_lease(
        "snapshot-lock",
        json!({"holderIdentity": "job"}),
    ));
    run("release snapshot-lock --force --yes")
        .exits(3)
        .says("--delete");
    let annotations = json!({"metadata": {"annotations": {"example.com/run": "7"}}});
    ns.create(bare_lease("export-lock", json!({"holderIdentity": "job"})).with(annotations));
    run("release export-lock --force --yes")
        .exits(0)
        .says("overwrite its files");
    let after = ns.lease("export-lock");
    assert_eq!(after["spec"]["holderIdentity"], "");
    assert_eq!(
        after["metadata"]["annotations"]["example.com/run"],
        Value::Null
    );
}
