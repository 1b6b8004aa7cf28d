//! Finds the workload that competes for a Lease.

use std::collections::BTreeSet;

use crate::model::annotations;
use crate::model::clue::{Clue, is_shared_namespace};
use crate::model::election::holder::{only, pods_with_identity};
use crate::model::election::inventory::Inventory;
use crate::model::event::leader_named;
use crate::model::identity::{self, LONGEST_HOST_NAME};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::release_record::ReleaseRecord;
use crate::model::systems::system::Type;
use crate::model::workload::{FoundBy, Workload, WorkloadId, WorkloadKind};

/// The ways are tried in the order of how far each can be trusted.
pub fn find(judged: &Judged, inventory: &Inventory) -> Option<Workload> {
    if let Some(id) = annotations::workload(&judged.lease)
        && !inventory.missing_workloads.contains(&id)
    {
        return Some(described(&id, FoundBy::Annotation, false, inventory));
    }
    let clue = Clue::of(judged);
    let pods = clue.map_or(Vec::new(), |clue| {
        pods_with_identity(judged, &clue, inventory)
    });
    // A Pod that has finished competes no more, and its successor may belong to another Job.
    if pods.iter().all(|pod| pod.finished)
        && let Some(found) = by_logs(&judged.lease.key, inventory)
    {
        return Some(found);
    }
    if let Some(first) = pods.first() {
        let id = first.workload.as_ref()?;
        let all_agree = pods.iter().all(|pod| pod.workload == first.workload);
        return all_agree.then(|| described(id, FoundBy::HolderPod, false, inventory));
    }
    if let Some(clue) = clue
        && let Some(found) = by_pod_name(judged, &clue, FoundBy::GonePod, inventory)
    {
        return Some(found);
    }
    let past = by_past_leaders(judged, inventory);
    if judged.verdict.kind != Type::Election {
        return past;
    }
    past.or_else(|| by_role(&judged.lease.key, inventory))
        .or_else(|| by_lease_name(judged, inventory))
}

/// Adds what the workload's object says, if that was read.
pub fn described(
    id: &WorkloadId,
    found_by: FoundBy,
    is_guess: bool,
    inventory: &Inventory,
) -> Workload {
    let object = inventory.workload_object(id);
    Workload {
        id: id.clone(),
        found_by,
        is_guess,
        wanted: object.map(|object| object.wanted),
        service_account: object.map(|object| object.service_account.clone()),
    }
}

fn by_logs(lease: &Key, inventory: &Inventory) -> Option<Workload> {
    let id = only(inventory.campaigns.get(lease)?.iter())?;
    Some(described(id, FoundBy::Log, false, inventory))
}

fn by_past_leaders(judged: &Judged, inventory: &Inventory) -> Option<Workload> {
    let by_identity = |identity: &str, found_by: FoundBy| {
        let clue = Clue::in_identity(judged, identity)?;
        match pods_with_identity(judged, &clue, inventory)[..] {
            [pod] => Some(described(
                pod.workload.as_ref()?,
                found_by,
                false,
                inventory,
            )),
            _ => by_pod_name(judged, &clue, found_by, inventory),
        }
    };
    if let Some(record) = ReleaseRecord::of(&judged.lease)
        && let Some(identity) = record.previous_holder()
        && let Some(found) = by_identity(identity, FoundBy::ReleaseRecord)
    {
        return Some(found);
    }
    let newest_first = inventory.events(&judged.lease.key).iter().rev();
    let mut leaders = newest_first.filter_map(|event| leader_named(&event.message));
    leaders.find_map(|identity| by_identity(identity, FoundBy::Events))
}

/// For an identity whose Pod does not exist.
fn by_pod_name(
    judged: &Judged,
    clue: &Clue,
    found_by: FoundBy,
    inventory: &Inventory,
) -> Option<Workload> {
    if !clue.is_pod_name() {
        return None;
    }
    let mut fitting: BTreeSet<&WorkloadId> = inventory.workloads_naming(clue.name).collect();
    // The API server cuts a long prefix before it adds five characters.
    if clue.name.len() == LONGEST_HOST_NAME {
        fitting.extend(inventory.workloads_starting(&clue.name[..LONGEST_HOST_NAME - 5]));
    }
    fitting.retain(|id| names_its_pods(id, clue.name));
    let naming = |namespace: Option<&str>| {
        let is_there = |id: &&WorkloadId| namespace.is_none_or(|it| it == id.namespace);
        only(fitting.iter().copied().filter(is_there))
    };
    if let Some(id) = naming(Some(clue.namespace)) {
        return Some(described(id, found_by, false, inventory));
    }
    // Every tenant may have a workload of this name, so one in another namespace needs a Role to confirm it.
    let granted = granted_workloads(&judged.lease.key, inventory).into_iter();
    if let Some((id, _)) = only(granted.filter(|(id, _)| names_its_pods(id, clue.name))) {
        return Some(described(id, found_by, false, inventory));
    }
    if !may_belong_elsewhere(clue) {
        return None;
    }
    Some(described(naming(None)?, found_by, true, inventory))
}

