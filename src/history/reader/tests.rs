use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::history::fields::flatten;
use crate::history::leaders::tests::rows;

const LOG: &str = r#"I0301 10:00:00.000000 1 a.go:1] successfully acquired lease ns/a
E0301 10:00:05.000000 1 a.go:1] "Failed to update lease" err="a, b, EOF" lock="ns/a"
{"ts":"2026-03-01T10:00:06Z","msg":"Failed to update lock","error":"Unauthorized","requestURI":"/healthz","verb":"GET"}
I0301 10:00:10.000000 1 a.go:1] failed to renew lease ns/a: context deadline exceeded
F0301 10:00:10.100000 1 a.go:1] leader election lost"#;
const WATCH: &str = r#"{"time":"2026-03-01T10:00:00Z","event":"Listed","namespace":"ns","name":"a","state":"Held","holderIdentity":"a"}
{"time":"2026-03-01T10:00:30Z","event":"Acquired","namespace":"ns","name":"a","state":"Held","holderIdentity":"b"}"#;
const AUDIT: &str = include_str!("../../../tests/fixtures/history/audit.jsonl");
const TABLE: &str =
    "time,pod_name,message\n2026-03-01T10:00:00Z,p,\"failed to renew lease ns/a: \"\"a\"\",\nb\"\n";
const LOKI: &str = r#"{"data":{"result":[{"stream":{"pod":"p"},"values":[["1772359200500000000","leader election lost"]]}]}}"#;

fn read(mut input: impl Read) -> (io::Result<Account>, Vec<Log>, Sightings) {
    let mut reader = Reader::new(&|_| true);
    let result = reader.read(&LogSource::Named("file".into()), &mut input, &mut drop);
    let (logs, sightings) = reader.finish();
    (result, logs, sightings)
}

/// What audit logs and saved watches show, when each of their entries can be read.
pub fn sightings(files: &[&str]) -> Sightings {
    let mut reader = Reader::new(&|_| true);
    for file in files {
        let account = reader.read(
            &LogSource::Named("file".into()),
            &mut file.as_bytes(),
            &mut drop,
        );
        assert_eq!(account.unwrap().unread, 0, "{file}");
    }
    reader.finish().1
}

/// All that was read of `text`.
fn contents(text: &str) -> String {
    let (result, logs, sightings) = read(text.as_bytes());
    assert_eq!(result.unwrap().unread, 0, "{text}");
    let leaders: Vec<String> = sightings.leases.into_values().map(rows).collect();
    format!("{logs:?} {leaders:?}")
}

#[test]
fn a_harmless_line_put_anywhere_changes_no_event() {
    let harmless = [
        "Loaded plugins, audit, log",
        "time,level,message",
        r#"{"msg":"served","requestURI":"/healthz","auditID":"1"}"#,
        r#"{"event":"Created","state":"Held"}"#,
        "{\n  plugins: ['a'],\n  leaderElection: true\n}",
        "{\n  \"items\": [{\"leaseDuration\": 15}],\n  \"timeout\": oops\n}",
        "apiVersion: v1\nleaderElection:\n  leaseDuration: 15s",
        "[\n  plugin,",
        "\"an open quote",
        "Warning: the release is deprecated",
        "",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for text in [LOG, WATCH, AUDIT] {
        let expected = contents(text);
        for _ in 0..100 {
            let mut lines: Vec<&str> = text.lines().collect();
            for _ in 0..3 {
                lines.insert(
                    random.usize(..=lines.len()),
                    random.choice(harmless).unwrap(),
                );
            }
            let mixed = lines.join("\n");
            assert_eq!(contents(&mixed), expected, "{mixed}");
        }
    }
}

#[test]
fn any_bytes_give_a_result_or_an_error() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1500 {
        let text = random
            .choice([LOG, WATCH, &AUDIT[..1400], TABLE, LOKI])
            .unwrap();
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..bytes.len());
            match random.usize(..4) {
                0 => bytes.truncate(at + 1),
                1 => bytes.extend_from_within(at..),
                2 => bytes[at] = random.u8(..),
                _ => bytes[at] = *random.choice(b"\"\\{}[],:9 \n\xc2\xa0").unwrap(),
            }
        }
        let (_, logs, sightings) = read(&bytes[..]);
        crate::history::timeline::Timeline::merge(logs, None);
        for seen in sightings.leases.into_values() {
            let leaders = crate::history::leaders::succession::leaders(seen.sightings);
            assert!(leaders.is_sorted_by_key(|leader| leader.from), "{bytes:?}");
        }
    }
}

#[test]
fn an_entry_reads_the_same_wherever_a_block_ends() {
    for text in [LOG, TABLE, LOKI] {
        let expected = contents(text);
        for before in (0..text.len()).step_by(23) {
            let padded = format!("{}\n{text}", "x:".repeat(((256 << 10) - before) / 2));
            assert_eq!(contents(&padded), expected, "{before}");
        }
    }
}

#[test]
fn a_watch_is_read_inside_any_wrapping() {
    let wrapped = |wrap: &dyn Fn(&str) -> String| {
        WATCH
            .lines()
            .map(|line| wrap(line) + "\n")
            .collect::<String>()
    };
    let in_cells =
        wrapped(&|line| format!("2026-03-01T10:00:00Z,\"{}\"", line.replace('"', "\"\"")));
    for file in [
        wrapped(&|line| json!({"log": line, "time": "2026-03-01T10:00:00Z"}).to_string()),
        wrapped(&|line| format!("exporter-0 metrics {line}")),
        format!("time,message\n{in_cells}"),
        "warning: the API server is slow\n".repeat(200) + WATCH,
    ] {
        assert_eq!(contents(&file), contents(WATCH), "{file}");
    }
}

