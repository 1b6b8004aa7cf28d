//! `release --force` against real kube-schedulers: the old leader stops before the new one starts.

use crate::prelude::*;

fn hands_over_cleanly(campaign: &Campaign) {
    let ns = Namespace::fresh();
    let (leader, standby) = ns.leader_and_standby("lock", campaign);
    let old = ns.holder("lock");
    let result = ns
        .run("release lock --force --yes --timeout=40s -o json")
        .exits(0)
        .lacks("warning")
        .json();
    leader.assert_stopped_before(&standby);
    assert_eq!(
        (&result["previousHolderIdentity"], &result["holderIdentity"]),
        (&json!(old), &json!(ns.holder("lock")))
    );
}

#[test]
fn a_live_leader_stops_before_its_standby_starts() {
    hands_over_cleanly(&Campaign::brisk());
}

#[test]
fn also_when_the_leader_acts_for_longer_than_its_duration() {
    hands_over_cleanly(&Campaign::with_timings([11, 10, 8]));
}

#[test]
fn also_with_a_client_that_ignores_the_written_duration() {
    hands_over_cleanly(&Campaign::brisk().old_client());
}

#[test]
fn also_when_the_plugin_is_killed_in_mid_fence() {
    // The promise for an abandoned fence holds from client-go 0.27 on, and its scheduler needs a server as new.
    let lab = Lab::start_with(lab::programs::CURRENT, &[]);
    let ns = lab.namespace("apps");
    let campaign = Campaign {
        version: lab::programs::CURRENT.into(),
        ..Campaign::with_timings([9, 8, 4])
    };
    let (leader, standby) = ns.leader_and_standby("lock", &campaign);
    let mut release = ns.spawn("release lock --force --yes");
    ns.wait_for_fence("lock");
    release.kill();
    ns.run("release lock --force --yes")
        .exits(3)
        .says("the fence expires in");
    leader.assert_stopped_before(&standby);
}

#[test]
fn a_leader_that_shuts_down_during_the_fence_ends_it_early() {
    let ns = Namespace::fresh();
    let leader = ns.elector("lock", &Campaign::with_timings([60, 50, 20]));
    leader.started_leading();
    let release = ns.spawn("release lock --force --yes --fence-for=80s --timeout=0");
    release.expect("fenced for");
    leader.process.signal(Signal::SIGTERM);
    leader.process.finish();
    // Only some versions of client-go empty a Lease that they have not seen taken.
    if !ns.holder("lock").is_empty() {
        ns.patch_spec("lock", json!({"holderIdentity": ""}));
    }
    release
        .finish()
        .exits(0)
        .prints("released")
        .says("emptied or taken early");
}

#[test]
fn the_fence_is_renewed_and_says_how_long_it_lasts() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 3, 0));
    let _live = ns.keep_renewing("lock", Habit::STEADY);
    let release = ns.spawn("release lock --force --yes --fence-for=60s");
    ns.wait_for_fence("lock");
    let first = ns.lease("lock")["spec"].take();
    let written = |spec: &Value| spec["leaseDurationSeconds"].as_i64().unwrap();
    assert!((50..=60).contains(&written(&first)), "{first}");
    wait_for("a renewal with less time left", || {
        let spec = ns.lease("lock")["spec"].take();
        (spec["renewTime"] != first["renewTime"] && written(&spec) < written(&first)).then_some(())
    });
    release.signal(Signal::SIGTERM);
    release.finish().exits(130).says("expires by itself");
}

#[test]
fn a_writer_that_ignores_holders_gets_its_lease_back() {
    let ns = Namespace::fresh();
    let before = ns.create(lease("lock", "stubborn", 30, 0));
    let _writer = ns.keep_renewing(
        "lock",
        Habit {
            ignores_holder: true,
            every: 1.5,
            ..Habit::STEADY
        },
    );
    ns.run("release lock --force --yes")
        .exits(1)
        .says("whoever the holder is")
        .says("put back");
    let unrenewed = |lease: Value| {
        (
            lease["spec"].clone().with(json!({"renewTime": null})),
            lease["metadata"]["annotations"].clone(),
        )
    };
    assert_eq!(unrenewed(ns.lease("lock")), unrenewed(before));
}

