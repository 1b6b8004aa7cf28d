//! Finds the admission webhooks that see Lease updates.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhook,
    ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use kube::{Resource, ResourceExt};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::diagnosis::evidence::{Observed, Webhook};
use crate::dump::Dump;
use crate::facts::related;
use crate::model::record::{Key, Labels, Lease};

/// The fields that both kinds of configuration have.
#[derive(serde::Deserialize)]
struct Configuration {
    metadata: kube::api::ObjectMeta,
    webhooks: Option<Vec<ValidatingWebhook>>,
}

/// The webhooks whose rules cover Lease updates, before their selectors are applied.
#[derive(Default)]
pub struct LeaseWebhooks {
    /// Each with its configuration, as `kind/name`.
    webhooks: Vec<(String, ValidatingWebhook)>,
    namespaces: HashMap<String, Labels>,
}

impl LeaseWebhooks {
    pub async fn read(cluster: &Cluster) -> Result<Self, Failure> {
        let (mut webhooks, mutating) = tokio::try_join!(
            of_kind::<ValidatingWebhookConfiguration>(cluster),
            of_kind::<MutatingWebhookConfiguration>(cluster),
        )?;
        webhooks.extend(mutating);
        if webhooks.is_empty() {
            return Ok(Self::default());
        }
        // A namespace whose labels cannot be read is taken to be covered.
        let namespaces = related::namespaces(cluster).await.unwrap_or_default();
        Ok(Self {
            webhooks,
            namespaces,
        })
    }

    /// `None` if the dump has no webhook configurations.
    pub fn saved(dump: &Dump) -> Option<Self> {
        let validating = saved_of_kind::<ValidatingWebhookConfiguration>(dump);
        let mutating = saved_of_kind::<MutatingWebhookConfiguration>(dump);
        if validating.is_none() && mutating.is_none() {
            return None;
        }
        let namespaces: Vec<Namespace> = dump.objects.list("Namespace").unwrap_or_default();
        Some(Self {
            webhooks: validating.into_iter().chain(mutating).flatten().collect(),
            namespaces: namespaces
                .into_iter()
                .map(|namespace| (namespace.name_any(), namespace.labels().clone()))
                .collect(),
        })
    }

    /// Leaves out a webhook whose selectors leave out all of `leases`.
    pub fn covering(&self, leases: &[Observed]) -> Vec<Webhook> {
        let mut covering = Vec::new();
        for (configuration, webhook) in &self.webhooks {
            let by_namespace = selector(webhook.namespace_selector.clone());
            let by_object = selector(webhook.object_selector.clone());
            let is_spared = |lease: &&Lease| {
                let namespace_labels = self.namespaces.get(&lease.key.namespace);
                !by_object.matches(&lease.labels)
                    || namespace_labels.is_some_and(|labels| !by_namespace.matches(labels))
            };
            let spared = leases
                .iter()
                .map(|observed| &*observed.judged.lease)
                .filter(is_spared);
            let spared: HashSet<Key> = spared.map(|lease| lease.key.clone()).collect();
            if spared.is_empty() || spared.len() < leases.len() {
                covering.push(Webhook {
                    name: webhook.name.clone(),
                    configuration: configuration.clone(),
                    fails_closed: webhook.failure_policy.as_deref() != Some("Ignore"),
                    spared,
                });
            }
        }
        covering
    }
}

impl Configuration {
    fn lease_webhooks(self, kind: &str) -> impl Iterator<Item = (String, ValidatingWebhook)> {
        let name = format!(
            "{}/{}",
            kind.to_lowercase(),
            self.metadata.name.unwrap_or_default()
        );
        self.webhooks
            .into_iter()
            .flatten()
            .filter(|webhook| webhook.rules.iter().flatten().any(covers_lease_updates))
            .map(move |webhook| (name.clone(), webhook))
    }
}

async fn of_kind<K: Resource<DynamicType = ()>>(
    cluster: &Cluster,
) -> Result<Vec<(String, ValidatingWebhook)>, Failure> {
    let mut found = Vec::new();
    let keep =
        |configuration: Configuration| found.extend(configuration.lease_webhooks(&K::kind(&())));
    cluster
        .each(
            &collection::<K>(None),
            &ListParams::default(),
            View::Whole,
            keep,
        )
        .await?;
    Ok(found)
}

fn saved_of_kind<K: Resource<DynamicType = ()>>(
    dump: &Dump,
) -> Option<Vec<(String, ValidatingWebhook)>> {
    let kind = K::kind(&());
    let configurations: Vec<Configuration> = dump.objects.list(&kind)?;
    Some(
        configurations
            .into_iter()
            .flat_map(|configuration| configuration.lease_webhooks(&kind))
            .collect(),
    )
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
