//! What a watch reports.

use serde::Serialize;
use strum::IntoStaticStr;

use crate::lease::judged::Judged;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
pub enum WatchEventKind {
    Listed,
    Created,
    Deleted,
    Acquired,
    Released,
    Fenced,
    Stale,
    Resumed,
    Delayed,
    Renewed,
    Disconnected,
    Reconnected,
}

#[derive(Clone, Debug)]
pub struct WatchEvent {
    pub kind: WatchEventKind,
    /// `None` for an event about the connection.
    pub subject: Option<Judged>,
    /// The Lease just before a change of state or holder, so that a selection also shows what leaves it.
    pub before: Option<Judged>,
    /// With a change of holder: the last one that was no fence.
    pub previous_holder: Option<String>,
    pub message: String,
}

impl WatchEvent {
    pub fn about(kind: WatchEventKind, subject: Judged, message: String) -> Self {
        Self {
            subject: Some(subject),
            ..Self::connection(kind, message)
        }
    }

    pub fn connection(kind: WatchEventKind, message: String) -> Self {
        Self {
            kind,
            subject: None,
            before: None,
            previous_holder: None,
            message,
        }
    }
}
