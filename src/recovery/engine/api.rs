//! All that the engine asks of a cluster. The simulation answers in place of a real one.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::LocalBoxStream;
use k8s_openapi::api::core::v1::{Node, Pod as PodObject};
use kube::api::{ListParams, LogParams};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::follow::Followed;
use crate::cluster::leases::Scope;
use crate::cluster::reads::{View, collection, field_is};
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::cluster::writes::WriteOptions;
use crate::facts::lookup::look_up;
use crate::facts::query::HolderLookup;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::time::Time;
use crate::model::write::Write;
use crate::recovery::objections::lookups::is_ready;

/// The objects as they are, and then each change. It ends after its first failure.
pub type Changes<'a, T> = LocalBoxStream<'a, Result<Followed<T>, Failure>>;

pub trait Api {
    /// The server's time.
    fn now(&self) -> Time;
    /// Whether `now` has been checked against a time that the server wrote.
    async fn check_time(&self) -> bool;
    fn request_timeout(&self) -> Option<Duration>;
    async fn user(&self) -> String;

    async fn read_lease(&self, key: &Key, policy: TimeoutPolicy)
    -> Result<Option<Judged>, Failure>;
    /// Gives the Lease as written, or `None` once it is deleted.
    async fn write_lease(
        &self,
        key: &Key,
        write: Write,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure>;
    fn watch_leases(&self, namespace: Option<&str>) -> Changes<'_, Lease>;
    async fn record_event(&self, lease: &Lease, message: &str) -> Result<(), Failure>;

    async fn read_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
    ) -> Result<Option<LegacyLock>, Failure>;
    /// Gives each legacy lock in the namespace, by its name.
    async fn list_legacy_locks(
        &self,
        namespace: &str,
        kind: LegacyLockKind,
    ) -> Result<HashMap<String, LegacyLock>, Failure>;
    async fn write_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
        write: Write,
        options: WriteOptions,
    ) -> Result<LegacyLock, Failure>;

    async fn read_pod(&self, key: &Key) -> Result<Option<Pod>, Failure>;
    async fn running_pods(&self, namespace: &str) -> Result<Vec<Pod>, Failure>;
    fn watch_pod(&self, key: &Key) -> Changes<'_, Pod>;
    async fn node_is_ready(&self, name: &str) -> Result<bool, Failure>;
    /// The end of a container's log, or with `previous` that of its run before.
    async fn log_end(&self, pod: &Key, container: &str, previous: bool) -> Result<String, Failure>;
    /// Finds the holder's Pod or Node.
    async fn look_up(&self, judged: &mut Judged);

    async fn evict_pod(&self, pod: &Pod) -> Result<(), Failure>;
    /// Makes a LeaseCandidate the youngest.
    async fn move_back(&self, namespace: &str, candidate: &LeaseCandidate) -> Result<(), Failure>;
}

/// A process that loses its Lease may print every goroutine's stack before it exits.
const LOG_LINES: i64 = 2000;

impl Api for Cluster {
    fn now(&self) -> Time {
        self.clock.now()
    }

    async fn check_time(&self) -> bool {
        self.check_clock(TimeoutPolicy::Retry).await
    }

    fn request_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    async fn user(&self) -> String {
        Cluster::user(self).await
    }

    async fn read_lease(
        &self,
        key: &Key,
        policy: TimeoutPolicy,
    ) -> Result<Option<Judged>, Failure> {
        self.lease(key, policy).await
    }

    async fn write_lease(
        &self,
        key: &Key,
        write: Write,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure> {
        Cluster::write_lease(self, key, write, options).await
    }

    fn watch_leases(&self, namespace: Option<&str>) -> Changes<'_, Lease> {
        let leases = Scope::default().in_namespace(namespace).collection();
        self.follow(leases, ListParams::default(), Lease::from_json)
            .boxed_local()
    }

    async fn record_event(&self, lease: &Lease, message: &str) -> Result<(), Failure> {
        Cluster::record_event(self, lease, "Released", message).await
    }

    async fn read_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
    ) -> Result<Option<LegacyLock>, Failure> {
        self.legacy_lock(key, kind).await
    }

    async fn list_legacy_locks(
        &self,
        namespace: &str,
        kind: LegacyLockKind,
    ) -> Result<HashMap<String, LegacyLock>, Failure> {
        self.legacy_locks_in(namespace, kind).await
    }

    async fn write_legacy_lock(
        &self,
        key: &Key,
        kind: LegacyLockKind,
        write: Write,
        options: WriteOptions,
    ) -> Result<LegacyLock, Failure> {
        Cluster::write_legacy_lock(self, key, kind, write, options).await
    }

    async fn read_pod(&self, key: &Key) -> Result<Option<Pod>, Failure> {
        let pods = collection::<PodObject>(Some(&key.namespace));
        self.get(&pods, &key.name).await
    }

    async fn running_pods(&self, namespace: &str) -> Result<Vec<Pod>, Failure> {
        let all = collection::<PodObject>(Some(namespace));
        let running = ListParams::default().fields("status.phase=Running");
        let mut pods = Vec::new();
        self.each(&all, &running, View::Whole, |pod| pods.push(pod))
            .await?;
        Ok(pods)
    }

    fn watch_pod(&self, key: &Key) -> Changes<'_, Pod> {
        let pods = collection::<PodObject>(Some(&key.namespace));
        let params = ListParams::default().fields(&field_is("metadata.name", &key.name));
        let decode = |json: &str| serde_json::from_str::<Pod>(json);
        self.follow(pods, params, decode).boxed_local()
    }

    async fn node_is_ready(&self, name: &str) -> Result<bool, Failure> {
        let node = self.get::<Node>(&collection::<Node>(None), name).await?;
        Ok(node.as_ref().is_some_and(is_ready))
    }

    async fn log_end(&self, pod: &Key, container: &str, previous: bool) -> Result<String, Failure> {
        let params = LogParams {
            container: Some(container.to_owned()),
            previous,
            tail_lines: Some(LOG_LINES),
            ..Default::default()
        };
        let pods = collection::<PodObject>(Some(&pod.namespace));
        let call = Call::new(pods.logs(&pod.name, &params))?;
        self.exchange(&call, TimeoutPolicy::OneTry, Reply::text)
            .await
    }

    async fn look_up(&self, judged: &mut Judged) {
        look_up(self, [judged], HolderLookup::All).await;
    }

    async fn evict_pod(&self, pod: &Pod) -> Result<(), Failure> {
        self.evict(pod, false).await
    }

    async fn move_back(&self, namespace: &str, candidate: &LeaseCandidate) -> Result<(), Failure> {
        self.recreate_lease_candidate(namespace, candidate).await
    }
}
