//! Plain data for the rules' tests.

use std::sync::LazyLock;

use crate::model::event::LeaseEvent;
use crate::model::holder::{Holder, HolderStatus};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease, Spec};
use crate::model::systems::Systems;
use crate::model::time::{DAY, Time};
use crate::model::verdict::Moment;

pub const UUID: &str = "0b0e7a52-6c1d-4f6e-9a35-3d2f8c41e7b9";
pub const POD: &str = "web-7d9f8b6c5d-x2x9z";
pub static NOW: LazyLock<Time> = LazyLock::new(|| "2026-06-01T12:00:00Z".parse().unwrap());

pub fn ago(seconds: i64) -> Time {
    NOW.plus(-seconds)
}

/// `apps/lock`, with an honest write time. A `duration` of 0 makes a Lock, which is never renewed.
pub fn lease(holder: &str, duration: i32, renewed_ago: i64) -> Lease {
    Lease {
        key: Key::new("apps", "lock"),
        uid: "uid".into(),
        resource_version: "1".into(),
        created: Some(ago(400 * DAY)),
        write_time: Some(ago(renewed_ago)).filter(|_| duration > 0),
        spec: Spec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(duration).filter(|duration| *duration > 0),
            acquire_time: Some(ago(renewed_ago + DAY)),
            renew_time: Some(ago(renewed_ago)).filter(|_| duration > 0),
            ..Spec::default()
        },
        ..Lease::default()
    }
}

pub fn named(key: &str, lease: Lease) -> Lease {
    let (namespace, name) = key.split_once('/').unwrap();
    Lease {
        key: Key::new(namespace, name),
        ..lease
    }
}

pub fn pod(key: &str, node: &str) -> Pod {
    let (namespace, name) = key.split_once('/').unwrap();
    Pod {
        key: Key::new(namespace, name),
        node: Some(node.into()),
        ..Pod::default()
    }
}

pub fn judged(lease: Lease) -> Judged {
    Judged::new(lease, Moment::at(*NOW), Systems::built_in())
}

/// With a holder that has a Pod and a Node if `status` implies them.
pub fn looked_up(lease: Lease, status: HolderStatus) -> Judged {
    use HolderStatus::*;
    let has_pod = matches!(status, Running | NotReady | Terminating);
    let holder = Holder {
        pod: has_pod.then(|| pod(&format!("apps/{POD}"), "worker-1").into()),
        node: (has_pod || matches!(status, NodeReady | NodeNotReady)).then(|| "worker-1".into()),
        ..Holder::new(status)
    };
    Judged {
        holder: Some(holder.into()),
        ..judged(lease)
    }
}

pub fn event(lease: Key, message: &str) -> LeaseEvent {
    LeaseEvent {
        lease,
        time: *NOW,
        first: *NOW,
        count: 1,
        reason: "LeaderElection".into(),
        message: message.into(),
        is_from_plugin: false,
    }
}
