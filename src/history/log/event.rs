//! One thing that a log says happened.

use jiff::SignedDuration;

use crate::history::log::background::BackgroundKind;
use crate::history::log::time::LogTime;

/// `--save` stores these names, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
pub enum LogEventKind {
    Campaigning,
    /// Someone else holds the Lease, or has yet to be chosen to.
    Waiting,
    /// The program saw the holder change, perhaps to itself.
    NewLeader,
    Acquired,
    RequestFailed,
    Forbidden,
    RenewFailed,
    ReleaseFailed,
    Lost,
    Released,
    /// The program left the election, and its log does not call that a failure.
    Stopped,
    /// The program stopped on an error that is not about its Lease.
    Exited,
    SlowRequest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEvent {
    pub time: Option<LogTime>,
    pub kind: LogEventKind,
    pub message: String,
    /// Who holds the Lease, if the line says.
    pub holder: Option<String>,
    /// Absent from a slow request too, when the server logged only that it timed out.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// `None` when the API server did not log it.
    pub id: Option<u64>,
    pub took: SignedDuration,
    /// The step that took most of the time.
    pub delay: Option<Delay>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delay {
    Etcd,
    Webhook(String),
    /// The datastore or the client logged the delay itself.
    Logged(BackgroundKind),
}

impl LogEventKind {
    pub fn is_loss(self) -> bool {
        matches!(self, Self::RenewFailed | Self::Lost)
    }

    pub fn is_failed_request(self) -> bool {
        matches!(
            self,
            Self::RequestFailed | Self::Forbidden | Self::ReleaseFailed
        )
    }
}