#[test]
fn what_cannot_be_read_is_counted_and_fails_if_it_is_all_or_could_mean_two_things() {
    let row = |time: &str| format!("{time},leader election lost\n");
    let good = row("2026-03-01T10:00:00Z");
    for (rows, expected) in [
        (good.clone() + &row("day 7"), Ok(1)),
        (good.clone() + &AUDIT[..400], Ok(1)),
        (good.clone() + &WATCH.replace("\"b\"", "7"), Ok(1)),
        (row("day 7"), Err("has no known form")),
        (
            good.clone() + &row("03/07/2026 10:00:00"),
            Err("its day or its month first"),
        ),
        (
            good + &row("2026-03-07 10:00:00 IST"),
            Err("several offsets"),
        ),
    ] {
        let (result, ..) = read(format!("time,message\n{rows}").as_bytes());
        match (result, expected) {
            (Ok(account), Ok(unread)) => assert_eq!(account.unread, unread, "{rows}"),
            (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{error}"),
            (result, _) => panic!("{rows}: {result:?}"),
        }
    }
}

#[test]
fn an_endless_entry_is_refused() {
    for start in ["", r#"[{"message":""#] {
        let (result, ..) = read(start.as_bytes().chain(io::repeat(b'a')));
        assert!(result.unwrap_err().to_string().contains("limit of 16 MiB"));
    }
}

/// Each event of `text`, with its Lease and its time.
fn events(text: &str) -> Vec<String> {
    let (result, logs, _) = read(text.as_bytes());
    assert_eq!(result.unwrap().unread, 0, "{text}");
    let events = logs.into_iter().flat_map(|log| log.events);
    let events = events.map(|(lease, event)| {
        let at = event.time.map(|time| time.at.to_string());
        format!(
            "{} {:?} {}",
            lease.name.unwrap_or_default(),
            event.kind,
            at.unwrap_or_default()
        )
    });
    events.collect()
}

#[test]
fn a_line_keeps_its_time_in_any_export() {
    let line = "failed to renew lease ns/a: EOF";
    let time = "2023-03-01T10:00:00Z";
    let coloured = format!("\x1b[31m{line}\x1b[0m").into_bytes();
    let record = json!({"timeUnixNano": "1677664800000000000", "body": {"stringValue": line}});
    for text in [
        format!("2023-03-01 10:00:00\tlevel=info msg=\"{line}\""),
        format!(
            "2023-03-01T12:00:00+02:00 {{pod=\"p\"}} {}",
            json!({"msg": line})
        ),
        format!("2023-03-01T12:00:00+02:00\tE0301 10:00:00.000000 1 a.go:1] {line}"),
        format!("E0301 10:00:00.000000 1 a.go:1] {line}\n{time}\tINFO\tno lease is needed"),
        format!("Time,Line,tsNs\n2023-03-01 12:00:00,{line},1677664800000000000"),
        format!(
            "time,message\n{time} {}",
            json!({"level": "info", "msg": line})
        ),
        format!(
            "---\ninsertId: x\ntextPayload: 'failed to renew\n  lease ns/a: EOF'\ntimestamp: '{time}'\n"
        ),
        format!(
            "---\ninsertId: 8317e907\ntextPayload: 'failed to renew\n  lease ns/a: EOF'\ntimestamp: '{time}'\n"
        ),
        json!({"__REALTIME_TIMESTAMP": "1677664800000000", "MESSAGE": coloured}).to_string(),
        json!({"time": time, "M": line}).to_string(),
        json!({"hits": [{"fields": {"@timestamp": [time], "message": [line]}}]}).to_string(),
        json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}).to_string(),
    ] {
        assert_eq!(
            events(&text),
            ["a RenewFailed 2023-03-01T10:00:00"],
            "{text}"
        );
    }
}

#[test]
fn lines_in_a_field_that_is_not_known_are_no_empty_log() {
    let (result, ..) =
        read(&br#"{"zeilen":["failed to renew lease ns/a: EOF","leader election lost"]}"#[..]);
    assert!(
        result
            .unwrap_err()
            .to_string()
            .contains("zeilen: failed to renew")
    );
}

#[test]
fn a_loss_that_names_no_lease_counts_unless_the_program_has_raft_leaders() {
    let loss = "2023-03-01T10:00:00Z [WARN] core: Stopped being a leader\n";
    assert_eq!(events(loss), [" Lost 2023-03-01T10:00:00"]);
    let raft = "2023-03-01T10:00:00Z [INFO] storage.raft: entering follower state: leader=\n";
    assert_eq!(events(&format!("{raft}{loss}")), [""; 0]);
}

#[test]
fn an_audit_log_reads_the_same_with_a_column_for_each_field() {
    let in_columns = |line: &str| {
        let entry = json!({"wrapper": serde_json::from_str::<serde_json::Value>(line).unwrap()});
        let columns = flatten(entry.as_object().unwrap().clone());
        json!(BTreeMap::from_iter(columns)).to_string() + "\n"
    };
    let table: String = AUDIT.lines().map(in_columns).collect();
    assert_eq!(contents(&table), contents(AUDIT));
}
