//! `release` of a selection.

use std::collections::BTreeMap;

use crate::prelude::*;

pub fn outcomes(output: &Output) -> Value {
    let pairs = output.json_lines().into_iter().map(|line| {
        (
            line["name"].as_str().unwrap().to_owned(),
            line["outcome"].clone(),
        )
    });
    json!(pairs.collect::<BTreeMap<_, _>>())
}

#[test]
fn a_hook_frees_what_a_chart_left_and_succeeds_when_there_is_nothing() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("stale"));
    ns.create(lease("lapsing", "gone-6f7b8c9d5f-kkkkk", 4, 0));
    ns.create(lease("far-off", "gone-6f7b8c9d5f-kkkkk", HOUR, 0));
    ns.create(pod("stays-0", "n"));
    let stays = ns.create(lease("stays", "stays-0", 15, 600));
    let hook = "release --holder-status=NotFound --yes --timeout=0 -o json";
    assert_eq!(
        outcomes(&ns.run(hook).exits(0)),
        json!({"stale": "Released", "lapsing": "Released", "far-off": "Skipped"})
    );
    assert_eq!(ns.lease("stays"), stays);
    assert_eq!(
        Namespace::fresh()
            .run(hook)
            .exits(0)
            .says("No matching Leases")
            .stdout,
        ""
    );
}

#[test]
fn forty_fences_move_off_one_node_side_by_side() {
    let ns = Namespace::fresh();
    let name = |n: usize| format!("cilium-l2announce-shop-{n}");
    ns.lab
        .api()
        .create_all(&ns.name, (0..40).map(|n| lease(&name(n), "node-1", 500, 0)));
    let others = [
        ns.create(lease(&name(40), "node-10", 500, 0)),
        ns.create(lease("unrelated", "node-1", 500, 0)),
    ];
    let release = ns.spawn(
        "release 'cilium-l2announce-*' --holder node-1 --force --fence-for=12s --yes --timeout=0 -o json",
    );
    wait_for("forty fences at once", || {
        (ns.run("list --state=Fenced -o name").rows().len() == 40).then_some(())
    });
    let output = release
        .finish()
        .exits(0)
        .says("two leaders would both announce");
    assert_eq!(
        output
            .json_lines()
            .iter()
            .filter(|line| line["outcome"] == "Released")
            .count(),
        40
    );
    assert_eq!([ns.lease(&name(40)), ns.lease("unrelated")], others);
}

#[test]
fn a_failover_in_ci_fails_unless_a_new_leader_appears() {
    let ns = Namespace::fresh();
    let label = json!({"metadata": {"labels": {"app": "web"}}});
    let _old = ns.create_live(lease("lock", "web-0", 6, 0).with(label));
    let line = "release -l app=web --force --yes --require-successor -o json";
    assert_eq!(
        ns.run(&format!("{line} --timeout=2s")).exits(4).json()["successor"],
        "None"
    );
    ns.patch_spec(
        "lock",
        json!({"holderIdentity": "web-0", "leaseDurationSeconds": 6, "renewTime": ago(0)}),
    );
    let _standby = ns.elector("lock", &Campaign::brisk());
    assert_eq!(ns.run(line).exits(0).json()["successor"], "New");
    ns.run("release -l app=typo --force --yes --require-successor")
        .exits(4);
}

#[test]
fn one_failure_does_not_stop_the_rest_and_the_worst_decides_the_exit() {
    let ns = Namespace::fresh();
    for lease in [
        abandoned_lease("a"),
        abandoned_lease("b"),
        lease("held", "x", 500, 0),
        lease("free", "", 1, 0),
    ] {
        ns.create_aged(lease);
    }
    let output = ns
        .run("release missing held a free --yes --timeout=0 -o json")
        .exits(1);
    assert_eq!(
        outcomes(&output),
        json!({"missing": "NotFound", "held": "Refused", "a": "Released", "free": "AlreadyFree"})
    );
    ns.run("release held b --yes --timeout=0").exits(3);
    assert_eq!(
        outcomes(&ns.run("release 'h*' --yes -o json").exits(0)),
        json!({"held": "Skipped"})
    );
    assert_eq!(
        outcomes(
            &ns.run("release held --stale --force --yes -o json")
                .exits(0)
        ),
        json!({"held": "Skipped"})
    );
}

