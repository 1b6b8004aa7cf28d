//! Sends requests: time limits, retries, the server's clock and its warnings.

use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, DATE, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::WatchParams;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::cluster::client::Cluster;
use crate::cluster::connection::Session;
use crate::cluster::failure::Failure;
use crate::cluster::notice::Notice;
use crate::error::Error;
use crate::model::record::or_default;
use crate::model::systems::Systems;
use crate::model::time::Time;
use crate::model::verdict::Moment;

const JSON: &str = "application/json";

const NOTICEABLE_WAIT: Duration = Duration::from_secs(2);
/// How long a read is retried when `--request-timeout` sets no limit.
const RETRY_WINDOW: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub enum TimeoutPolicy {
    /// Retries within `--request-timeout`, and says when it is kept waiting.
    Retry,
    /// One try within `--request-timeout`, for a caller that must know of every failure.
    OneTry,
    OneTryFor(Duration),
}

/// A request that is ready to be sent, perhaps more than once.
pub struct Call {
    request: Request<Vec<u8>>,
    retries_when_busy: bool,
}

impl Call {
    /// Takes what one of kube's request builders made. The reply is asked for as JSON.
    pub fn new(built: Result<Request<Vec<u8>>, impl Display>) -> Result<Self, Failure> {
        let request = built.map_err(|cause| Failure::Setup(Error::failed(cause.to_string())))?;
        let call = Self {
            request,
            retries_when_busy: false,
        };
        Ok(call.accept(JSON))
    }

    /// Reads a path that is no object, such as `/version`.
    pub fn path(path: &str) -> Result<Self, Failure> {
        Self::new(Request::get(path).body(Vec::new()))
    }

    pub fn watch(
        collection: &kube::core::Request,
        params: &WatchParams,
        resource_version: &str,
    ) -> Result<Self, Failure> {
        let mut call = Self::new(collection.watch(params, resource_version))?;
        // Servers from 1.37 compress a watch in a form that the decoder cuts short.
        call.request
            .headers_mut()
            .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(call)
    }

    /// A 429 changed nothing, so even a write may go again after it, within its time limit.
    pub fn retrying_when_busy(mut self) -> Self {
        self.retries_when_busy = true;
        self
    }

    pub fn accept(mut self, media_types: &'static str) -> Self {
        self.request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(media_types));
        self
    }

    fn may_retry(&self, failure: &Failure, timeout_policy: TimeoutPolicy) -> bool {
        if self.retries_when_busy && failure.is(StatusCode::TOO_MANY_REQUESTS) {
            return true;
        }
        matches!(timeout_policy, TimeoutPolicy::Retry)
            && self.request.method() == Method::GET
            && failure.is_transient()
    }

    /// Adds a parameter that kube's types lack to the query of a list.
    pub fn with_query(mut self, parameter: &'static str) -> Result<Self, Failure> {
        let uri = format!("{}&{parameter}", self.request.uri());
        *self.request.uri_mut() = uri.parse().map_err(Failure::garbled)?;
        Ok(self)
    }
}

/// A successful reply whose body has yet to be read.
pub struct Reply {
    pub moment: Moment,
    /// The same by the `Date` header alone, which may be a gateway's.
    pub dated: Moment,
    /// For judging the Leases in it.
    pub systems: &'static Systems,
    /// When it was asked for, on the monotonic clock.
    pub began: Duration,
    pub is_protobuf: bool,
    body: Body,
    /// A reply counts against its connection until it is dropped.
    _session: Session,
}

impl Reply {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        while let Some(frame) = self.body.frame().await {
            if let Ok(data) = frame
                .map_err(|error| Failure::from_transport(&error))?
                .into_data()
            {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn text(mut self) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        String::from_utf8(bytes).map_err(Failure::garbled)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        serde_json::from_str(&self.text().await?).map_err(Failure::garbled)
    }
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct List<T> {
    pub metadata: ListMeta,
    /// A Table has rows.
    #[serde(alias = "rows", deserialize_with = "or_default")]
    pub items: Vec<T>,
}

impl Cluster {
    /// Makes a call and reads its reply with `decode`, all within the time limit.
    pub async fn exchange<T>(
        &self,
        call: &Call,
        timeout_policy: TimeoutPolicy,
        decode: impl AsyncFn(Reply) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // The box keeps every future that awaits a request small. Unboxed, those of a diagnosis overflow the stack.
        self.exchange_with_retries(call, timeout_policy, decode)
            .boxed_local()
            .await
    }

