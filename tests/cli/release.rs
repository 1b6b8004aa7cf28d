//! `release` of one named Lease, for each row of its table.

mod exits;
mod gateway_clock;
mod silence;

use crate::prelude::*;

#[test]
fn a_narrow_terminal_breaks_no_word_of_a_plan_or_of_the_help() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    for line in [&format!("release lock -n {} --dry-run", ns.name), "-h"] {
        let piped = ns.lab.run(line).exits(0);
        let mut terminal = Terminal::run(&ns.lab.plugin_command(line), 200, 66);
        terminal.exits(0);
        let rows: Vec<String> = terminal.screen().rows(0, 66).collect();
        let shown: Vec<&str> = rows.iter().flat_map(|row| row.split(' ')).collect();
        let text = piped.stdout + &piped.stderr;
        let mut words = text
            .split_whitespace()
            .filter(|word| word.chars().all(char::is_alphabetic));
        assert_eq!(words.find(|word| !shown.contains(word)), None, "{rows:#?}");
    }
}

#[test]
fn a_candidate_behind_a_dead_holders_hour_leads_once_it_is_released() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock").with(json!({"spec": {"leaseDurationSeconds": HOUR}})));
    let campaign = Campaign {
        flags: &["-v=4"],
        ..Campaign::with_timings([3600, 6, 1])
    };
    let candidate = ns.elector("lock", &campaign);
    candidate.process.expect("has not yet expired");
    assert!(!candidate.has_led());
    let output = ns
        .run("release lock --yes --require-successor -o json")
        .exits(0)
        .lacks("watching");
    candidate.started_leading();
    let expected = json!({"namespace": ns.name, "name": "lock", "outcome": "Released", "successor": "New", "previousLeader": "Unknown",
        "previousHolderIdentity": identity("webhook-7d9f8b6c5d-x2x9z"), "holderIdentity": ns.holder("lock")});
    assert_eq!(output.json().with(json!({"message": null})), expected);
}

#[test]
fn it_clears_as_client_go_does_and_leaves_a_record() {
    let ns = Namespace::fresh();
    let before = ns.create_aged(
        abandoned_lease("lock").with(json!({"metadata": {"annotations": {"keep": "me"}}})),
    );
    let output = ns
        .run("release lock --yes --reason 'a \"quoted\" reason' --timeout=2s")
        .exits(0);
    output
        .says("Context:  lab")
        .says(&ns.lab.url())
        .prints("nobody took it")
        .says("no candidate seems to be running");
    let after = ns.lease("lock");
    let now = &after["spec"]["renewTime"];
    assert!(now.as_str().unwrap() > &*ago(60));
    assert_eq!(
        after["spec"],
        json!({"holderIdentity": "", "leaseDurationSeconds": 1, "leaseTransitions": 3, "acquireTime": now, "renewTime": now})
    );
    assert_eq!(after["metadata"]["annotations"]["keep"], "me");
    let record: Value = serde_json::from_str(
        after["metadata"]["annotations"]["kubectl-lease/released"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        (&record["previous"], &record["reason"]),
        (&before["spec"], &json!("a \"quoted\" reason"))
    );
    // Before 1.28 the server cannot say who the user is.
    assert_eq!(
        record["user"],
        if lab::programs::version().as_str() < "1.28" {
            "lab"
        } else {
            "admin"
        }
    );
    ns.run("describe lock")
        .prints("Last release")
        .prints("released this Lease from webhook");
    ns.run("release lock").exits(0).prints("already free");
    ns.run("release lock --require-successor").exits(4);
}

#[test]
fn a_stale_lease_is_watched_for_a_duration_unless_it_is_long_dead() {
    let ns = Namespace::fresh();
    let before_its_write = std::time::Instant::now();
    ns.create(lease("recent", "somebody", 2, HOUR));
    ns.run("release recent --yes --timeout=0")
        .exits(0)
        .says("watching for")
        .prints("released");
    // Two durations of silence, less the second that the server's write time rounds away.
    assert!(before_its_write.elapsed().as_secs() >= 3);
    ns.create_aged(lease("old", "somebody", HOUR, DAY));
    ns.run("release old --yes --timeout=0")
        .exits(0)
        .lacks("watching")
        .prints("released");
}

#[test]
fn a_holder_that_renews_during_the_safety_wait_keeps_its_lease_unless_forced() {
    for (flag, code, holder) in [("", 3, "somebody"), ("--force --fence-for=1s", 0, "")] {
        let ns = Namespace::fresh();
        ns.create(lease("lock", "somebody", 60, 100));
        let release = ns.spawn(&format!("release lock --yes --timeout=0 {flag}"));
        release.expect("watching for");
        ns.patch_spec("lock", json!({"renewTime": ago(0)}));
        release.finish().exits(code).says(if code == 0 {
            "fenced for"
        } else {
            "its holder is alive"
        });
        assert_eq!(ns.holder("lock"), holder);
    }
}

#[test]
fn an_expired_fence_whose_run_comes_back_is_not_fenced_over() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "kubectl-lease-fence_1", 60, 100));
    let release = ns.spawn("release lock --yes --force");
    release.expect("watching for");
    let renewed = ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    release.finish().exits(3);
    assert_eq!(ns.lease("lock"), renewed);
}

