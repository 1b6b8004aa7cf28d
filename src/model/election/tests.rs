use serde_json::{Value, json};

use crate::model::election::candidates::Election;
use crate::model::election::holder;
use crate::model::election::inventory::Inventory;
use crate::model::election::workload::{self, names_its_pods};
use crate::model::election::workload_object::WorkloadObject;
use crate::model::examples::event;
use crate::model::examples::{POD, UUID, ago, judged, lease, named, pod};
use crate::model::gap::Gap;
use crate::model::holder::{HolderStatus, Reason};
use crate::model::need::Need;
use crate::model::pod::{Pod, Trouble};
use crate::model::record::{Key, Lease};
use crate::model::time::DAY;
use crate::model::workload::{FoundBy, WorkloadId};

fn deployment(namespace: &str, name: &str) -> WorkloadId {
    WorkloadId::new("Deployment", namespace, name)
}

fn add_deployment(inventory: &mut Inventory, namespace: &str, name: &str) {
    let object = WorkloadObject {
        wanted: 2,
        service_account: name.into(),
        ..WorkloadObject::default()
    };
    inventory.add_workload(&deployment(namespace, name), object);
}

fn replica(name: &str) -> Pod {
    Pod {
        workload: Some(deployment("apps", "web")),
        ..pod(&format!("apps/{name}"), "w-1")
    }
}

fn grant(inventory: &mut Inventory, lease: &str, account: (&str, &str), verbs: Value) {
    let (namespace, name) = lease.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": format!("{name}-{}", account.1)});
    let rule = json!({"resources": ["leases"], "resourceNames": [name], "verbs": verbs});
    let role = json!({"metadata": metadata, "rules": [rule]});
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": "", "kind": "Role", "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.0, "name": account.1}],
    });
    inventory
        .grants
        .add_role(serde_json::from_value(role).unwrap());
    inventory
        .grants
        .add_binding(serde_json::from_value(binding).unwrap());
}

fn annotated(mut lease: Lease, name: &str, value: &str) -> Lease {
    lease
        .annotations
        .insert(format!("kubectl-lease/{name}"), value.into());
    lease
}

