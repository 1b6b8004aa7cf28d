//! Finds the Leases that were lost together, and lets the loss that shows the cause explain the others.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::history::cause::explanation::Explanation;
use crate::history::cause::kind::Cause;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::time::LogTime;

/// Leaders that a fault strikes at once give up within about one usual lease duration of each other.
const TOGETHER: SignedDuration = SignedDuration::from_secs(15);

#[derive(Debug)]
pub struct Incident {
    pub start: LogTime,
    pub end: LogTime,
    pub leases: Vec<LeaseRef>,
    /// The loss that best shows the cause. `None` if the losses have no cause in common.
    pub shown_by: Option<Explanation>,
}

pub fn find_incidents(mut losses: Vec<(&LeaseRef, &mut Explanation)>) -> Vec<Incident> {
    losses.retain(|(lease, loss)| lease.name.is_some() && loss.until.is_some());
    losses.sort_by_key(|(_, loss)| loss.at);
    losses
        .chunk_by_mut(|earlier, later| later.1.at.duration_since(earlier.1.at) <= TOGETHER)
        .filter_map(incident)
        .collect()
}

fn incident(losses: &mut [(&LeaseRef, &mut Explanation)]) -> Option<Incident> {
    let leases: BTreeSet<&LeaseRef> = losses.iter().map(|(lease, _)| *lease).collect();
    if leases.len() < 2 {
        return None;
    }
    let by_cause = |a: &&Explanation, b: &&Explanation| a.cause.cmp(&b.cause);
    let all = || losses.iter().map(|(_, loss)| &**loss);
    let shared = all().filter(|loss| loss.cause.is_shared()).min_by(by_cause);
    let best = shared.or(all().min_by(by_cause))?.clone();
    for (_, loss) in losses.iter_mut() {
        if best.cause.is_shared() && loss.cause.is_vague() && best.cause < loss.cause {
            loss.cause = best.cause.clone();
            loss.evidence = best.evidence.clone();
        }
    }
    let agrees = |cause: &Cause| cause.kind() == best.cause.kind();
    let is_common = best.cause.is_shared() || losses.iter().all(|(_, loss)| agrees(&loss.cause));
    Some(Incident {
        start: losses.first()?.1.until.clone()?,
        end: losses.last()?.1.until.clone()?,
        leases: leases.into_iter().cloned().collect(),
        shown_by: is_common.then_some(best),
    })
}
