//! What makes the Lease go to the chosen standby.

use crate::error::{Hint, Subcommand};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Lease;
use crate::model::reservation::is_named_in;
use crate::model::verdict::State;
use crate::model::workload::WorkloadKind;
use crate::recovery::options::{Options, failover_hint};
use crate::recovery::plan::refusal::Explanation;
use crate::recovery::successor::coordinated::{NotElectable, Preference, is_coordinated, prefer};
use crate::recovery::successor::method::MethodChoice;
use crate::recovery::successor::standby::{NameForm, Standby, leaders_name, name_form, one_of};
use crate::recovery::successor::{Move, Situation};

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
    /// The evicted leader runs on, on a lost Node. Once its replacement runs, that is steered to.
    ToReplacement {
        form: NameForm,
        is_bare_name: bool,
    },
    /// Any candidate may win, the old leader included.
    Impossible(NoSteering),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoSteering {
    /// The identity has neither a Pod's nor a Node's name in it.
    NoNameInIdentity,
    NotElectable(NotElectable),
    /// A Ready Pod need not be a candidate, so only the user may choose one.
    NotAllCampaign,
    /// A rival that is turned away from the Lease has already taken the legacy lock, which then blocks everyone.
    LegacyLock,
    /// The holder gives its Lease up on any outside write, and erases its labels.
    MindsWrites,
    /// A reservation would admit this identity too.
    NameFitsRival(String),
    NoPolicy,
}

impl Steering {
    /// The name that a reservation is made for.
    pub fn reserved_name(&self) -> Option<&str> {
        match self {
            Self::Reserve(name) => Some(name),
            Self::Name { holder, reserves } if *reserves => Some(holder),
            _ => None,
        }
    }
}

/// The first way that applies is used. Coordination comes first, because the server overrules the others.
pub fn steer(
    situation: &Situation,
    target: &Standby,
    choice: MethodChoice,
    options: &Options,
) -> Steering {
    if !needs_steering(situation, choice, options) && !situation.is_blocked_rollout(target) {
        return Steering::NotNeeded;
    }
    let Some(name) = target.name_in_identity.clone() else {
        return Steering::Impossible(NoSteering::NoNameInIdentity);
    };
    if is_coordinated(situation) {
        return match prefer(situation, target) {
            Ok(preference) => Steering::Preferred(preference),
            Err(cause) => Steering::Impossible(NoSteering::NotElectable(cause)),
        };
    }
    if options.to.is_none() && only_some_campaign(situation.judged) {
        return Steering::Impossible(NoSteering::NotAllCampaign);
    }
    let rival = rival_named_like(situation, target, &name);
    let obstacle = reservation_obstacle(situation, rival);
    if leaders_name(situation) == Some(situation.holder()) {
        return Steering::Name {
            holder: name,
            reserves: obstacle.is_none() && choice == MethodChoice::Evict,
        };
    }
    match obstacle {
        None => Steering::Reserve(name),
        Some(cause) => Steering::Impossible(cause),
    }
}

/// For a move with no standby. No kubelet stops a Pod on a lost Node, so one that still renews can win again.
pub fn steer_to_replacement(situation: &Situation) -> Steering {
    if !situation.is_on_lost_node() || situation.judged.verdict.state != State::Held {
        return Steering::NotNeeded;
    }
    let Some(form) = name_form(situation) else {
        return Steering::Impossible(NoSteering::NoNameInIdentity);
    };
    if is_coordinated(situation) {
        return Steering::Impossible(NoSteering::NotElectable(NotElectable::NoLeaseCandidate));
    }
    let is_bare_name = leaders_name(situation) == Some(situation.holder());
    match reservation_obstacle(situation, None) {
        Some(cause) if !is_bare_name => Steering::Impossible(cause),
        _ => Steering::ToReplacement { form, is_bare_name },
    }
}

fn needs_steering(situation: &Situation, choice: MethodChoice, options: &Options) -> bool {
    let must_not_win = |pod: &Pod| {
        situation.leaving.contains(&pod.key) || (options.node.is_some() && pod.node == options.node)
    };
    let mut standbys = situation.election.standbys();
    choice != MethodChoice::Evict
        || options.to.is_some()
        || standbys.any(|standby| must_not_win(standby.pod))
}

fn only_some_campaign(judged: &Judged) -> bool {
    let of_pod = judged.pod().and_then(|pod| pod.workload.as_ref());
    let workload = of_pod.or(judged.workload.as_ref().map(|workload| &workload.id));
    workload.is_some_and(|id| id.known_kind() == Some(WorkloadKind::DaemonSet))
        || judged.verdict.system.is_some_and(|it| it.some_campaign)
}

fn reservation_obstacle(situation: &Situation, rival: Option<String>) -> Option<NoSteering> {
    if situation.has_legacy_lock {
        Some(NoSteering::LegacyLock)
    } else if minds_outside_writes(&situation.judged.lease) {
        Some(NoSteering::MindsWrites)
    } else if let Some(rival) = rival {
        Some(NoSteering::NameFitsRival(rival))
    } else if !situation.has_policy {
        Some(NoSteering::NoPolicy)
    } else {
        None
    }
}

