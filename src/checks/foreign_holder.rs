//! `foreign-holder`: something outside this cluster's Pods renews the Lease, while candidates here wait.

use crate::checks::finding::{Finding, Group, Severity};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, pods};
use crate::facts::case::Case;
use crate::facts::store::NextWrite;
use crate::model::need::Need;
use crate::output::advice;
use crate::output::phrases::count;

pub static CHECK: Check = Check {
    name: "foreign-holder",
    needs: &[Need::Pods, Need::Nodes, Need::Renewals],
    stands_in_for: &[],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "Renewed by something that is no Pod here, while candidates here wait. It cannot see a holder elsewhere that has the name of a Pod here",
        first_step: "Stop the other copy",
    },
};

fn check(_: &Scene, case: &Case) -> Option<Finding> {
    let waiting = case.waiting_for_outsider();
    // Until it renews again, the holder may be a Pod that has just stopped.
    if waiting == 0 || case.observed.asked.next_write != Some(NextWrite::Renewed) {
        return None;
    }
    let workload = case.election.workload.as_ref();
    let message = format!(
        "{} is being renewed by {}, which is no Pod in this cluster, while {}{} {} for it",
        case.key,
        advice::holder_name(case.judged),
        count(waiting, "Pod"),
        workload.map_or(String::new(), |it| format!(" of {}", pods::named(it))),
        if waiting == 1 { "waits" } else { "wait" },
    );
    let step = "if a Pod here should lead, stop the other copy: look for another cluster or a developer's machine \
        that uses this API server, or a Pod that was force-deleted but still runs";
    Some(
        Finding::about(case, Severity::Warning, message)
            .step(step)
            .in_group(Group::of_holder(case)),
    )
}
