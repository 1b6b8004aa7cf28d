//! A Lease together with its workload and candidates.

use crate::checks::describe::previous::{Fate, previous_holder};
use crate::checks::finding::Severity::{Error, Info, Warning};
use crate::checks::tests::scene::*;
use crate::facts::store::{MissingRights, NextWrite, Verb};
use crate::model::examples::{POD, UUID, ago, lease, named};
use crate::model::holder::HolderStatus::{NotFound, Running, Unknown};
use crate::model::pod::{Pod, Trouble};
use crate::model::record::{Key, Lease};
use crate::model::time::{DAY, HOUR};

fn free(seconds: i64) -> Lease {
    lease("", 1, seconds)
}

fn old() -> Pod {
    replica("bbbbb", 30 * DAY)
}

fn pending(started_ago: i64) -> Pod {
    Pod {
        trouble: Some(Trouble::Reported("Pending".into())),
        ..replica("ddddd", started_ago)
    }
}

#[test]
fn a_workload_with_no_pod_comes_before_a_release_or_a_wait() {
    for lease in [lease(POD, 15, 600), free(5)] {
        let commands = commands(&election(lease, NotFound, 2, &[]));
        assert_eq!(commands[0], "describe deployment/web -n apps");
    }
}

#[test]
fn a_free_election_is_an_outage_only_if_its_workload_should_lead() {
    let between_crashes = Pod {
        trouble: None,
        ..crashing(replica("ccccc", 500))
    };
    let start_up_lock = named("apps/longhorn-manager-upgrade-lock", free(600));
    let logs = "logs web-5c6b7d8f9g-ccccc -n apps -c main --previous";
    for (lease, wanted, pods, command) in [
        (
            free(600),
            1,
            vec![old()],
            Some("rollout restart deployment/web -n apps"),
        ),
        (
            free(600),
            1,
            vec![crashing(replica("ccccc", 60))],
            Some(logs),
        ),
        (
            free(600),
            1,
            vec![pending(500)],
            Some("describe pod web-5c6b7d8f9g-ddddd -n apps"),
        ),
        (free(600), 1, vec![between_crashes], Some(logs)),
        (
            free(600),
            1,
            vec![],
            Some("describe deployment/web -n apps"),
        ),
        (free(20), 1, vec![old()], None),
        (free(50), 1, vec![pending(45)], None),
        (free(600), 0, vec![], None),
        (free(9 * DAY), 1, vec![replica("ccccc", DAY)], None),
        (start_up_lock, 1, vec![old()], None),
    ] {
        let facts = election(lease, Unknown, wanted, &pods);
        assert_eq!(
            found(&facts),
            Vec::from_iter(command.map(|_| ("no-leader", Error))),
            "{pods:?}"
        );
        if let Some(command) = command {
            assert_eq!(commands(&facts), [command]);
        }
    }
}

#[test]
fn a_dead_holder_is_as_bad_as_what_waits_for_it() {
    let new = |started_ago| replica("ccccc", started_ago);
    for (lease, status, wanted, pods, severity) in [
        (
            lease(POD, 60, 3 * DAY),
            NotFound,
            1,
            vec![crashing(new(900))],
            Error,
        ),
        (
            lease(POD, 3600, 600),
            Unknown,
            1,
            vec![crashing(new(900))],
            Error,
        ),
        (
            lease(POD, 3600, 2 * HOUR),
            NotFound,
            1,
            vec![new(60)],
            Error,
        ),
        (lease(POD, 15, 600), NotFound, 1, vec![old()], Error),
        (lease(POD, 15, 600), NotFound, 1, vec![new(500)], Warning),
        (lease(POD, 15, 20), NotFound, 1, vec![old()], Info),
        (lease(POD, 15, 70), NotFound, 1, vec![new(10)], Info),
        (lease(POD, 15, 70), NotFound, 1, vec![pending(60)], Info),
        (lease(POD, 15, 600), NotFound, 0, vec![], Info),
        (lease(POD, 15, 9 * DAY), NotFound, 1, vec![new(DAY)], Info),
    ] {
        let context = format!("{:?} {pods:?}", lease.spec);
        assert_eq!(
            found(&election(lease, status, wanted, &pods)),
            [("dead-holder", severity)],
            "{context}"
        );
    }
}

