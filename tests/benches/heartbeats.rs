//! Leases that are shaped like a kubelet's.

use std::ops::Range;

use crate::lab::Lab;
use crate::lab::objects::{UUID, With, heartbeat, owned_by};

pub fn create(lab: &Lab, numbers: Range<usize>) {
    let lease = |n| heartbeat(&node_name(n), 0).with(owned_by("v1", "Node", &node_name(n), UUID));
    lab.api().create_all("kube-node-lease", numbers.map(lease));
}

pub fn node_name(n: usize) -> String {
    format!(
        "ip-10-{}-{}-{}.eu-west-1.compute.internal",
        n / 10_000,
        n / 100 % 100,
        n % 100
    )
}
