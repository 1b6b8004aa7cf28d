//! Finds the workloads that hold no Lease and may want one, and why a workload has no Pods.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;

use crate::cluster::reads::field_is;
use crate::facts::load::Loader;
use crate::facts::lookup::{FEW, for_each, read_in, read_pods};
use crate::facts::store::{Facts, WorkloadWithoutLease};
use crate::model::election::inventory::Inventory;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::workload::{WorkloadId, WorkloadKind};

impl Loader<'_> {
    /// In a whole cluster that would be thousands, so there only those with a Role for Leases are asked.
    pub(super) fn asks_every_workload(&self) -> bool {
        let is_small = self.namespaces.as_ref().is_some_and(|it| it.len() <= FEW);
        is_small && self.needs(Need::Neighbours)
    }

    pub(super) async fn list_neighbours(&self) {
        match &self.namespaces {
            Some(namespaces) if self.asks_every_workload() => {
                let pods = self.reader.brief_namespaces(namespaces.clone());
                self.look(Need::Neighbours, pods).await;
            }
            _ if self.needs(Need::Neighbours) => self.list(Need::Roles).await,
            _ => {}
        }
    }

    /// Adds those that have a Role for Leases.
    pub(super) async fn find_workloads_without_lease(&self, facts: &mut Facts) {
        if !self.needs(Need::Neighbours) {
            return;
        }
        let elected = elected(facts);
        // A Pod that was read as a row has no ServiceAccount. One that is named like a workload is nearly always its own.
        let names: HashSet<Key> = elected
            .iter()
            .map(|id| Key::new(&id.namespace, &id.name))
            .collect();
        let mut accounts: Vec<Key> = self
            .reader
            .inventory()
            .grants
            .accounts()
            .into_iter()
            .cloned()
            .collect();
        accounts.retain(|account| self.is_in_place(&account.namespace) && !names.contains(account));
        if !self.asks_every_workload() {
            let namespaces = accounts.iter().map(|it| it.namespace.clone()).collect();
            self.look(
                Need::Workloads,
                read_in(&self.reader, Need::Workloads, namespaces),
            )
            .await;
        }
        let mut ids: BTreeSet<WorkloadId> = {
            let inventory = self.reader.inventory();
            accounts
                .iter()
                .flat_map(|it| inventory.workloads_running_as(it))
                .cloned()
                .collect()
        };
        if self.asks_every_workload() {
            ids = with_roles(&self.reader.inventory());
            ids.retain(|id| self.is_in_place(&id.namespace));
        }
        ids.retain(|id| !elected.contains(id));
        self.look(Need::Neighbours, read_pods(&self.reader, &ids))
            .await;
        for id in ids {
            entry(facts, &id);
        }
    }

    pub(super) fn is_in_place(&self, namespace: &str) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|it| it.contains(namespace))
    }

    /// A Deployment has the reason in its conditions. The other kinds have it only in an Event.
    pub(super) async fn why_no_pods(&self, facts: &Facts) {
        let mut ids: BTreeSet<WorkloadId> = elected(facts);
        ids.extend(
            facts
                .workloads_without_lease
                .iter()
                .map(|it| it.workload.clone()),
        );
        ids.retain(|id| {
            let inventory = self.reader.inventory();
            let wants_pods = inventory
                .workload_object(id)
                .is_some_and(|it| it.wanted > 0 && it.failure.is_none());
            let has_none =
                inventory.has_all_pods_of(id) && inventory.pods_of(id).all(|pod| pod.finished);
            wants_pods && has_none && id.known_kind() != Some(WorkloadKind::Deployment)
        });
        for_each(ids, async |id| {
            let fields = format!(
                "reason=FailedCreate,{}",
                field_is("involvedObject.name", &id.name)
            );
            let params = ListParams::default().fields(&fields);
            let events = self.cluster.all::<Event>(Some(&id.namespace), &params);
            let events = self.part(Need::Events, events).await.unwrap_or_default();
            let latest = events
                .into_iter()
                .max_by_key(|event| event.last_timestamp.clone());
            let mut inventory = self.reader.inventory_mut();
            if let Some(mut object) = inventory.workload_object(&id).cloned() {
                object.failure = latest.and_then(|event| event.message);
                inventory.add_workload(&id, object);
            }
        })
        .await;
    }
}

/// The workloads of the Leases in question.
fn elected(facts: &Facts) -> BTreeSet<WorkloadId> {
    let workloads = facts
        .in_question()
        .filter_map(|it| it.judged.workload.as_ref());
    workloads.map(|workload| workload.id.clone()).collect()
}

/// The known workloads that have a Role for Leases.
pub fn with_roles(inventory: &Inventory) -> BTreeSet<WorkloadId> {
    let accounts = inventory.grants.accounts().into_iter();
    accounts
        .flat_map(|account| inventory.workloads_running_as(account))
        .cloned()
        .collect()
}

pub fn entry<'a>(facts: &'a mut Facts, id: &WorkloadId) -> &'a mut WorkloadWithoutLease {
    let all = &mut facts.workloads_without_lease;
    let position = all
        .iter()
        .position(|it| it.workload == *id)
        .unwrap_or_else(|| {
            all.push(WorkloadWithoutLease {
                workload: id.clone(),
                expected: None,
                is_named: false,
                missing_rights: None,
            });
            all.len() - 1
        });
    &mut all[position]
}

/// Leaves out the workloads whose logs have shown a Lease of theirs, unless they want another that does not exist.
pub fn settle(facts: &mut Facts, inventory: &Inventory) {
    let existing: HashSet<&Key> = facts.leases.iter().map(|it| it.key()).collect();
    let with_lease = inventory
        .campaigns
        .iter()
        .filter(|(key, _)| existing.contains(key));
    let with_lease: HashSet<&WorkloadId> = with_lease.flat_map(|(_, ids)| ids).collect();
    facts.workloads_without_lease.retain_mut(|without| {
        let has_lease = with_lease.contains(&without.workload);
        without.is_named &= !has_lease;
        !has_lease
            || without
                .expected
                .as_ref()
                .is_some_and(|key| !existing.contains(key))
    });
}
