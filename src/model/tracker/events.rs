//! What a watch reports.

use serde::Serialize;
use strum::IntoStaticStr;

use crate::model::judged::Judged;
use crate::model::time::Seconds;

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
    /// With a change of holder, the last holder that was no fence.
    pub previous_holder: Option<String>,
    pub detail: EventDetail,
}

/// What is known of an event besides its kind and its Lease.
#[derive(Clone, Debug, PartialEq)]
pub enum EventDetail {
    None,
    /// The time since the renewal before, and the usual time between renewals.
    Renewal {
        gap: Seconds,
        usual: Option<Seconds>,
    },
    /// How long nobody renewed the Lease before it was taken.
    Vacancy(Seconds),
    /// It happened while the connection was lost or this process was paused, so its time is not known.
    Unwatched,
    /// Under a label selector, a Lease also comes and goes when only its labels change.
    MayBeRelabelled,
    /// Why the connection is lost.
    Failure(String),
    /// How long the connection was lost.
    Outage(Seconds),
}

impl WatchEvent {
    pub fn about(kind: WatchEventKind, subject: Judged, detail: EventDetail) -> Self {
        Self {
            subject: Some(subject),
            ..Self::connection(kind, detail)
        }
    }

    pub fn connection(kind: WatchEventKind, detail: EventDetail) -> Self {
        Self {
            kind,
            subject: None,
            before: None,
            previous_holder: None,
            detail,
        }
    }
}
