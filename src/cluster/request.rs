//! Sends requests: time limits, retries for reads and none for writes, the server's clock and its warnings.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, DATE, RETRY_AFTER, WARNING};
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connection::Session;
use super::path::Path;
use super::{Cluster, Failure};
use crate::lease::record::or_default;
use crate::lease::time::Time;
use crate::lease::verdict::Moment;

pub const JSON: &str = "application/json";
pub const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json";

const NOTICEABLE_WAIT: Duration = Duration::from_secs(2);
/// How long a read is retried when `--request-timeout` sets no limit.
const RETRY_WINDOW: Duration = Duration::from_secs(60);
const PAGE_SIZE: &str = "2000";

#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// Retries within `--request-timeout`, and says when it is kept waiting.
    Full,
    /// One try within `--request-timeout`, for a caller that must know of every failure.
    OneTry,
    OneTryFor(Duration),
}

pub struct Call<'a> {
    pub method: Method,
    pub path: &'a Path,
    pub accept: &'static str,
    /// With its content type.
    pub body: Option<(&'static str, String)>,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a Path, accept: &'static str) -> Self {
        Self {
            method: Method::GET,
            path,
            accept,
            body: None,
        }
    }
}

/// A successful reply whose body has yet to be read.
pub struct Reply {
    pub moment: Moment,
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
    pub metadata: ListMetadata,
    /// A Table has rows.
    #[serde(alias = "rows", deserialize_with = "or_default")]
    pub items: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    pub resource_version: String,
    pub r#continue: String,
}

impl Cluster {
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &Path) -> Result<T, Failure> {
        self.exchange(&Call::get(path, JSON), Patience::Full, Reply::json)
            .await
    }

    /// `None` if it does not exist.
    pub(super) async fn find<T: DeserializeOwned>(
        &self,
        path: &Path,
    ) -> Result<Option<T>, Failure> {
        match self.get(path).await {
            Err(failure) if failure.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Lists a page at a time, so that only what `keep` keeps stays in memory.
    pub(super) async fn each<T: DeserializeOwned>(
        &self,
        path: &Path,
        accept: &'static str,
        mut keep: impl FnMut(T),
    ) -> Result<(), Failure> {
        let mut next = String::new();
        loop {
            let path = path
                .clone()
                .with("limit", PAGE_SIZE)
                .with("continue", &next);
            let page: List<T> = self
                .exchange(&Call::get(&path, accept), Patience::Full, Reply::json)
                .await?;
            page.items.into_iter().for_each(&mut keep);
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) async fn all<T: DeserializeOwned>(
        &self,
        path: &Path,
        accept: &'static str,
    ) -> Result<Vec<T>, Failure> {
        let mut items = Vec::new();
        self.each(path, accept, |item| items.push(item))
            .await
            .map(|()| items)
    }

    /// Makes a call and reads its reply with `decode`, all within the time limit.
    pub(super) async fn exchange<T>(
        &self,
        call: &Call<'_>,
        patience: Patience,
        decode: impl AsyncFn(Reply) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let _turn = self.turns.acquire().await;
        let (limit, retries) = match patience {
            Patience::Full => (self.timeout, call.method == Method::GET),
            Patience::OneTry => (self.timeout, false),
            Patience::OneTryFor(limit) => (Some(limit), false),
        };
        let mut session = self.connection.session().await.map_err(Failure::Setup)?;
        let start = Instant::now();
        let mut pause = Duration::from_millis(100);
        let mut refused_before = false;
        loop {
            let attempt = async { decode(self.send(&session, call).await?).await };
            let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(start.elapsed()));
            let failure =
                match tokio::time::timeout(left, self.noticing(patience, start, attempt)).await {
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
                self.noticing(patience, start, tokio::time::sleep(wait))
                    .await;
                pause = (pause * 2).min(Duration::from_secs(4));
            }
            session = self.connection.session().await.map_err(Failure::Setup)?;
        }
    }

    async fn noticing<T>(
        &self,
        patience: Patience,
        start: Instant,
        work: impl Future<Output = T>,
    ) -> T {
        tokio::pin!(work);
        if let Patience::Full = patience {
            match tokio::time::timeout_at((start + NOTICEABLE_WAIT).into(), &mut work).await {
                Ok(done) => return done,
                Err(_) => self.warn_once(&format!(
                    "{} is slow to answer; still waiting",
                    self.connection.server
                )),
            }
        }
        work.await
    }

    async fn send(&self, session: &Session, call: &Call<'_>) -> Result<Reply, Failure> {
        let path = call.path.as_str();
        let mut request = Request::builder()
            .method(&call.method)
            .uri(path)
            .header(ACCEPT, call.accept);
        if path.contains("watch=true") {
            // Servers from 1.37 compress a watch in a form that the decoder cuts short.
            request = request.header(ACCEPT_ENCODING, "identity");
        }
        let request = match &call.body {
            Some((content_type, body)) => request
                .header(CONTENT_TYPE, *content_type)
                .body(body.clone().into_bytes().into()),
            None => request.body(Body::empty()),
        };
        let began = self.clock.elapsed();
        let reply = self
            .connection
            .send(session, request.map_err(Failure::garbled)?)
            .await;
        let (head, body) = reply
            .map_err(|error| Failure::from_transport(&error))?
            .into_parts();
        let took = self.clock.elapsed() - began;
        // Looking for a twin is no use of Endpoints that the user could give up.
        if !path.contains("/endpoints/") {
            warnings(&head.headers).for_each(|warning| self.warn_once(&warning));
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
