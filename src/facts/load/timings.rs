//! Loads what gives the elections' timings and priority: settings, the time between renewals, and FlowSchemas.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::core::Request;
use tokio::time::{Instant, timeout_at};

use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::cluster::reads::{View, collection};
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::watch::{Watch, WatchChange};
use crate::facts::Source;
use crate::facts::case::Case;
use crate::facts::load::{self, Loader, Place};
use crate::facts::lookup::{FEW, read_objects};
use crate::facts::store::Facts;
use crate::model::flow_schema::FlowSchemas;
use crate::model::need::Need;
use crate::model::record::NODE_LEASE_NAMESPACE;
use crate::model::record::{Key, Lease};
use crate::model::timings::Timing;
use crate::model::timings::reading::Certainty;
use crate::model::timings::settings::Settings;
use crate::model::verdict::State;

/// A renewal is waited for until this long after the Leases were listed. Nearly every elector renews sooner.
const RENEWAL_WAIT: Duration = Duration::from_millis(5500);
/// The server needs a moment to send the renewals that it has had since the list.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// Kubernetes has v1 from 1.29, and v1beta3 from 1.26.
const FLOW_CONTROL_VERSIONS: [&str; 3] = ["v1", "v1beta3", "v1beta2"];

/// Adds what `risks` needs to facts that were loaded for a diagnosis, so that it can read them once they are saved.
/// A server that has just failed is asked no more, and no renewal is waited for.
pub async fn add_timings(source: &Source, mut facts: Facts) -> Facts {
    let Some(cluster) = source.cluster().filter(|_| facts.failure().is_none()) else {
        return facts;
    };
    let request = load::Request {
        needs: &[Need::Settings, Need::ConfigMaps, Need::FlowSchemas],
        place: Place::Cluster,
        deadline: None,
    };
    let now = facts.now;
    let loader = Loader::new(source, cluster, &mut facts, &request);
    loader.timings(&mut facts).boxed_local().await;
    Facts {
        now,
        ..loader.finish(facts)
    }
}

