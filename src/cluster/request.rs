//! Sends requests: time limits, retries for reads and none for writes, the server's clock and its warnings.

use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;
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
use crate::lease::record::or_default;
use crate::lease::systems::Systems;
use crate::lease::time::Time;
use crate::lease::verdict::Moment;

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
}

impl Call {
    /// Takes what one of kube's request builders made. The reply is asked for as JSON.
    pub fn new(built: Result<Request<Vec<u8>>, impl Display>) -> Result<Self, Failure> {
        let request = built.map_err(|cause| Failure::Setup(Error::failed(cause.to_string())))?;
        Ok(Self { request }.accept(JSON))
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

    pub fn accept(mut self, media_types: &'static str) -> Self {
        self.request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(media_types));
        self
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
    /// For judging the Leases in it.
    pub systems: &'static Systems,
    /// When it was asked for, on the monotonic clock.
    pub began: Duration,
    pub is_protobuf: bool,
    body: Body,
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
        let _turn = self.turns.acquire().await;
        let (limit, retries) = match timeout_policy {
            TimeoutPolicy::Retry => (self.timeout, call.request.method() == Method::GET),
            TimeoutPolicy::OneTry => (self.timeout, false),
            TimeoutPolicy::OneTryFor(limit) => (Some(limit), false),
        };
        let mut session = self.session(timeout_policy).await?;
        let start = Instant::now();
        let mut pause = Duration::from_millis(100);
        let mut refused_before = false;
        loop {
            let attempt = async { decode(self.send(&session, call).await?).await };
            let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(start.elapsed()));
            let failure =
                match tokio::time::timeout(left, self.noticing(timeout_policy, start, attempt))
                    .await
                {
                    Ok(Ok(decoded)) => return Ok(decoded),
                    Ok(Err(failure)) => failure,
                    Err(_) => Failure::TimedOut(limit.unwrap_or_default()),
                };
            if matches!(failure, Failure::Broken(_) | Failure::TimedOut(_)) {
                session.distrust();
            }
            // A 401 changed nothing, so even a write may go again with new credentials.
            let renewable = failure.is(StatusCode::UNAUTHORIZED) && session.was_revoked();
            if !renewable || std::mem::replace(&mut refused_before, true) {
                let wait = if let Failure::Status {
                    retry_after: Some(asked),
                    ..
                } = failure
                {
                    asked.max(pause)
                } else {
                    pause
                };
                if !(retries && failure.is_transient())
                    || start.elapsed().saturating_add(wait) >= limit.unwrap_or(RETRY_WINDOW)
                {
                    return Err(failure);
                }
                self.noticing(timeout_policy, start, tokio::time::sleep(wait))
                    .await;
                pause = (pause * 2).min(Duration::from_secs(4));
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
        if !call.request.uri().path().contains("/endpoints/") {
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
        Ok(Reply {
            moment: Moment {
                now: replied.plus(-(took.as_secs() as i64)),
                replied,
                slack: 0,
            },
            systems: self.systems,
            began,
            is_protobuf: header(CONTENT_TYPE).is_some_and(|kind| kind.contains("protobuf")),
            body,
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
