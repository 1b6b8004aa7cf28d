//! Turns a failed request into an error with a way out.

use http::StatusCode;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::error::{Error, Hint, Subcommand};

/// `attempt` completes "cannot ...".
pub fn request_error(cluster: &Cluster, attempt: &str, failure: Failure) -> Error {
    let connection = &cluster.connection;
    let server = &connection.server;
    let contexts = |text: &str| Hint::kubectl(text, ["config", "get-contexts"]);
    let hint = match &failure {
            Failure::Setup(error) => return error.clone(),
            Failure::Unreachable(cause) => {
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
            Failure::Status { code, message, .. } => match *code {
                StatusCode::BAD_REQUEST if message.is_empty() => {
                    "check the server's URL; it may need https://".into()
                }
                code if code.is_redirection() => {
                    "the server redirects to another host, or a write to a read. Put its final URL in the kubeconfig".into()
                }
                StatusCode::UNAUTHORIZED => contexts("log in again, or check which user this context has"),
                StatusCode::FORBIDDEN => Hint::kubectl(
                    "ask for that permission, or choose another namespace with -n. To list your permissions",
                    ["auth", "can-i", "--list", "-n", connection.namespace()],
                ),
                StatusCode::BAD_REQUEST => {
                    "check the selectors; a field selector knows only metadata.name and metadata.namespace"
                        .into()
                }
                StatusCode::NOT_FOUND => contexts("check that the server's URL is that of a Kubernetes API"),
                _ => Hint::plugin("the API server is in trouble. To find out why", Subcommand::Doctor, []),
            },
            Failure::TimedOut(_) => {
                Hint::plugin("allow longer with --request-timeout, or find out why it is slow", Subcommand::Doctor, [])
            }
            Failure::Broken(_) => "check the server's URL, and any proxy or gateway on the way".into(),
        };
    Error::failed(format!("cannot {attempt} at {server}: {failure}")).hint(hint)
}
