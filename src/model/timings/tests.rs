use serde_json::{Value, json};

use super::reading::{Certainty, Reading, written_duration};
use super::settings::{LaunchJson, Settings};
use super::*;
use crate::model::examples::{judged, lease, named};
use crate::model::systems::Systems;

fn timings(text: &str) -> Timings {
    text.to_owned().try_into().unwrap()
}

fn settings(container: Value) -> Settings {
    serde_json::from_value::<LaunchJson>(container)
        .unwrap()
        .into()
}

#[test]
fn the_common_timings_have_the_published_limits() {
    for (text, survives, ends, failover) in [
        ("15/10/2", 8.0, 12.0, 24.0),
        ("60/40/15", 15.0, 55.0, 126.0),
        ("137/107/26", 78.0, 133.0, 252.0),
        ("30/15/7.5", 7.5, 22.5, 63.0),
        ("11/10/8", 0.0, 18.0, 47.0),
    ] {
        let it = timings(text);
        let found = [it.survives(), it.ends(), it.failover()].map(|it| it.as_secs_f64());
        assert_eq!(found, [survives, ends, failover], "{text}");
    }
}

/// Plays client-go's loop through an outage that begins `start` after a renewal.
fn lives_through(timings: Timings, start: Duration, outage: Duration) -> bool {
    let tries = (1..).map(|number| timings.retry * number);
    let mut in_time = tries.take_while(|at| *at < timings.retry + timings.deadline);
    in_time.any(|at| at >= start + outage)
}

#[test]
fn the_limits_and_the_new_timings_hold_wherever_an_outage_begins() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut millis = |range| Duration::from_millis(random.u64(range));
    for _ in 0..5000 {
        let retry = millis(100..30_000);
        let deadline = retry.mul_f64(1.25) + millis(0..60_000);
        let old = timings(&format!(
            "{}ms/{}ms/{}ms",
            (deadline + millis(1..30_000)).as_millis(),
            deadline.as_millis(),
            retry.as_millis()
        ));
        let start = millis(0..retry.as_millis() as u64);
        assert!(lives_through(old, start, old.survives()), "{old} {start:?}");
        assert!(!lives_through(old, start, old.ends()), "{old} {start:?}");

        let outage = millis(1..300_000);
        let new = old.lengthened_for(outage);
        assert!(new.survives() >= outage + SECOND, "{old} {outage:?}: {new}");
        assert!(
            new.overlap().is_zero() && new.duration >= old.duration,
            "{new}"
        );
    }
}

#[test]
fn one_setting_scales_all_three_timings() {
    let outage = Duration::from_secs(30);
    let kyverno = timings("12/10/2").scaled_for(outage, Timing::RetryPeriod);
    assert_eq!(kyverno, timings("48/40/8"));
    let nginx = timings("30/15/7.5").scaled_for(outage, Timing::LeaseDuration);
    assert_eq!(nginx, timings("124/62/31"));
}

#[test]
fn no_other_argument_or_variable_is_kept() {
    let kept = settings(json!({
        "command": ["sh", "-c", "run --password hunter2 --lease-duration=20s"],
        "args": ["--release-timeout=31s", "--selector-ttl=32s", "--pin=$(LEADER_PIN)", "--lease-ttl=$(LEADER_ELECTION_IDENTITY)", "--lease-duration-token=hunter2", 33, null],
        "env": [
            {"name": "LEADER_PIN", "value": "3434"},
            {"name": "TIMEOUT", "value": 35},
            {"name": "LEADER_ELECTION_IDENTITY", "value": "hunter2"},
        ],
    }));
    let saved = serde_json::to_string(&kept).unwrap();
    for other in ["hunter2", "31", "32", "33", "34", "35"] {
        assert!(!saved.contains(other), "{saved}");
    }
    assert!(saved.contains("20s"), "{saved}");
}

/// Each timing is followed by `r` for read, `o` for observed or `a` for assumed.
fn marked(reading: &Reading) -> String {
    let mark = |timing| {
        let word: &str = reading.basis(timing).certainty().into();
        format!(
            "{}{}",
            reading.timings.get(timing).as_secs_f64(),
            &word[..1]
        )
    };
    Timing::ALL.map(mark).join(" ")
}

