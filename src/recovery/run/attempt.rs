//! The release of one Lease, from its confirmed plan to its outcome.

use std::time::Duration;

use http::StatusCode;

use crate::cluster::client::Cluster;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::commands::safeguards::DryRun;
use crate::error::{Exit, Hint, Subcommand};
use crate::lease::record::{FENCE_PREFIX, Lease};
use crate::recovery::rules::Observation;
use crate::recovery::rules::change::Change;
use crate::recovery::run::lock::LockClient;
use crate::recovery::run::outcome::{Kind, Outcome};
use crate::recovery::run::{Options, Task, say_about, successor};
use crate::render::recovery::plan as summary;

use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::time::{seconds, wait};
use crate::lease::verdict::Moment;
use crate::recovery::rules::plan::{self, Method, Plan, Refusal};
use crate::recovery::rules::safety_wait::{End, SafetyWait, Step};
use crate::render::advice;

pub const ONE_TRY: WriteOptions = WriteOptions {
    timeout_policy: TimeoutPolicy::OneTry,
    dry_run: false,
};

pub struct Attempt<'a> {
    pub(super) task: Task,
    pub(super) options: &'a Options,
    pub(super) lock: LockClient<'a>,
    /// A clear or a delete is on its way.
    pub(super) finishing: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(cluster: &'a Cluster, task: Task, options: &'a Options, user: &str) -> Self {
        let record = crate::recovery::rules::change::new_record(
            &task.judged,
            user,
            options.reason.as_deref(),
            cluster.clock.now(),
        );
        Self {
            lock: LockClient::new(cluster, task.judged.clone(), &task.legacy_locks, record),
            task,
            options,
            finishing: false,
        }
    }

    pub async fn run(mut self, cancel: &tokio_util::sync::CancellationToken) -> Outcome {
        let Some(mut outcome) = cancel.run_until_cancelled(self.free()).await else {
            return self.interrupted();
        };
        if let (Kind::Released | Kind::Deleted, Some(wait)) =
            (outcome.outcome, self.options.successor_wait)
            && cancel
                .run_until_cancelled(successor::follow_up(
                    &self.options.ui,
                    &self.lock,
                    &mut outcome,
                    wait,
                ))
                .await
                .is_none()
        {
            outcome.exit = Exit::Interrupted;
        }
        outcome
    }

    async fn free(&mut self) -> Outcome {
        match self.task.method {
            _ if self.options.safeguards.dry_run != DryRun::None => self.rehearse().await,
            Method::AtOnce | Method::Unfenced => self.finish().await,
            Method::Prove(length) | Method::AwaitLapse(length) => self.prove(length).await,
            Method::Fence => self.fence().await,
        }
    }

    async fn rehearse(&mut self) -> Outcome {
        let on_server = self.options.safeguards.dry_run == DryRun::Server;
        let fence = Change::Fence {
            identity: &format!("{FENCE_PREFIX}dry-run"),
            seconds: 2 * self.duration().as_secs(),
        };
        let change = if self.task.method == Method::Fence {
            fence
        } else {
            self.last_change()
        };
        if on_server {
            if let Some(refused) = self.check_delete().await {
                return refused;
            }
            let written = self
                .lock
                .write(
                    change,
                    &self.task.judged.lease,
                    WriteOptions {
                        dry_run: true,
                        ..ONE_TRY
                    },
                )
                .await;
            if let (Observation::Rejected(cause) | Observation::Failed(cause), _) = written {
                return self.failed(format!("could not be released (server dry run): {cause}"));
            }
        }
        let (steps, place) = (
            summary::steps(&self.task, self.options),
            if on_server { "server " } else { "" },
        );
        self.outcome(
            Kind::DryRun,
            format!("is unchanged ({place}dry run); the plan is to {steps}"),
        )
    }

    async fn prove(&mut self, length: Duration) -> Outcome {
        let judged = &self.task.judged;
        say_about(
            &self.options.ui,
            judged,
            &format!(
                "watching for {}, to be sure that its holder has stopped",
                wait(length)
            ),
        );
        let (mut proof, progress) = (
            SafetyWait::new(judged.lease.clone(), self.duration(), length),
            self.options.ui.progress(),
        );
        let end = loop {
            let (observation, timing) = self.lock.read(TimeoutPolicy::OneTry).await;
            match proof.next(observation, timing) {
                Step::Read { after } => {
                    progress.set(&format!(
                        "{}: no renewal so far, {} to go",
                        judged.lease.key,
                        wait(proof.left())
                    ));
                    tokio::time::sleep(after).await;
                }
                Step::Stop(end) => break end,
            }
        };
        drop(progress);
        match end {
            End::Proven => self.finish().await,
            End::Renewed(lease) if self.may_displace(&lease) => {
                say_about(
                    &self.options.ui,
                    &self.task.judged,
                    "its holder renewed it, so it is alive",
                );
                self.fence().await
            }
            End::Renewed(lease) => self.changed(Some(*lease)),
            End::Changed(lease) => self.changed(lease.map(|lease| *lease)),
            End::Blind(cause) => self.failed(format!(
                "was not released: it could not be watched: {cause}"
            )),
        }
    }

    /// The one write of a release with no fence. If it fails, a read says what is true.
    async fn finish(&mut self) -> Outcome {
        self.finishing = true;
        let original = self.task.judged.lease.clone();
        let (cause, rejected) = match self
            .lock
            .write(self.last_change(), &original, ONE_TRY)
            .await
            .0
        {
            Observation::Rejected(cause) => (cause, true),
            Observation::Failed(cause) => (cause, false),
            done => return self.freed(matches!(done, Observation::Written(_))),
        };
        let current = match self.lock.read(TimeoutPolicy::Retry).await.0 {
            Observation::Read(lease) => Some(lease),
            Observation::Gone => None,
            _ if rejected => {
                return self
                    .undone(self.failed(format!("was not released: {cause}")))
                    .await;
            }
            _ => {
                return self.unknown(&format!(
                    "the write got no answer ({cause}), and neither did a read"
                ));
            }
        };
        let applied = match current.as_ref().filter(|lease| lease.uid == original.uid) {
            Some(lease) => self.lock.record.is_on(lease),
            None => self.options.wishes.delete,
        };
        let conflict = self
            .lock
            .failure
            .as_ref()
            .is_some_and(|failure| failure.is(StatusCode::CONFLICT));
        let outcome = match current {
            _ if applied && !rejected => return self.freed(false),
            Some(lease) if lease.resource_version == original.resource_version && !conflict => {
                let doubt = if rejected {
                    ""
                } else {
                    ". A read shows it unchanged; it is unknown whether the write will still arrive"
                };
                self.failed(format!("was not released: {cause}{doubt}"))
            }
            current => self.changed(current),
        };
        self.undone(outcome).await
    }

    /// For an outcome that leaves the Lease as it was.
    pub(super) async fn undone(&mut self, mut outcome: Outcome) -> Outcome {
        if let Err(failure) = self.lock.restore_legacy_locks().await {
            outcome.warnings.push(format!(
                "the twin of {} was written and could not be put back: {failure}",
                self.task.judged.lease.key
            ));
        }
        outcome
    }

    /// Someone else wrote or deleted the Lease after the user saw it.
    pub(super) fn changed(&self, current: Option<Lease>) -> Outcome {
        let original = &self.task.judged.lease;
        let refused = |what: &str| {
            self.outcome(Kind::Refused, format!("{what}; this run changed nothing"))
                .hint(self.look_again())
        };
        let Some(lease) = current else {
            return Outcome {
                holder_identity: None,
                ..refused("was deleted meanwhile")
            };
        };
        let outcome = match lease.holder() {
            _ if lease.uid != original.uid => refused("was deleted and created again meanwhile"),
            None if !self.options.wishes.delete => self.outcome(
                Kind::AlreadyFree,
                "is already free: someone else released it meanwhile",
            ),
            Some(holder) if Some(holder) != original.holder() => refused(&format!(
                "was taken by {} meanwhile",
                identity::abridged(holder)
            )),
            Some(_) if lease.spec.renew_time != original.spec.renew_time => {
                let wishes = plan::ReleaseOptions {
                    force: false,
                    ..self.options.wishes.clone()
                };
                let hints = match plan::displace(&self.judge(lease.clone()), &wishes) {
                    Plan::Refuse(refusal) => refusal.hints,
                    _ => Vec::new(),
                };
                let reason =
                    "was renewed meanwhile, so its holder is alive; this run changed nothing"
                        .to_owned();
                Outcome::refusal(
                    &self.task.judged,
                    Refusal { reason, hints },
                    self.task.exact,
                )
            }
            _ => refused("was changed meanwhile"),
        };
        Outcome {
            holder_identity: lease.holder().map(str::to_owned),
            ..outcome
        }
    }

    fn interrupted(&self) -> Outcome {
        let outcome = match self.lock.fence_seconds() {
            _ if self.options.safeguards.dry_run != DryRun::None => {
                self.outcome(Kind::Refused, "is unchanged: interrupted")
            }
            _ if self.finishing => self.unknown("interrupted while the write was on its way"),
            Some(_) => self.fence_left("interrupted"),
            None => self.outcome(Kind::Refused, "is unchanged: interrupted"),
        };
        Outcome {
            exit: Exit::Interrupted,
            ..outcome
        }
    }

    /// `remains` is whether the last write's reply still showed the Lease.
    pub(super) fn freed(&self, remains: bool) -> Outcome {
        match self.options.wishes.delete {
            true if remains => self.outcome(
                Kind::Deleted,
                "will be deleted once its finalizers are removed",
            ),
            true => self.outcome(Kind::Deleted, "deleted"),
            false => self.outcome(Kind::Released, "released"),
        }
    }

    pub(super) fn failed(&self, what: String) -> Outcome {
        let outcome = self.outcome(Kind::Failed, what);
        match &self.lock.failure {
            Some(failure) if failure.to_string().contains("webhook") => outcome.hint(Hint::plugin(
                "to find the admission webhook",
                Subcommand::Doctor,
                [],
            )),
            Some(failure) if failure.is_forbidden() => {
                let verb = if self.options.wishes.delete {
                    "patch and delete"
                } else {
                    "patch"
                };
                outcome.hint(format!(
                    "this needs the right to {verb} leases.coordination.k8s.io, and to patch any twin"
                ))
            }
            _ => outcome.hint(self.look_again()),
        }
    }

    pub(super) fn unknown(&self, why: &str) -> Outcome {
        self.outcome(
            Kind::Failed,
            format!("may or may not have been released; the outcome is unknown: {why}"),
        )
        .hint(self.look_again())
    }

    pub(super) fn look_again(&self) -> Hint {
        advice::describe("to see how it stands now", &self.task.judged.lease.key)
    }

    pub(super) fn fence_left(&self, why: &str) -> Outcome {
        let length = seconds(self.lock.fence_seconds().unwrap_or_default() as i64);
        let by = self
            .lock
            .cluster
            .clock
            .now()
            .after(length)
            .plus(1)
            .time_of_day();
        let what = format!(
            "is left with its fence ({why}). The fence lapses by itself within {}, by {by}, and a candidate can then take it",
            wait(length)
        );
        let mut outcome = self.outcome(Kind::Failed, what);
        outcome.warnings.push("a candidate built on client-go 0.26 or older may take an abandoned fence early, after its own term".to_owned());
        outcome.hint(advice::release(
            "if none does, finish the release once it is Stale",
            &self.task.judged.lease.key,
            &[],
        ))
    }

    pub(super) fn outcome(&self, kind: Kind, what: impl AsRef<str>) -> Outcome {
        Outcome::new(&self.task.judged, kind, what)
    }

    pub(super) fn last_change(&self) -> Change<'static> {
        if self.options.wishes.delete {
            Change::Delete
        } else {
            Change::Clear
        }
    }

    pub(super) fn duration(&self) -> Duration {
        seconds(self.task.judged.verdict.duration.unwrap_or(1))
    }

    /// Whether a holder that renewed after all may be fenced out. Another run's fence may not.
    fn may_displace(&self, lease: &Lease) -> bool {
        let plan = plan::displace(&self.judge(lease.clone()), &self.options.wishes);
        self.options.selects_renewed && !lease.is_fence() && plan == Plan::Act(Method::Fence)
    }

    fn judge(&self, lease: Lease) -> Judged {
        Judged {
            holder: self.task.judged.holder.clone(),
            ..Judged::new(
                lease,
                Moment::at(self.lock.cluster.clock.now()),
                self.lock.cluster.systems,
            )
        }
    }
}
