//! What a watch reports.

use serde::Serialize;
use strum::IntoStaticStr;

use super::verdict::Judged;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
pub enum EventKind {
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
pub struct Event {
    pub kind: EventKind,
    /// `None` for an event about the connection.
    pub subject: Option<Judged>,
    /// The Lease just before a change of state or holder, so that a selection also shows what leaves it.
    pub before: Option<Judged>,
    /// With a change of holder: the last one that was no fence.
    pub previous_holder: Option<String>,
    pub message: String,
}

impl Event {
    pub fn about(kind: EventKind, subject: Judged, message: String) -> Self {
        Self {
            subject: Some(subject),
            ..Self::connection(kind, message)
        }
    }

    pub fn connection(kind: EventKind, message: String) -> Self {
        Self {
            kind,
            subject: None,
            before: None,
            previous_holder: None,
            message,
        }
    }
}
