//! `timeline`.

use crate::snapshots::transcript::Transcript;

#[test]
fn logs() {
    Transcript::new()
        .run("timeline logs/operator.log")
        .run("timeline logs/operator.log logs/kube-apiserver.log logs/journal.log")
        .run("timeline logs/operator.log -o json")
        .check("timeline_logs");
}

#[test]
fn errors() {
    Transcript::new()
        .run_with_input("timeline", "nothing about Leases\n")
        .run("timeline missing.log")
        .check("timeline_errors");
}
