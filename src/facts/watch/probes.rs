//! Times reads of the API server. A pause of this process, as by Ctrl-Z, says nothing about the server.

use std::cell::Cell;
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::facts::load::TIME_LIMIT;
use crate::facts::store::Probe;
use crate::model::time::Seconds;

const INTERVAL: Duration = Duration::from_secs(1);
const FEWEST_PROBES: usize = 3;
pub const SLOW_READ: Seconds = 0.5;
/// A busy machine does not make a read this slow.
const STALLED_READ: Seconds = 3.0;
const TICK: Duration = Duration::from_millis(50);
/// A timer that fires this late shows that the process was not running.
const PAUSE: Duration = Duration::from_millis(300);

pub fn are_slow(probes: &[Probe]) -> bool {
    let is_slow = |probe: &&Probe| probe.took > SLOW_READ || probe.failure.is_some();
    let slow = probes.iter().filter(is_slow).count();
    let a_third_are_slow = slow >= 2 && 3 * slow >= probes.len();
    let all_are_slow = slow > 0 && slow == probes.len();
    a_third_are_slow || all_are_slow || slowest(probes) > STALLED_READ
}

/// A server that is only slow, or far away, still answers every look-up in the end.
pub fn have_stalled(probes: &[Probe]) -> bool {
    probes
        .last()
        .is_some_and(|it| it.failure.is_some() || it.took > STALLED_READ)
}

pub fn slowest(probes: &[Probe]) -> Seconds {
    probes
        .iter()
        .map(|probe| probe.took)
        .fold(0.0, Seconds::max)
}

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
///
/// While `is_loading`, this process fills the link itself, so a read that is only a little slow does not count.
pub async fn probe(
    cluster: &Cluster,
    call: &Call,
    length: Duration,
    is_loading: &Cell<bool>,
) -> Result<Vec<Probe>, Failure> {
    let limit = cluster.timeout.unwrap_or(TIME_LIMIT).min(TIME_LIMIT);
    let mut probes: Vec<Probe> = Vec::new();
    let mut awake = Duration::ZERO;
    let needs_more = |probes: &[Probe]| {
        let spent: Seconds = probes.iter().map(|probe| probe.took).sum();
        probes.len() < FEWEST_PROBES && spent < TIME_LIMIT.as_secs_f64() / 2.0
    };
    while awake < length || needs_more(&probes) {
        let start = Instant::now();
        let was_loading = is_loading.get();
        let read = cluster.exchange(
            call,
            TimeoutPolicy::OneTryFor(limit),
            Reply::json::<IgnoredAny>,
        );
        let (read, paused) = noting_pauses(read).await;
        let mut probe = Probe {
            took: start.elapsed().as_secs_f64(),
            ..Probe::default()
        };
        match read {
            // A server that goes away later, while it is watched, is a finding.
            Err(failure) if !failure.is_transient() && awake.is_zero() => return Err(failure),
            Err(failure) => {
                probe.failure = Some(failure.to_string());
                if let Failure::Status { code, .. } = failure {
                    probe.status = Some(code.as_u16());
                }
            }
            Ok(_) => {}
        }
        let is_own_delay = (was_loading || is_loading.get())
            && probe.failure.is_none()
            && (SLOW_READ..STALLED_READ).contains(&probe.took);
        if paused.is_zero() && !is_own_delay {
            probes.push(probe);
        }
        let next = start + INTERVAL.min(length.saturating_sub(awake));
        let ((), paused_after) = noting_pauses(sleep_until(next)).await;
        awake += start.elapsed().saturating_sub(paused + paused_after);
    }
    Ok(probes)
}