/// Pekko is known by its lack of a `renewTime`.
pub fn minds_outside_writes(lease: &Lease) -> bool {
    lease.spec.renew_time.is_none()
}

/// A rival's identity is taken to be the leader's, with the rival's name in place of the leader's.
fn rival_named_like(situation: &Situation, target: &Standby, name: &str) -> Option<String> {
    let holder = situation.holder();
    let leader = leaders_name(situation)?;
    let form = name_form(situation)?;
    let pods = situation.election.candidates.iter().map(|it| it.pod);
    let rivals = pods.filter(|pod| Some(&pod.key) != target.pod.as_ref());
    let mut names = rivals.filter_map(|pod| form.of(pod)).chain([leader]);
    let fits = |rival: &&str| is_named_in(&holder.replacen(leader, rival, 1), name);
    names.find(fits).map(str::to_owned)
}

/// Who will take over, and what makes sure of it.
pub fn describe(planned: &Move, may_win_again: bool) -> String {
    let any = one_of(&planned.standbys);
    let target = planned.target().map(Standby::place).unwrap_or_default();
    let evicts = planned.choice == MethodChoice::Evict;
    match &planned.steering {
        Steering::NotNeeded if planned.standbys.is_empty() && !evicts => {
            "it has no standby, so nobody leads until a Pod starts or restarts".to_owned()
        }
        Steering::NotNeeded if planned.standbys.is_empty() => {
            "it has no standby, so the Pod's replacement will take over".to_owned()
        }
        Steering::ToReplacement { .. } => {
            "it has no standby, so the Pod's replacement will take over: the Lease is kept for it"
                .to_owned()
        }
        Steering::Impossible(cause) if planned.standbys.is_empty() => format!(
            "the Pod's replacement should take over, but a Pod on the lost Node may win again: {}",
            cause.cause()
        ),
        Steering::NotNeeded => {
            format!("{any} will take over, unless the replacement Pod is quicker")
        }
        Steering::Name { reserves, .. } if evicts && !reserves => format!(
            "{target} will take over: its name is written as the holder, unless the leader gives the Lease up first"
        ),
        Steering::Name { .. } => {
            format!("{target} will take over: its name is written as the holder")
        }
        Steering::Reserve(_) => format!("{target} will take over: the Lease is reserved for it"),
        Steering::Preferred(preference) if preference.ahead.is_empty() => {
            format!("{target} will take over, as the preferred holder")
        }
        Steering::Preferred(preference) => {
            let ahead: Vec<&str> = preference.ahead.iter().map(|it| &*it.name).collect();
            format!(
                "{target} will take over, as the preferred holder. To put it first, these LeaseCandidates are deleted and created again: {}",
                ahead.join(", ")
            )
        }
        Steering::Impossible(cause) => {
            let risk = if may_win_again {
                "the old leader may win again"
            } else if planned.unblocks_rollout {
                "the old Pod's replacement may win"
            } else {
                "any standby may win"
            };
            format!("{any} should take over, but {risk}: {}", cause.cause())
        }
    }
}

impl NoSteering {
    pub fn cause(&self) -> String {
        let text = match self {
            Self::NoNameInIdentity => "its identities have no Pod or Node name in them",
            Self::NotElectable(NotElectable::NoLeaseCandidate) => {
                "the election is coordinated, and no LeaseCandidate of the target could be found"
            }
            Self::NotElectable(NotElectable::MissedPing) => {
                "its LeaseCandidate has not answered the API server's ping, so it cannot be elected until it renews or restarts"
            }
            Self::NotElectable(NotElectable::OlderVersion(rival)) => {
                return format!("the API server prefers {rival}, which has an older version");
            }
            Self::NotAllCampaign => {
                "not every Pod need be trying to become leader, so none is chosen without --to"
            }
            Self::LegacyLock => "a Lease with a legacy lock cannot be reserved",
            Self::MindsWrites => "its elector erases a reservation",
            Self::NameFitsRival(rival) => {
                return format!("a reservation for that name would admit {rival} too");
            }
            Self::NoPolicy => "the failover policy is not in force",
        };
        text.to_owned()
    }

    /// What would make steering possible.
    pub fn remedy(&self) -> Option<Hint> {
        let text = "the policy needs Kubernetes 1.30 or later. To install it, once for the cluster";
        (*self == Self::NoPolicy)
            .then(|| Hint::plugin(text, Subcommand::Manifest, ["failover-policy"]))
    }

    pub fn explain(&self, judged: &Judged, options: &Options) -> Explanation {
        let to = options.to.as_deref().unwrap_or_default();
        let text = "to move it without choosing the successor";
        let mut hints = Vec::from_iter(self.remedy());
        hints.push(failover_hint(text, &judged.lease.key));
        let reason = format!("cannot be steered to {to}: {}", self.cause());
        (reason, hints)
    }
}
