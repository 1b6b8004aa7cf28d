//! `shared-lease`: two workloads compete for one Lease, so only one of them does its work.

use std::collections::BTreeSet;

use crate::checks::finding::{Finding, Severity};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, steps};
use crate::facts::case::Case;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::workload::WorkloadId;
use crate::output::phrases::some_of;

pub static CHECK: Check = Check {
    name: "shared-lease",
    needs: &[Need::Pods, Need::Logs, Need::Neighbours, Need::Roles],
    stands_in_for: &[],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "Two workloads whose logs show that they compete for one Lease. Not two parts of one program, such as Istio's revisions or a canary",
        first_step: "Give one its own Lease name",
    },
};

fn check(scene: &Scene, case: &Case) -> Option<Finding> {
    let inventory = &scene.facts.inventory;
    let mut workloads: BTreeSet<&WorkloadId> = inventory.campaigns.get(case.key)?.iter().collect();
    let holder = case
        .judged
        .pod()
        .filter(|pod| !pod.finished && !pod.terminating);
    let leading = holder.and_then(|pod| pod.workload.as_ref());
    workloads.extend(leading);
    // Jobs take turns with a Lease, and one that is taken at start-up is for any program that starts.
    workloads.retain(|id| id.known_kind().is_some() || id.is_static());
    let first = leading
        .or(workloads.first().copied())
        .filter(|_| !case.is_start_up_lock())?;
    let pod_of = |id: &WorkloadId| inventory.pods_of(id).next();
    let is_rival = |id: &&WorkloadId| {
        *id != first && !pod_of(first).zip(pod_of(id)).is_some_and(are_one_program)
    };
    let rivals: Vec<&WorkloadId> = workloads.iter().copied().filter(is_rival).collect();
    let waiting = *rivals.first()?;
    let effect = match leading {
        Some(_) => format!("{first} leads, so {waiting} does no work"),
        None => "only one of them can lead".to_owned(),
    };
    let message = format!(
        "{first} and {} compete for one Lease, {}. {effect}",
        some_of(&rivals),
        case.key
    );
    let text = format!(
        "give {waiting} a Lease name of its own (its leader election ID). If they are meant to share it, annotate the Lease with kubectl-lease/ignore=shared-lease"
    );
    Some(
        Finding::about(case, Severity::Error, message).step(steps::on_workload(
            &text,
            &["edit"],
            waiting,
        )),
    )
}

/// Istio's revisions share their Leases by design. So do the workloads of one installation of one app.
fn are_one_program((a, b): (&Pod, &Pod)) -> bool {
    let is_istio = |pod: &Pod| pod.labels.contains_key("istio.io/rev") || pod.belongs_to("istiod");
    let agree = |label: &str| a.labels.get(label) == b.labels.get(label);
    let has_app = ["app", "app.kubernetes.io/name"]
        .iter()
        .any(|it| a.labels.contains_key(*it));
    let labels = [
        "app",
        "app.kubernetes.io/name",
        "app.kubernetes.io/instance",
        "app.kubernetes.io/component",
        "release",
    ];
    (is_istio(a) && is_istio(b))
        || (has_app && a.key.namespace == b.key.namespace && labels.into_iter().all(agree))
}
