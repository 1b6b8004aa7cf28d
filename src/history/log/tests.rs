use serde_json::json;

use crate::history::cause::kind::Cause;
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
        let line = format!("E0301 10:00:00.000000 1 main.go:1] {message}");
        assert_eq!(events(&line), *expected, "{message}");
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
            "Stopped ns/a b",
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
fn recovery_leader_for_life_and_logged_events_are_understood() {
    check_messages(&[
        (
            r#""Attempting to recover leader lease..." lock="ns/a""#,
            "Campaigning ns/a",
        ),
        (
            r#""Successfully recovered lease" lock="ns/a""#,
            "Acquired ns/a",
        ),
        (
            r#""Giving up on recovering leader lease" lock="ns/a""#,
            "Stopped ns/a",
        ),
        (
            r#""Lease lock changed holder" lock="ns/a" holder="b""#,
            "Waiting ns/a b",
        ),
        (
            "attempting to acquire leader lease ns/a....",
            "Campaigning ns/a.",
        ),
        (
            "Found existing lock\t{\"LockOwner\": \"b\"}\nNot the leader. Waiting.",
            "Waiting ?/? b, Waiting ?/? b",
        ),
        (
            r#"Event(v1.ObjectReference{Kind:"Lease", Namespace:"ns", Name:"a", UID:"1"}): type: 'Normal' reason: 'LeaderElection' b became leader"#,
            "Acquired ns/a b",
        ),
        (
            r#""Event occurred" object="ns/a" kind="Lease" type="Normal" reason="LeaderElection" message="b resumed leading""#,
            "Acquired ns/a b",
        ),
    ]);
    for (table, expected) in [
        (
            "ns   21m (x2 over 1h)   Normal   LeaderElection   lease/a   b became leader",
            "Acquired ns/a b",
        ),
        (
            "Name:  a\nNamespace:  ns\nEvents:\n  Normal  LeaderElection  6s  scheduler  b stopped leading",
            "Stopped ns/a b",
        ),
    ] {
        assert_eq!(events(table), expected, "{table}");
    }
}

#[test]
fn any_wording_is_read_but_not_another_systems_lease() {
    check_messages(&[
        ("elected leader lease=a identity=b", "Acquired ?/a b"),
        (
            "lease heartbeat for lease ns/a: dial tcp: connection refused",
            "RequestFailed ns/a",
        ),
        (r#"cannot keep Lease "a": HTTP 429"#, "RequestFailed ?/a"),
        (
            "renewal of the leader lock hit an error: context deadline exceeded",
            "RequestFailed ?/?",
        ),
        (
            "could not release the lease: Unauthorized",
            "ReleaseFailed ?/?",
        ),
        (
            r#"no lease: lease.coordination.k8s.io "a" not found"#,
            "RequestFailed ?/a",
        ),
        (
            "lease error: Key: /registry/leases/ns/a, Precondition failed: UID",
            "RequestFailed ns/a",
        ),
        (
            r#""msg"="no lease" "error"="connection refused""#,
            "RequestFailed ?/?",
        ),
        (
            r#"{"msg":"no lease","err":{"message":"ECONNREFUSED"}}"#,
            "RequestFailed ?/?",
        ),
        ("leadership lost, exiting", "Lost ?/?"),
        ("renewed the lease err=<nil> timeout=5s", ""),
        ("could not acquire the lease, which another holds", ""),
        ("failed to list Pods: etcdserver: leader changed", ""),
        (
            r#""Reconciler error" name="leader-api" err="context deadline exceeded""#,
            "",
        ),
        ("dhclient: failed to renew lease: timed out", ""),
        ("raft: lost leadership at term 7", ""),
        (
            "failed to renew lease: etcdserver: requested lease not found",
            "",
        ),
        (
            "failed to keep alive lease 694d7a3c1b2e9f01: context deadline exceeded",
            "",
        ),
        ("vault: lease renewal failed: connection refused", ""),
        ("panic: no election here", ""),
    ]);
    let known = "successfully acquired lease ns/a\nfailed to acquire lock on the repo: context deadline exceeded";
    assert_eq!(events(known), "Acquired ns/a");
    for (line, expected) in [
        ("2026-03-01 10:00:00 [main] FATAL no disk", ", Exited ns/a"),
        ("2026-03-01 10:00:00 ERROR pq: FATAL: no such role", ""),
        ("2026-03-01 10:00:00 UTC [7] FATAL:  no such role", ""),
    ] {
        let found = events(&format!("successfully acquired lease ns/a\n{line}"));
        assert_eq!(found, format!("Acquired ns/a{expected}"));
    }
}

#[test]
fn an_error_on_the_next_lines_belongs_to_its_first_line() {
    for log in [
        "2026-03-01 10:00:00 ERROR Exception occurred while acquiring lock 'LeaseLock: ns - a (b)'\n\
         io.x.LockException: Unable to update LeaseLock\n\tat io.x.LeaderElector.run(Y.java:1)\n\
         Caused by: java.net.ConnectException: Connection refused\n\t... 3 more",
        "2026-03-01 10:00:00 fail: Ops.LeaderElector[0]\n      Something went wrong\n      \
         System.Net.Http.HttpRequestException: Connection refused (10.0.0.1:443)\n         at Ops.Run()",
        "2026-03-01 10:00:00 fail: Ops.Worker[0]\n      Failed to renew the lease\n      \
         System.Net.Sockets.SocketException (111): Connection refused",
        "2026-03-01 10:00:00,000 ERROR lease renewal failed: (500)\nReason: Internal Server Error\n\
         HTTP response body: {\"kind\":\"Status\",\"message\":\"connection refused\",\"code\":500}",
        "2026-03-01 10:00:00,000 ERROR lease renewal failed\nTraceback (most recent call last):\n  \
         File \"leader.py\", line 1, in renew\n    api.replace()\nConnectionRefusedError: Connection refused",
    ] {
        let with_prefix = |line| format!("[pod/p/c] 2026-03-01T10:00:00.1Z {line}\n");
        let in_docker = |line| {
            format!(
                "{}\n",
                json!({"log": line, "time": "2026-03-01T10:00:00.1Z"})
            )
        };
        let log = format!(
            "{log}\n2026-03-01 10:00:00 ERROR sync failed\na.b.TimeoutException: Unauthorized"
        );
        for file in [
            log.lines().map(with_prefix).collect(),
            log.lines().map(in_docker).collect(),
            log.clone(),
        ] {
            let timeline = merged(&[&file]);
            let [lease] = &timeline.leases[..] else {
                panic!("{file}")
            };
            let found = (lease.entries.len(), lease.explanation().map(|it| &it.cause));
            assert_eq!(found, (1, Some(&Cause::Unreachable)), "{file}");
            assert!(lease.entries[0].event.time.is_some(), "{file}");
        }
    }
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
        json!({"tables": [{"columns": [{"name": "TimeGenerated"}, {"name": "PodName"}, {"name": "LogMessage"}], "rows": [[time, "p", line]]}]}),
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
    files.extend([
        format!(
            "TimeGenerated [UTC],PodName,LogMessage\n\"3/1/2026, 10:00:00.500 AM\",p,\"{cell}\""
        ),
        format!("time,pod_name,message\n{time},p,\"never closed\n{time},p,{message}\n"),
        format!("time\tpod_name\tmessage\n{time}\tp\t\"ready\" a=1\n{time}\tp\t{message}\n"),
    ]);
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
