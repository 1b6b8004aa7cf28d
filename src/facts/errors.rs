//! Turns a failed request into an error with a way out.

use http::StatusCode;

use crate::cluster::client::Cluster;
use crate::cluster::connection::Connection;
use crate::cluster::failure::Failure;
use crate::error::{Error, Hint, Subcommand};
use crate::model::gap::Gap;

/// `attempt` completes "cannot ...".
pub fn request_error(cluster: &Cluster, attempt: &str, failure: Failure) -> Error {
    let connection = &cluster.connection;
    let server = &connection.server;
    let hint = match &failure {
        Failure::Setup(error) => return error.clone(),
        Failure::Unreachable(cause) => return connect_error(connection, cause),
        Failure::Status { code, message, .. } => status_hint(connection, *code, message),
        Failure::TimedOut(_) => {
            doctor("allow longer with --request-timeout, or find out why it is slow")
        }
        Failure::Broken(_) => "check the server's URL, and any proxy or gateway on the way".into(),
    };
    let mut error = Error::failed(format!("cannot {attempt} at {server}: {failure}"));
    if failure.is_forbidden() && is_denied_read(&failure.to_string()) {
        let text = "the built-in role view does not cover Leases. An administrator can add one that does, and bind it to you";
        error = error.hint(Hint::plugin(text, Subcommand::Manifest, ["reader"]));
    }
    error.hint(hint)
}

fn is_denied_read(denial: &str) -> bool {
    ["get", "list", "watch"]
        .iter()
        .any(|verb| denial.contains(&format!("cannot {verb} resource \"leases\"")))
}

/// `cause` is in the words of the TLS library or the operating system.
fn connect_error(connection: &Connection, cause: &str) -> Error {
    let hint = if cause.contains("certificate") || cause.contains("alert") {
        "check the kubeconfig's certificates, --certificate-authority and --tls-server-name".into()
    } else {
        list_contexts("check that this is the right cluster, and that it is up")
    };
    let server = &connection.server;
    let message = match connection.proxy() {
        Some(proxy) => format!("cannot connect to {server} through the proxy {proxy}: {cause}"),
        None => format!("cannot connect to {server}: {cause}"),
    };
    Error::failed(message).hint(hint)
}

/// `message` is empty if the reply did not come from Kubernetes.
fn status_hint(connection: &Connection, code: StatusCode, message: &str) -> Hint {
    if code.is_redirection() {
        return "this redirect is not safe to follow. Put the server's final URL in the kubeconfig"
            .into();
    }
    match code {
        StatusCode::BAD_REQUEST if message.is_empty() => {
            "check the server's URL; it may need https://".into()
        }
        StatusCode::BAD_REQUEST => {
            let text = "check the selectors; a field selector knows only metadata.name and metadata.namespace";
            text.into()
        }
        StatusCode::UNAUTHORIZED => {
            list_contexts("log in again, or check which user this context has")
        }
        StatusCode::FORBIDDEN => Hint::kubectl(
            "ask for that permission, or choose another namespace with -n. To list your permissions",
            ["auth", "can-i", "--list", "-n", connection.namespace()],
        ),
        StatusCode::NOT_FOUND => {
            list_contexts("check that the server's URL is that of a Kubernetes API")
        }
        _ => doctor("the API server is failing. To find out why"),
    }
}

fn list_contexts(text: &str) -> Hint {
    Hint::kubectl(text, ["config", "get-contexts"])
}

fn doctor(text: &str) -> Hint {
    Hint::plugin(text, Subcommand::Doctor, [])
}

impl From<&Failure> for Gap {
    fn from(failure: &Failure) -> Self {
        match failure {
            _ if failure.is_forbidden() => Self::Forbidden,
            Failure::TimedOut(limit) => Self::TimedOut(*limit),
            _ => Self::Failed(failure.to_string()),
        }
    }
}