#[test]
fn a_held_lease_whose_pod_is_gone_is_released_once_it_has_been_silent_for_two_durations() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "gone-6f7b8c9d5f-jjjjj", 5, 0));
    ns.run("release lock --yes --timeout=0")
        .exits(0)
        .says("watching for");
    assert_eq!(ns.holder("lock"), "");
    let _live = ns.create_live(lease("alive", "gone-6f7b8c9d5f-jjjjj", 20, 0));
    ns.run("release alive --yes").exits(3).says("--force");
}

#[test]
fn what_must_not_be_released_is_refused_with_the_way_out() {
    let ns = Namespace::fresh();
    let heartbeat = json!({"metadata": {"labels": {"k8s-app": "konnectivity-server"}}});
    for (lease, flags, way_out) in [
        (lease("held", "a", 500, 0), "--yes", "--force"),
        (
            lease("long", "a", HOUR, 0),
            "--yes --force",
            "--fence-for=10800s",
        ),
        (
            lease("gone", "gone-6f7b8c9d5f-jjjjj", HOUR, 600),
            "--yes --dry-run",
            "--fence-for=10800s --dry-run",
        ),
        (
            lease("fenced", "kubectl-lease-fence_1", 500, 0),
            "--yes --force",
            "expires in",
        ),
        (
            abandoned_lease("guarded"),
            "--yes --holder=another",
            "not by another",
        ),
        (abandoned_lease("unconfirmed"), "", "--yes"),
        (
            abandoned_lease("beat").with(heartbeat),
            "--yes --force --no-fence",
            "heartbeat",
        ),
        (
            abandoned_lease("db").with(owned_by("postgresql.cnpg.io/v1", "Cluster", "db", UUID)),
            "--yes --force --delete",
            "cnpg promote",
        ),
        (
            terraform_lock("lock-tfstate-a", "4f1c", HOUR),
            "--yes",
            "--holder=4f1c --yes",
        ),
        (
            bare_lease("psmdb-a-backup-lock", json!({"holderIdentity": "b"})),
            "--yes --force",
            "--delete",
        ),
    ] {
        let before = ns.create(lease);
        let name = before["metadata"]["name"].as_str().unwrap();
        let output = ns
            .run(&format!("release {name} {flags} -o json"))
            .exits(3)
            .says(way_out);
        assert_eq!(
            (&output.json()["outcome"], &ns.lease(name)),
            (&json!("Refused"), &before)
        );
    }
    ns.run("release fenced --yes --force --no-fence --timeout=0")
        .exits(0)
        .says("two leaders");
    assert_eq!(
        ns.run("release nothing --yes -o json").exits(1).json()["outcome"],
        "NotFound"
    );
    ns.run("release nothing --yes --ignore-not-found").exits(0);
}

