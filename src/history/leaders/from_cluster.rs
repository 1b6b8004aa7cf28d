//! What a Lease itself, its release record, its Events and its candidates' Pods show of its leaders.

use std::time::Duration;

use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{self, EndReason, Ended, LeadershipEnd};
use crate::history::leaders::sighting::{LeaseSightings, Period, Seen};
use crate::model::election::candidates::Candidate;
use crate::model::event::{EventMessage, LeaseEvent, leader_named};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::record::{FENCE_PREFIX, Spec};
use crate::model::release_record::ReleaseRecord;
use crate::model::time::Time;
use crate::model::verdict::State;

/// An Event's time is in whole seconds. It counts as the end of its second, so that exact times come first.
const REST_OF_SECOND: Duration = Duration::from_millis(999);
/// The first holder takes its `acquireTime` at most this many seconds before the server creates the Lease.
const EARLIEST_ACQUISITION: i64 = 10;

pub fn add_lease(seen: &mut LeaseSightings, judged: &Judged) {
    let (lease, verdict) = (&judged.lease, &judged.verdict);
    let now = verdict.observed;
    let on_server_clock = |time: Time| {
        time.plus(-verdict.skew.unwrap_or(0))
            .min(now.after(REST_OF_SECOND))
    };
    let acquired = lease.spec.acquire_time.map(on_server_clock);
    let renewed = verdict.renewal.map(|renewal| renewal.time);
    let anyone = Actor::default();
    let mut watched_from = renewed
        .or(lease.spec.renew_time)
        .map_or(now, |time| time.min(now));
    let others = seen.sightings.len();
    if let Some(record) = ReleaseRecord::of(lease) {
        add_release(seen, &record, lease.is_fence());
    }
    seen.created = lease.created;
    seen.duration = lease.spec.lease_duration_seconds.map(i64::from);
    match (lease.real_holder(), verdict.state) {
        (Some(holder), state) => {
            let mut who = Actor::with_identity(holder);
            if let Some(pod) = judged.pod() {
                who.learn(&Actor::in_pod(pod));
            }
            // A Lock often has no time but that of its creation, which says nothing of this holder.
            if let Some(acquired) = acquired {
                seen.add(acquired, &who, Seen::Acquired);
            }
            if state == State::Stale {
                let stopped = acquired.map_or(watched_from, |acquired| acquired.max(watched_from));
                seen.add(stopped, &who, Seen::Holding);
                seen.add_ending(
                    &who,
                    LeadershipEnd::new(Ended::Lost, stopped, EndReason::Silent),
                );
            } else {
                seen.add(now, &who, Seen::Present(watched_from));
            }
        }
        (None, State::Free) => {
            // client-go writes the time and a duration of one second when it gives its Lease up.
            let released = lease
                .spec
                .renew_time
                .filter(|_| lease.spec.lease_duration_seconds == Some(1));
            let ending = match released {
                Some(time) => LeadershipEnd::new(Ended::Released, time.min(now), EndReason::GaveUp),
                None => LeadershipEnd::before(Ended::Released, now),
            };
            seen.add_ending(&anyone, ending);
        }
        (None, _) => {
            watched_from = acquired.unwrap_or(watched_from);
            seen.add_ending(
                &anyone,
                LeadershipEnd::new(Ended::Fenced, watched_from, EndReason::NotRecorded),
            );
        }
    }
    if let Some(created) = lease.created {
        // Whoever led before then held an earlier Lease of this name, unless this one was restored from a backup.
        let earliest = created.plus(-EARLIEST_ACQUISITION);
        let is_restored = seen.sightings[others..].iter().any(|own| own.at < earliest);
        if !is_restored {
            let ending = LeadershipEnd::before(Ended::Deleted, created);
            seen.add(earliest, &anyone, Seen::Ended(ending));
        }
    }
    seen.watched.push(Period {
        from: watched_from,
        to: now,
    });
}

