//! Why a Lease is left alone, and what to do instead.

use crate::error::Hint;
use crate::model::holder::HolderStatus;
use crate::model::identity::abridged;
use crate::model::judged::Judged;
use crate::model::legacy_lock::LegacyLockKind;
use crate::model::reservation::Reservation;
use crate::model::time::{age, wait};
use crate::output::advice;
use crate::recovery::diagnosed::advice_for;
use crate::recovery::lengths::{LONG_SILENCE, duration_of, fence_length, fence_range};
use crate::recovery::objections::Objection;
use crate::recovery::options::{Options, failover_hint};
use crate::recovery::plan::{Plan, stop};
use crate::recovery::successor::method::EvictionObstacle;
use crate::recovery::successor::standby::NoStandby;
use crate::recovery::successor::steering::NoSteering;

/// A sentence that follows the Lease's name, and the ways out.
pub type Explanation = (String, Vec<Hint>);

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It was named, but the selection leaves it out.
    NotSelected,
    /// It belongs to the workload of a Pod that was named, and another Pod holds it.
    NotHeldByPod,
    /// `--holder` names someone else.
    OtherHolder {
        expected: String,
        actual: String,
    },
    Objection(Objection),
    Heartbeat,
    /// It is a Lock that only a delete frees.
    NeedsDelete,
    /// It is a Lock, and `--yes` was given without its exact name and `--holder`.
    NeedsHolder,
    /// Its holder is renewing it.
    NeedsForce,
    /// The fence would be so long that the user has to choose its length.
    NeedsFenceLength,
    /// Another run's fence is in place.
    Fenced,
    /// The Lease could be freed, but its legacy lock is being renewed.
    LegacyLockHeld {
        kind: LegacyLockKind,
        holder: String,
    },
    NotAnElection,
    NoLeader,
    /// The leader is already where `--to` wants it.
    AlreadyThere,
    /// Another failover is under way.
    Reserved(Reservation),
    NoStandby(NoStandby),
    CannotEvict(EvictionObstacle),
    CannotSteer(NoSteering),
}

impl Refusal {
    /// Whether the Lease is only skipped, which is no error.
    pub fn only_skips(&self, is_exact: bool, options: &Options) -> bool {
        match self {
            Self::NotSelected | Self::NotHeldByPod | Self::AlreadyThere => true,
            _ if is_exact => false,
            // A selection may match Leases that the command is not for.
            Self::OtherHolder { .. }
            | Self::Objection(Objection::Protected | Objection::LockHolderRuns)
            | Self::Heartbeat
            | Self::Fenced
            | Self::NotAnElection
            | Self::NoLeader => true,
            Self::Objection(_) => false,
            // A leader that stays where it is must be noticed, so that a drain stops.
            _ => !options.is_failover(),
        }
    }

    pub fn explain(&self, plan: &Plan, options: &Options) -> Explanation {
        let (judged, key) = (&plan.judged, plan.key());
        let state = advice::sentence(judged);
        let of_system = judged.verdict.system_name().map(|it| format!(" of {it}"));
        let of_system = of_system.unwrap_or_default();
        match self {
            Self::NotSelected => (format!("is not in the selection: it {state}"), vec![]),
            Self::NotHeldByPod => (format!("is not held by that Pod: it {state}"), vec![]),
            Self::OtherHolder { expected, actual } => (
                format!("is held by {}, not by {expected}", abridged(actual)),
                vec![],
            ),
            Self::Objection(objection) => objection.explain(plan, options),
            Self::Heartbeat => (
                format!("is a heartbeat{of_system}, not a lock"),
                advice_for(judged),
            ),
            Self::NeedsDelete => (
                format!("is a lock{of_system}, which only a delete frees"),
                vec![advice::unlock(judged, "to delete it", &[])],
            ),
            Self::NeedsHolder if !plan.is_exact => (
                format!("{state}; with --yes, a Lock needs its name and --holder, or --force"),
                vec![],
            ),
            Self::NeedsHolder => {
                let text =
                    "a running job's lock looks the same as a stuck one, so --yes needs --holder";
                (state, vec![advice::unlock(judged, text, &["--yes"])])
            }
            Self::NeedsForce | Self::NeedsFenceLength => {
                let needs_length = *self == Self::NeedsFenceLength;
                (state, about_held(judged, needs_length, options))
            }
            Self::Fenced => (state, advice_for(judged)),
            Self::LegacyLockHeld { kind, holder } => {
                let holder = abridged(holder);
                let text = "to stop that holder with a fence first";
                (
                    format!("has a legacy {kind} lock that {holder} is still renewing"),
                    vec![advice::release(text, key, &["--force"])],
                )
            }
            Self::NotAnElection => {
                let text = "to see who holds it, and how to free it";
                (
                    "is a lock, not an election, so it has no standby".to_owned(),
                    vec![advice::describe(text, key)],
                )
            }
            Self::NoLeader => (
                "has no leader to move".to_owned(),
                vec![advice::describe("to see why no candidate takes it", key)],
            ),
            Self::AlreadyThere => {
                let to = options.to.as_deref().unwrap_or_default();
                (format!("is already led by {to}"), vec![])
            }
            Self::Reserved(Reservation { target, until }) => (
                format!("is being moved to {target} by another failover"),
                vec![format!("that reservation ends by {until}").into()],
            ),
            Self::NoStandby(cause) => cause.explain(judged, options),
            Self::CannotEvict(obstacle) => obstacle.explain(judged, options),
            Self::CannotSteer(cause) => cause.explain(judged, options),
        }
    }
}

/// For a holder that has just been seen to renew.
pub fn about_renewed(judged: &Judged, options: &Options) -> Hint {
    let stop = stop::for_live(duration_of(&judged.verdict), options);
    to_fence(judged, stop == Err(Refusal::NeedsFenceLength))
}

fn about_held(judged: &Judged, needs_length: bool, options: &Options) -> Vec<Hint> {
    let mut hints = Vec::new();
    if judged.pod().is_some() && !options.force {
        hints.push(failover_hint("to move it to a standby", &judged.lease.key));
    }
    hints.push(to_fence(judged, needs_length));
    let until_near_expiry = judged.verdict.remaining() - LONG_SILENCE;
    if judged.holder_status() != Some(HolderStatus::NotFound) {
        if !options.force {
            hints.push(advice::restart(judged, "if it is hung, restart it"));
        }
    } else if until_near_expiry > 0 {
        let text = format!(
            "its holder is no Pod here, but may run elsewhere. If it stays silent for another {}, a release needs no --force",
            age(until_near_expiry)
        );
        hints.push(text.into());
    }
    hints
}

fn to_fence(judged: &Judged, needs_length: bool) -> Hint {
    let key = &judged.lease.key;
    let duration = duration_of(&judged.verdict);
    if !needs_length {
        let text = format!(
            "clearing a live holder can make two leaders. To block it with a fence until it stops ({})",
            fence_range(duration)
        );
        return advice::release(text, key, &["--force"]);
    }
    let safe = fence_length(duration, None);
    let text = format!(
        "with a lease duration of {}, a safe fence leaves it with no leader for up to {}. To accept that",
        wait(duration),
        wait(safe)
    );
    let length = format!("--fence-for={}s", safe.as_secs());
    advice::release(text, key, &["--force", &length])
}
