//! What became of each failover.

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::error::Exit;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::time::wait;
use crate::output::advice;
use crate::recovery::rules::failover::plan::exit_limit;
use crate::recovery::rules::failover::result::{Placement, destination};
use crate::recovery::rules::failover::situation::FailoverOptions;
use crate::recovery::run::failover::outcome::{FailoverEnding, FailoverOutcome, FailoverStage};
use crate::recovery::run::failover::task::FailoverTask;
use crate::recovery::run::outcome::Ending;
use crate::recovery::run::task::EngineOptions;
use crate::recovery::words::ending;
use crate::recovery::words::failover::plan::leader;
use crate::recovery::words::failover::refusal::{eviction_denied, fence_instead, one_of};
use crate::recovery::words::report::{OutcomeKind, Report, Successor};

/// What a run was asked for.
pub struct FailoverRequest<'a> {
    pub failover: &'a FailoverOptions,
    pub engine: &'a EngineOptions,
    pub timeout: Duration,
}

/// The holder of a new leader's Lease must have been looked up.
pub fn report(
    failover: &FailoverTask,
    outcome: &FailoverOutcome,
    request: &FailoverRequest,
) -> Report {
    let mut report = about_ending(failover, &outcome.ending, request);
    report.method = Some(failover.planned.choice.method());
    if let Some(release) = &outcome.release {
        let of_release = ending::report(&failover.task, release, request.engine);
        report.warnings.extend(of_release.warnings);
    }
    if let Some(failure) = &outcome.closing_failure {
        let key = failover.key();
        report
            .warnings
            .push(match failover.planned.reserved_name() {
                Some(_) => {
                    format!("{key} may still be reserved, which expires by itself: {failure}")
                }
                None => format!("the record of this failover was not written to {key}: {failure}"),
            });
    }
    report
}

fn about_ending(
    failover: &FailoverTask,
    ending: &FailoverEnding,
    request: &FailoverRequest,
) -> Report {
    use OutcomeKind::{DryRun, Failed, NotMoved, Refused};
    let judged = &failover.task.judged;
    let key = failover.key();
    let old = leader(judged);
    let new = |kind, text: String| Report::new(judged, kind, text);
    let see_why = || advice::describe("to see its candidates, and why none leads", key);
    match ending {
        FailoverEnding::Led {
            judged: now,
            without_leader,
        } => led(failover, now, *without_leader, request),
        FailoverEnding::NobodyTook => {
            let text = format!(
                "was freed from {old}, but nobody took it within {}",
                wait(request.timeout)
            );
            let mut report = new(NotMoved, text).hint(see_why());
            report.successor = Some(Successor::None);
            report
        }
        FailoverEnding::NotRenewed(holder) => {
            let name = identity::abridged(identity::short(holder));
            let text = format!(
                "passed from {old} to {name}, which has not renewed it; another candidate can take it once it expires"
            );
            let mut report = new(NotMoved, text).hint(see_why());
            report.holder_identity = Some(holder.clone());
            report
        }
        FailoverEnding::StillHeld { doubt } => still_held(judged, doubt.as_ref(), request),
        FailoverEnding::Unseen(stage, failure) => {
            let cause = failure.as_ref().map_or(
                "the API server does not answer".to_owned(),
                Failure::to_string,
            );
            let text = format!(
                "could not be read, so this run cannot tell who leads: {cause}. {}",
                left_behind(*stage, &old)
            );
            new(Failed, text).hint(advice::describe("to see who leads", key))
        }
        FailoverEnding::Interrupted(stage) => {
            let mut report = new(
                Failed,
                format!(
                    "was left as the run was interrupted. {}",
                    left_behind(*stage, &old)
                ),
            );
            report.exit = Exit::Interrupted;
            report
        }
        FailoverEnding::EvictionFailed(Failure::Status { message, .. }) => {
            let (text, hints) = eviction_denied(judged, message, request.failover);
            let mut report = new(Refused, text);
            report.hints = hints;
            report
        }
        FailoverEnding::EvictionFailed(failure) => new(
            Failed,
            format!("was not moved: cannot evict {old}: {failure}"),
        ),
        FailoverEnding::NotCleared(failure) => {
            let text = format!(
                "could not be cleared: {failure}. {}",
                left_behind(FailoverStage::Evicted, &old)
            );
            new(Failed, text)
        }
        FailoverEnding::SteeringFailed(failure) => new(
            Failed,
            format!("was not moved: cannot steer it to its successor: {failure}"),
        ),
        FailoverEnding::HeldUpBy(other) => new(
            Refused,
            format!("was not moved: {old} also holds {other}, which could not be moved"),
        ),
        FailoverEnding::NotFreed(outcome) if matches!(outcome.ending, Ending::DryRun) => {
            let planned = &failover.planned;
            let standbys = planned
                .target()
                .map_or(&planned.standbys[..], std::slice::from_ref);
            new(
                DryRun,
                format!(
                    "would be moved from {old} to {} (dry run)",
                    one_of(standbys)
                ),
            )
        }
        FailoverEnding::NotFreed(outcome) => {
            ending::report(&failover.task, outcome, request.engine)
        }
    }
}

