//! Each way in which a release can end, in words.

use crate::cluster::failure::Failure;
use crate::error::{Exit, Hint, Subcommand};
use crate::model::identity::abridged;
use crate::model::judged::Judged;
use crate::model::time::wait;
use crate::output::advice;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::plan::Refusal;
use crate::recovery::run::outcome::{Doubt, Ending, FailedStep, Outcome, Succession};
use crate::recovery::run::task::{DryRun, EngineOptions, Job, Task};
use crate::recovery::words::plan::steps;
use crate::recovery::words::refusal::{about_renewed, refused};
use crate::recovery::words::report::{OutcomeKind, Report, Successor};

/// What a job and a task have in common.
struct EndedLease<'a> {
    judged: &'a Judged,
    goal: &'a Goal,
    exact: bool,
    options: &'a EngineOptions,
}

/// For a job that ended before it became a task.
pub fn settled(job: &Job, ending: &Ending, options: &EngineOptions) -> Report {
    let subject = EndedLease {
        judged: &job.judged,
        goal: &job.goal,
        exact: job.exact,
        options,
    };
    subject.ended(ending)
}

pub fn report(task: &Task, outcome: &Outcome, options: &EngineOptions) -> Report {
    let subject = EndedLease {
        judged: &task.judged,
        goal: &task.goal,
        exact: task.exact,
        options,
    };
    let key = &task.judged.lease.key;
    let mut report = subject.ended(&outcome.ending);
    if report.outcome == OutcomeKind::DryRun {
        report.message += &format!("; the plan is to {}", steps(task, &options.release));
    }
    if let Some(failure) = &outcome.restore_failure {
        let text =
            format!("the legacy lock of {key} was written and could not be put back: {failure}");
        report.warnings.push(text);
    }
    match &outcome.event_failure {
        Some(failure) if failure.is_forbidden() => {
            report
                .warnings
                .push("no Event was recorded: no permission to create Events".to_owned());
        }
        Some(failure) => report
            .warnings
            .push(format!("no Event was recorded: {failure}")),
        None => {}
    }
    if let Some(succession) = &outcome.successor {
        add_successor(&mut report, &task.judged, succession);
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
            Ending::Done if self.goal.is_delete() => self.report(OutcomeKind::Deleted, "deleted"),
            Ending::Done => self.report(OutcomeKind::Released, "released"),
            Ending::AwaitsFinalizers => {
                self.report(OutcomeKind::Deleted, "will be deleted once its finalizers are removed")
            }
            Ending::AlreadyFree => self.report(OutcomeKind::AlreadyFree, "is already free"),
            Ending::DryRun if self.options.dry_run == DryRun::Server => {
                self.report(OutcomeKind::DryRun, "is unchanged (server dry run)")
            }
            Ending::DryRun => self.report(OutcomeKind::DryRun, "is unchanged (dry run)"),
            Ending::Refused(refusal) => {
                let exact = self.exact && *refusal != Refusal::NotSelected;
                refused(self.judged, refusal, exact, &self.options.release)
            }
            Ending::Changed(change) => self.changed(change),
            Ending::LegacyLockChanged => {
                self.overtaken("has a legacy lock that was written meanwhile, so its holder may be alive")
            }
            Ending::Interrupted => Report {
                exit: Exit::Interrupted,
                ..self.report(OutcomeKind::Refused, "is unchanged: interrupted")
            },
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
                    .hint(advice::release("if none takes it, finish the release once it is Stale", key, &[]))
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
            Ending::Unknown(doubt) => self.unknown(doubt),
        }
    }

    fn changed(&self, change: &Change) -> Report {
        let mut report = match change {
            Change::Deleted => self.overtaken("was deleted meanwhile"),
            Change::Recreated => self.overtaken("was deleted and created again meanwhile"),
            Change::Freed if !self.goal.is_delete() => self.report(
                OutcomeKind::AlreadyFree,
                "is already free: someone else released it meanwhile",
            ),
            Change::Freed | Change::Edited => self.overtaken("was changed meanwhile"),
            Change::Taken(holder) => {
                self.overtaken(&format!("was taken by {} meanwhile", abridged(holder)))
            }
            Change::Renewed(_) => Report::refusal(
                self.judged,
                self.exact,
                "was renewed meanwhile, so its holder is alive; this run changed nothing",
                about_renewed(self.judged, &self.options.release),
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
        if self.goal.is_delete() {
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
        let verb = if self.goal.is_delete() {
            "deleted"
        } else {
            "released"
        };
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
            FailedStep::Fence => format!("was not fenced: {failure}"),
            FailedStep::LastWrite => format!("was not {verb}: {failure}"),
        };
        if step == FailedStep::LastWrite && !failure.changed_nothing() {
            what +=
                ". A read shows it unchanged; it is unknown whether the write will still arrive";
        }
        let hint = match failure {
            Failure::Status { message, .. } if message.contains("webhook") => {
                Hint::plugin("to find the admission webhook", Subcommand::Doctor, [])
            }
            _ if failure.is_forbidden() && step != FailedStep::Read => {
                let verbs = if self.goal.is_delete() {
                    "patch and delete"
                } else {
                    "patch"
                };
                format!("this needs the right to {verbs} leases.coordination.k8s.io, and to patch any legacy lock").into()
            }
            _ => self.look_again(),
        };
        self.report(OutcomeKind::Failed, what).hint(hint)
    }

    fn unknown(&self, doubt: &Doubt) -> Report {
        let why = match doubt {
            Doubt::Unanswered(failure) => {
                format!("the write got no answer ({failure}), and neither did a read")
            }
            Doubt::FenceUnseen(failure) => format!(
                "the fence's write got no answer ({failure}) and has not been seen. If it still arrives, the holder stops, and the fence expires by itself"
            ),
            Doubt::Interrupted => "interrupted while the write was on its way".to_owned(),
        };
        self.failed(format!(
            "may or may not have been released; the outcome is unknown: {why}"
        ))
    }

    fn unstoppable(&self, why: &str) -> Report {
        let hint = advice::restart(
            self.judged,
            "only stopping it will free the Lease, so restart it",
        );
        self.report(OutcomeKind::Failed, format!("was not released: {why}"))
            .hint(hint)
    }

    fn overtaken(&self, what: &str) -> Report {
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

    fn report(&self, kind: OutcomeKind, what: impl AsRef<str>) -> Report {
        Report::new(self.judged, kind, what)
    }

    fn look_again(&self) -> Hint {
        advice::describe("to see it as it is now", &self.judged.lease.key)
    }
}

fn add_successor(report: &mut Report, judged: &Judged, succession: &Succession) {
    let (successor, holder, remark) = match succession {
        Succession::New(holder) => (Successor::New, holder, "a new holder"),
        Succession::Same(holder) => (Successor::Same, holder, "the same Pod or host as before"),
        Succession::Nobody { within } => {
            report.successor = Some(Successor::None);
            // Whoever deletes a Lease may well want it to stay gone.
            if report.outcome != OutcomeKind::Deleted {
                report.message += &format!("; nobody took it within {}", wait(*within));
            }
            return;
        }
        Succession::Unseen(failure) => {
            let cause = failure.as_ref().map_or(
                "no read was answered in time".to_owned(),
                Failure::to_string,
            );
            report.warnings.push(format!(
                "cannot tell who took {}: {cause}",
                judged.lease.key
            ));
            return;
        }
    };
    report.message += &format!("; {} took it ({remark})", abridged(holder));
    report.successor = Some(successor);
    report.holder_identity = Some(holder.clone());
}
