//! `stale`.

use crate::snapshots::transcript::Transcript;

#[test]
fn stale_leases() {
    Transcript::new()
        .run("stale -f dump.yaml")
        .run("stale -f dump.yaml --exit-code --at 2026-03-04T11:00:00Z")
        .run("stale -f dump.yaml --exit-code -n infra")
        .run("stale -f dump.yaml --state Held")
        .check("stale");
}
