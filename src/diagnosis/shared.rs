//! Causes that many Leases share: `api-slow`, `webhook` and `mass-stall`.

use std::collections::HashSet;

use crate::diagnosis::evidence::{Evidence, Observed, Probe, Webhook};
use crate::diagnosis::{Check, Finding, NAMES_IN_A_MESSAGE, Severity, some_of};
use crate::error::{Hint, Subcommand};
use crate::lease::holder::HolderStatus;
use crate::lease::record::Key;
use crate::lease::release_record::ReleaseRecord;
use crate::lease::time::{HOUR, MINUTE, Time, age};
use crate::lease::tracker::Seconds;
use crate::lease::verdict::{SKEW_TOLERANCE, State};

const SLOW: Seconds = 0.5;
/// One read this slow is no accident of a busy machine.
const STALLED: Seconds = 3.0;
/// Two processes can fail at once by chance.
const MANY_PROCESSES: usize = 3;
const TOGETHER: i64 = 30;

/// Also the Leases whose trouble these findings explain, so that they get none of their own.
pub fn causes(evidence: &Evidence) -> (Vec<Finding>, HashSet<Key>) {
    let stopped_together = together(evidence, stopped).map(|(_, group)| group);
    // One that stopped alone and a while ago has a trouble of its own.
    let just_stopped =
        |it: &&Observed| stopped(it).is_some() && it.judged.verdict.age() < Some(5 * MINUTE);
    let silent =
        stopped_together.unwrap_or_else(|| evidence.leases.iter().filter(just_stopped).collect());
    let stalling: Vec<&Observed> = evidence
        .leases
        .iter()
        .filter(|it| stopped(it).is_some() || !it.delays.is_empty())
        .collect();
    let keys = |leases: &[&Observed]| leases.iter().map(|it| it.key()).collect::<Vec<Key>>();
    let (slow, mass) = (api_slow(evidence, &silent), mass_stall(evidence));
    let mut explained: HashSet<Key> = evidence
        .webhooks
        .iter()
        .flat_map(|webhook| blocked_by(webhook, evidence))
        .collect();
    let is_explained = |finding: &Finding| finding.leases.iter().all(|key| explained.contains(key));
    let mass = mass.filter(|finding| !is_explained(finding));
    explained.extend(keys(&silent).into_iter().filter(|_| slow.is_some()));
    let webhooks = evidence.webhooks.iter().map(|webhook| {
        let stalling: Vec<Key> =
            keys(&stalling).into_iter().filter(|key| !webhook.spared.contains(key)).collect();
        let effect = if webhook.fails_closed {
            "no Lease that it covers can be renewed while it is down"
        } else {
            "it delays renewals while it is slow"
        };
        let now = if stalling.is_empty() {
            String::new()
        } else {
            format!(". Stalling now: {}", some_of(stalling.iter()))
        };
        Finding {
            check: Check::Webhook,
            severity: if stalling.is_empty() { Severity::Info } else { Severity::Warning },
            leases: stalling,
            message: format!(
                "the admission webhook {} intercepts Lease updates, so {effect}{now}",
                webhook.name
            ),
            remedy: Hint::kubectl(
                "check that it is up (if so, restart what stays Stale), and take leases out of its rules",
                ["edit", &webhook.configuration],
            ),
        }
    });
    (
        slow.or(mass).into_iter().chain(webhooks).collect(),
        explained,
    )
}

/// The lapsed Leases behind a webhook that fails closed, unless a later renewal shows that it is up.
fn blocked_by(webhook: &Webhook, evidence: &Evidence) -> Vec<Key> {
    let covered = || {
        evidence
            .leases
            .iter()
            .filter(|it| webhook.fails_closed && !webhook.spared.contains(&it.judged.lease.key))
    };
    let last_through = covered()
        .filter_map(|it| it.judged.verdict.renewal)
        .map(|renewal| renewal.time)
        .max();
    let expired = |it: &Observed| Some(stopped(it)?.plus(it.judged.verdict.duration?));
    covered()
        .filter(|it| expired(it).is_some_and(|expired| Some(expired) >= last_through))
        .map(Observed::key)
        .collect()
}

