//! The part of the result that follows the last write: the successor, the old leader, and what remains.

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::error::Exit;
use crate::model::identity::{self, abridged};
use crate::model::judged::Judged;
use crate::model::systems::system::Type;
use crate::model::time::wait;
use crate::output::advice;
use crate::recovery::options::Command;
use crate::recovery::outcome::decide::EndedLease;
use crate::recovery::outcome::placement::{Placement, placement};
use crate::recovery::outcome::report::{OutcomeKind, Report, Successor};
use crate::recovery::outcome::{Ending, PreviousLeader, Remnant, Succession};
use crate::recovery::plan::words::leader;
use crate::recovery::successor::steering::{NoSteering, Steering};

impl EndedLease<'_> {
    /// A release has succeeded whoever follows. For a failover, that is the result.
    pub fn with_successor(&self, mut freed: Report) -> Report {
        let mut report = if self.options.is_failover() {
            let mut moved = self.moved();
            moved.warnings.append(&mut freed.warnings);
            moved
        } else {
            self.released(freed)
        };
        match &self.outcome.successor {
            Some(Succession::Led { judged, .. }) => {
                report.holder_identity = judged.lease.holder().map(str::to_owned);
                report.successor = Some(match self.placement(judged) {
                    Placement::SamePlace => Successor::Same,
                    _ => Successor::New,
                });
            }
            Some(Succession::NotRenewed(holder)) => report.holder_identity = Some(holder.clone()),
            Some(Succession::Nobody { .. }) => report.successor = Some(Successor::None),
            Some(Succession::Unseen(_)) | None => {}
        }
        report
    }

    fn placement(&self, new: &Judged) -> Placement {
        let displaced = self.outcome.displaced.as_deref().unwrap_or_default();
        placement(self.plan, displaced, new, self.options)
    }

    fn released(&self, mut report: Report) -> Report {
        match &self.outcome.successor {
            Some(Succession::Led { judged, .. }) => {
                let remark = match self.placement(judged) {
                    Placement::SamePlace => "the same Pod or host as before",
                    _ => "a new holder",
                };
                let holder = abridged(judged.lease.holder().unwrap_or_default());
                report.message += &format!("; {holder} took it ({remark})");
            }
            // Whoever deletes a Lease may well want it to stay gone.
            Some(Succession::Nobody { within }) if report.outcome != OutcomeKind::Deleted => {
                report.message += &format!("; nobody took it within {}", wait(*within));
            }
            Some(Succession::Unseen(failure)) => {
                let (key, cause) = (self.plan.key(), unseen_because(failure.as_ref()));
                return report.warning(format!("cannot tell who took {key}: {cause}"));
            }
            _ => {}
        }
        report
    }

    fn moved(&self) -> Report {
        let (key, old) = (self.plan.key(), leader(self.judged));
        let freed = match self.outcome.ending {
            Ending::GivenUp => format!("was given up by {old}"),
            _ => format!("was freed from {old}"),
        };
        let not_moved = |what: String| {
            let see_why = advice::describe("to see its candidates, and why none leads", key);
            self.report(OutcomeKind::NotMoved, what).hint(see_why)
        };
        let cause = match &self.outcome.successor {
            Some(Succession::Led {
                judged,
                without_leader,
            }) => return self.led(judged, *without_leader),
            Some(Succession::Nobody { within }) => {
                let within = wait(*within);
                return not_moved(format!("{freed}, but nobody took it within {within}"));
            }
            Some(Succession::NotRenewed(holder)) => {
                let name = abridged(identity::short(holder));
                return not_moved(format!(
                    "passed from {old} to {name}, which has not renewed it; another candidate can take it once it expires"
                ));
            }
            Some(Succession::Unseen(failure)) => unseen_because(failure.as_ref()),
            None => "it was interrupted".to_owned(),
        };
        let what = format!("{freed}, but this run cannot tell who leads: {cause}");
        let see_who = advice::describe("to see who leads", key);
        self.report(OutcomeKind::Failed, what).hint(see_who)
    }

    fn led(&self, now: &Judged, without_leader: Duration) -> Report {
        let old = leader(self.judged);
        let mut new = leader(now);
        if let Some(node) = now.node().filter(|node| *node != new) {
            new += &format!(" on {node}");
        }
        let seconds = (without_leader.as_secs_f64() * 10.0).round() / 10.0;
        let not_moved = |what: String| {
            let text = "it has a leader. To see its candidates";
            let report = self.report(OutcomeKind::NotMoved, what);
            report.hint(advice::describe(text, self.plan.key()))
        };
        let won_again = |what: String| match self.plan.hand_over().map(|it| &it.steering) {
            Some(Steering::Impossible(cause)) => {
                let mut report = not_moved(format!("{what}; {}", cause.cause()));
                if let Some(remedy) = cause.remedy() {
                    report.hints = vec![remedy, "then run this again".into()];
                }
                report
            }
            _ => not_moved(what),
        };
        let report = match self.placement(now) {
            Placement::AsWanted => self.report(
                OutcomeKind::Moved,
                format!("moved from {old} to {new}, after {seconds:.1}s without a leader"),
            ),
            Placement::SamePlace => won_again(format!("was not moved: {new} won it again")),
            Placement::OtherWorkload(workload) => not_moved(format!(
                "was taken by {new}, which belongs to another workload: {workload}"
            )),
            Placement::NotFound => not_moved(format!(
                "was taken by {new}, which could not be found among its workload's Pods"
            )),
            Placement::NotTheTarget => {
                let to = self.options.to.as_deref().unwrap_or_default();
                not_moved(format!("was taken by {new}, not {to}"))
            }
            Placement::OldRevision(workload) => {
                let what = format!(
                    "was taken by {new}, a Pod of the old revision, so the rollout is still blocked"
                );
                let mut report = self.report(OutcomeKind::NotMoved, what);
                report.hints.extend(advice::let_old_pods_go(&workload));
                report.hints.extend(NoSteering::NoPolicy.remedy());
                report
            }
            Placement::SameNode => {
                won_again(format!("was taken by {new}, the Node that it had to leave"))
            }
        };
        Report {
            seconds_without_leader: Some(seconds),
            ..report
        }
    }

    pub fn add_previous_leader(&self, report: &mut Report) {
        let (outcome, verdict) = (self.outcome, &self.judged.verdict);
        let had_leader = verdict.kind == Type::Election && outcome.displaced.is_some();
        if !had_leader || self.options.command == Command::Prune {
            return;
        }
        report.previous_leader = Some(outcome.previous_leader);
        let should_exit = verdict.system.and_then(|it| it.exits_on_loss) == Some(true);
        let outlasted_fence = outcome.was_fenced && matches!(outcome.ending, Ending::Done);
        if should_exit && outlasted_fence && outcome.previous_leader == PreviousLeader::Running {
            report.warnings.push(format!(
                "{} should exit when it loses {}, but it is still running and may still be acting",
                leader(self.judged),
                self.plan.key()
            ));
            report.hints.push(advice::restart(self.judged, "stop it"));
        }
    }

    /// For a Lease that was not freed, although its leader was evicted. `Refused` would say that nothing changed.
    pub fn add_eviction(&self, report: &mut Report) {
        if matches!(report.outcome, OutcomeKind::Refused | OutcomeKind::Skipped) {
            report.outcome = OutcomeKind::NotMoved;
            report.exit = Exit::CheckFailed;
        }
        report.message += &format!(
            ". {} was evicted, and another Pod takes over once the Lease is given up or expires",
            leader(self.judged)
        );
    }

    pub fn remnant(&self, remnant: Remnant, failure: &Failure) -> String {
        let key = self.plan.key();
        let what = match remnant {
            Remnant::NoEvent if failure.is_forbidden() => {
                return "no Event was recorded: no permission to create Events".to_owned();
            }
            Remnant::NoEvent => "no Event was recorded".to_owned(),
            Remnant::LegacyLock => {
                format!("the legacy lock of {key} was written and could not be put back")
            }
            Remnant::Reservation => format!("{key} may still be reserved, which expires by itself"),
            Remnant::ShortDuration => {
                format!("the leaseDurationSeconds of {key} is too short, and could not be put back")
            }
            Remnant::NoRecord => format!("the record of this failover was not written to {key}"),
            Remnant::NoGuard => format!("undo may not notice if {key} is taken and given back"),
        };
        format!("{what}: {failure}")
    }
}

fn unseen_because(failure: Option<&Failure>) -> String {
    failure.map_or(
        "no read was answered in time".to_owned(),
        Failure::to_string,
    )
}
