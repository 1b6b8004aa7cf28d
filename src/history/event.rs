//! One thing that happened to a Lease.

use jiff::SignedDuration;

use crate::history::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Kind {
    Campaigning,
    Acquired,
    RequestFailed,
    Forbidden,
    RenewFailed,
    ReleaseFailed,
    Lost,
    SlowRequest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub time: Option<Time>,
    pub kind: Kind,
    pub message: String,
    /// Absent from a slow request too, when the server logged only that it timed out.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub id: u64,
    pub took: SignedDuration,
    /// The step that took most of the time.
    pub delay: Option<Delay>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delay {
    Etcd,
    Webhook(String),
}
