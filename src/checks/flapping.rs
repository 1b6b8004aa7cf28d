//! `flapping`: a Lease that is always fresh, because its holder keeps being replaced.
//!
//! Only rates count. `leaseTransitions` is a lifetime total, and a high one may be years old.

use crate::checks::finding::{Finding, Group, Severity};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, api_slow, dead_holder, mass_stall, steps};
use crate::facts::case::Case;
use crate::facts::store::{NextWrite, Takeover};
use crate::history::words::cause::holder_name;
use crate::model::event::{EventMessage, LeaseEvent, leader_named};
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::release_record::ReleaseRecord;
use crate::model::time::{DAY, HOUR, MINUTE, Time};
use crate::model::verdict::{GRACE, State};
use crate::output::phrases::container_exit;

pub static CHECK: Check = Check {
    name: "flapping",
    needs: &[Need::Pods, Need::Events, Need::Watch],
    stands_in_for: &[&dead_holder::CHECK],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "A holder Pod with five restarts, at 12 or more a day and still going; five new leaders in the last hour's Events; two while watching; or one takeover before the Lease had expired",
        first_step: "Its logs, or `history`. For early takeovers, the candidates' clocks and durations",
    },
};

const ELECTIONS_IN_AN_HOUR: usize = 5;
const HANDOVERS_WHILE_WATCHING: usize = 2;
const FEWEST_RESTARTS: i64 = 5;
const RESTARTS_IN_A_DAY: i64 = 12;

fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    let now = case.now();
    let events = scene.facts.inventory.events(case.key);
    let pod = case.judged.pod();
    let is_current = |pod: &&Pod| case.state() == State::Held || pod.trouble.is_some();
    let mut signs = Vec::from_iter(pod.filter(is_current).and_then(|pod| restarts(pod, now)));
    // The handovers of a Lease in a stall are the stall's doing, so only its Pod's restarts count.
    let is_in_stall = [&mass_stall::CHECK, &api_slow::CHECK]
        .iter()
        .any(|it| scene.is_explained_by(it, case.key));
    if !is_in_stall {
        signs.extend(handovers(scene, case, events));
    }
    let takeover = early_takeover(case, events);
    if let Some(Takeover { from, by, after }) = &takeover {
        signs.insert(0, format!(
            "{} took it before it had expired, at most {after}s after {} renewed it for {}s, so both may have led",
            holder_name(by),
            holder_name(from),
            case.judged.verdict.duration.unwrap_or_default()
        ));
    }
    if signs.is_empty() {
        return None;
    }
    let mut message = format!("{} is flapping: {}", case.key, signs.join("; "));
    if let Some(exit) = pod.and_then(|pod| pod.last_exit.as_ref()) {
        message += &format!(". Last exit: {}", container_exit(exit, now));
    }
    let mut finding = Finding::about(case, Severity::Warning, message)
        .because(scene.cause_since(case, now.plus(-HOUR)));
    if takeover.is_some() {
        finding = finding.step("a candidate takes it for expired too soon: check that all of them have the same lease duration, and that their Nodes' clocks agree");
    }
    finding = finding.step(match pod {
        Some(pod) if pod.restarts > 0 => steps::log_of_exit("find out why it exits", pod),
        _ => steps::history(case.key),
    });
    // Between two crashes the Lease is Stale, and the kubelet waits up to five minutes.
    let is_between_crashes = case.judged.holder_status() == Some(HolderStatus::NotReady)
        && case.judged.verdict.age() < Some(10 * MINUTE);
    if !is_between_crashes {
        finding.explains.clear();
    }
    if pod.is_some() {
        finding = finding.in_group(Group::of_holder(case));
    }
    Some(finding)
}

