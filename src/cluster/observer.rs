//! Keeps a [`Tracker`] current, for every live view: list, watch, confirm, and start again when any of it fails.

use std::pin::Pin;
use std::time::Duration;

use bytes::BytesMut;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::WatchParams;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, LeaseList, Scope};
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::lease::judged::Judged;
use crate::lease::record::Lease;
use crate::lease::tracker::events::WatchEvent;
use crate::lease::tracker::{Seconds, Tracker};
use crate::lease::verdict::Moment;

/// A dead connection looks like a quiet one. So the server is asked to end each watch after this long,
/// and a watch that neither ends nor delivers is dead.
const WATCH_SECONDS: u64 = 8;
const PROMPT_ANSWER: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// How long a Lease may stay due while reads show it changed, before the watch is taken to be behind.
const LONGEST_LAG: Seconds = 3.0;
const SLOW_READ: Seconds = 1.0;

type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Failure>> + 'a>>;

pub struct Observer<'a> {
    pub tracker: Tracker,
    cluster: &'a Cluster,
    scope: Scope,
    link: Link<'a>,
    /// The last resourceVersion seen.
    resource_version: String,
    /// A read of the Leases that are due.
    confirming: Option<Pending<'a, LeaseList>>,
    next_check: Instant,
    lagging_since: Option<Seconds>,
    /// The last confirming read was slow, and was not believed.
    excused: bool,
    backoff: Duration,
}