pub fn is_slow(probes: &[Probe]) -> bool {
    let slow = probes
        .iter()
        .filter(|probe| probe.took > SLOW || probe.failure.is_some())
        .count();
    (slow >= 2 && 3 * slow >= probes.len())
        || probes.iter().any(|probe| probe.took > STALLED)
        || (slow > 0 && slow == probes.len())
}

fn api_slow(evidence: &Evidence, silent: &[&Observed]) -> Option<Finding> {
    let reads = &evidence.reads;
    // One slow read is no accident if many renewals were late too.
    let stalled_once =
        reads.iter().any(|probe| probe.took > SLOW) && together(evidence, delayed).is_some();
    if !(is_slow(reads) || stalled_once || evidence.unlisted.is_some()) {
        return None;
    }
    let failures: Vec<&str> = reads
        .iter()
        .filter_map(|probe| probe.failure.as_deref())
        .collect();
    let slowest = |probes: &[Probe]| {
        probes
            .iter()
            .map(|probe| probe.took)
            .fold(0.0, Seconds::max)
    };
    let symptom = match (failures.last(), &evidence.unlisted) {
        (Some(cause), _) => {
            format!(
                "{} of {} consistent Lease reads failed ({cause})",
                failures.len(),
                reads.len()
            )
        }
        (None, Some(cause)) => format!("no list of Leases was completed ({cause})"),
        (None, None) => {
            let slow = reads.iter().filter(|probe| probe.took > SLOW).count();
            format!(
                "{slow} of {} consistent Lease reads took over 500 ms, the slowest {:.1}s",
                reads.len(),
                slowest(reads)
            )
        }
    };
    let (cause, remedy) = match evidence.versions.is_empty() || is_slow(&evidence.versions) {
        false => (
            format!(
                "while /version took at most {:.0} ms, so the delay is in etcd",
                1000.0 * slowest(&evidence.versions)
            ),
            Hint::kubectl(
                "a release will not help. Check etcd's members and disk latency",
                ["get", "--raw", "/readyz/etcd"],
            ),
        ),
        true => (
            "and /version is slow too, so the delay is in the API server or on the way to it"
                .to_owned(),
            Hint::kubectl(
                "a release will not help. Check the API server's load and the network",
                ["get", "--raw", "/readyz?verbose"],
            ),
        ),
    };
    let margin = |it: &Observed| {
        let verdict = Some(&it.judged.verdict)
            .filter(|verdict| matches!(verdict.state, State::Held | State::Unknown))?;
        Some(
            verdict.duration?
                - verdict
                    .age()?
                    .max(it.longest_gap.unwrap_or(0.0).ceil() as i64),
        )
    };
    let mut margins: Vec<(i64, Key)> = evidence
        .leases
        .iter()
        .filter_map(|it| Some((margin(it)?, it.key())))
        .collect();
    margins.sort();
    margins.truncate(NAMES_IN_A_MESSAGE);
    let mut message = format!("{symptom}, {cause}");
    if !silent.is_empty() {
        message += &format!(". Lapsed: {}", some_of(silent.iter().map(|it| it.key())));
    }
    if !margins.is_empty() {
        message += &format!(
            ". Least margin: {}",
            some_of(
                margins
                    .iter()
                    .map(|(margin, key)| format!("{key} ({})", age(*margin)))
            )
        );
    }
    Some(Finding {
        check: Check::ApiSlow,
        severity: if failures.is_empty() && silent.is_empty() {
            Severity::Warning
        } else {
            Severity::Error
        },
        leases: silent
            .iter()
            .map(|it| it.key())
            .chain(margins.into_iter().map(|(_, key)| key))
            .collect(),
        message,
        remedy,
    })
}

