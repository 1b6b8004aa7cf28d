//! The ways in which a request fails.

use std::fmt;
use std::time::Duration;

use http::StatusCode;
use kube::core::Status;

use crate::cluster::protobuf;
use crate::error::Error;

#[derive(Clone, Debug)]
pub enum Failure {
    Status {
        code: StatusCode,
        message: String,
        retry_after: Option<Duration>,
    },
    /// No connection could be made, so nothing was sent.
    Unreachable(String),
    /// The connection broke, or what came over it was not a whole answer.
    Broken(String),
    TimedOut(Duration),
    /// The credentials or the TLS settings could not be had.
    Setup(Error),
}

impl Failure {
    /// A gateway's error page is not passed on: it is long, and says no more than its status.
    pub(super) fn from_reply(code: StatusCode, body: &[u8], retry_after: Option<Duration>) -> Self {
        let message = serde_json::from_slice::<Status>(body).ok().map(message_of);
        let message = message.or_else(|| protobuf::status_message(body));
        Self::Status {
            code,
            message: message.unwrap_or_default(),
            retry_after,
        }
    }

    pub(super) fn from_transport(error: &kube::Error) -> Self {
        let mut cause = causes(error)
            .last()
            .map(ToString::to_string)
            .unwrap_or_default();
        if cause.contains("close_notify") {
            cause = "the connection was closed".to_owned();
        }
        if let Some(reset) = http2_error(error).filter(|error| error.is_reset()) {
            let reason = reset.reason().unwrap_or(h2::Reason::NO_ERROR);
            cause = format!("the request was broken off (HTTP/2 {reason:?})");
        }
        let pool_error = causes(error)
            .find_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>());
        // In TLS 1.3 the server refuses a client certificate only after the connection seems made.
        if pool_error.is_some_and(|error| error.is_connect()) || cause.contains("fatal alert") {
            Self::Unreachable(cause)
        } else {
            Self::Broken(cause)
        }
    }

    pub fn garbled(cause: impl fmt::Display) -> Self {
        Self::Broken(format!(
            "its reply was cut short, or is not from Kubernetes ({cause})"
        ))
    }

    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Status { code, .. } if *code == wanted)
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.is(StatusCode::FORBIDDEN)
    }

    /// Kubernetes said that the object does not exist. A 404 from a gateway or a wrong URL says nothing of it.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { code: StatusCode::NOT_FOUND, message, .. } if message.ends_with("not found"))
    }

    /// For a list of what was not looked at, where the server's long denial would repeat itself.
    pub fn briefly(&self) -> String {
        if self.is_forbidden() {
            "forbidden".to_owned()
        } else {
            self.to_string()
        }
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Status { code, .. } => {
                code.is_server_error() || *code == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Broken(_) | Self::TimedOut(_) => true,
            Self::Unreachable(_) | Self::Setup(_) => false,
        }
    }

    /// Whether a write that failed this way is known not to have been applied.
    pub fn changed_nothing(&self) -> bool {
        match self {
            Self::Status { code, .. } => code.is_client_error(),
            Self::Unreachable(_) | Self::Setup(_) => true,
            Self::Broken(_) | Self::TimedOut(_) => false,
        }
    }
}

/// Only the causes of a denied eviction name its budget.
fn message_of(status: Status) -> String {
    let causes = status.details.into_iter().flat_map(|it| it.causes);
    let budgets = causes.filter(|cause| cause.reason == "DisruptionBudget");
    budgets.fold(status.message, |text, cause| text + " " + &cause.message)
}

/// `error`, and then each error that led to it.
fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    })
}

fn http2_error(error: &kube::Error) -> Option<&h2::Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Whether the server said that it did not look at the request, so that even a write may go again.
/// API servers and gateways end healthy connections in this way, to spread their load.
pub(super) fn was_turned_away(error: &kube::Error) -> bool {
    let Some(error) = http2_error(error) else {
        return false;
    };
    let is_closing = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
    error.is_remote() && (is_closing || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status {
                code: StatusCode::UNAUTHORIZED,
                ..
            } => f.write_str("the credentials were refused (401 Unauthorized)"),
            Self::Status { code, message, .. } if message.is_empty() => {
                write!(f, "{code}, with no message from Kubernetes")
            }
            Self::Status { code, message, .. } => write!(f, "{message} ({code})"),
            Self::Unreachable(cause) | Self::Broken(cause) => f.write_str(cause),
            Self::TimedOut(limit) => {
                write!(f, "timed out after {}", humantime::format_duration(*limit))
            }
            Self::Setup(error) => error.fmt(f),
        }
    }
}
