use serde_json::json;

use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::from_cluster;
use crate::history::leaders::report::History;
use crate::history::leaders::sighting::{HistoryKey, LeaseSightings, Period, Seen, Sightings};
use crate::history::leaders::{from_logs, succession};
use crate::history::lease_ref::LeaseRef;
use crate::history::reader::tests::sightings;
use crate::history::timeline::tests::merged;
use crate::model::election::candidates::Candidate;
use crate::model::event::LeaseEvent;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::Systems;
use crate::model::time::Time;
use crate::model::verdict::Moment;

const UUID: &str = "0b0e7a52-6c1d-4f6e-9a35-3d2f8c41e7b9";
const NOW: i64 = 1000;

pub fn at(second: i64) -> Time {
    "2026-03-01T10:00:00Z".parse::<Time>().unwrap().plus(second)
}

/// Each leader as `name from-to Ended:CauseKind`. `<` marks a time that is only a bound.
pub fn rows(seen: LeaseSightings) -> String {
    let second = |time: Time, is_bound| {
        format!(
            "{}{}",
            if is_bound { "<" } else { "" },
            time.seconds_since(at(0))
        )
    };
    let row = |leader: succession::Leader| {
        let who = leader.who;
        let address = who.client.and_then(|client| client.address);
        let name = who
            .pod
            .or(who.identity)
            .or(address)
            .unwrap()
            .replace(&format!("_{UUID}"), "");
        let ending = leader.ending.map(|ending| {
            format!(
                "{} {:?}:{:?}",
                second(ending.at, ending.was_earlier),
                ending.how,
                ending.cause_kind()
            )
        });
        format!(
            "{name} {}-{}",
            second(leader.from, leader.began_earlier),
            ending.unwrap_or_default()
        )
    };
    succession::leaders(seen.sightings)
        .into_iter()
        .map(row)
        .collect::<Vec<_>>()
        .join(", ")
}

fn spec(holder: &str, acquired: i64, renewed: i64) -> serde_json::Value {
    let (holder, duration) = match holder {
        "" => (String::new(), 1),
        _ => (format!("{holder}_{UUID}"), 15),
    };
    json!({"holderIdentity": holder, "leaseDurationSeconds": duration, "acquireTime": at(acquired), "renewTime": at(renewed)})
}

/// What a cluster shows: the Lease, the spec before a release and its time, Events, and Pods' log lines.
fn cluster(
    spec: serde_json::Value,
    release: Option<(serde_json::Value, i64)>,
    events: &[(i64, &str, &str)],
    lines: &[(i64, &str, &str)],
) -> LeaseSightings {
    let mut lease = json!({"metadata": {"namespace": "ns", "name": "a", "creationTimestamp": at(-9000)}, "spec": spec});
    if let Some((previous, time)) = release {
        let record = json!({"time": at(time), "user": "ops", "previous": previous});
        lease["metadata"]["annotations"] = json!({"kubectl-lease/released": record.to_string()});
    }
    let mut seen = LeaseSightings::default();
    let judged = Judged::from_json(&lease.to_string(), Moment::at(at(NOW)), Systems::built_in());
    from_cluster::add_lease(&mut seen, &judged.unwrap());
    for (second, holder, text) in events {
        let message = text.replace('@', &format!("{holder}_{UUID}"));
        let event = LeaseEvent {
            lease: Key::new("ns", "a"),
            time: at(*second),
            first: at(*second),
            count: 1,
            reason: String::new(),
            message,
            is_from_plugin: false,
        };
        from_cluster::add_events(&mut seen, &[&event], at(NOW));
    }
    let line = |(second, pod, text): &(i64, &str, &str)| {
        format!("[pod/{pod}/c] {} {text}\n", at(*second).with_micros())
    };
    for timeline in merged(&[&lines.iter().map(line).collect::<String>()]).leases {
        from_logs::add_timeline(&mut seen, &timeline);
    }
    seen
}

