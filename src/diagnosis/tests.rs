use super::*;
use crate::diagnosis::Check::*;
use crate::diagnosis::Severity::{Error, Info, Warning};
use crate::diagnosis::evidence::{Observed, Probe};
use crate::lease::examples::{POD, ago, lease, looked_up, named, pod};
use crate::lease::holder::HolderStatus::{
    self, NodeNotReady, NodeReady, NotFound, NotReady, Running, Unknown,
};
use crate::lease::pod::{ContainerExit, Pod};
use crate::lease::record::Lease;
use crate::lease::time::{DAY, HOUR};

fn probes(seconds: &[f64]) -> Vec<Probe> {
    seconds
        .iter()
        .map(|took| Probe {
            took: *took,
            failure: None,
        })
        .collect()
}

fn evidence(leases: impl IntoIterator<Item = (Lease, HolderStatus)>) -> Evidence {
    let leases = leases
        .into_iter()
        .map(|(lease, status)| Observed::from(looked_up(lease, status)))
        .collect();
    Evidence {
        leases,
        reads: probes(&[0.01; 9]),
        versions: probes(&[0.01; 9]),
        ..Evidence::default()
    }
}

/// Four Leases of four processes, last renewed `silent` seconds ago.
fn unrelated(silent: i64) -> Evidence {
    evidence((0..4).map(|n| {
        (
            named(
                &format!("apps/lock-{n}"),
                lease(&format!("host-{n}"), 15, silent + n),
            ),
            NodeReady,
        )
    }))
}

fn found(evidence: &Evidence) -> Vec<(Check, Severity)> {
    diagnose(evidence)
        .iter()
        .map(|finding| (finding.check, finding.severity))
        .collect()
}

#[test]
fn each_lone_lease_gets_the_finding_that_fits() {
    let heartbeat = |silent| named("kube-node-lease/n", lease("n", 40, silent));
    let mut veteran = lease(POD, 15, 1);
    veteran.spec.lease_transitions = Some(9000);
    let mut new_lock = lease("job", 0, 60);
    new_lock.spec.acquire_time = Some(ago(60));
    for (lease, status, expected) in [
        (veteran, Running, None),
        (lease("", 1, 9 * DAY), Unknown, None),
        (lease(POD, 15, 60), Running, Some((NotCampaigning, Error))),
        (
            lease(POD, 15, 9 * DAY),
            Running,
            Some((NotCampaigning, Error)),
        ),
        (
            lease("worker-1", 15, 60),
            NodeReady,
            Some((NotCampaigning, Error)),
        ),
        (
            lease("worker-1", 15, 9 * DAY),
            NodeReady,
            Some((NotCampaigning, Info)),
        ),
        (lease(POD, 15, 60), NotFound, Some((DeadHolder, Warning))),
        (lease(POD, 15, 60), NotReady, Some((DeadHolder, Error))),
        (lease(POD, 15, 60), NodeNotReady, Some((DeadHolder, Error))),
        (lease(POD, 15, 9 * DAY), NotFound, Some((DeadHolder, Info))),
        (lease(POD, 3600, 600), NotFound, Some((DeadHolder, Warning))),
        (lease(POD, 3600, 600), Running, None),
        (
            lease("job", 0, 2 * HOUR),
            Unknown,
            Some((StuckLock, Warning)),
        ),
        (new_lock, Unknown, None),
        (heartbeat(5), NodeReady, None),
        (heartbeat(600), NodeNotReady, Some((Heartbeat, Error))),
        (heartbeat(600), NotFound, Some((Heartbeat, Info))),
        (
            named("kyverno/kyvernopre", lease(POD, 15, 9 * DAY)),
            Unknown,
            None,
        ),
        (
            Lease {
                write_time: Some(ago(1)),
                ..lease(POD, 15, HOUR)
            },
            Running,
            Some((ClockSkew, Warning)),
        ),
    ] {
        let description = format!("{status} {lease:?}");
        assert_eq!(
            found(&evidence([(lease, status)])),
            Vec::from_iter(expected),
            "{description}"
        );
    }
}

