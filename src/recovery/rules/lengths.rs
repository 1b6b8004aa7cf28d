//! How long a fence and a safety wait last.
//!
//! A leader that cannot renew acts for its retry period and its renew deadline. If its requests hang, it acts
//! for one more deadline while it tries to give the Lease up. A deadline is shorter than the lease duration.

use std::time::Duration;

use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::time::{MINUTE, Time, seconds};
use crate::model::verdict::{ASSUMED_DURATION, GRACE, Verdict};

/// A holder that is overdue by this many seconds is past any renew deadline in use.
pub const LONG_SILENCE: i64 = 5 * MINUTE;

/// A longer outage has to be asked for by its length. It bounds the duration plus the renewal interval.
const LONGEST_UNASKED: Duration = Duration::from_secs(600);

/// Electors that write no duration renew every 10 or 12 seconds.
const FIRST_RENEWAL: i64 = 15;

/// The lease duration that fences and waits go by.
pub fn duration_of(verdict: &Verdict) -> Duration {
    seconds(verdict.duration.unwrap_or(ASSUMED_DURATION))
}

/// The safe length of a fence. `interval` is the time between two renewals, if that was seen.
pub fn fence_length(duration: Duration, interval: Option<Duration>) -> Duration {
    2 * duration + interval.unwrap_or(duration).min(duration)
}

/// Whether the user has to choose the fence's length with `--fence-for`.
pub fn needs_chosen_length(duration: Duration, interval: Option<Duration>) -> bool {
    duration >= LONGEST_UNASKED || fence_length(duration, interval) - duration > LONGEST_UNASKED
}

/// Whether a fence of this length is shorter than the safe one, whatever the renewal interval.
pub fn is_short_fence(length: Duration, duration: Duration) -> bool {
    length <= 2 * duration
}

/// How long to watch a silent holder's Lease before freeing it. Zero means that no wait is needed.
///
/// `now` is the server's time, or `None` if that could not be checked.
pub fn safety_wait_length(judged: &Judged, now: Option<Time>) -> Duration {
    let duration = duration_of(&judged.verdict).as_secs() as i64;
    let silence = known_silence(&judged.lease, now);
    let is_not_found = judged.holder_status() == Some(HolderStatus::NotFound);
    let is_long_overdue = silence - duration >= LONG_SILENCE;
    if is_long_overdue && (is_not_found || silence >= 2 * duration) {
        return Duration::ZERO;
    }
    let mut length = duration.max(2 * duration - silence);
    if is_not_found {
        length = length.min(LONG_SILENCE);
    }
    seconds(length)
}

/// The same for a Lock, which may be the Lease of an elector that writes no duration.
pub fn lock_wait_length(judged: &Judged, now: Option<Time>) -> Duration {
    let Judged { lease, verdict, .. } = judged;
    if verdict.system.is_some_and(|system| system.kind.is_some()) {
        return Duration::ZERO;
    }
    if lease.was_renewed() {
        return safety_wait_length(judged, now);
    }
    // A holder that has only just taken it may not have had the time to renew it.
    let Some(taken) = lease.own_time().max(lease.trusted_write_time()) else {
        return Duration::ZERO;
    };
    let age = now.map_or(0, |now| now.seconds_since(taken).max(0));
    if age > FIRST_RENEWAL + GRACE {
        return Duration::ZERO;
    }
    seconds(FIRST_RENEWAL + GRACE - age)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, POD, ago, lease, looked_up};
    use crate::model::holder::HolderStatus::{NotFound, Running};
    use crate::model::time::{DAY, HOUR};

    #[test]
    fn the_safety_wait_follows_the_servers_times() {
        // The duration, the age of renewTime and of the write time, the holder, and the wait.
        for (duration, renewed, written, status, expected) in [
            (15, 20, Some(20), Running, 15),
            (15, 314, Some(314), Running, 15),
            (15, 315, Some(315), Running, 0),
            (900, 1000, Some(1000), Running, 900),
            (900, 1799, Some(1799), Running, 900),
            (900, 1800, Some(1800), Running, 0),
            (15, 1, Some(1), NotFound, 29),
            (15, 60, Some(60), NotFound, 15),
            (15, 315, Some(315), NotFound, 0),
            (900, 1199, Some(1199), NotFound, 300),
            (900, 1200, Some(1200), NotFound, 0),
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
            let length = safety_wait_length(&judged, Some(*NOW));
            assert_eq!(length, seconds(expected), "{judged:?}");
        }
    }

    #[test]
    fn no_wait_is_skipped_by_a_clock_that_could_not_be_checked() {
        let judged = looked_up(lease(POD, 15, DAY), NotFound);
        assert_eq!(safety_wait_length(&judged, None), seconds(30));
    }

    #[test]
    fn a_lock_is_watched_only_if_its_holder_may_be_renewing_it() {
        // The age of acquireTime, of renewTime and of the write time, and the wait.
        for (acquired, renewed, written, expected) in [
            (None, None, None, 0),
            (Some(HOUR), None, Some(HOUR), 0),
            (Some(5), None, Some(5), 12),
            (Some(HOUR), Some(HOUR), Some(2), 15),
            (Some(DAY), Some(HOUR), Some(HOUR), 0),
            (Some(DAY), Some(100), Some(100), 30),
            (Some(DAY), Some(HOUR), None, 60),
        ] {
            let mut lock = lease("job", 0, 0);
            lock.spec.acquire_time = acquired.map(ago);
            lock.spec.renew_time = renewed.map(ago);
            lock.write_time = written.map(ago);
            let judged = looked_up(lock, Running);
            let length = lock_wait_length(&judged, Some(*NOW));
            assert_eq!(length, seconds(expected), "{judged:?}");
        }
    }
}