#[test]
fn a_lock_is_freed_as_its_owner_would() {
    let ns = Namespace::fresh();
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", HOUR));
    ns.run("release lock-tfstate-prod --yes --holder 4f1c")
        .exits(0)
        .says("corrupt the state")
        .lacks("nobody took it");
    let after = ns.lease("lock-tfstate-prod");
    let annotations = after["metadata"]["annotations"].as_object().unwrap();
    assert_eq!((&after["spec"], annotations.len()), (&json!({}), 1));
    assert!(
        annotations["kubectl-lease/released"]
            .as_str()
            .unwrap()
            .contains("ci@runner-7")
    );
    ns.create(bare_lease(
        "mutex",
        json!({"holderIdentity": "job", "leaseTransitions": 2}),
    ));
    ns.run("release mutex --yes --force").exits(0);
    assert_eq!(ns.lease("mutex")["spec"], json!({"leaseTransitions": 2}));
}

#[test]
fn a_dry_run_changes_nothing() {
    let ns = Namespace::fresh();
    let before = [
        ns.create_aged(abandoned_lease("dead")),
        ns.create(lease("held", "a", 500, 0)),
    ];
    for flags in ["--dry-run", "--dry-run=server", "--dry-run=server --delete"] {
        let output = ns
            .run(&format!("release dead held --force -o json {flags}"))
            .exits(0)
            .lacks("saved a backup");
        assert_eq!(
            output
                .json_lines()
                .iter()
                .map(|line| &line["outcome"])
                .collect::<Vec<_>>(),
            ["DryRun"; 2]
        );
    }
    assert_eq!([ns.lease("dead"), ns.lease("held")], before);
    let user = ns.user_with(
        "get",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get"]}]),
    );
    ns.run(&format!("release dead --dry-run {user}")).exits(0);
    ns.run(&format!("release dead --dry-run=server {user}"))
        .exits(1)
        .says("cannot patch");
}

#[test]
fn a_delete_first_saves_a_backup_that_kubectl_restores() {
    let ns = Namespace::fresh();
    let before =
        ns.create_aged(abandoned_lease("lock").with(json!({"metadata": {"labels": {"a": "b"}}})));
    let existing = ns.lab.workspace.file("backup.json", "precious");
    for backup in [&existing, "/no/such/folder/backup.json"] {
        ns.run(&format!("release lock --yes --delete --backup {backup}"))
            .exits(1)
            .says("nothing was deleted");
    }
    assert_eq!(
        (ns.lease("lock"), std::fs::read_to_string(existing).unwrap()),
        (before.clone(), "precious".into())
    );
    for flag in ["", "--backup -"] {
        // A restored Lease has just been written, so it would be watched first.
        let output = ns
            .run(&format!(
                "release lock --yes --delete --force --no-fence --timeout=0 {flag}"
            ))
            .exits(0);
        assert!(ns.find_lease("lock").is_none());
        let restore = match output
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("  kubectl create"))
        {
            Some(words) => format!("create {words}"),
            None => format!(
                "create -f {}",
                ns.lab.workspace.file("backup.json", &output.stdout)
            ),
        };
        assert_eq!(
            restore.contains(".local/state/kubectl-lease"),
            flag.is_empty()
        );
        ns.lab.kubectl(&restore).exits(0);
        let restored = ns.lease("lock");
        assert_eq!(
            (&restored["spec"], &restored["metadata"]["labels"]),
            (&before["spec"], &before["metadata"]["labels"])
        );
    }
}

#[test]
fn the_same_pod_again_is_no_successor() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let release = ns.spawn("release lock --yes --require-successor --timeout=60s -o json");
    wait_for("the clear", || ns.holder("lock").is_empty().then_some(()));
    ns.patch_spec(
        "lock",
        json!({"holderIdentity": identity("webhook-7d9f8b6c5d-x2x9z").replace("0b0e", "1111")}),
    );
    assert_eq!(release.finish().exits(4).json()["successor"], "Same");
}

