//! What `failover` does with each Lease, decided before anything is asked or written.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::reservation::{LONGEST_RESERVATION, Reservation};
use crate::model::systems::system::Type;
use crate::model::time::{MINUTE, Time, seconds};
use crate::model::verdict::State;
use crate::recovery::rules::failover::coordinated::{
    NotElectable, Preference, is_coordinated, lease_candidate_of, prefer,
};
use crate::recovery::rules::failover::method::{EvictionObstacle, MethodChoice, choose_method};
use crate::recovery::rules::failover::situation::{EvictionCheck, FailoverOptions, Situation};
use crate::recovery::rules::failover::standby::{
    NoStandby, Standby, is_held_at, leaders_name, standbys,
};
use crate::recovery::rules::goal::{Goal, HandOver};
use crate::recovery::rules::lengths::duration_of;

/// How long the API server waits for the old leader's LeaseCandidate to answer.
const COORDINATED_ELECTION: Duration = Duration::from_secs(5);
/// How long a kubelet may take to report that it has killed a container.
const KILL_REPORT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub choice: MethodChoice,
    /// Those that may take over, best first. Steering leads to the first.
    pub standbys: Vec<Standby>,
    pub steering: Steering,
    /// The Leases that the leader's Pod holds and that were not selected.
    pub other_leases: Vec<Key>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Steering {
    /// The old leader is gone for good, and any standby will do.
    NotNeeded,
    /// The identity is a bare name, so the target's is written as the holder. An evicted leader may
    /// give the Lease up before that, which a reservation covers where it is possible.
    Name {
        holder: String,
        reserves: bool,
    },
    Preferred(Preference),
    Reserve(String),
    /// Any candidate may win, the old leader included.
    Impossible(NoSteering),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoSteering {
    NoPolicy,
    /// The identity has neither a Pod's nor a Node's name in it.
    NoNameInIdentity,
    NotElectable(NotElectable),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FailoverRefusal {
    NotAnElection,
    NoLeader,
    /// Another failover is under way.
    Reserved(Reservation),
    NoStandby(NoStandby),
    CannotEvict(EvictionObstacle),
    EvictionDenied(String),
    /// Stopping the leader's Pod would displace it from this protected Lease too.
    HoldsProtected(Key),
    CannotSteer(NoSteering),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FailoverPlan {
    /// The leader is already where `--to` wants it.
    AlreadyThere,
    Refuse(FailoverRefusal),
    Move(Move),
}

impl Move {
    pub fn evicts(&self) -> bool {
        self.choice == MethodChoice::Evict
    }

    /// The standby that is steered to.
    pub fn target(&self) -> Option<&Standby> {
        match self.steering {
            Steering::NotNeeded | Steering::Impossible(_) => None,
            _ => self.standbys.first(),
        }
    }

    /// The name that a reservation is made for.
    pub fn reserved_name(&self) -> Option<&str> {
        match &self.steering {
            Steering::Reserve(name) => Some(name),
            Steering::Name { holder, reserves } if *reserves => Some(holder),
            _ => None,
        }
    }

    /// The write that ends the old leader's hold. A reservation in it lasts for `window`.
    pub fn goal(&self, window: Duration) -> Goal {
        let steering = self.steering.clone();
        Goal::HandOver(Rc::new(move |now| steering.hand_over(now.after(window))))
    }
}

impl Steering {
    fn hand_over(&self, reserved_until: Time) -> HandOver {
        let mut hand_over = HandOver::default();
        match self {
            Self::NotNeeded | Self::Impossible(_) => {}
            Self::Name { holder, .. } => hand_over.holder = Some(holder.clone()),
            Self::Preferred(preference) => {
                hand_over.preferred_holder = Some(preference.candidate.clone());
            }
            Self::Reserve(target) => {
                let reservation = Reservation {
                    target: target.clone(),
                    until: reserved_until,
                };
                hand_over.labels = reservation.labels();
                hand_over.annotations = reservation.annotations();
            }
        }
        hand_over
    }
}

/// Whether a selected Lease is an election whose leader this run means to displace.
pub fn is_to_move(judged: &Judged, options: &FailoverOptions) -> bool {
    judged.verdict.kind == Type::Election
        && judged.lease.real_holder().is_some()
        && judged.protection().is_none()
        && !is_already_there(judged, options)
}

/// The Pods that stop or restart if all of these Leases are moved.
pub fn leaving_pods<'a>(
    leases: impl IntoIterator<Item = &'a Judged>,
    options: &FailoverOptions,
) -> HashSet<Key> {
    let moves = |judged: &&Judged| is_to_move(judged, options);
    let pods = leases.into_iter().filter(moves).filter_map(Judged::pod);
    pods.map(|pod| pod.key.clone()).collect()
}

/// Protections, heartbeats and the `--holder` guard are for `release`'s plan to check, before this one.
pub fn plan_failover(situation: &Situation, options: &FailoverOptions) -> FailoverPlan {
    if is_already_there(situation.judged, options) {
        return FailoverPlan::AlreadyThere;
    }
    match plan_move(situation, options) {
        Ok(planned) => FailoverPlan::Move(planned),
        Err(refusal) => FailoverPlan::Refuse(refusal),
    }
}

fn is_already_there(judged: &Judged, options: &FailoverOptions) -> bool {
    judged.verdict.state == State::Held
        && options.to.as_ref().is_some_and(|to| is_held_at(judged, to))
}

fn plan_move(situation: &Situation, options: &FailoverOptions) -> Result<Move, FailoverRefusal> {
    let Judged { lease, verdict, .. } = situation.judged;
    if verdict.kind != Type::Election {
        return Err(FailoverRefusal::NotAnElection);
    }
    if lease.real_holder().is_none() {
        return Err(FailoverRefusal::NoLeader);
    }
    if let Some(reservation) = Reservation::of(lease).filter(|it| it.is_in_force(verdict.observed))
    {
        return Err(FailoverRefusal::Reserved(reservation));
    }
    let other_leases = &situation.other_leases;
    if let Some(protected) = other_leases.iter().find(|it| it.protection().is_some()) {
        return Err(FailoverRefusal::HoldsProtected(protected.lease.key.clone()));
    }
    let mut standbys = standbys(situation, options).map_err(FailoverRefusal::NoStandby)?;
    let choice = choose_method(situation, options.method).map_err(FailoverRefusal::CannotEvict)?;
    if let (MethodChoice::Evict, EvictionCheck::Denied(cause)) = (choice, &situation.eviction) {
        return Err(FailoverRefusal::EvictionDenied(cause.clone()));
    }
    if is_coordinated(situation) {
        // The server's own choice needs the least steering.
        standbys.sort_by_key(|standby| {
            let rank = lease_candidate_of(situation, standby).map(|it| it.rank());
            (rank.is_none(), rank)
        });
    }
    let steering = match &standbys[..] {
        [target, ..] if needs_steering(situation, options, choice) => {
            steer(situation, target, choice)
        }
        _ => Steering::NotNeeded,
    };
    if let Steering::Impossible(cause) = &steering
        && options.to.is_some()
    {
        return Err(FailoverRefusal::CannotSteer(cause.clone()));
    }
    Ok(Move {
        choice,
        standbys,
        steering,
        other_leases: other_leases.iter().map(|it| it.lease.key.clone()).collect(),
    })
}

fn needs_steering(situation: &Situation, options: &FailoverOptions, choice: MethodChoice) -> bool {
    let must_not_win = |pod: &Pod| {
        situation.leaving.contains(&pod.key) || (options.node.is_some() && pod.node == options.node)
    };
    let mut standbys = situation.election.standbys();
    choice != MethodChoice::Evict
        || options.to.is_some()
        || standbys.any(|standby| must_not_win(standby.pod))
}

/// The first way that applies is used. Coordination comes first, because the server overrules the others.
fn steer(situation: &Situation, target: &Standby, choice: MethodChoice) -> Steering {
    let Some(name) = target.name_in_identity.clone() else {
        return Steering::Impossible(NoSteering::NoNameInIdentity);
    };
    if is_coordinated(situation) {
        return match prefer(situation, target) {
            Ok(preference) => Steering::Preferred(preference),
            Err(cause) => Steering::Impossible(NoSteering::NotElectable(cause)),
        };
    }
    if leaders_name(situation) == Some(situation.holder()) {
        return Steering::Name {
            holder: name,
            reserves: situation.has_policy && choice == MethodChoice::Evict,
        };
    }
    if situation.has_policy {
        Steering::Reserve(name)
    } else {
        Steering::Impossible(NoSteering::NoPolicy)
    }
}

/// How long a free Lease is kept for its target, which is how long nobody leads if the target has died.
///
/// A standby tries several times in each lease duration.
pub fn reservation_window(duration: Duration, timeout: Duration) -> Duration {
    let longest = seconds(LONGEST_RESERVATION / 2);
    duration
        .clamp(Duration::from_secs(10), longest)
        .min(timeout)
}

/// How long an evicted leader gets to exit. A hung one is killed only at the end of its grace period,
/// which by default is as long as `timeout`.
pub fn exit_limit(timeout: Duration) -> Duration {
    timeout + KILL_REPORT
}

/// How long a reservation that is made before an eviction lasts, unless it is withdrawn.
pub fn reservation_for_eviction(duration: Duration, timeout: Duration) -> Duration {
    let length = exit_limit(timeout) + reservation_window(duration, timeout);
    // The margin allows for a clock that is a little ahead of the server's.
    length.min(seconds(LONGEST_RESERVATION - MINUTE))
}

/// About how long a standby takes to notice a free Lease. Electors retry some seven times in each duration.
pub fn usual_takeover_time(judged: &Judged) -> Duration {
    let retry = (duration_of(&judged.verdict) / 5).max(Duration::from_secs(1));
    if judged.lease.spec.strategy.is_some() {
        retry + COORDINATED_ELECTION
    } else {
        retry
    }
}
