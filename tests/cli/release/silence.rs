//! Holders that look dead and are not, and fences and waits that are disturbed.

use std::time::Instant;

use crate::prelude::*;

const ELSEWHERE: &str = "csi-controller-6f7b8c9d5f-jjjjj";

fn written_duration(ns: &Namespace) -> i64 {
    ns.lease("lock")["spec"]["leaseDurationSeconds"]
        .as_i64()
        .unwrap()
}

fn renews_every(every: f64) -> Habit {
    Habit {
        every,
        ..Habit::STEADY
    }
}

#[test]
fn the_fence_outlasts_a_leader_whose_requests_hang() {
    let ns = Namespace::fresh();
    let proxy = ns.lab.proxy(|_| Fault::None);
    let campaign = Campaign::with_timings([21, 18, 3]);
    let through_proxy = Campaign {
        kubeconfig: Some(proxy.kubeconfig.clone()),
        ..campaign.clone()
    };
    let leader = ns.elector("lock", &through_proxy);
    leader.started_leading();
    let standby = ns.elector("lock", &campaign);
    let release = ns.spawn("release lock --force --yes --timeout=0");
    ns.wait_for_fence("lock");
    proxy.swallow();
    release.finish().exits(0);
    leader.assert_stopped_before(&standby);
}

#[test]
fn a_leader_that_is_cut_off_and_force_deleted_is_waited_out() {
    let ns = Namespace::fresh();
    let proxy = ns.lab.proxy(|_| Fault::None);
    let options = ns.workload("lock").releases_on_exit().timings([10, 8, 1]);
    let workload = options
        .replicas(1)
        .kubeconfig(&proxy.kubeconfig)
        .ignores_sigterm(30)
        .start(&ns.nodes(1));
    let leader = workload.leader();
    proxy.swallow();
    leader.force_delete();
    ns.run("release lock --yes --timeout=0")
        .exits(0)
        .says("NotFound")
        .says("watching for");
    assert!(!leader.is_leading());
}

#[test]
fn the_fence_covers_a_client_that_rounds_its_deadline_up_to_whole_retries() {
    // The Python client at 11/10/8 acts for 24 s.
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 11, 0));
    let _holder = ns.keep_renewing("lock", renews_every(8.0));
    let _release = ns.spawn("release lock --force --yes");
    ns.wait_for_fence("lock");
    assert!(written_duration(&ns) > 24);
}

#[test]
fn a_lease_with_no_duration_that_is_renewed_needs_a_fence_and_gains_no_duration() {
    let ns = Namespace::fresh();
    let spec =
        json!({"holderIdentity": "elector-1", "acquireTime": ago(HOUR), "renewTime": ago(0)});
    let _holder = ns.create_live(bare_lease("lock", spec));
    assert_eq!(ns.status("lock")["state"], "Held");
    ns.run("release lock --yes --holder=elector-1")
        .exits(3)
        .says("--force");
    ns.run("release lock --yes --force --fence-for=2s --timeout=0")
        .exits(0)
        .says("fenced for");
    let spec = ns.lease("lock")["spec"].take();
    assert_eq!(
        (&spec["holderIdentity"], &spec["leaseDurationSeconds"]),
        (&json!(""), &Value::Null)
    );
}

#[test]
fn a_lock_that_was_only_just_taken_is_watched_for_a_first_renewal() {
    for field in ["renewTime", "acquireTime"] {
        let ns = Namespace::fresh();
        ns.create(bare_lease(
            "lock",
            json!({"holderIdentity": "a", field: ago(0)}),
        ));
        let release = ns.spawn("release lock --yes --holder=a");
        release.expect("watching for");
        ns.patch_spec("lock", json!({field: ago(0)}));
        release.finish().exits(3).says("its holder is alive");
    }
}

