//! What a failover asks of a cluster, beyond what a release does.

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::pod::Pod;
use crate::recovery::run::api::Api;

pub trait FailoverApi: Api {
    async fn evict_pod(&self, pod: &Pod) -> Result<(), Failure>;
    /// Makes a LeaseCandidate the youngest.
    async fn move_back(&self, namespace: &str, candidate: &LeaseCandidate) -> Result<(), Failure>;
}

impl FailoverApi for Cluster {
    async fn evict_pod(&self, pod: &Pod) -> Result<(), Failure> {
        self.evict(pod, false).await
    }

    async fn move_back(&self, namespace: &str, candidate: &LeaseCandidate) -> Result<(), Failure> {
        self.recreate_lease_candidate(namespace, candidate).await
    }
}
