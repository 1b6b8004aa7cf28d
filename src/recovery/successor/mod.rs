//! Who follows in a failover: the standbys, the method that makes way for them, and what steers the Lease to one.

pub mod coordinated;
#[cfg(test)]
mod examples;
pub mod method;
pub mod standby;
pub mod steering;
pub mod survey;
#[cfg(test)]
mod tests;
pub mod words;

use std::collections::{HashMap, HashSet};

use crate::model::election::candidates::Election;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::recovery::options::Options;
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::successor::coordinated::{is_coordinated, is_passed_over, lease_candidate_of};
use crate::recovery::successor::method::{MethodChoice, choose_method};
use crate::recovery::successor::standby::{Standby, standbys};
use crate::recovery::successor::steering::{Steering, steer, steer_to_replacement};

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub choice: MethodChoice,
    /// Those that may take over, best first. With none, the evicted Pod's replacement does.
    pub standbys: Vec<Standby>,
    /// It leads to the first standby.
    pub steering: Steering,
    /// The first standby is a rollout's new Pod that is not Ready, so a Pod like the leader must not win.
    pub unblocks_rollout: bool,
}

/// What a move is planned from.
pub struct Situation<'a> {
    pub judged: &'a Judged,
    pub election: Election<'a>,
    /// With no permission to list Nodes, it is empty.
    pub nodes: &'a HashMap<String, Node>,
    /// If the holder is a whole control plane server, the others.
    pub other_servers: &'a [String],
    /// The Pods that this run moves any leadership away from. None of them can be a successor.
    pub leaving: &'a HashSet<Key>,
    /// These exist only under coordinated election.
    pub lease_candidates: Vec<LeaseCandidate>,
    pub may_evict: bool,
    /// Whether the admission policy enforces a reservation on this Lease.
    pub has_policy: bool,
    pub has_legacy_lock: bool,
}

impl Move {
    /// Whether the leader outlives its eviction, and so is fenced only once its replacement runs.
    pub fn awaits_replacement(&self) -> bool {
        self.standbys.is_empty() && self.steering != Steering::NotNeeded
    }

    /// The standby that is steered to.
    pub fn target(&self) -> Option<&Standby> {
        match self.steering {
            Steering::NotNeeded | Steering::Impossible(_) => None,
            _ => self.standbys.first(),
        }
    }
}

impl Situation<'_> {
    pub fn holder(&self) -> &str {
        self.judged.lease.holder().unwrap_or_default()
    }

    pub fn is_blocked_rollout(&self, standby: &Standby) -> bool {
        let mut pods = self.election.candidates.iter().map(|it| it.pod);
        let new = pods.find(|pod| standby.pod.as_ref() == Some(&pod.key));
        let is_blocked = |(new, old): (&Pod, &Pod)| {
            new.trouble.is_some() && new.revision() != old.revision() && new.created >= old.created
        };
        new.zip(self.judged.pod()).is_some_and(is_blocked)
    }

    pub fn is_on_lost_node(&self) -> bool {
        self.judged.holder_status() == Some(HolderStatus::NodeNotReady)
            || self.node(self.judged.node()).is_some_and(|it| !it.is_ready)
    }

    pub fn node(&self, name: Option<&str>) -> Option<&Node> {
        self.nodes.get(name?)
    }
}

pub fn plan_move(situation: &Situation, options: &Options) -> Result<Move, Refusal> {
    let mut standbys = standbys(situation, options).map_err(Refusal::NoStandby)?;
    let choice =
        choose_method(situation, !standbys.is_empty(), options).map_err(Refusal::CannotEvict)?;
    if is_coordinated(situation) {
        // The server's own choice needs the least steering.
        standbys.sort_by_key(|standby| {
            let candidate = lease_candidate_of(situation, standby);
            let electable = candidate.filter(|it| !is_passed_over(situation, it));
            let rank = electable.map(|it| it.rank());
            (rank.is_none(), rank)
        });
    }
    let steering = match standbys.first() {
        Some(target) => steer(situation, target, choice, options),
        None if choice == MethodChoice::Evict => steer_to_replacement(situation),
        None => Steering::NotNeeded,
    };
    if let Steering::Impossible(cause) = &steering
        && options.to.is_some()
    {
        return Err(Refusal::CannotSteer(cause.clone()));
    }
    Ok(Move {
        unblocks_rollout: standbys
            .first()
            .is_some_and(|it| situation.is_blocked_rollout(it)),
        choice,
        standbys,
        steering,
    })
}
