//! Loads the other objects that can be a lock: leader-for-life ConfigMaps, legacy locks and LeaseCandidates.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::facts::load::Loader;
use crate::facts::related;
use crate::facts::store::{LeaderForLifeLock, Observed, OwnerState};
use crate::model::election::inventory::Inventory;
use crate::model::election::workload::names_its_pods;
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::legacy_lock::{LegacyLock, may_have_legacy_locks};
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::systems::system::Type;

const LEASES_AT_ONCE: usize = 16;

/// The other objects that take part in one Lease's election.
#[derive(Default)]
pub struct Companions {
    pub legacy_locks: Vec<LegacyLock>,
    pub lease_candidates: Vec<LeaseCandidate>,
}

/// A ConfigMap whose one owner is a Pod.
struct PodOwned {
    key: Key,
    owner: Key,
    owner_uid: String,
}

impl Loader<'_> {
    pub(super) async fn companions(&self, leases: &[Observed]) -> Vec<Companions> {
        let mut all = Vec::new();
        // Each read has a time limit, which must not run out while the read waits for its turn.
        for some in leases.chunks(LEASES_AT_ONCE) {
            all.extend(join_all(some.iter().map(|it| self.companions_of(&it.judged))).await);
        }
        all
    }

    async fn companions_of(&self, judged: &Judged) -> Companions {
        let lease = &judged.lease;
        let mut companions = Companions::default();
        let legacy_locks = async {
            if may_have_legacy_locks(judged)
                && let Some((locks, forbidden)) = self
                    .part(
                        Need::LegacyLocks,
                        related::read_legacy_locks(self.cluster, lease),
                    )
                    .await
            {
                companions.legacy_locks = locks;
                if !forbidden.is_empty() {
                    self.note_missing(Need::LegacyLocks, Gap::Forbidden);
                }
            }
        };
        let lease_candidates = async {
            let is_free_election =
                judged.verdict.kind != Type::Heartbeat && lease.holder().is_none();
            if lease.spec.strategy.is_some() || is_free_election {
                let read = self.part(
                    Need::LeaseCandidates,
                    self.cluster.lease_candidates(&lease.key),
                );
                companions.lease_candidates = read.await.unwrap_or_default();
            }
        };
        tokio::join!(legacy_locks, lease_candidates);
        companions
    }

    /// Empty ConfigMaps whose one owner is a Pod that cannot lead.
    pub(super) async fn leader_for_life_locks(&self) -> Result<Vec<LeaderForLifeLock>, Failure> {
        let lists = self
            .scopes()
            .into_iter()
            .map(|scope| pod_owned(self.cluster, scope));
        let owned: Vec<PodOwned> = try_join_all(lists).await?.into_iter().flatten().collect();
        self.reader
            .whole_pods(owned.iter().map(|it| it.owner.clone()).collect())
            .await;
        let node_of = |it: &PodOwned| self.reader.inventory().pod(&it.owner)?.node.clone();
        let nodes: BTreeSet<String> = owned.iter().filter_map(node_of).collect();
        self.reader.nodes(nodes).await;
        let stuck = |it: PodOwned| stuck(it, &self.reader.inventory());
        let suspects: Vec<LeaderForLifeLock> = owned.into_iter().filter_map(stuck).collect();
        let are_empty = try_join_all(
            suspects
                .iter()
                .map(|lock| is_empty(self.cluster, &lock.key)),
        )
        .await?;
        let locks = suspects
            .into_iter()
            .zip(are_empty)
            .filter(|(_, is_empty)| *is_empty);
        Ok(locks.map(|(lock, _)| lock).collect())
    }
}

fn stuck(owned: PodOwned, inventory: &Inventory) -> Option<LeaderForLifeLock> {
    let PodOwned {
        key,
        owner,
        owner_uid,
    } = owned;
    let pod = inventory.pod(&owner).filter(|pod| pod.uid == owner_uid);
    let was_searched =
        inventory.gap.is_none() && !inventory.forbidden_namespaces.contains(&owner.namespace);
    let state = match pod {
        None if was_searched => OwnerState::Gone,
        Some(pod) if pod.finished => OwnerState::Ended(pod.trouble.as_ref()?.as_str().to_owned()),
        Some(pod) if inventory.node_is_ready(pod.node.as_ref()?) == Some(false) => {
            OwnerState::Stranded
        }
        _ => return None,
    };
    let mut namesakes = inventory.workloads_naming(&owner.name);
    let by_name =
        namesakes.find(|id| id.namespace == owner.namespace && names_its_pods(id, &owner.name));
    Some(LeaderForLifeLock {
        workload: pod
            .and_then(|pod| pod.workload.as_ref())
            .or(by_name)
            .cloned(),
        key,
        owner: owner.clone(),
        state,
    })
}

async fn pod_owned(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<PodOwned>, Failure> {
    let mut owned = Vec::new();
    let keep = |PartialObjectMeta { metadata, .. }: PartialObjectMeta<ConfigMap>| {
        if let Some([owner]) = metadata.owner_references.as_deref()
            && owner.kind == "Pod"
        {
            let namespace = metadata.namespace.unwrap_or_default();
            owned.push(PodOwned {
                key: Key::new(&namespace, &metadata.name.unwrap_or_default()),
                owner: Key::new(&namespace, &owner.name),
                owner_uid: owner.uid.clone(),
            });
        }
    };
    cluster
        .each(
            &collection::<ConfigMap>(namespace),
            &ListParams::default(),
            View::Metadata,
            keep,
        )
        .await?;
    Ok(owned)
}

async fn is_empty(cluster: &Cluster, key: &Key) -> Result<bool, Failure> {
    let object: Option<ConfigMap> = cluster
        .get(&collection::<ConfigMap>(Some(&key.namespace)), &key.name)
        .await?;
    Ok(object.is_some_and(|object| object.data.is_none() && object.binary_data.is_none()))
}
