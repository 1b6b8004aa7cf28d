//! One Lease and its holder, with nothing known of other candidates.

use crate::checks::finding::Severity::{Error, Info, Warning};
use crate::checks::ignore::Ignore;
use crate::checks::runner::diagnose;
use crate::checks::tests::scene::*;
use crate::model::event::LeaseEvent;
use crate::model::examples::{POD, ago, event, lease, named};
use crate::model::holder::HolderStatus::{self, *};
use crate::model::pod::Trouble;
use crate::model::record::{Key, Lease};
use crate::model::time::{DAY, HOUR};
use std::rc::Rc;

fn heartbeat(silent: i64) -> Lease {
    named("kube-node-lease/worker-1", lease("worker-1", 40, silent))
}

#[test]
fn each_lone_lease_gets_the_finding_that_fits() {
    let mut veteran = lease(POD, 15, 1);
    veteran.spec.lease_transitions = Some(9000);
    let mut new_lock = lease("job", 0, 60);
    new_lock.spec.acquire_time = Some(ago(60));
    let slow_clock = Lease {
        write_time: Some(ago(1)),
        ..lease(POD, 15, HOUR)
    };
    for (lease, status, expected) in [
        (veteran, Running, None),
        (lease("", 1, 9 * DAY), Unknown, None),
        (lease(POD, 15, 1), NotFound, None),
        (
            lease(POD, 15, 60),
            Running,
            Some(("not-campaigning", Error)),
        ),
        (
            lease(POD, 15, 9 * DAY),
            Running,
            Some(("not-campaigning", Error)),
        ),
        (
            lease("worker-1", 15, 60),
            NodeReady,
            Some(("not-campaigning", Error)),
        ),
        (
            lease("worker-1", 15, 9 * DAY),
            NodeReady,
            Some(("not-campaigning", Info)),
        ),
        (lease(POD, 15, 60), NotFound, Some(("dead-holder", Warning))),
        (lease(POD, 15, 60), NotReady, Some(("dead-holder", Error))),
        (lease(POD, 15, 60), NodeNotReady, Some(("node-lost", Error))),
        (
            lease(POD, 15, 9 * DAY),
            NotFound,
            Some(("dead-holder", Info)),
        ),
        (
            lease(POD, 3600, 600),
            NotFound,
            Some(("dead-holder", Warning)),
        ),
        (lease(POD, 3600, 600), Running, None),
        (
            lease("job", 0, 2 * HOUR),
            Unknown,
            Some(("stuck-lock", Warning)),
        ),
        (new_lock, Unknown, None),
        (heartbeat(5), NodeReady, None),
        (heartbeat(600), NodeNotReady, Some(("heartbeat", Error))),
        (heartbeat(600), NotFound, Some(("heartbeat", Info))),
        (heartbeat(5), NotFound, Some(("zombie-holder", Warning))),
        (
            named("kyverno/kyvernopre", lease(POD, 15, 9 * DAY)),
            Unknown,
            None,
        ),
        (slow_clock, Running, Some(("clock-skew", Warning))),
    ] {
        let description = format!("{status} {lease:?}");
        assert_eq!(
            found(&held([(lease, status)])),
            Vec::from_iter(expected),
            "{description}"
        );
    }
}

#[test]
fn the_next_command_fits_the_case() {
    let stale = || lease(POD, 15, 60);
    let release = "release lock -n apps";
    let restart = &*format!("delete pod {POD} -n apps");
    let logs = &*format!("logs {POD} -n apps");
    let backup_lock = named("db/psmdb-a-backup-lock", lease("b", 0, 0));
    for (lease, status, expected) in [
        (stale(), NotFound, vec![release]),
        (stale(), Running, vec![restart]),
        (stale(), NodeReady, vec![]),
        (stale(), NotReady, vec![release, logs]),
        (
            stale(),
            NodeNotReady,
            vec![release, "describe node worker-1"],
        ),
        (lease(POD, 15, 1), Running, vec![restart]),
        (
            lease("worker-1", 15, 1),
            NodeReady,
            vec!["release lock -n apps --force"],
        ),
        (heartbeat(600), NodeNotReady, vec!["describe node worker-1"]),
        (
            heartbeat(600),
            NotFound,
            vec!["prune -n kube-node-lease --older-than=1m"],
        ),
        (lease(POD, 420, 130), NotFound, vec![release]),
        (lease(POD, 3600, 10), NotFound, vec!["watch lock -n apps"]),
        (
            lease("job 7", 0, 0),
            Unknown,
            vec!["release lock -n apps --holder=job 7"],
        ),
        (
            backup_lock,
            Unknown,
            vec!["release psmdb-a-backup-lock -n db --holder=b --delete"],
        ),
    ] {
        assert_eq!(commands(&held([(lease, status)])), expected, "{status}");
    }
}

