//! The messages for problems of the cluster, and not of one election.

use crate::diagnosis::checks::api::SLOW_READ;
use crate::diagnosis::problem::{ApiSlow, ApiSymptom};
use crate::model::record::Key;
use crate::model::time::age;
use crate::output::phrases::{count, some_of};

pub fn api_slow(slow: &ApiSlow) -> String {
    let mut message = match &slow.symptom {
        ApiSymptom::FailedReads {
            failed,
            of,
            last_failure,
        } => {
            format!("{failed} of {of} consistent Lease reads failed ({last_failure})")
        }
        ApiSymptom::NoList { failure } => format!("no list of Leases was completed ({failure})"),
        ApiSymptom::SlowReads { slow, of, slowest } => format!(
            "{slow} of {of} consistent Lease reads took over {:.0} ms, the slowest {slowest:.1}s",
            1000.0 * SLOW_READ
        ),
    };
    message += &match slow.quick_version {
        Some(took) => format!(
            ", while /version took at most {:.0} ms, so the delay is in etcd",
            1000.0 * took
        ),
        None => ", and /version is slow too, so the delay is in the API server or on the way to it"
            .to_owned(),
    };
    if !slow.expired.is_empty() {
        message += &format!(". Expired: {}", some_of(&slow.expired));
    }
    if !slow.margins.is_empty() {
        let margins = slow
            .margins
            .iter()
            .map(|(key, margin)| format!("{key} ({})", age(*margin)));
        message += &format!(". Closest to expiring: {}", some_of(margins));
    }
    message
}

pub fn webhook(name: &str, fails_closed: bool, stalling: &[Key]) -> String {
    let effect = if fails_closed {
        "no Lease that it covers can be renewed while it is down"
    } else {
        "it delays renewals while it is slow"
    };
    let mut message = format!("the admission webhook {name} intercepts Lease updates, so {effect}");
    if !stalling.is_empty() {
        message += &format!(". Stalling now: {}", some_of(stalling));
    }
    message
}

pub fn nodes_without_lease(leases: &[Key], is_terminating: bool) -> String {
    let have = if leases.len() == 1 { "has" } else { "have" };
    let cause = if is_terminating {
        ", and cannot create one while namespace kube-node-lease is Terminating"
    } else {
        ""
    };
    format!(
        "{} {have} no Lease{cause}: {}",
        count(leases.len(), "Node"),
        some_of(leases.iter().map(|key| &key.name))
    )
}
