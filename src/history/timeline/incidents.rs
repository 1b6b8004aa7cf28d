//! Finds the Leases that were lost together, and lets the loss that shows the cause explain the others.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::SignedDuration;

use crate::history::cause::explanation::Explanation;
use crate::history::cause::kind::{Cause, CauseKind};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::source::LogSource;
use crate::history::log::time::LogTime;

/// Leaders that a fault strikes at once give up within about one usual lease duration of each other.
pub const TOGETHER: SignedDuration = SignedDuration::from_secs(15);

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
    explain_by_process(losses);
    let causes: Vec<&Cause> = losses.iter().map(|(_, loss)| &loss.cause).collect();
    let shown_by = common_cause(&causes).map(|index| losses[index].1.clone());
    if let Some(best) = shown_by.as_ref().filter(|best| best.cause.is_shared()) {
        losses
            .iter_mut()
            .for_each(|(_, loss)| take_cause(loss, best));
    }
    Some(Incident {
        start: losses.first()?.1.until.clone()?,
        end: losses.last()?.1.until.clone()?,
        leases: leases.into_iter().cloned().collect(),
        shown_by,
    })
}

/// The index of the cause that explains all of them: a fault of the control plane, or the best of causes alike.
pub fn common_cause(causes: &[&Cause]) -> Option<usize> {
    let best =
        (0..causes.len()).min_by_key(|&index| (!causes[index].is_shared(), causes[index]))?;
    let agrees = |cause: &&Cause| cause.kind() == causes[best].kind();
    (causes[best].is_shared() || causes.iter().all(agrees)).then_some(best)
}

/// Leases that one process loses together have one cause, which is not that others took them.
fn explain_by_process(losses: &mut [(&LeaseRef, &mut Explanation)]) {
    let mut by_process = BTreeMap::<Rc<LogSource>, Vec<_>>::new();
    for (lease, loss) in losses {
        by_process
            .entry(loss.source.clone())
            .or_default()
            .push((*lease, loss));
    }
    for mut own in by_process.into_values() {
        if own.iter().all(|(lease, _)| *lease == own[0].0) {
            continue;
        }
        for (_, loss) in &mut own {
            // Another program's line shows only that it took a Lease which had expired.
            let is_taken_later =
                matches!(loss.cause, Cause::Taken(_)) && loss.evidence.source != loss.source;
            if is_taken_later || matches!(loss.cause, Cause::NoRequestFailed | Cause::Unexplained) {
                loss.cause = Cause::Paused;
            }
        }
        let told = own
            .iter()
            .map(|(_, loss)| &***loss)
            .filter(|loss| loss.cause.kind() != CauseKind::Displaced);
        if let Some(best) = told
            .min_by_key(|loss| (loss.cause == Cause::Paused, &loss.cause))
            .cloned()
        {
            own.iter_mut().for_each(|(_, loss)| take_cause(loss, &best));
        }
    }
}

fn take_cause(loss: &mut Explanation, best: &Explanation) {
    if loss.cause == Cause::Paused || (loss.cause.is_vague() && best.cause < loss.cause) {
        loss.cause = best.cause.clone();
        loss.evidence = best.evidence.clone();
    }
}