    async fn exchange_with_retries<T>(
        &self,
        call: &Call,
        timeout_policy: TimeoutPolicy,
        decode: impl AsyncFn(Reply) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut turn = self.turns.take().await;
        let limit = match timeout_policy {
            TimeoutPolicy::Retry | TimeoutPolicy::OneTry => self.timeout,
            TimeoutPolicy::OneTryFor(limit) => Some(limit),
        };
        let mut session = self.session(timeout_policy).await?;
        let mut start = Instant::now();
        let mut pause = Duration::from_millis(100);
        let mut has_new_credentials = false;
        let mut earlier = None;
        loop {
            let attempt = async { decode(self.send(&session, call).await?).await };
            let attempt = self.noticing(timeout_policy, start, attempt);
            let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(start.elapsed()));
            let failure = match tokio::time::timeout(left, attempt).await {
                Ok(Ok(decoded)) => return Ok(decoded),
                Ok(Err(failure)) => failure,
                // A retry that had little time left says less than the failure before it.
                Err(_)
                    if limit.is_some_and(|limit| left < limit / 2)
                        && let Some(earlier) = earlier.take() =>
                {
                    return Err(earlier);
                }
                Err(_) => Failure::TimedOut(limit.unwrap_or_default()),
            };
            if matches!(failure, Failure::Broken(_) | Failure::TimedOut(_)) {
                session.distrust();
            }
            // A 401 changed nothing, so even a write may go again with new credentials.
            let was_revoked = failure.is(StatusCode::UNAUTHORIZED) && session.was_revoked();
            if was_revoked && !has_new_credentials {
                has_new_credentials = true;
            } else {
                let wait = failure.retry_after().unwrap_or_default().max(pause);
                let has_time = start.elapsed().saturating_add(wait) < limit.unwrap_or(RETRY_WINDOW);
                if !has_time || !call.may_retry(&failure, timeout_policy) {
                    return Err(failure);
                }
                if failure.is(StatusCode::TOO_MANY_REQUESTS) {
                    self.turns.give_up(turn);
                } else {
                    drop(turn);
                }
                self.noticing(timeout_policy, start, tokio::time::sleep(wait))
                    .await;
                pause = (pause * 2).min(Duration::from_secs(4));
                // The time limit is for the server, so the wait for a turn does not count.
                let queued = Instant::now();
                turn = self.turns.take().await;
                start += queued.elapsed();
                // A write that timed out may have been stored, whatever was said of the one before it.
                earlier = Some(failure).filter(|_| call.request.method() == Method::GET);
            }
            session = self.session(timeout_policy).await?;
        }
    }

    async fn session(&self, timeout_policy: TimeoutPolicy) -> Result<Session, Failure> {
        // Other callers can wait for a user who has to log in again.
        let limit = match timeout_policy {
            TimeoutPolicy::OneTryFor(limit) => Some(limit),
            TimeoutPolicy::Retry | TimeoutPolicy::OneTry => None,
        };
        let session = self.connection.session_within(limit).await;
        session.map_err(Failure::Setup)
    }

    async fn noticing<T>(
        &self,
        timeout_policy: TimeoutPolicy,
        start: Instant,
        work: impl Future<Output = T>,
    ) -> T {
        tokio::pin!(work);
        if let TimeoutPolicy::Retry = timeout_policy {
            match tokio::time::timeout_at((start + NOTICEABLE_WAIT).into(), &mut work).await {
                Ok(done) => return done,
                Err(_) => (self.notify)(Notice::SlowServer {
                    server: self.connection.server.clone(),
                }),
            }
        }
        work.await
    }

    async fn send(&self, session: &Session, call: &Call) -> Result<Reply, Failure> {
        let began = self.clock.elapsed();
        let reply = self.connection.send(session, &call.request).await;
        let took = self.clock.elapsed() - began;
        (self.notify)(Notice::Request {
            method: call.request.method().clone(),
            url: format!("{}{}", self.connection.server, call.request.uri())
                .trim_end_matches('?')
                .to_owned(),
            status: reply.as_ref().ok().map(|reply| reply.status()),
            took,
        });
        let (head, body) = reply
            .map_err(|error| Failure::from_transport(&error))?
            .into_parts();
        // The server warns that Endpoints are deprecated, but the user did not choose to read them.
        let path = call.request.uri().path();
        if !(path.starts_with("/api/v1/") && path.contains("/endpoints")) {
            for warning in warnings(&head.headers) {
                (self.notify)(Notice::ServerWarning(warning));
            }
        }
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        if !head.status.is_success() {
            let retry_after = header(RETRY_AFTER)
                .and_then(|seconds| seconds.parse().ok())
                .map(Duration::from_secs);
            return Err(Failure::from_reply(
                head.status,
                &body.collect_bytes().await.unwrap_or_default(),
                retry_after,
            ));
        }
        let date = header(DATE).and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
        let replied = Time::from(
            date.ok_or_else(|| {
                Failure::garbled("it has no Date, so the server's time is unknown")
            })?
            .timestamp(),
        );
        self.clock.note(replied, took);
        let dated = Moment {
            now: replied.plus(-(took.as_secs() as i64)),
            replied,
            slack: 0,
        };
        Ok(Reply {
            moment: self.clock.corrected(dated),
            dated,
            systems: self.systems,
            began,
            is_protobuf: header(CONTENT_TYPE).is_some_and(|kind| kind.contains("protobuf")),
            body,
            _session: session.clone(),
        })
    }
}

/// Kubernetes sends each as `299 - "text"`.
fn warnings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers.get_all(WARNING).iter().filter_map(|value| {
        let quoted = value.as_bytes().strip_prefix(b"299 - ")?;
        Some(
            serde_json::from_slice(quoted)
                .unwrap_or_else(|_| String::from_utf8_lossy(quoted).into_owned()),
        )
    })
}
