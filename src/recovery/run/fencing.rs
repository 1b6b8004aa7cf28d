//! Drives the fence's state machine against the cluster, and puts its end into words.

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::lease::record::FENCE_PREFIX;
use crate::lease::time::wait;
use crate::recovery::rules::Observation;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::fence::{Action, End, Fence, Step};
use crate::recovery::rules::plan::{self, Refusal};
use crate::recovery::run::attempt::{Attempt, ONE_TRY};
use crate::recovery::run::lock::LockClient;
use crate::recovery::run::outcome::{Kind, Outcome};
use crate::recovery::run::say_about;
use crate::render::advice;

/// Whether the last request found the Lease still there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Remains {
    No,
    Read,
    Written,
}

impl Attempt<'_> {
    /// A fence stops the leader, which must not be for a delete that is then denied.
    pub(super) async fn check_delete(&mut self) -> Option<Outcome> {
        let LockClient {
            cluster,
            original,
            record,
            ..
        } = &self.lock;
        let write = Some(Change::Delete)
            .filter(|_| self.options.wishes.delete)?
            .on_lease(original, &original.lease, record, cluster.clock.now());
        let failure = cluster
            .write_lease(
                &original.lease.key,
                write,
                WriteOptions {
                    dry_run: true,
                    ..ONE_TRY
                },
            )
            .await
            .err()
            .filter(Failure::is_forbidden)?;
        let what = format!("was not fenced, since it could not be deleted afterwards: {failure}");
        self.lock.failure = Some(failure);
        Some(self.failed(what))
    }

    pub(super) async fn fence(&mut self) -> Outcome {
        if let Some(refused) = self.check_delete().await {
            return refused;
        }
        let (clock, key) = (&self.lock.cluster.clock, self.task.judged.lease.key.clone());
        let identity = format!("{FENCE_PREFIX}{:016x}", fastrand::u64(..));
        let length = self.options.wishes.fence_for;
        let mut fence = Fence::new(
            identity,
            self.task.judged.lease.clone(),
            self.duration(),
            length,
            clock.elapsed(),
        );
        // A swallowed renewal must not be waited on for a whole term.
        let brief = WriteOptions {
            timeout_policy: TimeoutPolicy::OneTryFor(
                (self.duration() / 2).max(Duration::from_secs(3)),
            ),
            ..ONE_TRY
        };
        let (mut action, progress) = (Action::Read, self.options.ui.progress());
        let mut remains;
        let end = loop {
            let was_up = fence.left(clock.elapsed()).is_some();
            let seconds = fence.length().as_secs_f64().ceil() as u64;
            self.finishing = action == Action::Finish;
            let (observation, timing) = match action {
                Action::Read => self.lock.read(TimeoutPolicy::OneTry).await,
                Action::Seize => {
                    self.lock
                        .write(
                            Change::Fence {
                                identity: fence.identity(),
                                seconds,
                            },
                            fence.latest(),
                            ONE_TRY,
                        )
                        .await
                }
                Action::Renew => {
                    self.lock
                        .write(Change::RenewFence, fence.latest(), brief)
                        .await
                }
                Action::Finish => {
                    self.lock
                        .write(self.last_change(), fence.latest(), ONE_TRY)
                        .await
                }
                Action::Restore => {
                    self.lock
                        .write(Change::Restore, fence.latest(), ONE_TRY)
                        .await
                }
            };
            remains = match &observation {
                Observation::Written(_) => Remains::Written,
                Observation::Read(lease) if lease.uid == self.task.judged.lease.uid => {
                    Remains::Read
                }
                _ => Remains::No,
            };
            let after = match fence.next(observation, timing) {
                Step::Stop(end) => break end,
                Step::Do {
                    action: next,
                    after,
                } => {
                    action = next;
                    after
                }
            };
            match fence.left(clock.elapsed()) {
                Some(left) if !was_up => say_about(
                    &self.options.ui,
                    &self.task.judged,
                    &format!("fenced for {}, while its holder stops", wait(left)),
                ),
                Some(left) => progress.set(&format!("{key}: fenced, {} to go", wait(left))),
                None if was_up => say_about(
                    &self.options.ui,
                    &self.task.judged,
                    "its holder took it back; fencing again",
                ),
                None => progress.set(&format!("{key}: timing its holder's renewals")),
            }
            tokio::time::sleep(after).await;
        };
        drop(progress);
        self.conclude(end, remains).await
    }

    async fn conclude(&mut self, end: End, remains: Remains) -> Outcome {
        let judged = &self.task.judged;
        let restart = advice::restart(
            judged,
            "only stopping it will free the Lease, so restart it",
        );
        let outcome = match end {
            End::Finished | End::Yielded
                if self.options.wishes.delete && remains == Remains::Read =>
            {
                let mut outcome = self.outcome(Kind::Released, "released, and not deleted");
                outcome.warnings.push(format!(
                    "someone else emptied or took {} before the delete",
                    judged.lease.key
                ));
                return outcome.hint(self.look_again());
            }
            End::Finished => return self.freed(remains == Remains::Written),
            End::InDoubt(cause) => {
                let why = format!(
                    "the fence's write got no answer ({cause}) and has not been seen. If it still lands, the holder stops, and the fence lapses by itself"
                );
                self.unknown(&why)
            }
            End::Yielded => {
                let mut outcome = self.outcome(Kind::Released, "released before the fence ended");
                outcome.warnings.push(format!(
                    "the fence on {} was emptied or taken early. That is safe if its holder shut down; check that it did",
                    judged.lease.key
                ));
                return outcome;
            }
            End::Abandoned(cause) => return self.fence_left(&cause),
            End::Deleted => {
                let what = "was deleted during the fence, so there may be two leaders until its old holder stops";
                return self.outcome(Kind::Failed, what).hint(self.look_again());
            }
            End::HolderKeepsReturning => self
                .outcome(
                    Kind::Failed,
                    "was not released: its holder overwrote the fence four times",
                )
                .hint(restart),
            End::HolderIgnored { restored } => {
                let holder = if restored {
                    "its holder was put back"
                } else {
                    "its holder could not be put back"
                };
                self.outcome(
                    Kind::Failed,
                    format!(
                        "was not released: its writer renews it whoever the holder is; {holder}"
                    ),
                )
                .hint(restart)
            }
            End::TooLong => {
                let reason =
                    "was not released: no renewal was seen, and a fence of two terms is over the limit"
                        .to_owned();
                Outcome::refusal(
                    judged,
                    Refusal {
                        reason,
                        hints: vec![plan::choose_a_length(judged)],
                    },
                    self.task.exact,
                )
            }
            End::NotWritten(cause) => self.failed(format!("was not fenced: {cause}")),
            End::Changed => match self
                .lock
                .cluster
                .lease(&judged.lease.key, TimeoutPolicy::Retry)
                .await
            {
                Ok(current) => self.changed(current.map(|judged| judged.lease)),
                Err(_) => self.outcome(
                    Kind::Refused,
                    "was changed meanwhile; this run changed nothing",
                ),
            },
        };
        self.undone(outcome).await
    }
}
