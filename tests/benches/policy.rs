//! What the admission policy of `manifest failover-policy` costs a node heartbeat.

use std::time::Instant;

use serde_json::Value;

use crate::heartbeats::{self, node_name};
use crate::measure::{percentile, usage};
use lab::objects::{With, ago};
use lab::reservation::reserved_for;
use lab::{Lab, sleep};

const NODES: usize = 100;
const ROUNDS: usize = 7;
const RENEWALS_A_ROUND: usize = 1_000;
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

struct Round {
    median_millis: f64,
    server_cpu_millis: f64,
}

/// Takes turns without and with the policy. Reserved Leases show what the method finds when there is a cost.
pub fn run() {
    println!("\nfailover policy, {ROUNDS} rounds of {RENEWALS_A_ROUND} renewals");
    let lab = Lab::start();
    heartbeats::create(&lab, 0..2 * NODES);
    let read = |number| lab.api().get(&format!("{LEASES}/{}", node_name(number)));
    let mut plain: Vec<Value> = (0..NODES).map(read).collect();
    let mut reserved: Vec<Value> = (NODES..2 * NODES)
        .map(|number| read(number).with(reserved_for("target", 500)))
        .collect();
    renew(&lab, &mut plain);

    let (mut without, mut with, mut labelled) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        without.push(renew(&lab, &mut plain));
        lab.install_failover_policy();
        with.push(renew(&lab, &mut plain));
        labelled.push(renew(&lab, &mut reserved));
        let kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding";
        lab.kubectl(&format!("delete {kinds} --all")).exits(0);
        // The server reloads its policies once a second.
        sleep(2.0);
    }
    print("heartbeat, no policy", &without);
    print("heartbeat, policy installed", &with);
    print("reserved Lease, policy installed", &labelled);
}

/// Renews as a kubelet does: a PUT of the Lease as it was last written.
fn renew(lab: &Lab, leases: &mut [Value]) -> Round {
    let cpu_before = server_cpu_seconds(lab);
    let mut millis = Vec::new();
    for number in 0..RENEWALS_A_ROUND {
        let lease = &mut leases[number % NODES];
        lease["spec"]["renewTime"] = ago(0).into();
        let path = format!("{LEASES}/{}", lease["metadata"]["name"].as_str().unwrap());
        let start = Instant::now();
        *lease = lab.api().call("PUT", &path, lease).unwrap();
        millis.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    let cpu_seconds = server_cpu_seconds(lab) - cpu_before;
    Round {
        median_millis: percentile(millis, 0.5),
        server_cpu_millis: cpu_seconds * 1000.0 / RENEWALS_A_ROUND as f64,
    }
}

fn server_cpu_seconds(lab: &Lab) -> f64 {
    usage(lab.server_process_id()).0
}

fn print(label: &str, rounds: &[Round]) {
    let spread = |figure: fn(&Round) -> f64| {
        let at = |share| percentile(rounds.iter().map(figure).collect(), share);
        format!("{:.2} ms ({:.2} to {:.2})", at(0.5), at(0.0), at(1.0))
    };
    println!(
        "  {label:34} latency {}, server CPU {}",
        spread(|round| round.median_millis),
        spread(|round| round.server_cpu_millis)
    );
}
