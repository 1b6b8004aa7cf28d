//! Loads what lies around the Leases, and does not depend on who competes for them.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::api::ListParams;

use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::facts::load::locks::Companions;
use crate::facts::load::webhooks::LeaseWebhooks;
use crate::facts::load::{Loader, Place};
use crate::facts::lookup::{FEW, read_everywhere, read_in};
use crate::facts::store::{DryRun, Facts, LeaderForLifeLock, NodeWithoutLease, Observed};
use crate::model::election::inventory::Inventory;
use crate::model::need::Need;
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};

pub struct Surroundings {
    webhooks: LeaseWebhooks,
    dry_runs: HashMap<Key, DryRun>,
    terminating: BTreeSet<String>,
    locks: Vec<LeaderForLifeLock>,
    nodes: Vec<NodeWithoutLease>,
    companions: Vec<Companions>,
}

impl Loader<'_> {
    /// `named` are the Nodes whose Lease the user asked for in vain.
    pub(super) async fn surroundings(
        &self,
        leases: &[Observed],
        named: Vec<NodeWithoutLease>,
    ) -> Surroundings {
        let webhooks = async {
            let webhooks = self.part(Need::Webhooks, LeaseWebhooks::read(self.cluster));
            let webhooks = webhooks.await.unwrap_or_default();
            let dry_runs = self.dry_runs(&webhooks.covering(leases), leases).await;
            (webhooks, dry_runs)
        };
        let lists = [Need::Events, Need::Roles].map(|need| self.list(need));
        let ((webhooks, dry_runs), terminating, locks, nodes, companions, ..) = tokio::join!(
            webhooks,
            self.part(Need::Namespaces, self.terminating_namespaces()),
            self.part(Need::LeaderForLifeLocks, self.leader_for_life_locks()),
            self.nodes_without_lease(leases, named),
            self.companions(leases),
            join_all(lists),
            self.list_workloads(),
        );
        Surroundings {
            webhooks,
            dry_runs,
            terminating: terminating.unwrap_or_default(),
            locks: locks.unwrap_or_default(),
            nodes,
            companions,
        }
    }

    /// Reads one kind of object into the inventory, in all of the place.
    pub(super) async fn list(&self, need: Need) {
        let read = async {
            match &self.namespaces {
                Some(namespaces) => read_in(&self.reader, need, namespaces.clone()).await,
                None => {
                    if let Err(gap) = read_everywhere(&self.reader, need).await {
                        self.note_missing(need, gap);
                    }
                }
            }
        };
        self.look(need, read).await;
    }

    /// A workload with no Pod shows only in this list. The whole cluster's is too large to read in case.
    async fn list_workloads(&self) {
        if self.asks_every_workload() {
            self.list(Need::Workloads).await;
        }
    }

    /// Each namespace, or `None` alone where one request for the whole cluster is better.
    pub(super) fn scopes(&self) -> Vec<Option<&str>> {
        match &self.namespaces {
            Some(some) if some.len() <= FEW => some.iter().map(|it| Some(it.as_str())).collect(),
            _ => vec![None],
        }
    }

    async fn terminating_namespaces(&self) -> Result<BTreeSet<String>, Failure> {
        let read = async |scope: Option<&str>| -> Result<Vec<Namespace>, Failure> {
            let Some(name) = scope else {
                let terminating = ListParams::default().fields("status.phase=Terminating");
                return self.cluster.all(None, &terminating).await;
            };
            let namespaces = collection::<Namespace>(None);
            Ok(Vec::from_iter(self.cluster.get(&namespaces, name).await?))
        };
        let namespaces = try_join_all(self.scopes().into_iter().map(read)).await?;
        Ok(terminating_among(&namespaces.concat()))
    }

    async fn nodes_without_lease(
        &self,
        leases: &[Observed],
        named: Vec<NodeWithoutLease>,
    ) -> Vec<NodeWithoutLease> {
        let has_all_heartbeats = match &self.request.place {
            Place::Cluster => true,
            Place::Namespace(name) => name == NODE_LEASE_NAMESPACE,
            Place::AroundLeases => false,
        };
        let names: BTreeSet<String> = named.into_iter().map(|node| node.name).collect();
        if has_all_heartbeats {
            self.look(Need::Nodes, self.reader.all_nodes()).await;
        } else {
            self.look(Need::Nodes, self.reader.nodes(names.clone()))
                .await;
        }
        let mut nodes = without_lease(&self.reader.inventory(), leases.iter().map(Observed::key));
        nodes.retain(|node| has_all_heartbeats || names.contains(&node.name));
        nodes
    }
}

impl Surroundings {
    pub fn add_to(mut self, facts: &mut Facts) {
        facts.webhooks = self.webhooks.covering(&facts.leases);
        facts.terminating_namespaces = self.terminating;
        facts.leader_for_life_locks = self.locks;
        facts.nodes_without_lease = self.nodes;
        for (observed, companions) in facts.leases.iter_mut().zip(self.companions) {
            observed.legacy_locks = companions.legacy_locks;
            observed.lease_candidates = companions.lease_candidates;
        }
        for observed in &mut facts.leases {
            observed.asked.dry_run = self.dry_runs.remove(observed.key());
        }
    }
}

pub fn terminating_among(namespaces: &[Namespace]) -> BTreeSet<String> {
    let terminating = namespaces
        .iter()
        .filter(|it| it.metadata.deletion_timestamp.is_some());
    terminating.map(ResourceExt::name_any).collect()
}

/// The inventory's Nodes that have none of `leases` as their heartbeat.
pub fn without_lease<'a>(
    inventory: &Inventory,
    leases: impl Iterator<Item = &'a Key>,
) -> Vec<NodeWithoutLease> {
    let heartbeats = leases.filter(|key| key.namespace == NODE_LEASE_NAMESPACE);
    let heartbeats: HashSet<&String> = heartbeats.map(|key| &key.name).collect();
    let nodes = inventory
        .nodes()
        .filter(|node| !heartbeats.contains(&node.name));
    nodes
        .map(|node| NodeWithoutLease {
            name: node.name.clone(),
            age: node.age,
        })
        .collect()
}
