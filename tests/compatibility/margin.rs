//! When a Lease became free. A release that frees it too early is wrong even if no standby happens to take it.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio_util::sync::CancellationToken;

use lab::kubelet::spawn_until;
use lab::namespace::Namespace;

/// Runs `action`, and returns when a watch first showed a Lease of `ns` with no holder meanwhile.
pub fn first_freed<T>(ns: &Namespace, action: impl FnOnce() -> T) -> (T, Option<Timestamp>) {
    let leases = kube::Api::<Lease>::namespaced(ns.lab.api().client.clone(), &ns.name);
    let freed = Arc::new(Mutex::new(None));
    let (done, seen) = (CancellationToken::new(), freed.clone());
    spawn_until(&done, async move {
        let time = until_free(leases).await.unwrap();
        *seen.lock().unwrap() = time;
    });
    let result = action();
    done.cancel();
    let freed = *freed.lock().unwrap();
    (result, freed)
}

async fn until_free(leases: kube::Api<Lease>) -> kube::Result<Option<Timestamp>> {
    let list = leases.list(&ListParams::default()).await?;
    let resource_version = list.metadata.resource_version.unwrap_or_default();
    let mut events = std::pin::pin!(
        leases
            .watch(&WatchParams::default(), &resource_version)
            .await?
    );
    while let Some(event) = events.try_next().await? {
        let WatchEvent::Modified(lease) = event else {
            continue;
        };
        let holder = lease.spec.and_then(|spec| spec.holder_identity);
        if holder.unwrap_or_default().is_empty() {
            return Ok(Some(Timestamp::now()));
        }
    }
    Ok(None)
}