#[test]
fn every_lease_gets_advice_and_none_of_it_is_unsafe() {
    const STATUSES: [HolderStatus; 8] = [
        Running,
        NotReady,
        Terminating,
        NodeReady,
        NodeNotReady,
        NotFound,
        Unknown,
        Forbidden,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let holder = random
            .choice([POD, "worker-1", "", "kubectl-lease-fence_1"])
            .unwrap();
        let duration = random.choice([0, 15, 137, 3600]).unwrap();
        let silent = random.choice([0, 10, 60, 600, 2 * DAY]).unwrap();
        let mut lease = lease(holder, duration, silent);
        let is_protected = random.bool();
        if is_protected {
            lease
                .annotations
                .insert("kubectl-lease/protected".into(), "ask its owner".into());
        }
        let status = random.choice(STATUSES).unwrap();
        let pods = [
            replica("bbbbb", random.i64(0..DAY)),
            crashing(replica("ccccc", 900)),
        ];
        let facts = election(lease, status, random.i32(0..3), &pods[..random.usize(0..3)]);
        let steps = steps(&facts);
        let context = format!("{status} {:?}\n{steps:?}", facts.leases[0].judged.lease);
        assert!(!steps.is_empty(), "{context}");
        for command in commands(&facts) {
            assert!(
                !command.contains("--fence-for") && !command.contains("--no-fence"),
                "{context}"
            );
            let displaces = ["release", "failover", "delete", "rollout"]
                .iter()
                .any(|verb| command.starts_with(verb));
            assert!(!(is_protected && displaces), "{context}");
        }
        if !facts.cases()[0].is_stale() {
            assert!(
                steps.iter().all(|step| !step.text.contains("gone")),
                "{context}"
            );
        }
    }
}

#[test]
fn one_dead_pod_with_many_leases_is_one_finding_and_one_command() {
    let shard = |n| {
        (
            named(&format!("apps/shard.0{n}-of-09"), lease(POD, 60, 600)),
            NotFound,
        )
    };
    let diagnosis = diagnose(&held((0..9).map(shard)), &Ignore::default());
    let [finding] = &diagnosis.findings[..] else {
        panic!("not one finding")
    };
    assert_eq!(finding.leases.len(), 9);
    assert_eq!(
        finding.steps[0]
            .hint
            .clone()
            .command
            .unwrap()
            .arguments()
            .join(" "),
        format!("release --stale --holder={POD} -n apps")
    );
}

#[test]
fn flapping_is_a_rate_that_still_holds() {
    for (restarts, lifetime, last_exit, flaps) in [
        (110, DAY, 300, true),
        (110, 400 * DAY, 300, false),
        (8, 5 * HOUR, 4 * HOUR, false),
        (2, 60, 10, false),
    ] {
        let mut facts = held([(lease(POD, 15, 1), Running)]);
        let pod = holder_pod(&mut facts);
        pod.restarts = restarts;
        pod.started = Some(ago(lifetime));
        pod.last_exit = Some(exit(last_exit));
        assert_eq!(
            found(&facts) == [("flapping", Warning)],
            flaps,
            "{restarts} in {lifetime}"
        );
    }
    let mut facts = held([(lease(POD, 15, 1), Running)]);
    let election = |n: i64| LeaseEvent {
        time: ago(n * 300),
        ..event(Key::new("apps", "lock"), &format!("host-{n} became leader"))
    };
    Rc::make_mut(&mut facts.inventory).add_events((1..=5).map(election).collect());
    assert_eq!(found(&facts), [("flapping", Warning)]);
}

#[test]
fn a_crash_loop_is_flapping_between_crashes_too_and_blocked_once_it_never_leads() {
    for (silent, expected, first_command) in [
        (100, vec![("flapping", Warning)], "logs"),
        (
            HOUR,
            vec![("dead-holder", Error), ("flapping", Warning)],
            "release",
        ),
    ] {
        let mut facts = held([(lease(POD, 15, silent), NotReady)]);
        let pod = holder_pod(&mut facts);
        pod.restarts = 130;
        pod.started = Some(ago(DAY));
        pod.trouble = Some(Trouble::CrashLoop);
        assert_eq!(found(&facts), expected);
        assert!(commands(&facts)[0].starts_with(first_command));
    }
}

#[test]
fn a_lock_with_no_time_is_only_mentioned() {
    let mut lock = lease("job", 0, 0);
    lock.spec.acquire_time = None;
    lock.spec.renew_time = None;
    assert_eq!(found(&held([(lock, Unknown)])), [("stuck-lock", Info)]);
}

#[test]
fn a_holder_that_has_just_restarted_is_not_told_to_restart() {
    for (silent, exited, severity, command) in [
        (40, 10, Warning, "watch"),
        (300, 200, Error, "delete"),
        (20, 25, Error, "delete"),
    ] {
        let mut facts = held([(lease(POD, 15, silent), Running)]);
        holder_pod(&mut facts).last_exit = Some(exit(exited));
        assert_eq!(found(&facts), [("not-campaigning", severity)]);
        assert!(commands(&facts)[0].starts_with(command));
    }
}

#[test]
fn a_pod_is_a_zombie_only_if_it_renews_after_it_should_have_stopped() {
    for (renewed, deadline, expected) in [
        (1, -20, None),
        (1, 3, None),
        (1, 60, Some(("zombie-holder", Error))),
        (70, 60, None),
    ] {
        let mut facts = held([(lease(POD, 137, renewed), Terminating)]);
        holder_pod(&mut facts).deletion_deadline = Some(ago(deadline));
        assert_eq!(
            found(&facts),
            Vec::from_iter(expected),
            "{renewed} {deadline}"
        );
    }
}
