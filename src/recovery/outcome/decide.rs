//! Turns what the engine saw into the result, its words and its exit code.

use crate::cluster::failure::Failure;
use crate::error::{Exit, Hint, Subcommand};
use crate::model::identity::abridged;
use crate::model::judged::Judged;
use crate::model::time::wait;
use crate::output::advice;
use crate::recovery::engine::change::Change;
use crate::recovery::options::{DryRun, Method, Options};
use crate::recovery::outcome::report::{OutcomeKind, Report};
use crate::recovery::outcome::{Doubt, Effect, Ending, FailedStep, Outcome};
use crate::recovery::plan::refusal::about_renewed;
use crate::recovery::plan::words::{leader, steps};
use crate::recovery::plan::{Plan, Stop};
use crate::recovery::successor::standby::one_of;

pub(super) struct EndedLease<'a> {
    pub plan: &'a Plan,
    pub judged: &'a Judged,
    pub outcome: &'a Outcome,
    pub options: &'a Options,
}

pub fn decide(plan: &Plan, outcome: &Outcome, options: &Options) -> Report {
    let lease = EndedLease {
        plan,
        judged: &plan.judged,
        outcome,
        options,
    };
    let mut report = lease.ended(&outcome.ending);
    if outcome.ending.is_freed() {
        report = lease.with_successor(report);
        lease.add_previous_leader(&mut report);
    } else if outcome.was_evicted {
        lease.add_eviction(&mut report);
    }
    let was_stopped_early = matches!(outcome.ending, Ending::Refused(_) | Ending::Unchecked(_));
    if plan.hand_over().is_some() && (outcome.was_evicted || !was_stopped_early) {
        report.method = Some(match plan.stop {
            Stop::Evict => Method::Evict,
            _ => Method::Fence,
        });
    }
    for (remnant, failure) in &outcome.remnants {
        report.warnings.push(lease.remnant(*remnant, failure));
    }
    if outcome.was_interrupted {
        report.exit = Exit::Interrupted;
    }
    report
}

