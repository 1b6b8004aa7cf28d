//! How long a fence, a safety wait and the other waits last.
//!
//! A leader that cannot renew acts for its retry period and its renew deadline. If its requests hang, it acts
//! for one more deadline while it tries to give the Lease up. A deadline is shorter than the lease duration.

use std::time::Duration;

use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::reservation::LONGEST_RESERVATION;
use crate::model::time::{DAY, HOUR, MINUTE, Time, seconds, wait};
use crate::model::verdict::{ASSUMED_DURATION, GRACE, Verdict};
use crate::recovery::exit::may_have_namesake;
use crate::recovery::options::Options;
use crate::recovery::plan::{Plan, Stop};

/// A holder that is overdue by this many seconds is past any renew deadline in use.
pub const LONG_SILENCE: i64 = 5 * MINUTE;

/// A longer outage has to be asked for by its length. It bounds the duration plus the renewal interval.
const LONGEST_UNASKED: Duration = Duration::from_secs(600);

/// Electors that write no duration renew every 10 or 12 seconds.
const FIRST_RENEWAL: i64 = 15;

pub const SHORTEST_WATCH: Duration = Duration::from_secs(3);
/// It is also the default grace period of a Pod.
const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// A new Pod may need this long to be scheduled, pull its image and start.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// How long a kubelet may take to report that it has killed a container.
const KILL_REPORT: Duration = Duration::from_secs(5);
/// How long the API server waits for the old leader's LeaseCandidate to answer.
pub const COORDINATED_ELECTION: Duration = Duration::from_secs(5);

/// An elector that writes its local time as UTC is up to 14 hours ahead. A later time comes from no clock.
const LONGEST_CLOCK_LEAD: i64 = 15 * HOUR;

/// How far a holder's clock is ahead, going by a time that it wrote and the server's time then.
pub fn clock_lead(own: Time, servers: Time) -> Duration {
    let lead = own.seconds_since(servers);
    if (GRACE..=LONGEST_CLOCK_LEAD).contains(&lead) {
        seconds(lead)
    } else {
        Duration::ZERO
    }
}

/// The lease duration that fences and waits go by.
pub fn duration_of(verdict: &Verdict) -> Duration {
    seconds(verdict.duration.unwrap_or(ASSUMED_DURATION))
}

/// The safe length of a fence. `interval` is the time between two renewals, if that was seen.
pub fn fence_length(duration: Duration, interval: Option<Duration>) -> Duration {
    2 * duration + interval.unwrap_or(duration).min(duration)
}

/// The same in words, before the holder's renewal interval is known.
pub fn fence_range(duration: Duration) -> String {
    let shortest = wait(fence_length(duration, Some(Duration::ZERO)));
    format!("{shortest} to {}", wait(fence_length(duration, None)))
}

/// Whether the user has to choose the fence's length with `--fence-for`.
pub fn needs_chosen_length(duration: Duration, interval: Option<Duration>) -> bool {
    duration >= LONGEST_UNASKED || fence_length(duration, interval) - duration > LONGEST_UNASKED
}

/// Whether a fence of this length is shorter than the safe one, whatever the renewal interval.
pub fn is_short_fence(length: Duration, duration: Duration) -> bool {
    length <= 2 * duration
}

/// A live holder is seen to renew within this time.
pub fn renewal_watch(duration: Duration) -> Duration {
    (duration / 4).clamp(SHORTEST_WATCH, Duration::from_secs(30))
}

/// How long to watch a silent holder's Lease before freeing it.
///
/// `now` is the server's time, or `None` if that could not be checked.
pub fn wait_for_silent(judged: &Judged, now: Option<Time>) -> Stop {
    let duration = duration_of(&judged.verdict).as_secs() as i64;
    let silence = known_silence(&judged.lease, now);
    let is_not_found = judged.holder_status() == Some(HolderStatus::NotFound);
    let is_long_overdue = silence - duration >= LONG_SILENCE;
    if is_long_overdue && (is_not_found || silence >= 2 * duration) {
        // The holder and the API server that it writes through may share a slow clock, but not by a day.
        if silence >= DAY {
            return Stop::AtOnce;
        }
        return Stop::ShortWait(renewal_watch(seconds(duration)));
    }
    let mut length = duration.max(2 * duration - silence);
    if is_not_found {
        length = length.min(LONG_SILENCE);
    }
    Stop::SafetyWait(seconds(length))
}

