use super::*;
use crate::model::examples::{NOW, lease, named};
use crate::model::record::Lease;
use crate::model::systems::Systems;
use crate::model::tracker::events::WatchEventKind::*;
use crate::model::verdict::Moment;

/// As written `at` seconds after the start, and read then.
fn written(holder: &str, at: i64) -> Judged {
    Judged::new(
        Lease {
            resource_version: at.to_string(),
            ..lease(holder, 15, -at)
        },
        Moment::at(NOW.plus(at)),
        Systems::built_in(),
    )
}

fn started() -> Tracker {
    let mut tracker = Tracker::new(0);
    assert_eq!(
        kinds(tracker.list(vec![written("a", 0)], 0.0, 0.0)),
        [Listed]
    );
    tracker
}

fn kinds(events: impl IntoIterator<Item = WatchEvent>) -> Vec<WatchEventKind> {
    events.into_iter().map(|event| event.kind).collect()
}

#[test]
fn stale_needs_an_unchanged_read_that_began_after_the_expiry() {
    let mut tracker = started();
    assert_eq!((tracker.due(17.0).len(), tracker.due(17.1).len()), (0, 1));
    assert_eq!(kinds(tracker.confirm(&[written("a", 0)], 10.0, 30.0)), []);
    assert_eq!(kinds(tracker.confirm(&[written("a", 16)], 30.0, 30.0)), []);
    assert_eq!(
        kinds(tracker.confirm(&[written("a", 0)], 30.0, 30.0)),
        [Stale]
    );
    assert!(tracker.due(99.0).is_empty());
    assert_eq!(kinds(tracker.change(written("a", 40), 40.0)), [Resumed]);
}

#[test]
fn a_label_is_no_renewal() {
    let mut tracker = started();
    let mut labelled = written("a", 0);
    labelled.lease_mut().resource_version = "labelled".into();
    assert_eq!(kinds(tracker.change(labelled.clone(), 16.0)), []);
    assert_eq!(kinds(tracker.confirm(&[labelled], 18.0, 18.0)), [Stale]);
}

#[test]
fn a_renewal_that_was_seen_counts_whatever_time_it_carries() {
    let mut tracker = started();
    let behind = Judged::new(
        Lease {
            write_time: None,
            ..lease("a", 15, 7200)
        },
        Moment::at(*NOW),
        Systems::built_in(),
    );
    let subject = tracker.change(behind, 5.0).remove(0).subject.unwrap();
    assert_eq!(
        (subject.verdict.state, subject.verdict.age()),
        (State::Held, Some(0))
    );
    assert!(tracker.due(21.0).is_empty());
}

#[test]
fn a_new_list_reports_what_happened_in_the_dark() {
    let called = |name: &str, judged: Judged| Judged {
        lease: named(&format!("apps/{name}"), judged.clone().into_lease()).into(),
        ..judged
    };
    let mut tracker = Tracker::new(0);
    tracker.list(
        ["dead", "gone", "live", "moved", "reborn"]
            .map(|name| called(name, written("a", 0)))
            .into(),
        0.0,
        0.0,
    );
    assert_eq!(
        kinds(tracker.disconnect("lost".into(), 1.0)),
        [Disconnected]
    );
    assert_eq!(kinds(tracker.disconnect("lost".into(), 2.0)), []);
    assert!(
        tracker
            .leases()
            .all(|tracked| tracker.view(tracked, 50.0).verdict.state == State::Unknown)
    );
    let mut reborn = called("reborn", written("a", 60));
    reborn.lease_mut().uid = "other".into();
    let list = vec![
        called("dead", written("a", 0)),
        called("live", written("a", 60)),
        called("moved", written("b", 60)),
        reborn,
    ];
    assert_eq!(
        kinds(tracker.list(list, 60.0, 60.0)),
        [Reconnected, Renewed, Acquired, Deleted, Created, Deleted]
    );
    assert!(tracker.was_blind(30.0) && !tracker.was_blind(61.0));
}

