//! How a holder is stopped, going by its Lease and the flags alone.

use std::time::Duration;

use crate::model::filter::is_held_by;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::legacy_lock::LegacyLock;
use crate::model::reservation::Reservation;
use crate::model::systems::Traits;
use crate::model::systems::system::{Freed, Type};
use crate::model::time::Time;
use crate::model::verdict::{Moment, State, Verdict};
use crate::recovery::lengths::{
    LONG_SILENCE, duration_of, lock_wait, needs_chosen_length, wait_for_silent,
};
use crate::recovery::objections;
use crate::recovery::options::{Command, Options};
use crate::recovery::plan::Stop;
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::successor::standby::is_held_at;

/// The order of the checks is the policy: no flag gets past one that comes before its own.
pub fn choose(judged: &Judged, is_exact: bool, options: &Options) -> Result<Stop, Refusal> {
    let verdict = &judged.verdict;
    let when_silent = || Ok(for_silent(judged, Some(verdict.observed)));
    let has_nothing_to_stop = verdict.state == State::Free && !options.delete;
    match options.command {
        // `prune` has its own reasons to keep a Lease, and deletes heartbeats too.
        Command::Prune => return when_silent(),
        Command::Release if has_nothing_to_stop => return Ok(Stop::AtOnce),
        Command::Release | Command::Failover => {}
    }
    check_holder(judged, options)?;
    if let Some(objection) = objections::to_lease(judged, options) {
        return Err(Refusal::Objection(objection));
    }
    check_kind(judged, options)?;
    let is_about_to_expire = verdict.duration.is_some()
        && verdict.remaining() <= LONG_SILENCE
        && judged.holder_status() == Some(HolderStatus::NotFound);
    // In a selection `--holder` only selects, so the user may never have seen this Lock.
    let is_guarded = options.force || (is_exact && options.holder.is_some());
    match verdict.state {
        State::Free => Ok(Stop::AtOnce),
        State::Locked if options.unattended && !is_guarded => Err(Refusal::NeedsHolder),
        _ if options.no_fence => Ok(Stop::Unfenced),
        State::Locked | State::Stale => when_silent(),
        State::Held if is_about_to_expire => when_silent(),
        // A failover may yet choose an eviction, which has no length.
        State::Held if options.is_failover() => Ok(Stop::Fence),
        State::Held => for_live(duration_of(verdict), options),
        State::Fenced | State::Unknown => Err(Refusal::Fenced),
    }
}

/// For a holder that is renewing.
pub fn for_live(duration: Duration, options: &Options) -> Result<Stop, Refusal> {
    if options.fence_for.is_none() && needs_chosen_length(duration, Some(Duration::ZERO)) {
        Err(Refusal::NeedsFenceLength)
    } else if options.force {
        Ok(Stop::Fence)
    } else {
        Err(Refusal::NeedsForce)
    }
}

/// For a holder that is not known to be renewing. `now` is the server's time, if it could be checked.
pub fn for_silent(judged: &Judged, now: Option<Time>) -> Stop {
    match (judged.verdict.kind, judged.verdict.state) {
        // Nobody leads by holding a heartbeat.
        (Type::Heartbeat, _) | (_, State::Free) => Stop::AtOnce,
        (_, State::Locked) => lock_wait(judged, now),
        _ => wait_for_silent(judged, now),
    }
}

/// What the legacy lock beside `judged` needs before it is cleared, and the duration that it is held for.
///
/// Its holder may go on renewing it after the Lease has gone silent or been cleared.
pub fn for_legacy_lock(
    judged: &Judged,
    legacy_lock: &LegacyLock,
    options: &Options,
    now: Option<Time>,
) -> (Result<Stop, Refusal>, Duration) {
    let lease = legacy_lock.as_lease(&judged.lease.key);
    let written = lease
        .spec
        .lease_duration_seconds
        .filter(|seconds| *seconds > 0);
    let traits = Traits {
        system: judged.verdict.system,
        kind: Some(Type::Election),
        duration: written.map(i64::from).or(judged.verdict.duration),
    };
    let moment = Moment::at(now.unwrap_or(judged.verdict.observed));
    let lock = Judged {
        verdict: Verdict::with_traits(&lease, moment, traits),
        ..judged.with_lease(lease)
    };
    let duration = duration_of(&lock.verdict);
    let is_guarded = judged.lease.real_holder().is_none() && !lock.lease.is_fence();
    if is_guarded && let Err(refusal) = check_holder(&lock, options) {
        return (Err(refusal), duration);
    }
    if !legacy_lock.has_times() {
        return (Ok(Stop::AtOnce), duration);
    }
    let as_a_release = Options {
        command: Command::Release,
        holder: None,
        unattended: false,
        ..options.clone()
    };
    let stop = match choose(&lock, true, &as_a_release) {
        Ok(Stop::AtOnce | Stop::ShortWait(_) | Stop::SafetyWait(_)) => Ok(for_silent(&lock, now)),
        Err(Refusal::NeedsForce | Refusal::NeedsFenceLength | Refusal::Fenced) => {
            Err(Refusal::LegacyLockHeld {
                kind: legacy_lock.kind,
                holder: legacy_lock.holder().to_owned(),
            })
        }
        stop => stop,
    };
    (stop, duration)
}

fn check_holder(judged: &Judged, options: &Options) -> Result<(), Refusal> {
    match (&options.holder, judged.lease.holder()) {
        (Some(expected), Some(actual)) if !is_held_by(judged, expected) => {
            Err(Refusal::OtherHolder {
                expected: expected.clone(),
                actual: actual.to_owned(),
            })
        }
        _ => Ok(()),
    }
}

/// What the command cannot do with this kind of Lease.
fn check_kind(judged: &Judged, options: &Options) -> Result<(), Refusal> {
    let Judged { lease, verdict, .. } = judged;
    if verdict.kind == Type::Heartbeat {
        return Err(Refusal::Heartbeat);
    }
    if !options.is_failover() {
        let needs_delete = verdict.system.map(|it| it.freed) == Some(Freed::ByDeleting);
        if needs_delete && !options.delete {
            return Err(Refusal::NeedsDelete);
        }
        return Ok(());
    }
    let is_at_target = options.to.as_ref().is_some_and(|to| is_held_at(judged, to));
    let reservation = Reservation::of(lease).filter(|it| it.is_in_force(verdict.observed));
    if verdict.kind != Type::Election {
        Err(Refusal::NotAnElection)
    } else if verdict.state == State::Fenced {
        Err(Refusal::Fenced)
    } else if lease.real_holder().is_none() {
        Err(Refusal::NoLeader)
    } else if verdict.state == State::Held && is_at_target {
        Err(Refusal::AlreadyThere)
    } else if let Some(reservation) = reservation {
        Err(Refusal::Reserved(reservation))
    } else {
        Ok(())
    }
}
