//! `list` and `stale`: verdicts, names, selection and formats.

use crate::prelude::*;

/// One Lease in each state that a list can show.
fn scene() -> Namespace<'static> {
    let ns = Namespace::fresh();
    ns.create(abandoned_lease("dead").with(json!({"metadata": {"labels": {"team": "a"}}})));
    ns.create(lease("fenced", "kubectl-lease-fence_1", 9000, 1205));
    ns.create(lease("free", "", 1, 9 * DAY));
    ns.create(lease("held", &identity("cp-1"), DAY, 3 * HOUR + 5));
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", 26 * HOUR + 60));
    ns
}

fn names(ns: &Namespace, flags: &str) -> String {
    ns.run(&format!("list -o name {flags}"))
        .exits(0)
        .stdout
        .replace("lease.coordination.k8s.io/", "")
        .trim()
        .replace('\n', " ")
}

#[test]
fn the_table_tells_the_states_apart() {
    let ns = scene();

    ns.create(lease("overdue", "somebody", 15, 9 * HOUR + 10));

    let output = ns.run("list").exits(0);
    let expected = "\
NAME                STATE    HOLDER                     RENEWED   DURATION   NOTE
dead                Stale    webhook-7d9f8b6c5d-x2x9z   3d        60s        holder Pod not found
fenced              Fenced   kubectl-lease-fence_1      20m       150m       forced release in progress
free                Free     -                          -         -
held                Held     cp-1                       3h        24h
lock-tfstate-prod   Locked   4f1c                       -         -          terraform apply by ci@runner-7, 26h ago
overdue             Stale    somebody                   9h        15s
";
    assert_eq!((&*output.stdout, &*output.stderr), (expected, ""));
}

#[test]
fn a_holder_whose_clock_is_hours_behind_is_held() {
    let ns = Namespace::fresh();
    ns.create(lease("slow", "a", 30, 3 * HOUR));
    ns.wait_past_write_time("slow", 1);
    ns.patch_spec("slow", json!({"renewTime": ago(3 * HOUR + 10)}));
    let status = ns.status("slow");
    assert_eq!(
        (&status["state"], &status["note"]),
        (&json!("Held"), &json!("holder's clock is 3h behind"))
    );
    ns.run("list").exits(0).prints("Held").prints("3h behind");
}

#[test]
fn a_dead_holder_whose_clock_was_ahead_is_stale() {
    let ns = Namespace::fresh();
    ns.create(lease("fast", "a", 1, -HOUR));
    ns.run("list")
        .prints("Held")
        .prints("renewal time is in the future");
    ns.wait_past_write_time("fast", 1);
    ns.patch_spec("fast", json!({"renewTime": ago(-HOUR)}));
    wait_for("the lapse", || {
        (ns.status("fast")["state"] == "Stale").then_some(())
    });
    ns.run("list").prints("Stale").prints("ahead");
}

