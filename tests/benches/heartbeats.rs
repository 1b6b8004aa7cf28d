//! Leases that are shaped like a kubelet's.

use std::ops::Range;
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use lab::Lab;
use lab::api::RUNTIME;
use lab::objects::{UUID, With, ago, heartbeat, owned_by};

pub const RENEWALS_A_SECOND: u32 = 500;

pub fn create(lab: &Lab, numbers: Range<usize>) {
    let lease = |n| heartbeat(&node_name(n), 0).with(owned_by("v1", "Node", &node_name(n), UUID));
    lab.api().create_all("kube-node-lease", numbers.map(lease));
}

/// Renews the Leases that are named after the first `count` Nodes, in turn.
pub fn keep_renewing(lab: &Lab, namespace: &str, count: usize, seconds: u32) -> JoinHandle<()> {
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
    let api = lab.api().clone();
    let start = Instant::now();
    RUNTIME.spawn(async move {
        let renew = async |turn: u32| {
            sleep_until(start + Duration::from_secs(1) * turn / RENEWALS_A_SECOND).await;
            let path = format!("{leases}/{}", node_name(turn as usize % count));
            let renewal = json!({"spec": {"renewTime": ago(0)}});
            api.send("PATCH", &path, &renewal).await.unwrap();
        };
        let turns = futures::stream::iter(0..RENEWALS_A_SECOND * seconds);
        turns.for_each_concurrent(8, renew).await;
    })
}

pub fn node_name(n: usize) -> String {
    format!(
        "ip-10-{}-{}-{}.eu-west-1.compute.internal",
        n / 10_000,
        n / 100 % 100,
        n % 100
    )
}
