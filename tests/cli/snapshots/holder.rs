//! `holder`.

use crate::snapshots::transcript::Transcript;

#[test]
fn holders_and_errors() {
    Transcript::new()
        .run("holder shop/orders-leader -f dump.yaml")
        .run("holder kube-system/kube-scheduler -f dump.yaml")
        .run("holder infra/lock-tfstate-default-prod -f dump.yaml")
        .run("holder '*' -f dump.yaml")
        .run("holder")
        .check("holder");
}
