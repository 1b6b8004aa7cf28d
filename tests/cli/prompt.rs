//! The confirmation, on a real terminal.

use crate::prelude::*;

fn prompted(ns: &Namespace, line: &str, question: &str) -> Terminal {
    let terminal = Terminal::run(
        &ns.lab
            .plugin_command(&format!("-n {} release --timeout=0 {line}", ns.name)),
        40,
        200,
    );
    terminal.expect(question);
    terminal
}

#[test]
fn only_y_and_enter_releases_a_stale_lease() {
    let ns = Namespace::fresh();
    let before = ns.create_aged(abandoned_lease("lock"));
    for (keys, code) in [
        ("n\r", 3),
        ("\r", 3),
        ("yy\r", 3),
        (CTRL_C, 130),
        ("y\x03", 130),
    ] {
        let mut terminal = prompted(&ns, "lock", "[y/N]");
        terminal.press(keys);
        terminal.exits(code);
        assert_eq!(ns.lease("lock"), before, "{keys:?}");
    }
    let mut terminal = prompted(&ns, "lock", "[y/N]");
    terminal.press("y\r");
    terminal.exits(0);
    assert_eq!(ns.holder("lock"), "");
}

#[test]
fn anything_else_needs_its_name_and_several_their_count() {
    let ns = Namespace::fresh();
    ns.create(terraform_lock("lock-tfstate-a", "4f1c", HOUR));
    ns.create_aged(abandoned_lease("a"));
    ns.create_aged(abandoned_lease("b"));
    for (line, answer, name) in [
        ("lock-tfstate-a", "lock-tfstate-a\r", "lock-tfstate-a"),
        ("--stale", "2\r", "b"),
    ] {
        for (keys, code) in [("y\r", 3), (answer, 0)] {
            let mut terminal = prompted(&ns, line, "Type the");
            terminal.press(keys);
            terminal.exits(code);
            assert_eq!(ns.holder(name).is_empty(), code == 0);
        }
    }
}

#[test]
fn a_lease_that_changed_under_the_prompt_is_left_alone() {
    type Meddle = fn(&Namespace);
    let cases: [(Meddle, &str); 4] = [
        (
            |ns| _ = ns.patch_spec("lock", json!({"holderIdentity": "newcomer"})),
            "was taken by newcomer",
        ),
        (
            |ns| _ = ns.patch_spec("lock", json!({"renewTime": ago(0)})),
            "was renewed",
        ),
        (|ns| ns.delete_lease("lock"), "was deleted"),
        (
            |ns| {
                _ = (
                    ns.delete_lease("lock"),
                    ns.create_aged(abandoned_lease("lock")),
                )
            },
            "created again",
        ),
    ];
    for (meddle, told) in cases {
        for flag in ["", "--delete"] {
            let ns = Namespace::fresh();
            ns.create_aged(abandoned_lease("lock"));
            let mut terminal = prompted(&ns, &format!("lock {flag}"), "[y/N]");
            meddle(&ns);
            let before = ns.find_lease("lock");
            terminal.press("y\r");
            terminal.exits(3);
            terminal.expect(told);
            assert_eq!(ns.find_lease("lock"), before);
        }
    }
}

#[test]
fn a_fence_is_not_put_on_a_holder_that_the_user_has_not_seen() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 100, 0));
    let mut terminal = prompted(&ns, "lock --force", "Type the");
    let before = ns.patch_spec("lock", json!({"holderIdentity": "b"}));
    terminal.press("lock\r");
    terminal.exits(3);
    assert_eq!(ns.lease("lock"), before);
}

#[test]
fn a_fence_counts_down_and_ctrl_c_says_when_it_expires() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 100, 0));
    let mut terminal = prompted(&ns, "lock --force --fence-for=110s --yes", "to go");
    terminal.press(CTRL_C);
    terminal.exits(130);
    terminal.expect("expires by itself within 1");
    assert_eq!(ns.status("lock")["state"], "Fenced");
}

#[test]
fn a_forced_delete_is_refused_if_a_label_changed_under_the_prompt() {
    for flags in ["--force --delete", "--force --no-fence --delete"] {
        let ns = Namespace::fresh();
        ns.create(lease("lock", "a", 100, 0));
        let mut terminal = prompted(&ns, &format!("lock {flags}"), "Type the");
        let label = json!({"metadata": {"labels": {"new": "label"}}});
        let before = ns
            .lab
            .api()
            .call("PATCH", &ns.lease_path("lock"), &label)
            .unwrap();
        terminal.press("lock\r");
        terminal.exits(3);
        assert_eq!(ns.lease("lock"), before);
    }
}

#[test]
fn no_fence_frees_a_holder_that_renewed_under_the_prompt_but_not_its_successor() {
    for (spec, flag, code, holder) in [
        (json!({"renewTime": ago(-1)}), "", 0, ""),
        (json!({"renewTime": ago(-1)}), "--delete", 0, ""),
        (json!({"holderIdentity": "b"}), "", 3, "b"),
    ] {
        let ns = Namespace::fresh();
        ns.create(lease("lock", "a", 100, 0));
        let mut terminal = prompted(&ns, &format!("lock --force --no-fence {flag}"), "Type the");
        ns.patch_spec("lock", spec);
        terminal.press("lock\r");
        terminal.exits(code);
        assert_eq!(ns.holder("lock"), holder);
    }
}
