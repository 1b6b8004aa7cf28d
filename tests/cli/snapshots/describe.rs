//! `describe`.

use crate::snapshots::transcript::Transcript;

#[test]
fn each_type_of_lease() {
    Transcript::new()
        .run("describe kube-system/kube-scheduler -f dump.yaml")
        .run("describe shop/orders-leader -f dump.yaml")
        .run("describe infra/lock-tfstate-default-prod -f dump.yaml")
        .run("describe kube-node-lease/worker-2 -f dump.yaml --at 2026-03-04T11:00:00Z")
        .check("describe_types");
}

#[test]
fn a_released_lease_and_a_fence() {
    Transcript::new()
        .run("describe orders-leader -f format-1/released-election.json")
        .run("describe cart-leader -f format-1/fence.json")
        .check("describe_released");
}

#[test]
fn errors() {
    Transcript::new()
        .run("describe nothing -f dump.yaml")
        .check("describe_errors");
}