fn led(
    failover: &FailoverTask,
    now: &Judged,
    without_leader: Duration,
    request: &FailoverRequest,
) -> Report {
    let judged = &failover.task.judged;
    let options = request.failover;
    let old = leader(judged);
    let mut new = leader(now);
    if let Some(node) = now.node().filter(|node| *node != new) {
        new += &format!(" on {node}");
    }
    let seconds = (without_leader.as_secs_f64() * 10.0).round() / 10.0;
    let went = destination(judged, now, &failover.planned, options);
    let text = match went {
        Placement::AsWanted => {
            format!("moved from {old} to {new}, after {seconds:.1}s without a leader")
        }
        Placement::SamePlace => format!("was not moved: {new} won it again"),
        Placement::NotTheTarget => {
            format!(
                "was taken by {new}, not {}",
                options.to.as_deref().unwrap_or_default()
            )
        }
        Placement::SameNode => format!("was taken by {new}, the Node that it had to leave"),
    };
    let mut report = match went {
        Placement::AsWanted => Report::new(judged, OutcomeKind::Moved, text),
        _ => Report::new(judged, OutcomeKind::NotMoved, text).hint(advice::describe(
            "it has a leader. To see its candidates",
            failover.key(),
        )),
    };
    report.holder_identity = now.lease.holder().map(str::to_owned);
    report.successor = Some(match went {
        Placement::SamePlace => Successor::Same,
        _ => Successor::New,
    });
    report.seconds_without_leader = Some(seconds);
    report
}

fn still_held(judged: &Judged, doubt: Option<&Failure>, request: &FailoverRequest) -> Report {
    let old = leader(judged);
    let waited = wait(exit_limit(request.timeout));
    let text = match doubt {
        Some(failure) => format!(
            "was not moved: the eviction may not have arrived ({failure}), and {old} still holds it"
        ),
        None => format!(
            "was not moved: {old} still holds it {waited} after its eviction, and its exit was not seen"
        ),
    };
    let mut report = Report::new(judged, OutcomeKind::NotMoved, text);
    report.holder_identity = judged.lease.holder().map(str::to_owned);
    if doubt.is_some() {
        return report;
    }
    let text = "the Pod is killed when its grace period ends, and a standby takes over once the Lease expires. To fence it out sooner";
    report.hint(fence_instead(text, &judged.lease.key, request.failover))
}

fn left_behind(stage: FailoverStage, old: &str) -> String {
    match stage {
        FailoverStage::NotBegun => format!("{old} was not disturbed"),
        FailoverStage::Evicted => format!(
            "{old} was evicted, and a standby takes over once the Lease is given up or expires"
        ),
        FailoverStage::Freed => format!("It was freed from {old}, and a standby can take over"),
    }
}
