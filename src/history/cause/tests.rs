use crate::history::cause::errors::cause_of;
use crate::history::cause::explanation::TroubleOutcome;
use crate::history::cause::kind::{Cause, CauseKind, Denial};
use crate::history::log::background::BackgroundKind;
use crate::history::timeline::tests::merged;

const CAMPAIGN: &str = "attempting to acquire leader lease ns/a...";
const ACQUIRED: &str = "successfully acquired lease ns/a";
const GAVE_UP: &str = "failed to renew lease ns/a: context deadline exceeded";
const LOST: &str = "leader election lost";
const DENIED: &str = "Failed to update lock: Unauthorized";
const FORBIDDEN: &str = "error retrieving resource lock ns/a: it is forbidden";
const REFUSED: &str =
    "error retrieving resource lock ns/a: dial tcp 192.0.2.1:443: connection refused";
const LATE: &str = "Failed to update lock: context deadline exceeded";
const CONFLICT: &str = "Failed to update lock: the object has been modified";
const LIMITER: &str = "error retrieving resource lock ns/a: client rate limiter Wait returned an error: context deadline exceeded";
const WAITED: &str = "Waited for 4.2s due to client-side throttling, not priority and fairness, request: GET:https://h/api/v1/pods";
const UNRELEASED: &str = "Failed to release lock: the object has been modified";
const OWN_ERROR: &str = r#""problem running manager" err="no matches for kind Cart""#;
const HELD: &str = "lock is held by b and has not yet expired";

/// Each message with the second at which it is logged.
fn log(messages: &[(u32, &str)]) -> String {
    let line = |(second, message): &(u32, &str)| {
        format!(
            "I0301 10:{:02}:{:02}.0 1 a.go:1] {message}\n",
            second / 60,
            second % 60
        )
    };
    messages.iter().map(line).collect()
}

fn likely(files: &[&str]) -> Option<Cause> {
    merged(files).leases[0]
        .explanation()
        .map(|found| found.cause.clone())
}

