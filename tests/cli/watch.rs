//! `watch` on a working API server, and through connections that fail.

use crate::prelude::*;

/// The events so far, as `Event name`, without those that depend on how busy the machine is.
pub fn events(watch: &Process) -> Vec<String> {
    let stdout = watch.stdout();
    let lines = stdout
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let shown = lines.map(|line| {
        format!(
            "{} {}",
            line["event"].as_str().unwrap(),
            line["name"].as_str().unwrap_or("")
        )
    });
    shown
        .map(|event| event.trim().to_owned())
        .filter(|event| !event.starts_with("Delayed"))
        .collect()
}

#[test]
fn it_reports_a_leases_whole_life() {
    let ns = Namespace::fresh();
    ns.create(lease("old", "", 15, 0));
    let (watch, text) = (ns.spawn("watch -o json"), ns.spawn("list -w"));
    watch.expect("Listed");
    text.expect("Listed");
    ns.create(lease("lock", "a", 2, 0));
    watch.expect(r#""event":"Stale""#);
    ns.patch_spec(
        "lock",
        json!({"renewTime": ago(0), "leaseDurationSeconds": 600}),
    );
    ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    for holder in ["kubectl-lease-fence_1", "", "b"] {
        ns.patch_spec(
            "lock",
            json!({"holderIdentity": holder, "renewTime": ago(0)}),
        );
    }
    ns.delete_lease("lock");
    watch.expect("Deleted");
    let life = [
        "Created", "Stale", "Resumed", "Fenced", "Released", "Acquired", "Deleted",
    ]
    .map(|event| format!("{event} lock"));
    assert_eq!(events(&watch)[1..], life);
    watch.signal(Signal::SIGINT);
    let lines = watch.finish().exits(130).json_lines();
    let acquired = lines
        .iter()
        .find(|line| line["event"] == "Acquired")
        .unwrap()
        .clone();
    let expected = json!({"event": "Acquired", "namespace": ns.name, "name": "lock", "state": "Held",
        "holderIdentity": "b", "previousHolderIdentity": "a", "secondsSinceRenewal": 0});
    assert_eq!(
        acquired.with(json!({"time": null, "message": null})),
        expected
    );
    text.expect(&format!(
        "Acquired      {}/lock  Held    by b from a, after ",
        ns.name
    ));
}

#[test]
fn it_reports_a_late_renewal_and_on_request_every_one() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    ns.create(lease("other", "a", 600, 0));
    let watch = ns.spawn("watch lock --renewals");
    watch.expect("Listed");
    for pause in [0.1, 0.1, 0.1, 0.1, 4.0] {
        sleep(pause);
        ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    }
    watch.expect("Delayed");
    assert!(
        watch.stdout().contains("Renewed") && !watch.stdout().contains("other"),
        "{}",
        watch.stdout()
    );
}

#[test]
fn a_selection_shows_what_enters_and_leaves_it() {
    let ns = Namespace::fresh();
    ns.create(abandoned_lease("dead"));
    ns.create(lease("held", "a", 600, 0));
    let watch = ns.spawn("watch --state=Stale --holder-status=NotFound -o json");
    watch.expect("Listed");
    for name in ["held", "dead"] {
        ns.patch_spec(name, json!({"holderIdentity": "b", "renewTime": ago(0)}));
    }
    watch.expect("Acquired");
    assert_eq!(events(&watch), ["Listed dead", "Acquired dead"]);
}

