use serde_json::json;

use super::*;
use crate::model::examples::{NOW, POD, ago, lease, looked_up, named};
use crate::model::holder::HolderStatus::{NotFound, Running, Unknown};
use crate::model::record::{Lease, Owner};
use crate::model::time::{DAY, seconds};
use crate::recovery::rules::plan::Method::{AtOnce, Fence, Unfenced};
use crate::recovery::rules::plan::Plan::{Act, AlreadyFree, Refuse};

fn options(flags: &str) -> ReleaseOptions {
    ReleaseOptions {
        force: flags.contains("force"),
        no_fence: flags.contains("no-fence"),
        fence_for: flags.contains("fence-for").then_some(seconds(5)),
        delete: flags.contains("delete"),
        unattended: flags.contains("yes"),
        holder: flags.split_once("holder=").map(|(_, holder)| holder.into()),
        fences_if_renewed: true,
    }
}

fn wait(length: i64) -> Plan {
    Act(Method::SafetyWait(seconds(length)))
}

fn other_holder(actual: &str) -> Plan {
    Refuse(Refusal::OtherHolder {
        expected: "other".into(),
        actual: actual.into(),
    })
}

#[test]
fn each_kind_of_lease_has_its_plan() {
    let live = || lease(POD, 15, 1);
    let lock = || lease("job", 0, 0);
    let fence = || lease("kubectl-lease-fence_1", 15, 1);
    let backup_lock = || named("db/psmdb-a-backup-lock", lock());
    let heartbeat = named("kube-node-lease/n", lease("n", 40, 900));
    let mut no_duration = live();
    no_duration.spec.lease_duration_seconds = None;
    let primary = Lease {
        owners: vec![Owner {
            api_version: "postgresql.cnpg.io/v1".into(),
            kind: "Cluster".into(),
            ..Owner::default()
        }],
        ..lease(POD, 15, 900)
    };
    #[rustfmt::skip]
    let cases = [
        (lease("", 15, 1), Unknown, "force", AlreadyFree),
        (lease("", 15, 1), Unknown, "delete", Act(AtOnce)),
        (lease(POD, 15, 60), NotFound, "", wait(15)),
        (lease(POD, 15, 315), NotFound, "", Act(AtOnce)),
        (lease(POD, 15, 60), NotFound, "holder=other", other_holder(POD)),
        (lease(POD, 15, 60), Running, "force", wait(15)),
        (lease(POD, 15, 315), Running, "", Act(AtOnce)),
        (lease(POD, 15, 60), Running, "force no-fence", Act(Unfenced)),
        (lock(), Unknown, "", Act(AtOnce)),
        (lock(), Unknown, "yes", Refuse(Refusal::NeedsHolder)),
        (lock(), Unknown, "yes holder=job", Act(AtOnce)),
        (lock(), Unknown, "yes force", Act(AtOnce)),
        (backup_lock(), Unknown, "force", Refuse(Refusal::NeedsDelete)),
        (backup_lock(), Unknown, "delete", Act(AtOnce)),
        (no_duration.clone(), NotFound, "yes", Refuse(Refusal::NeedsForce)),
        (no_duration, Running, "force", Act(Fence)),
        (live(), NotFound, "force", wait(29)),
        (lease(POD, 500, 1), NotFound, "", Refuse(Refusal::NeedsForce)),
        (live(), Running, "", Refuse(Refusal::NeedsForce)),
        (live(), Running, "delete", Refuse(Refusal::NeedsForce)),
        (live(), Running, "force", Act(Fence)),
        (lease(POD, 599, 1), Running, "force", Act(Fence)),
        (lease(POD, 600, 1), Running, "force", Refuse(Refusal::NeedsFenceLength)),
        (lease(POD, 3600, 1), Running, "force fence-for", Act(Fence)),
        (fence(), Unknown, "force", Refuse(Refusal::Fenced)),
        (fence(), Unknown, "force no-fence", Act(Unfenced)),
        (heartbeat, NotFound, "force no-fence delete", Refuse(Refusal::Heartbeat)),
        (primary, NotFound, "force no-fence delete", Refuse(Refusal::Protected)),
    ];
    for (lease, status, flags, expected) in cases {
        let judged = looked_up(lease, status);
        let lease = &judged.lease;
        assert_eq!(
            plan(&judged, &options(flags)),
            expected,
            "{flags:?} on {lease:?}"
        );
    }
}

#[test]
fn a_legacy_lock_has_the_same_rules_as_its_lease() {
    let held = Refuse(Refusal::LegacyLockHeld {
        kind: LegacyLockKind::ConfigMap,
        holder: "a".into(),
    });
    for (renewed, flags, expected) in [
        (Some(1), "", held),
        (Some(1), "force", Act(Fence)),
        (Some(20), "", wait(15)),
        (Some(DAY), "holder=a", Act(AtOnce)),
        (Some(DAY), "holder=other", other_holder("a")),
        (None, "holder=other", other_holder("a")),
        (None, "", Act(AtOnce)),
    ] {
        let record = json!({"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": renewed.map(ago)});
        let legacy_lock = LegacyLock {
            kind: LegacyLockKind::ConfigMap,
            uid: "uid".into(),
            resource_version: "1".into(),
            write_time: renewed.map(ago),
            record: serde_json::from_value(record).unwrap(),
        };
        let free = looked_up(lease("", 1, 100), Unknown);
        let planned = plan_for_legacy_lock(&free, &legacy_lock, &options(flags), Some(*NOW));
        assert_eq!(planned, (expected, seconds(15)), "{renewed:?} {flags}");
    }
}
