//! Asks the candidates: chooses the Pods whose logs to read, and follows up the Leases that those name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use futures::future::join_all;

use crate::cluster::request::TimeoutPolicy;
use crate::facts::case::Case;
use crate::facts::in_cluster::missing_namespace;
use crate::facts::load::{Loader, Place, workloads};
use crate::facts::pod_logs::{self, Extent, LogLimits, PodLogs};
use crate::facts::store::{Facts, Observed};
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::holder::HolderStatus;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

pub const MOST_PODS: usize = 100;
/// Replicas fail alike, so a few of their logs say as much as all of them.
const PODS_OF_ONE_ELECTION: usize = 4;
/// A Pod with this many restarts may be losing its Lease again and again.
const MANY_RESTARTS: i64 = 3;
const LIMITS: LogLimits = LogLimits {
    time: Duration::from_secs(3),
    bytes_of_one: 4 << 20,
    bytes_of_all: 64 << 20,
};
/// Their logs name the Leases of everyone else.
const SERVERS: [&str; 2] = ["kube-apiserver", "etcd"];

impl Loader<'_> {
    pub(super) async fn read_logs(&self, facts: &Facts) -> PodLogs {
        if !self.needs(Need::Logs) {
            return PodLogs::default();
        }
        let everyone_in = self
            .namespaces
            .as_ref()
            .filter(|_| self.asks_every_workload());
        let mut chosen: Vec<(Pod, Extent)> = Vec::new();
        let mut left_out = 0;
        for (pod, extent) in choose(facts, &self.reader.inventory(), everyone_in) {
            let mut asked = self.asked_pods.borrow_mut();
            let has_room = asked.len() < MOST_PODS;
            match asked.insert(pod.key.clone()) {
                true if has_room => chosen.push((pod.clone(), extent)),
                true => left_out += 1,
                false => {}
            }
        }
        if left_out > 0 {
            let limit = format!(
                "the logs of {MOST_PODS} Pods were read, which is the limit, and {left_out} more were not"
            );
            self.note_missing(Need::Logs, Gap::Partial(limit));
        }
        if chosen.is_empty() {
            return PodLogs::default();
        }
        let pods: Vec<(&Pod, Extent)> = chosen.iter().map(|(pod, extent)| (pod, *extent)).collect();
        let read = async { Ok(pod_logs::read(self.source, &pods, LIMITS, &|_| ()).await) };
        self.part(Need::Logs, read).await.unwrap_or_default()
    }

    /// Ties Leases to the workloads whose logs name them. Reads those that were not listed, and gives the ones that exist.
    pub(super) async fn leases_named_in_logs(&self, facts: &mut Facts) -> HashSet<Key> {
        let mut wanted = note_campaigns(&facts.logs, &mut self.reader.inventory_mut());
        wanted.retain(|_, ids| {
            ids.iter()
                .any(|id| is_in_question(facts, id, &self.request.place))
        });
        wanted.retain(|key, _| facts.in_question().all(|it| it.key() != key));
        let read = async |key: &Key| {
            let lease = self.cluster.lease(key, TimeoutPolicy::OneTry);
            self.part(Need::Logs, lease).await
        };
        let reads = join_all(wanted.keys().map(read)).await;
        let mut found = HashSet::new();
        for ((key, ids), read) in wanted.into_iter().zip(reads) {
            match read {
                Some(Some(judged)) => {
                    let is_asked_for = is_asked_for(facts, &ids, &self.request.place);
                    facts.leases.retain(|it| *it.key() != key);
                    facts.leases.push(Observed {
                        is_context: !is_asked_for,
                        ..judged.into()
                    });
                    found.insert(key);
                }
                Some(None) => {
                    let is_elsewhere = ids.iter().all(|id| id.namespace != key.namespace);
                    if is_elsewhere
                        && missing_namespace(self.cluster, &key.namespace)
                            .await
                            .is_some()
                    {
                        facts.missing_namespaces.insert(key.namespace.clone());
                    }
                    for id in &ids {
                        workloads::entry(facts, id).expected = Some(key.clone());
                    }
                }
                None => {}
            }
        }
        found
    }
}

fn is_in_question(facts: &Facts, id: &WorkloadId, place: &Place) -> bool {
    let mut elected = facts
        .in_question()
        .filter_map(|it| it.judged.workload.as_ref());
    is_asked_for(facts, &[id.clone()].into(), place) || elected.any(|it| it.id == *id)
}

/// Whether the user asked for the Leases of one of these workloads.
pub fn is_asked_for(facts: &Facts, ids: &BTreeSet<WorkloadId>, place: &Place) -> bool {
    let mut without_lease = facts.workloads_without_lease.iter();
    *place != Place::AroundLeases
        || without_lease.any(|it| it.is_named && ids.contains(&it.workload))
}

