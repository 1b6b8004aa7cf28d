//! Times reads of the API server. A pause of this process, as by Ctrl-Z, says nothing about the server.

use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::diagnosis::evidence::Probe;
use crate::facts::evidence::reading::TIME_LIMIT;

const INTERVAL: Duration = Duration::from_secs(1);
const FEWEST_PROBES: usize = 3;
const TICK: Duration = Duration::from_millis(50);
/// A timer that fires this late shows that the process was not running.
const PAUSE: Duration = Duration::from_millis(300);

/// Runs `work`, and also gives the time for which this process was paused meanwhile.
pub async fn noting_pauses<T>(work: impl Future<Output = T>) -> (T, Duration) {
    tokio::pin!(work);
    let mut paused = Duration::ZERO;
    loop {
        let start = Instant::now();
        let done = tokio::select! {
            done = &mut work => Some(done),
            () = sleep(TICK) => None,
        };
        if start.elapsed() > PAUSE {
            paused += start.elapsed();
        }
        if let Some(done) = done {
            return (done, paused);
        }
    }
}

/// Times a read every second for `length`, and three at least unless they are very slow.
pub async fn probe(
    cluster: &Cluster,
    call: &Call,
    length: Duration,
) -> Result<Vec<Probe>, Failure> {
    let limit = cluster.timeout.unwrap_or(TIME_LIMIT).min(TIME_LIMIT);
    let mut probes = Vec::new();
    let mut awake = Duration::ZERO;
    while awake < length || (probes.len() < FEWEST_PROBES && awake < TIME_LIMIT / 2) {
        let start = Instant::now();
        let read = cluster.exchange(
            call,
            TimeoutPolicy::OneTryFor(limit),
            Reply::json::<IgnoredAny>,
        );
        let (read, paused) = noting_pauses(read).await;
        let failure = match read {
            // A server that goes away later, while it is watched, is a finding.
            Err(failure) if !failure.is_transient() && probes.is_empty() => return Err(failure),
            Err(failure) => Some(failure.to_string()),
            Ok(_) => None,
        };
        if paused.is_zero() {
            probes.push(Probe {
                took: start.elapsed().as_secs_f64(),
                failure,
            });
        }
        let next = start + INTERVAL.min(length.saturating_sub(awake));
        let ((), paused_after) = noting_pauses(sleep_until(next)).await;
        awake += start.elapsed().saturating_sub(paused + paused_after);
    }
    Ok(probes)
}
