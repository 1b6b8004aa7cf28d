//! What to do about a Lease with which no check finds fault.

use crate::diagnosis::checks::leaderless::{self, Vacancy};
use crate::diagnosis::checks::{heartbeat, renewing};
use crate::diagnosis::evidence::Observed;
use crate::diagnosis::remedy::{
    FenceReason, NoAction, Process, Remedy, RestartReason, WatchReason,
};
use crate::model::election::candidates::Election;
use crate::model::holder::HolderStatus;
use crate::model::systems::system::Type;
use crate::model::verdict::State;

pub fn remedies(observed: &Observed, election: &Election) -> Vec<Remedy> {
    let judged = &observed.judged;
    let watch = |reason| {
        vec![Remedy::Watch {
            lease: observed.key(),
            reason,
        }]
    };
    match (judged.verdict.kind, judged.verdict.state) {
        (Type::Heartbeat, _) => vec![heartbeat::remedy(judged)],
        (_, State::Fenced) => watch(WatchReason::Fenced),
        (_, State::Unknown | State::Stale) => watch(WatchReason::StateUnknown),
        (_, State::Locked) => vec![Remedy::Unlock(Box::new(judged.clone()))],
        (Type::Lock, State::Free) => vec![Remedy::Nothing(NoAction::LockIsFree)],
        (Type::Election, State::Free) => match leaderless::vacancy(judged, election) {
            Vacancy::Harmless(reason) => vec![Remedy::Nothing(reason)],
            Vacancy::Brief | Vacancy::Outage { .. } => match leaderless::why_no_pods(election) {
                Some(remedy) => vec![remedy],
                None => watch(WatchReason::Handover),
            },
        },
        (_, State::Held)
            if judged.holder_status() == Some(HolderStatus::NotFound)
                && !observed.renewed_after_lookup =>
        {
            watch(WatchReason::HolderNotHere)
        }
        (_, State::Held) if renewing::is_held_from_outside(judged) => {
            vec![Remedy::Nothing(NoAction::RenewingElsewhere)]
        }
        (_, State::Held) => while_renewing(observed, election),
    }
}

/// A hung process can go on renewing, and only the user can tell whether it does its work.
fn while_renewing(observed: &Observed, election: &Election) -> Vec<Remedy> {
    let lease = observed.key();
    let reason = FenceReason::ByChoice;
    let process = Process::holding(&observed.judged);
    let restart = |process| Remedy::Restart {
        process,
        reason: RestartReason::MayBeHung,
    };
    let mut remedies = vec![Remedy::Nothing(NoAction::Renewing)];
    if election.standbys().next().is_some() {
        remedies.push(Remedy::Failover { lease, reason });
    } else if observed.judged.pod().is_some() {
        remedies.push(restart(process));
    } else {
        remedies.extend([restart(process), Remedy::ForceRelease { lease, reason }]);
    }
    remedies
}
