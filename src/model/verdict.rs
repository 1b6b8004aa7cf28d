//! The verdict: a pure function of one Lease and a time.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::model::record::Lease;
use crate::model::systems::system::{System, Type};
use crate::model::systems::{Systems, Traits};
use crate::model::time::Time;

/// How long past its duration a Lease is still Held. It covers the rounding of the server's times.
pub const GRACE: i64 = 2;
/// A smaller disagreement between two clocks is rounding and latency, not skew.
pub const SKEW_TOLERANCE: i64 = 5;
/// A renewal that is further ahead of a write time which never moved shows an old server, and not a fast clock.
const LARGEST_UNPROVEN_SKEW: i64 = 30;
/// The duration that is assumed for a Lease which is renewed and states none.
pub const ASSUMED_DURATION: i64 = 30;

/// In the order of how much each deserves attention.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum State {
    Stale,
    Fenced,
    Locked,
    Unknown,
    Held,
    Free,
}

/// When a Lease was read, on the API server's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// No later than the start of the read, so that a slow reply does not age what it carries.
    pub now: Time,
    /// The reply's `Date`. No honest renewal in the reply is later.
    pub replied: Time,
    /// Seconds by which `now` may be too late, in a dump that took a while to collect.
    pub slack: i64,
}

impl Moment {
    pub fn at(now: Time) -> Self {
        Self {
            now,
            replied: now,
            slack: 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub state: State,
    pub kind: Type,
    pub system: Option<&'static System>,
    /// In seconds.
    pub duration: Option<i64>,
    pub observed: Time,
    /// Only with a holder that is expected to renew; elsewhere timestamps mean nothing.
    pub renewal: Option<Renewal>,
    /// Seconds by which the holder's clock is ahead of the server's.
    pub skew: Option<i64>,
    /// The API server recorded no write time, so the last renewal goes by the holder's clock alone.
    pub lacks_write_time: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Renewal {
    pub time: Time,
    pub source: RenewalSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RenewalSource {
    RenewTime,
    AcquireTime,
    Creation,
    WriteTime,
    /// The Lease's time lies in the future and no write time can correct it, so it counts as just renewed.
    Future,
}

impl Verdict {
    pub fn of(lease: &Lease, moment: Moment, systems: &'static Systems) -> Self {
        Self::with_traits(lease, moment, systems.traits(lease))
    }

    pub fn with_traits(lease: &Lease, moment: Moment, traits: Traits) -> Self {
        let Traits {
            system,
            kind,
            duration,
        } = traits;
        let may_be_renewed = duration.is_some() || (kind.is_none() && lease.was_renewed());
        let mut renewal = None;
        if may_be_renewed && lease.holder().is_some() {
            renewal = last_renewal(lease, moment);
        }
        // With no duration it never expires: once its times stop moving, it is a Lock again.
        if duration.is_none() {
            let longest = 2 * ASSUMED_DURATION + moment.slack;
            renewal = renewal.filter(|renewal| moment.now.seconds_since(renewal.time) <= longest);
        }
        let kind = kind.unwrap_or(if duration.is_some() || renewal.is_some() {
            Type::Election
        } else {
            Type::Lock
        });
        let times = lease.own_time().zip(lease.trusted_write_time());
        let skew = times
            .map(|(own, written)| own.seconds_since(written))
            .filter(|skew| renewal.is_some() && skew.abs() > SKEW_TOLERANCE);
        let mut verdict = Self {
            state: State::Held,
            kind,
            system,
            duration,
            observed: moment.now,
            renewal,
            skew,
            lacks_write_time: renewal.is_some() && lease.write_time.is_none(),
        };
        verdict.state = match verdict.lateness() {
            _ if lease.holder().is_none() => State::Free,
            Some(late) if late > GRACE + moment.slack => State::Stale,
            _ if kind == Type::Lock => State::Locked,
            _ if lease.is_fence() => State::Fenced,
            _ => State::Held,
        };
        verdict
    }

    /// Seconds since the last renewal; never negative.
    pub fn age(&self) -> Option<i64> {
        self.renewal
            .map(|renewal| self.observed.seconds_since(renewal.time).max(0))
    }

    /// Seconds since a Stale Lease expired.
    pub fn overdue(&self) -> Option<i64> {
        self.lateness().filter(|_| self.state == State::Stale)
    }

    /// Seconds until it expires.
    pub fn remaining(&self) -> i64 {
        self.lateness().map_or(0, |late| (-late).max(0))
    }

    /// Also true of a Lease that is Held only by a dump's slack, or until a read confirms its silence.
    pub fn has_expired(&self) -> bool {
        self.lateness().is_some_and(|late| late > GRACE)
    }

    pub fn system_name(&self) -> Option<&'static str> {
        self.system.map(|system| system.name)
    }

    fn lateness(&self) -> Option<i64> {
        Some(self.age()? - self.duration?)
    }
}

fn last_renewal(lease: &Lease, moment: Moment) -> Option<Renewal> {
    let written = [
        (lease.spec.renew_time, RenewalSource::RenewTime),
        (lease.spec.acquire_time, RenewalSource::AcquireTime),
        (lease.created, RenewalSource::Creation),
    ];
    let (time, source) = written
        .into_iter()
        .find_map(|(time, source)| Some((time?, source)))?;
    let in_future = time.seconds_since(moment.replied) > SKEW_TOLERANCE;
    let is_better = |write_time: Time| {
        let ahead = time.seconds_since(write_time);
        // Before Kubernetes 1.25 the write time stays where it was when the Lease was taken.
        let taken = lease.spec.acquire_time;
        let has_moved = taken.is_some_and(|it| write_time.seconds_since(it) > SKEW_TOLERANCE);
        let is_fast = ahead > SKEW_TOLERANCE && (has_moved || ahead <= LARGEST_UNPROVEN_SKEW);
        in_future || is_fast || time < write_time
    };
    Some(match lease.trusted_write_time() {
        Some(write_time) if is_better(write_time) => Renewal {
            time: write_time,
            source: RenewalSource::WriteTime,
        },
        None if in_future => Renewal {
            time: moment.now,
            source: RenewalSource::Future,
        },
        _ => Renewal {
            time: time.whole_seconds(),
            source,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, ago, lease};
    use crate::model::time::{DAY, HOUR};

    fn verdict(renewed: Option<i64>, written: Option<i64>, created: i64) -> Verdict {
        let mut lease = lease("pod", 15, 0);
        (lease.spec.renew_time, lease.spec.acquire_time) = (renewed.map(ago), None);
        (lease.write_time, lease.created) = (written.map(ago), Some(ago(created)));
        Verdict::of(&lease, Moment::at(*NOW), Systems::built_in())
    }

    #[test]
    fn the_last_renewal_is_corrected_by_the_servers_write_time() {
        use State::{Held, Stale};
        // Seconds ago: renewTime, write time, creation. Then the state, the age and the skew.
        for (renewed, written, created, expected) in [
            (Some(17), Some(17), DAY, (Held, 17, None)),
            (Some(18), Some(18), DAY, (Stale, 18, None)),
            (Some(3 * HOUR), Some(1), DAY, (Held, 1, Some(1 - 3 * HOUR))),
            (Some(-HOUR), Some(60), DAY, (Stale, 60, Some(HOUR + 60))),
            (Some(-5), Some(0), DAY, (Held, 0, None)),
            (Some(8), Some(20), DAY, (Stale, 20, Some(12))),
            (Some(1), Some(HOUR), DAY, (Held, 1, Some(HOUR - 1))),
            (Some(-HOUR), None, DAY, (Held, 0, None)),
            (Some(-HOUR), Some(DAY), DAY, (Held, 0, None)),
            (Some(DAY), Some(0), 0, (Stale, DAY, None)),
            (Some(1), Some(DAY), DAY, (Held, 1, None)),
            (None, None, 60, (Stale, 60, None)),
        ] {
            let verdict = verdict(renewed, written, created);
            assert_eq!(
                (verdict.state, verdict.age().unwrap(), verdict.skew),
                expected,
                "{renewed:?} {written:?}"
            );
        }
    }

    #[test]
    fn holder_and_duration_decide_the_state_and_type() {
        for (holder, duration, renewed, expected) in [
            ("", 15, DAY, (State::Free, Type::Election, None)),
            ("", 0, DAY, (State::Free, Type::Lock, None)),
            ("job", 0, DAY, (State::Locked, Type::Lock, None)),
            (
                "kubectl-lease-fence_1",
                15,
                3,
                (State::Fenced, Type::Election, Some(3)),
            ),
            (
                "kubectl-lease-fence_1",
                15,
                30,
                (State::Stale, Type::Election, Some(30)),
            ),
        ] {
            let verdict = Verdict::of(
                &lease(holder, duration, renewed),
                Moment::at(*NOW),
                Systems::built_in(),
            );
            assert_eq!(
                (verdict.state, verdict.kind, verdict.age()),
                expected,
                "{holder:?}"
            );
        }
    }

    #[test]
    fn a_dead_holder_whose_clock_was_fast_stays_stale() {
        for silent in 18..120 {
            let mut lease = lease("pod", 15, silent);
            lease.spec.renew_time = Some(ago(silent - 12));
            let verdict = Verdict::of(&lease, Moment::at(*NOW), Systems::built_in());
            assert_eq!(verdict.state, State::Stale, "after {silent}s");
        }
    }

    #[test]
    fn a_lease_with_no_duration_is_held_while_its_times_move() {
        // Seconds ago: acquireTime, renewTime and the write time.
        for (acquired, renewed, written, expected) in [
            (HOUR, 9, 9, (State::Held, Type::Election)),
            (DAY, HOUR, 9, (State::Held, Type::Election)),
            (HOUR, 61, 61, (State::Locked, Type::Lock)),
            (9, 9, 9, (State::Locked, Type::Lock)),
        ] {
            let mut lease = lease("pod", 0, 0);
            lease.spec.acquire_time = Some(ago(acquired));
            lease.spec.renew_time = Some(ago(renewed));
            lease.write_time = Some(ago(written));
            let verdict = Verdict::of(&lease, Moment::at(*NOW), Systems::built_in());
            assert_eq!((verdict.state, verdict.kind), expected, "{lease:?}");
        }
    }

    #[test]
    fn a_renewing_holder_is_never_stale_whatever_its_clock_and_however_slow_the_reply() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let duration = random.i64(1..300);
            let millis = |count: i64| {
                Time::from_unix(
                    count.div_euclid(1000),
                    count.rem_euclid(1000) as i32 * 1_000_000,
                )
            };
            let asked = 1_800_000_000_000 + random.i64(0..1000);
            let took = random.i64(0..60_000);
            let dated = asked + random.i64(0..=took);
            let renewed = random.i64(asked - duration * 1000..=dated);
            let skew = random.i64(-10_000..10_000) * random.choice([0, 1, 100_000]).unwrap();
            let mut lease = lease("pod", duration as i32, 0);
            lease.created = Some(millis(0));
            lease.spec.renew_time = Some(millis(renewed + skew));
            lease.write_time = Some(millis(renewed).whole_seconds());
            let replied = millis(dated).whole_seconds();
            let verdict = Verdict::of(
                &lease,
                Moment {
                    now: replied.plus(-took / 1000),
                    replied,
                    slack: 0,
                },
                Systems::built_in(),
            );
            assert_eq!(verdict.state, State::Held, "{lease:?} {verdict:?}");
        }
    }
}
