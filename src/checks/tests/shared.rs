//! Causes that many Leases share, and what `--ignore` leaves of them.

use serde_json::json;

use crate::checks::finding::Severity::{Error, Info, Warning};
use crate::checks::ignore::Ignore;
use crate::checks::runner::diagnose;
use crate::checks::tests::scene::*;
use crate::facts::store::{Facts, NodeWithoutLease, Observed};
use crate::model::examples::{POD, ago, lease, named};
use crate::model::holder::HolderStatus::Running;
use crate::model::release_record::RECORD_ANNOTATION;

/// Three Leases that got their fifth leader `apart` seconds after one another.
fn handovers(apart: i64) -> Facts {
    let mut facts = unrelated(1);
    facts.leases.pop();
    for (n, observed) in (0..).zip(&mut facts.leases) {
        let spec = &mut observed.judged.lease_mut().spec;
        spec.acquire_time = Some(ago(60 + apart * n));
        spec.lease_transitions = Some(5);
    }
    facts
}

#[test]
fn one_slow_read_is_noise_and_several_are_a_finding() {
    for (reads, expected) in [
        (&[0.9, 0.1, 0.1][..], false),
        (&[0.6, 0.1, 0.7], true),
        (&[0.1, 0.1, 4.0], true),
        (&[0.6], true),
    ] {
        let facts = Facts {
            reads: probes(reads),
            ..unrelated(1)
        };
        assert_eq!(!found(&facts).is_empty(), expected, "{reads:?}");
    }
}

#[test]
fn etcd_is_named_only_when_version_is_quick() {
    for (version, names_etcd) in [(0.01, true), (0.9, false)] {
        let facts = Facts {
            reads: probes(&[0.9; 5]),
            versions: probes(&[version; 5]),
            ..unrelated(1)
        };
        let findings = diagnose(&facts, &Ignore::default()).findings;
        assert_eq!(findings[0].message().contains("etcd"), names_etcd);
    }
}

#[test]
fn a_shared_cause_is_reported_in_place_of_its_effects() {
    let behind_webhook = |silent| Facts {
        webhooks: vec![webhook()],
        ..unrelated(silent)
    };
    assert_eq!(
        found(&Facts {
            reads: probes(&[5.0]),
            ..unrelated(60)
        }),
        [("api-slow", Error)]
    );
    assert_eq!(found(&behind_webhook(60)), [("webhook", Error)]);
    assert_eq!(commands(&behind_webhook(60)), ["edit c"]);
    assert_eq!(found(&behind_webhook(1)), [("webhook", Info)]);

    let mut elsewhere = behind_webhook(60);
    elsewhere.webhooks[0].spared = elsewhere
        .leases
        .iter()
        .map(Observed::key)
        .cloned()
        .collect();
    assert!(
        found(&elsewhere).contains(&("webhook", Info))
            && found(&elsewhere).contains(&("mass-stall", Error))
    );
    // With the cause gone, those that did not come back each need their restart.
    assert_eq!(
        found(&unrelated(60))[..2],
        [("mass-stall", Error), ("not-campaigning", Error)]
    );
}

#[test]
fn ignoring_a_cause_does_not_hide_its_effects() {
    let facts = Facts {
        webhooks: vec![webhook()],
        ..unrelated(60)
    };
    assert_eq!(
        found_ignoring(&facts, &["webhook"])[..2],
        [("mass-stall", Error), ("not-campaigning", Error)]
    );
    assert_eq!(
        found_ignoring(&facts, &["apps/lock-0"]),
        [("webhook", Error)]
    );
    assert_eq!(found_ignoring(&facts, &["apps/*"]), []);
}

#[test]
fn delays_and_handovers_count_when_they_come_together() {
    let mut delayed = unrelated(1);
    for observed in &mut delayed.leases {
        observed.watched.delays.push(ago(3));
    }
    assert_eq!(found(&delayed), [("mass-stall", Warning)]);
    delayed.reads[4].took = 2.5;
    assert_eq!(found(&delayed), [("api-slow", Warning)]);
    assert_eq!(found(&handovers(5)), [("mass-stall", Warning)]);
    assert_eq!(found(&handovers(100)), []);
}

#[test]
fn only_the_handover_that_a_release_caused_is_left_out_of_a_stall() {
    for (transitions_at_release, expected) in [(3, vec![("mass-stall", Warning)]), (4, vec![])] {
        let mut facts = handovers(5);
        let record =
            json!({"time": ago(240), "previous": {"leaseTransitions": transitions_at_release}});
        facts.leases[0]
            .judged
            .lease_mut()
            .annotations
            .insert(RECORD_ANNOTATION.into(), record.to_string());
        assert_eq!(found(&facts), expected);
    }
}

#[test]
fn the_handovers_of_a_stall_are_not_flapping_and_those_of_a_rollout_are_no_stall() {
    let mut facts = handovers(5);
    for observed in &mut facts.leases {
        observed.watched.handovers = 2;
    }
    assert_eq!(found(&facts), [("mass-stall", Warning)]);
    let rollout = election(
        lease(POD, 15, 1),
        Running,
        2,
        &[replica("bbbbb", 90), replica("ccccc", 75)],
    );
    facts.inventory = rollout.inventory;
    for observed in &mut facts.leases {
        observed.judged.workload = rollout.leases[0].judged.workload.clone();
    }
    assert_eq!(found(&facts), []);
}

#[test]
fn a_webhook_explains_even_one_expiry_unless_something_still_gets_through_it() {
    let expired = || (lease(POD, 15, 60), Running);
    let alone = Facts {
        webhooks: vec![webhook()],
        ..held([expired()])
    };
    assert_eq!(found(&alone), [("webhook", Error)]);
    let live = (named("apps/live", lease("b", 15, 1)), Running);
    let beside_a_live_one = Facts {
        webhooks: vec![webhook()],
        ..held([expired(), live])
    };
    assert_eq!(
        found(&beside_a_live_one),
        [("not-campaigning", Error), ("webhook", Warning)]
    );
}

#[test]
fn a_blocking_webhook_is_not_blamed_for_a_lease_that_stopped_before_it() {
    let earlier = (named("apps/earlier", lease("b", 15, 2400)), Running);
    let facts = Facts {
        webhooks: vec![webhook()],
        ..held([(lease(POD, 15, 60), Running), earlier])
    };
    let findings = diagnose(&facts, &Default::default()).findings;
    let named = |index: usize| {
        (
            findings[index].check,
            findings[index].leases[0].name.as_str(),
        )
    };
    assert_eq!(findings[0].leases.len(), 1);
    assert_eq!(
        [named(0), named(1)],
        [("webhook", "lock"), ("not-campaigning", "earlier")]
    );
}

#[test]
fn a_new_node_has_a_minute_to_create_its_lease_unless_it_cannot() {
    for (age, is_terminating, expected) in [
        (5, false, None),
        (600, false, Some(Warning)),
        (5, true, Some(Error)),
    ] {
        let mut facts = unrelated(1);
        facts.nodes_without_lease.push(NodeWithoutLease {
            name: "n".into(),
            age: Some(age),
        });
        facts
            .terminating_namespaces
            .extend(is_terminating.then(|| "kube-node-lease".to_owned()));
        assert_eq!(
            found(&facts),
            Vec::from_iter(expected.map(|severity| ("missing-lease", severity)))
        );
    }
}
