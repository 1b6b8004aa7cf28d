//! What a verdict and a holder mean together, in words: a note, a sentence, and what to do next.

use crate::error::{Hint, Subcommand};
use crate::lease::holder::HolderStatus;
use crate::lease::identity::{self, Form};
use crate::lease::judged::Judged;
use crate::lease::pod::Pod;
use crate::lease::record::Key;
use crate::lease::systems::system::{Freed, Type};
use crate::lease::systems::{TerraformLock, locked_since};
use crate::lease::time::{DAY, age};
use crate::lease::verdict::{RenewalSource, State};
use crate::recovery::rules::plan::LONG_SILENCE;

/// A few words for a table's NOTE column.
pub fn note(judged: &Judged) -> Option<String> {
    let Judged { lease, verdict, .. } = judged;
    let about_state = match verdict.state {
        _ if verdict.system.is_some_and(|system| system.is_marker()) => {
            Some("a marker; never renewed".to_owned())
        }
        State::Locked => lock_note(judged),
        State::Fenced => Some("forced release in progress".to_owned()),
        State::Stale if lease.is_fence() => Some("abandoned fence".to_owned()),
        State::Held if verdict.is_past_term() => {
            Some("past its term, but too close to call".to_owned())
        }
        State::Stale | State::Held if judged.is_suspect() => holder_note(judged),
        State::Stale | State::Held | State::Free | State::Unknown => None,
    };
    match (about_state, clock_note(judged)) {
        (Some(first), Some(second)) => Some(format!("{first}; {second}")),
        (first, second) => first.or(second),
    }
}

fn lock_note(Judged { lease, verdict, .. }: &Judged) -> Option<String> {
    let since = locked_since(lease)
        .map(|time| format!("{} ago", age(verdict.observed.seconds_since(time))));
    match (TerraformLock::of(lease), since) {
        (Some(lock), Some(since)) => Some(format!(
            "terraform {} by {}, {since}",
            lock.operation, lock.who
        )),
        (Some(lock), None) => Some(format!("terraform {} by {}", lock.operation, lock.who)),
        (None, since) => since.map(|since| format!("taken {since}")),
    }
}

fn holder_note(judged: &Judged) -> Option<String> {
    let holder = judged.holder.as_ref()?;
    let stale = judged.verdict.state == State::Stale;
    Some(match holder.status {
        HolderStatus::Running if stale => "holder Pod runs but is not renewing".to_owned(),
        HolderStatus::NodeReady if stale => "holder's Node is Ready".to_owned(),
        HolderStatus::NotReady => match holder
            .reason
            .as_ref()
            .map(crate::render::election::reason)
            .as_deref()
        {
            Some("Evicted") => "holder Pod was evicted".to_owned(),
            Some("not ready") | None => "holder Pod is not ready".to_owned(),
            Some(reason) => format!("holder Pod is not ready ({reason})"),
        },
        HolderStatus::Terminating => "holder Pod is terminating".to_owned(),
        HolderStatus::NodeNotReady => "holder's Node is not Ready".to_owned(),
        HolderStatus::NotFound if is_kubelet(judged) => "Node not found".to_owned(),
        HolderStatus::NotFound if holder.is_certainly_gone() => "holder Pod not found".to_owned(),
        HolderStatus::NotFound => "holder Pod not found where you may look".to_owned(),
        HolderStatus::Running
        | HolderStatus::NodeReady
        | HolderStatus::Unknown
        | HolderStatus::Forbidden => {
            return None;
        }
    })
}

pub fn clock_note(Judged { verdict, .. }: &Judged) -> Option<String> {
    if verdict.renewal?.source == RenewalSource::Future {
        return Some("renewal time is in the future".to_owned());
    }
    verdict
        .skew
        .map(|skew| format!("holder's clock is {}", offset(skew)))
}

/// How far one clock is from another.
pub fn offset(seconds: i64) -> String {
    format!(
        "{} {}",
        age(seconds.abs()),
        if seconds > 0 { "ahead" } else { "behind" }
    )
}

