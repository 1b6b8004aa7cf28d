//! Steering under coordinated election, where the API server picks the leader.
//!
//! Its built-in strategy elects the candidate with the oldest version and, among those, the oldest
//! LeaseCandidate. It overwrites `preferredHolder`, and displaces any other leader within seconds.
//! So a target leads for good only if it is first in that order.

use crate::model::lease_candidate::LeaseCandidate;
use crate::recovery::lengths::COORDINATED_ELECTION;
use crate::recovery::successor::Situation;
use crate::recovery::successor::standby::Standby;

const BUILT_IN_STRATEGY: &str = "OldestEmulationVersion";

#[derive(Clone, Debug, PartialEq)]
pub struct Preference {
    /// The target's LeaseCandidate.
    pub candidate: String,
    /// These would be elected before it, so they are created again, which puts them last.
    pub ahead: Vec<LeaseCandidate>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotElectable {
    NoLeaseCandidate,
    /// The server passes over a candidate that missed a ping, until it next renews.
    MissedPing,
    /// This LeaseCandidate has an older version, so the server would always prefer it.
    OlderVersion(String),
}

pub fn is_coordinated(situation: &Situation) -> bool {
    situation.judged.lease.spec.strategy.is_some()
}

/// The LeaseCandidate of a standby's running process. Those of its earlier runs linger for 30 minutes.
pub fn lease_candidate_of<'a>(
    situation: &'a Situation,
    standby: &Standby,
) -> Option<&'a LeaseCandidate> {
    let own = situation.lease_candidates.iter();
    own.filter(|candidate| standby.has_identity(&candidate.name))
        .max_by_key(|candidate| (!is_passed_over(situation, candidate), candidate.created))
}

/// A ping that is newer than the server waits for may still be answered.
pub fn is_passed_over(situation: &Situation, candidate: &LeaseCandidate) -> bool {
    let now = situation.judged.verdict.observed;
    let waited = candidate
        .ping_time
        .and_then(|ping| now.duration_since(ping));
    candidate.missed_its_ping() && waited > Some(COORDINATED_ELECTION)
}

pub fn prefer(situation: &Situation, target: &Standby) -> Result<Preference, NotElectable> {
    let own = lease_candidate_of(situation, target).ok_or(NotElectable::NoLeaseCandidate)?;
    if is_passed_over(situation, own) {
        return Err(NotElectable::MissedPing);
    }
    let mut preference = Preference {
        candidate: own.name.clone(),
        ahead: Vec::new(),
    };
    if situation.judged.lease.spec.strategy.as_deref() != Some(BUILT_IN_STRATEGY) {
        return Ok(preference);
    }
    for rival in &situation.lease_candidates {
        if target.has_identity(&rival.name) || is_passed_over(situation, rival) {
            continue;
        }
        if rival.versions() < own.versions() {
            return Err(NotElectable::OlderVersion(rival.name.clone()));
        }
        // The leader's own counts too. The server prefers it for 5 s after its last answer, even if its process
        // has ended, and a target that is asked to step down before its first renewal never leads.
        if rival.rank() <= own.rank() {
            preference.ahead.push(rival.clone());
        }
    }
    Ok(preference)
}