const BECAME: &str = "@ became leader";
const STOPPED: &str = "@ stopped leading";
const ACQUIRED: &str = "successfully acquired lease ns/a";
const REFUSED: &str = "Failed to update lock: dial tcp: connection refused";
const CONFLICT: &str = "Failed to update lock: the object has been modified";
const GAVE_UP: &str = "failed to renew lease ns/a: context deadline exceeded";

#[test]
fn the_lease_alone_shows_its_present_or_last_holder() {
    for (spec, release, expected) in [
        (spec("b", 500, 999), None, "b 500-"),
        (spec("b", 500, 600), None, "b 500-600 Lost:Unknown"),
        (spec("", 600, 600), None, ""),
        (
            spec("", 700, 700),
            Some((spec("a", 0, 100), 700)),
            "a 0-100 Released:Unknown",
        ),
        (
            spec("b", 730, 999),
            Some((spec("a", 0, 699), 700)),
            "a 0-700 Fenced:Displaced, b 730-",
        ),
    ] {
        assert_eq!(rows(cluster(spec, release, &[], &[])), expected);
    }
}

#[test]
fn a_fence_is_not_a_leader() {
    let mut fence = spec("x", 990, 999);
    fence["holderIdentity"] = "kubectl-lease-fence_1".into();
    let seen = cluster(fence, Some((spec("a", 0, 989), 990)), &[], &[]);
    assert_eq!(rows(seen), "a 0-990 Fenced:Displaced");
}

#[test]
fn events_and_logs_of_one_leader_make_one_row() {
    let events = [
        (0, "a", BECAME),
        (100, "a", STOPPED),
        (110, "b", BECAME),
        (500, "a", BECAME),
    ];
    let present = || spec("a", 500, 999);
    assert_eq!(
        rows(cluster(present(), None, &events, &[])),
        "a 0-100 Unknown:Unknown, b 110-<500 Unknown:Unknown, a 500-"
    );
    let lines = [
        (0, "a", ACQUIRED),
        (95, "a", REFUSED),
        (100, "a", GAVE_UP),
        (500, "a", ACQUIRED),
    ];
    assert_eq!(
        rows(cluster(present(), None, &events, &lines)),
        "a 0-100 Lost:Unreachable, b 110-<500 Unknown:Unknown, a 500-"
    );
}

#[test]
fn an_earlier_release_is_known_by_its_event() {
    let events = [
        (0, "a", BECAME),
        (130, "a", "ops released this Lease from @: stuck"),
    ];
    let lines = [(100, "a", CONFLICT), (110, "a", GAVE_UP)];
    let seen = cluster(spec("b", 131, 999), None, &events, &lines);
    assert_eq!(rows(seen), "a 0-110 Fenced:Displaced, b 131-");
}

#[test]
fn an_abandoned_fence_is_known_by_its_event() {
    let lines = [(100, "a", CONFLICT), (110, "a", GAVE_UP)];
    for interrupted in [102, 380] {
        let events = [
            (0, "a", BECAME),
            (interrupted, "a", "ops fenced this Lease from @"),
        ];
        let seen = cluster(spec("b", 400, 999), None, &events, &lines);
        let first = succession::leaders(seen.sightings.clone()).remove(0);
        assert!(matches!(
            first.ending.unwrap().reason,
            EndReason::Release { .. }
        ));
        assert_eq!(rows(seen), "a 0-110 Fenced:Displaced, b 400-");
    }
}

#[test]
fn a_failover_is_known_by_its_event() {
    let moved =
        "ops failed over this Lease from @ to b by eviction, with 2.9s without a leader: drain";
    let events = [(0, "a", BECAME), (134, "a", moved)];
    let lines = [(128, "a", "failed to renew lease ns/a: context canceled")];
    let seen = cluster(spec("b", 131, 999), None, &events, &lines);
    let first = succession::leaders(seen.sightings.clone()).remove(0);
    assert!(matches!(
        first.ending.unwrap().reason,
        EndReason::Failover { .. }
    ));
    assert_eq!(rows(seen), "a 0-128 Released:Displaced, b 131-");
}

