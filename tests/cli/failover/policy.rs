//! What the admission policy lets through.

use crate::failover::namespace_with_policy;
use crate::prelude::*;
use lab::reservation::reserved_for;

fn take(ns: &Namespace, name: &str, holder: &str) -> Result<Value, String> {
    let patch = json!({"spec": {"holderIdentity": holder, "renewTime": ago(0)}});
    let path = ns.lease_path(name) + "?dryRun=All";
    ns.lab.api().call("PATCH", &path, &patch)
}

#[test]
fn only_the_target_may_take_a_reserved_lease() {
    let ns = namespace_with_policy();
    for (name, holder) in [("free", ""), ("held", "cp-2")] {
        ns.create(lease(name, holder, 15, 0).with(reserved_for("cp-1", 300)));
        for (identity, allowed) in [
            (&*identity("cp-1"), true),
            ("cp-1", true),
            ("cp-1_10.0.0.1", true),
            ("cp-1-external-cert-manager-controller", true),
            ("elastic-agent-leader-cp-1", true),
            ("1@cp-1", true),
            ("", true),
            ("kubectl-lease-fence_1", true),
            (&*identity("cp-10"), false),
            (&*identity("cp-1-b"), false),
            (&*identity("big-cp-1"), false),
            ("cp-10", false),
            ("cp-3", false),
        ] {
            let result = take(&ns, name, identity);
            assert_eq!(result.is_ok(), allowed, "{name}, {identity}: {result:?}");
        }
    }
    assert!(take(&ns, "held", "cp-2").is_ok(), "the holder may renew");
    let denial = take(&ns, "free", "cp-2").unwrap_err();
    assert!(denial.contains("failover for cp-1 until"), "{denial}");

    let mut bare = ns.lease("free");
    bare["metadata"]["labels"].take();
    bare["metadata"]["annotations"].take();
    bare["spec"]["holderIdentity"] = "cp-2".into();
    let replaced = ns.lab.api().call("PUT", &ns.lease_path("free"), &bare);
    assert!(replaced.is_err(), "a client that drops metadata is denied");
}

#[test]
fn the_targets_name_is_text_and_no_pattern() {
    let ns = namespace_with_policy();
    ns.create(lease("lock", "", 15, 0).with(reserved_for("cp.1", 300)));
    for (holder, allowed) in [("cp.1", true), ("cp-1", false), (&identity("cp-1"), false)] {
        assert_eq!(take(&ns, "lock", holder).is_ok(), allowed, "{holder}");
    }
}

#[test]
fn a_reservation_expires_by_the_servers_clock() {
    let ns = namespace_with_policy();
    ns.create(lease("lock", "", 15, 0).with(reserved_for("cp-1", 6)));
    let early = json!({"spec": {"holderIdentity": "cp-2", "renewTime": ago(-HOUR)}});
    let fast_clock = ns.lab.api().call("PATCH", &ns.lease_path("lock"), &early);
    assert!(fast_clock.is_err());
    wait_for("the deadline", || take(&ns, "lock", "cp-2").ok());
}

#[test]
fn the_policy_fails_open() {
    let ns = namespace_with_policy();
    let text = |text: Value| json!({"metadata": {"annotations": {"kubectl-lease/reserved": text}}});
    let unlabelled = json!({"metadata": {"labels": null}});
    for (name, flaw) in [
        ("no-label", unlabelled),
        ("no-annotation", text(Value::Null)),
        ("no-deadline", text("cp-1".into())),
        ("bad-deadline", text("cp-1 until tomorrow".into())),
        ("far-deadline", reserved_for("cp-1", HOUR)),
    ] {
        let reserved = lease(name, "", 15, 0).with(reserved_for("cp-1", 300));
        ns.create(reserved.with(flaw));
        let result = take(&ns, name, "cp-2");
        assert!(result.is_ok(), "{name}: {result:?}");
    }
}
