//! One thing that happened to a Lease.

use std::fmt;

use jiff::SignedDuration;

use super::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl LeaseName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for LeaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Campaigning => "Campaigning",
            Self::Acquired => "Acquired",
            Self::RequestFailed => "RequestFailed",
            Self::Forbidden => "Forbidden",
            Self::RenewFailed => "RenewFailed",
            Self::ReleaseFailed => "ReleaseFailed",
            Self::Lost => "Lost",
            Self::SlowRequest => "SlowRequest",
        }
    }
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