/// The same for a Lock, which may be the Lease of an elector that writes no duration.
pub fn lock_wait(judged: &Judged, now: Option<Time>) -> Stop {
    let Judged { lease, verdict, .. } = judged;
    if verdict.system.is_some_and(|system| system.kind.is_some()) {
        return Stop::AtOnce;
    }
    if lease.was_renewed() {
        return wait_for_silent(judged, now);
    }
    // A holder that has only just taken it may not have had the time to renew it.
    let Some(taken) = lease.own_time().max(lease.trusted_write_time()) else {
        return Stop::AtOnce;
    };
    let age = now.map_or(0, |now| now.seconds_since(taken).max(0));
    if age > FIRST_RENEWAL + GRACE {
        return Stop::AtOnce;
    }
    Stop::SafetyWait(seconds(FIRST_RENEWAL + GRACE - age))
}

/// The seconds for which the API server's own times show no renewal.
fn known_silence(lease: &Lease, now: Option<Time>) -> i64 {
    // The time of its creation counts as a write, because a holder with a slow clock may have just made it.
    let (Some(now), Some(written)) = (now, lease.write_time) else {
        return 0;
    };
    // Before Kubernetes 1.25 an update does not advance the write time, so the holder's time must be old too.
    let latest = lease.own_time().map_or(written, |own| own.max(written));
    now.seconds_since(latest).max(0)
}

/// About how often a candidate tries. Electors do so five times or more in each duration.
fn usual_retry_period(duration: Duration) -> Duration {
    (duration / 5).max(Duration::from_secs(1))
}

/// About how long a standby takes to notice a free Lease.
pub fn usual_takeover_time(plan: &Plan) -> Duration {
    let retry = usual_retry_period(plan.duration);
    match plan.judged.lease.spec.strategy {
        Some(_) => retry + COORDINATED_ELECTION,
        None => retry,
    }
}

/// How long to wait for a new holder. A standby looks every 2.2 retry periods at the slowest.
pub fn successor_timeout(plan: &Plan, options: &Options) -> Duration {
    let slowest_retry = (plan.duration / 2 + Duration::from_secs(5)).min(seconds(LONG_SILENCE));
    let needs_new_pod = plan.hand_over().is_some_and(|it| it.standbys.is_empty());
    let least = if needs_new_pod {
        TIME_TO_START
    } else {
        USUAL_TIMEOUT
    };
    options.timeout.unwrap_or(slowest_retry.max(least))
}

/// The duration that a written name gets, which is how long nobody leads if its owner never claims it.
///
/// `interval` is the time between two of the old holder's renewals, if that was seen.
pub fn named_duration(duration: Duration, interval: Option<Duration>) -> Duration {
    let retry = interval.unwrap_or(usual_retry_period(duration));
    let whole_seconds = (3 * retry).as_secs_f64().round() as i64;
    seconds(whole_seconds).max(SHORTEST_WATCH).min(duration)
}

pub fn grace_period(plan: &Plan) -> Duration {
    let given = plan.judged.pod().and_then(|pod| pod.grace_seconds);
    given.map_or(USUAL_TIMEOUT, seconds)
}

/// How long an evicted leader gets to exit, before it is treated like one whose exit cannot be seen.
pub fn exit_limit(plan: &Plan, options: &Options) -> Duration {
    if !plan.watches_exit() {
        return Duration::ZERO;
    }
    grace_period(plan).min(options.timeout.unwrap_or(USUAL_TIMEOUT)) + KILL_REPORT
}

/// How long after an eviction's exit a namesake in another cluster is given to show that it is the holder.
pub fn namesake_wait(plan: &Plan) -> Duration {
    if may_have_namesake(&plan.judged) {
        plan.duration
    } else {
        Duration::ZERO
    }
}

/// How long a free Lease is kept for its target, which is how long nobody leads if the target has died.
pub fn reservation_window(plan: &Plan, options: &Options) -> Duration {
    let longest = seconds(LONGEST_RESERVATION / 2);
    let window = plan.duration.clamp(Duration::from_secs(10), longest);
    window.min(successor_timeout(plan, options))
}

