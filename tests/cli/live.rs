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
        text.contains("holder Pod not found") && text.contains("rows 1-9 of 31")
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
    terminal.expect("rows 23-31 of 31");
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
        text.contains("HOLDER") && text.contains("q quits")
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
    terminal.expect("q quits");
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(terminal.process_id()),
        Signal::SIGTERM,
    )
    .unwrap();
    terminal.exits(130);
}
