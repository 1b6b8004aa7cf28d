//! `flapping`: a Lease that is always fresh, because its holder keeps being replaced.
//!
//! Only rates count. `leaseTransitions` is a lifetime total, and a high one may be years old.

use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::{Check, Finding, Severity};
use crate::lease::pod::Pod;
use crate::lease::systems::system::Type;
use crate::lease::time::{DAY, HOUR, Time};
use crate::lease::verdict::State;
use crate::render::advice;

const ELECTIONS_IN_AN_HOUR: i64 = 5;
const HANDOVERS_WHILE_WATCHING: usize = 2;
const FEWEST_RESTARTS: i64 = 5;
const RESTARTS_IN_A_DAY: i64 = 12;

pub fn check(leases: &[&Observed], evidence: &Evidence) -> Vec<Finding> {
    let mut findings: Vec<(Option<&Pod>, Finding)> = Vec::new();
    for observed in leases
        .iter()
        .filter(|it| it.judged.verdict.kind == Type::Election)
    {
        let (key, verdict) = (observed.key(), &observed.judged.verdict);
        let pod = observed.judged.pod();
        let restarts = pod
            .filter(|pod| verdict.state == State::Held || pod.trouble.is_some())
            .and_then(|pod| restart_rate(pod, verdict.observed));
        let elections = evidence
            .elections
            .get(&key)
            .filter(|count| **count >= ELECTIONS_IN_AN_HOUR);
        let elections =
            elections.map(|count| format!("it had {count} new leaders in the last hour"));
        let handovers = (observed.handovers >= HANDOVERS_WHILE_WATCHING).then(|| {
            format!(
                "it changed hands {} times in {:.0}s",
                observed.handovers, evidence.watched_for
            )
        });
        let signs: Vec<String> = [restarts, elections, handovers]
            .into_iter()
            .flatten()
            .collect();
        if signs.is_empty() {
            continue;
        }
        if let Some((_, finding)) = findings
            .iter_mut()
            .find(|(known, _)| pod.is_some() && *known == pod)
        {
            finding.leases.push(key);
            continue;
        }
        let exit = pod
            .and_then(|pod| pod.last_exit.as_ref())
            .map(|exit| format!(". Last exit: {}", exit.describe(verdict.observed)));
        let remedy = match pod {
            Some(pod) => advice::logs("a release will not help; find out why it exits", pod),
            None => advice::describe(
                "a release will not help; see who held it, and read their logs",
                &key,
            ),
        };
        let message = format!(
            "{key} is flapping: {}{}",
            signs.join("; "),
            exit.unwrap_or_default()
        );
        findings.push((
            pod,
            Finding {
                check: Check::Flapping,
                severity: Severity::Warning,
                leases: vec![key],
                message,
                remedy,
            },
        ));
    }
    findings.into_iter().map(|(_, finding)| finding).collect()
}

/// `None` unless it restarts often, and still does: a bad first hour says nothing of today.
fn restart_rate(pod: &Pod, now: Time) -> Option<String> {
    let restarts = Some(pod.restarts).filter(|restarts| *restarts >= FEWEST_RESTARTS)?;
    let lifetime = now.seconds_since(pod.started?).max(HOUR);
    let per_day = restarts.saturating_mul(DAY) / lifetime;
    let last_exit = pod.last_exit.as_ref().and_then(|exit| exit.finished_at);
    let ongoing =
        last_exit.is_none_or(|time| now.seconds_since(time) <= HOUR.max(3 * lifetime / restarts));
    (per_day >= RESTARTS_IN_A_DAY && ongoing).then(|| {
        format!(
            "Pod {} has restarted {restarts} times, about {per_day} a day",
            pod.key.name
        )
    })
}