#[test]
fn a_slow_clock_with_no_write_time_and_no_pod_is_watched_and_refused() {
    let ns = Namespace::fresh();
    let created = ns.create(lease("lock", ELSEWHERE, 15, HOUR));
    let stripped = created.with(json!({"metadata": {"managedFields": [{}]}}));
    ns.lab
        .api()
        .call("PUT", &ns.lease_path("lock"), &stripped)
        .unwrap();
    ns.run("list")
        .exits(0)
        .prints("Stale")
        .prints("no write time");
    ns.run("describe lock").exits(0).prints("no write time");
    let release = ns.spawn("release lock --yes");
    release.expect("watching for 30s");
    let slow = Habit {
        clock_behind: HOUR,
        ..Habit::STEADY
    };
    let _holder = ns.keep_renewing("lock", slow);
    release
        .finish()
        .exits(3)
        .says("no write time")
        .says("its holder is alive");
    assert_eq!(ns.holder("lock"), ELSEWHERE);
}

#[test]
fn a_renewing_holder_that_is_no_pod_here_is_not_called_gone_nor_given_a_short_fence() {
    for (duration, way_out) in [
        (15, "--force\n"),
        (500, "--force\n"),
        (HOUR, "--fence-for=10800s"),
    ] {
        let ns = Namespace::fresh();
        let _holder = ns.create_live(lease("lock", ELSEWHERE, duration, 0));
        ns.run("release lock --yes")
            .exits(3)
            .says(way_out)
            .lacks("gone")
            .lacks("--fence-for=30s");
    }
}

#[test]
fn a_holder_that_renews_once_through_the_fence_is_fenced_again() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 30, 0));
    let release = ns.spawn("release lock --force --yes --fence-for=8s --timeout=0");
    release.expect("fenced for");
    ns.patch_spec(
        "lock",
        json!({"renewTime": ago(0), "leaseDurationSeconds": 5}),
    );
    release.finish().exits(0).says("fencing again");
    assert_eq!(ns.holder("lock"), "");
}

#[test]
fn a_short_fence_is_warned_of_even_if_the_holder_has_yet_to_wake() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", "a", 60, 100));
    let plan = |length: &str| {
        ns.run(&format!(
            "release lock --force --dry-run --fence-for={length}"
        ))
    };
    plan("90s").exits(0).says("shorter than the safe 3m");
    plan("3m").exits(0).lacks("warning");
}

#[test]
fn a_pause_of_the_plugin_does_not_count_as_watched() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", "a", 6, 60));
    let release = ns.spawn("release lock --yes --timeout=0");
    release.expect("watching for 6s");
    release.signal(Signal::SIGSTOP);
    sleep(7.0);
    let resumed = Instant::now();
    release.signal(Signal::SIGCONT);
    release.finish().exits(0);
    assert!(resumed.elapsed().as_secs() >= 3);
}

#[test]
fn a_terminal_that_is_stopped_does_not_stop_the_fence() {
    const CTRL_S: &str = "\x13";
    const CTRL_Q: &str = "\x11";
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 60, 0));
    let line = format!(
        "-n {} release lock --force --yes --fence-for=6s --timeout=0",
        ns.name
    );
    let mut terminal = Terminal::run(&ns.lab.plugin_command(&line), 40, 200);
    terminal.expect("fenced for");
    terminal.press(CTRL_S);
    wait_for("the clear", || ns.holder("lock").is_empty().then_some(()));
    assert!(!terminal.text().contains("lock released"));
    terminal.press(CTRL_Q);
    terminal.exits(0);
}

#[test]
fn a_fence_that_is_taken_after_its_renewals_stopped_is_no_success() {
    let ns = Namespace::fresh();
    let _holder = ns.create_live(lease("lock", "a", 4, 0));
    let release = ns.spawn("release lock --force --yes --fence-for=60s -o json");
    release.expect("fenced for");
    release.signal(Signal::SIGSTOP);
    sleep(5.0);
    ns.patch_spec("lock", json!({"holderIdentity": "b"}));
    release.signal(Signal::SIGCONT);
    let output = release.finish().exits(1).says("may be two leaders");
    assert_eq!(output.json()["outcome"], "Failed");
}