#[test]
fn a_failing_successor_makes_an_old_leftover_an_error() {
    for (lease, status) in [
        (lease(POD, 60, 3 * DAY), NotFound),
        (lease(POD, 3600, 600), Unknown),
    ] {
        let mut evidence = evidence([(lease, status)]);
        std::rc::Rc::get_mut(&mut evidence.candidates)
            .unwrap()
            .add_pod(Pod {
                trouble: Some("CrashLoopBackOff".into()),
                ..pod("apps/web-5c6b7d8f9g-bbbbb", "n")
            });
        assert_eq!(found(&evidence), [(DeadHolder, Error)]);
    }
}

#[test]
fn one_dead_pod_with_many_leases_is_one_finding_and_one_command() {
    let evidence = evidence((0..9).map(|n| {
        (
            named(&format!("apps/shard.0{n}-of-09"), lease(POD, 60, 600)),
            NotFound,
        )
    }));
    let [finding] = &diagnose(&evidence)[..] else {
        panic!("not one finding")
    };
    assert_eq!(
        finding
            .remedy
            .command
            .as_ref()
            .unwrap()
            .arguments()
            .join(" "),
        format!("release --stale --holder={POD} -n apps")
    );
}

#[test]
fn one_slow_read_is_noise_and_several_are_a_finding() {
    for (reads, expected) in [
        (&[0.9, 0.1, 0.1][..], false),
        (&[0.6, 0.1, 0.7], true),
        (&[0.1, 0.1, 4.0], true),
        (&[0.6], true),
    ] {
        assert_eq!(
            !found(&Evidence {
                reads: probes(reads),
                ..unrelated(1)
            })
            .is_empty(),
            expected,
            "{reads:?}"
        );
    }
}

#[test]
fn etcd_is_named_only_when_version_is_quick() {
    for (version, names_etcd) in [(0.01, true), (0.9, false)] {
        let evidence = Evidence {
            reads: probes(&[0.9; 5]),
            versions: probes(&[version; 5]),
            ..unrelated(1)
        };
        assert_eq!(diagnose(&evidence)[0].message.contains("etcd"), names_etcd);
    }
}

#[test]
fn a_shared_cause_is_reported_in_place_of_its_effects() {
    let webhooks = vec![crate::diagnosis::evidence::Webhook {
        name: "guard".into(),
        configuration: "c".into(),
        fails_closed: true,
        spared: Default::default(),
    }];
    assert_eq!(
        found(&Evidence {
            reads: probes(&[5.0]),
            ..unrelated(60)
        }),
        [(ApiSlow, Error)]
    );
    assert_eq!(
        found(&Evidence {
            webhooks: webhooks.clone(),
            ..unrelated(60)
        }),
        [(Webhook, Warning)]
    );
    assert_eq!(
        found(&Evidence {
            webhooks: webhooks.clone(),
            ..unrelated(1)
        }),
        [(Webhook, Info)]
    );
    let mut elsewhere = Evidence {
        webhooks,
        ..unrelated(60)
    };
    elsewhere.webhooks[0].spared = elsewhere.leases.iter().map(Observed::key).collect();
    assert!(
        found(&elsewhere).contains(&(Webhook, Info))
            && found(&elsewhere).contains(&(MassStall, Error))
    );
    // With the cause gone, those that did not come back each need their restart.
    assert_eq!(
        found(&unrelated(60))[..2],
        [(MassStall, Error), (NotCampaigning, Error)]
    );
}

#[test]
fn delays_and_handovers_count_when_they_come_together() {
    let mut delayed = unrelated(1);
    delayed
        .leases
        .iter_mut()
        .for_each(|it| it.delays.push(ago(3)));
    assert_eq!(found(&delayed), [(MassStall, Warning)]);
    delayed.reads[4].took = 2.5;
    assert_eq!(found(&delayed), [(ApiSlow, Warning)]);
    for (apart, expected) in [(5, vec![(MassStall, Warning)]), (100, vec![])] {
        let mut moved = unrelated(1);
        for (n, observed) in moved.leases.iter_mut().enumerate() {
            let spec = &mut observed.judged.lease.spec;
            (spec.acquire_time, spec.lease_transitions) =
                (Some(ago(60 + apart * n as i64)), Some(1));
        }
        assert_eq!(found(&moved), expected);
    }
}