#[test]
fn the_roles_that_the_first_release_asked_for_are_still_enough() {
    let ns = Namespace::fresh();
    let leases = |verbs: &[&str]| json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs});
    let core = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    let pods = core("pods", &["get", "list"]);
    let reader = ns.user_with(
        "lease-reader",
        json!([
            leases(&["get", "list", "watch"]),
            pods,
            core("events", &["get", "list"])
        ]),
    );
    let releaser = ns.user_with(
        "lease-releaser",
        json!([
            leases(&["get", "list", "patch"]),
            pods,
            core("events", &["create"])
        ]),
    );
    ns.create_aged(abandoned_lease("dead"));
    ns.create(pod("web-0", "n"));
    ns.create(lease("held", "web-0", 500, 0));
    ns.run(&format!("list -o wide {reader}"))
        .exits(0)
        .says("Pods in other namespaces (forbidden), Nodes (forbidden)")
        .prints("Running")
        .prints("NotFound");
    ns.run(&format!("describe dead {reader}"))
        .exits(0)
        .prints(&format!("only namespace {} could be searched", ns.name));
    ns.run(&format!("holder held {reader}")).exits(0);
    ns.spawn(&format!("watch {reader}")).expect("Listed");
    ns.run(&format!("release dead --yes {reader}"))
        .exits(1)
        .says("forbidden");
    ns.run(&format!(
        "release '*' --yes --force --fence-for=1s --timeout=0 {releaser}"
    ))
    .exits(0)
    .says("no permission to look for a legacy ConfigMap")
    .lacks("no Event");
    assert_eq!([ns.holder("dead"), ns.holder("held")], ["", ""]);
}

#[test]
fn a_backup_to_a_closed_stdout_is_kept_in_the_state_folder_or_nothing_is_deleted() {
    for (state_folder, code) in [("/dev/null/state", 1), ("$HOME/closed-stdout", 0)] {
        let ns = Namespace::fresh();
        ns.create_aged(abandoned_lease("lock"));
        let script = format!(
            "XDG_STATE_HOME={state_folder} kubectl-lease release lock -n {} --yes --delete --timeout=0 --backup=- >&-",
            ns.name
        );
        let mut shell = ns.lab.command("sh", "-c");
        let output = ns
            .lab
            .workspace
            .spawn(shell.arg(script))
            .finish()
            .exits(code);
        assert_eq!(ns.find_lease("lock").is_none(), code == 0);
        if let Some((_, rest)) = output.stderr.split_once("a copy of the backup is in ") {
            let path = rest.lines().next().unwrap();
            ns.lab.kubectl(&format!("create -f {path}")).exits(0);
        }
        assert!(ns.find_lease("lock").is_some());
    }
}

#[test]
fn a_deliberate_delete_does_not_complain_that_nobody_took_it() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let output = ns.run("release lock --yes --delete --timeout=1s").exits(0);
    output
        .prints("lock deleted")
        .lacks("nobody took it")
        .lacks("no candidate");
}

#[test]
fn each_system_is_cleared_with_the_holder_that_it_takes_for_free() {
    let ns = Namespace::fresh();
    let leases = ns.lease_path("").trim_end_matches('/').to_owned();
    let pekko = json!({"holderIdentity": "a", "acquireTime": ago(HOUR)});
    for (manager, lease, holder, duration) in [
        (
            "Kubernetes%20Java%20Client",
            lease("java", "a", 15, HOUR),
            Value::Null,
            json!(1),
        ),
        (
            "pekko-http",
            bare_lease("pekko", pekko),
            json!(""),
            Value::Null,
        ),
    ] {
        let name = lease["metadata"]["name"].as_str().unwrap();
        let path = format!("{leases}?fieldManager={manager}");
        ns.lab.api().call("POST", &path, &lease).unwrap();
        ns.run(&format!(
            "release {name} --yes --force --no-fence --timeout=0"
        ))
        .exits(0);
        let spec = ns.lease(name)["spec"].take();
        assert_eq!(
            (&spec["holderIdentity"], &spec["leaseDurationSeconds"]),
            (&holder, &duration)
        );
    }
}
