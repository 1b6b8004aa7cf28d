//! A model of the API server with one Lease and one Pod, and of the plugin's connection to it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use futures::{StreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::cluster::failure::Failure;
use crate::cluster::follow::Followed;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::examples::NOW;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind};
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::reservation::{RESERVED, Reservation, is_named_in};
use crate::model::systems::Systems;
use crate::model::time::Time;
use crate::model::verdict::Moment;
use crate::model::write::Write;
use crate::recovery::engine::api::{Api, Changes};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    pub start: Instant,
    pub random: RefCell<Rng>,
    pub lease: RefCell<Lease>,
    pub pod: watch::Sender<Pod>,
    /// No message takes longer than this.
    pub longest_delay: Duration,
    /// When every request fails, since the start.
    pub outage: RefCell<Range<Duration>>,
    /// The least time between two of the plugin's requests that hang. `None` if none does.
    pub hang_spacing: Option<Duration>,
    pub last_hang: Cell<Option<Instant>>,
    /// When the plugin first fenced the Lease, and when it freed it.
    pub fenced: watch::Sender<Option<Instant>>,
    pub freed: watch::Sender<Option<Instant>>,
    pub evicted: CancellationToken,
}

impl Server {
    pub fn up_to(&self, longest: Duration) -> Duration {
        longest.mul_f64(self.random.borrow_mut().f64())
    }

    pub fn one_in(&self, count: u32) -> bool {
        self.random.borrow_mut().u32(..count) == 0
    }

    /// The way there, the server's work, and the way back. It gives `None` during an outage.
    pub async fn request<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        sleep(self.up_to(self.longest_delay)).await;
        let is_up = !self.outage.borrow().contains(&self.start.elapsed());
        let reply = is_up.then(work);
        sleep(self.up_to(self.longest_delay)).await;
        reply
    }

    /// Stores `lease` if it was made from the present version, and the failover policy allows it.
    pub fn update(&self, mut lease: Lease) -> Option<Lease> {
        let mut stored = self.lease.borrow_mut();
        if lease.resource_version != stored.resource_version {
            return None;
        }
        if let Some(reservation) = Reservation::of(&lease).filter(|it| it.is_in_force(self.now()))
            && let Some(holder) = lease.real_holder()
            && stored.holder() != Some(holder)
            && !stored.is_fence()
            && !is_named_in(holder, &reservation.target)
        {
            return None;
        }
        lease.resource_version = (stored.resource_version.parse::<u64>().ok()? + 1).to_string();
        lease.write_time = Some(self.now().whole_seconds());
        stored.clone_from(&lease);
        Some(lease)
    }

    pub fn judged(&self) -> Judged {
        let lease = self.lease.borrow().clone();
        let spec = json!({
            "holderIdentity": lease.spec.holder_identity,
            "leaseDurationSeconds": lease.spec.lease_duration_seconds,
            "renewTime": lease.spec.renew_time,
        });
        Judged {
            object: Some(json!({"spec": spec}).to_string().into()),
            ..Judged::new(lease, Moment::at(self.now()), Systems::built_in())
        }
    }

    /// One of the plugin's requests, within its time limit. It may hang before or after it is applied.
    pub async fn exchange<T>(
        &self,
        policy: TimeoutPolicy,
        work: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let limit = match policy {
            TimeoutPolicy::OneTryFor(limit) => limit,
            TimeoutPolicy::Retry | TimeoutPolicy::OneTry => REQUEST_TIMEOUT,
        };
        let is_due = |spacing| {
            self.last_hang
                .get()
                .is_none_or(|last| last.elapsed() > spacing)
        };
        let hangs = self.hang_spacing.is_some_and(is_due) && self.one_in(10);
        let exchange = async {
            if !hangs {
                return self.request(work).await;
            }
            self.last_hang.set(Some(Instant::now()));
            if self.one_in(2) {
                self.request(work).await;
            }
            std::future::pending().await
        };
        match timeout(limit, exchange).await {
            Ok(Some(reply)) => reply,
            Ok(None) => Err(status(StatusCode::SERVICE_UNAVAILABLE)),
            Err(_) => Err(Failure::TimedOut(limit)),
        }
    }

    fn patch(&self, write: Write) -> Result<Option<Lease>, Failure> {
        let mut lease = self.lease.borrow().clone();
        match write {
            Write::Merge(patch) => {
                if let Some(version) = patch["metadata"].get("resourceVersion") {
                    lease.resource_version = field(version);
                }
                for section in ["spec", "metadata/annotations", "metadata/labels"] {
                    let fields = patch
                        .pointer(&format!("/{section}"))
                        .and_then(Value::as_object);
                    for (name, value) in fields.into_iter().flatten() {
                        set(&mut lease, &format!("/{section}/{name}"), value);
                    }
                }
            }
            Write::JsonPatch(operations) => {
                for operation in operations.as_array().unwrap() {
                    let before = lease.clone();
                    set(
                        &mut lease,
                        operation["path"].as_str().unwrap(),
                        &operation["value"],
                    );
                    if operation["op"] == "test" && lease != before {
                        return Err(status(StatusCode::UNPROCESSABLE_ENTITY));
                    }
                }
            }
            Write::Delete { .. } => unreachable!("no scene deletes"),
        }
        let changes_holder = self.lease.borrow().holder() != lease.holder();
        let written = self.update(lease).ok_or(status(StatusCode::CONFLICT))?;
        let milestone = if written.is_fence() {
            &self.fenced
        } else {
            &self.freed
        };
        if changes_holder {
            milestone.send_modify(|at| *at = at.or(Some(Instant::now())));
        }
        Ok(Some(written))
    }
}