impl Loader<'_> {
    pub(super) async fn timings(&self, facts: &mut Facts) {
        let settings = async {
            self.containers(facts).await;
            self.config_maps(facts).await
        };
        let (config_maps, schemas) =
            tokio::join!(settings, self.part(Need::FlowSchemas, self.flow_schemas()));
        facts.config_maps = config_maps;
        facts.flow_schemas = schemas.unwrap_or_default();

        let intervals = self.part(Need::RetryPeriods, self.intervals(facts)).await;
        for (position, interval) in intervals.unwrap_or_default() {
            facts.leases[position].watched.interval = Some(interval.as_secs_f64());
        }
    }

    fn of_elections<T>(&self, facts: &Facts, choose: impl Fn(&Case) -> Option<T>) -> Vec<T> {
        self.with_cases(&facts.leases, |cases| {
            let elections = cases
                .iter()
                .filter(|it| it.is_election() && !it.observed.is_context);
            elections.filter_map(choose).collect()
        })
    }

    /// The workloads' templates are a fraction of the size of their Pods, so of many elections only the odd Pod is read.
    async fn containers(&self, facts: &Facts) {
        if !self.needs(Need::Settings) {
            return;
        }
        let ids = self.of_elections(facts, |case| case.certain_workload().cloned());
        let ids = BTreeSet::from_iter(ids);
        self.look(Need::Settings, read_objects(&self.reader, &ids))
            .await;
        let pods = self.of_elections(facts, |case| {
            let inventory = self.reader.inventory();
            let has_template = case
                .workload_object(&inventory)
                .is_some_and(|it| !it.has_older_pods);
            let pod = case.electing_pod()?;
            (ids.len() <= FEW || !has_template).then(|| pod.key.clone())
        });
        self.look(
            Need::Settings,
            self.reader.whole_pods(pods.into_iter().collect()),
        )
        .await;
    }

    async fn config_maps(&self, facts: &Facts) -> HashMap<Key, Settings> {
        if !self.needs(Need::ConfigMaps) {
            return HashMap::new();
        }
        let keys = BTreeSet::from_iter(
            self.of_elections(facts, |case| case.config_map(&self.reader.inventory())),
        );
        let read = async |key: Key| {
            let config_maps = collection::<ConfigMap>(Some(&key.namespace));
            let read = self.cluster.get::<ConfigMap>(&config_maps, &key.name);
            let config_map = self.part(Need::ConfigMaps, read).await??;
            Some((
                key,
                Settings::in_config_map(config_map.data.iter().flatten()),
            ))
        };
        join_all(keys.into_iter().map(read))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// There are none on a server that has no priority levels.
    async fn flow_schemas(&self) -> Result<FlowSchemas, Failure> {
        let mut schemas = Vec::new();
        for version in FLOW_CONTROL_VERSIONS {
            let path = Request::new(format!(
                "/apis/flowcontrol.apiserver.k8s.io/{version}/flowschemas"
            ));
            let keep = |schema| schemas.push(schema);
            match self
                .cluster
                .each(&path, &ListParams::default(), View::Whole, keep)
                .await
            {
                Ok(()) => break,
                Err(failure) if failure.is_not_found() => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(FlowSchemas::new(schemas))
    }

    /// The time from the listed renewal to the next, for each leader whose retry period was not read, by position.
    /// The watch starts where the list ended, so the time that the other facts took counts towards the wait.
    async fn intervals(&self, facts: &Facts) -> Result<Vec<(usize, Duration)>, Failure> {
        let unread = self.of_elections(facts, |case| {
            let inventory = self.reader.inventory();
            let reading = case.reading(&inventory, &facts.config_maps);
            let is_unread = reading.basis(Timing::RetryPeriod).certainty() == Certainty::Assumed;
            (is_unread && case.state() == State::Held).then(|| case.key.clone())
        });
        let unread = BTreeSet::from_iter(unread);
        let mut waiting: HashMap<&Key, (usize, &Lease)> = HashMap::new();
        for (position, observed) in facts.leases.iter().enumerate() {
            if unread.contains(observed.key()) {
                waiting.insert(observed.key(), (position, &observed.judged.lease));
            }
        }
        let Some(latest) = waiting
            .values()
            .map(|(_, lease)| *lease)
            .max_by_key(|it| (it.write_time, it.own_time()))
        else {
            return Ok(Vec::new());
        };
        let mut scope = Scope::default().in_namespace(Some(&latest.key.namespace));
        if unread
            .iter()
            .any(|key| key.namespace != latest.key.namespace)
        {
            scope.namespace = None;
            scope.fields = format!("metadata.namespace!={NODE_LEASE_NAMESPACE}");
        }
        let (leases, from) = (scope.collection(), &latest.resource_version);
        let length = 2 * RENEWAL_WAIT;
        let mut watch = Watch::open(
            self.cluster,
            &leases,
            scope.list_params(),
            from,
            length,
            TimeoutPolicy::Retry,
        )
        .await?;
        let since_list = self
            .cluster
            .clock
            .now()
            .duration_since(facts.now)
            .unwrap_or_default();
        let deadline = Instant::now() + RENEWAL_WAIT.saturating_sub(since_list).max(SHORTEST_WAIT);

        let mut intervals = Vec::new();
        while !waiting.is_empty()
            && matches!(timeout_at(deadline, watch.receive()).await, Ok(Ok(true)))
        {
            while let Some(change) = next_change(&mut watch) {
                if let WatchChange::Written(lease) = change
                    && let Some(&(position, listed)) = waiting.get(&lease.key)
                    && lease.own_time() > listed.own_time()
                {
                    waiting.remove(&lease.key);
                    intervals.extend(interval(listed, &lease).map(|it| (position, it)));
                }
            }
        }
        Ok(intervals)
    }
}

/// A watch that breaks only leaves a retry period assumed, and the output marks it so.
fn next_change(watch: &mut Watch) -> Option<WatchChange<Lease>> {
    watch.next_change(Lease::from_json).ok()?
}

/// A new leader renews at once, so the first interval of a leadership says nothing.
fn interval(before: &Lease, after: &Lease) -> Option<Duration> {
    if before.holder() != after.holder() || !after.was_renewed() {
        return None;
    }
    after.own_time()?.duration_since(before.own_time()?)
}