#[test]
fn flapping_is_a_rate_that_still_holds() {
    for (restarts, lifetime, last_exit, flaps) in [
        (110, DAY, 300, true),
        (110, 400 * DAY, 300, false),
        (8, 5 * HOUR, 4 * HOUR, false),
        (2, 60, 10, false),
    ] {
        let mut evidence = evidence([(lease(POD, 15, 1), Running)]);
        let pod = evidence.leases[0]
            .judged
            .holder
            .as_mut()
            .unwrap()
            .pod
            .as_mut()
            .unwrap();
        (pod.restarts, pod.started) = (restarts, Some(ago(lifetime)));
        pod.last_exit = Some(ContainerExit {
            finished_at: Some(ago(last_exit)),
            ..ContainerExit::default()
        });
        assert_eq!(
            found(&evidence) == [(Flapping, Warning)],
            flaps,
            "{restarts} in {lifetime}"
        );
    }
    let mut evidence = evidence([(lease(POD, 15, 1), Running)]);
    evidence.elections.insert(Key::new("apps", "lock"), 5);
    assert_eq!(found(&evidence), [(Flapping, Warning)]);
}

#[test]
fn a_webhook_explains_even_one_lapse_unless_something_still_gets_through_it() {
    let webhooks = vec![crate::diagnosis::evidence::Webhook {
        name: "guard".into(),
        configuration: "c".into(),
        fails_closed: true,
        spared: Default::default(),
    }];
    let expired = || (lease(POD, 15, 60), Running);
    assert_eq!(
        found(&Evidence {
            webhooks: webhooks.clone(),
            ..evidence([expired()])
        }),
        [(Webhook, Warning)]
    );
    let with_a_live_one = evidence([expired(), (named("apps/live", lease("b", 15, 1)), Running)]);
    assert_eq!(
        found(&Evidence {
            webhooks,
            ..with_a_live_one
        }),
        [(NotCampaigning, Error), (Webhook, Warning)]
    );
}

#[test]
fn a_crash_loop_is_flapping_between_crashes_too_and_blocked_once_it_never_leads() {
    for (silent, expected) in [
        (100, vec![(Flapping, Warning)]),
        (HOUR, vec![(DeadHolder, Error), (Flapping, Warning)]),
    ] {
        let mut evidence = evidence([(lease(POD, 15, silent), NotReady)]);
        let pod = evidence.leases[0]
            .judged
            .holder
            .as_mut()
            .unwrap()
            .pod
            .as_mut()
            .unwrap();
        (pod.restarts, pod.started, pod.trouble) =
            (130, Some(ago(DAY)), Some("CrashLoopBackOff".into()));
        assert_eq!(found(&evidence), expected);
    }
}

#[test]
fn a_lock_with_no_time_is_only_mentioned() {
    let mut lock = lease("job", 0, 0);
    (lock.spec.acquire_time, lock.spec.renew_time) = (None, None);
    assert_eq!(found(&evidence([(lock, Unknown)])), [(StuckLock, Info)]);
}

#[test]
fn a_holder_that_has_just_restarted_is_not_told_to_restart() {
    for (silent, exited, severity, command) in [
        (40, 10, Warning, "watch"),
        (300, 200, Error, "delete"),
        (20, 25, Error, "delete"),
    ] {
        let mut evidence = evidence([(lease(POD, 15, silent), Running)]);
        let pod = evidence.leases[0]
            .judged
            .holder
            .as_mut()
            .unwrap()
            .pod
            .as_mut()
            .unwrap();
        pod.last_exit = Some(ContainerExit {
            finished_at: Some(ago(exited)),
            ..ContainerExit::default()
        });
        let finding = diagnose(&evidence).remove(0);
        assert_eq!(
            (
                finding.severity,
                finding.remedy.command.unwrap().arguments()[0]
            ),
            (severity, command)
        );
    }
}
