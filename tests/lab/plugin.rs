//! Runs the plugin and kubectl in an environment that knows of no cluster but the lab.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::processes::{Output, Process, Workspace};
use super::{Lab, programs};

/// The one in `LEASE_LAB_PLUGIN`, or else Cargo's, which is one folder above tests, examples and benchmarks.
pub fn binary() -> PathBuf {
    if let Some(given) = std::env::var_os("LEASE_LAB_PLUGIN") {
        // kubectl finds it by this name.
        let given = std::path::absolute(given).unwrap();
        assert!(
            given.is_file() && given.ends_with("kubectl-lease"),
            "LEASE_LAB_PLUGIN must be a file named kubectl-lease"
        );
        return given;
    }
    let this = std::env::current_exe().unwrap();
    this.ancestors().nth(2).unwrap().join("kubectl-lease")
}

/// The current one whatever the server's version: older ones lack flags and plugin completion.
pub fn kubectl() -> PathBuf {
    programs::folder(programs::CURRENT).join("kubectl")
}

pub fn repository() -> &'static Path {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR"));
    lab.ancestors().nth(2).unwrap()
}

/// A nested cargo must not see these: build scripts run again whenever they differ.
pub fn is_set_by_cargo(variable: &str) -> bool {
    variable.starts_with("CARGO_PKG_") || variable.starts_with("CARGO_MANIFEST_")
}

pub fn forget_cargo(command: &mut Command) {
    for (name, _) in std::env::vars().filter(|(name, _)| is_set_by_cargo(name)) {
        command.env_remove(name);
    }
}

/// Builds [`binary`] for an example, which Cargo does not do.
pub fn build() -> PathBuf {
    if std::env::var_os("LEASE_LAB_PLUGIN").is_some() {
        return binary();
    }
    let mut build = Command::new(env!("CARGO"));
    // Naming the examples too keeps the dependencies' features, and so their builds, the same as for this one.
    build
        .args(["build", "--bins", "--examples"])
        .current_dir(repository());
    if !cfg!(debug_assertions) {
        build.arg("--release");
    }
    forget_cargo(&mut build);
    assert!(build.status().unwrap().success(), "cannot build the plugin");
    binary()
}

impl Workspace {
    /// `program` with no kubeconfig at all. `line` is split as a shell would.
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.folder);
        command
            .env_clear()
            .env("HOME", &self.folder)
            .env("PATH", "/usr/bin:/bin")
            .envs(crate::go_environment());
        command
    }

    /// Runs the plugin with no cluster.
    #[track_caller]
    pub fn run(&self, line: &str, input: impl AsRef<[u8]>) -> Output {
        self.spawn_with_input(&mut self.command(binary(), line), input.as_ref())
            .finish()
    }
}

impl Lab {
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let path = format!(
            "{}:{}:/usr/bin:/bin",
            binary().parent().unwrap().display(),
            kubectl().parent().unwrap().display()
        );
        let mut command = self.workspace.command(program, line);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("PATH", path);
        command
    }

    pub fn plugin_command(&self, line: &str) -> Command {
        self.command(binary(), line)
    }

    pub fn kubectl_command(&self, line: &str) -> Command {
        self.command(kubectl(), line)
    }

    pub fn spawn(&self, line: &str) -> Process {
        self.workspace.spawn(&mut self.plugin_command(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.spawn(line).finish()
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> Output {
        self.workspace
            .spawn(&mut self.kubectl_command(line))
            .finish()
    }
}
