//! What is wrong with single holders: `not-campaigning`, `dead-holder`, `heartbeat` and `clock-skew`.

use std::collections::BTreeMap;

use crate::diagnosis::evidence::{Evidence, Observed};
use crate::diagnosis::{Check, Finding, Severity, shared, some_of};
use crate::election::holder::siblings;
use crate::error::{Hint, Subcommand};
use crate::lease::clue::Clue;
use crate::lease::holder::HolderStatus;
use crate::lease::judged::Judged;
use crate::lease::pod::Pod;
use crate::lease::systems::system::Type;
use crate::lease::time::{DAY, MINUTE};
use crate::lease::verdict::{SKEW_TOLERANCE, State};
use crate::render::advice;

/// Leases that one finding can speak for: those of one process, or all the leftovers.
fn grouped<'a, K: Ord>(
    leases: impl Iterator<Item = (K, &'a Observed)>,
) -> BTreeMap<K, Vec<&'a Observed>> {
    let mut groups: BTreeMap<K, Vec<&Observed>> = BTreeMap::new();
    leases.for_each(|(key, observed)| groups.entry(key).or_default().push(observed));
    groups
}

fn finding(
    check: Check,
    severity: Severity,
    group: &[&Observed],
    message: String,
    remedy: Hint,
) -> Finding {
    Finding {
        check,
        severity,
        leases: group.iter().map(|it| it.key()).collect(),
        message,
        remedy,
    }
}

fn names(group: &[&Observed]) -> String {
    some_of(group.iter().map(|it| it.key()))
}

fn is_long_dead(judged: &Judged) -> bool {
    judged.verdict.state == State::Stale && judged.verdict.age().is_some_and(|age| age > DAY)
}

pub fn silent_elections(leases: &[&Observed], evidence: &Evidence) -> Vec<Finding> {
    let silent = leases
        .iter()
        .filter(|it| it.judged.verdict.kind == Type::Election && it.judged.is_suspect());
    let cases = silent.filter_map(|it| {
        let (check, severity) = classify(&it.judged, evidence)?;
        let process =
            (severity != Severity::Info).then(|| (&it.judged.lease.key.namespace, it.process()));
        Some(((check, severity, process), *it))
    });
    let describe = |((check, severity, _), group): ((Check, Severity, _), Vec<&Observed>)| {
        let judged = &group[0].judged;
        if severity == Severity::Info {
            let remedy = match check {
                Check::DeadHolder => Hint::plugin(
                    "nothing waits for them. To see which can be deleted",
                    Subcommand::Prune,
                    ["-A", "--dry-run"],
                ),
                _ => Hint::plugin(
                    "if one should have a leader, restart its controller. To see them",
                    Subcommand::Stale,
                    ["-A", "--older-than=24h"],
                ),
            };
            return finding(
                check,
                severity,
                &group,
                format!(
                    "Stale for over a day, so probably left over: {}",
                    names(&group)
                ),
                remedy,
            );
        }
        let note = advice::note(judged)
            .map(|note| format!("; {note}"))
            .unwrap_or_default();
        let waiting = waiting_candidate(judged, evidence).map(|pod| {
            format!(
                "; Pod {} seems to be waiting for it ({})",
                pod.key.name,
                pod.trouble.as_ref().map_or("Running", |it| it.as_str())
            )
        });
        let others = if group.len() > 1 {
            format!(". The same holder has {}", names(&group[1..]))
        } else {
            String::new()
        };
        let message = format!(
            "{} {}{note}{}{others}",
            judged.lease.key,
            advice::sentence(judged),
            waiting.unwrap_or_default()
        );
        finding(check, severity, &group, message, remedy(check, &group))
    };
    grouped(cases).into_iter().map(describe).collect()
}

fn classify(judged: &Judged, evidence: &Evidence) -> Option<(Check, Severity)> {
    use HolderStatus::*;
    let (stale, long_dead) = (judged.verdict.state == State::Stale, is_long_dead(judged));
    let pod = judged.pod();
    // A Node outlives many a controller that once ran on it.
    let names_its_pod = Clue::of(judged)
        .zip(pod)
        .is_some_and(|(clue, pod)| pod.host_name() == Some(clue.name));
    Some(match judged.holder_status() {
        _ if judged.verdict.state == State::Unknown => return None,
        // A dump cannot show that a Pod is gone, but it can show the next one failing.
        Some(Unknown)
            if waiting_candidate(judged, evidence).is_some_and(|pod| pod.trouble.is_some()) =>
        {
            (Check::DeadHolder, Severity::Error)
        }
        Some(Running | NodeReady | Unknown | Forbidden) | None if !stale => return None,
        Some(Running | NodeReady) if long_dead && !names_its_pod => {
            (Check::NotCampaigning, Severity::Info)
        }
        Some(Running) if advice::has_just_restarted(judged) => {
            (Check::NotCampaigning, Severity::Warning)
        }
        Some(Running | NodeReady) => (Check::NotCampaigning, Severity::Error),
        _ if waiting_candidate(judged, evidence).is_some() => (Check::DeadHolder, Severity::Error),
        _ if long_dead && pod.is_none_or(|pod| pod.finished || pod.trouble.is_none()) => {
            (Check::DeadHolder, Severity::Info)
        }
        Some(NotReady | Terminating | NodeNotReady) if stale => {
            (Check::DeadHolder, Severity::Error)
        }
        Some(NotReady | Terminating | NodeNotReady | NotFound | Unknown | Forbidden) | None => {
            (Check::DeadHolder, Severity::Warning)
        }
    })
}

