//! Finds the admission webhooks that see Lease updates, and asks the server what they do to one.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhook,
    ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use kube::{Resource, ResourceExt};
use serde_json::json;
use tokio::time::Instant;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::facts::load::Loader;
use crate::facts::store::{DryRun, Observed, Webhook};
use crate::history::cause::errors::cause_of;
use crate::history::cause::kind::CauseKind;
use crate::model::gap::Gap;
use crate::model::need::Need;
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::model::write::Write;

use crate::dump::Dump;
use crate::facts::related;
use crate::model::record::{Key, Labels, Lease};

const DEFAULT_TIMEOUT_SECONDS: i32 = 10;
/// Most electors give a request 5 s, so a write that takes this long is as good as lost.
const DRY_RUN_LIMIT: Duration = Duration::from_secs(4);
const MOST_DRY_RUNS: usize = 32;
/// The usual `matchConditions` that no Lease update meets, without their spaces. Any other is not evaluated.
const NO_LEASES: [&str; 5] = [
    "!(request.resource.group=='coordination.k8s.io'&&request.resource.resource=='leases')",
    "!(request.resource.resource=='leases'&&request.resource.group=='coordination.k8s.io')",
    "request.resource.group!='coordination.k8s.io'",
    "request.resource.resource!='leases'",
    "request.kind.kind!='Lease'",
];

impl Loader<'_> {
    /// Tries a renewal of each covered Lease that has no live holder, and of one Lease for each webhook.
    pub(super) async fn dry_runs(
        &self,
        webhooks: &[Webhook],
        leases: &[Observed],
    ) -> HashMap<Key, DryRun> {
        let covers =
            |webhook: &Webhook, observed: &Observed| !webhook.spared.contains(observed.key());
        let is_unwritten = |it: &&Observed| {
            let verdict = &it.judged.verdict;
            verdict.kind != Type::Lock && verdict.state != State::Held
        };
        let mut unwritten: Vec<&Observed> = leases.iter().filter(is_unwritten).collect();
        unwritten.retain(|observed| webhooks.iter().any(|webhook| covers(webhook, observed)));
        unwritten.sort_by_key(|it| {
            (
                it.judged.verdict.state != State::Stale,
                it.judged.verdict.age(),
            )
        });
        let samples = webhooks
            .iter()
            .filter_map(|webhook| leases.iter().find(|it| covers(webhook, it)));
        let keys: BTreeSet<&Key> = unwritten
            .into_iter()
            .take(MOST_DRY_RUNS)
            .chain(samples)
            .map(Observed::key)
            .collect();
        let dry_run = async |key: &Key| {
            Some((
                key.clone(),
                self.part(Need::DryRuns, self.dry_run(key)).await??,
            ))
        };
        let answers: HashMap<Key, DryRun> = join_all(keys.iter().map(|key| dry_run(key)))
            .await
            .into_iter()
            .flatten()
            .collect();
        let is_stale =
            |it: &Observed| it.judged.verdict.state == State::Stale && keys.contains(it.key());
        if answers.is_empty() && self.needs(Need::DryRuns) && leases.iter().any(is_stale) {
            self.note_missing(Need::DryRuns, Gap::Forbidden);
        }
        answers
    }

    /// `None` for a user who may not write Leases.
    async fn dry_run(&self, key: &Key) -> Result<Option<DryRun>, Failure> {
        let renewal = json!({"spec": {"renewTime": self.cluster.clock.now().with_micros()}});
        let options = WriteOptions {
            timeout_policy: TimeoutPolicy::OneTryFor(DRY_RUN_LIMIT),
            dry_run: true,
        };
        let start = Instant::now();
        let failure = match self
            .cluster
            .write_lease(key, Write::Merge(renewal), options)
            .await
        {
            Ok(_) => return Ok(Some(DryRun::Accepted(start.elapsed().as_secs_f64()))),
            Err(Failure::TimedOut(limit)) => {
                return Ok(Some(DryRun::TimedOut(limit.as_secs_f64())));
            }
            Err(failure) => failure,
        };
        match cause_of(&failure.to_string()).kind() {
            CauseKind::Webhook | CauseKind::Policy => Ok(Some(DryRun::Denied(failure.to_string()))),
            _ if failure.is_forbidden() || failure.is_not_found() => Ok(None),
            _ => Err(failure),
        }
    }
}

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
            let spared: BTreeSet<Key> = spared.map(|lease| lease.key.clone()).collect();
            if spared.is_empty() || spared.len() < leases.len() {
                covering.push(Webhook {
                    name: webhook.name.clone(),
                    configuration: configuration.clone(),
                    fails_closed: webhook.failure_policy.as_deref() != Some("Ignore"),
                    has_conditions: conditions(webhook).next().is_some(),
                    timeout_seconds: webhook.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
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
            .filter(|webhook| !conditions(webhook).any(leaves_out_leases))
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

/// A webhook is called only if all of these are true.
fn conditions(webhook: &ValidatingWebhook) -> impl Iterator<Item = &str> {
    let conditions = webhook.match_conditions.iter().flatten();
    conditions.map(|it| it.expression.as_str())
}

fn leaves_out_leases(condition: &str) -> bool {
    let bare: String = condition.split_whitespace().collect();
    NO_LEASES.contains(&bare.replace('"', "'").as_str())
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
