use serde_json::{Value, json};

use crate::history::audit::reader::AuditReader;
use crate::history::leaders::tests::{at, rows};
use crate::history::reader::tests::sightings;

const PLUGIN: &str = "kubectl-lease/0.2.0";

#[derive(Clone)]
struct AuditedCall {
    second: i64,
    /// The client's address.
    from: &'static str,
    agent: &'static str,
    verb: &'static str,
    code: u16,
    holder: &'static str,
}

fn write(second: i64, holder: &'static str) -> AuditedCall {
    AuditedCall {
        second,
        from: holder,
        agent: "app/v1",
        verb: "update",
        code: 200,
        holder,
    }
}

fn renewals(holder: &'static str, from: i64, to: i64) -> Vec<AuditedCall> {
    (from..=to)
        .step_by(2)
        .map(|second| write(second, holder))
        .collect()
}

fn by_plugin(second: i64, holder: &'static str) -> AuditedCall {
    AuditedCall {
        from: "laptop",
        agent: PLUGIN,
        verb: "patch",
        ..write(second, holder)
    }
}

impl AuditedCall {
    fn body(&self) -> String {
        let time = at(self.second).with_micros();
        format!(
            r#"{{"spec":{{"holderIdentity":"{}","leaseDurationSeconds":15,"renewTime":"{time}"}}}}"#,
            self.holder
        )
    }

