//! What the candidates' logs change about a diagnosis.

use crate::checks::finding::Severity::{Error, Info, Warning};
use crate::checks::tests::scene::*;
use crate::facts::store::WorkloadWithoutLease;
use crate::history::cause::kind::CauseKind;
use crate::model::examples::{NOW, POD, ago, lease};
use crate::model::holder::HolderStatus::{NotFound, Running, Unknown};
use crate::model::pod::{Container, ContainerState, Pod, Trouble};
use crate::model::record::Key;
use crate::model::time::DAY;

const REFUSED: &str =
    "error retrieving resource lock apps/lock: dial tcp 10.96.0.1:443: connect: connection refused";
const DENIED: &str = "error retrieving resource lock apps/lock: Unauthorized";
const CONFLICT: &str = "Failed to update lock: Operation cannot be fulfilled on leases.coordination.k8s.io \"lock\": the object has been modified";
const ACQUIRED: &str = "successfully acquired lease apps/lock";

fn running(since: i64) -> Container {
    Container {
        state: ContainerState::Running {
            since: Some(ago(since)),
        },
        ..Container::default()
    }
}

#[test]
fn a_failure_counts_only_if_nothing_has_worked_since_and_it_goes_on() {
    let unreachable = |count, are_current| Some((CauseKind::Unreachable, count, are_current));
    // The last renewal was 100 s ago.
    for (lines, expected) in [
        (&[(8, REFUSED), (4, REFUSED)][..], unreachable(2, true)),
        (&[(90, REFUSED), (50, REFUSED)], unreachable(2, true)),
        (&[(64, REFUSED), (60, REFUSED)], unreachable(2, false)),
        (&[(200, REFUSED), (2, REFUSED)], unreachable(1, true)),
        (&[(204, REFUSED), (200, REFUSED)], None),
        (&[(8, REFUSED), (4, REFUSED), (2, ACQUIRED)], None),
        (&[(8, CONFLICT), (4, CONFLICT)], None),
        (
            &[(90, DENIED), (88, DENIED), (8, REFUSED), (4, REFUSED)],
            unreachable(4, true),
        ),
    ] {
        let pod = replica("bbbbb", DAY);
        let lines = [&[(900, TRYING)], lines].concat();
        let facts = with_log(held([]), &pod, &lines);
        let campaign = facts
            .logs
            .campaign(&pod, &Key::new("apps", "lock"), Some(ago(100)), *NOW);
        let failures = campaign.unwrap().failures;
        let found = failures.map(|it| (it.cause.cause.kind(), it.count, it.are_current));
        assert_eq!(found, expected, "{lines:?}");
    }
}

#[test]
fn failing_requests_are_an_outage_only_if_nobody_leads_or_can() {
    let (failing, working) = (replica("bbbbb", DAY), replica("ccccc", DAY));
    let errors = [(900, TRYING), (6, REFUSED), (4, REFUSED), (2, REFUSED)];
    for (silent, status, has_working_pod, expected) in [
        (600, NotFound, false, vec![("candidate-failing", Error)]),
        (1, Running, false, vec![("candidate-failing", Warning)]),
        (
            20,
            NotFound,
            true,
            vec![("candidate-failing", Warning), ("dead-holder", Info)],
        ),
    ] {
        let pods = [failing.clone(), working.clone()];
        let pods = &pods[..1 + usize::from(has_working_pod)];
        let facts = election(lease(POD, 15, silent), status, 2, pods);
        let facts = with_log(
            with_log(facts, &failing, &errors),
            &working,
            &[(900, TRYING)],
        );
        assert_eq!(found(&facts), expected, "{silent}");
    }
}

#[test]
fn no_longer_trying_needs_a_log_that_shows_no_attempt() {
    let pod = replica("bbbbb", DAY);
    let lost = "failed to renew lease apps/lock: timed out waiting for the condition";
    for (lines, expected) in [
        (
            Some(&[(900, TRYING), (800, ACQUIRED), (590, lost)][..]),
            "no longer trying",
        ),
        (Some(&[(900, TRYING), (800, ACQUIRED)]), "probably hung"),
        (Some(&[(900, TRYING)]), "may be hung"),
        (None, "its log was not read"),
    ] {
        let mut facts = election(
            lease(&pod.key.name, 15, 600),
            Running,
            1,
            std::slice::from_ref(&pod),
        );
        if let Some(lines) = lines {
            facts = with_log(facts, &pod, lines);
        }
        let step = &steps(&facts)[0].text;
        assert!(step.contains(expected), "{step}");
    }
}

#[test]
fn failures_go_on_if_they_did_when_the_log_was_read() {
    let pod = replica("bbbbb", DAY);
    let facts = election(lease(POD, 15, 600), NotFound, 1, std::slice::from_ref(&pod));
    let mut facts = with_log(facts, &pod, &[(900, TRYING), (18, REFUSED), (16, REFUSED)]);
    assert_eq!(found(&facts), [("dead-holder", Error)]);
    facts.logs.read_at.insert(pod.key, ago(15));
    assert_eq!(found(&facts), [("candidate-failing", Error)]);
}

