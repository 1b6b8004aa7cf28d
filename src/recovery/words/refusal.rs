//! Why a Lease is not freed, and what to do instead.

use std::time::Duration;

use crate::error::{Hint, Subcommand};
use crate::model::holder::HolderStatus;
use crate::model::identity::abridged;
use crate::model::judged::Judged;
use crate::model::time::{age, wait};
use crate::output::advice;
use crate::recovery::diagnosed::advice_for;
use crate::recovery::rules::lengths::{LONG_SILENCE, duration_of, fence_length};
use crate::recovery::rules::plan::{Plan, Refusal, ReleaseOptions, plan_for_live};
use crate::recovery::words::report::Report;

pub fn refused(
    judged: &Judged,
    refusal: &Refusal,
    exact: bool,
    options: &ReleaseOptions,
) -> Report {
    let key = &judged.lease.key;
    let system = judged.verdict.system_name();
    let (reason, hints) = match refusal {
        Refusal::OtherHolder { expected, actual } => (
            format!("is held by {}, not by {expected}", abridged(actual)),
            Vec::new(),
        ),
        Refusal::Protected => {
            let reason = system.map_or("is protected".to_owned(), |system| {
                format!("belongs to {system} and is protected")
            });
            (
                reason,
                judged.protection().into_iter().map(Hint::from).collect(),
            )
        }
        Refusal::Heartbeat => {
            let owner = system
                .map(|system| format!(" of {system}"))
                .unwrap_or_default();
            (
                format!("is a heartbeat{owner}, not a lock"),
                advice_for(judged),
            )
        }
        Refusal::NeedsDelete => {
            let owner = system
                .map(|system| format!(" of {system}"))
                .unwrap_or_default();
            let hint = advice::unlock(judged, "to delete it", &[]);
            (
                format!("is a lock{owner}, which only a delete frees"),
                vec![hint],
            )
        }
        Refusal::NeedsHolder => {
            let text =
                "a running job's lock looks the same as a stuck one, so --yes needs --holder";
            (
                advice::sentence(judged),
                vec![advice::unlock(judged, text, &["--yes"])],
            )
        }
        Refusal::NeedsForce | Refusal::NeedsFenceLength => {
            let needs_length = *refusal == Refusal::NeedsFenceLength;
            (
                advice::sentence(judged),
                about_held(judged, needs_length, options),
            )
        }
        Refusal::Fenced => (advice::sentence(judged), advice_for(judged)),
        Refusal::NotSelected => {
            let reason = format!("is not in the selection: it {}", advice::sentence(judged));
            (reason, Vec::new())
        }
        Refusal::LegacyLockHeld { kind, holder } => {
            let reason = format!(
                "has a legacy {kind} lock that {} is still renewing",
                abridged(holder)
            );
            (
                reason,
                vec![advice::release(
                    "to stop that holder with a fence first",
                    key,
                    &["--force"],
                )],
            )
        }
    };
    Report::refusal(judged, exact, reason, hints)
}

/// For a holder that has just been seen to renew.
pub fn about_renewed(judged: &Judged, options: &ReleaseOptions) -> Vec<Hint> {
    let plan = plan_for_live(duration_of(&judged.verdict), options);
    vec![to_fence(
        judged,
        plan == Plan::Refuse(Refusal::NeedsFenceLength),
    )]
}

/// The safe length of a fence, before the holder's renewal interval is known.
pub fn fence_range(duration: Duration) -> String {
    let shortest = fence_length(duration, Some(Duration::ZERO));
    format!(
        "{} to {}",
        wait(shortest),
        wait(fence_length(duration, None))
    )
}

pub fn failover(text: &str, judged: &Judged) -> Hint {
    let key = &judged.lease.key;
    Hint::plugin(
        text,
        Subcommand::Failover,
        [key.name.as_str(), "-n", &key.namespace],
    )
}

fn about_held(judged: &Judged, needs_length: bool, options: &ReleaseOptions) -> Vec<Hint> {
    let mut hints = Vec::new();
    if judged.pod().is_some() && !options.force {
        hints.push(failover("to move it to a standby", judged));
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
    advice::release(
        text,
        key,
        &["--force", &format!("--fence-for={}s", safe.as_secs())],
    )
}
