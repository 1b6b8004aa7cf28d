//! `shared-identity`: several Pods have the holder's identity, so all of them lead.

use crate::checks::finding::{Finding, Group, Severity};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, dead_holder, not_campaigning, steps, zombie_holder};
use crate::facts::case::Case;
use crate::model::clue::Clue;
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::need::Need;
use crate::model::verdict::State;
use crate::output::phrases::some_of;

pub static CHECK: Check = Check {
    name: "shared-identity",
    needs: &[Need::Pods],
    stands_in_for: &[
        &zombie_holder::CHECK,
        &not_campaigning::CHECK,
        &dead_holder::CHECK,
    ],
    run: |scene| scene.each_election(check),
    manual: Manual {
        finds: "Several running Pods whose host name is the whole identity, so that all of them lead",
        first_step: "Give each its own",
    },
};

fn check(_: &Scene, case: &Case) -> Option<Finding> {
    let holder = case.judged.lease.real_holder()?;
    // A suffix such as `_<uuid>` tells processes apart even when their host name is the same.
    let is_bare_host_name = Clue::of(case.judged).is_some_and(|clue| clue.name == holder);
    let mut leaders = case.election.live();
    leaders.retain(|it| it.has_identity && it.status == HolderStatus::Running);
    if case.state() != State::Held || !is_bare_host_name || leaders.len() < 2 {
        return None;
    }
    let message = format!(
        "{} running Pods have the identity {}, so all of them lead {}: {}",
        leaders.len(),
        identity::abridged(holder),
        case.key,
        some_of(leaders.iter().map(|it| &it.pod.key.name))
    );
    let text = "give each Pod its own identity: remove spec.hostname, use the Pod's name, or keep host-network Pods on different Nodes";
    let step = match case.workload() {
        Some(workload) => steps::on_workload(text, &["edit"], workload),
        None => text.into(),
    };
    Some(
        Finding::about(case, Severity::Error, message)
            .step(step)
            .in_group(Group::of_holder(case)),
    )
}