pub fn is_kubelet(judged: &Judged) -> bool {
    judged
        .verdict
        .system
        .is_some_and(|system| system.identity == Form::Kubelet)
}

/// The verdict, to follow the Lease's name: "is held by cp-1, which renewed it 1s ago".
pub fn sentence(judged: &Judged) -> String {
    let Judged { lease, verdict, .. } = judged;
    let holder = identity::abridged(identity::short(lease.holder().unwrap_or_default()));
    match (verdict.state, verdict.age().map(age)) {
        (State::Free, _) => "is free: nobody holds it".to_owned(),
        (State::Locked, _) => {
            let detail = lock_note(judged)
                .map(|note| format!(" ({note})"))
                .unwrap_or_default();
            format!("is locked by {holder}{detail}, and never expires by itself")
        }
        (State::Fenced, _) => {
            format!(
                "is fenced by a forced release; if that has stopped, the fence lapses in {}",
                age(verdict.remaining())
            )
        }
        (State::Stale, Some(ago)) if lease.is_fence() => {
            format!("is stale: a forced release left its fence {ago} ago")
        }
        (State::Stale, Some(ago)) => {
            let duration = age(verdict.duration.unwrap_or_default());
            format!("is stale: {holder} last renewed it {ago} ago, and its term is {duration}")
        }
        (State::Held, Some(_))
            if verdict
                .renewal
                .is_some_and(|renewal| renewal.source == RenewalSource::Future) =>
        {
            format!("is held by {holder}, as far as can be told: its renewal time is in the future")
        }
        (State::Held, Some(ago)) => format!("is held by {holder}, which renewed it {ago} ago"),
        (State::Held | State::Stale, None) => format!("is held by {holder}"),
        (State::Unknown, _) => format!("was last seen held by {holder}"),
    }
}

