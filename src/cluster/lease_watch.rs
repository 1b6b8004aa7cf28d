//! One open watch of Leases, read a change at a time.

use std::time::Duration;

use bytes::BytesMut;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::WatchParams;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::lease::record::Lease;

pub struct LeaseWatch {
    reply: Reply,
    buffer: BytesMut,
    /// The server ends the watch after this long.
    pub length: Duration,
    pub opened: Instant,
    /// When anything last arrived.
    pub heard: Instant,
    pub longest_silence: Duration,
}

pub enum LeaseChange {
    Written(Lease),
    Deleted(Lease),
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

impl LeaseWatch {
    pub async fn open(
        cluster: &Cluster,
        scope: &Scope,
        resource_version: &str,
        length: Duration,
        policy: TimeoutPolicy,
    ) -> Result<Self, Failure> {
        let selectors = scope.list_params();
        let params = WatchParams {
            label_selector: selectors.label_selector,
            field_selector: selectors.field_selector,
            timeout: Some(length.as_secs() as u32),
            ..WatchParams::default()
        };
        let call = Call::watch(&scope.collection(), &params, resource_version)?;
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
    pub fn next_change(&mut self) -> Result<Option<LeaseChange>, Failure> {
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
                LeaseChange::Bookmark(bookmark.metadata.resource_version.unwrap_or_default())
            }
            "DELETED" => LeaseChange::Deleted(Lease::from_json(object).map_err(Failure::garbled)?),
            _ => LeaseChange::Written(Lease::from_json(object).map_err(Failure::garbled)?),
        };
        Ok(Some(change))
    }
}
