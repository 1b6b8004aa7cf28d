//! Causes that many Leases share, and what `--ignore` leaves of them.

use serde_json::json;

use crate::diagnosis::evidence::{Evidence, NodeWithoutLease, Observed};
use crate::diagnosis::finding::Check::*;
use crate::diagnosis::finding::Severity::{Error, Info, Warning};
use crate::diagnosis::ignore::Ignore;
use crate::diagnosis::report::diagnose;
use crate::diagnosis::tests::scene::*;
use crate::model::examples::{POD, ago, lease, named};
use crate::model::holder::HolderStatus::Running;
use crate::model::release_record::RECORD_ANNOTATION;
use crate::render::problem::message;

/// Three Leases that got their fifth leader `apart` seconds after one another.
fn handovers(apart: i64) -> Evidence {
    let mut evidence = unrelated(1);
    evidence.leases.pop();
    for (n, observed) in (0..).zip(&mut evidence.leases) {
        let spec = &mut observed.judged.lease_mut().spec;
        spec.acquire_time = Some(ago(60 + apart * n));
        spec.lease_transitions = Some(5);
    }
    evidence
}

#[test]
fn one_slow_read_is_noise_and_several_are_a_finding() {
    for (reads, expected) in [
        (&[0.9, 0.1, 0.1][..], false),
        (&[0.6, 0.1, 0.7], true),
        (&[0.1, 0.1, 4.0], true),
        (&[0.6], true),
    ] {
        let evidence = Evidence {
            reads: probes(reads),
            ..unrelated(1)
        };
        assert_eq!(!found(&evidence).is_empty(), expected, "{reads:?}");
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
        let findings = diagnose(&evidence, &Ignore::default()).findings;
        assert_eq!(message(&findings[0]).contains("etcd"), names_etcd);
    }
}

#[test]
fn a_shared_cause_is_reported_in_place_of_its_effects() {
    let behind_webhook = |silent| Evidence {
        webhooks: vec![webhook()],
        ..unrelated(silent)
    };
    assert_eq!(
        found(&Evidence {
            reads: probes(&[5.0]),
            ..unrelated(60)
        }),
        [(ApiSlow, Error)]
    );
    assert_eq!(found(&behind_webhook(60)), [(Webhook, Error)]);
    assert_eq!(commands(&behind_webhook(60)), ["edit c"]);
    assert_eq!(found(&behind_webhook(1)), [(Webhook, Info)]);

    let mut elsewhere = behind_webhook(60);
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
fn ignoring_a_cause_does_not_hide_its_effects() {
    let evidence = Evidence {
        webhooks: vec![webhook()],
        ..unrelated(60)
    };
    assert_eq!(
        found_ignoring(&evidence, &["webhook"])[..2],
        [(MassStall, Error), (NotCampaigning, Error)]
    );
    assert_eq!(
        found_ignoring(&evidence, &["apps/lock-0"]),
        [(Webhook, Error)]
    );
    assert_eq!(found_ignoring(&evidence, &["apps/*"]), []);
}

#[test]
fn delays_and_handovers_count_when_they_come_together() {
    let mut delayed = unrelated(1);
    for observed in &mut delayed.leases {
        observed.delays.push(ago(3));
    }
    assert_eq!(found(&delayed), [(MassStall, Warning)]);
    delayed.reads[4].took = 2.5;
    assert_eq!(found(&delayed), [(ApiSlow, Warning)]);
    assert_eq!(found(&handovers(5)), [(MassStall, Warning)]);
    assert_eq!(found(&handovers(100)), []);
}

#[test]
fn only_the_handover_that_a_release_caused_is_left_out_of_a_stall() {
    for (transitions_at_release, expected) in [(3, vec![(MassStall, Warning)]), (4, vec![])] {
        let mut evidence = handovers(5);
        let record =
            json!({"time": ago(240), "previous": {"leaseTransitions": transitions_at_release}});
        evidence.leases[0]
            .judged
            .lease_mut()
            .annotations
            .insert(RECORD_ANNOTATION.into(), record.to_string());
        assert_eq!(found(&evidence), expected);
    }
}

#[test]
fn the_handovers_of_a_stall_are_not_flapping_and_those_of_a_rollout_are_no_stall() {
    let mut evidence = handovers(5);
    for observed in &mut evidence.leases {
        observed.handovers = 2;
    }
    assert_eq!(found(&evidence), [(MassStall, Warning)]);
    for observed in &mut evidence.leases {
        observed.new_pods = vec![ago(90), ago(70)];
    }
    assert_eq!(found(&evidence), []);
}

#[test]
fn a_webhook_explains_even_one_expiry_unless_something_still_gets_through_it() {
    let expired = || (lease(POD, 15, 60), Running);
    let alone = Evidence {
        webhooks: vec![webhook()],
        ..evidence([expired()])
    };
    assert_eq!(found(&alone), [(Webhook, Error)]);
    let live = (named("apps/live", lease("b", 15, 1)), Running);
    let beside_a_live_one = Evidence {
        webhooks: vec![webhook()],
        ..evidence([expired(), live])
    };
    assert_eq!(
        found(&beside_a_live_one),
        [(NotCampaigning, Error), (Webhook, Warning)]
    );
}

#[test]
fn a_blocking_webhook_is_not_blamed_for_a_lease_that_stopped_before_it() {
    let earlier = (named("apps/earlier", lease("b", 15, 2400)), Running);
    let evidence = Evidence {
        webhooks: vec![webhook()],
        ..evidence([(lease(POD, 15, 60), Running), earlier])
    };
    let findings = diagnose(&evidence, &Default::default()).findings;
    let named = |index: usize| {
        (
            findings[index].check(),
            findings[index].leases[0].name.as_str(),
        )
    };
    assert_eq!(findings[0].leases.len(), 1);
    assert_eq!(
        [named(0), named(1)],
        [(Webhook, "lock"), (NotCampaigning, "earlier")]
    );
}

#[test]
fn a_new_node_has_a_minute_to_create_its_lease_unless_it_cannot() {
    for (age, is_terminating, expected) in [
        (5, false, None),
        (600, false, Some(Warning)),
        (5, true, Some(Error)),
    ] {
        let mut evidence = unrelated(1);
        evidence.nodes_without_lease.push(NodeWithoutLease {
            name: "n".into(),
            age: Some(age),
        });
        evidence
            .terminating_namespaces
            .extend(is_terminating.then(|| "kube-node-lease".to_owned()));
        assert_eq!(
            found(&evidence),
            Vec::from_iter(expected.map(|severity| (MissingLease, severity)))
        );
    }
}