#[test]
fn the_most_trusted_way_finds_the_workload() {
    let mut inventory = Inventory::default();
    inventory.add_pod(replica(POD));
    for name in ["web", "web-admin", "cart", "mail"] {
        add_deployment(&mut inventory, "apps", name);
    }
    add_deployment(&mut inventory, "certs", "issuer");
    inventory.add_events(vec![
        event(
            Key::new("apps", "seen"),
            "mail-7d9f8b6c5d-bbbbb became leader",
        ),
        event(
            Key::new("apps", "seen"),
            "cart-7d9f8b6c5d-bbbbb became leader",
        ),
        event(
            Key::new("apps", "seen"),
            "web-7d9f8b6c5d-bbbbb stopped leading",
        ),
    ]);
    grant(
        &mut inventory,
        "apps/web-granted",
        ("apps", "mail"),
        json!(["update"]),
    );
    grant(
        &mut inventory,
        "apps/observed",
        ("apps", "mail"),
        json!(["get", "watch"]),
    );
    grant(
        &mut inventory,
        "apps/shared",
        ("apps", "mail"),
        json!(["update"]),
    );
    grant(
        &mut inventory,
        "apps/shared",
        ("apps", "cart"),
        json!(["update"]),
    );
    grant(
        &mut inventory,
        "locks/issuing",
        ("certs", "issuer"),
        json!(["update"]),
    );

    let held = |key: &str, holder: &str| named(key, lease(holder, 15, 60));
    let record = json!({"previous": {"holderIdentity": format!("mail-7d9f8b6c5d-bbbbb_{UUID}")}});
    let gone_issuer = "issuer-7d9f8b6c5d-bbbbb";
    let role = FoundBy::Role("web-granted-mail".into());
    for (lease, expected) in [
        (
            annotated(held("apps/a", POD), "workload", "deploy/cart"),
            Some(("apps/cart", FoundBy::Annotation, false)),
        ),
        (
            annotated(held("apps/a", POD), "workload", "certs/deployment/issuer"),
            Some(("certs/issuer", FoundBy::Annotation, false)),
        ),
        (
            annotated(held("apps/a", POD), "workload", "../x"),
            Some(("apps/web", FoundBy::HolderPod, false)),
        ),
        (
            held("apps/cart", POD),
            Some(("apps/web", FoundBy::HolderPod, false)),
        ),
        (
            held("apps/seen", "web-admin-5c6b7d8f9g-bbbbb"),
            Some(("apps/web-admin", FoundBy::GonePod, false)),
        ),
        (
            held("locks/issuing", gone_issuer),
            Some(("certs/issuer", FoundBy::GonePod, false)),
        ),
        (
            held("kube-system/a", gone_issuer),
            Some(("certs/issuer", FoundBy::GonePod, true)),
        ),
        (held("tenant/a", gone_issuer), None),
        (
            annotated(held("apps/seen", ""), "released", &record.to_string()),
            Some(("apps/mail", FoundBy::ReleaseRecord, false)),
        ),
        (
            held("apps/seen", ""),
            Some(("apps/cart", FoundBy::Events, false)),
        ),
        (
            held("apps/web-granted", ""),
            Some(("apps/mail", role, true)),
        ),
        (held("apps/observed", ""), None),
        (held("apps/shared", ""), None),
        (
            held("apps/web-admin-lock", "vm-7"),
            Some(("apps/web-admin", FoundBy::LeaseName, true)),
        ),
        (held("apps/webhook", ""), None),
        (named("apps/web-lock", lease("job", 0, 60)), None),
    ] {
        let key = lease.key.clone();
        let found = workload::find(&judged(lease), &inventory);
        let found = found.map(|it| {
            (
                format!("{}/{}", it.id.namespace, it.id.name),
                it.found_by,
                it.is_guess,
            )
        });
        let expected =
            expected.map(|(name, found_by, is_guess)| (name.to_owned(), found_by, is_guess));
        assert_eq!(found, expected, "{key}");
    }
}

#[test]
fn each_kind_names_its_pods_in_its_own_way() {
    let long = "l".repeat(52);
    let longer = "l".repeat(70);
    for (kind, workload, pod, expected) in [
        ("Deployment", "web", POD, true),
        ("Deployment", "web", "web-x2x9z", false),
        ("Deployment", "web", "web-admin-7d9f8b6c5d-x2x9z", false),
        ("Deployment", &long, &format!("{long}-7d9f8x2x9z"), true),
        (
            "Deployment",
            &longer,
            &format!("{}x2x9z", &longer[..58]),
            true,
        ),
        ("DaemonSet", "web", "web-x2x9z", true),
        ("DaemonSet", "web", POD, false),
        ("StatefulSet", "db", "db-12", true),
        ("StatefulSet", "db", "db-replica-0", false),
        ("StaticPod", "web", "web-x2x9z", false),
    ] {
        let id = WorkloadId::new(kind, "apps", workload);
        assert_eq!(names_its_pods(&id, pod), expected, "{kind} {pod}");
    }
}

