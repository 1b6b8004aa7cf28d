//! `list` over 40 contexts on slow links, beside 40 kubectls at once.

use std::fs;
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};

use crate::measure::compare;
use lab::link::Link;
use lab::objects::{HOUR, lease};
use lab::{ADMIN_TOKEN, Lab, sleep};

const CONTEXTS: usize = 40;
const LEASES: usize = 50;
const ROUND_TRIP: Duration = Duration::from_millis(150);
const MEGABITS_A_SECOND: f64 = 100.0;
const RUNS: usize = 7;

pub fn run() {
    let mut lab = Lab::start();
    let leases = (0..LEASES).map(|n| lease(&format!("lock-{n}"), "holder", HOUR, 0));
    lab.api().create_all("default", leases);
    let links: Vec<Link> = (0..CONTEXTS)
        .map(|_| lab.slow_link(ROUND_TRIP, MEGABITS_A_SECOND))
        .collect();
    let names: Vec<String> = (0..CONTEXTS).map(|n| format!("cluster-{n:02}")).collect();
    let kubeconfig = kubeconfig(&lab, &names, &links).to_string();
    lab.kubeconfig = lab.workspace.file("kubeconfig", kubeconfig);
    fs::write(lab.workspace.folder.join("contexts"), names.join("\n")).unwrap();

    println!("\n{CONTEXTS} contexts of {LEASES} Leases, {ROUND_TRIP:?} away, {RUNS} runs");
    let xargs = format!("xargs -a contexts -P{CONTEXTS} -n1 kubectl get lease -A --context");
    let all = "kubectl lease list -A --all-contexts";
    let one = "kubectl lease list -A --context cluster-00";
    let listed = lab.kubectl("lease list -A --all-contexts").exits(0);
    assert_eq!(listed.stdout.matches(" lock-").count(), CONTEXTS * LEASES);
    let [kubectls, ours, single] = compare(&lab, [&xargs, all, one], RUNS);
    println!(
        "  {:.1} times as fast as xargs",
        kubectls.millis / ours.millis
    );
    println!("  {:.2} times one context", ours.millis / single.millis);
    let together = peak_of_all_processes(&lab, &xargs);
    println!(
        "  all of xargs's processes together: {together:.0} MiB, which is {:.1} times ours",
        together / ours.mebibytes
    );
}

fn kubeconfig(lab: &Lab, names: &[String], links: &[Link]) -> Value {
    let authority = fs::read(lab.server_certificate()).unwrap();
    let authority = base64::engine::general_purpose::STANDARD.encode(authority);
    let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for (name, link) in names.iter().zip(links) {
        let cluster = json!({"server": link.url, "certificate-authority-data": authority});
        clusters.push(json!({"name": name, "cluster": cluster}));
        users.push(json!({"name": name, "user": {"token": ADMIN_TOKEN}}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "users": users, "contexts": contexts})
}

/// In MiB. It adds up proportional set sizes, so that the pages which the kubectls share count once.
fn peak_of_all_processes(lab: &Lab, line: &str) -> f64 {
    let (program, arguments) = line.split_once(' ').unwrap();
    let parent = lab.workspace.spawn(&mut lab.command(program, arguments));
    let mut peak: f64 = 0.0;
    while parent.exit_status().is_none() {
        let children = format!("/proc/{0}/task/{0}/children", parent.id());
        let children = fs::read_to_string(children).unwrap_or_default();
        let total = children.split_whitespace().filter_map(proportional_size);
        peak = peak.max(total.sum());
        sleep(0.05);
    }
    peak
}

fn proportional_size(process: &str) -> Option<f64> {
    let totals = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let size = totals.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    let kibibytes: f64 = size.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes / 1024.0)
}