#[test]
fn a_swallowed_connection_is_noticed_and_gives_no_false_stale() {
    let ns = Namespace::fresh();
    let _live = ns.create_live(lease("due", "a", 5, 0));
    ns.create(lease("quiet", "a", HOUR, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let watches =
        ["due", "quiet"].map(|name| ns.spawn(&format!("watch {name} -o json {}", proxy.flag)));
    watches.iter().for_each(|watch| watch.expect("Listed"));
    proxy.swallow();
    watches
        .iter()
        .for_each(|watch| watch.expect("Disconnected"));
    ns.patch_spec("quiet", json!({"holderIdentity": "b"}));
    proxy.recover();
    watches[0].expect("Reconnected");
    watches[1].expect("Acquired");
    assert_eq!(
        events(&watches[0]),
        ["Listed due", "Disconnected", "Reconnected"]
    );
    assert_eq!(
        events(&watches[1]),
        [
            "Listed quiet",
            "Disconnected",
            "Reconnected",
            "Acquired quiet"
        ]
    );
}

#[test]
fn a_watch_that_dies_while_reads_work_gives_no_false_stale() {
    let ns = Namespace::fresh();
    let _live = ns.create_live(lease("lock", "a", 5, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let watch = ns.spawn(&format!("watch -o json {}", proxy.flag));
    watch.expect("Listed");
    proxy.swallow();
    proxy.recover();
    watch.expect("Reconnected");
    assert_eq!(
        events(&watch),
        ["Listed lock", "Disconnected", "Reconnected"]
    );
}

#[test]
fn after_a_410_it_lists_again_and_backs_off_while_that_fails() {
    const GONE: &str = "{\"type\":\"ERROR\",\"object\":{\"kind\":\"Status\",\"code\":410,\"message\":\"too old resource version\"}}\n";
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", HOUR, 0));
    let mut lists = 0;
    let proxy = ns.lab.proxy(move |seen| {
        lists += usize::from(seen.reads_leases());
        match (lists, seen.is_watch()) {
            (1, true) => Fault::Reply(200, &[], GONE),
            (1, false) => Fault::None,
            _ => Fault::Reply(503, &[], ""),
        }
    });
    let start = std::time::Instant::now();
    let watch = ns.spawn(&format!("watch -o json {}", proxy.flag));
    watch.expect("too old resource version");
    ns.delete_lease("lock");
    wait_for("three more lists", || {
        (proxy.count(Seen::reads_leases) > 3).then_some(())
    });
    // The pauses before them are at least three quarters of 250, 500 and 1000 ms.
    assert!(start.elapsed().as_millis() > 1300, "no backoff");
    proxy.set_rule(|_| Fault::None);
    watch.expect("Deleted");
    assert_eq!(
        events(&watch),
        ["Listed lock", "Disconnected", "Reconnected", "Deleted lock"]
    );
}

#[test]
fn a_user_who_may_list_but_not_watch_gets_an_error() {
    let ns = Namespace::fresh();
    let user = ns.user_with(
        "list",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list"]}]),
    );
    ns.run(&format!("watch {user}"))
        .exits(1)
        .says("cannot watch resource");
}

#[test]
fn a_read_that_sat_out_a_stall_does_not_confirm_a_lapse() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 4, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    let watch = ns.spawn(&format!("watch --renewals -o json {}", proxy.flag));
    watch.expect("Listed");
    proxy.set_rule(|seen| {
        if seen.reads_leases() {
            Fault::SlowRequest(1.5)
        } else {
            Fault::None
        }
    });
    wait_for("the confirming read", || {
        (proxy.count(Seen::reads_leases) > 1).then_some(())
    });
    sleep(2.0);
    ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    watch.expect("Stale");
    assert_eq!(
        events(&watch),
        ["Listed lock", "Renewed lock", "Stale lock"]
    );
}

#[test]
fn a_pause_of_the_plugin_is_no_delay_of_the_holder() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    let watch = ns.spawn("watch --renewals");
    watch.expect("Listed");
    let renew = |times| {
        for _ in 0..times {
            ns.patch_spec("lock", json!({"renewTime": ago(0)}));
            sleep(0.3);
        }
    };
    renew(5);
    watch.signal(Signal::SIGSTOP);
    renew(15);
    watch.signal(Signal::SIGCONT);
    renew(5);
    ns.delete_lease("lock");
    watch.expect("Deleted");
    let printed = watch.stdout();
    assert_eq!(printed.matches("Renewed").count(), 25, "{printed}");
    assert!(!printed.contains("Disconnected"), "{printed}");
}

#[test]
fn it_ends_at_its_timeout_and_when_its_reader_does() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", HOUR, 0));
    ns.run("watch --timeout=1s").exits(0).prints("Listed");
    ns.run("watch --timeout=1s --watch-only")
        .exits(0)
        .lacks("Listed");
    let silent = ns.lab.proxy(|_| Fault::None);
    silent.swallow();
    ns.run(&format!(
        "watch --timeout=1s --request-timeout=1h --server {}",
        silent.tls_url
    ))
    .exits(1)
    .says("did not answer before --timeout");
    let pipeline = format!(
        "-c 'kubectl-lease watch -n {} -o json | grep -m1 Listed'",
        ns.name
    );
    let mut shell = ns.lab.command("/bin/sh", &pipeline);
    ns.lab
        .workspace
        .spawn(&mut shell)
        .finish()
        .exits(0)
        .prints("Listed");
}
