//! One connection carries every request, so its failure must cost no more than a request's.

use std::time::Duration;

use http::Version;

use crate::prelude::*;
use lab::link::Link;

fn link(ns: &Namespace) -> (Link, String) {
    let link = ns.lab.slow_link(Duration::from_millis(20), 1000.0);
    let flag = format!("--kubeconfig {}", link.kubeconfig);
    (link, flag)
}

#[test]
fn it_is_spoken_unless_kubectls_variable_forbids_it() {
    let ns = Namespace::fresh();
    for (disable, version) in [("", Version::HTTP_2), ("true", Version::HTTP_11)] {
        let proxy = ns.lab.proxy(|_| Fault::None);
        let mut list = ns.lab.plugin_command(&format!("list {}", proxy.flag));
        list.env("DISABLE_HTTP2", disable);
        ns.lab.workspace.spawn(&mut list).finish().exits(0);
        assert_eq!(proxy.seen()[0].version, version);
    }
}

#[test]
fn a_write_that_the_server_turned_away_is_sent_again() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let proxy = ns.lab.faulty_proxy(Fault::TurnAway, 2, Seen::writes_lease);
    ns.run(&format!("release lock --yes --timeout=0 {}", proxy.flag))
        .exits(0);
    assert_eq!(ns.holder("lock"), "");
    assert_eq!(proxy.count(Seen::writes_lease), 3);
}

#[test]
fn a_fence_survives_a_connection_that_hangs() {
    let ns = Namespace::fresh();
    // This client takes the Lease as soon as the fence goes unrenewed for a duration.
    let (leader, standby) = ns.leader_and_standby("lock", &Campaign::brisk().old_client());
    let (link, flag) = link(&ns);
    let release = ns.spawn(&format!("release lock --force --yes --timeout=40s {flag}"));
    release.expect("fenced for");
    link.hang_connections();
    let before = link.connections();
    release.finish().exits(0);
    leader.assert_stopped_before(&standby);
    assert!(link.connections() > before);
}

#[test]
fn a_ping_finds_a_dead_connection_when_requests_have_no_time_limit() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let (link, flag) = link(&ns);
    let line = format!(
        "release lock -n {} --timeout=0 --request-timeout=0 {flag}",
        ns.name
    );
    let mut terminal = Terminal::run(&ns.lab.plugin_command(&line), 40, 200);
    terminal.expect("[y/N]");
    link.hang_connections();
    terminal.press("y\r");
    terminal.exits(0);
    assert_eq!(ns.holder("lock"), "");
}