fn read(key: &str, duration: i32, containers: Value) -> String {
    let judged = judged(named(key, lease("holder", duration, 1)));
    let all: Vec<Settings> = containers
        .as_array()
        .unwrap()
        .iter()
        .cloned()
        .map(settings)
        .collect();
    let all: Vec<&Settings> = all.iter().collect();
    let electing = container::electing(&judged.lease, written_duration(&judged), &all);
    marked(&Reading::of(&judged, electing, None))
}

#[test]
fn a_timing_is_read_only_if_nothing_unseen_can_change_it() {
    let args = |line: &str| json!([{"args": line.split(' ').collect::<Vec<_>>()}]);
    let env = |name: &str, value: &str| json!([{"env": [{"name": name, "value": value}]}]);
    const CERTS: &str = "kube-system/cert-manager-controller";
    const KEDA: &str = "keda/operator.keda.sh";
    const DEADLINE: &str = "KEDA_OPERATOR_LEADER_ELECTION_RENEW_DEADLINE";
    #[rustfmt::skip]
    let cases = [
        (CERTS, 60, args("--v=2"), "60r 40r 15r"),
        (CERTS, 60, json!([]), "60o 40a 15a"),
        (CERTS, 60, args("--config=/etc/a.yaml"), "60o 40a 15a"),
        (CERTS, 90, args("--v=2"), "90o 60a 2a"),
        (CERTS, 90, args("--leader-election-lease-duration 1m30s"), "90r 40r 15r"),
        (CERTS, 60, args("--leader-election-retry-period=1s --leader-election-retry-period=500ms"), "60r 40r 0.5r"),
        (CERTS, 60, args("--leader-election-renew-deadline=$(DEADLINE)"), "60r 40a 15r"),
        (CERTS, 60, args("--leader-election-lease-duration=99s --leader-election-renew-deadline=50s"), "60o 40a 15a"),
        (KEDA, 15, env(DEADLINE, "12s"), "15r 12r 2r"),
        (KEDA, 15, json!([{"env": [{"name": DEADLINE, "valueFrom": {}}]}]), "15r 10a 2r"),
        (KEDA, 15, json!([{"envFrom": [{}]}]), "15o 10a 2a"),
        ("kube-system/plndr-cp-lock", 5, args("manager"), "5r 3r 1r"),
        ("kube-system/plndr-cp-lock", 30, env("vip_leaseduration", "30"), "30r 20a 2a"),
        ("kyverno/kyverno", 30, args("--leaderElectionRetryPeriod=5s"), "30r 25r 5r"),
        ("web/ingress-nginx-leader", 30, args("--election-id=ingress-nginx-leader"), "30r 15r 7.5r"),
        ("web/ingress-nginx-leader", 60, args("--election-ttl=1m"), "60r 30r 15r"),
        ("x/crossplane-leader-election-core", 60, json!([]), "60r 50r 2r"),
        ("x/crossplane-leader-election-core", 15, json!([]), "15o 10a 2a"),
        ("apps/80807133.example.com", 15, args("--leader-elect"), "15o 10a 2a"),
        ("apps/cart", 20, args("-lease-duration=20s -renew-deadline=15s -retry-period=3s"), "20r 15r 3r"),
        ("apps/cart", 15, env("LEADER_RETRY_PERIOD_MS", "2000"), "15o 10a 2a"),
        ("ceph/rbd.csi.ceph.com-ceph", 15, args("--type=controller"), "15r 10r 2r"),
        ("apps/cart", 15, args("--retry-period=9s"), "15o 10a 2a"),
        ("apps/cart", 15, args("--lease-duration=15s --retry-period=9s"), "15r 10a 2a"),
        ("apps/cart", 15, args("--lease-duration=1h --renew-deadline=12s --retry-period=9s"), "15o 10a 2a"),
        ("apps/cart", 15, args("--lease-duration=1h --leader-elect-renew-deadline=12s"), "15o 12r 2a"),
        ("apps/cart", 15, args("--leader-elect-lease-duration=15s --leader-elect-renew-deadline=9s --retry-period=7s"), "15r 9r 2a"),
        ("apps/cart", 15, args("--vault-lease-duration=15s --cert-renew-deadline=12s --selector-retry-period=7s"), "15o 10a 2a"),
        ("apps/cart", 15, args("--leader-lease-duration-seconds=15 --leader-renew-deadline-seconds=12"), "15r 12r 2a"),
        ("apps/cart", 15, args("--leader-lease-duration=15000 --leader-retry-period=10"), "15o 10a 2a"),
        ("apps/cart", 15, json!([{"args": ["--leader-elect-renew-deadline=$(D)s"], "env": [{"name": "D", "value": "12"}]}]), "15o 12r 2a"),
        ("apps/cart", 15, json!([{"args": ["--leader-elect-renew-deadline=1$(D)s"], "env": [{"name": "D", "valueFrom": {}}]}]), "15o 10a 2a"),
        ("kube-system/cilium-l2announce-a", 15, args("--leader-election-renew-deadline=12s"), "15r 5r 2r"),
        ("apps/cart", 1, args("--leader-elect-retry-period=0s"), "1o 0.666a 0.133a"),
    ];
    for (key, duration, containers, expected) in cases {
        assert_eq!(
            read(key, duration, containers.clone()),
            expected,
            "{key} {containers}"
        );
    }
}

