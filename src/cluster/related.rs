//! Reads the objects around a Lease: its Events, twins and candidates, and what may claim it.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::join_all;
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::path::{Path, field_is};
use super::request::{JSON, METADATA_ONLY};
use super::{Cluster, Failure};
use crate::lease::advice::is_kubelet;
use crate::lease::leftover::Claims;
use crate::lease::record::{Key, Labels, Lease, Owner};
use crate::lease::release::change::{Twin, TwinKind};
use crate::lease::time::Time;
use crate::lease::verdict::Judged;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A Kubernetes Event about a Lease: the only history that it has.
#[derive(Clone, Debug)]
pub struct Happened {
    pub lease: Key,
    pub time: Time,
    /// When the first of `count` alike happened.
    pub first: Time,
    pub count: i64,
    pub reason: String,
    pub message: String,
}

/// A process that stands for a Lease under coordinated leader election.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    #[serde(skip)]
    pub name: String,
    pub lease_name: String,
    pub binary_version: Option<String>,
    pub renew_time: Option<Time>,
}

pub(super) fn twin_path(key: &Key, kind: TwinKind) -> Path {
    let resource = match kind {
        TwinKind::ConfigMap => "configmaps",
        TwinKind::Endpoints => "endpoints",
    };
    Path::to("v1", resource, Some(&key.namespace)).named(&key.name)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Cluster {
    /// Oldest first. `field` narrows them, as to one Lease's name or to one reason.
    pub async fn events(
        &self,
        namespace: Option<&str>,
        field: &str,
        value: &str,
    ) -> Result<Vec<Happened>, Failure> {
        let selector = format!("involvedObject.kind=Lease,{}", field_is(field, value));
        let events: Vec<Value> = self
            .all(
                &Path::to("v1", "events", namespace).with("fieldSelector", &selector),
                JSON,
            )
            .await?;
        let happened = events.iter().filter_map(|event| {
            let about = &event["involvedObject"];
            let times = [
                &event["lastTimestamp"],
                &event["eventTime"],
                &event["metadata"]["creationTimestamp"],
            ];
            // Other API groups have a kind named Lease too.
            let group = text(&about["apiVersion"]);
            let time = times.iter().find_map(|time| text(time).parse().ok())?;
            (group.is_empty() || group.starts_with("coordination.k8s.io")).then_some(Happened {
                lease: Key::new(text(&about["namespace"]), text(&about["name"])),
                time,
                first: text(&event["firstTimestamp"]).parse().unwrap_or(time),
                count: event["count"].as_i64().unwrap_or(1),
                reason: text(&event["reason"]).to_owned(),
                message: text(&event["message"]).to_owned(),
            })
        });
        let mut happened: Vec<Happened> = happened.collect();
        happened.sort_by_key(|event| event.time);
        Ok(happened)
    }

    /// The leader record on the object of this kind that has the Lease's name, if there is one.
    pub async fn twin(&self, key: &Key, kind: TwinKind) -> Result<Option<Twin>, Failure> {
        Ok(self
            .find(&twin_path(key, kind))
            .await?
            .and_then(|object| Twin::read(kind, &object)))
    }

    /// The Lease's other halves, and the kinds that the user may not read.
    pub async fn twins(&self, lease: &Lease) -> Result<(Vec<Twin>, Vec<TwinKind>), Failure> {
        let kinds = [TwinKind::ConfigMap, TwinKind::Endpoints];
        let (mut twins, mut forbidden) = (Vec::new(), Vec::new());
        for (kind, found) in kinds
            .into_iter()
            .zip(join_all(kinds.map(|kind| self.twin(&lease.key, kind))).await)
        {
            match found {
                Err(failure) if failure.is_forbidden() => forbidden.push(kind),
                found => twins.extend(found?.filter(|twin| twin.mirrors(lease))),
            }
        }
        Ok((twins, forbidden))
    }

    /// Empty where the API has no LeaseCandidates.
    pub async fn candidates(&self, key: &Key) -> Result<Vec<Candidate>, Failure> {
        for version in ["v1", "v1beta1", "v1alpha2"] {
            let path = Path::to(
                &format!("coordination.k8s.io/{version}"),
                "leasecandidates",
                Some(&key.namespace),
            );
            let objects = match self.all::<Value>(&path, JSON).await {
                Err(failure) if failure.is(StatusCode::NOT_FOUND) => continue,
                objects => objects?,
            };
            let candidate = |object: &Value| {
                Some(Candidate {
                    name: text(&object["metadata"]["name"]).to_owned(),
                    ..Candidate::deserialize(&object["spec"]).ok()?
                })
            };
            return Ok(objects
                .iter()
                .filter_map(candidate)
                .filter(|candidate| candidate.lease_name == key.name)
                .collect());
        }
        Ok(Vec::new())
    }

    /// With their labels.
    pub async fn namespaces(&self) -> Result<HashMap<String, Labels>, Failure> {
        let objects: Vec<Value> = self
            .all(&Path::to("v1", "namespaces", None), METADATA_ONLY)
            .await?;
        let labels =
            |object: &Value| Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
        Ok(objects
            .iter()
            .map(|object| (text(&object["metadata"]["name"]).to_owned(), labels(object)))
            .collect())
    }

    /// What may still want these Leases, all of whose holders are known to be gone.
    pub async fn claims(&self, leases: &[&Judged]) -> Claims {
        let mut claims = Claims::default();
        let mut owners = HashSet::new();
        for judged in leases {
            for owner in &judged.lease.owners {
                // An orphaned heartbeat's Node has just been looked for.
                let known_dead = is_kubelet(judged)
                    && owner.kind == "Node"
                    && owner.name == judged.lease.key.name;
                let set = if known_dead {
                    &mut claims.dead_owners
                } else {
                    &mut owners
                };
                set.insert((judged.lease.key.namespace.clone(), owner.clone()));
            }
        }
        let dead = join_all(
            owners
                .iter()
                .map(|(namespace, owner)| self.is_dead(namespace, owner)),
        )
        .await;
        claims.dead_owners.extend(
            owners
                .into_iter()
                .zip(dead)
                .filter(|(_, dead)| *dead == Some(true))
                .map(|(owner, _)| owner),
        );

        let namespaces: BTreeSet<&str> = leases
            .iter()
            .map(|judged| judged.lease.key.namespace.as_str())
            .collect();
        let namespace = match namespaces.len() {
            0 => return claims,
            1 => namespaces.first().copied(),
            _ => None,
        };
        for (kind, path) in [
            ("Role", Path::to(RBAC, "roles", namespace)),
            ("ClusterRole", Path::to(RBAC, "clusterroles", None)),
        ] {
            let listed = self
                .each(&path, JSON, |role| {
                    note_role(kind, &role, &mut claims.roles)
                })
                .await;
            claims.roles_unreadable |= listed.is_err();
        }
        claims
    }

    /// `None` if it cannot be told.
    async fn is_dead(&self, namespace: &str, owner: &Owner) -> Option<bool> {
        let api: Value = self.get(&Path::api(&owner.api_version)).await.ok()?;
        let resource = items(&api["resources"])
            .find(|it| it["kind"] == *owner.kind && !text(&it["name"]).contains('/'))?;
        let path = Path::to(
            &owner.api_version,
            text(&resource["name"]),
            (resource["namespaced"] == true).then_some(namespace),
        );
        let object: Option<Value> = self.find(&path.named(&owner.name)).await.ok()?;
        Some(object.is_none_or(|object| object["metadata"]["uid"] != *owner.uid))
    }
}

fn note_role(kind: &str, role: &Value, roles: &mut HashMap<Key, String>) {
    let metadata = &role["metadata"];
    let about_leases = |rule: &&Value| {
        items(&rule["resources"]).any(|resource| resource == "leases" || resource == "*")
    };
    for name in items(&role["rules"])
        .filter(about_leases)
        .flat_map(|rule| items(&rule["resourceNames"]))
    {
        roles.insert(
            Key::new(text(&metadata["namespace"]), text(name)),
            format!("{kind} {}", text(&metadata["name"])),
        );
    }
}
