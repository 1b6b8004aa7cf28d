//! Look-ups on a large cluster over a slow link, beside the kubectl command that shows the same facts.

use std::time::Duration;

use crate::large_cluster::{self, DEAD_HOLDERS, ELECTIONS};
use crate::measure::compare;
use lab::Lab;
use lab::link::Link;
use lab::processes::Output;

const KUBECTL: &str = "kubectl get lease,pod,node -A -o wide --chunk-size=0";
const STALE: &str = "kubectl lease stale -A";
const STALE_JSON: &str = "kubectl lease stale -A -o json";
const LIST: &str = "kubectl lease list -A -o json";
const DESCRIBE: &str = "kubectl lease describe deploy/app-0100 -n team-100";
const DESCRIBE_DEAD: &str = "kubectl lease describe deploy/app-0007 -n team-007";
const DOCTOR: &str = "kubectl lease doctor --observe=5s -o json";
const RISKS: &str = "kubectl lease risks -A -o json";

pub fn run() {
    println!("\nlookups, 10,000 Pods, 1,000 Nodes and 1,500 elections, over 150 ms and 20 Mbit/s");
    let mut lab = Lab::start();
    let kubelets = large_cluster::kubelets(&lab);
    let renewals = large_cluster::create(&lab, &kubelets);
    let link = lab.slow_link(Duration::from_millis(150), 20.0);
    lab.kubeconfig = link.kubeconfig.clone();

    let lines = [KUBECTL, STALE, LIST, DESCRIBE, DESCRIBE_DEAD];
    let [kubectl, stale, list, ..] = compare(&lab, lines, 3);
    compare(&lab, [DOCTOR, RISKS], 1);
    println!(
        "  stale: {:.1} times as fast as kubectl",
        kubectl.millis / stale.millis
    );
    println!(
        "  list -o json: {:.1} times as fast as kubectl",
        kubectl.millis / list.millis
    );
    check_answers(&lab, &link);
    renewals.abort();
}

/// A quick answer counts only if it is whole.
fn check_answers(lab: &Lab, link: &Link) {
    let run = |line: &str| -> Output {
        let before = link.bytes_received();
        let output = lab.kubectl(&format!("{} -v=6", line.trim_start_matches("kubectl ")));
        let megabytes = (link.bytes_received() - before) as f64 / 1e6;
        let requests = output.stderr.matches("https://").count();
        println!("  {line:52} {megabytes:5.2} MB {requests:4} requests");
        output
    };
    run(KUBECTL).exits(0);
    assert_eq!(
        run(STALE).exits(0).stdout.matches(" NotFound").count(),
        DEAD_HOLDERS
    );

    let stale = run(STALE_JSON).exits(0).json();
    let with_workload = stale["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["status"]["workload"].is_object());
    assert_eq!(with_workload.count(), DEAD_HOLDERS);

    let list = run(LIST).exits(0).json();
    let statuses = || {
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| &item["status"])
    };
    let running = statuses().filter(|it| it["holder"]["status"] == "Running");
    assert_eq!(running.count(), ELECTIONS - DEAD_HOLDERS);
    // The lab's API server runs on no Node, so the holder of its own heartbeat is rightly Unknown.
    let unknown = statuses().filter(|it| it["holder"]["status"] == "Unknown");
    let unknown: Vec<_> = unknown
        .filter(|it| it["system"] != "kube-apiserver")
        .collect();
    assert!(unknown.is_empty(), "{unknown:?}");
    assert_eq!(
        statuses()
            .filter(|it| it["workload"]["kind"] == "Deployment")
            .count(),
        ELECTIONS
    );

    run(DESCRIBE)
        .exits(0)
        .prints("app-0100.example.com")
        .says("/log?")
        .lacks("Not looked at");
    run(DESCRIBE_DEAD).exits(0).prints("app-0007.example.com");

    let forecast = run(RISKS).exits(0).json();
    assert_eq!(forecast["skipped"], serde_json::json!([]));
    let elections = forecast["elections"].as_array().unwrap().iter();
    let with_standby = elections.filter(|it| it["standbys"].as_u64() >= Some(1));
    assert_eq!(with_standby.count(), ELECTIONS);

    let report = run(DOCTOR).exits(4).json();
    assert_eq!(
        report["skipped"].as_array().map(Vec::len),
        Some(0),
        "{}",
        report["skipped"]
    );
    let findings = report["findings"].as_array().unwrap().iter();
    let named = findings.map(|finding| finding["leases"].as_array().unwrap().len());
    assert_eq!(named.sum::<usize>(), DEAD_HOLDERS);
}
