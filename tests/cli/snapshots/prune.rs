//! `prune`.

use crate::prelude::*;
use crate::snapshots::transcript::Transcript;

#[test]
fn leftovers() {
    let ns = Lab::shared().namespace("snapshot-prune");
    let leftover = |name| lease(name, "snapshot-7d9f8b6c5d-x2x9z", 60, 3 * DAY + 10);
    let managed = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}});
    ns.create_aged(leftover("leftover"));
    ns.create_aged(leftover("managed").with(managed));
    Transcript::new()
        .run_in(&ns, "prune --dry-run")
        .run_in(&ns, "prune")
        .run_in(&ns, "prune --yes")
        .run_in(&ns, "prune --yes")
        .filter(r"backups/\S+\.json", "backups/[NAME].json")
        .check("prune");
}