/// `None` unless it restarts often, and still does: a bad first hour says nothing of today.
fn restarts(pod: &Pod, now: Time) -> Option<String> {
    if pod.restarts < FEWEST_RESTARTS {
        return None;
    }
    let lifetime = now.seconds_since(pod.started?).max(HOUR);
    let per_day = pod.restarts.saturating_mul(DAY) / lifetime;
    let longest_pause = HOUR.max(3 * lifetime / pod.restarts);
    let last_exit = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
    let has_settled = last_exit.is_some_and(|time| now.seconds_since(time) > longest_pause);
    if per_day < RESTARTS_IN_A_DAY || has_settled {
        return None;
    }
    let rate = if lifetime > HOUR {
        format!(", about {per_day} a day")
    } else {
        " in its first hour".to_owned()
    };
    Some(format!(
        "Pod {} has restarted {} times{rate}",
        pod.key.name, pod.restarts
    ))
}

/// Each release, and each Pod that a rollout started, accounts for one change of leader.
fn handovers(scene: &Scene, case: &Case, events: &[LeaseEvent]) -> Vec<String> {
    let now = case.now();
    let by_rollout_in = |seconds: i64| case.new_pods(now.plus(-seconds), now);
    let in_last_hour = |counts: fn(&&LeaseEvent) -> bool| -> usize {
        events
            .iter()
            .filter(counts)
            .map(|event| times_in_last_hour(event, now))
            .sum()
    };
    let releases = in_last_hour(|event| event.is_from_plugin);
    let elections =
        in_last_hour(|event| leader_named(&event.message).is_some()).saturating_sub(releases);
    let mut signs = Vec::new();
    if elections >= ELECTIONS_IN_AN_HOUR + by_rollout_in(HOUR) {
        signs.push(format!("it had {elections} new leaders in the last hour"));
    }
    let handovers = case.observed.watched.handovers;
    let watched_for = scene.facts.watched_for;
    if handovers >= HANDOVERS_WHILE_WATCHING + by_rollout_in(watched_for as i64) {
        signs.push(format!(
            "it changed leader {handovers} times in {watched_for:.0}s"
        ));
    }
    signs
}

/// Repeats are folded into one Event, whose count may span days.
fn times_in_last_hour(event: &LeaseEvent, now: Time) -> usize {
    if now.seconds_since(event.time) >= HOUR {
        return 0;
    }
    let span = event.time.seconds_since(event.first).max(HOUR);
    (event.count.saturating_mul(HOUR) / span).max(1) as usize
}

/// One that was seen to happen, or else one that the Events have on record.
fn early_takeover(case: &Case, events: &[LeaseEvent]) -> Option<Takeover> {
    if let Some(NextWrite::TakenEarly(takeover)) = &case.observed.asked.next_write {
        return Some(takeover.clone());
    }
    let on_record = || {
        events
            .windows(2)
            .rev()
            .find_map(|pair| in_events(case, &pair[0], &pair[1]))
    };
    case.observed
        .watched
        .early_takeover
        .clone()
        .or_else(on_record)
}

/// Two leaders began less than a duration apart, and the first had no reason to give the Lease up.
fn in_events(case: &Case, first: &LeaseEvent, second: &LeaseEvent) -> Option<Takeover> {
    let (Some(EventMessage::BecameLeader(from)), Some(EventMessage::BecameLeader(by))) = (
        EventMessage::parse(&first.message),
        EventMessage::parse(&second.message),
    ) else {
        return None;
    };
    let after = second.time.seconds_since(first.time) + 1;
    let is_early = after + GRACE < case.judged.verdict.duration? * 3 / 4 && from != by;
    let is_recent = case.now().seconds_since(second.time) < 10 * MINUTE;
    let was_moved = case.judged.lease.spec.strategy.is_some()
        || ReleaseRecord::of(&case.judged.lease).is_some();
    let still_runs = |pod: &Pod| {
        let exited = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
        pod.host_name() == Some(identity::host(from))
            && pod.started <= Some(first.time)
            && exited < Some(first.time)
    };
    let did_not_stop = case.election.live().iter().any(|it| still_runs(it.pod));
    (is_early && is_recent && !was_moved && did_not_stop).then(|| Takeover {
        from: from.to_owned(),
        by: by.to_owned(),
        after,
    })
}