/// A Pod of the holder's workload that is failing, or too young to have waited out a term.
fn waiting_candidate<'a>(judged: &'a Judged, evidence: &'a Evidence) -> Option<&'a Pod> {
    let is_young = |pod: &Pod| {
        pod.started
            .zip(judged.verdict.duration)
            .is_some_and(|(at, duration)| judged.verdict.observed.seconds_since(at) < duration)
    };
    siblings(judged, &evidence.candidates)
        .into_iter()
        .find(|pod| !pod.finished && (pod.trouble.is_some() || is_young(pod)))
}

fn remedy(check: Check, group: &[&Observed]) -> Hint {
    let judged = &group[0].judged;
    let steps = advice::next_steps(judged);
    let releases = |step: &&Hint| {
        step.command
            .as_ref()
            .is_some_and(|command| command.runs(Subcommand::Release))
    };
    match (
        steps
            .iter()
            .find(releases)
            .filter(|_| check == Check::DeadHolder),
        group[0].process().1,
    ) {
        (Some(_), holder) if group.len() > 1 && group.iter().all(|it| it.is_stale()) => {
            let words = [
                "--stale",
                &format!("--holder={holder}"),
                "-n",
                &judged.lease.key.namespace,
            ];
            Hint::plugin("release all that it held", Subcommand::Release, words)
        }
        (Some(step), _) if judged.holder_status() == Some(HolderStatus::NodeNotReady) => Hint {
            text: "check that its Node is down, not just cut off; then release it".to_owned(),
            ..step.clone()
        },
        (Some(step), _) => step.clone(),
        (None, _) => steps[0].clone(),
    }
}

pub fn heartbeats(leases: &[&Observed]) -> Vec<Finding> {
    let silent = leases
        .iter()
        .filter(|it| it.judged.verdict.kind == Type::Heartbeat && it.is_stale());
    let cases = silent.map(|it| {
        let orphaned = it.judged.holder_status() == Some(HolderStatus::NotFound);
        let has_node = it.judged.node().is_some();
        let severity = match orphaned || (is_long_dead(&it.judged) && !has_node) {
            true => Severity::Info,
            false if advice::is_kubelet(&it.judged) => Severity::Error,
            false => Severity::Warning,
        };
        (
            (
                severity,
                orphaned,
                it.judged.verdict.system_name().unwrap_or_default(),
            ),
            *it,
        )
    });
    let describe =
        |((severity, orphaned, system), group): ((Severity, bool, &str), Vec<&Observed>)| {
            let message = match group[..] {
                _ if orphaned => format!(
                    "{system} heartbeats whose writer no longer exists: {}",
                    names(&group)
                ),
                [only] => format!(
                    "the {system} heartbeat {} {}",
                    only.key(),
                    advice::sentence(&only.judged)
                ),
                _ => format!(
                    "{} {system} heartbeats are silent: {}",
                    group.len(),
                    names(&group)
                ),
            };
            finding(
                Check::Heartbeat,
                severity,
                &group,
                message,
                advice::about_heartbeat(&group[0].judged),
            )
        };
    grouped(cases).into_iter().map(describe).collect()
}

pub fn clocks(leases: &[&Observed], evidence: &Evidence) -> Vec<Finding> {
    // A write that is slow to be stored looks like one from a slow clock.
    let excused = if shared::is_slow(&evidence.reads) {
        -MINUTE..0
    } else {
        0..0
    };
    let is_off = |judged: &Judged| {
        judged.verdict.state == State::Held
            && advice::clock_note(judged).is_some()
            && !judged
                .verdict
                .skew
                .is_some_and(|skew| excused.contains(&skew))
    };
    let skewed: Vec<&Observed> = leases
        .iter()
        .copied()
        .filter(|it| is_off(&it.judged))
        .collect();
    let holders = skewed.first().map(|first| {
        let notes = skewed.iter().map(|it| format!("{} ({})", it.key(), advice::clock_note(&it.judged).unwrap_or_default()));
        let text = "verdicts allow for it, but other readers may not; check time synchronisation where the holder runs";
        let remedy = advice::describe(text, &first.key());
        finding(Check::ClockSkew, Severity::Warning, &skewed, format!("clocks disagree with the API server's: {}", some_of(notes)), remedy)
    });
    let local = (evidence.local_skew.abs() > SKEW_TOLERANCE && excused.is_empty()).then(|| {
        let message = format!(
            "this machine's clock is {}, going by the API server's",
            advice::offset(evidence.local_skew)
        );
        finding(
            Check::ClockSkew,
            Severity::Warning,
            &[],
            message,
            "verdicts do not use it, but kubectl's ages do; check its time synchronisation".into(),
        )
    });
    holders.into_iter().chain(local).collect()
}
