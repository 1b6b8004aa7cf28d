//! `history -f` beside grep, on large audit logs made of a real API server's entries.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::measure::compare;
use lab::Lab;
use lab::elector::Campaign;
use lab::processes::wait_for;

const ELECTIONS: usize = 50;
/// Each election changes hands this often, in rounds of two seconds.
const ROUNDS_OF_A_LEADER: usize = 500;

pub fn run() {
    for level in ["Metadata", "Request"] {
        let lab = &Lab::start_audited(level);
        println!("\nhistory, a 1 GB audit log at {level} level, 3 runs");
        let path = lab.workspace.path("large-audit.log");
        let handovers = write_log(&path, &real_entries(lab));
        lab.kill_server();
        let [grep, ours] = compare(
            lab,
            [
                &format!("grep -c leases {}", path.display()),
                &format!("kubectl lease history -f {}", path.display()),
            ],
            3,
        );
        println!(
            "  {handovers} handovers, in {:.1} times grep's time",
            ours.millis / grep.millis
        );
    }
}

/// A leader's renewal, a standby's read, and a request for something else.
fn real_entries(lab: &Lab) -> [String; 3] {
    let namespace = lab.namespace("bench");
    let _electors = namespace.leader_and_standby("election", &Campaign::brisk());
    let find = |verb: &str, uri: &str| {
        wait_for("an audit entry", || {
            let log = fs::read_to_string(lab.audit_log()).ok()?;
            let is_wanted = |line: &&str| {
                line.contains(&format!(r#""verb":"{verb}""#))
                    && line.contains(uri)
                    && line.contains(r#""code":200"#)
            };
            let whole_lines = &log[..log.rfind('\n')?];
            whole_lines.lines().rfind(is_wanted).map(str::to_owned)
        })
    };
    let lease = "/leases/election";
    [
        find("update", lease),
        find("get", lease),
        find("get", "/api/v1/namespaces/"),
    ]
}

/// Two thirds of the lines are about Leases. Gives the number of handovers.
fn write_log(path: &Path, [renewal, read, other]: &[String; 3]) -> usize {
    let entry: Value = serde_json::from_str(renewal).unwrap();
    let received = entry["requestReceivedTimestamp"].as_str().unwrap();
    let start: Timestamp = received.parse().unwrap();
    let mut log = BufWriter::new(File::create(path).unwrap());
    let (mut written, mut round) = (0, 0);
    while written < 1_000_000_000 {
        let time = start + SignedDuration::from_secs(2 * round as i64);
        let leader = round / ROUNDS_OF_A_LEADER;
        let renewal = renewal
            .replace(received, &format!("{time:.6}"))
            .replace("127.0.0.1", &format!("192.0.2.{}", leader % 200))
            .replace(
                r#""holderIdentity":""#,
                &format!(r#""holderIdentity":"{leader}-"#),
            );
        for election in 0..ELECTIONS {
            let lines = format!("{renewal}\n{read}\n{other}\n")
                .replace("election", &format!("election-{election}"));
            log.write_all(lines.as_bytes()).unwrap();
            written += lines.len();
        }
        round += 1;
    }
    log.flush().unwrap();
    (round - 1) / ROUNDS_OF_A_LEADER * ELECTIONS
}
