//! Finds the admission webhooks that see Lease updates.

use std::collections::{HashMap, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::path::Path;
use crate::cluster::related::{items, text};
use crate::cluster::request::JSON;
use crate::cluster::{Cluster, Failure};
use crate::diagnosis::evidence::{Observed, Webhook};
use crate::lease::record::Key;

impl Cluster {
    /// A webhook whose selectors leave out all of `leases` is left out itself.
    pub(super) async fn webhooks(&self, leases: &[Observed]) -> Result<Vec<Webhook>, Failure> {
        let mut found: Vec<(String, Value)> = Vec::new();
        for kind in [
            "validatingwebhookconfiguration",
            "mutatingwebhookconfiguration",
        ] {
            let keep = |configuration: Value| {
                let name = format!("{kind}/{}", text(&configuration["metadata"]["name"]));
                let covering = items(&configuration["webhooks"])
                    .filter(|webhook| items(&webhook["rules"]).any(covers_lease_updates));
                found.extend(covering.map(|webhook| (name.clone(), webhook.clone())));
            };
            self.each(
                &Path::to("admissionregistration.k8s.io/v1", &format!("{kind}s"), None),
                JSON,
                keep,
            )
            .await?;
        }
        // A namespace whose labels cannot be read is taken to be covered.
        let namespaces = if found.is_empty() {
            HashMap::new()
        } else {
            self.namespaces().await.unwrap_or_default()
        };
        let webhook = |(configuration, webhook): (String, Value)| {
            let (by_namespace, by_object) = (
                selector(&webhook["namespaceSelector"]),
                selector(&webhook["objectSelector"]),
            );
            let spared = leases
                .iter()
                .map(|observed| &observed.judged.lease)
                .filter(|lease| {
                    !by_object.matches(&lease.labels)
                        || namespaces
                            .get(&lease.key.namespace)
                            .is_some_and(|labels| !by_namespace.matches(labels))
                });
            let spared: HashSet<Key> = spared.map(|lease| lease.key.clone()).collect();
            (spared.is_empty() || spared.len() < leases.len()).then(|| Webhook {
                name: text(&webhook["name"]).to_owned(),
                configuration,
                fails_closed: webhook["failurePolicy"] != "Ignore",
                spared,
            })
        };
        Ok(found.into_iter().filter_map(webhook).collect())
    }
}

fn selector(value: &Value) -> Selector {
    LabelSelector::deserialize(value)
        .ok()
        .and_then(|selector| selector.try_into().ok())
        .unwrap_or_default()
}

fn covers_lease_updates(rule: &Value) -> bool {
    let lists = |field: &str, wanted: &str| {
        items(&rule[field]).any(|item| [wanted, "*", "*/*"].contains(&text(item)))
    };
    lists("apiGroups", "coordination.k8s.io")
        && lists("resources", "leases")
        && lists("operations", "UPDATE")
        && rule["scope"] != "Cluster"
}
