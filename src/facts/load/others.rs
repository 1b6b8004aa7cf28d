//! Loads the Leases that nobody asked about, where they can show a cause that many share.

use std::collections::{BTreeSet, HashSet};

use futures::future::try_join_all;

use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::request::TimeoutPolicy;
use crate::facts::case::Case;
use crate::facts::load::{Loader, Place};
use crate::facts::store::Observed;
use crate::model::need::Need;
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};
use crate::model::time::Time;

/// Signs within this many seconds of each other count as one event.
pub const STALL_WINDOW: i64 = 30;
/// Two processes can fail at once by chance.
pub const FEWEST_IN_A_STALL: usize = 3;

impl Loader<'_> {
    pub(super) async fn other_leases(&self, known: &[Observed]) -> Vec<Observed> {
        let (times, heartbeats) = self.with_cases(known, |cases| {
            let chosen = cases.iter().filter(|case| !case.observed.is_context);
            let times: Vec<Time> = chosen.clone().flat_map(signs).collect();
            let nodes = chosen.filter(|case| case.is_election() && case.is_silent());
            let nodes = nodes.filter_map(|case| case.judged.node());
            let heartbeats: BTreeSet<Key> = nodes
                .map(|node| Key::new(NODE_LEASE_NAMESPACE, node))
                .collect();
            (times, heartbeats)
        });
        let (beside, heartbeats) = tokio::join!(
            self.disturbed_beside(known, &times),
            self.heartbeats(known, heartbeats)
        );
        let mut keys: HashSet<Key> = known.iter().map(|it| it.key().clone()).collect();
        let others = heartbeats.into_iter().chain(beside);
        others
            .filter(|other| keys.insert(other.key().clone()))
            .collect()
    }

    async fn heartbeats(&self, known: &[Observed], mut keys: BTreeSet<Key>) -> Vec<Observed> {
        keys.retain(|key| {
            known.iter().all(|it| it.key() != key)
                && self.asked_leases.borrow_mut().insert(key.clone())
        });
        if keys.is_empty() || self.request.place == Place::Cluster {
            return Vec::new();
        }
        let reads = try_join_all(
            keys.iter()
                .map(|key| self.cluster.lease(key, TimeoutPolicy::OneTry)),
        );
        let leases = self.part(Need::Heartbeats, reads).await.unwrap_or_default();
        leases
            .into_iter()
            .flatten()
            .map(Observed::as_context)
            .collect()
    }

    /// Every other Lease, with the elections looked up of those that were disturbed near one of `times`.
    async fn disturbed_beside(&self, known: &[Observed], times: &[Time]) -> Vec<Observed> {
        // The empty key stands for the list of all Leases.
        if times.is_empty() || !self.asked_leases.borrow_mut().insert(Key::default()) {
            return Vec::new();
        }
        let mut others = self
            .part(Need::OtherLeases, self.all_leases(known))
            .await
            .unwrap_or_default();
        let is_near = |time: Time| {
            times
                .iter()
                .any(|own| time.seconds_since(*own).abs() <= STALL_WINDOW)
        };
        let near: HashSet<Key> = self.with_cases(&others, |cases| {
            let near = cases.iter().filter(|case| signs(case).any(is_near));
            near.map(|case| case.key.clone()).collect()
        });
        // What is known of a holder can only take a Lease out of a stall, so none is looked up if there is no stall.
        if near.len() >= FEWEST_IN_A_STALL {
            self.look_up_elections(others.iter_mut().filter(|it| near.contains(it.key())))
                .await;
        }
        // The rest have no bearing on the Leases in question, and must not end up in a saved file.
        let namespaces: HashSet<&str> =
            known.iter().map(|it| it.key().namespace.as_str()).collect();
        others.retain(|it| {
            near.contains(it.key())
                || it.judged.is_kubelet()
                || namespaces.contains(it.key().namespace.as_str())
        });
        others
    }

    async fn all_leases(&self, known: &[Observed]) -> Result<Vec<Observed>, Failure> {
        let list = async |namespace| {
            let scope = Scope::default().in_namespace(namespace);
            self.cluster
                .list(&scope, Detail::Record, TimeoutPolicy::OneTry)
                .await
        };
        let own_namespace = known.first().map(|first| first.key().namespace.as_str());
        let listed = match list(None).await {
            Err(failure) if failure.is_forbidden() => list(own_namespace).await?,
            listed => listed?,
        };
        Ok(listed
            .leases
            .into_iter()
            .map(Observed::as_context)
            .collect())
    }
}

fn signs(case: &Case) -> impl Iterator<Item = Time> + use<> {
    case.stopped().into_iter().chain(case.lost_leader())
}