/// Gives each Lease that a log names, even if only in a failure, with the workloads whose logs do.
pub fn note_campaigns(
    logs: &PodLogs,
    inventory: &mut Inventory,
) -> BTreeMap<Key, BTreeSet<WorkloadId>> {
    let mut named: BTreeMap<Key, BTreeSet<WorkloadId>> = BTreeMap::new();
    for key in &logs.read {
        let pod = inventory
            .pod(key)
            .filter(|pod| !pod.finished && !pod.terminating);
        let Some(id) = pod.and_then(|pod| pod.workload.clone()) else {
            continue;
        };
        let mut leases = logs.leases_wanted(key);
        for lease in &leases {
            inventory
                .campaigns
                .entry(lease.clone())
                .or_default()
                .insert(id.clone());
        }
        if leases.is_empty() {
            leases = logs.leases_failing(key);
        }
        for lease in leases {
            named.entry(lease).or_default().insert(id.clone());
        }
    }
    named
}

/// The Pods whose logs are worth reading, the most telling first. Every workload in `everyone_in` is asked.
pub fn choose<'a>(
    facts: &'a Facts,
    inventory: &'a Inventory,
    everyone_in: Option<&BTreeSet<String>>,
) -> Vec<(&'a Pod, Extent)> {
    let mut cases = Case::all(&facts.leases, inventory);
    cases.retain(|case| case.is_election() && !case.observed.is_context);
    cases.sort_by_key(|case| (!case.lacks_leader(), case.is_long_dead()));
    let mut chosen = Vec::new();
    for case in cases.iter().filter(|case| is_in_trouble(case)) {
        chosen.extend(of_election(case).map(|pod| (pod, Extent::Trouble)));
    }
    let mut ids: Vec<&WorkloadId> = facts
        .workloads_without_lease
        .iter()
        .map(|it| &it.workload)
        .collect();
    for case in cases
        .iter()
        .filter(|case| everyone_in.is_some() || has_revisions(case))
    {
        chosen.extend(of_election(case).map(|pod| (pod, Extent::Glance)));
    }
    for namespace in everyone_in.into_iter().flatten() {
        ids.extend(inventory.workloads_in(Some(namespace)));
    }
    for id in ids {
        let pods = inventory
            .pods_of(id)
            .filter(|pod| !pod.finished && !pod.terminating);
        chosen.extend(
            one_of_each_revision(pods)
                .into_iter()
                .map(|pod| (pod, Extent::Glance)),
        );
    }
    let mut seen = HashSet::new();
    chosen.retain(|(pod, _)| {
        // A lost Node serves no log, and the request for one would hang.
        let is_served = pod
            .node
            .as_ref()
            .is_some_and(|node| inventory.node_is_ready(node) != Some(false));
        let is_server = pod.is_static() && SERVERS.iter().any(|app| pod.belongs_to(app));
        is_served && !is_server && seen.insert(&pod.key)
    });
    chosen
}

fn is_in_trouble(case: &Case) -> bool {
    let watched = &case.observed.watched;
    let is_unwell = |pod: &Pod| pod.trouble.is_some() || pod.restarts >= MANY_RESTARTS;
    case.lacks_leader()
        || case.changed_leader().is_some()
        || watched.handovers > 0
        || !watched.delays.is_empty()
        || case.election.live().iter().any(|it| is_unwell(it.pod))
}

/// During a rollout the old and the new Pods may want different Leases.
fn has_revisions(case: &Case) -> bool {
    one_of_each_revision(case.election.live().iter().map(|it| it.pod)).len() > 1
}

/// The holder, a Pod of each revision, and those that are worst off.
fn of_election<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let mut candidates = case.election.candidates.clone();
    candidates.retain(|it| it.status != HolderStatus::NodeNotReady);
    candidates
        .sort_by_key(|it| Reverse((it.has_identity, it.pod.trouble.is_some(), it.pod.restarts)));
    let mut pods: Vec<&Pod> = candidates.iter().map(|it| it.pod).collect();
    let firsts = one_of_each_revision(pods.iter().copied());
    pods.sort_by_key(|pod| firsts.iter().all(|first| first.key != pod.key));
    pods.into_iter().take(PODS_OF_ONE_ELECTION)
}

fn one_of_each_revision<'a>(pods: impl Iterator<Item = &'a Pod>) -> Vec<&'a Pod> {
    let mut revisions = HashSet::new();
    pods.filter(|pod| revisions.insert(pod.revision()))
        .collect()
}