#[test]
fn a_leader_that_created_its_deleted_lease_again_has_two_rows() {
    let mut seen = LeaseSightings::default();
    let who = Actor::with_identity("a");
    seen.add(at(0), &who, Seen::Acquired);
    seen.add_ending(
        &Actor::default(),
        LeadershipEnd::before(Ended::Deleted, at(100)),
    );
    let release = EndReason::Release {
        user: "ops".into(),
        reason: None,
        was_silent: false,
    };
    seen.add_ending(&who, LeadershipEnd::new(Ended::Released, at(130), release));
    assert_eq!(
        rows(seen),
        "a 0-<100 Deleted:Displaced, a <130-130 Released:Displaced"
    );
}

#[test]
fn a_watch_saw_nothing_while_it_was_interrupted_however_briefly() {
    let line = |second, event: &str| {
        let mut line = json!({"time": at(second), "event": event});
        if event == "Listed" {
            line = json!({"time": at(second), "event": event, "namespace": "ns", "name": "a",
                "holderIdentity": "a", "state": "Held"});
        }
        format!("{line}\n")
    };
    let file = [
        line(0, "Listed"),
        line(500, "Listed"),
        line(600, "Disconnected"),
        line(620, "Reconnected"),
    ];
    let sightings = sightings(&[&file.concat()]);
    let period = |from, to| Period {
        from: at(from),
        to: at(to),
    };
    let lease = &History::of(sightings, period(0, 620)).leases[0];
    assert_eq!(lease.unseen, [period(0, 500), period(600, 620)]);
    assert_eq!(lease.present_until, at(620));
}

#[test]
fn a_loss_logged_after_the_successor_began_stays_with_its_leader() {
    let lines = [(120, "b", ACQUIRED), (200, "a", GAVE_UP)];
    let seen = cluster(spec("b", 120, 999), None, &[], &lines);
    assert_eq!(rows(seen), "a <120-120 Lost:Unknown, b 120-");
}

#[test]
fn a_log_from_long_after_a_dump_overrules_its_holder() {
    let seen = cluster(spec("b", 500, 999), None, &[], &[(2000, "a", ACQUIRED)]);
    assert_eq!(rows(seen), "b 500-<2000 Unknown:Unknown, a 2000-");
}

#[test]
fn the_time_that_nothing_covers_is_reported() {
    let mut sightings = Sightings::default();
    let lines = [(0, "a", ACQUIRED), (100, "a", GAVE_UP)];
    *sightings.of(LeaseRef::new("ns", "a")) = cluster(spec("b", 500, 999), None, &[], &lines);
    let period = |from, to| Period {
        from: at(from),
        to: at(to),
    };
    let history = History::of(sightings, period(-300, NOW));
    assert_eq!(
        history.leases[0].unseen,
        [period(-300, 0), period(100, 500)]
    );
    assert_eq!(history.leases[0].gap_after(0), None);
}

#[test]
fn a_saved_watch_keeps_its_clusters_and_its_outages_apart() {
    let line = |second, context: &str, event: &str, holder: &str, state: &str| {
        let line = json!({"time": at(second), "event": event, "context": context, "namespace": "ns", "name": "a",
            "holderIdentity": holder, "state": state, "secondsSinceRenewal": if state == "Stale" { 17 } else { 0 }});
        format!("{line}\n")
    };
    let connection = |second, event: &str| {
        format!(
            "{}\n",
            json!({"time": at(second), "event": event, "context": "east"})
        )
    };
    let file = [
        line(0, "east", "Listed", "a", "Held"),
        line(0, "west", "Listed", "w", "Held"),
        line(117, "east", "Stale", "a", "Stale"),
        line(120, "east", "Acquired", "b", "Held"),
        connection(200, "Disconnected"),
        connection(400, "Reconnected"),
        line(400, "east", "Acquired", "c", "Held"),
        line(500, "east", "Deleted", "c", "Held"),
    ];
    let mut leases = sightings(&[&file.concat()]).leases.into_values();
    let east = leases.next().unwrap();
    let covers_outage = |period: &Period| period.from < at(300) && period.to > at(300);
    assert!(!east.watched.iter().any(covers_outage));
    assert_eq!(
        rows(east),
        "a <0-100 Lost:Unknown, b 120-<400 Unknown:Unknown, c 400-500 Deleted:Displaced"
    );
    assert_eq!(rows(leases.next().unwrap()), "w <0-");
}