#[test]
fn an_error_names_its_cause() {
    let denial = Denial {
        user: "system:serviceaccount:ns:app".into(),
        verb: "get".into(),
        resource: "endpoints".into(),
        namespace: Some("ns".into()),
    };
    for (error, cause) in [
        (
            r#"failed calling webhook "a.io": dial tcp 10.0.0.1:443: i/o timeout"#,
            Cause::Webhook(Some("a.io".into())),
        ),
        (
            r#""a" is forbidden: ValidatingAdmissionPolicy 'owners' with binding 'b' denied request"#,
            Cause::Policy(Some("owners".into())),
        ),
        (r#"namespaces "ns" not found"#, Cause::Namespace),
        (
            r#""a" is forbidden: User "system:serviceaccount:ns:app" cannot get resource "endpoints" in API group "" in the namespace "ns""#,
            Cause::Forbidden(Some(denial)),
        ),
        (
            r#"is forbidden: User "system:node:n2" cannot get: can only access node lease with the same name as the requesting node"#,
            Cause::OtherNode("n2".into()),
        ),
        (
            r#""a" is forbidden: exceeded quota: counts, requested: x=1"#,
            Cause::Quota("counts".into()),
        ),
        (
            r#"is forbidden: GKE Warden authz [denied by managed-namespaces-limitation]"#,
            Cause::ManagedNamespace,
        ),
        (
            r#"Lease.coordination.k8s.io "A" is invalid: metadata.name: bad (e.g. 'x')"#,
            Cause::Invalid("metadata.name: bad".into()),
        ),
        (
            "etcdserver: mvcc: database space exceeded",
            Cause::Datastore(BackgroundKind::Full),
        ),
        (
            "dial tcp: lookup api.example.com on 10.0.0.10:53: i/o timeout",
            Cause::Dns,
        ),
        ("HTTP-Code: 403", Cause::Forbidden(None)),
        ("Unauthorized", Cause::Unauthorized),
        (
            "x509: certificate has expired or is not yet valid",
            Cause::Certificate,
        ),
        ("etcdserver: request timed out", Cause::DatastoreError),
        (
            "the server has received too many requests",
            Cause::Overloaded,
        ),
        (
            r#"Put "https://h?timeout=5s": dial tcp 10.0.0.1:443: connect: connection refused"#,
            Cause::Unreachable,
        ),
        (
            "write tcp 10.0.0.2:1->10.0.0.1:443: write: broken pipe",
            Cause::Unreachable,
        ),
        (
            "the server is currently unable to handle the request",
            Cause::Unavailable,
        ),
        (
            "net/http: request canceled (Client.Timeout exceeded while awaiting headers)",
            Cause::Timeout,
        ),
        (
            "client rate limiter Wait returned an error: context deadline exceeded",
            Cause::DeadlinePassed,
        ),
        (
            "the object has been modified; please apply your changes",
            Cause::Conflict,
        ),
        ("as (409)", Cause::Conflict),
        (
            "StorageError: invalid object, Precondition failed: UID in precondition: 1, UID in object meta: ",
            Cause::Deleted,
        ),
        (
            r#"Put "https://h?timeout=5s": context canceled"#,
            Cause::Shutdown,
        ),
        (r#"HTTPError{message: "timeout"}"#, Cause::Timeout),
        ("deadline has elapsed", Cause::Timeout),
        ("timeout: 5s, Timeout=5s, errors: 0", Cause::OtherError),
        ("rpc error: code = Unknown desc = no", Cause::OtherError),
        ("something new", Cause::OtherError),
    ] {
        assert_eq!(cause_of(error), cause, "{error}");
    }
}

#[test]
fn a_loss_is_explained_by_its_cause_and_not_by_a_symptom() {
    for (messages, cause) in [
        (&[][..], None),
        (&[(300, LOST)], Some(Cause::Unexplained)),
        (&[(300, GAVE_UP), (300, LOST)], Some(Cause::NoRequestFailed)),
        (
            &[(290, CONFLICT), (300, LIMITER), (300, GAVE_UP)],
            Some(Cause::Conflict),
        ),
        (
            &[(193, CONFLICT), (300, LATE), (300, GAVE_UP)],
            Some(Cause::Conflict),
        ),
        (
            &[(300, LIMITER), (300, GAVE_UP)],
            Some(Cause::DeadlinePassed),
        ),
        (
            &[(296, WAITED), (300, LIMITER), (300, GAVE_UP)],
            Some(Cause::Throttled),
        ),
        (
            &[(296, WAITED), (297, REFUSED), (300, GAVE_UP)],
            Some(Cause::Unreachable),
        ),
        (
            &[(295, LATE), (297, CONFLICT), (300, LOST)],
            Some(Cause::Timeout),
        ),
        (
            &[(295, LATE), (300, LOST), (310, DENIED)],
            Some(Cause::Timeout),
        ),
        (
            &[(295, HELD), (300, GAVE_UP)],
            Some(Cause::Taken(Some("b".into()))),
        ),
        (
            &[(292, REFUSED), (298, FORBIDDEN), (300, GAVE_UP)],
            Some(Cause::Unreachable),
        ),
        (
            &[(292, FORBIDDEN), (298, FORBIDDEN), (300, GAVE_UP)],
            Some(Cause::Forbidden(None)),
        ),
        (
            &[(295, LATE), (300, GAVE_UP), (301, UNRELEASED)],
            Some(Cause::Timeout),
        ),
        (
            &[(300, LATE), (300, GAVE_UP), (300, UNRELEASED)],
            Some(Cause::DeadlinePassed),
        ),
        (&[(300, UNRELEASED), (300, LOST)], Some(Cause::Unexplained)),
        (&[(300, LOST), (303, OWN_ERROR)], Some(Cause::OwnError)),
        (&[(300, "panic: nil map")], Some(Cause::OwnError)),
        (
            &[(295, REFUSED), (300, LOST), (300, OWN_ERROR)],
            Some(Cause::Unreachable),
        ),
        (
            &[(300, "stepping down as leader: request timed out")],
            Some(Cause::Timeout),
        ),
        // These failures were overcome.
        (
            &[(230, DENIED), (295, LATE), (300, GAVE_UP)],
            Some(Cause::Timeout),
        ),
        (
            &[(230, DENIED), (300, GAVE_UP)],
            Some(Cause::NoRequestFailed),
        ),
        (
            &[(290, DENIED), (295, ACQUIRED), (300, GAVE_UP)],
            Some(Cause::NoRequestFailed),
        ),
    ] {
        assert_eq!(
            likely(&[&(log(&[(0, ACQUIRED)]) + &log(messages))]),
            cause,
            "{messages:?}"
        );
    }
}

#[test]
fn each_loss_has_its_own_cause() {
    let night = log(&[
        (0, ACQUIRED),
        (95, REFUSED),
        (100, GAVE_UP),
        (100, LOST),
        (101, CAMPAIGN),
        (110, ACQUIRED),
        (150, CONFLICT),
        (160, GAVE_UP),
        (161, LOST),
        (162, CAMPAIGN),
        (163, FORBIDDEN),
    ]);
    let timeline = merged(&[&night]);
    let lease = &timeline.leases[0];
    let causes: Vec<_> = lease.losses.iter().map(|loss| loss.cause.clone()).collect();
    assert_eq!(causes, [Cause::Unreachable, Cause::Conflict]);
    assert_eq!(
        lease.trouble_since_loss().unwrap().cause,
        Cause::Forbidden(None)
    );
}

#[test]
fn a_candidates_trouble_is_what_kept_it_waiting() {
    for (messages, cause, outcome) in [
        (
            &[(5, REFUSED), (30, REFUSED), (41, FORBIDDEN), (44, ACQUIRED)][..],
            Cause::Unreachable,
            TroubleOutcome::Overcome,
        ),
        (
            &[(5, REFUSED), (30, FORBIDDEN), (50, FORBIDDEN)],
            Cause::Forbidden(None),
            TroubleOutcome::Open,
        ),
        (
            &[(5, REFUSED), (7, HELD), (9, HELD)],
            Cause::HeldByAnother(Some("b".into())),
            TroubleOutcome::Open,
        ),
    ] {
        let timeline = merged(&[&(log(&[(0, CAMPAIGN)]) + &log(messages))]);
        let found = timeline.leases[0].explanation().unwrap();
        assert_eq!(
            (&found.cause, found.outcome),
            (&cause, outcome),
            "{messages:?}"
        );
    }
    assert_eq!(likely(&[&log(&[(0, CAMPAIGN), (9, LOST)])]), None);
}

#[test]
fn one_conflict_that_client_go_retries_is_no_trouble() {
    let retried = "Failed to update lock optimistically: the object has been modified, falling back to slow path";
    for (messages, cause) in [
        (&[(4, retried)][..], None),
        (
            &[(
                4,
                "Failed to update lock optimitically: the object has been modified",
            )],
            None,
        ),
        (&[(4, retried), (90, retried)], None),
        (&[(4, retried), (6, retried)], Some(Cause::Conflict)),
        (&[(4, retried), (14, GAVE_UP)], Some(Cause::Conflict)),
    ] {
        let leader = log(&[(0, ACQUIRED)]) + &log(messages);
        assert_eq!(likely(&[&leader]), cause, "{messages:?}");
    }
}

#[test]
fn a_standbys_failure_does_not_explain_the_leaders_loss() {
    let leader = log(&[(0, ACQUIRED), (290, CONFLICT), (300, GAVE_UP)]);
    assert_eq!(
        likely(&[&leader, &log(&[(295, FORBIDDEN)])]),
        Some(Cause::Conflict)
    );
}

#[test]
fn the_datastores_own_lines_explain_a_timeout_at_that_time() {
    let leader = log(&[(0, ACQUIRED), (295, LATE), (300, GAVE_UP)]);
    let etcd = |second: &str, fields: &str| {
        format!(r#"{{"level":"warn","ts":"2026-03-01T10:04:{second}Z",{fields}}}"#)
    };
    for (line, kind) in [
        (
            etcd("57.1", r#""msg":"slow fdatasync","took":"6.1s""#),
            Some(BackgroundKind::SlowDisk),
        ),
        (
            etcd("57.1", r#""msg":"apply request took too long","took":"4s""#),
            Some(BackgroundKind::SlowEtcd),
        ),
        (
            etcd(
                "57.1",
                r#""msg":"retrying of unary invoker failed","error":"rpc error: code = Unavailable""#,
            ),
            Some(BackgroundKind::SlowEtcd),
        ),
        (
            etcd(
                "57.1",
                r#""msg":"retrying of unary invoker failed","error":"etcdserver: mvcc: required revision has been compacted""#,
            ),
            None,
        ),
        (
            etcd(
                "57.1",
                r#""msg":"failed to apply request","took":"2µs","error":"etcdserver: no space""#,
            ),
            Some(BackgroundKind::Full),
        ),
        (
            etcd("57.1", r#""msg":"Slow SQL: SELECT 1","duration":"1.6s""#),
            Some(BackgroundKind::SlowSql),
        ),
        (
            etcd("57.1", r#""msg":"Slow SQL: SELECT 1","duration":"0.6s""#),
            None,
        ),
        (
            etcd(
                "57.1",
                r#""msg":"Slow SQL (started: x) (total time: 3.5s): SELECT 1""#,
            ),
            Some(BackgroundKind::SlowSql),
        ),
        (
            etcd("57.1", r#""msg":"error while range: database is locked""#),
            Some(BackgroundKind::SlowSql),
        ),
        (
            etcd(
                "57.1",
                r#""msg":"apply request took too long","took":"130ms""#,
            ),
            None,
        ),
        (
            etcd("01.1", r#""msg":"slow fdatasync","took":"6.1s""#),
            None,
        ),
    ] {
        let expected = kind.map_or(Cause::Timeout, Cause::Datastore);
        assert_eq!(likely(&[&leader, &line]), Some(expected), "{line}");
    }
}

#[test]
fn leases_lost_together_are_one_incident_with_one_cause() {
    let other = |second| {
        let failed = "error retrieving resource lock ns/b: etcdserver: leader changed";
        log(&[
            (second, failed),
            (second, "failed to renew lease ns/b: timed out"),
        ])
    };
    let leader = log(&[(295, LATE), (300, GAVE_UP)]);
    for (second, incidents, kind) in [(304, 1, CauseKind::Datastore), (400, 0, CauseKind::Timeout)]
    {
        let timeline = merged(&[&leader, &other(second)]);
        let found = timeline.leases[0].explanation().unwrap();
        assert_eq!(
            (timeline.incidents.len(), found.cause.kind()),
            (incidents, kind)
        );
    }
}

#[test]
fn trouble_is_shown_even_when_no_loss_was_logged() {
    for (message, cause) in [
        (
            "Waited for 4.2s due to client-side throttling, request: PUT:https://h/namespaces/ns/leases/a",
            Cause::Throttled,
        ),
        (
            r#"Failed to update lock: leases.coordination.k8s.io "a" not found"#,
            Cause::Missing,
        ),
        (
            r#"Failed to release lock: Lease.coordination.k8s.io "a" is invalid: must be over 0"#,
            Cause::InvalidRelease("must be over 0".into()),
        ),
        (
            r#""failed to apply request" request="key:/registry/leases/ns/a" error="etcdserver: no space""#,
            Cause::Datastore(BackgroundKind::Full),
        ),
        (
            "Found existing lock\t{\"LockOwner\": \"b\"}",
            Cause::OwnedByPod(Some("b".into())),
        ),
    ] {
        assert_eq!(likely(&[&log(&[(0, message)])]), Some(cause), "{message}");
    }
    assert_eq!(merged(&[&log(&[(0, WAITED)])]).throttling.len(), 1);
}

#[test]
fn leases_that_one_process_loses_together_were_not_taken() {
    let paused = log(&[
        (0, ACQUIRED),
        (300, GAVE_UP),
        (300, &GAVE_UP.replace("ns/a", "ns/b")),
    ]);
    let timeline = merged(&[&paused, &log(&[(280, ACQUIRED)])]);
    let causes: Vec<_> = timeline
        .leases
        .iter()
        .map(|lease| &lease.losses[0].cause)
        .collect();
    assert_eq!(causes, [&Cause::Paused, &Cause::Paused]);
}

#[test]
fn klogs_local_times_take_the_zone_of_their_programs_other_lines() {
    let kine =
        "time=\"2026-03-01T10:04:57+02:00\" level=info msg=\"Slow SQL: SELECT 1\" duration=3s\n";
    let k3s = kine.to_owned() + &log(&[(298, LATE), (300, GAVE_UP)]);
    assert_eq!(
        likely(&[&k3s]),
        Some(Cause::Datastore(BackgroundKind::SlowSql))
    );
}
