//! `list` beside `kubectl get lease`, at three sizes.

use crate::heartbeats;
use crate::measure::compare;
use lab::{ADMIN_TOKEN, Lab, sleep};

pub fn run() {
    let lab = Lab::start();
    let mut seeded = 0;
    for (count, runs) in [(50, 41), (5_000, 11), (50_000, 5)] {
        heartbeats::create(&lab, seeded..count);
        seeded = count;
        // Long enough for the large sets to be all Stale, which is the most work for the plugin.
        sleep(if count > 50 { 45.0 } else { 1.0 });
        list(&lab, count, runs);
    }
}

fn list(lab: &Lab, count: usize, runs: usize) {
    println!("\nlist, {count} Leases, {runs} runs");
    let download = format!(
        "curl -sf --compressed --cacert {} -H 'Authorization: Bearer {ADMIN_TOKEN}' \
         -H 'Accept: application/vnd.kubernetes.protobuf' {}/apis/coordination.k8s.io/v1/leases",
        lab.server_certificate().display(),
        lab.url()
    );
    let lines = [
        "kubectl get lease -A --chunk-size=0",
        "kubectl lease list -A",
        "kubectl-lease list -A",
        &download,
    ];
    let [kubectl, through_kubectl, directly, bare] = compare(lab, lines, runs);
    println!(
        "  {:.2} times as fast as kubectl",
        kubectl.millis / through_kubectl.millis
    );
    println!(
        "  run directly, {:.2} times the bare download",
        directly.millis / bare.millis
    );
    if count == 5_000 {
        let [kubectl, ours] = compare(
            lab,
            [
                "kubectl get lease -A --chunk-size=0 -o json",
                "kubectl lease list -A -o json",
            ],
            runs,
        );
        println!(
            "  -o json: {:.2} times as fast as kubectl",
            kubectl.millis / ours.millis
        );
    }
    let logged = lab.run("list -A -v").exits(0);
    println!(
        "  {} requests, with {} Stale",
        logged.stderr.matches("GET ").count(),
        logged.stdout.matches(" Stale ").count()
    );
}
