use serde_json::json;

use crate::model::examples::{NOW, POD, ago, lease, looked_up, named};
use crate::model::holder::HolderStatus::{NotFound, Running, Unknown};
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::record::{Lease, Owner};
use crate::model::reservation::Reservation;
use crate::model::time::{DAY, seconds};
use crate::recovery::objections::Objection;
use crate::recovery::options::{Command, Options};
use crate::recovery::plan::Stop::{self, AtOnce, Fence, Unfenced};
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::plan::stop::{choose, for_legacy_lock};

fn options(flags: &str) -> Options {
    Options {
        force: flags.contains("force"),
        no_fence: flags.contains("no-fence"),
        fence_for: flags.contains("fence-for").then_some(seconds(5)),
        delete: flags.contains("delete"),
        unattended: flags.contains("yes"),
        holder: flags.split_once("holder=").map(|(_, holder)| holder.into()),
        fences_if_renewed: true,
        command: if flags.contains("failover") {
            Command::Failover
        } else {
            Command::Release
        },
        ..Options::default()
    }
}

fn wait(length: i64) -> Result<Stop, Refusal> {
    Ok(Stop::SafetyWait(seconds(length)))
}

fn other_holder(actual: &str) -> Result<Stop, Refusal> {
    Err(Refusal::OtherHolder {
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
    let reservation = Reservation {
        target: "other".into(),
        until: NOW.plus(9),
    };
    let reserved = Lease {
        labels: reservation.labels(),
        annotations: reservation.annotations(),
        ..live()
    };
    #[rustfmt::skip]
    let cases = [
        (lease("", 15, 1), Unknown, "force", Ok(AtOnce)),
        (lease("", 15, 1), Unknown, "delete", Ok(AtOnce)),
        (lease(POD, 15, 60), NotFound, "", wait(15)),
        (lease(POD, 20, 320), NotFound, "", Ok(Stop::ShortWait(seconds(5)))),
        (lease(POD, 15, 60), NotFound, "holder=other", other_holder(POD)),
        (lease(POD, 15, 60), Running, "force", wait(15)),
        (lease(POD, 15, DAY), Running, "", Ok(AtOnce)),
        (lease(POD, 15, 60), Running, "force no-fence", Ok(Unfenced)),
        (lock(), Unknown, "", Ok(AtOnce)),
        (lock(), Unknown, "yes", Err(Refusal::NeedsHolder)),
        (lock(), Unknown, "yes holder=job", Ok(AtOnce)),
        (lock(), Unknown, "selection yes holder=job", Err(Refusal::NeedsHolder)),
        (lock(), Running, "yes holder=job", Err(Refusal::Objection(Objection::LockHolderRuns))),
        (lock(), Running, "force", Ok(AtOnce)),
        (lock(), Unknown, "failover force", Err(Refusal::NotAnElection)),
        (lease("", 15, 1), Unknown, "failover force", Err(Refusal::NoLeader)),
        (reserved, Running, "failover force", Err(Refusal::Reserved(reservation))),
        (lock(), Unknown, "yes force", Ok(AtOnce)),
        (backup_lock(), Unknown, "force", Err(Refusal::NeedsDelete)),
        (backup_lock(), Unknown, "delete", Ok(AtOnce)),
        (no_duration.clone(), NotFound, "yes", Err(Refusal::NeedsForce)),
        (no_duration, Running, "force", Ok(Fence)),
        (live(), NotFound, "force", wait(29)),
        (lease(POD, 500, 1), NotFound, "", Err(Refusal::NeedsForce)),
        (live(), Running, "", Err(Refusal::NeedsForce)),
        (live(), Running, "delete", Err(Refusal::NeedsForce)),
        (live(), Running, "force", Ok(Fence)),
        (lease(POD, 599, 1), Running, "force", Ok(Fence)),
        (lease(POD, 600, 1), Running, "force", Err(Refusal::NeedsFenceLength)),
        (lease(POD, 3600, 1), Running, "force fence-for", Ok(Fence)),
        (fence(), Unknown, "force", Err(Refusal::Fenced)),
        (fence(), Unknown, "force no-fence", Ok(Unfenced)),
        (heartbeat, NotFound, "force no-fence delete", Err(Refusal::Heartbeat)),
        (primary, NotFound, "force no-fence delete", Err(Refusal::Objection(Objection::Protected))),
    ];
    for (lease, status, flags, expected) in cases {
        let judged = looked_up(lease, status);
        let lease = &judged.lease;
        assert_eq!(
            choose(&judged, !flags.contains("selection"), &options(flags)),
            expected,
            "{flags:?} on {lease:?}"
        );
    }
}

#[test]
fn a_legacy_lock_has_the_same_rules_as_its_lease() {
    let held = Err(Refusal::LegacyLockHeld {
        kind: LegacyLockKind::ConfigMap,
        holder: "a".into(),
    });
    for (renewed, flags, expected) in [
        (Some(1), "", held),
        (Some(1), "force", Ok(Fence)),
        (Some(20), "", wait(15)),
        (Some(DAY), "holder=a", Ok(AtOnce)),
        (Some(DAY), "holder=other", other_holder("a")),
        (None, "holder=other", other_holder("a")),
        (None, "", Ok(AtOnce)),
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
        let planned = for_legacy_lock(&free, &legacy_lock, &options(flags), Some(*NOW));
        assert_eq!(planned, (expected, seconds(15)), "{renewed:?} {flags}");
    }
}
