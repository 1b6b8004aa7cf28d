//! A gateway that replaces the `Date` header with its own, wrong time.

use crate::prelude::*;

const WARNING: &str = "the Date header of replies is";

fn checks_clock(seen: &Seen) -> bool {
    seen.path.contains("selfsubjectaccessreviews")
}

#[test]
fn a_fast_date_makes_no_live_lease_stale() {
    let ns = Namespace::fresh();
    let _holder = ns.create_live(lease("lock", "gone-6f7b8c9d5f-jjjjj", 15, 0));
    let gateway = ns.lab.proxy(|_| Fault::DateAhead(360));
    let run = |line: &str| ns.run(&format!("{line} {}", gateway.flag));
    run("list")
        .exits(0)
        .prints("Held")
        .says(WARNING)
        .says("ahead");
    run("describe lock").exits(0).says(WARNING).lacks("Stale");
    run("stale --exit-code").exits(0).says(WARNING);
    run("doctor --observe=1s").says(WARNING).lacks("is stale");
    run("release lock --yes")
        .exits(3)
        .says(WARNING)
        .says("its holder is alive");
    let watch = ns.spawn(&format!("watch -o json {}", gateway.flag));
    watch.expect("Listed");
    assert!(watch.stdout().contains("Held") && watch.stderr().contains(WARNING));
}

#[test]
fn a_slow_date_hides_no_dead_holder_and_is_not_written_into_the_lease() {
    let ns = Namespace::fresh();
    ns.create_aged(lease("lock", "a", 15, 100));
    let gateway = ns.lab.proxy(|_| Fault::DateAhead(-360));
    let run = |line: &str| ns.run(&format!("{line} {}", gateway.flag));
    run("list").exits(0).prints("Stale").says("behind");
    run("release lock --yes --force --no-fence --timeout=0").exits(0);
    assert!(ns.lease("lock")["spec"]["renewTime"].as_str().unwrap() > &*ago(60));
}

#[test]
fn only_a_list_with_something_stale_costs_a_check_and_only_one() {
    let ns = Namespace::fresh();
    ns.create(lease("held", "a", HOUR, 0));
    let proxy = ns.lab.proxy(|_| Fault::None);
    ns.run(&format!("list {}", proxy.flag)).exits(0);
    assert_eq!(proxy.seen().len(), 1);
    ns.create(lease("stale-1", "a", 15, HOUR));
    ns.create(lease("stale-2", "a", 15, HOUR));
    ns.run(&format!("list stale-1 stale-2 {}", proxy.flag))
        .exits(0)
        .lacks("warning");
    assert_eq!(proxy.count(checks_clock), 1);
}

#[test]
fn a_date_that_cannot_be_checked_is_warned_of_and_skips_no_wait() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let proxy = ns
        .lab
        .faulty_proxy(Fault::Reply(403, &[], ""), usize::MAX, checks_clock);
    ns.run(&format!("release lock --dry-run {}", proxy.flag))
        .exits(0)
        .says("could not be checked")
        .says("watch it for 2m");
}