#[test]
fn a_long_duration_hides_no_silent_holder() {
    let pod = replica("bbbbb", DAY);
    let pods = std::slice::from_ref(&pod);
    let parked = || election(lease("maintenance", 86400, 600), Unknown, 1, pods);
    assert_eq!(found(&parked()), []);
    assert_eq!(
        found(&with_log(parked(), &pod, &[(900, TRYING), (800, ACQUIRED)])),
        []
    );
    let waited_for = with_log(parked(), &pod, &[(500, TRYING)]);
    assert_eq!(found(&waited_for), [("dead-holder", Warning)]);
    assert_eq!(commands(&waited_for), ["release lock -n apps --force"]);

    let own = |silent| {
        found(&election(
            lease(&pod.key.name, 600, silent),
            Running,
            1,
            pods,
        ))
    };
    assert_eq!(own(300), []);
    assert_eq!(own(450), [("not-campaigning", Warning)]);
}

#[test]
fn a_release_is_not_the_first_step_where_no_pod_would_take_the_lease() {
    let unready = Pod {
        trouble: Some(Trouble::NotReady),
        containers: vec![running(400)],
        ..replica("bbbbb", 400)
    };
    let undeleted = Pod {
        terminating: true,
        deletion_deadline: Some(ago(200)),
        ..replica("bbbbb", DAY)
    };
    let ready = replica("bbbbb", DAY);
    for (pod, lines, expected) in [
        (&unready, &[][..], "logs web-"),
        (&unready, &[(390, TRYING)], "release lock"),
        (&undeleted, &[], "get pod web-"),
        (&ready, &[(500, TRYING)], "rollout restart"),
        (&ready, &[(100, TRYING)], "release lock"),
    ] {
        let facts = election(lease(POD, 15, 600), NotFound, 1, std::slice::from_ref(pod));
        let first = &commands(&with_log(facts, pod, lines))[0];
        assert!(first.starts_with(expected), "{first}, not {expected}");
    }
}

#[test]
fn a_new_process_that_must_wait_out_a_long_duration_is_found() {
    let pod = replica("bbbbb", DAY);
    let waiting = [("not-campaigning", Warning)];
    for (duration, silent, started, expected) in [
        (600, 180, 160, &waiting[..]),
        (600, 180, 900, &[]),
        (600, 20, 10, &[]),
        (137, 125, 100, &[]),
    ] {
        let lease = lease(&pod.key.name, duration, silent);
        let mut facts = election(lease, Running, 1, std::slice::from_ref(&pod));
        let holder = holder_pod(&mut facts);
        holder.containers = vec![running(started)];
        holder.last_exit = Some(exit(started));
        assert_eq!(found(&facts), expected, "{duration} {silent} {started}");
        if !expected.is_empty() {
            assert_eq!(commands(&facts), ["release lock -n apps --force"]);
        }
    }
}

#[test]
fn a_conflict_is_a_cause_only_if_it_cost_a_leader_its_lease() {
    let pod = replica("bbbbb", DAY);
    let exists = "error initially creating leader election record: leases.coordination.k8s.io \"lock\" already exists";
    let lost = "failed to renew lease apps/lock: timed out waiting for the condition";
    let cause = |lines: &[(i64, &str)]| {
        let facts = with_log(held([]), &pod, lines);
        let key = Key::new("apps", "lock");
        let cause = facts.logs.cause_since(&[&pod], &key, ago(DAY), *NOW);
        cause.map(|it| it.cause.kind())
    };
    assert_eq!(cause(&[(900, TRYING), (899, exists)]), None);
    assert_eq!(cause(&[(900, TRYING), (500, CONFLICT)]), None);
    assert_eq!(
        cause(&[(900, ACQUIRED), (506, CONFLICT), (500, lost)]),
        Some(CauseKind::Displaced)
    );
}

#[test]
fn a_workload_with_no_lease_is_found_once_none_of_its_pods_can_start() {
    let no_image = |started| Pod {
        trouble: Some(Trouble::Reported("ImagePullBackOff".into())),
        held_up_by: Some("Back-off pulling image".into()),
        ..replica("bbbbb", started)
    };
    for (pods, expected) in [
        (vec![no_image(600)], &[("missing-lease", Warning)][..]),
        (vec![no_image(20)], &[]),
        (vec![no_image(600), replica("ccccc", DAY)], &[]),
    ] {
        let mut facts = election(lease(POD, 15, 1), Running, 1, &pods);
        facts.leases.clear();
        facts.workloads_without_lease = vec![WorkloadWithoutLease {
            workload: pods[0].workload.clone().unwrap(),
            expected: None,
            is_named: false,
            missing_rights: None,
        }];
        assert_eq!(found(&facts), expected);
    }
}