#[test]
fn a_leader_that_died_with_its_node_is_lost_and_has_a_gap() {
    let mut seen = cluster(spec("b", 500, 999), None, &[(0, "a", BECAME)], &[]);
    let pod = Actor {
        pod: Some("a".into()),
        ..Actor::default()
    };
    seen.on_lost_nodes.push((pod, "n1".into()));
    let mut sightings = Sightings::default();
    *sightings.of(LeaseRef::new("ns", "a")) = seen;
    let lease = &History::of(
        sightings,
        Period {
            from: at(0),
            to: at(NOW),
        },
    )
    .leases[0];
    let ending = lease.leaders[0].ending.as_ref().unwrap();
    assert_eq!((ending.how, lease.gap_after(0)), (Ended::Lost, Some(15)));
}

#[test]
fn a_clean_exit_is_a_loss_for_an_operator_of_openshift() {
    for (namespace, expected) in [
        ("openshift-dns", "Lost:Unknown"),
        ("shop", "Unknown:Shutdown"),
    ] {
        let exit = json!({"terminated": {"exitCode": 0, "finishedAt": at(100)}});
        let pod: Pod = serde_json::from_value(json!({
            "metadata": {"namespace": namespace, "name": "a"},
            "spec": {"containers": [{"name": "c"}]},
            "status": {"containerStatuses": [{"name": "c", "lastState": exit}]},
        }))
        .unwrap();
        let mut seen = cluster(spec("b", 500, 999), None, &[(0, "a", BECAME)], &[]);
        let candidate = Candidate {
            pod: &pod,
            status: HolderStatus::Running,
            has_identity: false,
        };
        from_cluster::add_candidate(&mut seen, &candidate);
        assert_eq!(rows(seen), format!("a 0-100 {expected}, b 500-"));
    }
}

#[test]
fn whatever_was_seen_leaders_never_overlap_and_only_the_last_is_present() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let mut seen = LeaseSightings::default();
        for _ in 0..random.usize(..12) {
            let time = at(random.i64(0..60) * 5);
            let who = match random.usize(..4) {
                0 => Actor {
                    log: Some("log".into()),
                    ..Actor::default()
                },
                number => Actor::with_identity(&number.to_string()),
            };
            let how =
                [Ended::Lost, Ended::Released, Ended::Fenced, Ended::Unknown][random.usize(..4)];
            let ending = Seen::Ended(LeadershipEnd::new(how, time, EndReason::NotRecorded));
            let kinds = [Seen::Acquired, Seen::Holding, Seen::Named, ending];
            seen.add(time, &who, kinds[random.usize(..4)].clone());
        }
        let leaders = succession::leaders(seen.sightings.clone());
        for pair in leaders.windows(2) {
            let end = pair[0].ending.as_ref().unwrap().at;
            assert!(pair[0].from <= end && end <= pair[1].from, "{seen:#?}");
        }
    }
}

#[test]
fn a_leader_rode_out_an_incident_only_if_it_has_renewed_since() {
    for (renewed, survivors) in [(999, 1), (480, 0)] {
        let mut long = spec("c", 0, renewed);
        long["leaseDurationSeconds"] = json!(3600);
        let lost = || cluster(spec("a", 0, 500), None, &[], &[]);
        let leases = [
            ("a", lost()),
            ("b", lost()),
            ("c", cluster(long, None, &[], &[])),
        ];
        let mut sightings = Sightings::default();
        for (name, seen) in leases {
            let key = HistoryKey {
                context: None,
                lease: LeaseRef::from(&Key::new("ns", name)),
            };
            sightings.leases.insert(key, seen);
        }
        let (from, to) = (at(0), at(NOW));
        let history = History::of(sightings, Period { from, to });
        assert_eq!(history.incidents[0].survivors.len(), survivors, "{renewed}");
    }
}