fn mass_stall(evidence: &Evidence) -> Option<Finding> {
    type Sign = fn(&Observed) -> Option<Time>;
    let signs: [(Sign, &str); 3] = [
        (stopped, "stopped being renewed"),
        (delayed, "were delayed"),
        (changed_hands, "changed hands"),
    ];
    let ((time, group), what) = signs
        .into_iter()
        .find_map(|(sign, what)| Some((together(evidence, sign)?, what)))?;

    let remedy = match group[0]
        .judged
        .node()
        .filter(|first| group.iter().all(|it| it.judged.node() == Some(first)))
    {
        Some(node) => Hint::kubectl(
            format!("all of them are on Node {node}; look at it"),
            ["describe", "node", node],
        ),
        None => Hint::plugin(
            "look for what they share: etcd, the API server or the network. The API server's log shows its stalls",
            Subcommand::Timeline,
            ["kube-apiserver.log"],
        ),
    };
    Some(Finding {
        check: Check::MassStall,
        severity: if group.iter().any(|it| it.is_stale()) {
            Severity::Error
        } else {
            Severity::Warning
        },
        leases: group.iter().map(|it| it.key()).collect(),
        message: format!(
            "{} unrelated Leases {what} together at {time}: {}",
            group.len(),
            some_of(group.iter().map(|it| it.key()))
        ),
        remedy,
    })
}

/// The largest group of Leases that showed `sign` at about one time, if enough processes are behind it.
fn together(
    evidence: &Evidence,
    sign: fn(&Observed) -> Option<Time>,
) -> Option<(Time, Vec<&Observed>)> {
    let mut signs: Vec<(Time, &Observed)> = evidence
        .leases
        .iter()
        .filter_map(|it| Some((sign(it)?, it)))
        .collect();
    signs.sort_by_key(|(time, _)| *time);
    let window = |start: usize| {
        &signs[start..signs.partition_point(|(time, _)| *time <= signs[start].0.plus(TOGETHER))]
    };
    let has_many = |group: &&[(Time, &Observed)]| {
        let mut processes = HashSet::new();
        group
            .iter()
            .any(|(_, it)| processes.insert(it.process()) && processes.len() >= MANY_PROCESSES)
    };
    let group = (0..signs.len())
        .map(window)
        .filter(has_many)
        .max_by_key(|group| group.len())?;
    Some((group[0].0, group.iter().map(|(_, it)| *it).collect()))
}

/// Lately, and not because its own Pod is gone or down.
fn stopped(observed: &Observed) -> Option<Time> {
    let judged = &observed.judged;
    let own_fault = matches!(
        judged.holder_status(),
        Some(HolderStatus::NotFound | HolderStatus::NotReady | HolderStatus::Terminating)
    );
    let lately = observed.is_stale() && judged.verdict.age()? < HOUR;
    Some(judged.verdict.renewal?.time).filter(|_| lately && !own_fault && !judged.lease.is_fence())
}

fn delayed(observed: &Observed) -> Option<Time> {
    observed.delays.last().copied()
}

/// Lately, and neither at its creation nor by a release.
fn changed_hands(observed: &Observed) -> Option<Time> {
    let (lease, verdict) = (&observed.judged.lease, &observed.judged.verdict);
    let time = lease.spec.acquire_time?.plus(-verdict.skew.unwrap_or(0));
    let released = ReleaseRecord::of(lease)
        .and_then(|record| record.time.parse().ok())
        .is_some_and(|at| time.seconds_since(at) < 15 * MINUTE);
    let by_itself = lease.spec.lease_transitions? > 0
        && time.seconds_since(lease.created?) > SKEW_TOLERANCE
        && !released;
    Some(time).filter(|_| {
        by_itself
            && verdict.state == State::Held
            && verdict.observed.seconds_since(time) < 10 * MINUTE
    })
}