/// How long a reservation that is made before an eviction lasts, unless it is withdrawn.
pub fn reservation_for_eviction(plan: &Plan, options: &Options) -> Duration {
    let length = exit_limit(plan, options) + reservation_window(plan, options);
    // The margin allows for a clock that is a little ahead of the server's.
    length.min(seconds(LONGEST_RESERVATION - MINUTE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, POD, ago, lease, looked_up};
    use crate::model::holder::HolderStatus::{NotFound, Running};

    fn length(stop: Stop) -> Duration {
        stop.wait().unwrap_or_default()
    }

    #[test]
    fn the_default_timeout_covers_the_slowest_retry_and_the_policy_can_enforce_a_reservation() {
        // The duration and the retry period.
        for (duration, retry) in [(15, 2), (15, 5), (60, 15), (137, 26), (270, 60), (3600, 60)] {
            let mut options = Options::default();
            let plan = Plan::new(looked_up(lease(POD, duration, 1), Running), true, &options);
            let slowest = seconds(retry).mul_f64(2.2);
            assert!(successor_timeout(&plan, &options) > slowest, "{duration}");
            assert!(reservation_window(&plan, &options) > slowest, "{duration}");
            assert!(named_duration(plan.duration, Some(seconds(retry))) > slowest);
            options.timeout = Some(seconds(HOUR));
            assert!(reservation_for_eviction(&plan, &options) < seconds(LONGEST_RESERVATION));
        }
    }

    #[test]
    fn the_safety_wait_follows_the_servers_times() {
        // The duration, the age of renewTime and of the write time, the holder, and the wait.
        for (duration, renewed, written, status, expected) in [
            (15, 20, Some(20), Running, 15),
            (15, 314, Some(314), Running, 15),
            (12, 315, Some(315), Running, 3),
            (15, DAY, Some(DAY), Running, 0),
            (900, 1000, Some(1000), Running, 900),
            (900, 1799, Some(1799), Running, 900),
            (900, 1800, Some(1800), Running, 30),
            (15, 1, Some(1), NotFound, 29),
            (15, 60, Some(60), NotFound, 15),
            (20, 320, Some(320), NotFound, 5),
            (900, 1199, Some(1199), NotFound, 300),
            (900, 1200, Some(1200), NotFound, 30),
            (15, DAY, None, Running, 30),
            (15, DAY, None, NotFound, 30),
            (3600, DAY, None, NotFound, 300),
            (15, DAY, Some(0), NotFound, 30),
            (15, 20, Some(DAY), NotFound, 15),
            (15, -HOUR, Some(DAY), Running, 30),
        ] {
            let lease = Lease {
                write_time: written.map(ago),
                ..lease(POD, duration, renewed)
            };
            let judged = looked_up(lease, status);
            let stop = wait_for_silent(&judged, Some(*NOW));
            assert_eq!(length(stop), seconds(expected), "{judged:?}");
        }
    }

    #[test]
    fn no_wait_is_skipped_by_a_clock_that_could_not_be_checked() {
        let judged = looked_up(lease(POD, 15, DAY), NotFound);
        assert_eq!(length(wait_for_silent(&judged, None)), seconds(30));
    }

    #[test]
    fn a_lock_is_watched_only_if_its_holder_may_be_renewing_it() {
        // The age of acquireTime, of renewTime and of the write time, and the wait.
        for (acquired, renewed, written, expected) in [
            (None, None, None, 0),
            (Some(HOUR), None, Some(HOUR), 0),
            (Some(5), None, Some(5), 12),
            (Some(HOUR), Some(HOUR), Some(2), 15),
            (Some(2 * DAY), Some(DAY), Some(DAY), 0),
            (Some(DAY), Some(100), Some(100), 30),
            (Some(DAY), Some(HOUR), None, 60),
        ] {
            let mut lock = lease("job", 0, 0);
            lock.spec.acquire_time = acquired.map(ago);
            lock.spec.renew_time = renewed.map(ago);
            lock.write_time = written.map(ago);
            let judged = looked_up(lock, Running);
            let stop = lock_wait(&judged, Some(*NOW));
            assert_eq!(length(stop), seconds(expected), "{judged:?}");
        }
    }
}
