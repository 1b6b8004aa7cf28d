//! `metrics --listen` under a steady load: its memory, its CPU time and how long a scrape takes.

use std::time::Instant;

use crate::heartbeats;
use crate::measure::{percentile, usage};
use lab::exporter::Exporter;
use lab::objects::{HOUR, identity, lease, node, pod};
use lab::{Lab, sleep};

const LEASES: usize = 5_000;
/// Each Lease is renewed every 10 s and keeps its last nine gaps, so memory can be flat only after 100 s.
const SECONDS: u32 = 200;
/// Each controller holds this many election Leases, as Knative's do.
const LEASES_FOR_EACH_POD: usize = 50;

/// A large cluster's Leases are nearly all heartbeats, which are only counted.
pub fn heartbeats() {
    let lab = Lab::start();
    let nodes = (0..LEASES).map(|n| node(&heartbeats::node_name(n), true));
    lab.api().create_all("", nodes);
    heartbeats::create(&lab, 0..LEASES);
    measure(&lab, "heartbeats", "kube-node-lease");
}

/// This is the worst case: each Lease has three series, and a holder to look up.
pub fn elections() {
    let lab = Lab::start();
    let apps = lab.namespace("apps");
    let pod_name = |n: usize| format!("controller-{}", n / LEASES_FOR_EACH_POD);
    lab.api().create("", &node("worker", true));
    for n in (0..LEASES).step_by(LEASES_FOR_EACH_POD) {
        apps.create(pod(&pod_name(n), "worker"));
    }
    let election = |n| lease(&heartbeats::node_name(n), &identity(&pod_name(n)), HOUR, 0);
    lab.api().create_all("apps", (0..LEASES).map(election));
    measure(&lab, "elections", "apps");
}

fn measure(lab: &Lab, kind: &str, namespace: &str) {
    println!("\nmetrics --listen, {LEASES} {kind}, {SECONDS} s");
    let exporter = Exporter::start(lab.spawn("metrics --listen 127.0.0.1:0"));
    exporter.wait_for("kubectl_lease_up 1");
    let start = Instant::now();
    let (cpu_before, _) = usage(exporter.process.id());
    let load = heartbeats::keep_renewing(lab, namespace, LEASES, SECONDS);
    let (mut scrapes, mut memory, mut series, mut down) = (Vec::new(), Vec::new(), 0, 0);
    while !load.is_finished() {
        let asked = Instant::now();
        let page = exporter.scrape();
        scrapes.push(asked.elapsed().as_secs_f64() * 1000.0);
        series = page.lines().filter(|line| !line.starts_with('#')).count();
        down += usize::from(page.contains("\nkubectl_lease_up 0"));
        memory.push(usage(exporter.process.id()).1);
        sleep(0.5);
    }
    let renewals = f64::from(heartbeats::RENEWALS_A_SECOND * SECONDS);
    println!(
        "  {:.0} renewals a second",
        renewals / start.elapsed().as_secs_f64()
    );
    println!("  {:.2} CPU s", usage(exporter.process.id()).0 - cpu_before);
    println!(
        "  memory after each quarter: {:.1?} MiB, at most {:.1}",
        [1, 2, 3, 4].map(|quarter| memory[quarter * memory.len() / 4 - 1]),
        percentile(memory.clone(), 1.0)
    );
    let [median, slowest] = [0.5, 1.0].map(|share| percentile(scrapes.clone(), share));
    println!(
        "  {} scrapes of {series} series, {down} of them with up 0: median {median:.0} ms, slowest {slowest:.0} ms",
        scrapes.len()
    );
}
