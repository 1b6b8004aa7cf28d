//! What a verdict and a holder mean together, as a note or a sentence, and the hints that many commands share.

use std::borrow::Cow;

use crate::error::{Hint, Subcommand};
use crate::model::holder::{HolderStatus, Reason};
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::pod::{Pod, Trouble};
use crate::model::record::Key;
use crate::model::systems::system::Freed;
use crate::model::systems::{TerraformLock, locked_since};
use crate::model::time::age;
use crate::model::verdict::{RenewalSource, State};
use crate::model::workload::{WorkloadId, WorkloadKind};
use crate::output::election;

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
        State::Held if verdict.has_expired() => {
            Some("expired, but too recently to be called Stale".to_owned())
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
        HolderStatus::NotReady => match &holder.reason {
            Some(Reason::Trouble(Trouble::NotReady)) | None => "holder Pod is not ready".to_owned(),
            Some(Reason::Trouble(trouble)) if trouble.as_str() == "Evicted" => {
                "holder Pod was evicted".to_owned()
            }
            Some(reason) => format!("holder Pod is not ready ({})", election::reason(reason)),
        },
        HolderStatus::Terminating => "holder Pod is terminating".to_owned(),
        HolderStatus::NodeNotReady => "holder's Node is not Ready".to_owned(),
        HolderStatus::NotFound if judged.is_kubelet() => "Node not found".to_owned(),
        HolderStatus::NotFound if holder.is_certainly_gone() => "holder Pod not found".to_owned(),
        HolderStatus::NotFound => "holder Pod not found, but the search was limited".to_owned(),
        HolderStatus::Running
        | HolderStatus::NodeReady
        | HolderStatus::Unknown
        | HolderStatus::Forbidden => {
            return None;
        }
    })
}

pub fn clock_note(judged: &Judged) -> Option<String> {
    let lacks_write_time = judged.verdict.lacks_write_time;
    clock_error(judged)
        .or_else(|| lacks_write_time.then(|| "by the holder's clock (no write time)".to_owned()))
}

/// What a Lease shows to be wrong with its holder's clock.
pub fn clock_error(judged: &Judged) -> Option<String> {
    if judged.verdict.renewal?.source == RenewalSource::Future {
        return Some("renewal time is in the future".to_owned());
    }
    Some(format!(
        "holder's clock is {}",
        offset(judged.verdict.skew?)
    ))
}

/// The holder without the random part of its identity.
pub fn holder_name(judged: &Judged) -> Cow<'_, str> {
    identity::abridged(identity::short(judged.lease.holder().unwrap_or_default()))
}

/// How far one clock is from another.
pub fn offset(seconds: i64) -> String {
    format!(
        "{} {}",
        age(seconds.abs()),
        if seconds > 0 { "ahead" } else { "behind" }
    )
}

/// The verdict, to follow the Lease's name: "is held by cp-1, which renewed it 1s ago".
pub fn sentence(judged: &Judged) -> String {
    let Judged { lease, verdict, .. } = judged;
    let holder = holder_name(judged);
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
                "is fenced by a forced release; if that has stopped, the fence expires in {}",
                age(verdict.remaining())
            )
        }
        (State::Stale, Some(ago)) if lease.is_fence() => {
            format!("is stale: a forced release left its fence {ago} ago")
        }
        (State::Stale, Some(ago)) => {
            let duration = age(verdict.duration.unwrap_or_default());
            format!("is stale: {holder} last renewed it {ago} ago, and its duration is {duration}")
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

/// Lets a Deployment's rollout go on although no new Pod is Ready. `None` for any other kind of workload.
pub fn let_old_pods_go(workload: &WorkloadId) -> Option<Hint> {
    let name = workload
        .argument()
        .filter(|_| workload.known_kind() == Some(WorkloadKind::Deployment))?;
    let patch = r#"{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":"100%"}}}}"#;
    let text = "let the rollout stop the old Pods first, here and in the chart";
    Some(Hint::kubectl(
        text,
        ["patch", &name, "-n", &workload.namespace, "-p", patch],
    ))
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

/// `text`, with the way to restart the holder as far as that is known.
pub fn restart(judged: &Judged, text: &str) -> Hint {
    restart_process(&Process::holding(judged), text)
}

pub fn restart_process(process: &Process, text: &str) -> Hint {
    match process {
        Process::Pod(pod) => {
            Hint::kubectl(text, ["delete", "pod", &pod.name, "-n", &pod.namespace])
        }
        Process::StaticPod { node } => {
            format!("{text}: it is a static Pod, so stop its container on Node {node}").into()
        }
        Process::OnNode(node) => format!("{text} on Node {node}").into(),
        Process::Unknown => text.into(),
    }
}

/// Where a holder runs, as far as that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Process {
    Pod(Key),
    StaticPod { node: String },
    OnNode(String),
    Unknown,
}

impl Process {
    pub fn holding(judged: &Judged) -> Self {
        match (judged.pod(), judged.node()) {
            (Some(pod), _) => Self::in_pod(pod),
            (None, Some(node)) => Self::OnNode(node.to_owned()),
            (None, None) => Self::Unknown,
        }
    }

    pub fn in_pod(pod: &Pod) -> Self {
        match &pod.node {
            Some(node) if pod.is_static() => Self::StaticPod { node: node.clone() },
            _ => Self::Pod(pod.key.clone()),
        }
    }
}