#[test]
fn memory_does_not_grow_with_renewals() {
    let mut tracker = started();
    (1..1000).for_each(|at| drop(tracker.change(written("a", at), at as f64)));
    let tracked = tracker.leases().next().unwrap();
    assert_eq!(
        [995.5, 900.5].map(|instant| tracked.gap_around(instant, 999.0)),
        [Some(1.0), None]
    );
}

#[test]
fn each_write_gives_the_event_that_it_means() {
    let mut tracker = started();
    let renewal = |gap, usual| EventDetail::Renewal { gap, usual };
    for (holder, at, kind, previous, detail) in [
        ("a", 2, Renewed, None, renewal(2.0, None)),
        ("a", 4, Renewed, None, renewal(2.0, None)),
        ("a", 11, Delayed, None, renewal(7.0, Some(2.0))),
        (
            "kubectl-lease-fence_1",
            12,
            Fenced,
            Some("a"),
            EventDetail::None,
        ),
        ("", 29, Released, Some("a"), EventDetail::None),
        ("b", 31, Acquired, Some("a"), EventDetail::Vacancy(20.0)),
    ] {
        let [event] = &tracker.change(written(holder, at), at as f64)[..] else {
            panic!("not one event")
        };
        assert_eq!(
            (event.kind, event.previous_holder.as_deref(), &event.detail),
            (kind, previous, &detail)
        );
    }
}

#[test]
fn a_fences_renewals_do_not_become_the_usual_interval() {
    let mut tracker = started();
    let before = [5, 10, 15].map(|at| ("a", at));
    let fence = (16..46).map(|at| ("kubectl-lease-fence_1", at));
    let after = [("", 46), ("b", 47), ("b", 52), ("b", 57)];
    for (holder, at) in before.into_iter().chain(fence).chain(after) {
        assert_ne!(
            kinds(tracker.change(written(holder, at), at as f64)),
            [Delayed],
            "at {at}"
        );
    }
    assert_eq!(tracker.leases().next().unwrap().usual_gap(), Some(5.0));
}

#[test]
fn renewals_that_waited_through_a_pause_are_not_delays() {
    let mut tracker = started();
    [2, 4, 6]
        .into_iter()
        .for_each(|at| _ = tracker.change(written("a", at), at as f64));
    tracker.pause(6.5..13.0);
    for written_at in [8, 10, 12] {
        let late = Judged::new(
            written("a", written_at).into_lease(),
            Moment::at(NOW.plus(13)),
            Systems::built_in(),
        );
        assert_eq!(kinds(tracker.change(late, 13.0)), [Renewed]);
    }
    assert_eq!(kinds(tracker.change(written("a", 15), 15.0)), [Renewed]);
    assert!(
        tracker
            .leases()
            .all(|tracked| tracked.gaps().all(|(_, gap)| gap == 2.0))
    );
    assert!(tracker.was_blind(10.0));
    assert_eq!(kinds(tracker.change(written("a", 22), 22.0)), [Delayed]);
}

#[test]
fn after_an_outage_a_holder_has_one_duration_to_renew() {
    let silent = || {
        Judged::new(
            written("a", 0).into_lease(),
            Moment::at(NOW.plus(60)),
            Systems::built_in(),
        )
    };
    for mut tracker in [started(), Tracker::new(0)] {
        tracker.disconnect("lost".into(), 1.0);
        assert!(!kinds(tracker.list(vec![silent()], 60.0, 60.0)).contains(&Stale));
        let tracked = tracker.leases().next().unwrap();
        assert_eq!(tracker.view(tracked, 70.0).verdict.state, State::Unknown);
        assert_eq!(kinds(tracker.confirm(&[silent()], 74.0, 74.0)), []);
        assert_eq!(kinds(tracker.confirm(&[silent()], 75.0, 75.0)), [Stale]);
    }
}

#[test]
fn short_outages_do_not_hide_a_dead_holder() {
    let mut tracker = started();
    for at in [5.0, 10.0, 15.0] {
        tracker.disconnect("lost".into(), at - 0.5);
        tracker.list(vec![written("a", 0)], at, at);
    }
    assert_eq!(
        kinds(tracker.confirm(&[written("a", 0)], 17.5, 17.5)),
        [Stale]
    );
}
