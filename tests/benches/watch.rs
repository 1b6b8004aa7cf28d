//! `watch` beside `kubectl get lease -w`, under a steady load.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;

use crate::heartbeats::{self, RENEWALS_A_SECOND};
use crate::measure::{percentile, usage};
use lab::objects::{HOUR, ago, lease};
use lab::{Lab, sleep};

const WATCH_SECONDS: u32 = 60;

pub fn run() {
    let lab = Lab::start();
    heartbeats::create(&lab, 0..5_000);
    watch(&lab, 5_000);
}

fn watch(lab: &Lab, count: usize) {
    println!("\nwatch, {count} Leases, {WATCH_SECONDS} s");
    let apps = lab.namespace("apps");
    apps.create(lease("lock", "holder-0", HOUR, 0));
    let kubectl = lab
        .workspace
        .spawn(&mut lab.kubectl_command("get lease -A -w"));
    let mut ours = lab.workspace.adopt(
        lab.kubectl_command("lease watch -A -o json")
            .stdout(Stdio::piped()),
    );
    let (printed, stdout) = (
        Arc::new(Mutex::new(HashMap::new())),
        ours.stdout.take().unwrap(),
    );
    let noted = printed.clone();
    std::thread::spawn(move || {
        for line in BufReader::new(stdout)
            .lines()
            .map_while(Result::ok)
            .filter(|line| line.contains("\"Acquired\""))
        {
            let holder =
                serde_json::from_str::<serde_json::Value>(&line).unwrap()["holderIdentity"]
                    .as_str()
                    .unwrap()
                    .to_owned();
            noted.lock().unwrap().insert(holder, Instant::now());
        }
    });
    sleep(3.0);
    let start = Instant::now();
    let before = [usage(kubectl.id()), usage(ours.id())];
    let load = heartbeats::keep_renewing(lab, "kube-node-lease", count, WATCH_SECONDS);
    let (mut asked, mut memory) = (Vec::new(), Vec::new());
    while !load.is_finished() {
        let holder = format!("holder-{}", asked.len() + 1);
        asked.push((holder.clone(), Instant::now()));
        apps.patch_spec(
            "lock",
            json!({"holderIdentity": holder, "renewTime": ago(0)}),
        );
        memory.push(usage(ours.id()).1);
        sleep(0.1);
    }
    println!(
        "  {:.0} renewals a second",
        f64::from(RENEWALS_A_SECOND * WATCH_SECONDS) / start.elapsed().as_secs_f64()
    );
    for ((label, process), before) in [
        ("kubectl get lease -A -w", kubectl.id()),
        ("kubectl lease watch -A", ours.id()),
    ]
    .into_iter()
    .zip(before)
    {
        let (cpu, mebibytes) = usage(process);
        println!(
            "  {label:48} {:6.2} CPU s {mebibytes:6.0} MiB",
            cpu - before.0
        );
    }
    println!(
        "  memory after each quarter: {:.1?} MiB",
        [1, 2, 3, 4].map(|quarter| memory[quarter * memory.len() / 4 - 1])
    );
    sleep(1.0);
    let printed = printed.lock().unwrap();
    let delays: Vec<f64> = asked
        .iter()
        .map(|(holder, at)| (printed[holder] - *at).as_secs_f64() * 1000.0)
        .collect();
    let [median, p99] = [0.5, 0.99].map(|share| percentile(delays.clone(), share));
    println!(
        "  {} handovers, from sending the write to the printed line: median {median:.0} ms, p99 {p99:.0} ms",
        delays.len()
    );
    ours.kill().unwrap();
    ours.wait().unwrap();
}
