//! What `release` may do with a Lease, decided before anything is asked or written.

#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::model::filter::is_held_by;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::systems::Traits;
use crate::model::systems::system::{Freed, Type};
use crate::model::time::Time;
use crate::model::verdict::{Moment, State, Verdict};
use crate::recovery::rules::lengths::{
    LONG_SILENCE, duration_of, lock_wait_length, needs_chosen_length, safety_wait_length,
};

#[derive(Clone, Debug, Default)]
pub struct ReleaseOptions {
    pub force: bool,
    pub no_fence: bool,
    pub fence_for: Option<Duration>,
    pub delete: bool,
    /// Nobody will look at a prompt.
    pub unattended: bool,
    /// The only holder whose Lease may be freed.
    pub holder: Option<String>,
    /// With `force`, a holder that renews during the safety wait is fenced. Otherwise it keeps its Lease.
    pub fences_if_renewed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    AlreadyFree,
    Refuse(Refusal),
    Act(Method),
}

/// What comes before the last write. The order is that of caution, so the safer of two is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    AtOnce,
    /// Nothing, although the holder may still be acting.
    Unfenced,
    SafetyWait(Duration),
    Fence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `--holder` names someone else.
    OtherHolder {
        expected: String,
        actual: String,
    },
    Protected,
    Heartbeat,
    /// It is a Lock that only a delete frees.
    NeedsDelete,
    /// It is a Lock, and `--yes` was given without `--holder`.
    NeedsHolder,
    /// Its holder is renewing it.
    NeedsForce,
    /// The fence would be so long that the user has to choose its length.
    NeedsFenceLength,
    /// Another run's fence is in place.
    Fenced,
    /// It was named, but the selection leaves it out.
    NotSelected,
    /// The Lease could be freed, but its legacy lock is being renewed.
    LegacyLockHeld {
        kind: LegacyLockKind,
        holder: String,
    },
}

/// The order of the checks is the policy: no flag gets past one that comes before its own.
pub fn plan(judged: &Judged, options: &ReleaseOptions) -> Plan {
    let verdict = &judged.verdict;
    if verdict.state == State::Free && !options.delete {
        return Plan::AlreadyFree;
    }
    if let Some(refusal) = other_holder(judged, options).or_else(|| forbidden(judged, options)) {
        return Plan::Refuse(refusal);
    }
    let is_about_to_expire = verdict.duration.is_some()
        && verdict.remaining() <= LONG_SILENCE
        && judged.holder_status() == Some(HolderStatus::NotFound);
    let is_unguarded = options.unattended && options.holder.is_none() && !options.force;
    let when_silent = || Plan::Act(method_for_silent(judged, Some(verdict.observed)));
    match verdict.state {
        State::Free => Plan::Act(Method::AtOnce),
        State::Locked if is_unguarded => Plan::Refuse(Refusal::NeedsHolder),
        _ if options.no_fence => Plan::Act(Method::Unfenced),
        State::Locked | State::Stale => when_silent(),
        State::Held if is_about_to_expire => when_silent(),
        State::Held => plan_for_live(duration_of(verdict), options),
        State::Fenced | State::Unknown => Plan::Refuse(Refusal::Fenced),
    }
}

/// The plan for a holder that is renewing.
pub fn plan_for_live(duration: Duration, options: &ReleaseOptions) -> Plan {
    if options.fence_for.is_none() && needs_chosen_length(duration, Some(Duration::ZERO)) {
        Plan::Refuse(Refusal::NeedsFenceLength)
    } else if options.force {
        Plan::Act(Method::Fence)
    } else {
        Plan::Refuse(Refusal::NeedsForce)
    }
}

/// The method for a holder that is not known to be renewing. `now` is the server's time, if it could be checked.
pub fn method_for_silent(judged: &Judged, now: Option<Time>) -> Method {
    let length = match (judged.verdict.kind, judged.verdict.state) {
        // Nobody leads by holding a heartbeat.
        (Type::Heartbeat, _) | (_, State::Free) => Duration::ZERO,
        (_, State::Locked) => lock_wait_length(judged, now),
        _ => safety_wait_length(judged, now),
    };
    if length.is_zero() {
        Method::AtOnce
    } else {
        Method::SafetyWait(length)
    }
}

/// What the legacy lock beside `judged` needs before it is cleared, and the duration that it is held for.
///
/// Its holder may go on renewing it after the Lease has gone silent or been cleared.
pub fn plan_for_legacy_lock(
    judged: &Judged,
    legacy_lock: &LegacyLock,
    options: &ReleaseOptions,
    now: Option<Time>,
) -> (Plan, Duration) {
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
        lease: lease.into(),
        object: None,
        ..judged.clone()
    };
    let duration = duration_of(&lock.verdict);
    let is_guarded = judged.lease.real_holder().is_none() && !lock.lease.is_fence();
    if let Some(refusal) = other_holder(&lock, options).filter(|_| is_guarded) {
        return (Plan::Refuse(refusal), duration);
    }
    if !legacy_lock.has_times() {
        return (Plan::Act(Method::AtOnce), duration);
    }
    let unguarded = ReleaseOptions {
        holder: None,
        unattended: false,
        ..options.clone()
    };
    let plan = match plan(&lock, &unguarded) {
        Plan::Act(Method::AtOnce | Method::SafetyWait(_)) | Plan::AlreadyFree => {
            Plan::Act(method_for_silent(&lock, now))
        }
        Plan::Refuse(Refusal::NeedsForce | Refusal::NeedsFenceLength | Refusal::Fenced) => {
            Plan::Refuse(Refusal::LegacyLockHeld {
                kind: legacy_lock.kind,
                holder: legacy_lock.holder().to_owned(),
            })
        }
        plan => plan,
    };
    (plan, duration)
}

fn other_holder(judged: &Judged, options: &ReleaseOptions) -> Option<Refusal> {
    let expected = options.holder.as_ref()?;
    let actual = judged.lease.holder()?;
    if is_held_by(judged, expected) {
        return None;
    }
    Some(Refusal::OtherHolder {
        expected: expected.clone(),
        actual: actual.to_owned(),
    })
}

/// What the kind of Lease rules out, whatever its state.
fn forbidden(judged: &Judged, options: &ReleaseOptions) -> Option<Refusal> {
    let freed = judged.verdict.system.map(|system| system.freed);
    if judged.protection().is_some() {
        Some(Refusal::Protected)
    } else if judged.verdict.kind == Type::Heartbeat {
        Some(Refusal::Heartbeat)
    } else if freed == Some(Freed::ByDeleting) && !options.delete {
        Some(Refusal::NeedsDelete)
    } else {
        None
    }
}
