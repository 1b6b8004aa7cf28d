//! Gathers evidence from a source and diagnoses it, for `doctor`, for metrics and for hints.

use std::time::Duration;

use kube::api::ListParams;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::cluster::request::Call;
use crate::diagnosis::checks::api;
use crate::diagnosis::evidence::{Evidence, NODE_LEASE_NAMESPACE};
use crate::diagnosis::finding::Check;
use crate::diagnosis::ignore::Ignore;
use crate::diagnosis::report::{Diagnosis, LeaseDiagnosis, diagnose, diagnose_each};
use crate::diagnosis::skipped::SkipReason;
use crate::dump::Dump;
use crate::error::Result;
use crate::facts::errors::request_error;
use crate::facts::evidence::probes::probe;
use crate::facts::evidence::watching::watch_leases;
use crate::facts::evidence::{around, legacy, logs, saved};
use crate::facts::pod_logs::LogGap;
use crate::facts::{Source, Store};
use crate::model::holder::Reason;
use crate::model::judged::Judged;
use crate::model::time::Time;

/// A hint is an extra, so it is given from the Lease and its holder alone if more takes longer than this.
const HINT_TIME_LIMIT: Duration = Duration::from_secs(3);

pub struct DoctorOptions {
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub observe: Duration,
    pub ignore: Ignore,
}

pub struct Examination {
    pub diagnosis: Diagnosis,
    /// The one namespace that was looked at, if the user has no permission to list Leases in all.
    pub only_namespace: Option<String>,
    pub unread_logs: Vec<LogGap>,
}

/// Makes every check. It fails if the server cannot be reached, or the user has no permission to list Leases.
pub async fn examine(source: &Source, options: &DoctorOptions) -> Result<Examination> {
    let namespace = options.namespace.as_deref();
    let mut only_namespace = None;
    let evidence = match &source.store {
        Store::Dump(dump) => in_dump(dump, namespace),
        Store::Cluster(cluster) => {
            let mut gathered = in_cluster(cluster, namespace, options.observe).await;
            if namespace.is_none() && gathered.as_ref().is_err_and(Failure::is_forbidden) {
                let own = cluster.connection.namespace();
                only_namespace = Some(own.to_owned());
                gathered = in_cluster(cluster, Some(own), options.observe).await;
            }
            gathered.map_err(|failure| request_error(cluster, "list Leases", failure))?
        }
    };
    let mut diagnosis = diagnose(&evidence, &options.ignore);
    let mut unread_logs = Vec::new();
    // Logs come through the API server, so a sick one is spared them.
    if !api::is_slow(&evidence.reads) {
        unread_logs =
            logs::add_causes(source, &evidence, diagnosis.findings.iter_mut().collect()).await;
    }
    Ok(Examination {
        diagnosis,
        only_namespace,
        unread_logs,
    })
}

/// Diagnoses the Leases that a long-running observer follows, with every check but `api-slow` and `legacy-lock`.
pub async fn from_watch(
    cluster: &Cluster,
    namespace: Option<&str>,
    mut evidence: Evidence,
    ignore: &Ignore,
) -> Diagnosis {
    around::all_leases(cluster, namespace, &mut evidence).await;
    diagnose(&evidence, ignore)
}

/// Diagnoses a few Leases whose holders have been looked up, quickly enough for a hint. The order is kept.
pub async fn briefly(source: &Source, leases: &[&Judged]) -> Vec<LeaseDiagnosis> {
    let alone = || Evidence::of(leases.iter().map(|judged| (*judged).clone()));
    let mut evidence = alone();
    match &source.store {
        _ if leases.is_empty() => {}
        Store::Dump(dump) => {
            saved::add_other_leases(dump, &mut evidence);
            saved::complete(dump, &mut evidence);
        }
        // A look-up that has just failed would only fail again.
        Store::Cluster(_) if leases.iter().any(|judged| has_gap(judged)) => {}
        Store::Cluster(cluster) => {
            if tokio::time::timeout(HINT_TIME_LIMIT, around::for_hints(cluster, &mut evidence))
                .await
                .is_err()
            {
                evidence = alone();
            }
        }
    }
    diagnose_each(&evidence, leases.len())
}

fn has_gap(judged: &Judged) -> bool {
    let reason = judged
        .holder
        .as_ref()
        .and_then(|holder| holder.reason.as_ref());
    matches!(reason, Some(Reason::Gap(_)))
}

async fn in_cluster(
    cluster: &Cluster,
    namespace: Option<&str>,
    observe: Duration,
) -> Result<Evidence, Failure> {
    // A login must not be timed as a slow read.
    cluster.connection.session().await.map_err(Failure::Setup)?;
    let scope = Scope::default().in_namespace(namespace);
    let one_lease = Call::new(scope.collection().list(&ListParams::default().limit(1)))?;
    let version = Call::path("/version")?;
    let (mut evidence, reads, versions) = tokio::try_join!(
        watch_leases(cluster, &scope, observe),
        probe(cluster, &one_lease, observe),
        async { Ok(probe(cluster, &version, observe).await.unwrap_or_default()) },
    )?;
    if versions
        .iter()
        .chain(&reads)
        .any(|probe| probe.failure.is_none())
    {
        evidence.local_skew = Time::from(jiff::Timestamp::now()).seconds_since(cluster.clock.now());
    }
    evidence.reads = reads;
    evidence.versions = versions;
    // The rest is read afterwards, because it would slow the reads that are timed.
    if evidence.list_failure.is_some() {
        return Ok(evidence);
    }
    let ((), locks) = tokio::join!(
        around::all_leases(cluster, namespace, &mut evidence),
        legacy::leader_for_life_locks(cluster, namespace)
    );
    match locks {
        Ok(locks) => evidence.leader_for_life_locks = locks,
        Err(reason) => evidence.skip(&[Check::LegacyLock], &reason),
    }
    Ok(evidence)
}

fn in_dump(dump: &Dump, namespace: Option<&str>) -> Evidence {
    let is_wanted = |name: &str| namespace.is_none_or(|namespace| namespace == name);
    let leases = dump
        .leases
        .iter()
        .filter(|judged| is_wanted(&judged.lease.key.namespace));
    let mut evidence = Evidence::of(leases.cloned());
    evidence.skip(
        &[Check::ApiSlow, Check::LegacyLock],
        &SkipReason::NeedsCluster,
    );
    saved::complete(dump, &mut evidence);
    if is_wanted(NODE_LEASE_NAMESPACE) {
        evidence.nodes_without_lease = saved::nodes_without_lease(dump, &evidence);
    }
    evidence
}
