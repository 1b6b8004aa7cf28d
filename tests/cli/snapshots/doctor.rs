//! `doctor`.

use crate::snapshots::transcript::Transcript;

#[test]
fn findings() {
    Transcript::new()
        .run("doctor -f dump.yaml")
        .run("doctor -f dump.yaml -n kube-system")
        .run("doctor -f dump.yaml --at 2026-03-04T11:00:00Z")
        .check("doctor_findings");
}

#[test]
fn findings_as_json() {
    Transcript::new()
        .run("doctor -f dump.yaml -o json")
        .check("doctor_json");
}