#[test]
fn a_wrong_local_clock_changes_no_verdict_and_no_written_time() {
    for ahead in [-5 * DAY, 5 * DAY] {
        let ns = scene();
        ns.delete_lease("dead");
        ns.create_aged(abandoned_lease("dead"));
        let proxy = ns.lab.proxy(move |_| Fault::ClockAhead(ahead));
        assert_eq!(names(&ns, &format!("--state=Stale {}", proxy.flag)), "dead");
        assert_eq!(names(&ns, &format!("--state=Held {}", proxy.flag)), "held");
        ns.run(&format!("release dead --yes --timeout=0 {}", proxy.flag))
            .exits(0);
        let written: jiff::Timestamp = ns.lease("dead")["spec"]["renewTime"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert!((written.as_second() - jiff::Timestamp::now().as_second() - ahead).abs() < HOUR);
    }
}

#[test]
fn odd_leases_break_nothing() {
    let ns = Namespace::fresh();
    ns.create(object("coordination.k8s.io/v1", "Lease", "no-spec"));
    for (name, time) in [
        ("ancient", "0000-01-01T00:00:00.000000Z"),
        ("distant", "9999-12-31T23:59:59.999999Z"),
    ] {
        ns.create(
            lease(name, "a", i32::MAX.into(), 0)
                .with(json!({"spec": {"renewTime": time, "acquireTime": time}})),
        );
    }
    ns.create(lease(
        "escapes",
        "\x1b[2J\x1b]0;x\x07\nFAKE\u{202e}\u{9b}",
        15,
        DAY,
    ));
    ns.create(lease("huge", &"x".repeat(300_000), 15, DAY));
    let states: Vec<_> = ns
        .run("list --no-headers")
        .exits(0)
        .rows()
        .iter()
        .map(|row| row.split(' ').nth(1).unwrap().to_owned())
        .collect();
    assert_eq!(states, ["Stale", "Held", "Stale", "Stale", "Free"]);
    for line in [
        "list",
        "list -o wide",
        "list -o json",
        "list -o yaml",
        "stale",
        "describe",
        "release --stale --dry-run",
        "doctor --observe=0",
    ] {
        let output = ns.run(line);
        let shown = output.stdout + &output.stderr;
        assert!(
            matches!(output.code, Some(0 | 4)) && shown.contains("escapes"),
            "{line}: {shown}"
        );
        assert!(
            !shown.contains(['\x1b', '\x07', '\u{202e}', '\u{9b}']) && !shown.contains("\nFAKE"),
            "{line}"
        );
        assert!(
            line.contains("json") || line.contains("yaml") || shown.len() < 10_000,
            "{line}"
        );
    }
    ns.run("release huge escapes --yes --force --no-fence --timeout=0")
        .exits(0);
}

#[test]
fn every_form_of_name_finds_the_lease() {
    let ns = scene();
    for name in [
        "dead",
        "lease/dead",
        "lease.coordination.k8s.io/dead",
        "'d*'",
        "dead dead 'de?d'",
    ] {
        assert_eq!(names(&ns, name), "dead");
    }
    ns.lab
        .run(&format!("get {}/dead", ns.name))
        .exits(0)
        .prints("Stale");
    assert_eq!(names(&ns, "held dead"), "held dead");
}

#[test]
fn a_miss_suggests_near_names_and_other_namespaces() {
    let (ns, other) = (Namespace::fresh(), Namespace::fresh());
    ns.create(lease("payments-operator", "a", 15, 0));
    ns.run("list payments-operatr")
        .exits(1)
        .says(&format!("did you mean {}/payments-operator?", ns.name));
    other
        .run("describe payments-operator")
        .exits(1)
        .says("not found in namespace")
        .says(&format!("{}/payments-operator", ns.name));
    ns.run("list nothing payments-operator")
        .exits(1)
        .prints("payments-operator")
        .says("\"nothing\" not found");
    let ignored = other
        .run("list nothing --ignore-not-found -o json")
        .exits(0);
    assert_eq!(ignored.stdout + &ignored.stderr, "");
    assert_eq!(
        other
            .run("ls")
            .exits(0)
            .says("No Leases found")
            .says("-A")
            .stdout,
        ""
    );
}

#[test]
fn selections_narrow_the_list() {
    let ns = scene();
    for (flags, expected) in [
        ("--state=stale,LOCKED", "dead lock-tfstate-prod"),
        ("--type lock", "lock-tfstate-prod"),
        ("-l team=a", "dead"),
        ("--field-selector metadata.name=free", "free"),
        ("--holder-status=notfound", "dead"),
        ("--older-than 2d --state Stale,Held", "dead"),
        ("--holder cp-1", "held"),
        ("--holder cp", ""),
        (
            "--sort-by renewed --state=Stale,Held,Fenced",
            "fenced held dead",
        ),
        (
            "--sort-by .spec.leaseDurationSeconds --type=Election",
            "free dead fenced held",
        ),
    ] {
        assert_eq!(names(&ns, flags), expected, "{flags}");
    }
    ns.run("list --sort-by .spec.nothing")
        .exits(1)
        .says("--sort-by");
}

#[test]
fn json_and_yaml_are_kubectls_with_a_status() {
    let ns = scene();
    let json_status =
        regex::Regex::new(r#"(?ms),\n( {4}| {12})"status": \{.*?^( {4}| {12})\}"#).unwrap();
    let yaml_status =
        regex::Regex::new(r"(?m)^(status:\n(  .*\n)*|  status:\n(    .*\n)*)").unwrap();
    for name in ["", "dead"] {
        let kubectl = ns
            .lab
            .kubectl(&format!("get lease {name} -n {} -o json", ns.name))
            .exits(0);
        let ours = ns.run(&format!("list {name} -o json")).exits(0);
        assert_eq!(json_status.replace_all(&ours.stdout, ""), kubectl.stdout);
        let yaml = ns.run(&format!("list {name} -o yaml")).exits(0).stdout;
        let yaml = yaml_status.replace_all(&yaml, "");
        assert_eq!(
            serde_saphyr::from_str::<Value>(&yaml).unwrap(),
            kubectl.json()
        );
        // The two quote a string that holds JSON differently.
        assert!(
            name.is_empty()
                || yaml
                    == ns
                        .lab
                        .kubectl(&format!("get lease {name} -n {} -o yaml", ns.name))
                        .stdout
        );
    }
    let status = ns.status("dead");
    let age = status["secondsSinceRenewal"].as_i64().unwrap();
    assert!(
        (3 * DAY - 2..3 * DAY + 90).contains(&age) && status["secondsOverdue"] == age - 60,
        "{status}"
    );
    assert_eq!(status["holder"], json!({"status": "NotFound"}));
    assert_eq!(
        ns.status("free").with(json!({"observedAt": null})),
        json!({"state": "Free", "type": "Election"})
    );
}

#[test]
fn a_server_that_answers_json_gives_the_same_table() {
    let ns = Namespace::fresh();
    let labels = json!({"metadata": {"labels": {"a": "b"}}});
    ns.create(abandoned_lease("a").with(labels).with(owned_by(
        "postgresql.cnpg.io/v1",
        "Cluster",
        "db",
        UUID,
    )));
    ns.create(terraform_lock("lock", "id", 26 * HOUR + 60));
    ns.create(lease("slow", "a", 900, 0));
    ns.wait_past_write_time("slow", 1);
    ns.patch_spec("slow", json!({"renewTime": ago(9 * HOUR + 60)}));
    let proxy = ns.lab.proxy(|_| Fault::JsonOnly);
    let seconds = regex::Regex::new(r"\d+s").unwrap();
    let table = |flag: &str| {
        seconds
            .replace_all(
                &ns.run(&format!("list -o wide --show-labels {flag}"))
                    .rows()
                    .join("\n"),
                "",
            )
            .into_owned()
    };
    assert_eq!(table(&proxy.flag), table(""));
    assert!(
        table("").contains("CloudNativePG")
            && table("").contains("9h behind")
            && table("").contains("a=b")
    );
}

#[test]
fn stale_lists_the_most_overdue_first_and_can_fail_a_check() {
    let ns = scene();
    ns.create(lease("a-recent", "x", 15, 600));
    let output = ns
        .run("stale --exit-code")
        .exits(4)
        .says("kubectl lease prune dead -n")
        .says("kubectl lease release a-recent -n");
    let firsts: Vec<_> = output
        .rows()
        .iter()
        .map(|row| row.split(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(firsts, ["NAME", "dead", "a-recent"]);
    output.prints("NotFound");
    ns.run("stale").exits(0);
    ns.run("stale --exit-code -l team=b")
        .exits(0)
        .says("No Stale Leases");
}

#[test]
fn a_terminal_gets_colour_and_folded_heartbeats() {
    let ns = Namespace::fresh();
    let label =
        json!({"metadata": {"labels": {"scene": ns.name, "k8s-app": "konnectivity-server"}}});
    ns.lab.api().create_all(
        &ns.name,
        (0..51).map(|n| lease(&format!("beat-{n}"), "a", HOUR, 0).with(label.clone())),
    );
    ns.create(lease("silent", "a", 30, HOUR).with(label));
    let shown = |flags: &str, no_color: &str| {
        let mut command = ns
            .lab
            .plugin_command(&format!("list -l scene={} {flags}", ns.name));
        let mut terminal = Terminal::run(
            command.envs(
                [("NO_COLOR", no_color)]
                    .into_iter()
                    .filter(|it| !it.1.is_empty()),
            ),
            70,
            160,
        );
        terminal.exits(0);
        (
            terminal.text(),
            terminal.screen().contents_formatted().contains("\x1b[31m"),
        )
    };
    let (text, red) = shown("-A", "");
    assert!(
        red && text.contains("silent")
            && text.contains("51 Held heartbeats")
            && !text.contains("beat-0"),
        "{text}"
    );
    let (text, red) = shown("-A --type=Heartbeat", "1");
    assert!(!red && text.contains("beat-0"), "{text}");
    assert_eq!(
        ns.lab
            .run(&format!("list -A -l scene={}", ns.name))
            .lacks("\x1b")
            .rows()
            .len(),
        53
    );
}

#[test]
fn label_columns_and_watch_only_work_as_in_kubectl() {
    let ns = Namespace::fresh();
    let labels = json!({"metadata": {"labels": {"example.com/team": "cart", "tier": "back"}}});
    ns.create(lease("lock", "a", HOUR, 0).with(labels));
    let last_words = |table: &str| -> Vec<String> {
        let words = table
            .lines()
            .flat_map(|line| line.split_whitespace().rev().take(2));
        words.map(str::to_owned).collect()
    };
    let ours = ns.run("list -L example.com/team,tier").exits(0);
    let theirs = ns.lab.kubectl(&format!(
        "get lease -n {} -L example.com/team,tier",
        ns.name
    ));
    assert_eq!(last_words(&ours.stdout), ["TIER", "TEAM", "back", "cart"]);
    assert_eq!(last_words(&ours.stdout), last_words(&theirs.stdout));

    let watch = ns.spawn("list --watch-only -v=6");
    watch.expect("watch=true");
    ns.delete_lease("lock");
    watch.expect("Deleted");
    assert!(!watch.stdout().contains("Listed"), "{}", watch.stdout());
}

#[test]
fn a_closed_pipe_keeps_the_exit_code_of_a_failed_check() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", "gone", 15, 600));
    for line in ["stale --exit-code", "doctor --observe=0"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = ns.lab.plugin_command(&format!("{line} -n {}", ns.name));
        let output = command.stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(4), "{line}: {output:?}");
    }
}
