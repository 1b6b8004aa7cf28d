//! `--fail-on`, `--ignore` and the annotation `kubectl-lease/ignore`.

use crate::prelude::*;

fn dead(name: &str) -> Value {
    lease(name, "elsewhere", 15, 2 * HOUR)
}

#[test]
fn fail_on_error_passes_a_warning_but_still_prints_it() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "cart-0", 15, 2 * HOUR));
    ns.run("doctor --ignore=api-slow --observe=0")
        .exits(4)
        .prints("1 warning in 1 Lease.");
    ns.run("doctor --ignore=api-slow --observe=0 --fail-on=error")
        .exits(0)
        .prints("warning dead-holder");
    ns.create(pod("cart-0", "n"));
    ns.run("doctor --ignore=api-slow --observe=0 --fail-on=error")
        .exits(4);
    ns.run("doctor --fail-on=info").exits(2);
}

#[test]
fn an_ignored_check_or_lease_fails_neither_doctor_nor_stale() {
    let ns = Namespace::fresh();
    ns.create(dead("lock"));
    for (pattern, exit) in [
        ("dead-holder", 0),
        ("*-holder", 0),
        ("test-*/lo?k", 0),
        ("flapping", 4),
        ("other/lock", 4),
    ] {
        ns.run(&format!(
            "doctor --observe=0 --ignore=api-slow --ignore '{pattern}'"
        ))
        .exits(exit);
        ns.run(&format!("stale --exit-code --ignore '{pattern}'"))
            .exits(exit)
            .prints("lock");
    }
    ns.run("doctor --observe=0 --ignore=dead-holder")
        .prints("1 problem ignored. No other problem found");
    ns.run("doctor --ignore=lock")
        .exits(2)
        .says("NAMESPACE/NAME")
        .says("dead-holder");
    ns.run("stale --ignore=dead-holder")
        .exits(2)
        .says("needs --exit-code");
}

#[test]
fn the_annotation_hides_one_lease_from_alerts_but_not_from_describe() {
    let ns = Namespace::fresh();
    ns.create(
        dead("known").with(json!({"metadata": {"annotations": {"kubectl-lease/ignore": "true"}}})),
    );
    ns.run("doctor --observe=0 --ignore=api-slow")
        .exits(0)
        .lacks("dead-holder");
    ns.run("stale --exit-code")
        .exits(0)
        .prints("known")
        .says("is ignored");
    ns.run("describe known").prints("warning dead-holder");

    ns.create(dead("new"));
    ns.run("doctor --ignore=api-slow --observe=0")
        .exits(4)
        .prints("/new")
        .lacks("/known");
    ns.run("stale --exit-code").exits(4);
}
