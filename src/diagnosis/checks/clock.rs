//! `clock-skew`: a holder's clock, or this machine's, disagrees with the API server's.

use crate::diagnosis::checks::api;
use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::finding::{Finding, Severity};
use crate::diagnosis::problem::{ClockError, Problem};
use crate::diagnosis::remedy::Remedy;
use crate::model::time::MINUTE;
use crate::model::verdict::{SKEW_TOLERANCE, State};
use crate::output::advice::error_of;

pub fn holder(observed: &Observed, evidence: &Evidence) -> Option<Finding> {
    let error = error_of(&observed.judged)?;
    // A write that is slow to be stored looks like one from a slow clock.
    let may_be_latency = api::is_slow(&evidence.reads)
        && matches!(error, ClockError::Ahead(seconds) if (-MINUTE..0).contains(&seconds));
    if observed.judged.verdict.state != State::Held || may_be_latency {
        return None;
    }
    let problem = Problem::HolderClocks(vec![(observed.key(), error)]);
    let node = observed.judged.node().map(str::to_owned);
    Some(observed.finding(
        Severity::Warning,
        problem,
        vec![Remedy::SetHolderClock { node }],
    ))
}

pub fn local(evidence: &Evidence) -> Option<Finding> {
    if evidence.local_skew.abs() <= SKEW_TOLERANCE || api::is_slow(&evidence.reads) {
        return None;
    }
    Some(Finding {
        severity: Severity::Warning,
        leases: Vec::new(),
        problem: Problem::LocalClock {
            ahead: evidence.local_skew,
        },
        remedies: vec![Remedy::SetLocalClock],
        cause: None,
    })
}
