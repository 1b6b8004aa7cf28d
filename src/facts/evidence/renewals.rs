//! Tells a holder that runs without a Pod or Node from one that has just stopped: only the first renews again.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::diagnosis::checks::renewing::hinges_on_a_renewal;
use crate::diagnosis::evidence::Evidence;
use crate::model::judged::Judged;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub enum RenewalSeen {
    Renewed,
    /// It was taken, freed or deleted, so the holder in question is no concern.
    Replaced,
    NotSeen,
}

/// Watches each Lease whose diagnosis depends on one more renewal, and gives its position with what was seen.
pub async fn wait_for_renewals(
    cluster: &Cluster,
    evidence: &Evidence,
    limit: Duration,
) -> Vec<(usize, RenewalSeen)> {
    let in_doubt = evidence
        .leases
        .iter()
        .enumerate()
        .filter(|(_, observed)| hinges_on_a_renewal(observed, &evidence.election(observed)));
    let waits = in_doubt.map(async |(position, observed)| {
        match timeout(limit, next_renewal(cluster, &observed.judged)).await {
            Ok(Ok(sighting)) => (position, sighting),
            Ok(Err(_)) | Err(_) => (position, RenewalSeen::NotSeen),
        }
    });
    join_all(waits).await
}

/// The first read is made after the look-up, so any change of `renewTime` from it is later than that too.
async fn next_renewal(cluster: &Cluster, judged: &Judged) -> Result<RenewalSeen, Failure> {
    let mut first_time = None;
    loop {
        let read = cluster
            .lease(&judged.lease.key, TimeoutPolicy::OneTry)
            .await?;
        let Some(latest) = read.filter(|latest| latest.lease.holder() == judged.lease.holder())
        else {
            return Ok(RenewalSeen::Replaced);
        };
        let time = latest.lease.spec.renew_time;
        if *first_time.get_or_insert(time) != time {
            return Ok(RenewalSeen::Renewed);
        }
        sleep(POLL_INTERVAL).await;
    }
}