impl EndedLease<'_> {
    fn ended(&self, ending: &Ending) -> Report {
        let key = &self.judged.lease.key;
        match ending {
            Ending::Done if self.plan.deletes() => self.report(OutcomeKind::Deleted, "deleted"),
            Ending::Done | Ending::GivenUp => self.report(OutcomeKind::Released, "released"),
            Ending::AwaitsFinalizers => {
                self.report(OutcomeKind::Deleted, "will be deleted once its finalizers are removed")
            }
            Ending::AlreadyFree => self.report(OutcomeKind::AlreadyFree, "is already free"),
            Ending::DryRun => self.report(OutcomeKind::DryRun, self.dry_run()),
            Ending::Refused(refusal) => {
                let (what, hints) = refusal.explain(self.plan, self.options);
                let only_skips = refusal.only_skips(self.plan.is_exact, self.options);
                Report::refusal(self.judged, only_skips, what, hints)
            }
            Ending::Unchecked(unchecked) => {
                self.report(OutcomeKind::Failed, format!("was not moved: {unchecked}"))
            }
            Ending::HeldUpBy(other) => {
                let old = leader(self.judged);
                let what = format!("was not moved: {old} also holds {other}, which could not be moved");
                self.report(OutcomeKind::Refused, what)
            }
            Ending::Changed(change) => self.changed(change),
            Ending::LegacyLockChanged => {
                self.overtaken("has a legacy lock that was written meanwhile, so its holder may be alive")
            }
            Ending::Interrupted if self.outcome.was_evicted => {
                self.report(OutcomeKind::Failed, "was left as the run was interrupted")
            }
            Ending::Interrupted => self.report(OutcomeKind::Refused, "is unchanged: interrupted"),
            Ending::FenceYielded { holder } => self.yielded(holder.as_deref()),
            Ending::ClearedNotDeleted => Report {
                exit: Exit::Refused,
                ..self.report(OutcomeKind::Released, "released, and not deleted")
            }
            .warning(format!("{key} was changed during the fence, and the backup lacks that change"))
            .hint(advice::release("to save it again and delete it", key, &["--delete"])),
            Ending::FenceExpired { holder } => {
                let what = format!(
                    "was taken by {} after its fence could not be renewed, so there may be two leaders until its old holder stops",
                    abridged(holder)
                );
                Report {
                    holder_identity: Some(holder.clone()),
                    ..self.failed(what)
                }
            }
            Ending::FenceLeft { cause, expires_in, expires_by } => {
                let cause = cause.as_ref().map(|cause| format!(" ({cause})"));
                let what = format!(
                    "is left with its fence{}. The fence expires by itself within {}, by {}, and a candidate can then take it",
                    cause.unwrap_or_default(),
                    wait(*expires_in),
                    expires_by.time_of_day()
                );
                self.report(OutcomeKind::Failed, what)
                    .warning("a candidate built on client-go 0.26 or older may take an abandoned fence early, after its own lease duration")
                    .hint(advice::release("to finish the release, once its old holder has exited or it is Stale", key, &[]))
            }
            Ending::DeletedDuringFence => self.failed(
                "was deleted during the fence, so there may be two leaders until its old holder stops",
            ),
            Ending::HolderKeepsReturning => self.unstoppable("its holder overwrote the fence four times"),
            Ending::HolderIgnoresFence { restored: true } => {
                self.unstoppable("it is renewed whoever the holder is; its holder was put back")
            }
            Ending::HolderIgnoresFence { restored: false } => {
                self.unstoppable("it is renewed whoever the holder is; its holder could not be put back")
            }
            Ending::Failed(step, failure) => self.request_failed(*step, failure),
            Ending::Unknown(effect, doubt) => self.unknown(*effect, doubt),
        }
    }

    fn dry_run(&self) -> String {
        let kind = match self.options.dry_run {
            DryRun::Server => "server dry run",
            _ => "dry run",
        };
        let Some(planned) = self.plan.hand_over() else {
            let steps = steps(self.plan, self.options);
            return format!("is unchanged ({kind}); the plan is to {steps}");
        };
        let next = match planned.target() {
            Some(target) => target.place(),
            None if planned.standbys.is_empty() => "a new Pod".to_owned(),
            None => one_of(&planned.standbys),
        };
        let old = leader(self.judged);
        format!("would be moved from {old} to {next} ({kind})")
    }

    fn changed(&self, change: &Change) -> Report {
        let mut report = match change {
            Change::Deleted => self.overtaken("was deleted meanwhile"),
            Change::Recreated => self.overtaken("was deleted and created again meanwhile"),
            Change::Freed if !self.plan.deletes() => self.report(
                OutcomeKind::AlreadyFree,
                "is already free: someone else released it meanwhile",
            ),
            Change::Freed | Change::Edited => self.overtaken("was changed meanwhile"),
            Change::Taken(holder) => {
                self.overtaken(&format!("was taken by {} meanwhile", abridged(holder)))
            }
            Change::Renewed(_) => Report::refusal(
                self.judged,
                !self.plan.is_exact && !self.options.is_failover(),
                "was renewed meanwhile, so its holder is alive; this run changed nothing",
                vec![about_renewed(self.judged, self.options)],
            ),
        };
        match change {
            Change::Deleted | Change::Recreated | Change::Freed => report.holder_identity = None,
            Change::Taken(holder) => report.holder_identity = Some(holder.clone()),
            Change::Renewed(_) | Change::Edited => {}
        }
        report
    }

    fn yielded(&self, holder: Option<&str>) -> Report {
        let key = &self.judged.lease.key;
        if self.plan.deletes() {
            return self
                .report(OutcomeKind::Released, "released, and not deleted")
                .warning(format!(
                    "someone else emptied or took {key} before the delete"
                ))
                .hint(self.look_again());
        }
        match self.judged.verdict.system {
            Some(system) if system.takes_fence && holder.is_some() => self.report(
                OutcomeKind::Released,
                format!("released; a candidate of {} waits one lease duration before it leads", system.name),
            ),
            _ => self.report(OutcomeKind::Released, "released before the fence ended").warning(format!(
                "the fence on {key} was emptied or taken early. That is safe if its holder shut down; check that it did"
            )),
        }
    }

    fn request_failed(&self, step: FailedStep, failure: &Failure) -> Report {
        let verb = self.verb();
        let mut what = match step {
            FailedStep::LegacyLockLookup => {
                format!(
                    "was not {verb}: cannot look for a legacy ConfigMap or Endpoints lock: {failure}"
                )
            }
            FailedStep::DryRun => format!("could not be {verb} (server dry run): {failure}"),
            FailedStep::DeleteCheck => {
                format!("was not fenced, since it could not be deleted afterwards: {failure}")
            }
            FailedStep::Read => format!("was not {verb}: it could not be read: {failure}"),
            FailedStep::Steering => {
                format!("was not moved: cannot steer it to its successor: {failure}")
            }
            FailedStep::Eviction => {
                let what = format!(
                    "was not moved: cannot evict {}: {failure}",
                    leader(self.judged)
                );
                return self.report(OutcomeKind::Failed, what);
            }
            FailedStep::Fence => format!("was not fenced: {failure}"),
            FailedStep::LastWrite => format!("was not {verb}: {failure}"),
        };
        let is_in_doubt = step == FailedStep::LastWrite && !failure.changed_nothing();
        if is_in_doubt {
            what +=
                ". A read shows it unchanged; it is unknown whether the write will still arrive";
        }
        let hint = match failure {
            Failure::Status { message, .. } if message.contains("webhook") => {
                Hint::plugin("to find the admission webhook", Subcommand::Doctor, [])
            }
            _ if failure.is_forbidden()
                && !matches!(step, FailedStep::Read | FailedStep::Steering) =>
            {
                let verbs = if self.plan.deletes() {
                    "patch and delete"
                } else {
                    "patch"
                };
                format!("this needs the right to {verbs} leases.coordination.k8s.io, and to patch any legacy lock").into()
            }
            _ => self.look_again(),
        };
        Report {
            is_in_doubt,
            ..self.report(OutcomeKind::Failed, what).hint(hint)
        }
    }

    fn unknown(&self, effect: Effect, doubt: &Doubt) -> Report {
        let why = match doubt {
            Doubt::Unanswered(failure) if effect == Effect::Evicted => {
                format!("the eviction got no answer ({failure})")
            }
            Doubt::Unanswered(failure) => {
                format!("the write got no answer ({failure}), and neither did a read")
            }
            Doubt::FenceUnseen(failure) => format!(
                "the fence's write got no answer ({failure}) and has not been seen. If it still arrives, the holder stops, and the fence expires by itself"
            ),
            Doubt::Interrupted => "interrupted while the write was on its way".to_owned(),
        };
        let what = match effect {
            Effect::Reserved => "may or may not have been reserved".to_owned(),
            Effect::Evicted => format!("may or may not have had {} evicted", leader(self.judged)),
            Effect::Fenced | Effect::Freed if self.plan.deletes() => {
                "may or may not have been deleted".to_owned()
            }
            Effect::Fenced | Effect::Freed => "may or may not have been released".to_owned(),
        };
        Report {
            is_in_doubt: true,
            ..self.failed(format!("{what}; the outcome is unknown: {why}"))
        }
    }

    fn verb(&self) -> &'static str {
        if self.plan.deletes() {
            "deleted"
        } else if self.options.is_failover() {
            "moved"
        } else {
            "released"
        }
    }

    fn unstoppable(&self, why: &str) -> Report {
        let hint = advice::restart(
            self.judged,
            "only stopping it will free the Lease, so restart it",
        );
        self.report(
            OutcomeKind::Failed,
            format!("was not {}: {why}", self.verb()),
        )
        .hint(hint)
    }

    fn overtaken(&self, what: &str) -> Report {
        if self.outcome.was_evicted {
            return self.failed(what);
        }
        self.report(
            OutcomeKind::Refused,
            format!("{what}; this run changed nothing"),
        )
        .hint(self.look_again())
    }

    fn failed(&self, what: impl AsRef<str>) -> Report {
        self.report(OutcomeKind::Failed, what)
            .hint(self.look_again())
    }

    pub fn report(&self, kind: OutcomeKind, what: impl AsRef<str>) -> Report {
        Report::new(self.judged, kind, what)
    }

    fn look_again(&self) -> Hint {
        advice::describe("to see it as it is now", &self.judged.lease.key)
    }
}
