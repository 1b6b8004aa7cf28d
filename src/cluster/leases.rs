//! Reads Leases. Every read is a consistent one: from a frozen cache, every Lease would look stale.

use serde_json::value::RawValue;

use super::path::{Path, field_is};
use super::protobuf::ListDecoder;
use super::request::{Call, JSON, List, Reply};
use super::{Cluster, Failure, Patience};
use crate::lease::record::{API_VERSION, Key, Lease};
use crate::lease::tracker::Seconds;
use crate::lease::verdict::Judged;
use crate::terminal::progress::Progress;

const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf,application/json";
const LEASES_BETWEEN_UPDATES: usize = 4096;

/// The part of a selection that the API server applies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
}

impl Scope {
    pub fn in_namespace(&self, namespace: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            ..self.clone()
        }
    }

    pub fn named(mut self, name: &str) -> Self {
        let separator = if self.fields.is_empty() { "" } else { "," };
        self.fields = format!(
            "{}{separator}{}",
            self.fields,
            field_is("metadata.name", name)
        );
        self
    }

    pub(super) fn path(&self) -> Path {
        let leases = Path::to(API_VERSION, "leases", self.namespace.as_deref());
        leases
            .with("labelSelector", &self.labels)
            .with("fieldSelector", &self.fields)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only what the rules need.
    Record,
    /// With [`Judged::object`].
    Whole,
}

pub struct Listing {
    pub leases: Vec<Judged>,
    /// Where a watch takes over.
    pub version: String,
    /// When it was asked for, on the monotonic clock.
    pub began: Seconds,
}

pub(super) fn path_of(key: &Key) -> Path {
    Path::to(API_VERSION, "leases", Some(&key.namespace)).named(&key.name)
}

pub(super) async fn one_lease(reply: Reply) -> Result<Judged, Failure> {
    let moment = reply.moment;
    Judged::from_json(&reply.text().await?, moment).map_err(Failure::garbled)
}

impl Cluster {
    /// One request with no pages: it is the server's cheapest, and all of it has one time.
    pub async fn list(
        &self,
        scope: &Scope,
        detail: Detail,
        patience: Patience,
    ) -> Result<Listing, Failure> {
        let path = scope.path();
        let call = Call::get(
            &path,
            if detail == Detail::Record {
                PROTOBUF_OR_JSON
            } else {
                JSON
            },
        );
        self.exchange(&call, patience, async |reply: Reply| {
            let progress = matches!(patience, Patience::Full).then(Progress::new);
            if reply.is_protobuf {
                from_protobuf(reply, progress).await
            } else {
                from_json(reply, detail, progress).await
            }
        })
        .await
    }

    /// `None` if it does not exist.
    pub async fn lease(&self, key: &Key, patience: Patience) -> Result<Option<Judged>, Failure> {
        match self
            .exchange(&Call::get(&path_of(key), JSON), patience, one_lease)
            .await
        {
            Err(failure) if failure.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }
}

fn count(progress: Option<&Progress>, leases: &[Judged]) {
    if let Some(progress) = progress.filter(|_| leases.len().is_multiple_of(LEASES_BETWEEN_UPDATES))
    {
        progress.set(&format!("read {} Leases", leases.len()));
    }
}

async fn from_protobuf(mut reply: Reply, progress: Option<Progress>) -> Result<Listing, Failure> {
    let (mut decoder, mut leases, moment) = (ListDecoder::default(), Vec::new(), reply.moment);
    while let Some(chunk) = reply.chunk().await? {
        let found = |lease| {
            leases.push(Judged::new(lease, moment));
            count(progress.as_ref(), &leases);
        };
        decoder.feed(&chunk, found).map_err(Failure::garbled)?;
    }
    Ok(Listing {
        leases,
        began: reply.began.as_secs_f64(),
        version: decoder.finish().map_err(Failure::garbled)?,
    })
}

async fn from_json(
    reply: Reply,
    detail: Detail,
    progress: Option<Progress>,
) -> Result<Listing, Failure> {
    let (moment, began) = (reply.moment, reply.began.as_secs_f64());
    let text = reply.text().await?;
    let list: List<&RawValue> = serde_json::from_str(&text).map_err(Failure::garbled)?;
    let mut leases = Vec::with_capacity(list.items.len());
    for item in list.items {
        let judged = match detail {
            Detail::Record => Lease::from_json(item.get()).map(|lease| Judged::new(lease, moment)),
            Detail::Whole => Judged::from_json(item.get(), moment),
        };
        leases.push(judged.map_err(Failure::garbled)?);
        count(progress.as_ref(), &leases);
    }
    Ok(Listing {
        leases,
        began,
        version: list.metadata.resource_version,
    })
}
