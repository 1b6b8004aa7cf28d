//! `wait`.

use crate::prelude::*;
use lab::proxy::Proxy;

/// Starts `wait`, and returns once it has seen the Lease as it is now.
fn start_waiting(ns: &Namespace, line: &str) -> (Process, Proxy) {
    let proxy = ns.lab.proxy(|_| Fault::None);
    let process = ns.spawn(&format!("wait {line} {}", proxy.flag));
    wait_for("the watch", || {
        (proxy.count(Seen::is_watch) > 0).then_some(())
    });
    (process, proxy)
}

#[test]
fn held_needs_a_renewal_that_this_run_saw() {
    let ns = Namespace::fresh();
    ns.create(lease("just-died", "a", 600, 0));
    let _renewer = ns.create_live(lease("live", &identity("web-0"), 600, 0));
    ns.run("wait live --for=held --holder web-0")
        .exits(0)
        .prints("live is held by web-0");
    ns.run("wait live --for=held --holder web-1 --timeout=3s")
        .exits(4)
        .says("by web-1: it is held by web-0");
    ns.run("wait live just-died --for=held --timeout=5s")
        .exits(4)
        .prints("live is held")
        .says("no renewal was seen");
}

#[test]
fn an_edit_of_the_holders_name_is_no_renewal() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    let (waiting, _proxy) = start_waiting(&ns, "lock --for=held");
    ns.patch_spec("lock", json!({"holderIdentity": "edited"}));
    ns.patch_spec("lock", json!({"holderIdentity": "b", "renewTime": ago(0)}));
    waiting.finish().exits(0).prints("held by b");
}

#[test]
fn held_waits_for_a_lease_that_does_not_exist_yet() {
    let ns = Namespace::fresh();
    let by_glob = ns.spawn("wait 'lo*' --for=held");
    let (by_name, _proxy) = start_waiting(&ns, "lock --for=held");
    ns.run("wait 'other*' --for=held --timeout=2s")
        .exits(4)
        .says("no Lease matches other*");
    let _renewer = ns.create_live(lease("lock", "a", 600, 0));
    by_name.finish().exits(0).prints("held by a");
    by_glob.finish().exits(0).prints("held by a");
}

#[test]
fn a_new_holder_is_neither_a_fence_nor_the_old_one_again() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    let (new_holder, _proxy) = start_waiting(&ns, "lock --for=new-holder");
    let (free, _proxy) = start_waiting(&ns, "lock --for=free");
    for holder in ["kubectl-lease-fence_1", "", "a", "b"] {
        ns.patch_spec(
            "lock",
            json!({"holderIdentity": holder, "renewTime": ago(0)}),
        );
    }
    new_holder.finish().exits(0).prints("held by b");
    free.finish().exits(0).prints("is free");
}

#[test]
fn stale_comes_with_silence_and_a_zero_timeout_checks_once() {
    let ns = Namespace::fresh();
    ns.create(lease("dying", "a", 2, 0));
    ns.create(lease("held", "a", 600, 0));
    ns.run("wait dying --for=stale").exits(0).prints("is stale");
    ns.create(abandoned_lease("dead"));
    ns.run("wait dead --for=stale --timeout=0").exits(0);
    ns.run("wait held --for=stale --timeout=0").exits(4);
    ns.run("wait typo --for=stale").exits(1).says("not found");
    ns.run("wait typo --for=stale --ignore-not-found").exits(0);
}

#[test]
fn losing_a_label_is_no_delete() {
    let ns = Namespace::fresh();
    let labels = |value: Value| json!({"metadata": {"labels": {"app": value}}});
    ns.create(lease("lock", "a", 600, 0).with(labels("web".into())));
    let (waiting, _proxy) = start_waiting(&ns, "-l app=web --for=delete");
    let api = ns.lab.api();
    api.call("PATCH", &ns.lease_path("lock"), &labels(Value::Null))
        .unwrap();
    ns.run("wait lock --for=delete --timeout=1s").exits(4);
    assert!(waiting.exit_status().is_none());
    ns.delete_lease("lock");
    waiting.finish().exits(0).prints("lock does not exist");
    ns.run("wait lock --for=delete").exits(0);
}

#[test]
fn silence_behind_a_lost_connection_is_not_stale() {
    let ns = Namespace::fresh();
    let _renewer = ns.create_live(lease("lock", "a", 4, 0));
    let (waiting, proxy) = start_waiting(&ns, "lock --for=stale --timeout=16s");
    proxy.swallow();
    waiting.finish().exits(4).says("Unknown");
}

#[test]
fn a_wait_that_cannot_succeed_is_a_usage_error() {
    let ns = Namespace::fresh();
    for (line, cause) in [
        ("--for=held", "say which Leases"),
        ("lock", "--for"),
        ("lock --for=ready", "new-holder"),
        ("lock --for=free --holder a", "no holder"),
        ("lock --for=held --timeout=0", "above 0"),
    ] {
        ns.run(&format!("wait {line}")).exits(2).says(cause);
    }
}
