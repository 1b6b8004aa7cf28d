//! Whether a failover has worked: who took over, whether they renew, and whether they are the right one.

use std::time::Duration;

use crate::model::clue::Clue;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::time::Time;
use crate::recovery::rules::failover::plan::Move;
use crate::recovery::rules::failover::situation::FailoverOptions;
use crate::recovery::rules::failover::standby::is_held_at;

/// Follows a Lease from its old holder's stop until a holder is seen to renew it.
///
/// Times are spans since any one instant, on the monotonic clock.
#[derive(Default)]
pub struct Takeover {
    /// The name that the plugin itself wrote as the holder, which is no sign of life.
    written: Option<String>,
    present: Option<LeaderSeen>,
}

struct LeaderSeen {
    holder: String,
    own_time: Option<Time>,
    since: Duration,
}

impl Takeover {
    pub fn after_writing(holder: Option<String>) -> Self {
        Self {
            written: holder,
            present: None,
        }
    }

    /// Takes a read of the Lease. Once its holder has renewed, it gives the time when that holder began to lead.
    pub fn see(&mut self, lease: &Lease, now: Duration) -> Option<Duration> {
        let Some(holder) = lease.real_holder() else {
            self.present = None;
            return None;
        };
        match &self.present {
            Some(seen) if seen.holder == holder => {
                // Under coordinated election too, a holder is named before it knows.
                let was_named =
                    self.written.as_deref() == Some(holder) || lease.spec.strategy.is_some();
                let began = if was_named { now } else { seen.since };
                (seen.own_time != lease.own_time()).then_some(began)
            }
            _ => {
                self.present = Some(LeaderSeen {
                    holder: holder.to_owned(),
                    own_time: lease.own_time(),
                    since: now,
                });
                None
            }
        }
    }

    /// The holder that has yet to renew, and when it was first seen.
    pub fn unproven(&self) -> Option<(&str, Duration)> {
        let seen = self.present.as_ref()?;
        Some((&seen.holder, seen.since))
    }
}

/// Where leadership went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    AsWanted,
    /// The old leader's Pod or host won again.
    SamePlace,
    /// Another than the one that `--to` names.
    NotTheTarget,
    /// The Node that leadership had to leave.
    SameNode,
}

/// `old` and `new` are the Lease under each leader, with its holder looked up.
pub fn destination(
    old: &Judged,
    new: &Judged,
    planned: &Move,
    options: &FailoverOptions,
) -> Placement {
    let holder = new.lease.holder().unwrap_or_default();
    let is_planned = planned.standbys.iter().any(|it| it.has_identity(holder));
    if is_planned {
        Placement::AsWanted
    } else if place(old) == place(new) {
        Placement::SamePlace
    } else if options.to.as_ref().is_some_and(|to| !is_held_at(new, to)) {
        Placement::NotTheTarget
    } else if options.node.is_some() && new.node() == options.node.as_deref() {
        Placement::SameNode
    } else {
        Placement::AsWanted
    }
}

/// The holder's Pod or host, which a restart does not change.
fn place(judged: &Judged) -> &str {
    let holder = judged.lease.holder().unwrap_or_default();
    Clue::of(judged).map_or(identity::short(holder), |clue| clue.name)
}
