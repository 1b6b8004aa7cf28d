//! Competes for a Lease with one of three crates: `elector CRATE LEASE DURATION DEADLINE INTERVAL`.
//!
//! None of them has a renew deadline, and none exits when it loses the Lease.

use std::error::Error;
use std::time::Duration;

use kube_leader_election::{LeaseLock, LeaseLockParams, LeaseLockResult};
use kube_lease_manager::LeaseManagerBuilder;
use kubert::lease::{ClaimParams, LeaseManager};
use openapi1::api::coordination::v1::Lease;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

type Outcome = Result<(), Box<dyn Error>>;

struct Candidate {
    identity: String,
    namespace: String,
    lease: String,
    duration: Duration,
    interval: Duration,
    leading: bool,
}

impl Candidate {
    fn set_leading(&mut self, leading: bool) {
        if leading != self.leading {
            tracing::info!("{} leading", if leading { "started" } else { "stopped" });
        }
        self.leading = leading;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, library, lease, duration, _, interval] = &arguments[..] else {
        return Err("usage: elector CRATE LEASE DURATION DEADLINE INTERVAL".into());
    };
    let levels = Targets::new()
        .with_default(LevelFilter::INFO)
        .with_target(library.replace('-', "_"), LevelFilter::DEBUG);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer())
        .with(levels)
        .init();
    let candidate = Candidate {
        identity: std::env::var("POD_NAME")?,
        namespace: std::env::var("POD_NAMESPACE")?,
        lease: lease.clone(),
        duration: Duration::from_secs(duration.parse()?),
        interval: Duration::from_secs(interval.parse()?),
        leading: false,
    };
    tracing::info!("campaigning");
    match library.as_str() {
        "kube-lease-manager" => lease_manager(candidate).await,
        "kubert" => kubert(candidate).await,
        "kube-leader-election" => leader_election(candidate).await,
        _ => Err(format!("unknown crate {library}").into()),
    }
}

async fn lease_manager(mut candidate: Candidate) -> Outcome {
    let manager = LeaseManagerBuilder::new(kube5::Client::try_default().await?, &candidate.lease)
        .with_namespace(&candidate.namespace)
        .with_identity(&candidate.identity)
        .with_duration(candidate.duration.as_secs())
        .with_grace((candidate.duration - candidate.interval).as_secs())
        .build()
        .await?;
    let (mut leading, task) = manager.watch().await;
    while leading.changed().await.is_ok() {
        candidate.set_leading(*leading.borrow_and_update());
    }
    task.await??;
    Ok(())
}

async fn kubert(mut candidate: Candidate) -> Outcome {
    let client = kube1::Client::try_default().await?;
    let api = kube1::Api::<Lease>::namespaced(client, &candidate.namespace);
    // kubert expects the Lease to exist. If it cannot be created or found, `init` says why.
    let mut lease = Lease::default();
    lease.metadata.name = Some(candidate.lease.clone());
    let _ = api.create(&Default::default(), &lease).await;
    let timings = ClaimParams {
        lease_duration: candidate.duration,
        renew_grace_period: candidate.duration - candidate.interval,
    };
    let manager = LeaseManager::init(api, &candidate.lease).await?;
    let (mut claims, _task) = manager.spawn(&candidate.identity, timings).await?;
    loop {
        let claim = claims.borrow_and_update().clone();
        candidate.set_leading(claim.is_current_for(&candidate.identity));
        tokio::select! {
            changed = claims.changed() => changed?,
            () = claim.expire(), if candidate.leading => {}
        }
    }
}

async fn leader_election(mut candidate: Candidate) -> Outcome {
    let options = LeaseLockParams {
        holder_id: candidate.identity.clone(),
        lease_name: candidate.lease.clone(),
        lease_ttl: candidate.duration,
    };
    let client = kube4::Client::try_default().await?;
    let lock = LeaseLock::new(client, &candidate.namespace, options);
    loop {
        let result = lock.try_acquire_or_renew().await;
        if let Err(error) = &result {
            tracing::error!("{error}");
        }
        candidate.set_leading(matches!(result, Ok(LeaseLockResult::Acquired(_))));
        tokio::time::sleep(candidate.interval).await;
    }
}