#[test]
fn a_fence_waits_only_briefly_for_its_first_write_and_the_read_after_it() {
    let ns = Namespace::fresh();
    let _holder = ns.create_live(lease("lock", "a", 6, 0));
    let mut hangs_left = 2;
    let proxy = ns.lab.proxy(move |seen| {
        let is_next = if hangs_left == 2 {
            seen.writes_lease()
        } else {
            seen.reads_leases()
        };
        if hangs_left == 0 || !is_next {
            return Fault::None;
        }
        hangs_left -= 1;
        Fault::LateReply(600.0)
    });
    let line = "release lock --force --yes --fence-for=2s --timeout=0 --request-timeout=10m";
    ns.run(&format!("{line} {}", proxy.flag)).exits(0);
    assert_eq!(ns.holder("lock"), "");
}

#[test]
fn a_lost_reply_to_the_clear_does_not_fence_a_new_leader_with_the_same_identity() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "web-0", 60, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    // Each write is applied at once, and its reply comes after its time limit.
    proxy.set_rule(|seen| {
        if seen.writes_lease() {
            Fault::LateReply(600.0)
        } else {
            Fault::None
        }
    });
    let line = "release lock --force --yes --fence-for=1s --timeout=0 --request-timeout=4s";
    let release = ns.spawn(&format!("{line} {}", proxy.flag));
    wait_for("the clear", || ns.holder("lock").is_empty().then_some(()));
    let spec = json!({"holderIdentity": "web-0", "leaseDurationSeconds": 60, "renewTime": ago(0)});
    let won = ns.patch_spec("lock", spec);
    release.finish().exits(0).prints("released");
    assert_eq!(ns.lease("lock"), won);
}

#[test]
fn a_holder_that_shares_a_slow_clock_with_its_api_server_is_watched() {
    const SLOW: i64 = 7 * 60;
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", ELSEWHERE, 60, SLOW));
    let release = ns.spawn("release lock --yes");
    release.expect("watching for");
    let slow = Habit {
        clock_behind: SLOW,
        ..Habit::STEADY
    };
    let _holder = ns.keep_renewing("lock", slow);
    release.finish().exits(3).says("its holder is alive");
    assert_eq!(ns.holder("lock"), ELSEWHERE);
}

#[test]
fn a_lock_of_a_running_pod_needs_force() {
    let ns = Namespace::fresh();
    ns.create(pod("export-x2x9z", "n"));
    let before = ns.create(bare_lease(
        "mutex",
        json!({"holderIdentity": "export-x2x9z"}),
    ));
    ns.run("release --holder export-x2x9z --yes")
        .exits(0)
        .says("needs --force");
    ns.run("release mutex --holder export-x2x9z --yes")
        .exits(3)
        .says("needs --force");
    assert_eq!(ns.lease("mutex"), before);
    ns.run("release mutex --force --yes").exits(0);
    assert_eq!(ns.holder("mutex"), "");
}

#[test]
fn a_clear_keeps_a_duration_that_the_elector_never_wrote() {
    let ns = Namespace::fresh();
    ns.create(bare_lease("lock", json!({"leaseDurationSeconds": 45})));
    let path = ns.lease_path("lock") + "?fieldManager=elector";
    let taken = json!({"spec": {"holderIdentity": "a", "renewTime": ago(0)}});
    ns.lab.api().call("PATCH", &path, &taken).unwrap();
    ns.run("release lock --force --fence-for=1s --yes --timeout=0")
        .exits(0);
    let spec = ns.lease("lock")["spec"].take();
    assert_eq!(spec["leaseDurationSeconds"], 45);
    assert!(*spec["renewTime"].as_str().unwrap() < *ago(44), "{spec}");
}