#[test]
fn missing_rights_stand_in_for_other_findings_unless_the_lease_was_given_up() {
    for (lease, verbs, expected) in [
        (free(5), vec![Verb::Update], Some(Error)),
        (
            lease(POD, 15, 600),
            vec![Verb::Get, Verb::Update],
            Some(Error),
        ),
        (free(9 * DAY), vec![Verb::Update], Some(Error)),
        (free(9 * DAY), vec![Verb::Get, Verb::Update], None),
    ] {
        let mut facts = election(lease, NotFound, 1, &[replica("ccccc", 300)]);
        facts.leases[0].asked.missing_rights = Some(MissingRights {
            service_account: Key::new("apps", "web"),
            namespace: "apps".into(),
            lease: Some("lock".into()),
            verbs,
        });
        assert_eq!(
            found(&facts),
            Vec::from_iter(expected.map(|severity| ("candidate-forbidden", severity)))
        );
    }
}

#[test]
fn an_outsider_is_reported_only_if_it_renews_while_a_pod_waits() {
    for (renews, pods, expected) in [
        (true, vec![old()], Some(("foreign-holder", Warning))),
        (false, vec![old()], None),
        (true, vec![], None),
    ] {
        let mut facts = election(lease(POD, 15, 1), NotFound, 1, &pods);
        facts.leases[0].asked.next_write = renews.then_some(NextWrite::Renewed);
        assert_eq!(found(&facts), Vec::from_iter(expected));
        assert!(
            commands(&facts)
                .iter()
                .all(|command| command.starts_with("watch"))
        );
    }
}

#[test]
fn a_shared_host_name_is_a_shared_identity_only_without_a_suffix() {
    let pods = ["bbbbb", "ccccc"].map(|suffix| Pod {
        hostname: Some("web".into()),
        ..replica(suffix, DAY)
    });
    assert_eq!(
        found(&election(lease("web", 15, 1), Unknown, 2, &pods)),
        [("shared-identity", Error)]
    );
    assert_eq!(
        found(&election(lease("web", 15, 1), Unknown, 1, &pods[..1])),
        []
    );
    assert_eq!(
        found(&election(
            lease(&format!("web_{UUID}"), 15, 1),
            Unknown,
            2,
            &pods
        )),
        []
    );
}

#[test]
fn failover_is_recommended_when_a_standby_is_ready() {
    let with = |pod| commands(&election(lease(POD, 15, 1), Running, 2, &[pod]));
    assert_eq!(with(old()), ["failover lock -n apps"]);
    assert_eq!(with(crashing(old())), [format!("delete pod {POD} -n apps")]);
}

#[test]
fn the_previous_holder_has_restarted_only_if_it_exited_after_it_led() {
    let exited = |seconds_ago| Pod {
        restarts: 1,
        last_exit: Some(exit(seconds_ago)),
        ..old()
    };
    for (pods, expected) in [
        (vec![old()], Fate::NotRestarted),
        (vec![exited(900)], Fate::NotRestarted),
        (vec![exited(50)], Fate::Restarted(exit(50))),
        (vec![crashing(old())], Fate::Exited(exit(5))),
        (vec![], Fate::PodGone),
    ] {
        let facts = election(lease(POD, 15, 1), Running, 2, &pods);
        let observed = &facts.leases[0];
        let leaders = vec![(ago(600), old().key.name), (ago(40), POD.to_owned())];
        let previous =
            previous_holder(&observed.judged, &facts.cases()[0].election, leaders).unwrap();
        assert_eq!(
            (previous.identity, previous.fate),
            (old().key.name, expected)
        );
    }
}
