//! One open watch, read a change at a time.

use std::time::Duration;

use bytes::BytesMut;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{ListParams, WatchParams};
use kube::core::{Request, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};

/// Makes an object of its JSON.
pub type Decode<T> = fn(&str) -> serde_json::Result<T>;

pub struct Watch {
    reply: Reply,
    buffer: BytesMut,
    /// The server ends the watch after this long.
    pub length: Duration,
    pub opened: Instant,
    /// When anything last arrived.
    pub heard: Instant,
    pub longest_silence: Duration,
}

pub enum WatchChange<T> {
    Written(T),
    Deleted(T),
    /// Nothing has changed up to this resourceVersion.
    Bookmark(String),
}

#[derive(Deserialize)]
struct WatchLine<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: ObjectMeta,
}

impl Watch {
    pub async fn open(
        cluster: &Cluster,
        collection: &Request,
        selectors: ListParams,
        resource_version: &str,
        length: Duration,
        policy: TimeoutPolicy,
    ) -> Result<Self, Failure> {
        let params = WatchParams {
            label_selector: selectors.label_selector,
            field_selector: selectors.field_selector,
            timeout: Some(length.as_secs() as u32),
            ..WatchParams::default()
        };
        let call = Call::watch(collection, &params, resource_version)?;
        let reply = cluster
            .exchange(&call, policy, async |reply| Ok(reply))
            .await?;
        Ok(Self {
            reply,
            buffer: BytesMut::new(),
            length,
            opened: Instant::now(),
            heard: Instant::now(),
            longest_silence: Duration::ZERO,
        })
    }

    /// Waits for more data, and gives false once the server has ended the watch. It is safe to cancel.
    pub async fn receive(&mut self) -> Result<bool, Failure> {
        let chunk = self.reply.chunk().await?;
        self.longest_silence = self.longest_silence.max(self.heard.elapsed());
        self.heard = Instant::now();
        let Some(chunk) = chunk else { return Ok(false) };
        self.buffer.extend_from_slice(&chunk);
        Ok(true)
    }

    /// The next change that has arrived whole.
    pub fn next_change<T>(&mut self, decode: Decode<T>) -> Result<Option<WatchChange<T>>, Failure> {
        let Some(end) = memchr::memchr(b'\n', &self.buffer) else {
            return Ok(None);
        };
        let line = self.buffer.split_to(end + 1);
        let line: WatchLine = serde_json::from_slice(&line).map_err(Failure::garbled)?;
        let object = line.object.get();
        let change = match line.r#type {
            "ERROR" => {
                let status: Status = serde_json::from_str(object).map_err(Failure::garbled)?;
                let code = StatusCode::from_u16(status.code).map_err(Failure::garbled)?;
                return Err(Failure::Status {
                    code,
                    message: status.message,
                    retry_after: None,
                });
            }
            "BOOKMARK" => {
                let bookmark: Bookmark = serde_json::from_str(object).map_err(Failure::garbled)?;
                WatchChange::Bookmark(bookmark.metadata.resource_version.unwrap_or_default())
            }
            "DELETED" => WatchChange::Deleted(decode(object).map_err(Failure::garbled)?),
            _ => WatchChange::Written(decode(object).map_err(Failure::garbled)?),
        };
        Ok(Some(change))
    }
}
