//! Finds the admission webhooks that see Lease updates.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhook,
    ValidatingWebhookConfiguration,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::diagnosis::evidence::{Observed, Webhook};
use crate::lease::record::Key;
use crate::source::related;

/// The fields that both kinds of configuration have.
#[derive(serde::Deserialize)]
struct Configuration {
    metadata: kube::api::ObjectMeta,
    webhooks: Option<Vec<ValidatingWebhook>>,
}

/// A webhook whose selectors leave out all of `leases` is left out itself.
pub(super) async fn webhooks(
    cluster: &Cluster,
    leases: &[Observed],
) -> Result<Vec<Webhook>, Failure> {
    let kinds = [
        (
            "validatingwebhookconfiguration",
            collection::<ValidatingWebhookConfiguration>(None),
        ),
        (
            "mutatingwebhookconfiguration",
            collection::<MutatingWebhookConfiguration>(None),
        ),
    ];
    let mut found: Vec<(String, ValidatingWebhook)> = Vec::new();
    for (kind, configurations) in kinds {
        let keep = |configuration: Configuration| {
            let name = format!("{kind}/{}", configuration.metadata.name.unwrap_or_default());
            for webhook in configuration.webhooks.unwrap_or_default() {
                if webhook.rules.iter().flatten().any(covers_lease_updates) {
                    found.push((name.clone(), webhook));
                }
            }
        };
        cluster
            .each(&configurations, &ListParams::default(), View::Whole, keep)
            .await?;
    }
    // A namespace whose labels cannot be read is taken to be covered.
    let namespaces = if found.is_empty() {
        HashMap::new()
    } else {
        related::namespaces(cluster).await.unwrap_or_default()
    };
    let mut webhooks = Vec::new();
    for (configuration, webhook) in found {
        let by_namespace = selector(webhook.namespace_selector);
        let by_object = selector(webhook.object_selector);
        let spared = leases
            .iter()
            .map(|observed| &observed.judged.lease)
            .filter(|lease| {
                let namespace_labels = namespaces.get(&lease.key.namespace);
                !by_object.matches(&lease.labels)
                    || namespace_labels.is_some_and(|labels| !by_namespace.matches(labels))
            });
        let spared: HashSet<Key> = spared.map(|lease| lease.key.clone()).collect();
        if spared.is_empty() || spared.len() < leases.len() {
            let fails_closed = webhook.failure_policy.as_deref() != Some("Ignore");
            webhooks.push(Webhook {
                name: webhook.name,
                configuration,
                fails_closed,
                spared,
            });
        }
    }
    Ok(webhooks)
}

fn selector(selector: Option<LabelSelector>) -> Selector {
    selector
        .and_then(|selector| selector.try_into().ok())
        .unwrap_or_default()
}

fn covers_lease_updates(rule: &RuleWithOperations) -> bool {
    let lists = |items: &Option<Vec<String>>, wanted: &str| {
        items
            .iter()
            .flatten()
            .any(|item| [wanted, "*", "*/*"].contains(&item.as_str()))
    };
    lists(&rule.api_groups, "coordination.k8s.io")
        && lists(&rule.resources, "leases")
        && lists(&rule.operations, "UPDATE")
        && rule.scope.as_deref() != Some("Cluster")
}
