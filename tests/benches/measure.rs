//! Times commands, and reads what they cost.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

use lab::Lab;

pub const MEASURE: &str = "--measure";

#[derive(Clone, Copy)]
pub struct Cost {
    pub millis: f64,
    pub mebibytes: f64,
}

/// The kernel reports only the largest of a process's children, so each command is measured by a parent of its own.
pub fn measure_child(command: &[String]) {
    let start = Instant::now();
    // grep stops at its first match when it writes to /dev/null.
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::copy(&mut child.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
    // `doctor` exits with 4 when it has findings.
    assert!(
        matches!(child.wait().unwrap().code(), Some(0 | 4)),
        "{command:?}"
    );
    let kibibytes = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
    println!(
        "{} {}",
        start.elapsed().as_secs_f64() * 1000.0,
        kibibytes as f64 / 1024.0
    );
}

/// Takes turns between the commands, after one round to warm them up: median time, and peak memory.
pub fn compare<const N: usize>(lab: &Lab, lines: [&str; N], runs: usize) -> [Cost; N] {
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

pub fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// CPU seconds and resident MiB.
pub fn usage(process: u32) -> (f64, f64) {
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