/// The verdict for a line that already shows the Lease's name and state.
pub fn summary(judged: &Judged) -> String {
    let Some(holder) = judged.lease.holder() else {
        return String::new();
    };
    let renewed = judged
        .verdict
        .age()
        .map(|seconds| format!("renewed {} ago", age(seconds)));
    let holder = format!("held by {}", identity::abridged(identity::short(holder)));
    [Some(holder), renewed, note(judged)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn release(text: impl Into<String>, key: &Key, flags: &[&str]) -> Hint {
    Hint::plugin(
        text,
        Subcommand::Release,
        [&key.name, "-n", &key.namespace]
            .iter()
            .chain(flags)
            .copied(),
    )
}

pub fn describe(text: &str, key: &Key) -> Hint {
    Hint::plugin(
        text,
        Subcommand::Describe,
        [&key.name, "-n", &key.namespace],
    )
}

/// What to do about this Lease, best first.
pub fn next_steps(judged: &Judged) -> Vec<Hint> {
    let Judged { lease, verdict, .. } = judged;
    let key = &lease.key;
    if let Some(Freed::Protected(remedy)) = verdict.system.map(|system| system.freed) {
        return vec![format!("do not release it: {remedy}").into()];
    }
    if verdict.kind == Type::Heartbeat {
        return vec![about_heartbeat(judged)];
    }
    match verdict.state {
        State::Free if verdict.kind == Type::Lock => vec!["nothing: the lock can be taken".into()],
        State::Free => {
            vec!["nothing, unless it should have a leader: then no candidate is running, so start one".into()]
        }
        State::Fenced | State::Unknown => {
            vec![Hint::plugin(
                "wait, and see who takes it",
                Subcommand::Watch,
                [&key.name, "-n", &key.namespace],
            )]
        }
        State::Locked => vec![unlock(
            judged,
            "make sure that its job has ended, then free it",
            &[],
        )],
        State::Stale if lease.is_fence() => vec![release("finish the release", key, &[])],
        State::Stale => about_silent_holder(judged),
        State::Held if judged.holder_status() == Some(HolderStatus::NotFound) => {
            vec![about_gone_holder(judged)]
        }
        State::Held => {
            let hung = restart(
                judged,
                "a hung process can go on renewing; if it does no work, restart it",
            );
            vec![
                "nothing, if it is doing its work".into(),
                hung,
                release("to move the Lease, fence the holder out", key, &["--force"]),
            ]
        }
    }
}

/// For a Lease that is still Held, although its holder's Pod is not found.
pub fn about_gone_holder(judged: &Judged) -> Hint {
    let (key, left) = (&judged.lease.key, judged.verdict.remaining());
    let fact = format!(
        "its holder's Pod is gone, and its term has {} to run",
        age(left)
    );
    if left <= LONG_SILENCE {
        release(
            format!("{fact}; this waits for that, then releases it"),
            key,
            &[],
        )
    } else {
        release(
            format!("{fact}; a short fence frees it now"),
            key,
            &["--force", "--fence-for=30s"],
        )
    }
}

/// The command that frees a Lock, guarded by its present holder.
pub fn unlock(judged: &Judged, text: &str, more: &[&str]) -> Hint {
    let guard = format!("--holder={}", judged.lease.holder().unwrap_or_default());
    let by_deleting = judged
        .verdict
        .system
        .is_some_and(|system| system.freed == Freed::ByDeleting);
    let flags = [Some(guard.as_str()), by_deleting.then_some("--delete")];
    release(
        text,
        &judged.lease.key,
        &flags
            .into_iter()
            .flatten()
            .chain(more.iter().copied())
            .collect::<Vec<_>>(),
    )
}

/// A new process waits a whole term from its start, and restarting it again only begins that wait anew.
pub fn has_just_restarted(judged: &Judged) -> bool {
    let verdict = &judged.verdict;
    let exited = judged
        .pod()
        .and_then(|pod| pod.last_exit.as_ref()?.finished_at);
    exited
        .zip(verdict.renewal)
        .zip(verdict.duration)
        .is_some_and(|((exited, renewal), duration)| {
            exited >= renewal.time && verdict.observed.seconds_since(exited) < 2 * duration
        })
}

fn about_silent_holder(judged: &Judged) -> Vec<Hint> {
    let key = &judged.lease.key;
    match judged.holder_status().unwrap_or(HolderStatus::Unknown) {
        HolderStatus::Running if has_just_restarted(judged) => vec![Hint::plugin(
            "its container has just restarted and is waiting out one term, so do not restart it again. To see it lead",
            Subcommand::Watch,
            [&key.name, "-n", &key.namespace],
        )],
        HolderStatus::NotFound => vec![release("its holder is gone, so release it", key, &[])],
        HolderStatus::Running => {
            vec![restart(
                judged,
                "its Pod runs but has stopped campaigning; a release will not help, so restart it",
            )]
        }
        HolderStatus::NodeReady => {
            vec![restart(
                judged,
                "its Node is Ready but it has stopped campaigning; a release will not help, so restart it",
            )]
        }
        HolderStatus::NotReady | HolderStatus::Terminating => {
            let logs = judged.pod().map(|pod| logs("see why its Pod is down", pod));
            [release(
                "its Pod is down; release it so that a candidate need not wait",
                key,
                &[],
            )]
            .into_iter()
            .chain(logs)
            .collect()
        }
        HolderStatus::NodeNotReady => {
            let node = judged.node().unwrap_or_default();
            vec![
                Hint::kubectl(
                    "its Node is lost; check that it is down, not just cut off",
                    ["describe", "node", node],
                ),
                release("then release it", key, &[]),
            ]
        }
        HolderStatus::Unknown | HolderStatus::Forbidden => {
            vec![release(
                "if a candidate is waiting, release it; that first makes sure the holder has stopped",
                key,
                &[],
            )]
        }
    }
}

pub fn about_heartbeat(judged: &Judged) -> Hint {
    let Judged { lease, verdict, .. } = judged;
    match judged
        .node()
        .or(is_kubelet(judged).then_some(&lease.key.name))
    {
        _ if verdict.system.is_some_and(|system| system.is_marker()) => {
            "nothing: it is a marker, and old is normal".into()
        }
        _ if judged.holder_status() == Some(HolderStatus::NotFound) => {
            let recent = (verdict.age() < Some(DAY)).then_some("--older-than=1m");
            Hint::plugin(
                "its writer is gone; delete such leftovers",
                Subcommand::Prune,
                ["-n", &lease.key.namespace].into_iter().chain(recent),
            )
        }
        Some(node) => Hint::kubectl(
            "it is a heartbeat, and nobody waits for it; look at the Node",
            ["describe", "node", node],
        ),
        None => format!(
            "it is a heartbeat, and nobody waits for it; look at {}",
            verdict.system_name().unwrap_or("its writer")
        )
        .into(),
    }
}

/// `text`, with the way to restart the holder as far as that is known.
pub fn restart(judged: &Judged, text: &str) -> Hint {
    match (judged.pod(), judged.node()) {
        (Some(pod), _) if !pod.is_static() => Hint::kubectl(
            text,
            ["delete", "pod", &pod.key.name, "-n", &pod.key.namespace],
        ),
        (Some(_), Some(node)) => {
            format!("{text}: it is a static Pod, so stop its container on Node {node}").into()
        }
        (_, Some(node)) => format!("{text} on Node {node}").into(),
        (_, None) => text.into(),
    }
}

pub fn logs(text: &str, pod: &Pod) -> Hint {
    let words = ["logs", &pod.key.name, "-n", &pod.key.namespace];
    let restarted = pod.last_exit.as_ref().filter(|_| pod.restarts > 0);
    Hint::kubectl(
        text,
        words.into_iter().chain(
            restarted
                .into_iter()
                .flat_map(|exit| ["-c", &exit.container, "--previous"]),
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::examples::{POD, lease, looked_up, named};
    use crate::render::advice::HolderStatus::*;

    #[test]
    fn the_next_command_fits_the_case() {
        let (stale, live) = (|| lease(POD, 15, 60), || lease(POD, 15, 1));
        let heartbeat = || named("kube-node-lease/worker-1", lease("worker-1", 40, 600));
        let restart = format!("delete pod {POD} -n apps");
        for (lease, status, commands) in [
            (stale(), NotFound, vec!["release lock -n apps"]),
            (stale(), Running, vec![&restart]),
            (stale(), NodeReady, vec![]),
            (
                stale(),
                NotReady,
                vec!["release lock -n apps", &format!("logs {POD} -n apps")],
            ),
            (
                stale(),
                NodeNotReady,
                vec!["describe node worker-1", "release lock -n apps"],
            ),
            (
                live(),
                Running,
                vec![&restart, "release lock -n apps --force"],
            ),
            (heartbeat(), NodeNotReady, vec!["describe node worker-1"]),
            (
                heartbeat(),
                NotFound,
                vec!["prune -n kube-node-lease --older-than=1m"],
            ),
            (lease(POD, 420, 130), NotFound, vec!["release lock -n apps"]),
            (
                lease(POD, 3600, 10),
                NotFound,
                vec!["release lock -n apps --force --fence-for=30s"],
            ),
            (
                lease("job 7", 0, 0),
                Unknown,
                vec!["release lock -n apps --holder=job 7"],
            ),
            (
                named("db/psmdb-a-backup-lock", lease("b", 0, 0)),
                Unknown,
                vec!["release psmdb-a-backup-lock -n db --holder=b --delete"],
            ),
        ] {
            let steps = next_steps(&looked_up(lease, status));
            let given: Vec<_> = steps
                .iter()
                .filter_map(|hint| Some(hint.command.as_ref()?.arguments().join(" ")))
                .collect();
            assert_eq!(given, commands, "{status}");
        }
    }
}
