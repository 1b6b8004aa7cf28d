//! Reads Leases. Every read is a consistent one: from a frozen cache, every Lease would look stale.

use k8s_openapi::api::coordination::v1::Lease as LeaseObject;
use kube::api::{GetParams, ListParams};
use kube::core::Request;
use serde_json::value::RawValue;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::notice::Notice;
use crate::cluster::protobuf::ListDecoder;
use crate::cluster::reads::{collection, field_is};
use crate::cluster::request::{Call, List, Reply, TimeoutPolicy};
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::tracker::Seconds;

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

    pub fn collection(&self) -> Request {
        collection::<LeaseObject>(self.namespace.as_deref())
    }

    pub fn list_params(&self) -> ListParams {
        let given = |selector: &String| Some(selector.clone()).filter(|text| !text.is_empty());
        ListParams {
            label_selector: given(&self.labels),
            field_selector: given(&self.fields),
            ..ListParams::default()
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only what the rules need.
    Record,
    /// With [`Judged::object`].
    Whole,
}

pub struct LeaseList {
    pub leases: Vec<Judged>,
    /// Where a watch takes over.
    pub resource_version: String,
    /// When it was asked for, on the monotonic clock.
    pub began: Seconds,
}

impl Cluster {
    /// Lists Leases in one request. That is cheapest for the server, and gives them all one time.
    pub async fn list(
        &self,
        scope: &Scope,
        detail: Detail,
        timeout_policy: TimeoutPolicy,
    ) -> Result<LeaseList, Failure> {
        let mut call = Call::new(scope.collection().list(&scope.list_params()))?;
        if detail == Detail::Record {
            call = call.accept(PROTOBUF_OR_JSON);
        }
        let shows_progress = matches!(timeout_policy, TimeoutPolicy::Retry);
        let count = |leases: usize| {
            if shows_progress && leases.is_multiple_of(LEASES_BETWEEN_UPDATES) {
                (self.notify)(Notice::ListProgress { leases });
            }
        };
        let decode = async |reply: Reply| {
            let times = (reply.dated, reply.moment);
            let list = if reply.is_protobuf {
                from_protobuf(reply, count).await?
            } else {
                from_json(reply, detail, count).await?
            };
            Ok((list, times))
        };
        let list = self.exchange(&call, timeout_policy, decode).await;
        (self.notify)(Notice::ListEnded);
        let (mut list, (dated, judged_at)) = list?;
        self.check_verdicts(&mut list.leases, dated, judged_at)
            .await;
        Ok(list)
    }

    /// Reads one Lease, or gives `None` if it does not exist.
    pub async fn lease(
        &self,
        key: &Key,
        timeout_policy: TimeoutPolicy,
    ) -> Result<Option<Judged>, Failure> {
        let leases = collection::<LeaseObject>(Some(&key.namespace));
        let call = Call::new(leases.get(&key.name, &GetParams::default()))?;
        let decode = async |reply: Reply| {
            let (dated, moment) = (reply.dated, reply.moment);
            let judged = Judged::from_json(&reply.text().await?, moment, self.systems);
            Ok(([judged.map_err(Failure::garbled)?], dated, moment))
        };
        match self.exchange(&call, timeout_policy, decode).await {
            Ok((mut one, dated, judged_at)) => {
                self.check_verdicts(&mut one, dated, judged_at).await;
                Ok(one.into_iter().next())
            }
            Err(failure) if failure.is_not_found() => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}

async fn from_protobuf(mut reply: Reply, count: impl Fn(usize)) -> Result<LeaseList, Failure> {
    let mut decoder = ListDecoder::default();
    let mut leases = Vec::new();
    let (moment, systems) = (reply.moment, reply.systems);
    while let Some(chunk) = reply.chunk().await? {
        let found = |lease| {
            leases.push(Judged::new(lease, moment, systems));
            count(leases.len());
        };
        decoder.feed(&chunk, found).map_err(Failure::garbled)?;
    }
    Ok(LeaseList {
        leases,
        began: reply.began.as_secs_f64(),
        resource_version: decoder.finish().map_err(Failure::garbled)?,
    })
}

async fn from_json(
    reply: Reply,
    detail: Detail,
    count: impl Fn(usize),
) -> Result<LeaseList, Failure> {
    let (moment, systems) = (reply.moment, reply.systems);
    let began = reply.began.as_secs_f64();
    let text = reply.text().await?;
    let list: List<&RawValue> = serde_json::from_str(&text).map_err(Failure::garbled)?;
    let mut leases = Vec::with_capacity(list.items.len());
    for item in list.items {
        let judged = match detail {
            Detail::Record => {
                Lease::from_json(item.get()).map(|lease| Judged::new(lease, moment, systems))
            }
            Detail::Whole => Judged::from_json(item.get(), moment, systems),
        };
        leases.push(judged.map_err(Failure::garbled)?);
        count(leases.len());
    }
    Ok(LeaseList {
        leases,
        began,
        resource_version: list.metadata.resource_version.unwrap_or_default(),
    })
}
