//! `kubectl lease timeline`.

use std::io::Write;

use serde_json::{Value, json};

use lab::Lab;
use lab::elector::Campaign;
use lab::namespace::Namespace;
use lab::processes::{Workspace, wait_for};
use lab::workload::options::Program;

const OPERATOR: &str = include_str!("../fixtures/logs/operator.log");
const SERVER: &str = include_str!("../fixtures/logs/kube-apiserver.log");
const JOURNAL: &str = include_str!("../fixtures/logs/journal.log");

fn report(log: impl AsRef<[u8]>) -> Value {
    Workspace::new()
        .run("timeline -o json", log)
        .exits(0)
        .json()
}

fn kinds(lease: &Value) -> Vec<&str> {
    lease["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["event"].as_str().unwrap())
        .collect()
}

#[test]
fn a_file_and_standard_input_merge_into_one_timeline() {
    let workspace = Workspace::new();
    std::fs::write(workspace.folder.join("operator.log"), OPERATOR).unwrap();
    let output = workspace.run("timeline operator.log -", SERVER).exits(0);
    let expected = "\
kube-node-lease/worker-1
Likely cause: the API server stalled on several Leases at once, which points to etcd
What to do: check etcd's disk latency, its members' health and the network between them
Slow requests: 1, the slowest 1500ms
TIME                   EVENT         SOURCE           MESSAGE
0301 10:00:04.000000   SlowRequest   standard input   Get took 1500ms

shop/cart-operator
Likely cause: etcd was slow: writes spent most of their time waiting for it
What to do: check etcd's disk latency, its members' health and the network between them
Slow requests: 1, the slowest 5000ms
TIME                   EVENT           SOURCE           MESSAGE
0301 09:00:00.100000   Campaigning     operator.log     attempting to acquire leader lease shop/cart-operator...
0301 09:00:00.200000   Acquired        operator.log     successfully acquired lease shop/cart-operator
0301 10:00:05.000000   RequestFailed   operator.log     Failed to update lock: context deadline exceeded
0301 10:00:05.002000   SlowRequest     standard input   Update took 5000ms, mostly in etcd
0301 10:00:10.000000   RenewFailed     operator.log     failed to renew lease shop/cart-operator: context deadline exceeded
0301 10:00:10.100000   Lost            operator.log     leader election lost

Stalls (slow requests that overlap)
START                  END                    LEASES
0301 10:00:00.002000   0301 10:00:05.002000   kube-node-lease/worker-1, shop/cart-operator
";
    assert_eq!(
        (output.stdout.as_str(), output.stderr.as_str()),
        (expected, "")
    );
}

#[test]
fn json_has_the_documented_fields() {
    let report = report(SERVER);
    let lease = json!({
        "namespace": "shop", "name": "cart-operator",
        "cause": "etcd was slow: writes spent most of their time waiting for it",
        "causeKind": "Datastore",
        "remedy": "check etcd's disk latency, its members' health and the network between them",
        "slowRequests": 1, "slowestMs": 5000,
        "events": [
            {"time": "0301 10:00:05.002000", "event": "SlowRequest", "message": "Update took 5000ms, mostly in etcd"},
        ],
    });
    let stall = json!({
        "start": "0301 10:00:00.002000", "end": "0301 10:00:05.002000",
        "leases": ["kube-node-lease/worker-1", "shop/cart-operator"],
    });
    assert_eq!(
        (&report["leases"][1], &report["stalls"]),
        (&lease, &json!([stall]))
    );
}

#[test]
fn a_journal_is_read_unit_by_unit_with_each_message_once() {
    let leases = &report(JOURNAL)["leases"];
    assert_eq!(
        kinds(&leases[0]),
        ["RequestFailed", "RequestFailed", "RenewFailed", "Lost"]
    );
    assert_eq!(
        (kinds(&leases[1]), leases[1].get("cause")),
        (vec!["Acquired"], None)
    );
}

#[test]
fn text_folds_a_run_of_the_same_failure() {
    Workspace::new()
        .run("timeline", JOURNAL)
        .prints("connection refused (2 times, until Mar 01 02:00:03)");
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    for log in [OPERATOR, SERVER, JOURNAL] {
        let expected = report(log);
        let windows = format!("\u{feff}{}", log.replace('\n', "\r\n"));
        let strays = log
            .lines()
            .flat_map(|line| [b"\0\xff", line.as_bytes(), b"\xc3\n"].concat());
        for (form, bytes) in [
            (
                "UTF-16",
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            ),
            ("BOM and CRLF", windows.into_bytes()),
            ("one line", log.replace('\n', " ").into_bytes()),
            ("no-break spaces", log.replace(' ', "\u{a0}").into_bytes()),
            ("stray bytes", strays.collect()),
        ] {
            assert_eq!(report(bytes), expected, "{form}");
        }
    }
}

#[test]
fn a_log_with_no_lease_says_so_and_succeeds() {
    let output = Workspace::new().run("timeline", "released v2\n").exits(0);
    assert_eq!(
        output
            .says("No Lease events found in standard input")
            .stdout,
        ""
    );
    assert_eq!(report(""), json!({"leases": [], "stalls": []}));
}

#[test]
fn a_loss_that_names_no_lease_is_not_dropped_in_silence() {
    let output = Workspace::new()
        .run("timeline", "leader election lost\n")
        .exits(0);
    output.says(
        "warning: standard input does not say which Lease this is about: leader election lost",
    );
}

#[test]
fn a_message_cannot_drive_the_terminal() {
    let log = r#"{"msg":"failed to renew lease ns/a: \u001b[2J\u202e"}"#;
    Workspace::new()
        .run("timeline", log)
        .prints(r"\u{1b}[2J\u{202e}")
        .lacks("\x1b");
}

#[test]
fn a_missing_file_fails_and_hides_no_other() {
    let workspace = Workspace::new();
    std::fs::write(workspace.folder.join("operator.log"), OPERATOR).unwrap();
    workspace
        .run("timeline gone.log operator.log", "")
        .exits(1)
        .says("cannot read gone.log: No such file")
        .prints("shop/cart-operator");
}

#[test]
fn a_compressed_log_and_a_folder_read_as_the_log_itself() {
    let workspace = Workspace::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(OPERATOR.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    std::fs::create_dir(workspace.folder.join("logs")).unwrap();
    std::fs::write(workspace.folder.join("logs/old log.1"), &gzip).unwrap();
    let expected = report(OPERATOR);
    for command in ["timeline logs -o json", "timeline 'logs/old log.1' -o json"] {
        assert_eq!(workspace.run(command, "").exits(0).json(), expected);
    }
    assert_eq!(report(gzip), expected);
}

#[test]
fn what_a_log_does_not_give_of_a_name_is_left_out() {
    let conflict = r#"Failed to update lock: leases.coordination.k8s.io "balancer": the object has been modified"#;
    let lease = &report(conflict)["leases"][0];
    assert_eq!(
        (lease.get("namespace"), &lease["name"], &lease["causeKind"]),
        (None, &json!("balancer"), &json!("Displaced"))
    );
    let lease = &report("leader election lost")["leases"][0];
    assert_eq!((lease.get("name"), kinds(lease)), (None, vec!["Lost"]));
}

#[test]
fn previous_is_suggested_only_for_a_log_that_has_just_begun() {
    let workspace = Workspace::new();
    let unknown = workspace.run("timeline", "ready\n").exits(0);
    assert!(!unknown.stderr.contains("--previous"), "{}", unknown.stderr);
    workspace
        .run(
            "timeline",
            "attempting to acquire leader lease shop/cart...\n",
        )
        .says("kubectl logs --previous");
}

#[test]
fn an_export_that_is_cut_short_fails_and_shows_what_it_had() {
    let export = r#"[{"message": "successfully acquired lease shop/cart"}, {"mess"#;
    Workspace::new()
        .run("timeline", export)
        .exits(1)
        .says("its JSON is damaged")
        .prints("shop/cart");
}

#[test]
fn a_real_etcd_stall_shows_in_the_scheduler_and_api_server_logs() {
    let lab = Lab::start();
    let namespace = lab.namespace("stall");
    let leader = namespace.elector("scheduler", &Campaign::with_timings([6, 4, 1]));
    leader.started_leading();
    lab.stall_etcd();
    leader.stopped_leading();
    lab.resume_etcd();
    let server_log = wait_for("the server to log the stall", || {
        Some(lab.server_log()).filter(|log| log.contains("ost-timeout activity"))
    });
    let server_log = lab.workspace.file("server.log", server_log);

    let output = lab.workspace.run(
        &format!("timeline -o json - {server_log}"),
        leader.process.stderr(),
    );
    let report = output.exits(0).json();
    let lease = report["leases"]
        .as_array()
        .unwrap()
        .iter()
        .find(|lease| lease["namespace"] == "stall")
        .unwrap();
    let mut events = kinds(lease).into_iter();
    for kind in [
        "Campaigning",
        "Acquired",
        "RequestFailed",
        "RenewFailed",
        "Lost",
    ] {
        assert!(
            events.any(|event| event == kind),
            "{kind} is missing or out of order: {lease}"
        );
    }
    assert!(lease["slowRequests"].as_u64() > Some(0), "{lease}");
    assert!(lease["cause"].as_str().unwrap().contains("etcd"), "{lease}");
}

#[test]
fn a_namespace_narrows_it() {
    let log = "successfully acquired lease shop/cart\nsuccessfully acquired lease mail/queue\n";
    Workspace::new()
        .run("timeline -n shop", log)
        .exits(0)
        .prints("shop/cart")
        .lacks("mail/queue");
}

#[test]
fn a_file_may_follow_the_flag_of_every_other_command() {
    let workspace = Workspace::new();
    let file = workspace.file("operator.log", OPERATOR);
    let found = workspace.run(&format!("timeline -f {file} -o json"), "");
    assert_eq!(found.exits(0).json(), report(OPERATOR));
    workspace
        .run(&format!("timeline deploy/cart -f {file}"), "")
        .exits(2)
        .says("not both");
}

#[test]
fn a_workloads_logs_are_read_from_the_cluster() {
    let ns = Namespace::fresh();
    let cart = ns.workload("cart").replicas(2).start(&ns.nodes(1));
    let leader = cart.leader();
    let report = ns.run("timeline deploy/cart -o json").exits(0).json();
    let lease = &report["leases"][0];
    let events = lease["events"].as_array().unwrap();
    let acquired = events.iter().find(|event| event["event"] == "Acquired");
    assert_eq!(
        (&lease["name"], &acquired.unwrap()["pod"]),
        (&json!("cart"), &json!(leader.name))
    );
    ns.run("timeline deploy/gone").exits(1);
}

#[test]
fn the_logs_of_a_workload_with_no_lease_say_why_it_has_none() {
    let ns = Namespace::fresh();
    let script = "echo 'cannot create the lease: exceeded quota: counts'; exec sleep 600";
    let cart = ns
        .workload("cart")
        .replicas(1)
        .program(Program::script(script));
    let _cart = cart.ready_after("exceeded quota").start(&ns.nodes(1));
    ns.run("timeline deploy/cart")
        .exits(0)
        .prints("the ResourceQuota counts denied the write");
}

#[test]
fn what_is_not_text_and_a_date_that_could_mean_two_things_fail() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..5000).map(|_| random.u8(..)).collect();
    let export = "time,message\n03/07/2026 10:00:00,successfully acquired lease shop/cart\n";
    for command in ["timeline", "history -f -"] {
        let workspace = Workspace::new();
        workspace
            .run(command, &bytes)
            .exits(1)
            .says("it is not text");
        workspace
            .run(command, export)
            .exits(1)
            .says("export the times as ISO 8601");
    }
}
