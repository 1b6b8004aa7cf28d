//! The released JSON fields and exit codes.

use crate::prelude::*;
use lab::plugin;
use lab::processes::Workspace;

fn run_on_fixtures(line: &str) -> Output {
    let workspace = Workspace::new();
    let mut command = workspace.command(plugin::binary(), line);
    command.current_dir(plugin::repository().join("tests/fixtures"));
    workspace.spawn(&mut command).finish()
}

/// Whether `actual` has all that `expected` has. `"*"` stands for any text, and a list for any that has its items.
fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::String(_), Value::String(text)) if text == "*" => true,
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(name, value)| includes(&actual[name], value)),
        (Value::Array(items), Value::Array(wanted)) => wanted
            .iter()
            .all(|value| items.iter().any(|item| includes(item, value))),
        _ => actual == expected,
    }
}

#[track_caller]
pub fn assert_includes(actual: &Value, expected: Value) {
    assert!(
        includes(actual, &expected),
        "{actual:#}\ndoes not include\n{expected:#}"
    );
}

#[test]
fn list_and_stale_keep_their_json_fields() {
    let stale = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"namespace": "shop", "name": "orders-leader"},
        "spec": {"leaseDurationSeconds": 60},
        "status": {
            "state": "Stale", "type": "Election", "note": "*",
            "observedAt": "2026-03-04T10:00:00Z", "lastRenewalTime": "2026-03-04T09:18:00Z",
            "secondsSinceRenewal": 2520, "secondsOverdue": 2460,
            "holder": {"status": "NotReady", "reason": "*", "namespace": "shop",
                "pod": "orders-7d9f8b6c5d-x2x9z", "node": "worker-2"},
        },
    });
    let lock = json!({"status": {"state": "Locked", "type": "Lock", "system": "Terraform"}});
    let heartbeat = json!({"status": {"state": "Held", "type": "Heartbeat"}});
    assert_includes(
        &run_on_fixtures("list -f dump.yaml -o json").exits(0).json(),
        json!({"apiVersion": "v1", "kind": "List", "items": [stale, lock, heartbeat]}),
    );
    let only_stale = run_on_fixtures("stale -f dump.yaml -o json").exits(0);
    assert_includes(&only_stale.json(), json!({"items": [stale]}));
    let one = run_on_fixtures("list shop/orders-leader -f dump.yaml -o json").exits(0);
    assert_includes(&one.json(), stale);
}

#[test]
fn list_keeps_its_clock_skew_field() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "somebody", 500, HOUR));
    // The write time of a Lease counts once it has moved on from its creation.
    ns.wait_past_write_time("lock", 3);
    ns.patch_spec("lock", json!({"renewTime": ago(HOUR)}));
    let skew = ns.status("lock")["clockSkewSeconds"].as_i64().unwrap();
    assert!((-HOUR - 30..-HOUR + 30).contains(&skew), "{skew}");
}

#[test]
fn doctor_keeps_its_json_fields() {
    let finding = json!({"check": "*", "severity": "*", "leases": ["shop/orders-leader"], "message": "*", "remedy": "*"});
    assert_includes(
        &run_on_fixtures("doctor -f dump.yaml -o json")
            .exits(4)
            .json(),
        json!({"findings": [finding], "skipped": [{"check": "*", "reason": "*"}]}),
    );
}

#[test]
fn timeline_keeps_its_json_fields() {
    let output = run_on_fixtures("timeline logs/operator.log logs/kube-apiserver.log -o json");
    let timeline = output.exits(0).json();
    let lost = json!({"time": "*", "event": "Lost", "message": "*"});
    let operator =
        json!({"namespace": "shop", "name": "cart-operator", "cause": "*", "events": [lost]});
    let stall = json!({"start": "*", "end": "*", "leases": ["*"]});
    assert_includes(&timeline, json!({"leases": [operator], "stalls": [stall]}));
    let leases = timeline["leases"].as_array().unwrap();
    assert!(leases.iter().all(|lease| lease["slowRequests"].is_u64()));
    assert!(leases.iter().any(|lease| lease["slowestMs"].is_number()));
}

#[test]
fn watch_keeps_its_json_fields_and_an_interrupt_exits_with_130() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "first", 500, 0));
    let watch = ns.spawn("watch -o json");
    watch.expect("first");
    let handover = json!({"holderIdentity": "second", "renewTime": ago(0)});
    ns.patch_spec("lock", handover);
    watch.expect(r#""holderIdentity":"second""#);
    watch.signal(Signal::SIGTERM);
    let events = watch.finish().exits(130).json_lines();
    assert!(events[0]["secondsSinceRenewal"].is_number());
    let listed = json!({"event": "Listed", "holderIdentity": "first"});
    let handover = json!({
        "time": "*", "event": "*", "namespace": ns.name, "name": "lock", "state": "Held",
        "holderIdentity": "second", "previousHolderIdentity": "first", "message": "*",
    });
    assert_includes(&events.into(), json!([listed, handover]));
}

#[test]
fn release_and_prune_keep_their_json_fields_and_exit_codes() {
    let ns = Namespace::fresh();
    let gone = "promised-7d9f8b6c5d-x2x9z";
    ns.create_aged(lease("dead", gone, 60, 3 * DAY));
    ns.create_aged(lease("leftover", gone, 60, 3 * DAY));
    ns.create(lease("held", "somebody", 500, 0));
    let released =
        json!({"outcome": "Released", "previousHolderIdentity": gone, "successor": "None"});
    for (line, code, fields) in [
        ("release dead --dry-run", 0, json!({"outcome": "DryRun"})),
        ("release dead --require-successor --timeout=1s", 4, released),
        ("release dead", 0, json!({"outcome": "AlreadyFree"})),
        (
            "release held",
            3,
            json!({"outcome": "Refused", "holderIdentity": "somebody"}),
        ),
        ("release nothing", 1, json!({"outcome": "NotFound"})),
        ("prune leftover", 0, json!({"outcome": "Deleted"})),
    ] {
        let name = line.split(' ').nth(1).unwrap();
        let result = ns.run(&format!("{line} --yes -o json")).exits(code).json();
        let shared = json!({"namespace": ns.name, "name": name, "message": "*"});
        assert_includes(&result, shared.with(fields));
    }
    // A failure outranks a refusal.
    ns.run("release held nothing --yes").exits(1);
}

#[test]
fn reads_keep_their_exit_codes() {
    for (line, code) in [
        ("stale -f dump.yaml", 0),
        ("stale -f dump.yaml --exit-code -n infra", 0),
        ("list -f dump.yaml 'nothing*'", 0),
        ("list -f dump.yaml nothing --ignore-not-found", 0),
        ("list -f dump.yaml nothing", 1),
        ("list -f missing.yaml", 1),
        ("timeline missing.log", 1),
        ("list --no-such-flag", 2),
        ("stale -f dump.yaml --exit-code", 4),
        ("doctor -f dump.yaml", 4),
    ] {
        let output = run_on_fixtures(line);
        assert_eq!(output.code, Some(code), "{line}\n{output}");
    }
}
