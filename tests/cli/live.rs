//! `list -w` on a real terminal.

use crate::prelude::*;

fn row(screen: &str, name: &str) -> String {
    screen
        .lines()
        .find(|line| line.starts_with(name))
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn it_puts_problems_first_scrolls_resizes_and_gives_the_terminal_back() {
    let ns = Namespace::fresh();
    (0..30).for_each(|n| _ = ns.create(lease(&format!("held-{n:02}"), "\x1b[2Ja", HOUR, 0)));
    ns.create(abandoned_lease("zombie"));
    let mut terminal = Terminal::run(
        &ns.lab.plugin_command(&format!("list -w -n {}", ns.name)),
        12,
        140,
    );
    let screen = terminal.wait_until("the holder's status", |text| {
        text.contains("holder Pod not found") && text.contains("rows 1-8 of 31")
    });
    assert!(
        screen.lines().nth(2).unwrap().starts_with("zombie")
            && terminal.screen().alternate_screen(),
        "{screen}"
    );
    terminal.wait_until("an age that ticks", |text| {
        text.contains("held-00") && row(text, "held-00") != row(&screen, "held-00")
    });
    terminal.press("\x1b[F");
    terminal.expect("rows 24-31 of 31");
    terminal.resize(40, 40);
    terminal.wait_until("a narrow table", |text| {
        !text.contains("HOLDER")
            && row(text, "zombie").contains("Stale")
            && row(text, "held-29").contains('▁')
    });
    terminal.resize(2, 5);
    sleep(0.6);
    terminal.resize(40, 140);
    terminal.wait_until("a wide table", |text| {
        text.contains("HOLDER") && text.contains("q quit")
    });
    terminal.press("q");
    terminal.exits(0);
}

#[test]
fn a_stall_is_a_stripe_and_a_lost_connection_is_unknown_not_stale() {
    let lab = Lab::start();
    let ns = lab.namespace("apps");
    let _live = ["lock-a", "lock-b"].map(|name| ns.create_live(lease(name, name, 8, 0)));
    let mut terminal = Terminal::run(&lab.plugin_command("list -w -n apps"), 12, 160);
    let both = |text: &str, wanted: &dyn Fn(&str) -> bool| {
        wanted(&row(text, "lock-a")) && wanted(&row(text, "lock-b"))
    };
    terminal.wait_until("steady renewals", |text| {
        both(text, &|row| row.contains("▁▁▁▁"))
    });
    lab.stall_etcd();
    let screen = terminal.wait_until("a warning", |text| text.contains("is not answering"));
    assert!(
        screen.contains("No renewal has arrived for") && !screen.contains("0 Stale"),
        "{screen}"
    );
    terminal.wait_until("a stripe", |text| both(text, &|row| row.contains('▅')));
    let screen = terminal.wait_until("a verdict", |text| {
        text.contains("DISCONNECTED") && both(text, &|row| !row.is_empty() && !row.contains("Held"))
    });
    assert!(
        both(&screen, &|row| row.contains("Unknown") && row.contains('?')),
        "{screen}"
    );
    lab.resume_etcd();
    terminal.wait_until("recovery", |text| both(text, &|row| row.contains("Held")));
    terminal.press(CTRL_C);
    terminal.exits(130);
}

#[test]
fn a_signal_gives_the_terminal_back_too() {
    let ns = Namespace::fresh();
    let mut terminal = Terminal::run(
        &ns.lab.plugin_command(&format!("list -w -n {}", ns.name)),
        12,
        100,
    );
    terminal.expect("q quit");
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(terminal.process_id()),
        Signal::SIGTERM,
    )
    .unwrap();
    terminal.exits(130);
}

fn live(ns: &Namespace, flags: &str, rows: u16, columns: u16) -> Terminal {
    let line = format!("list -w -n {} {flags}", ns.name);
    Terminal::run(&ns.lab.plugin_command(&line), rows, columns)
}

