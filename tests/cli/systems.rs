//! Teaching the plugin: a user's file of systems, and the annotations on one Lease.

use std::fs;

use crate::prelude::*;
use lab::plugin;
use lab::processes::Workspace;

const SYSTEMS: &str = "systems:
  - name: Billing
    match:
      - name: billing-*
    protected: page the billing team
";

fn annotated(lease: Value, name: &str, value: &str) -> Value {
    lease.with(json!({"metadata": {"annotations": {format!("kubectl-lease/{name}"): value}}}))
}

#[test]
fn a_file_or_an_annotation_protects_a_lease_from_every_flag() {
    let ns = Namespace::fresh();
    let flag = format!(
        "--systems={}",
        ns.lab.workspace.file("systems.yaml", SYSTEMS)
    );
    ns.create_aged(abandoned_lease("billing-run"));
    ns.create_aged(annotated(
        abandoned_lease("ledger"),
        "protected",
        "use the switchover job",
    ));
    let before = ["billing-run", "ledger"].map(|name| ns.lease(name));
    for (name, remedy) in [
        ("billing-run", "page the billing team"),
        ("ledger", "use the switchover job"),
    ] {
        for flags in ["", "--force --no-fence", "--force --delete"] {
            ns.run(&format!("release {name} --yes {flags} {flag}"))
                .exits(3)
                .says(remedy);
        }
    }
    ns.run(&format!("prune --yes {flag}")).exits(0);
    assert_eq!(["billing-run", "ledger"].map(|name| ns.lease(name)), before);

    ns.create(abandoned_lease("other"));
    ns.run(&format!("stale other {flag}")).exits(0).says(&flag);
}

#[test]
fn calling_a_live_election_a_lock_does_not_let_it_be_cleared_at_once() {
    let ns = Namespace::fresh();
    ns.create(annotated(lease("lock", "vm-7", 600, 0), "type", "Lock"));
    assert_eq!(ns.status("lock")["state"], "Locked");
    ns.run("release lock --holder vm-7 --yes")
        .exits(3)
        .says("--force");
    assert_eq!(ns.holder("lock"), "vm-7");
}

#[test]
fn an_annotation_that_means_nothing_gets_a_warning() {
    let workspace = Workspace::new();
    let lease = annotated(lease("lock", "a", 15, 0), "type", "Mutex");
    workspace
        .run("list -f -", lease.to_string())
        .exits(0)
        .says("must be Election, Heartbeat or Lock");
}

#[test]
fn the_file_in_the_config_folder_is_read_however_it_was_saved() {
    let workspace = Workspace::new();
    let folder = workspace.folder.join(".config/kubectl-lease");
    fs::create_dir_all(&folder).unwrap();
    let dump = workspace.file("dump.json", lease("billing-run", "a", 15, 0).to_string());
    let run = |flag: &str| {
        let line = format!("list -f {dump} -o jsonpath={{..system}} {flag}");
        workspace
            .spawn(&mut workspace.command(plugin::binary(), &line))
            .finish()
    };
    assert_eq!(run("").exits(0).stdout, "");
    let windows = format!("\u{feff}{}", SYSTEMS.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [SYSTEMS.as_bytes(), windows.as_bytes(), &utf16] {
        fs::write(folder.join("systems.yaml"), bytes).unwrap();
        assert_eq!(run("").exits(0).stdout, "Billing");
    }

    fs::write(
        folder.join("systems.yaml"),
        SYSTEMS.replace("protected", "protect"),
    )
    .unwrap();
    run("")
        .exits(1)
        .says("systems.yaml, line 5")
        .says("`protect`");
    let other = workspace.file("other.yaml", SYSTEMS.replace("Billing", "Other"));
    assert_eq!(run(&format!("--systems {other}")).exits(0).stdout, "Other");
    run("--systems missing.yaml")
        .exits(1)
        .says("cannot read the systems in missing.yaml");
    let huge = workspace.file("huge.yaml", "#".repeat(2 << 20));
    run(&format!("--systems {huge}"))
        .exits(1)
        .says("over the limit of 1 MiB");
}