#[test]
fn a_sidecars_settings_are_not_taken_for_the_electors() {
    let container =
        |name: &str, line: &str| json!({"name": name, "args": line.split(' ').collect::<Vec<_>>()});
    let slow = "--leader-election --leader-election-renew-deadline=13s";
    let csi = json!([
        container("csi-provisioner", slow),
        container("csi-attacher", "--leader-election")
    ]);
    let named = format!("{slow} --leader-election-id=other");
    let timed = format!("{slow} --leader-election-lease-duration=15s");
    #[rustfmt::skip]
    let cases = [
        ("x/external-attacher-leader-disk", csi.clone(), "15r 10r 5r"),
        ("x/disk", csi, "15o 10a 2a"),
        ("x/cart", json!([container("main", "run"), container("side", slow)]), "15o 10a 2a"),
        ("x/cart", json!([container("main", "run"), container("side", &named)]), "15o 10a 2a"),
        ("x/other", json!([container("main", "run"), container("side", &named)]), "15o 13r 2a"),
        ("x/cart", json!([container("proxy", "run"), container("main", &timed)]), "15r 13r 2a"),
    ];
    for (key, containers, expected) in cases {
        assert_eq!(
            read(key, 15, containers.clone()),
            expected,
            "{key} {containers}"
        );
    }
}

#[test]
fn a_retry_period_that_is_not_read_is_taken_from_the_renewals() {
    let judged = judged(lease("holder", 15, 1));
    for (interval, expected) in [(5030, "5o"), (1980, "2o"), (2390, "2o"), (215, "0.2o")] {
        let reading = Reading::of(&judged, None, Some(Duration::from_millis(interval)));
        assert_eq!(marked(&reading), format!("15o 10a {expected}"));
        assert_eq!(reading.certainty(), Certainty::Assumed);
    }
}

#[test]
fn another_library_gets_no_prediction() {
    let mut lease = lease("holder", 15, 1);
    lease.manager = Some("OpenAPI-Generator".into());
    assert_eq!(Reading::of(&judged(lease), None, None).predictable(), None);
}

#[test]
fn a_users_timings_that_cannot_work_are_refused() {
    for (timings, problem) in [
        ("{defaults: [10/15/2]}", "longer than the next"),
        ("{defaults: [15/10]}", "as in 15/10/2"),
        ("{leaseDuration: --ha}", "never read"),
        ("{inProportion: true}", "one setting"),
        ("{deadline: x}", "unknown field"),
    ] {
        let file = format!("systems: [{{name: a, match: [{{name: a}}], timings: {timings}}}]");
        let message = Systems::with_file(&file).unwrap_err().message;
        assert!(message.contains(problem), "{message}");
    }
}