enum Link<'a> {
    Listing(Pending<'a, LeaseList>),
    Opening(Pending<'a, Reply>),
    Watching {
        reply: Reply,
        buffer: BytesMut,
        opened: Instant,
        heard: Instant,
    },
}

enum Happening {
    Listed(LeaseList),
    Opened(Reply),
    Delivered,
    Ended { early: bool },
    Confirmed(LeaseList),
    Tick,
}

impl<'a> Observer<'a> {
    /// Fails if the first list does. The events are its `Listed` ones.
    pub async fn start(
        cluster: &'a Cluster,
        scope: Scope,
        history: usize,
    ) -> Result<(Self, Vec<WatchEvent>), Failure> {
        let listing = cluster
            .list(&scope, Detail::Record, TimeoutPolicy::Retry)
            .await?;
        let reply = open_watch(
            cluster,
            &scope,
            &listing.resource_version,
            TimeoutPolicy::Retry,
        )
        .await?;
        let mut observer = Self {
            tracker: Tracker::new(history),
            cluster,
            scope,
            link: Link::watching(reply),
            resource_version: listing.resource_version,
            confirming: None,
            next_check: Instant::now(),
            lagging_since: None,
            excused: false,
            backoff: Duration::ZERO,
        };
        let events = observer
            .tracker
            .list(listing.leases, listing.began, observer.now());
        Ok((observer, events))
    }

    pub fn now(&self) -> Seconds {
        self.cluster.clock.elapsed().as_secs_f64()
    }

    /// Waits for the next events. Nothing is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Vec<WatchEvent> {
        loop {
            let mut events = Vec::new();
            if let Err(failure) = self
                .wait()
                .await
                .and_then(|happening| self.react(happening, &mut events))
            {
                let cause = format!("{}: {failure}", self.cluster.connection.server);
                events.extend(self.tracker.disconnect(cause, self.now()));
                self.list_again(&failure);
            }
            if !events.is_empty() {
                return events;
            }
        }
    }

    async fn wait(&mut self) -> Result<Happening, Failure> {
        let link = async {
            match &mut self.link {
                Link::Listing(pending) => pending.await.map(Happening::Listed),
                Link::Opening(pending) => pending.await.map(Happening::Opened),
                Link::Watching {
                    reply,
                    buffer,
                    opened,
                    heard,
                } => {
                    let silence = Duration::from_secs(WATCH_SECONDS) + PROMPT_ANSWER;
                    let dead = |_| {
                        Failure::Broken(format!(
                            "the watch has been silent for {}s",
                            silence.as_secs()
                        ))
                    };
                    let Some(chunk) = tokio::time::timeout_at(*heard + silence, reply.chunk())
                        .await
                        .map_err(dead)??
                    else {
                        return Ok(Happening::Ended {
                            early: opened.elapsed() < Duration::from_secs(1),
                        });
                    };
                    buffer.extend_from_slice(&chunk);
                    *heard = Instant::now();
                    Ok(Happening::Delivered)
                }
            }
        };
        let check = async {
            match &mut self.confirming {
                Some(pending) => pending.await.map(Happening::Confirmed),
                None => {
                    sleep_until(self.next_check).await;
                    Ok(Happening::Tick)
                }
            }
        };
        tokio::select! {
            happening = link => happening,
            happening = check, if self.tracker.is_connected() => happening,
        }
    }

    fn react(&mut self, happening: Happening, events: &mut Vec<WatchEvent>) -> Result<(), Failure> {
        let now = self.now();
        match happening {
            Happening::Listed(listing) => {
                events.extend(self.tracker.list(listing.leases, listing.began, now));
                self.resource_version = listing.resource_version;
                self.watch();
            }
            Happening::Opened(reply) => self.link = Link::watching(reply),
            Happening::Delivered => {
                while let Some(line) = self.link.line() {
                    self.deliver(&line, now, events)?;
                }
            }
            Happening::Ended { early: true } => {
                return Err(Failure::Broken(
                    "the server ended the watch at once".to_owned(),
                ));
            }
            Happening::Ended { early: false } => {
                self.backoff = Duration::ZERO;
                self.watch();
            }
            Happening::Tick => self.confirm_what_is_due(now),
            // A slow read may have sat out a stall, in which nobody could renew; holders get one more chance.
            Happening::Confirmed(LeaseList { began, .. })
                if now - began > SLOW_READ && !self.excused =>
            {
                (self.confirming, self.excused, self.next_check) =
                    (None, true, Instant::now() + Duration::from_secs(3));
            }
            Happening::Confirmed(LeaseList { leases, began, .. }) => {
                self.excused = false;
                events.extend(self.tracker.confirm(&leases, began, now));
                // A long read earns the server a long rest.
                let rest = Duration::from_secs_f64(now - began).max(3 * TICK);
                (self.confirming, self.next_check) = (None, Instant::now() + rest);
                if self.tracker.due(began).is_empty() {
                    self.lagging_since = None;
                } else if now - *self.lagging_since.get_or_insert(now) > LONGEST_LAG {
                    return Err(Failure::Broken(
                        "the watch has fallen behind the server".to_owned(),
                    ));
                }
            }
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        line: &[u8],
        now: Seconds,
        events: &mut Vec<WatchEvent>,
    ) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Change<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Bookmark {
            metadata: ListMeta,
        }
        let change: Change = serde_json::from_slice(line).map_err(Failure::garbled)?;
        let object = change.object.get();
        match change.r#type {
            "ERROR" => {
                let Status { code, message, .. } =
                    serde_json::from_str(object).map_err(Failure::garbled)?;
                return Err(Failure::Status {
                    code: StatusCode::from_u16(code).map_err(Failure::garbled)?,
                    message,
                    retry_after: None,
                });
            }
            "BOOKMARK" => {
                self.resource_version = serde_json::from_str::<Bookmark>(object)
                    .map_err(Failure::garbled)?
                    .metadata
                    .resource_version
                    .unwrap_or_default()
            }
            kind => {
                let lease = Lease::from_json(object).map_err(Failure::garbled)?;
                self.resource_version.clone_from(&lease.resource_version);
                if kind == "DELETED" {
                    events.extend(self.tracker.delete(&lease.key, now));
                } else {
                    events.extend(self.tracker.change(
                        Judged::new(lease, Moment::at(self.cluster.clock.now())),
                        now,
                    ));
                }
            }
        }
        Ok(())
    }

    /// One read for all of them, as narrow as they allow.
    fn confirm_what_is_due(&mut self, now: Seconds) {
        self.next_check = Instant::now() + TICK;
        let scope = match self.tracker.due(now)[..] {
            [] => return (self.lagging_since, self.excused) = (None, false),
            [only] => Scope::default()
                .in_namespace(Some(&only.namespace))
                .named(&only.name),
            [first, .., last] if first.namespace == last.namespace => {
                self.scope.in_namespace(Some(&first.namespace))
            }
            _ => self.scope.clone(),
        };
        let cluster = self.cluster;
        let read = async move {
            cluster
                .list(
                    &scope,
                    Detail::Record,
                    TimeoutPolicy::OneTryFor(PROMPT_ANSWER),
                )
                .await
        };
        self.confirming = Some(Box::pin(read));
    }

    fn watch(&mut self) {
        let cluster = self.cluster;
        let scope = self.scope.clone();
        let resource_version = self.resource_version.clone();
        let timeout_policy = TimeoutPolicy::OneTryFor(PROMPT_ANSWER);
        let open =
            async move { open_watch(cluster, &scope, &resource_version, timeout_policy).await };
        self.link = Link::Opening(Box::pin(open));
    }

    fn list_again(&mut self, failure: &Failure) {
        // A server that needs longer for a list gets it, but a swallowed request is not waited on for long.
        let limit = match failure {
            Failure::TimedOut(limit) if matches!(self.link, Link::Listing(_)) => self
                .cluster
                .timeout
                .unwrap_or(Duration::MAX)
                .min(*limit * 2),
            _ => 2 * PROMPT_ANSWER,
        };
        self.backoff = (self.backoff * 2).clamp(Duration::from_millis(250), LONGEST_BACKOFF);
        let asked = if let Failure::Status {
            retry_after: Some(asked),
            ..
        } = failure
        {
            *asked
        } else {
            Duration::ZERO
        };
        let pause = self
            .backoff
            .mul_f64(0.75 + fastrand::f64() / 4.0)
            .max(asked);
        let (cluster, scope, refused) = (
            self.cluster,
            self.scope.clone(),
            failure.is(StatusCode::UNAUTHORIZED),
        );
        (self.confirming, self.lagging_since) = (None, None);
        self.link = Link::Listing(Box::pin(async move {
            tokio::time::sleep(pause).await;
            cluster.connection.start_afresh(refused).await;
            cluster
                .list(&scope, Detail::Record, TimeoutPolicy::OneTryFor(limit))
                .await
        }));
    }
}

impl Link<'_> {
    fn watching(reply: Reply) -> Self {
        Self::Watching {
            reply,
            buffer: BytesMut::new(),
            opened: Instant::now(),
            heard: Instant::now(),
        }
    }

    fn line(&mut self) -> Option<BytesMut> {
        let Self::Watching { buffer, .. } = self else {
            return None;
        };
        memchr::memchr(b'\n', buffer).map(|end| buffer.split_to(end + 1))
    }
}

async fn open_watch(
    cluster: &Cluster,
    scope: &Scope,
    resource_version: &str,
    timeout_policy: TimeoutPolicy,
) -> Result<Reply, Failure> {
    let selectors = scope.list_params();
    let params = WatchParams {
        label_selector: selectors.label_selector,
        field_selector: selectors.field_selector,
        timeout: Some(WATCH_SECONDS as u32),
        ..WatchParams::default()
    };
    let call = Call::watch(&scope.collection(), &params, resource_version)?;
    cluster
        .exchange(&call, timeout_policy, async |reply| Ok(reply))
        .await
}
