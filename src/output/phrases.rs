//! The phrases that many messages share.

use crate::model::pod::{ContainerExit, Pod};
use crate::model::time::{Time, age};

const NAMES_IN_A_MESSAGE: usize = 5;

/// "1 Lease" or "2 Leases".
pub fn count(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// The first few, and how many more there are.
pub fn some_of(
    items: impl IntoIterator<Item = impl ToString, IntoIter: ExactSizeIterator>,
) -> String {
    let items = items.into_iter();
    let more = items.len().saturating_sub(NAMES_IN_A_MESSAGE);
    let shown: Vec<String> = items
        .take(NAMES_IN_A_MESSAGE)
        .map(|item| item.to_string())
        .collect();
    if more == 0 {
        shown.join(", ")
    } else {
        format!("{} and {more} more", shown.join(", "))
    }
}

/// "a, b or c"
pub fn one_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// A Pod's state in the kubelet's word, as `kubectl get pods` shows it.
pub fn pod_state(pod: &Pod) -> &str {
    match &pod.trouble {
        _ if pod.terminating => "Terminating",
        Some(trouble) => trouble.as_str(),
        None => "Running",
    }
}

pub fn container_exit(exit: &ContainerExit, now: Time) -> String {
    let mut text = format!("{} exited with code {}", exit.container, exit.exit_code);
    if let Some(reason) = &exit.reason {
        text += &format!(" ({reason})");
    }
    if let Some(time) = exit.finished_at {
        text += &format!(", {} ago", age(now.seconds_since(time)));
    }
    text
}
