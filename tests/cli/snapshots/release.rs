//! `release`.

use crate::prelude::*;
use crate::snapshots::transcript::Transcript;

const GONE: &str = "snapshot-7d9f8b6c5d-x2x9z";

#[test]
fn a_dead_holder() {
    let ns = Lab::shared().namespace("snapshot-release-dead");
    ns.create_aged(lease("lock", &identity(GONE), 60, 3 * DAY + 10));
    ns.create_aged(lease("other", &identity(GONE), 60, 3 * DAY + 10));
    Transcript::new()
        .run_in(&ns, "release lock --dry-run")
        .run_in(&ns, "release lock")
        .run_in(&ns, "release lock --yes --reason hung --timeout=0")
        .run_in(&ns, "release lock --yes")
        .run_in(&ns, "release other --yes --delete --timeout=0 -o json")
        .filter(r"backups/\S+\.json", "backups/[NAME].json")
        .check("release_dead_holder");
}

#[test]
fn refusals() {
    let ns = Lab::shared().namespace("snapshot-release-refused");
    ns.create(lease("held", "somebody", 500, 0));
    ns.create(terraform_lock("lock-tfstate-prod", "4f1c", 3 * DAY + 10));
    let owner = owned_by("postgresql.cnpg.io/v1", "Cluster", "db", UUID);
    ns.create(lease("db", "db-1", 500, 0).with(owner));
    Transcript::new()
        .run_in(&ns, "release held --yes")
        .run_in(&ns, "release held --force --dry-run")
        .run_in(&ns, "release lock-tfstate-prod --yes")
        .run_in(&ns, "release db --yes --force")
        .run_in(&ns, "release nothing --yes")
        .run_in(&ns, "release")
        .filter(r"\b\d+s ago", "[N]s ago")
        .check("release_refusals");
}
