//! Runs the credential plugin that a kubeconfig's `exec` entry names.

use std::env;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use crate::cluster::connection::kuberc::PluginPolicy;
use crate::cluster::connection::target::Destination;
use crate::error::{Context, Error, Result};

/// Long enough for a login in a browser. Without a limit, one that hangs would block other clusters' logins for ever.
const LONGEST_RUN: Duration = Duration::from_secs(5 * 60);

#[derive(Deserialize)]
struct ExecCredential {
    status: Option<ExecStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExecStatus {
    pub token: String,
    pub client_certificate_data: String,
    pub client_key_data: String,
    pub expiration_timestamp: Option<Timestamp>,
}

pub async fn run(exec: &ExecConfig, target: &Destination) -> Result<ExecStatus> {
    let Some(program) = exec.command.as_deref() else {
        return Err(Error::failed("the kubeconfig's exec entry has no command"));
    };
    let failed = |why: &str| Error::failed(format!("the credential plugin {program} {why}"));
    PluginPolicy::load(target.kuberc.as_deref())?.permit(program, find)?;

    let is_interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err(failed("needs a terminal"));
    }
    let not_installed = || {
        let hint = exec
            .install_hint
            .as_deref()
            .unwrap_or("install it, or put it on PATH");
        failed("is not installed").hint(hint.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    // The path that the policy judged is the one that runs.
    let path = find(program).ok_or_else(not_installed)?;
    let command = command(&path, exec, target, is_interactive)?;
    let _turn = if is_interactive {
        Some(target.login_lock.lock().await)
    } else {
        None
    };
    let output = match tokio::time::timeout(LONGEST_RUN, output(command)).await {
        Ok(Ok(output)) => output,
        Ok(Err(cause)) if cause.kind() == ErrorKind::NotFound => return Err(not_installed()),
        Ok(Err(cause)) => return Err(failed(&format!("cannot be run: {cause}"))),
        Err(_) => {
            let limit = humantime::format_duration(LONGEST_RUN);
            return Err(failed(&format!(
                "did not finish within {limit}, and was stopped"
            )));
        }
    };
    if !output.status.success() {
        return Err(failed(&format!("failed ({})", output.status)));
    }
    parse(&output.stdout).map_err(failed)
}

/// Rust's own search ignores `PATHEXT`, so it misses a plugin that is a `.cmd` file.
fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // kubectl does not run a program that only the current folder has.
    let folders = env::split_paths(&path).filter(|folder| folder.has_root());
    let path = env::join_paths(folders)
        .ok()
        .filter(|path| !path.is_empty());
    which::which_in(program, path, env::current_dir().unwrap_or_default()).ok()
}

fn command(
    path: &Path,
    exec: &ExecConfig,
    target: &Destination,
    is_interactive: bool,
) -> Result<Command> {
    let mut info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if exec.provide_cluster_info {
        let cluster =
            ExecAuthCluster::try_from(&target.cluster).context("cannot describe the cluster")?;
        info["spec"]["cluster"] = json!(cluster);
    }
    let mut command = Command::new(path);
    command.args(exec.args.iter().flatten());
    for variable in exec.env.iter().flatten() {
        if let Some(name) = variable.get("name") {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }
    let stdin = if is_interactive {
        Stdio::inherit()
    } else {
        Stdio::null()
    };
    command
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(stdin)
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    Ok(command)
}

/// Unlike `Command::output`, this leaves the plugin's stderr on the terminal.
async fn output(mut command: Command) -> io::Result<Output> {
    command.spawn()?.wait_with_output().await
}

fn parse(printed: &[u8]) -> Result<ExecStatus, &'static str> {
    // The output holds the secret, so the parser's message is not passed on.
    let credential: ExecCredential =
        serde_saphyr::from_slice(printed).map_err(|_| "did not print an ExecCredential")?;
    let status = credential.status.unwrap_or_default();
    if status.client_certificate_data.is_empty() != status.client_key_data.is_empty() {
        return Err("returned only one of a certificate and its key");
    }
    if status.token.is_empty() && status.client_certificate_data.is_empty() {
        return Err("returned no token and no certificate");
    }
    Ok(status)
}