/// Whether the name of a Pod that is gone is worth comparing with the workloads of other namespaces.
pub fn may_belong_elsewhere(clue: &Clue) -> bool {
    clue.must_be_pod() && clue.may_be_elsewhere() && is_shared_namespace(clue.namespace)
}

/// Whether the workload gives its Pods names such as `pod`.
pub fn names_its_pods(id: &WorkloadId, pod: &str) -> bool {
    // The API server cuts a long prefix before it adds five characters.
    let is_cut = pod.len() == LONGEST_HOST_NAME && identity::is_generated(pod);
    let is_generated_kind = id.known_kind() != Some(WorkloadKind::StatefulSet) && !id.is_static();
    if is_cut && is_generated_kind && format!("{}-", id.name).starts_with(&pod[..pod.len() - 5]) {
        return true;
    }
    let after_name = pod.strip_prefix(&id.name);
    let Some(rest) = after_name.and_then(|rest| rest.strip_prefix('-')) else {
        return false;
    };
    match id.known_kind() {
        Some(WorkloadKind::StatefulSet) => rest.parse::<u32>().is_ok(),
        Some(WorkloadKind::Deployment) if is_cut => identity::is_random(&rest.replacen('-', "", 1)),
        Some(WorkloadKind::Deployment) => {
            identity::is_from_deployment(pod) && identity::stem(pod) == Some(&id.name)
        }
        _ => is_generated_kind && rest.len() == 5 && identity::is_random(rest),
    }
}

fn by_role(lease: &Key, inventory: &Inventory) -> Option<Workload> {
    let (id, role) = only(granted_workloads(lease, inventory).into_iter())?;
    Some(described(
        id,
        FoundBy::Role(role.to_owned()),
        true,
        inventory,
    ))
}

/// The workloads whose ServiceAccount has a Role that names the Lease, each with one such Role.
fn granted_workloads<'a>(lease: &Key, inventory: &'a Inventory) -> Vec<(&'a WorkloadId, &'a str)> {
    let mut granted = Vec::new();
    for grant in inventory.grants.on(lease) {
        let workloads = inventory.workloads_running_as(grant.account);
        granted.extend(workloads.map(|id| (id, grant.role)));
    }
    granted.sort();
    granted.dedup_by_key(|(id, _)| *id);
    granted
}

/// The ServiceAccount of a workload's template or, if that was not read, of its Pods.
pub fn account_of(id: &WorkloadId, inventory: &Inventory) -> Option<Key> {
    let name = match inventory.workload_object(id) {
        Some(object) => &object.service_account,
        None => inventory
            .pods_of(id)
            .find_map(|pod| pod.service_account.as_ref())?,
    };
    Some(Key::new(&id.namespace, name))
}

fn by_lease_name(judged: &Judged, inventory: &Inventory) -> Option<Workload> {
    let key = &judged.lease.key;
    let apps = judged.verdict.system.map_or(&[][..], |system| system.apps);
    let names = apps.iter().copied().chain([key.name.as_str()]);
    let mut named: BTreeSet<&WorkloadId> = names
        .flat_map(|name| inventory.workloads_naming(name))
        .collect();
    named.retain(|id| id.namespace == key.namespace && is_named_after(judged, id));
    // `web-admin-lock` belongs to `web-admin`, and not to `web`.
    let longest = named.iter().map(|id| id.name.len()).max()?;
    let id = only(named.into_iter().filter(|id| id.name.len() == longest))?;
    Some(described(id, FoundBy::LeaseName, true, inventory))
}

/// Whether the Lease's name begins with the workload's, or is that of a known system that runs as the workload.
pub fn is_named_after(judged: &Judged, id: &WorkloadId) -> bool {
    let apps = judged.verdict.system.map_or(&[][..], |system| system.apps);
    let rest = judged.lease.key.name.strip_prefix(&id.name);
    apps.contains(&id.name.as_str())
        || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.']))
}
