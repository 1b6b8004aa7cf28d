use serde_json::{Value, json};

use super::*;
use crate::model::examples::{POD, UUID, ago, lease};

/// Each container is its name, whether it runs, and how long ago its last run ended.
fn pod(containers: &[(&str, bool, Option<i64>)]) -> PodRuns {
    let container = |&(name, is_running, ended): &(&str, bool, Option<i64>)| ContainerRuns {
        name: name.into(),
        is_running,
        last_ended: ended.map(|ended| EndedRun {
            id: None,
            started: None,
            finished: ago(ended),
        }),
    };
    PodRuns {
        uid: "uid".into(),
        node: None,
        containers: containers.iter().map(container).collect(),
    }
}

fn has_exited(pod: &PodRuns, marked: Option<&PodRuns>, lease: &Lease) -> bool {
    matches!(exit_evidence(pod, marked, lease), ExitEvidence::Exited(_))
}

#[test]
fn an_exit_on_record_must_be_later_than_the_last_renewal_by_both_clocks() {
    for (renewed, written, ended, expected) in [
        (60, Some(60), Some(59), true),
        (60, Some(60), Some(60), false),
        (60, Some(60), None, false),
        (600, Some(10), Some(59), false),
        (10, Some(600), Some(59), false),
        (60, None, Some(59), false),
    ] {
        let lease = Lease {
            write_time: written.map(ago),
            ..lease(POD, 15, renewed)
        };
        let pod = pod(&[("main", true, ended)]);
        assert_eq!(
            has_exited(&pod, None, &lease),
            expected,
            "{lease:?} {ended:?}"
        );
    }
}

#[test]
fn under_a_fence_the_run_that_was_running_must_end() {
    let fixed = lease(POD, 15, 10);
    let per_run = lease(&format!("{POD}_{UUID}"), 15, 10);
    let running = |ended| pod(&[("main", true, ended)]);
    for (lease, marked, now, expected) in [
        (&fixed, running(Some(99)), running(Some(99)), false),
        (&fixed, running(Some(99)), running(Some(10)), true),
        (
            &fixed,
            running(None),
            pod(&[("main", false, Some(2))]),
            true,
        ),
        // The report that it was running was out of date, and the next run has renewed.
        (&fixed, running(None), running(Some(11)), false),
        (&fixed, running(Some(5)), running(Some(5)), false),
        (&per_run, running(Some(5)), running(Some(5)), true),
    ] {
        assert_eq!(
            has_exited(&now, Some(&marked), lease),
            expected,
            "{marked:?} {now:?}"
        );
    }
}

#[test]
fn with_several_containers_none_may_be_left_that_could_lead() {
    let lease = lease(POD, 15, 10);
    let both = pod(&[("main", true, Some(2)), ("sidecar", false, Some(3))]);
    assert_eq!(
        exit_evidence(&both, None, &lease),
        ExitEvidence::Exited(ago(2))
    );
    let sidecar_was_down = pod(&[("main", false, Some(2)), ("sidecar", false, Some(99))]);
    assert!(has_exited(&sidecar_was_down, None, &lease));
    let one = pod(&[("main", true, None), ("sidecar", true, Some(3))]);
    let partial = ExitEvidence::Partial(vec![(&one.containers[1], ago(3))]);
    assert_eq!(exit_evidence(&one, None, &lease), partial);
}

#[test]
fn a_container_that_the_kubelet_lost_or_never_reported_has_not_exited() {
    let read = |main: Value| {
        let ended = json!({"terminated": {"exitCode": 1, "finishedAt": ago(1)}});
        let object = json!({
            "metadata": {},
            "spec": {
                "containers": [{"name": "proxy"}],
                "initContainers": [{"name": "setup"}, {"name": "main", "restartPolicy": "Always"}],
            },
            "status": {"containerStatuses": [{"name": "proxy", "state": ended}], "initContainerStatuses": main},
        });
        let pod = PodRuns::from(serde_json::from_value::<PodObject>(object).unwrap());
        has_exited(&pod, None, &lease(POD, 15, 10))
    };
    let terminated = |fields: Value| json!([{"name": "main", "state": {"terminated": fields}}]);
    assert!(read(terminated(
        json!({"exitCode": 1, "finishedAt": ago(1)})
    )));
    assert!(!read(terminated(
        json!({"exitCode": 137, "reason": "ContainerStatusUnknown"})
    )));
    assert!(!read(json!([])));
}

#[test]
fn a_log_shows_the_loss_of_this_lease_only() {
    for (line, expected) in [
        (
            "I0101 leaderelection.go:297] failed to renew lease apps/lock: timed out",
            true,
        ),
        (
            r#"{"msg":"Failed to renew lease","lock":"apps/lock"}"#,
            true,
        ),
        ("failed to renew lease apps/lock-2: timed out", false),
        ("failed to renew lease my-apps/lock: timed out", false),
        ("attempting to acquire leader lease apps/lock", false),
    ] {
        assert_eq!(
            shows_loss(line, &Key::new("apps", "lock")),
            expected,
            "{line}"
        );
    }
}
