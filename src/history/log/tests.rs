use serde_json::json;

use crate::history::timeline::tests::merged;

const KLOG: &str = "E0301 10:00:00.000000       1 leaderelection.go:436]";

/// Each event as `Kind namespace/name`, with `?` for what is not known, and then any holder.
fn events(log: &str) -> String {
    let mut events = Vec::new();
    for lease in merged(&[log]).leases {
        let part = |part: &Option<String>| part.clone().unwrap_or("?".into());
        let (namespace, name) = (part(&lease.lease.namespace), part(&lease.lease.name));
        for entry in lease.entries {
            let kind = <&str>::from(entry.event.kind);
            let holder = entry.event.holder.map(|holder| format!(" {holder}"));
            events.push(format!(
                "{kind} {namespace}/{name}{}",
                holder.unwrap_or_default()
            ));
        }
    }
    events.join(", ")
}

fn check_messages(table: &[(&str, &str)]) {
    for (message, expected) in table {
        assert_eq!(events(&format!("{KLOG} {message}")), *expected, "{message}");
    }
}

#[test]
fn both_of_client_gos_wordings_give_the_event_and_the_lease() {
    check_messages(&[
        (
            "attempting to acquire leader lease  ns/a.b.io...",
            "Campaigning ns/a.b.io",
        ),
        (
            r#""Attempting to acquire leader lease..." lock="ns/a""#,
            "Campaigning ns/a",
        ),
        ("successfully acquired lease ns/a", "Acquired ns/a"),
        (
            r#""Successfully acquired lease" logger="x" lock="ns/a""#,
            "Acquired ns/a",
        ),
        (
            "error retrieving resource lock ns/a: EOF",
            "RequestFailed ns/a",
        ),
        (
            r#""Error retrieving lease lock" err="EOF" lock="ns/a""#,
            "RequestFailed ns/a",
        ),
        (
            r#""Error initially creating lease lock" err="EOF" lock="ns/a""#,
            "RequestFailed ns/a",
        ),
        (
            r#"Failed to update lock optimitically: Put "https://h/namespaces/ns/leases/a?t=1""#,
            "RequestFailed ns/a",
        ),
        (
            r#""Failed to update lease" err="Put \"https://h/namespaces/ns/leases/a\": EOF""#,
            "RequestFailed ns/a",
        ),
        (
            r#"Failed to update lock: on leases.coordination.k8s.io "a": modified"#,
            "RequestFailed ?/a",
        ),
        (
            "Failed to update lock: etcdserver: request timed out",
            "RequestFailed ?/?",
        ),
        (
            r#"Failed to update lock: leases.coordination.k8s.io "a" is forbidden: no in the namespace "ns""#,
            "Forbidden ns/a",
        ),
        (
            "error initially creating leader election record: leases.coordination.k8s.io is forbidden: no",
            "Forbidden ?/?",
        ),
        (
            "failed to renew lease ns/a: timed out waiting for the condition",
            "RenewFailed ns/a",
        ),
        (
            r#""Failed to renew lease" lock="ns/a" err="context deadline exceeded""#,
            "RenewFailed ns/a",
        ),
        (
            "failed to renew lease database/creds/reader",
            "RenewFailed ?/?",
        ),
        (
            "Failed to release lock: resource name may not be empty",
            "ReleaseFailed ?/?",
        ),
        (
            r#""Failed to release lease" err="EOF" lock="ns/a""#,
            "ReleaseFailed ns/a",
        ),
        (r#""Leaderelection lost""#, "Lost ?/?"),
        (r#""leaderelection lost/stopped""#, "Lost ?/?"),
        (
            r#""problem running manager" err="leader election lost""#,
            "Lost ?/?",
        ),
        (
            "lock is held by b_1 and has not yet expired",
            "Waiting ?/? b_1",
        ),
        (
            r#""Lease is held by and has not yet expired" lock="ns/a" holder="b_1""#,
            "Waiting ns/a b_1",
        ),
        ("successfully renewed lease ns/a", ""),
        ("Starting apiserver lease garbage collector", ""),
    ]);
}

#[test]
fn coordinated_election_and_programs_built_on_client_go_are_understood() {
    check_messages(&[
        (
            "lock is held by b and has not yet expired: ns/a",
            "Waiting ns/a b",
        ),
        (
            r#""Lease is held and has not yet expired" lock="ns/a" holder="b""#,
            "Waiting ns/a b",
        ),
        ("lock has expired: ns/a", "Waiting ns/a"),
        ("lease lock not found: ns/a", "Waiting ns/a"),
        (
            r#""Lease is marked as 'end of term'" lock="ns/a""#,
            "Waiting ns/a",
        ),
        (
            "leader election lock lost: mesh-status",
            "Lost ?/mesh-status",
        ),
        (r#""Stopped leading""#, "Lost ?/?"),
        (r#""New leader detected" leader="b""#, "NewLeader ?/? b"),
        (
            r#"b stopped leading {"object": {"namespace": "ns", "name": "a"}, "reason": "LeaderElection"}"#,
            "Stopped ns/a",
        ),
    ]);
}

#[test]
fn electors_in_other_languages_are_understood() {
    check_messages(&[
        (
            "Attempting to acquire leader lease 'LeaseLock: ns - a (b)'...",
            "Campaigning ns/a",
        ),
        (
            "Successfully Acquired leader lease 'LeaseLock: ns - a (b)'",
            "Acquired ns/a b",
        ),
        (
            "Exception occurred while acquiring lock 'ConfigMapLock: ns - a (b) retrying...'",
            "RequestFailed ns/a",
        ),
        (
            "Exception occurred while releasing lock 'LeaseLock: ns - a (b)'",
            "ReleaseFailed ns/a",
        ),
        (
            "Renew deadline reached after 10 seconds while renewing lock LeaseLock: ns - a (b)",
            "RenewFailed ns/a",
        ),
        ("Leader changed from null to b", "NewLeader ?/? b"),
        ("Start leader election with lock ns/a", "Campaigning ns/a"),
        ("Successfully acquired lease, became leader", "Acquired ?/?"),
        ("Error retrieving resource lock ns/a", "RequestFailed ns/a"),
        ("Failed to renew lease, lose leadership", "RenewFailed ?/?"),
        (
            "LeaderElection lock is currently held by b",
            "NewLeader ?/? b",
        ),
        ("b is a follower", "Campaigning ?/?"),
        ("INFO:root:b successfully acquired lease", "Acquired ?/? b"),
        ("leader b has successfully acquired lease", ""),
        (
            "Error retrieving resource lock cart as Forbidden",
            "RequestFailed ?/cart",
        ),
        (
            "yet to finish lease_duration, lease held by b and has not expired",
            "Waiting ?/? b",
        ),
        (
            "Max retries exceeded with url: /apis/coordination.k8s.io/v1/namespaces/ns/leases/a (Caused by",
            "RequestFailed ns/a",
        ),
        ("lease: successfully acquired lease cart", "Acquired ?/cart"),
        ("successfully released lease cart", "Released ?/cart"),
        (
            "failed to renew the Lease in Kubernetes: x",
            "RequestFailed ?/?",
        ),
        (
            "lease lock state has been changed identity=b is_leader=true",
            "Acquired ?/? b",
        ),
        (
            "lease is actually locked by other identity identity=c holder=b",
            "Waiting ?/? b",
        ),
        (
            "Error claiming lease, retrying... error=failed to get lease",
            "RequestFailed ?/?",
        ),
        (
            "error trying to become leader: HTTP-Code: 403",
            "RequestFailed ?/?",
        ),
        (
            r#"Api(message: "leases.coordination.k8s.io \"a\" is forbidden: User \"u\" cannot get x in the namespace \"ns\"")"#,
            "Forbidden ns/a",
        ),
    ]);
}

#[test]
fn a_kubelets_line_is_about_its_nodes_lease() {
    for message in [
        r#""Failed to ensure lease exists, will retry" err="Unauthorized""#,
        "failed to ensure node lease exists, will retry in 7s, error: Unauthorized",
        "failed to update node lease, error: Unauthorized",
        r#""Failed to update lease" err="Unauthorized""#,
        r#""failed to update lease using latest lease, fallback to ensure lease" err="failed 5 attempts to update lease""#,
    ] {
        let line = format!("Mar 01 10:00:00 n1 kubelet[7]: {KLOG} {message}");
        assert_eq!(
            events(&line),
            "RequestFailed kube-node-lease/n1",
            "{message}"
        );
    }
    let in_k3s = format!(
        "{KLOG} successfully acquired lease ns/a\n{KLOG} Failed to ensure lease exists: EOF"
    );
    assert_eq!(events(&in_k3s), "RequestFailed ?/?, Acquired ns/a");
}

#[test]
fn with_several_elections_a_line_is_placed_only_by_evidence() {
    let start = "successfully acquired lease ns/aa\nsuccessfully acquired lease ns/bb\n";
    for (rest, expected) in [
        ("leader election lost", "Lost ?/?"),
        ("leader election lock lost: aa", "Lost ns/aa"),
        ("Failed to update lock: EOF", "RequestFailed ?/?"),
        (
            "Failed to update lock: EOF\nfailed to renew lease ns/aa: late",
            "RequestFailed ns/aa",
        ),
        (
            "lock is held by c and has not yet expired\nfailed to acquire lease ns/aa",
            "Waiting ns/aa",
        ),
        (
            "error retrieving resource lock ns/a>",
            "RequestFailed ns/aa",
        ),
        ("error retrieving resource lock ns/c", "RequestFailed ns/?"),
    ] {
        let found = events(&format!("{start}{rest}"));
        assert!(found.contains(expected), "{rest}: {found}");
    }
}

#[test]
fn a_line_wrapped_at_any_column_keeps_its_lease() {
    let first = format!("{KLOG} successfully acquired lease ns/other\n");
    for (message, kind) in [
        (
            "error retrieving resource lock shop/cart-operator: Get \"https://h/a\": EOF",
            "RequestFailed",
        ),
        (
            "failed to renew lease shop/cart-operator: context deadline exceeded",
            "RenewFailed",
        ),
        ("successfully acquired lease shop/cart-operator", "Acquired"),
        (
            r#""Error retrieving lease lock" err="connection refused" lock="shop/cart-operator""#,
            "RequestFailed",
        ),
        (
            r#"Failed to update lock: Put "https://h/namespaces/shop/leases/cart-operator?timeout=5s": EOF"#,
            "RequestFailed",
        ),
    ] {
        let line = format!("{KLOG} {message}");
        for width in 60..line.len() {
            let rows: Vec<&[u8]> = line.as_bytes().chunks(width).collect();
            let wrapped = String::from_utf8(rows.join(&b'\n')).unwrap();
            let expected = format!("Acquired ns/other, {kind} shop/cart-operator");
            assert_eq!(
                events(&format!("{first}{wrapped}\n")),
                expected,
                "{wrapped}"
            );
        }
    }
}

#[test]
fn an_exception_under_a_line_is_its_error() {
    let log = "2026-03-01 10:00:00 ERROR Exception occurred while acquiring lock 'LeaseLock: ns - a (b)'\n\
               java.net.ConnectException: Connection refused\n\tat x.Y(Y.java:1)\n";
    let message = &merged(&[log]).leases[0].entries[0].event.message;
    assert!(
        message.ends_with("(b)': java.net.ConnectException: Connection refused"),
        "{message}"
    );
}

#[test]
fn every_export_gives_the_message_its_time_and_its_pod() {
    let (message, time) = (
        r#"failed to renew lease ns/a: "late", again"#,
        "2026-03-01T10:00:00.5Z",
    );
    let (line, cell) = (
        format!("E0301 10:00:00.5 1 a.go:1] {message}"),
        message.replace('"', "\"\""),
    );
    let nanoseconds = "1772359200500000000";
    let documents = [
        json!([{"jsonPayload": {"message": message}, "timestamp": time, "resource": {"labels": {"pod_name": "p"}}}]),
        json!([{"textPayload": line, "timestamp": time, "resource": {"labels": {"pod_name": "p"}}}]),
        json!({"events": [{"timestamp": 1772359200500u64, "message": json!({"log": line, "kubernetes": {"pod_name": "p"}}).to_string()}]}),
        json!({"results": [[{"field": "@timestamp", "value": time}, {"field": "@message", "value": line}, {"field": "pod_name", "value": "p"}]]}),
        json!({"hits": {"total": 1, "hits": [{"_source": {"@timestamp": time, "message": line, "kubernetes": {"pod": {"name": "p"}}}}]}}),
        json!({"data": {"result": [{"stream": {"pod": "p"}, "values": [[nanoseconds, line]]}]}}),
        json!([{"line": line, "timestamp": nanoseconds, "fields": {"pod": "p"}}]),
        json!({"result": {"_raw": line, "_time": time, "pod_name": "p"}}),
        json!({"LogMessage": line, "PodName": "p", "TimeGenerated": time}),
    ];
    let mut files = vec![
        format!("Date,Pod Name,Message\n{time},p,\"{cell}\"\n"),
        format!(
            "Export\r\n\r\n\"TimeGenerated [UTC]\";PodName;LogMessage\r\n{time};p;\"{cell}\"\r\n"
        ),
        format!(
            "@timestamp\tkubernetes.pod.name\tmessage\nMar 1, 2026 @ 10:00:00.500\tp\t\"{cell}\""
        ),
    ];
    files.push(format!("```json\n{:#}\n```\n", documents[0]));
    files.extend(
        documents
            .iter()
            .flat_map(|document| [format!("{document}"), format!("{document:#}")]),
    );
    for file in files {
        let timeline = merged(&[&file]);
        let entries: Vec<_> = timeline
            .leases
            .iter()
            .flat_map(|lease| &lease.entries)
            .collect();
        let found: Vec<_> = entries
            .iter()
            .map(|entry| {
                (
                    entry.event.message.as_str(),
                    entry.at.to_string(),
                    entry.source.pod(),
                )
            })
            .collect();
        assert_eq!(
            found,
            [(message, "2026-03-01T10:00:00.5".to_owned(), Some("p"))],
            "{file}"
        );
    }
}

#[test]
fn a_cluster_info_dump_is_read_pod_by_pod() {
    let section = |pod: &str| {
        let about = format!("logs for container main of pod ns/{pod} ====");
        format!("==== START {about}\nsuccessfully acquired lease ns/{pod}\n==== END {about}\n")
    };
    let objects = "{\n    \"message\": \"x stopped leading\",\n    \"involvedObject\": {}\n}\n";
    let timeline = merged(&[&format!(
        "{objects}{}{objects}{}",
        section("a"),
        section("b")
    )]);
    let pods: Vec<_> = timeline
        .leases
        .iter()
        .flat_map(|lease| &lease.entries)
        .map(|entry| entry.source.pod())
        .collect();
    assert_eq!(pods, [Some("a"), Some("b")]);
}
