//! `second-leader`: a rollout renamed the Lease, so an old Pod and a new Pod both lead.

use std::collections::BTreeMap;

use crate::checks::finding::{Finding, Severity};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual, steps};
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::record::Lease;
use crate::model::verdict::State;
use crate::model::workload::WorkloadId;

pub static CHECK: Check = Check {
    name: "second-leader",
    needs: &[Need::Pods, Need::Logs],
    stands_in_for: &[],
    run: check,
    manual: Manual {
        finds: "An old and a new Pod of one workload that each lead, under different Lease names or namespaces. Not shards",
        first_step: "Finish or undo the rollout",
    },
};

#[derive(Clone, Copy)]
struct Leader<'a> {
    pod: &'a Pod,
    lease: &'a Lease,
}

fn check(scene: &Scene) -> Vec<Finding> {
    let mut leaders: BTreeMap<&WorkloadId, Vec<Leader>> = BTreeMap::new();
    for case in scene
        .cases
        .iter()
        .filter(|it| it.is_election() && it.state() == State::Held)
    {
        if let Some(pod) = case
            .judged
            .pod()
            .filter(|pod| !pod.terminating && !pod.is_crashing())
            && let Some(workload) = &pod.workload
        {
            leaders.entry(workload).or_default().push(Leader {
                pod,
                lease: &case.judged.lease,
            });
        }
    }
    let found = |(workload, leaders): (&WorkloadId, Vec<Leader>)| {
        let new = *leaders.iter().max_by_key(|it| it.pod.created)?;
        let mut older = leaders
            .iter()
            .filter(|it| it.pod.revision() != new.pod.revision());
        older.find_map(|old| both_lead(scene, workload, *old, new))
    };
    leaders.into_iter().filter_map(found).collect()
}

fn both_lead(scene: &Scene, workload: &WorkloadId, old: Leader, new: Leader) -> Option<Finding> {
    if are_shards(old, new) {
        return None;
    }
    let old_wants = scene.facts.logs.leases_wanted(&old.pod.key);
    let new_wants = scene.facts.logs.leases_wanted(&new.pod.key);
    // Where every Pod competes for every Lease, each still has one leader.
    if old_wants.contains(&new.lease.key) || new_wants.contains(&old.lease.key) {
        return None;
    }
    let is_logged = new_wants.contains(&new.lease.key);
    let came_with_rollout =
        new.lease.created >= new.pod.created && old.lease.created < new.pod.created;
    if !is_logged && !came_with_rollout {
        return None;
    }
    let (severity, has) = if is_logged {
        (Severity::Error, "has")
    } else {
        (Severity::Warning, "may have")
    };
    let message = format!(
        "{workload} {has} two leaders: its old Pod {} holds {}, and its new Pod {} holds {}",
        old.pod.key.name, old.lease.key, new.pod.key.name, new.lease.key
    );
    let finding = Finding::new(severity, message)
        .with_leases(vec![old.lease.key.clone(), new.lease.key.clone()]);
    Some(
        finding
            .step(steps::on_workload(
                "finish the rollout, so that no old Pod is left. To see what it waits for",
                &["describe"],
                workload,
            ))
            .step(steps::on_workload(
                "or undo it",
                &["rollout", "undo"],
                workload,
            )),
    )
}

/// A shard's Lease is named after its Pod or its Node, or has the number of its Pod or of its bucket.
fn are_shards(a: Leader, b: Leader) -> bool {
    let is_own = |Leader { pod, lease }: Leader| {
        let name = &lease.key.name;
        let ordinal = pod
            .key
            .name
            .rsplit('-')
            .next()
            .filter(|it| it.parse::<u32>().is_ok());
        let numbers = || name.split(|c: char| !c.is_ascii_digit());
        name.contains(&pod.key.name)
            || pod
                .node
                .as_ref()
                .is_some_and(|node| name.ends_with(&format!("-{node}")))
            || ordinal.is_some_and(|ordinal| numbers().any(|it| it == ordinal))
    };
    let without_numbers = |it: Leader| it.lease.key.name.replace(|c: char| c.is_ascii_digit(), "");
    let is_numbered = |it: Leader| {
        ["shard", "-of-", "bucket", "partition"]
            .iter()
            .any(|word| it.lease.key.name.contains(word))
    };
    (is_own(a) && is_own(b))
        || (is_numbered(a)
            && without_numbers(a) == without_numbers(b)
            && a.lease.key.name != b.lease.key.name)
}
