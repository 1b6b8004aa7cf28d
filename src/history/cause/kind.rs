//! The causes of trouble with a Lease.

use serde::Serialize;

use crate::history::log::background::BackgroundKind;

/// What scripts see of a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
pub enum CauseKind {
    Webhook,
    Policy,
    Forbidden,
    Credentials,
    Namespace,
    Invalid,
    Datastore,
    Overloaded,
    Unreachable,
    Timeout,
    Throttled,
    Displaced,
    HeldByAnother,
    Shutdown,
    Unknown,
}

/// The order is the policy: of several that are seen together the first wins, because the later ones are often
/// its symptoms. A stalled etcd brings timeouts, and a write that timed out but was stored brings a conflict.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumCount)]
pub enum Cause {
    /// With the webhook's name, if the error gives it.
    Webhook(Option<String>),
    /// With the admission policy's name, if the error gives it.
    Policy(Option<String>),
    /// With the ResourceQuota's name.
    Quota(String),
    /// The cluster's provider denies writes to this namespace.
    ManagedNamespace,
    Namespace,
    /// With the server's reason.
    Invalid(String),
    /// The same for the write with which a leader gives its Lease up.
    InvalidRelease(String),
    /// A kubelet has the credentials of this other Node.
    OtherNode(String),
    Forbidden(Option<Denial>),
    Unauthorized,
    Certificate,
    /// The datastore's own log, or its client's, shows it.
    Datastore(BackgroundKind),
    /// The API server passed an error of the datastore on.
    DatastoreError,
    Overloaded,
    Dns,
    Unreachable,
    /// A 502 or a 503.
    Unavailable,
    SlowWebhook(String),
    SlowEtcd,
    /// Requests for other Leases were slow at the same time.
    Stall,
    Throttled,
    Timeout,
    /// Coordinated election chose another leader.
    Replaced,
    /// One process lost several Leases at once, and logged no failure.
    Paused,
    Deleted,
    /// A request found no Lease, and no loss was logged.
    Missing,
    /// With the new holder, if the log gives it.
    Taken(Option<String>),
    Conflict,
    /// The program stopped on an error that is not about its Lease.
    OwnError,
    Shutdown,
    /// The deadline ran out during a request, and nothing says why.
    DeadlinePassed,
    SlowServer,
    HeldByAnother(Option<String>),
    /// Leader-for-life, with the Pod that owns the lock if the log gives it.
    OwnedByPod(Option<String>),
    /// It waits for coordinated election to choose a leader.
    NotChosen,
    OtherError,
    NoRequestFailed,
    Unexplained,
}

/// What RBAC refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    pub user: String,
    pub verb: String,
    pub resource: String,
    pub namespace: Option<String>,
}

impl Denial {
    /// The namespace and the name, if the user is a ServiceAccount.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        let account = self.user.strip_prefix("system:serviceaccount:")?;
        account.split_once(':')
    }
}

impl Cause {
    pub fn kind(&self) -> CauseKind {
        match self {
            Self::Webhook(_) | Self::SlowWebhook(_) => CauseKind::Webhook,
            Self::Policy(_) | Self::Quota(_) | Self::ManagedNamespace => CauseKind::Policy,
            Self::Invalid(_) | Self::InvalidRelease(_) => CauseKind::Invalid,
            Self::Namespace => CauseKind::Namespace,
            Self::Forbidden(_) => CauseKind::Forbidden,
            Self::OtherNode(_) | Self::Unauthorized | Self::Certificate => CauseKind::Credentials,
            Self::Datastore(_) | Self::DatastoreError | Self::SlowEtcd | Self::Stall => {
                CauseKind::Datastore
            }
            Self::Overloaded => CauseKind::Overloaded,
            Self::Dns | Self::Unreachable | Self::Unavailable => CauseKind::Unreachable,
            Self::Throttled => CauseKind::Throttled,
            Self::Timeout | Self::DeadlinePassed | Self::SlowServer | Self::Paused => {
                CauseKind::Timeout
            }
            Self::Replaced | Self::Deleted | Self::Missing | Self::Taken(_) | Self::Conflict => {
                CauseKind::Displaced
            }
            Self::HeldByAnother(_) | Self::OwnedByPod(_) => CauseKind::HeldByAnother,
            Self::OwnError | Self::Shutdown => CauseKind::Shutdown,
            Self::NotChosen | Self::OtherError | Self::NoRequestFailed | Self::Unexplained => {
                CauseKind::Unknown
            }
        }
    }

    /// Whether it leaves room for a fault of the control plane, which another log may show.
    pub fn is_vague(&self) -> bool {
        matches!(self.kind(), CauseKind::Timeout | CauseKind::Unknown)
            || matches!(self, Self::Stall | Self::DatastoreError)
    }

    /// Whether it is only a standby's wait.
    pub fn is_wait(&self) -> bool {
        self.kind() == CauseKind::HeldByAnother || *self == Self::NotChosen
    }

    /// Whether it is a fault of the control plane, which strikes every client alike.
    pub fn is_shared(&self) -> bool {
        matches!(
            self.kind(),
            CauseKind::Datastore | CauseKind::Overloaded | CauseKind::Unreachable
        )
    }
}
