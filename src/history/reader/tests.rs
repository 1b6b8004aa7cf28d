use serde_json::json;

use super::*;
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
