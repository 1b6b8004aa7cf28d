//! `cargo bench`: the plugin beside kubectl, on one lab and in one run. docs/performance.md has the method.

#[path = "../lab/mod.rs"]
mod lab;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::json;

use lab::api::RUNTIME;
use lab::objects::*;
use lab::{ADMIN_TOKEN, Lab, plugin, sleep};

const MEASURE: &str = "--measure";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const RENEWALS_A_SECOND: u32 = 500;
const WATCH_SECONDS: u32 = 60;

#[derive(Clone, Copy)]
struct Cost {
    millis: f64,
    mebibytes: f64,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == MEASURE) {
        return measure_child(&arguments[1..]);
    }
    let lab = Lab::start();
    println!(
        "Kubernetes {}, {} cores",
        lab::programs::version(),
        std::thread::available_parallelism().unwrap()
    );
    let mut seeded = 0;
    for (count, runs) in [(50, 41), (5_000, 11), (50_000, 5)] {
        let lease =
            |n| heartbeat(&node_name(n), 0).with(owned_by("v1", "Node", &node_name(n), UUID));
        lab.api()
            .create_all("kube-node-lease", (seeded..count).map(lease));
        seeded = count;
        // Long enough for the large sets to be all Stale, which is the most work for the plugin.
        sleep(if count > 50 { 45.0 } else { 1.0 });
        list(&lab, count, runs);
        if count == 5_000 {
            watch(&lab, count);
        }
    }
    timeline(&lab);
    archive(&lab);
}

fn node_name(n: usize) -> String {
    format!(
        "ip-10-{}-{}-{}.eu-west-1.compute.internal",
        n / 10_000,
        n / 100 % 100,
        n % 100
    )
}

/// The kernel reports only the largest of a process's children, so each command is measured by a parent of its own.
fn measure_child(command: &[String]) {
    let start = Instant::now();
    // grep stops at its first match when it writes to /dev/null.
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::copy(&mut child.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?}");
    let kibibytes = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
    println!(
        "{} {}",
        start.elapsed().as_secs_f64() * 1000.0,
        kibibytes as f64 / 1024.0
    );
}

/// Takes turns between the commands, after one round to warm them up: median time, and peak memory.
fn compare<const N: usize>(lab: &Lab, lines: [&str; N], runs: usize) -> [Cost; N] {
    let once = |line: &str| {
        let mut command = lab.command(
            std::env::current_exe().unwrap(),
            &format!("{MEASURE} {line}"),
        );
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        let (millis, mebibytes) = text
            .trim()
            .split_once(' ')
            .unwrap_or_else(|| panic!("{output:?}"));
        Cost {
            millis: millis.parse().unwrap(),
            mebibytes: mebibytes.parse().unwrap(),
        }
    };
    let rounds: Vec<[Cost; N]> = (0..=runs).map(|_| lines.map(once)).collect();
    std::array::from_fn(|index| {
        let costs = || rounds[1..].iter().map(|round| round[index]);
        let cost = Cost {
            millis: percentile(costs().map(|cost| cost.millis).collect(), 0.5),
            mebibytes: costs().map(|cost| cost.mebibytes).fold(0.0, f64::max),
        };
        let label = lines[index]
            .split(" --cacert")
            .next()
            .unwrap()
            .split(" /")
            .next()
            .unwrap();
        println!(
            "  {label:48} {:8.0} ms {:6.0} MiB",
            cost.millis, cost.mebibytes
        );
        cost
    })
}

fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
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

/// CPU seconds and resident MiB.
fn usage(process: u32) -> (f64, f64) {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields: Vec<f64> = stat
        .rsplit_once(')')
        .unwrap()
        .1
        .split_whitespace()
        .map(|it| it.parse().unwrap_or(0.0))
        .collect();
    (
        (fields[11] + fields[12]) / 100.0,
        fields[21] * 4096.0 / 1_048_576.0,
    )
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
    let (api, start, total) = (
        lab.api().clone(),
        Instant::now(),
        RENEWALS_A_SECOND * WATCH_SECONDS,
    );
    let before = [usage(kubectl.id()), usage(ours.id())];
    let load = RUNTIME.spawn(
        futures::stream::iter(0..total).for_each_concurrent(8, move |turn| {
            let api = api.clone();
            async move {
                tokio::time::sleep_until(
                    (start + Duration::from_secs(1) * turn / RENEWALS_A_SECOND).into(),
                )
                .await;
                let path = format!("{LEASES}/{}", node_name(turn as usize % count));
                api.send("PATCH", &path, &json!({"spec": {"renewTime": ago(0)}}))
                    .await
                    .unwrap();
            }
        }),
    );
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
        f64::from(total) / start.elapsed().as_secs_f64()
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

fn timeline(lab: &Lab) {
    println!("\ntimeline, a 1 GB log, 3 runs");
    let path = lab.workspace.path("controller.log");
    let mut log = BufWriter::new(File::create(&path).unwrap());
    let (mut written, mut number) = (0, 0);
    while written < 1_000_000_000 {
        let message = match number % 1000 {
            0 => {
                "leaderelection.go:285] failed to renew lease apps/lock: timed out waiting for the condition"
                    .to_owned()
            }
            1..10 => {
                format!("controller.go:118] \"Reconciled\" kind=\"HelmRelease\" name=\"release-{number}\"")
            }
            _ => format!(
                "controller.go:118] \"Reconciled\" kind=\"Deployment\" namespace=\"shop\" name=\"web-{number}\" took=\"12ms\""
            ),
        };
        let second = number / 100;
        let line = format!(
            "I0304 {:02}:{:02}:{:02}.000000       1 {message}\n",
            second / 3600 % 24,
            second / 60 % 60,
            second % 60
        );
        log.write_all(line.as_bytes()).unwrap();
        (written, number) = (written + line.len(), number + 1);
    }
    log.flush().unwrap();
    let [grep, ours] = compare(
        lab,
        [
            &format!("grep -c lease {}", path.display()),
            &format!("kubectl lease timeline {}", path.display()),
        ],
        3,
    );
    println!(
        "  {} events, in {:.1} times grep's time",
        number / 1000,
        ours.millis / grep.millis
    );
}

fn archive(lab: &Lab) {
    let folder = lab.workspace.path("package");
    let mut package = Command::new(plugin::repository().join("krew/package"));
    assert!(
        package
            .arg("--binary")
            .arg(plugin::binary())
            .arg(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let sizes = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().metadata().unwrap().len());
    println!("\narchive: {:.1} MB", sizes.max().unwrap() as f64 / 1e6);
}
