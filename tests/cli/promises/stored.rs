//! What version 0.1.0 stored opens whole. That version wrote the files in `tests/fixtures/format-1`: never edit them.

use std::fs;

use crate::prelude::*;
use crate::promises::output::assert_includes;
use lab::plugin;
use lab::processes::Workspace;

const RECORD: &str = "kubectl-lease/released";

fn path(name: &str) -> String {
    let folder = plugin::repository().join("tests/fixtures/format-1");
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
    open("describe orders-leader", "released-election.json")
        .prints("admin")
        .prints("hung after the upgrade")
        .prints("orders-7d9f8b6c5d-x2x9z");
    open("describe lock-tfstate-prod", "released-lock.json")
        .prints("the runner died")
        .prints("4f1c9e02");
    for name in ["released-election.json", "released-lock.json"] {
        let expected = stored(name).with(json!({"status": {"state": "Free"}}));
        assert_includes(&open("list -o json", name).json()["items"][0], expected);
    }
}

#[test]
fn a_fence_is_still_a_fence() {
    let expected = stored("fence.json").with(json!({"status": {"state": "Fenced"}}));
    assert_includes(
        &open("list -o json", "fence.json").json()["items"][0],
        expected,
    );
    open("describe cart-leader", "fence.json").prints("cart-0");
}

#[test]
fn a_running_fence_is_respected() {
    let ns = Namespace::fresh();
    let spec = json!({"acquireTime": ago(0), "renewTime": ago(0)});
    let before = ns.create(for_the_lab("fence.json").with(json!({"spec": spec})));
    ns.run("release cart-leader --force --yes").exits(3);
    assert_eq!(ns.lease("cart-leader"), before);
}

#[test]
fn finishing_an_abandoned_fence_keeps_the_holder_that_it_displaced() {
    let ns = Namespace::fresh();
    let spec = json!({"acquireTime": ago(DAY), "renewTime": ago(DAY)});
    let before = ns.create_aged(for_the_lab("fence.json").with(json!({"spec": spec})));
    ns.run("release cart-leader --yes --timeout=0").exits(0);
    let after = ns.lease("cart-leader");
    assert_eq!(after["spec"]["holderIdentity"], "");
    assert_eq!(record(&after)["previous"], record(&before)["previous"]);
}

#[test]
fn a_backup_opens_and_kubectl_restores_it() {
    let backup = stored("backup.json");
    assert_includes(&open("list -o json", "backup.json").json(), backup.clone());
    let ns = Lab::shared().namespace("retired");
    let restore = format!("create -f {}", path("backup.json"));
    ns.lab.kubectl(&restore).exits(0);
    assert_includes(&ns.run("list -o json").exits(0).json(), backup);
}

#[test]
fn saved_json_opens_with_the_same_verdicts() {
    let mut saved = stored("list.json");
    let wording = json!({"status": {"note": null, "holder": {"reason": null}}});
    for item in saved["items"].as_array_mut().unwrap() {
        *item = item.take().with(wording.clone());
        if item["status"]["holder"] == json!({}) {
            *item = item.take().with(json!({"status": {"holder": null}}));
        }
    }
    assert_includes(&open("list -o json", "list.json").json(), saved);
}
