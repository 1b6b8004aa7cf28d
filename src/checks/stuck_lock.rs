//! `stuck-lock`: a Lock never expires, and this one has been held for long.

use crate::checks::finding::{Finding, Severity, Step, StepKind};
use crate::checks::{Check, Manual};
use crate::facts::case::Case;
use crate::model::systems::locked_since;
use crate::model::time::{HOUR, age};
use crate::model::verdict::State;
use crate::output::advice;

pub static CHECK: Check = Check {
    name: "stuck-lock",
    needs: &[],
    stands_in_for: &[],
    run: |scene| scene.each(|_, case| check(case)),
    manual: Manual {
        finds: "Locked for over an hour. Info for a lock that records no time and was created that long ago",
        first_step: "`release --holder`",
    },
};

fn check(case: &Case) -> Option<Finding> {
    if case.state() != State::Locked {
        return None;
    }
    let lease = &case.judged.lease;
    let taken = locked_since(lease);
    let seconds = case.now().seconds_since(taken.or(lease.created)?);
    if seconds <= HOUR {
        return None;
    }
    let mut message = format!("{} {}", case.key, advice::sentence(case.judged));
    let mut severity = Severity::Warning;
    // Locks are reused, so an old one that records no time may have been taken a moment ago.
    if taken.is_none() {
        message += &format!("; it records no time, and was created {} ago", age(seconds));
        severity = Severity::Info;
    }
    Some(Finding::about(case, severity, message).step(step(case)))
}

pub fn step(case: &Case) -> Step {
    StepKind::Displace.step(advice::unlock(
        case.judged,
        "make sure that its job has ended, then free it",
        &[],
    ))
}