#[test]
fn more_identities_map_to_their_pod_and_never_to_a_wrong_one() {
    let mut inventory = Inventory::default();
    let at = |key: &str, address: &str, age: i64| Pod {
        ips: vec![address.parse().unwrap()],
        created: Some(ago(age)),
        ..pod(key, "w-1")
    };
    let volume = format!("share-pvc-{UUID}");
    for pod in [
        Pod {
            uid: UUID.into(),
            ..at(&format!("apps/{POD}"), "10.1.2.3", DAY)
        },
        at("apps/db-0", "fd00::7", DAY),
        at("apps/newcomer", "10.1.2.4", 30),
        at("other/db-1", "10.1.2.5", DAY),
        Pod {
            host_network: true,
            ..at("apps/agent", "10.0.0.1", DAY)
        },
        pod(&format!("apps/{volume}"), "w-1"),
        pod("apps/share-pvc", "w-1"),
    ] {
        inventory.add_pod(pod);
    }
    for (identity, expected) in [
        (format!("apps/{POD}"), Some(POD)),
        ("other/db-1".into(), Some("db-1")),
        (format!("other/{POD}"), None),
        (format!("1@{POD}"), Some(POD)),
        (format!("root@{POD}"), None),
        ("db-0:5432".into(), Some("db-0")),
        (format!("{POD}-{UUID}"), Some(POD)),
        (format!("db-0-{UUID}"), Some("db-0")),
        (volume.clone(), Some(&*volume)),
        (format!("my-leader-{POD}"), Some(POD)),
        ("my-db-0".into(), None),
        ("db-0.db.apps.svc.cluster.local".into(), Some("db-0")),
        ("db-1.db.other.svc".into(), Some("db-1")),
        ("db-0.db.other.svc.cluster.local".into(), None),
        ("db-0.example.com".into(), None),
        ("10-1-2-3.apps.pod.cluster.local".into(), Some(POD)),
        ("10.1.2.3".into(), Some(POD)),
        ("10.1.2.3:8080".into(), Some(POD)),
        ("[fd00::7]:8080".into(), Some("db-0")),
        ("fd00::7".into(), Some("db-0")),
        ("10.1.2.4".into(), None),
        ("10.1.2.5".into(), None),
        ("10.0.0.1".into(), None),
        (UUID.into(), Some(POD)),
        (UUID.replace('0', "1"), None),
    ] {
        let found = holder::find(&judged(lease(&identity, 15, 60)), &inventory).unwrap();
        assert_eq!(
            found.pod.as_ref().map(|pod| &*pod.key.name),
            expected,
            "{identity}"
        );
        assert_ne!(found.status, HolderStatus::NotFound, "{identity}");
    }
}

#[test]
fn the_candidates_are_the_workloads_pods_with_the_holder_first() {
    let mut inventory = Inventory::default();
    for pod in [
        replica(POD),
        replica("web-7d9f8b6c5d-bbbbb"),
        Pod {
            trouble: Some(Trouble::CrashLoop),
            ..replica("web-7d9f8b6c5d-ccccc")
        },
        Pod {
            finished: true,
            ..replica("web-7d9f8b6c5d-ddddd")
        },
        pod("apps/cart-7d9f8b6c5d-bbbbb", "w-1"),
    ] {
        inventory.add_pod(pod);
    }
    let held = judged(lease(POD, 15, 0));
    assert!(!Election::of(&held, &inventory).is_complete);
    inventory.listed.insert(Some("apps"));
    let election = Election::of(&held, &inventory);
    let rows = election
        .candidates
        .iter()
        .map(|it| (&it.pod.key.name[15..], it.status, it.has_identity));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            ("x2x9z", HolderStatus::Running, true),
            ("bbbbb", HolderStatus::Running, false),
            ("ccccc", HolderStatus::NotReady, false),
        ]
    );
    assert_eq!(
        (election.is_complete, election.standbys().count()),
        (true, 1)
    );

    let free = judged(lease("", 15, 0));
    assert!(Election::of(&free, &inventory).is_complete);
    inventory.unseen.insert(Need::Roles, Gap::Forbidden);
    assert!(!Election::of(&free, &inventory).is_complete);
}

#[test]
fn replicas_that_share_a_host_name_all_have_the_identity() {
    let mut inventory = Inventory::default();
    for name in [POD, "web-7d9f8b6c5d-bbbbb"] {
        inventory.add_pod(Pod {
            is_brief: true,
            ..replica(name)
        });
        inventory.add_pod(Pod {
            hostname: Some("shared".into()),
            ..replica(name)
        });
    }
    let held = judged(lease("shared", 15, 0));
    let election = Election::of(&held, &inventory);
    assert_eq!(
        (election.holders().count(), election.candidates.len()),
        (2, 2)
    );
    assert_eq!(election.workload.unwrap().id, deployment("apps", "web"));
    let reason = holder::find(&held, &inventory).unwrap().reason;
    assert!(matches!(reason, Some(Reason::SeveralPods(nodes)) if nodes.len() == 2));
}