fn status(code: StatusCode) -> Failure {
    Failure::Status {
        code,
        message: String::new(),
        retry_after: None,
    }
}

fn field<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

fn set(lease: &mut Lease, path: &str, value: &Value) {
    let path = path.replace("~1", "/");
    match path.as_str() {
        "/metadata/managedFields/-" => {}
        "/metadata/uid" => lease.uid = field(value),
        "/metadata/resourceVersion" => lease.resource_version = field(value),
        "/metadata/annotations" => lease.annotations.clear(),
        "/spec/holderIdentity" => lease.spec.holder_identity = field(value),
        "/spec/leaseDurationSeconds" => lease.spec.lease_duration_seconds = field(value),
        "/spec/acquireTime" => lease.spec.acquire_time = field(value),
        "/spec/renewTime" => lease.spec.renew_time = field(value),
        "/spec/leaseTransitions" => lease.spec.lease_transitions = field(value),
        "/metadata/labels/kubectl-lease/reserved" => {
            lease.labels.remove(RESERVED);
            let label = value
                .as_str()
                .map(|text| (RESERVED.to_owned(), text.to_owned()));
            lease.labels.extend(label);
        }
        _ => {
            let name = path
                .strip_prefix("/metadata/annotations/")
                .unwrap()
                .to_owned();
            lease.annotations.remove(&name);
            lease
                .annotations
                .extend(value.as_str().map(|text| (name, text.to_owned())));
        }
    }
}

impl Api for Server {
    fn now(&self) -> Time {
        NOW.after(self.start.elapsed())
    }

    async fn check_time(&self) -> bool {
        true
    }

    fn request_timeout(&self) -> Option<Duration> {
        Some(REQUEST_TIMEOUT)
    }

    async fn user(&self) -> String {
        "ana".to_owned()
    }

    async fn read_lease(&self, _: &Key, policy: TimeoutPolicy) -> Result<Option<Judged>, Failure> {
        self.exchange(policy, || Ok(Some(self.judged()))).await
    }

    async fn write_lease(
        &self,
        _: &Key,
        write: Write,
        options: WriteOptions,
    ) -> Result<Option<Lease>, Failure> {
        self.exchange(options.timeout_policy, || self.patch(write))
            .await
    }

    fn watch_leases(&self, _: Option<&str>) -> Changes<'_, Lease> {
        stream::iter([Err(status(StatusCode::FORBIDDEN))]).boxed_local()
    }

    async fn record_event(&self, _: &Lease, _: &str) -> Result<(), Failure> {
        Ok(())
    }

    async fn read_legacy_lock(
        &self,
        _: &Key,
        _: LegacyLockKind,
    ) -> Result<Option<LegacyLock>, Failure> {
        Ok(None)
    }

    async fn list_legacy_locks(
        &self,
        _: &str,
        _: LegacyLockKind,
    ) -> Result<HashMap<String, LegacyLock>, Failure> {
        Ok(HashMap::new())
    }

    async fn write_legacy_lock(
        &self,
        _: &Key,
        _: LegacyLockKind,
        _: Write,
        _: WriteOptions,
    ) -> Result<LegacyLock, Failure> {
        Err(status(StatusCode::NOT_FOUND))
    }

    async fn read_pod(&self, _: &Key) -> Result<Option<Pod>, Failure> {
        Ok(Some(self.pod.borrow().clone()))
    }

    async fn running_pods(&self, _: &str) -> Result<Vec<Pod>, Failure> {
        Ok(vec![self.pod.borrow().clone()])
    }

    fn watch_pod(&self, _: &Key) -> Changes<'_, Pod> {
        let mut reports = self.pod.subscribe();
        reports.mark_changed();
        let next = async |mut reports: watch::Receiver<Pod>| {
            reports.changed().await.ok()?;
            let pod = reports.borrow_and_update().clone();
            Some((Ok(Followed::Written(pod)), reports))
        };
        stream::unfold(reports, next).boxed_local()
    }

    async fn node_is_ready(&self, _: &str) -> Result<bool, Failure> {
        Ok(true)
    }

    async fn log_end(&self, _: &Key, _: &str, _: bool) -> Result<String, Failure> {
        Ok(String::new())
    }

    async fn look_up(&self, _: &mut Judged) {}

    async fn evict_pod(&self, _: &Pod) -> Result<(), Failure> {
        let evict = || {
            self.evicted.cancel();
            Ok(())
        };
        self.exchange(TimeoutPolicy::OneTry, evict).await
    }

    async fn move_back(&self, _: &str, _: &LeaseCandidate) -> Result<(), Failure> {
        unreachable!("no scene is coordinated")
    }
}
