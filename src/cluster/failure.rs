//! The ways in which a request fails, and what to tell the user about each.

use std::fmt;
use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;

use super::connection::Connection;
use crate::error::Error;
use crate::lease::hint::Hint;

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

/// The body of the API server's own errors.
#[derive(Deserialize)]
pub struct Status {
    pub code: u16,
    pub message: String,
}

impl Failure {
    /// A gateway's error page is not passed on: it is long, and says no more than its status.
    pub(super) fn from_reply(code: StatusCode, body: &[u8], retry_after: Option<Duration>) -> Self {
        let message = serde_json::from_slice::<Status>(body)
            .ok()
            .map(|status| status.message);
        let message = message.or_else(|| super::protobuf::status_message(body));
        Self::Status {
            code,
            message: message.unwrap_or_default(),
            retry_after,
        }
    }

    pub(super) fn from_transport(error: &kube::Error) -> Self {
        let chain = || {
            std::iter::successors(Some(error as &(dyn std::error::Error + 'static)), |error| {
                error.source()
            })
        };
        let mut cause = chain().last().map(ToString::to_string).unwrap_or_default();
        if cause.contains("close_notify") {
            cause = "the connection was closed".to_owned();
        }
        let pool_error =
            chain().find_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>());
        // In TLS 1.3 the server refuses a client certificate only after the connection seems made.
        if pool_error.is_some_and(|error| error.is_connect()) || cause.contains("fatal alert") {
            Self::Unreachable(cause)
        } else {
            Self::Broken(cause)
        }
    }

    pub(super) fn garbled(cause: impl fmt::Display) -> Self {
        Self::Broken(format!(
            "its reply was cut short, or is not from Kubernetes ({cause})"
        ))
    }

    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Status { code, .. } if *code == wanted)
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

    pub(super) fn into_error(self, attempt: &str, connection: &Connection) -> Error {
        let server = &connection.server;
        let contexts = |text: &str| Hint::kubectl(text, ["config", "get-contexts"]);
        let hint = match &self {
            Self::Setup(error) => return error.clone(),
            Self::Unreachable(cause) => {
                let hint = if cause.contains("certificate") || cause.contains("alert") {
                    "check the kubeconfig's certificates, --certificate-authority and --tls-server-name"
                        .into()
                } else {
                    contexts("check that this is the right cluster, and that it is up")
                };
                let way =
                    connection.proxy().map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
                return Error::failed(format!("cannot connect to {server}{way}: {cause}")).hint(hint);
            }
            Self::Status { code, message, .. } => match *code {
                StatusCode::BAD_REQUEST if message.is_empty() => {
                    "check the server's URL; it may need https://".into()
                }
                StatusCode::UNAUTHORIZED => contexts("log in again, or check which user this context has"),
                StatusCode::FORBIDDEN => Hint::kubectl(
                    "ask for that right, or choose another namespace with -n. To see yours",
                    ["auth", "can-i", "--list", "-n", connection.namespace()],
                ),
                StatusCode::BAD_REQUEST => {
                    "check the selectors; a field selector knows only metadata.name and metadata.namespace"
                        .into()
                }
                StatusCode::NOT_FOUND => contexts("check that the server's URL is that of a Kubernetes API"),
                _ => Hint::plugin("the API server is in trouble. To find out why", ["doctor"]),
            },
            Self::TimedOut(_) => {
                Hint::plugin("allow longer with --request-timeout, or find out why it is slow", ["doctor"])
            }
            Self::Broken(_) => "check the server's URL, and any proxy or gateway on the way".into(),
        };
        Error::failed(format!("cannot {attempt} at {server}: {self}")).hint(hint)
    }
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