fn add_release(seen: &mut LeaseSightings, record: &ReleaseRecord, is_fenced_now: bool) {
    let (Ok(time), Ok(spec)) = (
        record.time.parse::<Time>(),
        serde_json::from_value::<Spec>(record.previous.clone()),
    ) else {
        return;
    };
    let Some(holder) = record
        .previous_holder()
        .filter(|holder| !holder.starts_with(FENCE_PREFIX))
    else {
        return;
    };
    let who = Actor::with_identity(holder);
    let renewed = spec.renew_time.map(|renewed| renewed.min(time));
    if let Some(acquired) = spec.acquire_time {
        seen.add(acquired.min(time), &who, Seen::Acquired);
    }
    seen.add(renewed.unwrap_or(time), &who, Seen::Holding);
    let expiry = renewed
        .zip(spec.lease_duration_seconds)
        .map(|(renewed, duration)| renewed.plus(duration.into()));
    let was_silent = !is_fenced_now && expiry.is_some_and(|expiry| expiry < time);
    let reason = EndReason::Release {
        user: record.user.clone(),
        reason: record.reason.clone(),
        was_silent,
    };
    if was_silent {
        let silent = LeadershipEnd::new(Ended::Lost, renewed.unwrap_or(time), EndReason::Silent);
        seen.watched.push(Period {
            from: silent.at,
            to: time,
        });
        seen.add_ending(&who, silent);
    }
    // Version 0.1.0 fenced a holder that was still renewing. A Lock has no duration, and was only cleared.
    let is_forced = record
        .fenced
        .unwrap_or(is_fenced_now || (expiry.is_some() && !was_silent));
    let how = if is_forced {
        Ended::Fenced
    } else {
        Ended::Released
    };
    seen.add_ending(&who, LeadershipEnd::new(how, time, reason));
}

pub fn add_events(seen: &mut LeaseSightings, events: &[&LeaseEvent], now: Time) {
    for event in events {
        let mut times = vec![event.first, event.time];
        times.dedup();
        for time in times {
            add_event(seen, &event.message, time);
        }
    }
    let elections = events
        .iter()
        .filter(|event| leader_named(&event.message).is_some());
    let oldest = elections.clone().map(|event| event.first).min();
    // Of more than two alike, only the first and the last have a time.
    let repeated = elections.filter(|event| event.count > 2);
    let complete_since = repeated.map(|event| event.time).chain(oldest).max();
    seen.watched
        .extend(complete_since.map(|from| Period { from, to: now }));
}

/// A Lease keeps only its last release record, so earlier releases are known by their Events alone.
fn add_event(seen: &mut LeaseSightings, message: &str, time: Time) {
    let late = time.whole_seconds().after(REST_OF_SECOND);
    let (holder, how, reason) = match EventMessage::parse(message) {
        None => return,
        Some(EventMessage::BecameLeader(holder)) => {
            return seen.add(late, &Actor::with_identity(holder), Seen::Acquired);
        }
        Some(EventMessage::StoppedLeading(holder)) => {
            let ending = LeadershipEnd::new(Ended::Unknown, time, EndReason::NotRecorded);
            return seen.add(late, &Actor::with_identity(holder), Seen::Ended(ending));
        }
        Some(EventMessage::Released {
            is_fence,
            user,
            holder,
            reason,
        }) => {
            let release = EndReason::Release {
                user: user.to_owned(),
                reason: reason.map(str::to_owned),
                was_silent: false,
            };
            let how = if is_fence {
                Ended::Fenced
            } else {
                Ended::Released
            };
            (holder, how, release)
        }
        Some(EventMessage::FailedOver {
            verb,
            user,
            holder,
            details,
            reason,
        }) => {
            let failover = EndReason::Failover {
                user: user.to_owned(),
                details: format!("{verb} {details}"),
                reason: reason.map(str::to_owned),
            };
            (holder, Ended::Released, failover)
        }
    };
    let ending = LeadershipEnd {
        reason,
        ..LeadershipEnd::before(how, time)
    };
    if !holder.starts_with(FENCE_PREFIX) {
        seen.add_ending(&Actor::with_identity(holder), ending);
    }
}

pub fn add_candidate(seen: &mut LeaseSightings, candidate: &Candidate) {
    let pod = candidate.pod;
    let who = Actor::in_pod(pod);
    if let (HolderStatus::NodeNotReady, Some(node)) = (candidate.status, &pod.node) {
        seen.on_lost_nodes.push((who.clone(), node.clone()));
    }
    // With several containers, the one that exited may not be the one that led.
    if pod.containers.len() == 1
        && let Some(exit) = &pod.last_exit
        && let Some(time) = exit.finished_at
    {
        let (how, reason) = match exit.exit_code {
            0 if pod.key.namespace.starts_with("openshift-") => {
                (Ended::Lost, EndReason::ExitedOnLoss)
            }
            _ if ending::is_clean(exit) => (Ended::Unknown, EndReason::Exited(exit.clone())),
            _ => (Ended::Lost, EndReason::Exited(exit.clone())),
        };
        let ending = LeadershipEnd::new(how, time, reason);
        seen.add(time.after(REST_OF_SECOND), &who, Seen::Exited(ending));
    }
    seen.candidates.push(who);
}

/// For a Lease that no longer exists.
pub fn add_absence(seen: &mut LeaseSightings, now: Time) {
    seen.add_ending(
        &Actor::default(),
        LeadershipEnd::before(Ended::Deleted, now),
    );
}
