//! A list and then a watch, as one stream. It ends at its first failure, so the caller needs another way to read.

use std::time::Duration;

use futures::Stream;
use kube::api::ListParams;
use kube::core::{PartialObjectMeta, Request};
use serde_json::value::RawValue;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::{Call, List, Reply, TimeoutPolicy};
use crate::cluster::watch::{Decode, Watch, WatchChange};

/// A dead connection looks like a quiet one, so the server is asked to end each watch after this long.
const WATCH_LENGTH: Duration = Duration::from_secs(30);
const PROMPT_ANSWER: Duration = Duration::from_secs(5);

pub enum Followed<T> {
    /// Always the first, from a consistent read.
    Listed(Vec<T>),
    Written(T),
    /// The object as it was last stored.
    Deleted(T),
}

struct Follower<'a, T> {
    cluster: &'a Cluster,
    collection: Request,
    selectors: ListParams,
    decode: Decode<T>,
    /// Where the next watch starts. It is `None` before the list.
    resource_version: Option<String>,
    watch: Option<Watch>,
}

impl Cluster {
    pub fn follow<'a, T: 'a>(
        &'a self,
        collection: Request,
        selectors: ListParams,
        decode: Decode<T>,
    ) -> impl Stream<Item = Result<Followed<T>, Failure>> + 'a {
        let follower = Follower {
            cluster: self,
            collection,
            selectors,
            decode,
            resource_version: None,
            watch: None,
        };
        futures::stream::try_unfold(follower, async |mut follower| {
            let change = follower.next().await?;
            Ok(Some((change, follower)))
        })
    }
}

impl<T> Follower<'_, T> {
    async fn next(&mut self) -> Result<Followed<T>, Failure> {
        loop {
            let Some(version) = &self.resource_version else {
                return self.list().await;
            };
            let Some(watch) = &mut self.watch else {
                let selectors = self.selectors.clone();
                let policy = TimeoutPolicy::OneTry;
                let opening = Watch::open(
                    self.cluster,
                    &self.collection,
                    selectors,
                    version,
                    WATCH_LENGTH,
                    policy,
                );
                self.watch = Some(opening.await?);
                continue;
            };
            if let Some(change) =
                watch.next_change(|json| RawValue::from_string(json.to_owned()))?
            {
                match change {
                    WatchChange::Written(json) => return self.take(&json).map(Followed::Written),
                    WatchChange::Deleted(json) => return self.take(&json).map(Followed::Deleted),
                    WatchChange::Bookmark(version) => self.resource_version = Some(version),
                }
                continue;
            }
            let limit = WATCH_LENGTH + PROMPT_ANSWER;
            let received = tokio::time::timeout(limit, watch.receive()).await;
            let is_open = received.map_err(|_| Failure::TimedOut(limit))??;
            if !is_open && watch.opened.elapsed() < PROMPT_ANSWER {
                return Err(Failure::Broken(
                    "the server ended the watch at once".to_owned(),
                ));
            }
            if !is_open {
                self.watch = None;
            }
        }
    }

    /// Decodes a changed object, and notes its version.
    fn take(&mut self, json: &RawValue) -> Result<T, Failure> {
        let object: PartialObjectMeta =
            serde_json::from_str(json.get()).map_err(Failure::garbled)?;
        self.resource_version = object.metadata.resource_version;
        (self.decode)(json.get()).map_err(Failure::garbled)
    }

    async fn list(&mut self) -> Result<Followed<T>, Failure> {
        let call = Call::new(self.collection.list(&self.selectors))?;
        let text = self
            .cluster
            .exchange(&call, TimeoutPolicy::OneTry, Reply::text)
            .await?;
        let list: List<&RawValue> = serde_json::from_str(&text).map_err(Failure::garbled)?;
        self.resource_version = Some(list.metadata.resource_version.unwrap_or_default());
        let objects = list.items.iter().map(|item| (self.decode)(item.get()));
        let objects = objects
            .collect::<Result<_, _>>()
            .map_err(Failure::garbled)?;
        Ok(Followed::Listed(objects))
    }
}