#[test]
fn a_stale_selection_never_fences_a_holder_that_wakes_up() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "somebody", 60, 100));
    let release = ns.spawn("release --stale --force --yes -o json");
    release.expect("watching for");
    let renewed = ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    assert_eq!(
        (outcomes(&release.finish().exits(0)), ns.lease("lock")),
        (json!({"lock": "Skipped"}), renewed)
    );
}

#[test]
fn a_selection_by_holder_status_fails_when_holders_cannot_be_seen() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let user = ns.user_with(
        "blind",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list"]}]),
    );
    ns.run(&format!("release --holder-status=NotFound --yes {user}"))
        .exits(1)
        .says("could not be looked up");
}

#[test]
fn many_safety_waits_share_one_watch_and_fall_back_to_reads_without_it() {
    for (watch_fault, most_reads) in [(Fault::None, 60), (Fault::Reply(403, &[], ""), usize::MAX)] {
        let ns = Namespace::fresh();
        let leases = (0..60).map(|n| lease(&format!("lock-{n}"), "a", 3, HOUR));
        ns.lab.api().create_all(&ns.name, leases);
        let proxy = ns.lab.faulty_proxy(watch_fault, usize::MAX, Seen::is_watch);
        let release = ns.spawn(&format!(
            "release --stale --yes --timeout=1s -o json {}",
            proxy.flag
        ));
        release.expect("watching for");
        ns.patch_spec("lock-7", json!({"renewTime": ago(0)}));
        let outcomes = outcomes(&release.finish().exits(0));
        let released = outcomes
            .as_object()
            .unwrap()
            .values()
            .filter(|outcome| *outcome == "Released");
        assert_eq!(
            (released.count(), &outcomes["lock-7"]),
            (59, &json!("Skipped"))
        );
        // The server ends a watch after 8 s, so on a busy machine the one watch is opened again.
        assert!((1..=3).contains(&proxy.count(Seen::is_watch)));
        assert!(proxy.count(|seen| seen.method == "GET") < most_reads);
    }
}

#[test]
fn two_hundred_releases_get_through_a_priority_level_that_rejects() {
    let ns = Namespace::fresh();
    let leases =
        (0..200).map(|n| bare_lease(&format!("lock-{n}"), json!({"holderIdentity": "job"})));
    ns.lab.api().create_all(&ns.name, leases);
    let user = ns.user_with(
        "busy",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
    );
    let is_old = lab::programs::version().as_str() < "1.29";
    let api = format!(
        "flowcontrol.apiserver.k8s.io/{}",
        if is_old { "v1beta2" } else { "v1" }
    );
    let shares = if is_old {
        "assuredConcurrencyShares"
    } else {
        "nominalConcurrencyShares"
    };
    let limited =
        json!({shares: 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let level = object(&api, "PriorityLevelConfiguration", &ns.name)
        .with(json!({"spec": {"type": "Limited", "limited": limited}}));
    let everything = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true});
    let subject = json!({"kind": "User", "user": {"name": user.trim_start_matches("--as=")}});
    let schema = object(&api, "FlowSchema", &ns.name).with(json!({"spec": {
        "priorityLevelConfiguration": {"name": ns.name}, "matchingPrecedence": 2,
        "rules": [{"subjects": [subject], "resourceRules": [everything]}],
    }}));
    ns.lab.api().create("", &level);
    ns.lab.api().create("", &schema);
    wait_for("the priority level", || {
        let output = ns.run(&format!(
            "release 'lock-*' --force --dry-run=server -v=6 {user}"
        ));
        output.stderr.contains("429 Too Many").then_some(())
    });
    let output = ns
        .run(&format!("release 'lock-*' --force --yes {user}"))
        .exits(0);
    assert_eq!(output.lacks("no Event").rows().len(), 200);
}
