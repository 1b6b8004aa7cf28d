//! Which time saved Leases are judged at. A dump does not say when it was made.

use std::collections::BTreeSet;

use crate::dump::objects::SavedLease;
use crate::model::record::Key;
use crate::model::time::{DAY, MINUTE, Time};
use crate::model::verdict::{Moment, SKEW_TOLERANCE, State};

/// A collector takes a while, so an early file's Leases look older than they were.
pub const COLLECTION_SLACK: i64 = 5 * MINUTE;

#[derive(Clone, Debug)]
pub enum TimeBasis {
    /// The user gave it.
    Given(Time),
    /// Every Lease has the time at which this plugin judged it. This is the latest.
    SavedStatus(Time),
    NewestRenewal {
        time: Time,
        lease: Key,
        /// Whether the Leases came from several files.
        has_slack: bool,
        /// Whether no other Lease was renewed near that time.
        stands_alone: bool,
        has_write_times: bool,
    },
    /// The dump has no renewal, so this machine's clock is used.
    LocalClock(Time),
}

impl TimeBasis {
    pub(super) fn choose(
        leases: &[SavedLease],
        files: usize,
        at: Option<Time>,
        local_now: Time,
    ) -> Self {
        if let Some(at) = at {
            return Self::Given(at);
        }
        let saved_times = leases
            .iter()
            .map(|saved| Some(saved.status.as_ref()?.observed_at));
        if let Some(times) = saved_times.collect::<Option<BTreeSet<Time>>>()
            && let Some(latest) = times.last()
        {
            return Self::SavedStatus(*latest);
        }
        let writes: Vec<(Time, &Key)> = leases
            .iter()
            .filter_map(|saved| Some((last_write(saved)?, &saved.lease.key)))
            .collect();
        let newest_before = |limit: Time| writes.iter().filter(|(time, _)| *time < limit).max();
        // A dump is from the past, so a time in the future comes from a holder's fast clock.
        // If all of them are in the future, this machine's clock is slow, and a day is allowed for that.
        let newest =
            newest_before(local_now.plus(MINUTE)).or_else(|| newest_before(local_now.plus(DAY)));
        let Some(&(time, lease)) = newest else {
            return Self::LocalClock(local_now);
        };
        let is_near = |(other, _): &&(Time, &Key)| time.seconds_since(*other).abs() < MINUTE;
        Self::NewestRenewal {
            time,
            lease: lease.clone(),
            has_slack: files > 1,
            has_write_times: leases.iter().any(|saved| saved.lease.write_time.is_some()),
            stands_alone: writes.iter().filter(is_near).count() == 1,
        }
    }

    pub(super) fn moment_for(&self, saved: &SavedLease) -> Moment {
        let (time, has_slack) = match (self, &saved.status) {
            (Self::Given(time), _) => (time.whole_seconds(), false),
            // A Lease that was saved as Held may have been Held only by the slack of the dump that it came from.
            (_, Some(status)) => (status.observed_at, status.state != State::Stale),
            (
                Self::NewestRenewal {
                    time, has_slack, ..
                },
                None,
            ) => (time.whole_seconds(), *has_slack),
            (Self::SavedStatus(time) | Self::LocalClock(time), None) => {
                (time.whole_seconds(), false)
            }
        };
        let slack = if has_slack { COLLECTION_SLACK } else { 0 };
        Moment {
            slack,
            ..Moment::at(time)
        }
    }
}

/// By the API server's clock where that is known, so that a holder's fast clock does not age the others.
fn last_write(saved: &SavedLease) -> Option<Time> {
    match (
        saved.lease.spec.renew_time,
        saved.lease.trusted_write_time(),
    ) {
        (Some(renewed), Some(written)) if renewed.seconds_since(written) > SKEW_TOLERANCE => {
            Some(written)
        }
        (renewed, written) => renewed.max(written),
    }
}
