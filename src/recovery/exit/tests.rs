use serde_json::{Value, json};

use super::*;
use crate::model::examples::{self, POD, UUID, ago, judged, lease, looked_up, named};
use crate::model::time::DAY;

fn run(started_ago: i64, ended_ago: i64) -> ContainerExit {
    ContainerExit {
        exit_code: 1,
        started_at: Some(ago(started_ago)),
        finished_at: Some(ago(ended_ago)),
        ..ContainerExit::default()
    }
}

/// Each container is its name, whether it runs, and how long ago its last run ended. That run was a long one.
fn pod(containers: &[(&str, bool, Option<i64>)]) -> Pod {
    let container = |&(name, is_running, ended): &(&str, bool, Option<i64>)| Container {
        name: name.into(),
        state: if is_running {
            ContainerState::Running { since: None }
        } else {
            let reason = Some("CrashLoopBackOff".into());
            ContainerState::Waiting { reason }
        },
        previous: ended.map(|ended| run(2 * DAY, ended)),
        ..Container::default()
    };
    Pod {
        containers: containers.iter().map(container).collect(),
        ..Pod::default()
    }
}

fn has_exited(pod: &Pod, marked: Option<&Pod>, lease: &Lease) -> bool {
    let evidence = exit_evidence(pod, marked, &judged(lease.clone()));
    matches!(evidence, ExitEvidence::Exited(_))
}

#[test]
fn an_exit_counts_only_if_it_is_real_and_its_run_could_have_been_the_holder() {
    let fixed = lease(POD, 15, 10);
    let per_run = lease(&format!("{POD}_{UUID}"), 15, 10);
    let reported = |exit_code, reason: &str| ContainerExit {
        exit_code,
        reason: Some(reason.into()),
        ..run(2 * DAY, 2)
    };
    for (lease, exit, expected) in [
        (&per_run, run(2 * DAY, 2), true),
        (&per_run, run(600, 2), false),
        (&fixed, run(600, 2), true),
        (&fixed, run(12, 2), false),
        (&per_run, reported(137, "OOMKilled"), true),
        (&per_run, reported(255, "Error"), false),
        (&per_run, reported(-1, "Error"), false),
        (&per_run, reported(137, "Unknown"), false),
        (&per_run, reported(0, "Terminated"), false),
    ] {
        let mut pod = pod(&[("main", false, None)]);
        pod.containers[0].previous = Some(exit);
        assert_eq!(has_exited(&pod, None, lease), expected, "{pod:?}");
    }
}

#[test]
fn a_pod_that_only_shares_the_holders_node_is_forgotten() {
    for (name, is_certain) in [("lock-worker-1", true), ("exporter-x2x9z", false)] {
        let lease = named("apps/lock", lease("worker-1", 15, 1));
        let mut judged = looked_up(lease, HolderStatus::Running);
        let pod = Pod {
            host_network: true,
            ..examples::pod(&format!("apps/{name}"), "worker-1")
        };
        judged.holder.as_mut().unwrap().pod = Some(pod.into());
        let judged = without_guess(judged);
        assert_eq!(judged.pod().is_some(), is_certain, "{name}");
        assert_eq!(judged.node(), Some("worker-1"));
    }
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
        exit_evidence(&both, None, &judged(lease.clone())),
        ExitEvidence::Exited(ago(2))
    );
    let sidecar_was_down = pod(&[("main", false, Some(2)), ("sidecar", false, Some(99))]);
    assert!(has_exited(&sidecar_was_down, None, &lease));
    let one = pod(&[("main", true, None), ("sidecar", true, Some(3))]);
    let partial = ExitEvidence::IfLogged(vec![(&one.containers[1], ago(3))]);
    assert_eq!(exit_evidence(&one, None, &judged(lease)), partial);
}

#[test]
fn a_container_that_the_kubelet_lost_or_never_reported_has_not_exited() {
    let read = |main: Value| {
        let ended =
            json!({"terminated": {"exitCode": 1, "startedAt": ago(2 * DAY), "finishedAt": ago(1)}});
        let object = json!({
            "metadata": {},
            "spec": {
                "containers": [{"name": "proxy"}],
                "initContainers": [{"name": "setup"}, {"name": "main", "restartPolicy": "Always"}],
            },
            "status": {"containerStatuses": [{"name": "proxy", "state": ended}], "initContainerStatuses": main},
        });
        let pod: Pod = serde_json::from_value(object).unwrap();
        has_exited(&pod, None, &lease(POD, 15, 10))
    };
    let terminated = |fields: Value| json!([{"name": "main", "state": {"terminated": fields}}]);
    assert!(read(terminated(
        json!({"exitCode": 1, "startedAt": ago(2 * DAY), "finishedAt": ago(1)})
    )));
    assert!(!read(terminated(
        json!({"exitCode": 137, "reason": "ContainerStatusUnknown"})
    )));
    assert!(!read(json!([{"name": "main", "state": {"waiting": {}}}])));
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
