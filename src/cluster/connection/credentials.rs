//! The user's credentials.
//!
//! kube runs an exec plugin three times for each client, rejects a token file's final newline, and cannot
//! be told that a token was refused, so they are fetched here.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use crate::cluster::connection::target::{Target, embedded};
use crate::error::{Context, Error, Result};

/// A projected service account token is replaced on disk well before it expires.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    /// A certificate chain and its key, in PEM.
    pub certificate: Option<(Vec<u8>, Vec<u8>)>,
    pub expires: Option<Timestamp>,
}

pub async fn fetch(target: &Target) -> Result<Credentials> {
    let user = &target.user;
    let chain = embedded(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_ref(),
    )?;
    let key_data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let certificate = match (
        chain,
        embedded("client-key", key_data, user.client_key.as_ref())?,
    ) {
        (Some(_), None) => {
            return Err(Error::failed(
                "a client certificate is configured, but not its key",
            ));
        }
        (chain, key) => chain.zip(key),
    };
    let mut expires = None;
    let id_token = user
        .auth_provider
        .as_ref()
        .and_then(|provider| provider.config.get("id-token"));
    let authorization = if let Some(path) = user
        .token_file
        .as_ref()
        .filter(|path| user.token.is_none() || std::path::Path::new(path).exists())
    {
        expires = Some(Timestamp::now() + TOKEN_FILE_LIFE);
        Some(bearer(&std::fs::read_to_string(path).context(
            format_args!("cannot read the token file {path}"),
        )?)?)
    } else if let Some(token) = user
        .token
        .as_ref()
        .map(ExposeSecret::expose_secret)
        .or(id_token.map(String::as_str))
    {
        Some(bearer(token)?)
    } else if let (Some(name), Some(password)) = (&user.username, &user.password) {
        let pair = base64::engine::general_purpose::STANDARD
            .encode(format!("{name}:{}", password.expose_secret()));
        Some(header(&format!("Basic {pair}"))?)
    } else if let Some(provider) = &user.auth_provider {
        let error = Error::failed(format!(
            "the kubeconfig's auth-provider {:?} has no id-token",
            provider.name
        ));
        return Err(
            error.hint("run any kubectl command to log in, or move to that provider's exec plugin")
        );
    } else if let Some(exec) = user.exec.as_ref().filter(|_| certificate.is_none()) {
        return run_plugin(exec, target).await;
    } else {
        None
    };
    Ok(Credentials {
        authorization,
        certificate,
        expires,
    })
}

fn bearer(token: &str) -> Result<HeaderValue> {
    header(&format!("Bearer {}", token.trim()))
}

fn header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::failed("the token has a character that HTTP cannot carry"))?;
    value.set_sensitive(true);
    Ok(value)
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExecStatus {
    token: String,
    client_certificate_data: String,
    client_key_data: String,
    expiration_timestamp: Option<Timestamp>,
}

async fn run_plugin(exec: &ExecConfig, target: &Target) -> Result<Credentials> {
    let program = exec
        .command
        .as_deref()
        .ok_or_else(|| Error::failed("the kubeconfig's exec entry has no command"))?;
    let failed = |why: String| Error::failed(format!("the credential plugin {program} {why}"));
    let interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(failed("needs a terminal".to_owned()));
    }
    let mut info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if exec.provide_cluster_info {
        info["spec"]["cluster"] = json!(
            ExecAuthCluster::try_from(&target.cluster).context("cannot describe the cluster")?
        );
    }
    let variables = exec.env.iter().flatten();
    let mut command = tokio::process::Command::new(program);
    command
        .args(exec.args.iter().flatten())
        .envs(
            variables.filter_map(|it| {
                Some((it.get("name")?, it.get("value").map_or("", String::as_str)))
            }),
        )
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let output = async { command.spawn()?.wait_with_output().await }
        .await
        .map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => failed("is not installed".to_owned()).hint(
                exec.install_hint
                    .as_deref()
                    .map_or("install it, or put it on PATH".to_owned(), |hint| {
                        hint.split_whitespace().collect::<Vec<_>>().join(" ")
                    }),
            ),
            _ => failed(format!("cannot be run: {cause}")),
        })?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)));
    }
    // Its output holds the secret, so a parser's message is not passed on.
    let ExecCredential { status } = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| failed("did not print an ExecCredential".to_owned()))?;
    let certificate = (
        status.client_certificate_data.into_bytes(),
        status.client_key_data.into_bytes(),
    );
    Ok(Credentials {
        authorization: (!status.token.is_empty())
            .then(|| bearer(&status.token))
            .transpose()?,
        certificate: Some(certificate).filter(|(chain, _)| !chain.is_empty()),
        expires: status.expiration_timestamp,
    })
}