#[test]
fn a_holder_that_keeps_coming_back_is_given_up_on() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 60, 0));
    let release = ns.spawn("release lock --force --yes --fence-for=70s");
    for round in 1..=4 {
        wait_for("the fence", || {
            (release.stderr().matches("fenced for").count() == round).then_some(())
        });
        ns.patch_spec("lock", json!({"holderIdentity": "a"}));
    }
    release.finish().exits(1).says("overwrote the fence");
    assert_eq!(ns.holder("lock"), "a");
}

#[test]
fn a_lease_deleted_during_the_fence_is_not_brought_back() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 60, 0));
    let release = ns.spawn("release lock --force --yes --fence-for=70s");
    release.expect("fenced for");
    ns.delete_lease("lock");
    release.finish().exits(1).says("deleted during the fence");
    assert!(ns.find_lease("lock").is_none());
}

#[test]
fn a_lost_server_leaves_the_fence_and_says_when_it_expires() {
    let ns = Namespace::fresh();
    let _live = ns.create_live(lease("lock", "a", 4, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let release = ns.spawn(&format!(
        "release lock --force --yes --fence-for=6s {}",
        proxy.flag
    ));
    release.expect("fenced for");
    proxy.set_rule(|_| Fault::LoseRequest);
    release.finish().exits(1).says("expires by itself");
    assert!(ns.holder("lock").starts_with("kubectl-lease-fence_"));
    ns.run("release lock --yes --timeout=0").exits(0);
    ns.run("describe lock").prints("From:             a");
}

#[test]
fn coordinated_election_is_described_and_hands_over_cleanly() {
    const GATE: &str = "--feature-gates=CoordinatedLeaderElection=true";
    let version = lab::programs::CURRENT;
    let lab = Lab::start_with(
        version,
        &[GATE, "--runtime-config=coordination.k8s.io/v1beta1=true"],
    );
    let ns = lab.namespace("kube-system");
    let campaign = Campaign {
        version: version.into(),
        flags: &[GATE],
        ..Campaign::brisk()
    };
    let (leader, standby) = ns.leader_and_standby("kube-scheduler", &campaign);
    let holder = ns.holder("kube-scheduler");
    let output = ns
        .run("describe kube-scheduler")
        .exits(0)
        .prints("OldestEmulationVersion")
        .prints("Preferred holder");
    assert!(
        output
            .rows()
            .iter()
            .any(|row| row.starts_with(&format!("{holder} {version}"))),
        "{output}"
    );
    ns.run("release kube-scheduler --force --yes --timeout=0")
        .exits(0);
    leader.assert_stopped_before(&standby);
}

#[test]
fn a_forced_delete_is_checked_before_the_fence_and_reported_as_it_went() {
    let ns = Namespace::fresh();
    let before = ns.create(lease("lock", "a", 100, 0));
    let user = ns.user_with(
        "patch",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "patch"]}]),
    );
    for flag in ["--dry-run=server", "--yes"] {
        ns.run(&format!("release lock --force --delete {flag} {user}"))
            .exits(1)
            .says("cannot delete resource");
    }
    assert_eq!(ns.lease("lock"), before);
    let release = ns.spawn("release lock --force --delete --yes --timeout=0 -o json");
    release.expect("fenced for");
    ns.patch_spec("lock", json!({"holderIdentity": "b"}));
    assert_eq!(
        release.finish().exits(0).says("not deleted").json()["outcome"],
        "Released"
    );
    ns.run("release lock --force --delete --yes --timeout=0 --fence-for=1s")
        .exits(0)
        .prints("lock deleted");
    assert!(ns.find_lease("lock").is_none());
    ns.create(
        lease("kept", "a", 100, 0).with(json!({"metadata": {"finalizers": ["example.com/keep"]}})),
    );
    ns.run("release kept --force --delete --yes --timeout=0 --fence-for=1s")
        .exits(0)
        .prints("once its finalizers");
}

#[test]
fn a_lease_that_gains_a_label_during_the_fence_is_cleared_and_not_deleted() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 100, 0));
    let release = ns.spawn("release lock --force --delete --yes --fence-for=6s --timeout=0");
    release.expect("fenced for");
    let label = json!({"metadata": {"labels": {"new": "label"}}});
    ns.lab
        .api()
        .call("PATCH", &ns.lease_path("lock"), &label)
        .unwrap();
    release
        .finish()
        .exits(3)
        .prints("not deleted")
        .says("the backup lacks");
    assert_eq!(ns.lease("lock")["metadata"]["labels"]["new"], "label");
    assert_eq!(ns.holder("lock"), "");
}