#[test]
fn at_80_columns_it_keeps_the_holder_and_the_keys_and_folds_leftovers() {
    let ns = Namespace::fresh();
    for n in 0..30 {
        ns.create_aged(lease(&format!("old-{n}"), "gone", 15, 72 * HOUR));
    }
    let holder = identity("billing-operator-controller-manager-7d9f8b6c5d-x2x9z");
    ns.create(lease(
        "billing-operator-leader-election.example.com",
        &holder,
        HOUR,
        0,
    ));
    let mut terminal = live(&ns, "", 24, 80);
    let screen = terminal.wait_until("folded leftovers", |text| {
        text.contains("30 Stale for over a day")
    });
    for wanted in [
        "HOLDER",
        "-x2x9z",
        "30 Stale of 31",
        "/ filter",
        "f failover",
    ] {
        assert!(screen.contains(wanted), "{wanted}\n{screen}");
    }
    assert!(!screen.contains("old-"), "{screen}");
    terminal.press("/old-17");
    terminal.wait_until("one row", |text| {
        row(text, "old-17").contains("Stale") && !text.contains("billing")
    });
    terminal.press("\x1b");
    terminal.expect("press a to show them");
    terminal.press("a");
    terminal.expect("rows 1-20 of 31");
    terminal.press("q");
    terminal.exits(0);
}

#[test]
fn keys_run_commands_on_the_selected_row_with_their_usual_prompt() {
    let ns = Namespace::fresh();
    for name in ["first", "second"] {
        ns.create_aged(lease(name, "gone", 15, HOUR));
    }
    let mut terminal = live(&ns, "", 60, 160);
    terminal.expect(&format!("> {}/first", ns.name));
    terminal.press("j");
    terminal.expect(&format!("> {}/second", ns.name));
    let mut visit = |key: &str, shows: &str, answer: &str| {
        terminal.press(key);
        terminal.expect(shows);
        terminal.press(answer);
        terminal.wait_until("the way back", |text| {
            text.trim_end().ends_with("go back to the table.")
        });
        wait_for("raw mode", || (!terminal.reads_lines()).then_some(()));
        terminal.press(" ");
        terminal.expect("q quit");
    };
    visit("\r", "$ kubectl lease describe second", "");
    visit("h", "$ kubectl lease history second", "");
    visit("f", "$ kubectl lease failover second", "");
    visit("r", "[y/N]", "y\r");
    terminal.wait_until("a free Lease", |text| row(text, "second").contains("Free"));
    assert_eq!([ns.holder("first"), ns.holder("second")], ["gone", ""]);
    terminal.press("q");
    terminal.exits(0);
}

#[test]
fn sigterm_at_a_prompt_gives_the_terminal_back() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", "gone", 15, HOUR));
    let mut table = live(&ns, "", 40, 160);
    table.expect("gone");
    table.press("r");
    let plain = ns
        .lab
        .plugin_command(&format!("release lock -n {}", ns.name));
    for mut terminal in [table, Terminal::run(&plain, 40, 160)] {
        terminal.expect("[y/N]");
        wait_for("raw mode", || (!terminal.reads_lines()).then_some(()));
        let process = nix::unistd::Pid::from_raw(terminal.process_id());
        nix::sys::signal::kill(process, Signal::SIGTERM).unwrap();
        terminal.exits(130);
    }
    assert_eq!(ns.holder("lock"), "gone");
}

#[test]
fn a_holder_is_looked_up_once_and_a_warning_keeps_to_its_line() {
    const WARNING: &[(&str, &str)] = &[("warning", "299 - \"mind the gap\"")];
    let ns = Namespace::fresh();
    ns.create(pod("web-0", "n"));
    ns.create(lease("lock", "web-0", HOUR, 0));
    let proxy = ns.lab.proxy(|seen| {
        if seen.path.contains("/nodes") {
            Fault::Reply(403, WARNING, "")
        } else {
            Fault::None
        }
    });
    let mut terminal = live(&ns, &format!("-o wide {}", proxy.flag), 12, 200);
    let screen = terminal.wait_until("the holder", |text| row(text, "lock").contains("Running"));
    let lines: Vec<&str> = screen.lines().collect();
    assert_eq!(lines[1].trim_end(), "warning: mind the gap", "{screen}");
    assert!(lines[2].starts_with("NAME"), "{screen}");
    let pod_reads = || proxy.count(|seen| seen.path.contains("/pods"));
    let at_first = pod_reads();
    ns.patch_spec("lock", json!({"renewTime": ago(0)}));
    sleep(5.0);
    assert_eq!(pod_reads(), at_first);
    terminal.press("q");
    terminal.exits(0);
}
