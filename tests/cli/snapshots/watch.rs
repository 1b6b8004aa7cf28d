//! `watch`.

use crate::prelude::*;
use crate::snapshots::transcript::Transcript;

#[test]
fn a_handover_and_a_delete() {
    let ns = Lab::shared().namespace("snapshot-watch");
    ns.create(lease("lock", "first", 500, 0));
    let watch = ns.spawn("watch");
    watch.expect("first");
    let handover = json!({"holderIdentity": "second", "acquireTime": ago(0), "renewTime": ago(0)});
    ns.patch_spec("lock", handover);
    watch.expect("second");
    ns.delete_lease("lock");
    watch.expect("Deleted");
    watch.signal(Signal::SIGTERM);
    Transcript::new()
        .in_lab(ns.lab)
        .add("watch", &watch.finish())
        .filter(r"\b\d+(\.\d+)?m?s\b", "[N]s")
        .check("watch");
}