    /// With the fields in the API server's order.
    fn line(&self, has_body: bool) -> String {
        let Self {
            from,
            agent,
            verb,
            code,
            ..
        } = self;
        let body = if has_body {
            format!(r#""requestObject":{},"#, self.body())
        } else {
            String::new()
        };
        format!(
            r#"{{"kind":"Event","auditID":"{}","stage":"ResponseComplete","requestURI":"/apis/coordination.k8s.io/v1/namespaces/ns/leases/a?timeout=5s","verb":"{verb}","user":{{"username":"u"}},"sourceIPs":["{from}"],"userAgent":"{agent}","objectRef":{{"resource":"leases","namespace":"ns","name":"a","apiGroup":"coordination.k8s.io"}},"responseStatus":{{"metadata":{{}},"code":{code}}},{body}"requestReceivedTimestamp":"{}"}}"#,
            self.second,
            at(self.second).with_micros()
        )
    }

    fn google(&self) -> Value {
        json!({"timestamp": at(self.second), "protoPayload": {
            "methodName": format!("io.k8s.coordination.v1.leases.{}", self.verb),
            "resourceName": "coordination.k8s.io/v1/namespaces/ns/leases/a",
            "authenticationInfo": {"principalEmail": "u"},
            "requestMetadata": {"callerIp": self.from, "callerSuppliedUserAgent": self.agent},
            "request": serde_json::from_str::<Value>(&self.body()).unwrap(),
            "status": if self.code == 200 { json!({}) } else { json!({"code": 8}) },
        }})
    }

    fn azure_row(&self) -> Value {
        let entry: Value = serde_json::from_str(&self.line(true)).unwrap();
        json!({
            "RequestUri": entry["requestURI"], "Verb": self.verb, "UserAgent": self.agent, "RequestReceivedTime": at(self.second),
            "User": entry["user"].to_string(), "SourceIps": entry["sourceIPs"].to_string(), "ObjectRef": entry["objectRef"].to_string(),
            "ResponseStatus": entry["responseStatus"].to_string(), "RequestObject": self.body(),
        })
    }
}

fn file(calls: &[AuditedCall], line: impl Fn(&AuditedCall) -> String) -> String {
    calls.iter().map(|call| line(call) + "\n").collect()
}

fn leaders(files: &[&str]) -> String {
    sightings(files).leases.into_values().map(rows).collect()
}

#[test]
fn each_way_of_ending_is_told_at_both_levels() {
    let failed = AuditedCall {
        code: 429,
        ..write(22, "a")
    };
    let own_release = AuditedCall {
        from: "a",
        ..write(21, "")
    };
    let label = AuditedCall {
        from: "laptop",
        agent: "kubectl/v1.34.3",
        verb: "get",
        ..write(21, "a")
    };
    let fence = |second| by_plugin(second, "kubectl-lease-fence_1");
    for (between, with_bodies, without) in [
        (vec![label], "20 Lost:Unknown", "20 Unknown:Unknown"),
        (vec![failed], "20 Lost:Overloaded", "20 Lost:Overloaded"),
        (
            vec![own_release],
            "21 Released:Shutdown",
            "21 Unknown:Unknown",
        ),
        (
            vec![fence(21), fence(26), by_plugin(39, "")],
            "21 Fenced:Displaced",
            "21 Fenced:Displaced",
        ),
        (
            vec![by_plugin(39, "")],
            "20 Released:Unknown",
            "39 Released:Displaced",
        ),
        (
            vec![AuditedCall {
                verb: "delete",
                ..by_plugin(21, "")
            }],
            "21 Deleted:Displaced",
            "21 Deleted:Displaced",
        ),
    ] {
        let calls = [renewals("a", 0, 20), between, renewals("b", 40, 50)].concat();
        for (has_body, ending) in [(true, with_bodies), (false, without)] {
            let found = leaders(&[&file(&calls, |call| call.line(has_body))]);
            assert_eq!(
                found,
                format!("a <0-{ending}, b 40-"),
                "with bodies: {has_body}"
            );
        }
    }
}

#[test]
fn an_edit_during_a_leadership_does_not_split_it() {
    let edit = AuditedCall {
        from: "laptop",
        agent: "argocd/v2",
        verb: "patch",
        ..write(11, "a")
    };
    let calls = [renewals("a", 0, 10), vec![edit], renewals("a", 12, 20)].concat();
    for has_body in [true, false] {
        assert_eq!(
            leaders(&[&file(&calls, |call| call.line(has_body))]),
            "a <0-"
        );
    }
}

#[test]
fn a_holder_that_an_annotation_quotes_is_not_taken_for_the_spec() {
    let record = json!({"spec": {"holderIdentity": "old", "renewTime": "then"}}).to_string();
    let annotated = format!(
        r#"{{"metadata":{},"spec":"#,
        json!({"annotations": {"a": record}})
    );
    let calls = [
        renewals("a", 0, 20),
        vec![AuditedCall {
            from: "a",
            ..write(21, "")
        }],
    ]
    .concat();
    let log = file(&calls, |call| {
        call.line(true).replace(r#"{"spec":"#, &annotated)
    });
    assert_eq!(leaders(&[&log]), "a <0-21 Released:Shutdown");
}

#[test]
fn every_clouds_export_gives_the_same_leaders() {
    let failed = AuditedCall {
        code: 429,
        ..write(22, "a")
    };
    let calls = [renewals("a", 0, 20), vec![failed], renewals("b", 40, 50)].concat();
    let newest_first: Vec<AuditedCall> = calls.iter().rev().cloned().collect();
    let list =
        |entry: &dyn Fn(&AuditedCall) -> Value| Value::from_iter(newest_first.iter().map(entry));
    let cloudwatch = |call: &AuditedCall| json!({"logStreamName": "kube-apiserver-audit-1", "message": call.line(true)});
    let azure = |call: &AuditedCall| json!({"category": "kube-audit", "properties": {"log": call.line(true)}});
    let rows: Vec<Value> = calls.iter().map(AuditedCall::azure_row).collect();
    let cells =
        |row: &Value| -> Vec<Value> { row.as_object().unwrap().values().cloned().collect() };
    let columns: Vec<&str> = rows[0]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    let mut table = columns.join(",");
    for row in &rows {
        let quoted = |cell: &Value| format!("\"{}\"", cell.as_str().unwrap().replace('"', "\"\""));
        table += &format!(
            "\n{}",
            cells(row).iter().map(quoted).collect::<Vec<_>>().join(",")
        );
    }
    let tables = json!({"tables": [{
        "columns": columns.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "rows": rows.iter().map(cells).collect::<Value>(),
    }]});
    let lines: Vec<String> = calls.iter().map(|call| call.line(true)).collect();
    for export in [
        file(&calls, |call| call.google().to_string()),
        format!("{:#}", list(&AuditedCall::google)),
        file(&calls, |call| cloudwatch(call).to_string()),
        format!("{:#}", json!({"events": list(&cloudwatch)})),
        file(&calls, |call| {
            format!("{} {}", at(call.second), call.line(true))
        }),
        file(&calls, |call| azure(call).to_string()),
        json!({"records": list(&azure)}).to_string(),
        list(&AuditedCall::azure_row).to_string(),
        table,
        tables.to_string(),
        format!(
            r#"{{"kind":"EventList","metadata":{{}},"items":[{}]}}"#,
            lines.join(",")
        ),
        lines.concat(),
        format!(
            "{}{}",
            "starting the API server\n".repeat(500),
            lines.join("\n")
        ),
        file(&calls, |call| {
            call.google().to_string().replace(":15,", ":15.0,")
        }),
        // Keys in another order are parsed in full.
        file(&calls, |call| {
            serde_json::from_str::<Value>(&call.line(true))
                .unwrap()
                .to_string()
        }),
    ] {
        assert_eq!(
            leaders(&[&export]),
            "a <0-20 Lost:Overloaded, b 40-",
            "{export}"
        );
    }
}

#[test]
fn the_logs_of_two_servers_merge() {
    let first = [renewals("a", 0, 20), renewals("a", 80, 100)].concat();
    let files = [first, renewals("b", 40, 60)].map(|calls| file(&calls, |call| call.line(true)));
    assert_eq!(
        leaders(&[&files[0], &files[1]]),
        "a <0-20 Lost:Unknown, b 40-60 Lost:Unknown, a 80-"
    );
}

#[test]
fn a_leader_that_falls_silent_before_the_log_ends_is_not_present() {
    let standby = AuditedCall {
        code: 403,
        ..write(300, "b")
    };
    let calls = [renewals("a", 0, 20), vec![standby]].concat();
    assert_eq!(
        leaders(&[&file(&calls, |call| call.line(true))]),
        "a <0-20 Lost:Unknown"
    );
}

#[test]
fn a_missing_file_is_not_seen_and_ends_no_leader() {
    let acquired = format!(r#""acquireTime":"{}","renewTime""#, at(300).with_micros());
    let first = file(&renewals("a", 0, 20), |call| call.line(true));
    let last = file(&renewals("b", 600, 620), |call| {
        call.line(true).replace(r#""renewTime""#, &acquired)
    });
    for files in [&[first.as_str(), &last][..], &[&(first.clone() + &last)]] {
        let seen = sightings(files).leases.into_values().next().unwrap();
        assert!(
            seen.interruptions
                .iter()
                .all(|gap| (gap.from, gap.to) == (at(20), at(600)))
        );
        assert!(!seen.interruptions.is_empty());
        assert_eq!(rows(seen), "a <0-<300 Unknown:Unknown, b 300-");
    }
}

#[test]
fn a_dry_run_changes_nothing() {
    let delete = AuditedCall {
        verb: "delete",
        ..by_plugin(21, "")
    };
    let mut labelled = by_plugin(21, "rival").google();
    labelled["labels"] = json!({"command.gke.io/dryRun": "All"});
    for (has_body, dry_run) in [
        (
            true,
            delete
                .line(true)
                .replace(&delete.body(), r#"{"dryRun":["All"]}"#),
        ),
        (true, delete.line(true).replace("timeout=5s", "dryRun=All")),
        (true, labelled.to_string()),
        (false, delete.line(false)),
    ] {
        let [before, after] = [(0, 20), (22, 30)]
            .map(|(from, to)| file(&renewals("a", from, to), |call| call.line(has_body)));
        assert_eq!(
            leaders(&[&format!("{before}{dry_run}\n{after}")]),
            "a <0-",
            "{dry_run}"
        );
    }
}

#[test]
fn a_denied_write_that_names_another_holder_is_not_the_leaders() {
    let denied = AuditedCall {
        from: "a",
        code: 403,
        ..write(36, "c")
    };
    let calls = [renewals("a", 0, 20), vec![denied], renewals("b", 40, 50)].concat();
    assert_eq!(
        leaders(&[&file(&calls, |call| call.line(true))]),
        "a <0-20 Lost:Unknown, b 40-"
    );
}

#[test]
fn renewals_take_no_memory() {
    let mut random = fastrand::Rng::with_seed(5);
    for interval in [2, 26, 300] {
        let mut second = 0;
        let mut renewal = || {
            second += random.i64(interval..=2 * interval);
            write(second, "a").line(false) + "\n"
        };
        let mut reader = AuditReader::new(&|_| true);
        for line in (0..3000).map(|_| renewal()) {
            if !reader.takes_unparsed(line.as_bytes()) {
                reader.add(&serde_json::from_str(&line).unwrap()).unwrap();
            }
        }
        assert!(
            reader.writes[0].len() < 10,
            "{interval}: {}",
            reader.writes[0].len()
        );
    }
}
