use crate::model::examples::{NOW, POD, lease, named};
use crate::model::identity::Form;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::systems::system::Freed;
use crate::model::systems::system::Type::{Election, Heartbeat, Lock};
use crate::model::systems::{Purpose, Systems};
use crate::model::verdict::Moment;

/// One system that matches every Lease, with these other fields.
fn taught(fields: &str) -> &'static Systems {
    let yaml = format!("systems: [{{name: Mine, match: [{{name: '*'}}], {fields}}}]");
    Systems::with_file(&yaml).unwrap()
}

fn judge(lease: &Lease, systems: &'static Systems) -> Judged {
    Judged::new(lease.clone(), Moment::at(*NOW), systems)
}

fn with_type(mut lease: Lease, kind: &str) -> Lease {
    lease
        .annotations
        .insert("kubectl-lease/type".into(), kind.into());
    lease
}

#[test]
fn a_file_or_an_annotation_changes_the_type_and_duration() {
    let election = lease(POD, 15, 0);
    let cases = [
        (&election, "duration: 60", (Election, Some(60))),
        (&election, "duration: 5s", (Election, Some(15))),
        (&election, "duration: twice", (Election, Some(30))),
        (
            &election,
            "type: Heartbeat, duration: 5",
            (Heartbeat, Some(5)),
        ),
        (&election, "type: lock", (Lock, None)),
        (
            &lease(POD, 0, 0),
            "type: Election, duration: 60",
            (Lock, None),
        ),
        (
            &with_type(election.clone(), "heartbeat"),
            "",
            (Heartbeat, Some(15)),
        ),
        (&with_type(election.clone(), "Lock"), "", (Lock, None)),
        (
            &with_type(election.clone(), "Election"),
            "type: Heartbeat",
            (Heartbeat, Some(15)),
        ),
    ];
    for (lease, fields, expected) in cases {
        let verdict = judge(lease, taught(fields)).verdict;
        assert_eq!((verdict.kind, verdict.duration), expected, "{fields}");
        assert_eq!(verdict.system_name(), Some("Mine"));
    }
}

#[test]
fn nothing_that_a_user_teaches_removes_a_protection_or_shortens_a_wait() {
    let keys = [
        "apps/lock",
        "apps/shop-pekko-sbr",
        "kube-node-lease/k0s-ctrl-1",
        "kube-system/kube-scheduler",
        "kube-system/k3s",
        "medik8s-leases/node-1",
        "db/pxc-main-backup-lock",
    ];
    let lessons = [
        "",
        "type: Lock",
        "type: Election, duration: 1",
        "identity: Host, pods: [web], identityPrefix: x",
        "dropAnnotation: x, caution: none",
    ];
    for key in keys {
        for written in [0, 15] {
            let plain = named(key, lease(POD, written, 0));
            let before = judge(&plain, Systems::built_in());
            for (lesson, kind) in lessons
                .iter()
                .flat_map(|it| ["", "Lock", "Election"].map(|kind| (it, kind)))
            {
                let after = judge(
                    &with_type(plain.clone(), kind),
                    taught(lesson).for_purpose(Purpose::Releasing),
                );
                let case = format!("{key} {written} {lesson} {kind}");
                assert_eq!(after.verdict.kind, before.verdict.kind, "{case}");
                assert!(after.verdict.duration >= before.verdict.duration, "{case}");
                assert_eq!(after.protection(), before.protection(), "{case}");
                let (old, new) = (before.verdict.system, after.verdict.system.unwrap());
                assert_eq!(
                    new.identity,
                    old.map_or(Form::Host, |it| it.identity),
                    "{case}"
                );
                assert_eq!(new.apps, old.map_or(&[][..], |it| it.apps), "{case}");
                assert_eq!(new.identity_prefix, None, "{case}");
                if let Some(old) = old {
                    assert!(
                        old.freed == Freed::ByClearing || old.freed == new.freed,
                        "{case}"
                    );
                    assert!(
                        old.caution.is_none() || old.caution == new.caution,
                        "{case}"
                    );
                }
            }
        }
    }
}

#[test]
fn nothing_that_a_user_teaches_lets_a_lease_be_pruned_sooner() {
    for (lesson, written, expected) in [
        ("type: Heartbeat, duration: 5", 0, None),
        ("type: Heartbeat, duration: 5", 15, Some(15)),
        ("type: Heartbeat, duration: Endless", 15, None),
        ("type: Lock", 15, None),
    ] {
        let systems = taught(lesson).for_purpose(Purpose::Pruning);
        let verdict = judge(&lease(POD, written, 0), systems).verdict;
        assert_eq!(verdict.duration, expected, "{lesson}");
    }
}

#[test]
fn a_protection_with_no_text_still_protects_in_any_document() {
    let yaml = "systems: []\n---\nsystems: [{name: Mine, match: [{name: lock}], protected: }]";
    let judged = judge(&lease(POD, 15, 0), Systems::with_file(yaml).unwrap());
    assert!(judged.protection().is_some());
}

#[test]
fn a_protection_holds_whatever_else_matches() {
    let yaml = "systems:
      - {name: First, match: [{name: '*'}]}
      - {name: Second, match: [{namespace: kube-system}], protected: ask the platform team}";
    let scheduler = named("kube-system/kube-scheduler", lease("cp-1", 15, 0));
    let judged = judge(&scheduler, Systems::with_file(yaml).unwrap());
    assert_eq!(judged.protection(), Some("ask the platform team"));
    assert_eq!(judged.verdict.system.unwrap().identity, Form::ControlPlane);
}

#[test]
fn a_mistake_names_its_line_and_field() {
    let start = "systems:\n  - name: Mine\n    match:\n      - name: a\n";
    for (rest, line, field) in [
        ("    tpye: Lock", 5, "tpye"),
        ("    type: Mutex", 5, "`type`"),
        ("    duration: 0", 5, "`duration`"),
        ("    duration: Endless", 5, "`duration`"),
        ("    type: Lock\n    duration: 5", 6, "`duration`"),
        ("    identity: Kubelet", 5, "`identity`"),
        ("    freeHolder: nobody", 5, "`freeHolder`"),
        ("    takesFence: true", 5, "`takesFence`"),
        ("    pods: web", 5, "pods"),
        ("    deleteOnly: perhaps", 5, "deleteOnly"),
        ("      - name: shop/cart", 5, "`name`"),
        ("      - {}", 5, "`match`"),
        ("      - label: {a: b}", 5, "label"),
        ("  - name: Other", 5, "match"),
        ("  - name: Other\n    match: []", 6, "`match`"),
        ("    name: Again", 5, "name"),
    ] {
        let mistake = Systems::with_file(&format!("{start}{rest}\n")).unwrap_err();
        assert_eq!(mistake.line, Some(line), "{mistake:?}");
        assert!(mistake.message.contains(field), "{mistake:?}");
    }
}

#[test]
fn a_file_with_no_system_adds_nothing() {
    for yaml in ["", "# none yet\n", "systems:\n", "systems: []"] {
        let systems = Systems::with_file(yaml).unwrap();
        assert_eq!(
            judge(&lease(POD, 15, 0), systems).verdict.system_name(),
            None
        );
    }
}
