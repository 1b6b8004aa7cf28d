//! `undo`.

use crate::prelude::*;

const LOCK: &str = "lock-tfstate-prod";

fn released_lock(ns: &Namespace) -> Value {
    let before = ns.create(terraform_lock(LOCK, "4f1c", HOUR));
    ns.run(&format!("release {LOCK} --yes --holder 4f1c"))
        .exits(0);
    before
}

#[test]
fn it_puts_back_the_holder_and_the_annotations() {
    let ns = Namespace::fresh();
    let before = released_lock(&ns);
    let released = ns.lease(LOCK);
    ns.run(&format!("undo {LOCK}")).exits(3).says("--yes");
    ns.run(&format!("undo {LOCK} --dry-run"))
        .exits(0)
        .says("4f1c");
    ns.run(&format!("undo {LOCK} --dry-run=server")).exits(0);
    assert_eq!(ns.lease(LOCK), released);

    let result = ns
        .run(&format!("undo {LOCK} --yes -o json"))
        .exits(0)
        .json();
    assert_eq!(result["outcome"], "Restored");
    assert_eq!(result["holderIdentity"], "4f1c");
    let after = ns.lease(LOCK);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(
        after["metadata"]["annotations"],
        before["metadata"]["annotations"]
    );
    ns.run(&format!("describe {LOCK}")).prints("restored");
    ns.run(&format!("undo {LOCK} --yes")).exits(3);
}

#[test]
fn it_refuses_a_lock_that_was_taken_since_even_if_it_was_given_back() {
    let ns = Namespace::fresh();
    released_lock(&ns);
    // This client leaves no entry in managedFields, as it ends up owning no field.
    let set_holder = |holder: Value| {
        let path = ns.lease_path(LOCK) + "?fieldManager=another";
        let patch = json!({"spec": {"holderIdentity": holder}});
        ns.lab.api().call("PATCH", &path, &patch).unwrap();
    };
    set_holder("9a2e".into());
    ns.run(&format!("undo {LOCK} --yes")).exits(3).says("9a2e");
    set_holder(Value::Null);
    ns.run(&format!("undo {LOCK} --yes"))
        .exits(3)
        .says("has changed since");
    assert_eq!(ns.holder(LOCK), "");
}

#[test]
fn it_refuses_a_lock_that_is_taken_during_the_prompt() {
    let ns = Namespace::fresh();
    released_lock(&ns);
    let command = ns
        .lab
        .plugin_command(&format!("-n {} undo {LOCK}", ns.name));
    let mut terminal = Terminal::run(&command, 40, 200);
    terminal.expect("[y/N]");
    ns.patch_spec(LOCK, json!({"holderIdentity": "9a2e"}));
    terminal.press("y\r");
    terminal.exits(3);
    assert_eq!(ns.holder(LOCK), "9a2e");
}

#[test]
fn a_lost_reply_is_followed_by_a_read_and_not_by_a_guess() {
    let ns = Namespace::fresh();
    released_lock(&ns);
    for (fault, code, holder) in [(Fault::LoseRequest, 1, ""), (Fault::LoseReply, 0, "4f1c")] {
        let proxy = ns.lab.faulty_proxy(fault, 1, Seen::writes_lease);
        ns.run(&format!("undo {LOCK} --yes {}", proxy.flag))
            .exits(code);
        assert_eq!(ns.holder(LOCK), holder);
    }
}

#[test]
fn an_election_needs_no_undo_and_a_deleted_lock_has_its_backup() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("election"));
    ns.run("release election --yes --timeout=0").exits(0);
    ns.run("undo election --yes").exits(3).says("needs no undo");
    ns.create(bare_lease("untouched", json!({})));
    ns.run("undo untouched --yes").exits(3).says("no record");
    ns.run("undo deleted --yes").exits(1).says("backup");
}

#[test]
fn ctrl_c_during_the_write_says_that_the_outcome_is_unknown() {
    let ns = Namespace::fresh();
    released_lock(&ns);
    let proxy = ns
        .lab
        .faulty_proxy(Fault::LateReply(600.0), 1, Seen::writes_lease);
    let undo = ns.spawn(&format!("undo {LOCK} --yes -o json {}", proxy.flag));
    wait_for("the write", || (ns.holder(LOCK) == "4f1c").then_some(()));
    undo.signal(Signal::SIGINT);
    let output = undo.finish().exits(130).says("the outcome is unknown");
    assert_eq!(output.json()["outcome"], "Failed");
}
