//! After the last write: who takes over, what became of the old leader, the Event, and tidying up.

use std::time::Duration;

use tokio::time::timeout;

use crate::model::identity::abridged;
use crate::model::systems::system::Type;
use crate::recovery::engine::BRIEFLY;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::Attempt;
use crate::recovery::engine::exit_watch::exit_on_record;
use crate::recovery::exit::runs_holder;
use crate::recovery::options::Command;
use crate::recovery::outcome::placement::{Placement, placement};
use crate::recovery::outcome::{Ending, PreviousLeader, Remnant, Succession};

/// A report of an exit that is already on its way arrives within this time.
const LAST_REPORT: Duration = Duration::from_millis(500);

impl<A: Api> Attempt<'_, '_, A> {
    pub async fn follow_up(&mut self) {
        let engine = self.engine;
        if self.outcome.ending.left_lease_alone()
            && let Err(failure) = self.lock.restore_legacy_locks().await
        {
            self.outcome.remnants.push((Remnant::LegacyLock, failure));
        }
        if self.outcome.ending.is_freed() && engine.options.command != Command::Prune {
            let was_given_up = matches!(self.outcome.ending, Ending::GivenUp);
            if was_given_up && self.outcome.was_evicted {
                self.add_record().await;
            }
            if self.plan.judged.verdict.kind == Type::Lock {
                self.guard_lock().await;
            }
            if !engine.options.is_failover() {
                self.record_event().await;
            }
            // An interruption only cuts the watching short.
            let _ = engine.unless_interrupted(self.see_what_follows()).await;
            if engine.options.is_failover() && (self.outcome.was_evicted || !was_given_up) {
                self.record_event().await;
            }
        } else if self.outcome.was_fenced
            && matches!(self.outcome.ending, Ending::FenceLeft { cause: None, .. })
        {
            self.record_event().await;
        }
        self.withdraw_reservation().await;
    }

    async fn see_what_follows(&mut self) {
        if self.engine.awaits_successor(self.plan) {
            self.outcome.successor = Some(self.await_successor().await);
        }
        let may_have_changed = self.outcome.was_evicted || self.outcome.was_fenced;
        if may_have_changed && self.outcome.previous_leader != PreviousLeader::Exited {
            let looked_at = timeout(BRIEFLY, self.previous_leader()).await;
            self.outcome.previous_leader = looked_at.unwrap_or(PreviousLeader::Unknown);
        }
    }

    async fn previous_leader(&mut self) -> PreviousLeader {
        let (api, judged) = (self.engine.api, &self.plan.judged);
        let Some(known) = judged.pod().filter(|_| self.plan.watches_exit()) else {
            return PreviousLeader::Unknown;
        };
        if let Some(watch) = &mut self.exit_watch
            && let Ok(Some(_)) = timeout(LAST_REPORT, watch.reported()).await
        {
            return PreviousLeader::Exited;
        }
        if exit_on_record(api, judged).await.is_some() {
            return PreviousLeader::Exited;
        }
        match api.read_pod(&known.key).await {
            Ok(Some(pod)) if runs_holder(&pod, judged) => PreviousLeader::Running,
            _ => PreviousLeader::Unknown,
        }
    }

    async fn record_event(&mut self) {
        let message = self.event_message();
        let recorded = self.engine.api.record_event(self.original(), &message);
        if let Err(failure) = self.engine.briefly_if_interrupted(recorded).await {
            self.outcome.remnants.push((Remnant::NoEvent, failure));
        }
    }

    /// [`crate::model::event::EventMessage`] reads it back.
    fn event_message(&self) -> String {
        let (outcome, options) = (&self.outcome, self.engine.options);
        let displaced = outcome.displaced.as_deref().unwrap_or_default();
        let has_moved = matches!(&outcome.successor, Some(Succession::Led { judged, .. })
            if placement(self.plan, displaced, judged, options) == Placement::AsWanted);
        let is_freed = outcome.ending.is_freed();
        let verb = if !is_freed {
            "fenced"
        } else if !options.is_failover() {
            "released"
        } else if has_moved {
            "failed over"
        } else {
            "tried to fail over"
        };
        let mut message = format!("{} {verb} this Lease", self.engine.user);
        if let Some(holder) = &outcome.displaced {
            message += &format!(" from {}", abridged(holder));
        }
        if options.is_failover() && is_freed {
            let method = match (outcome.was_evicted, outcome.was_fenced) {
                (true, true) => "by eviction and a fence",
                (true, false) => "by eviction",
                (false, true) => "by a fence",
                (false, false) => "after it had stopped",
            };
            message += &match &outcome.successor {
                Some(Succession::Led {
                    judged,
                    without_leader,
                }) if has_moved => format!(
                    " to {} {method}, with {:.1}s without a leader",
                    abridged(judged.lease.holder().unwrap_or_default()),
                    without_leader.as_secs_f64()
                ),
                Some(Succession::Led { judged, .. }) => {
                    let holder = abridged(judged.lease.holder().unwrap_or_default());
                    format!(" {method}, but {holder} took it")
                }
                _ => format!(" {method}, but saw no new leader"),
            };
        }
        if let Some(reason) = &options.reason {
            message += &format!(": {reason}");
        }
        message
    }
}
