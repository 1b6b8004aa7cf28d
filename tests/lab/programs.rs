//! Finds or installs the pinned etcd and Kubernetes programs.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use aws_lc_rs::digest::{SHA256, digest};
use etcetera::BaseStrategy;

pub const CURRENT: &str = "1.34.3";
pub const OLDEST: &str = "1.25.3";
pub const ETCD: &str = "3.4.16";
pub const CONDA: &[&str] = &["micromamba", "mamba", "conda"];
pub const KUBERNETES_PROGRAMS: [&str; 4] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
];

/// The version of the control plane under test.
pub fn version() -> String {
    std::env::var("LEASE_LAB_VERSION").unwrap_or_else(|_| CURRENT.to_owned())
}

/// Where all that the lab installs is kept.
pub fn cache() -> PathBuf {
    etcetera::choose_base_strategy()
        .unwrap()
        .cache_dir()
        .join("kubectl-lease-lab")
}

/// The folder that holds the programs of `version`.
pub fn folder(version: &str) -> PathBuf {
    let sources = Sources {
        given: std::env::var_os("LEASE_LAB_BIN").map(PathBuf::from),
        cache: cache(),
        conda: CONDA,
        kubernetes_releases: "https://dl.k8s.io/release".into(),
        etcd_releases: "https://github.com/etcd-io/etcd/releases/download".into(),
    };
    sources
        .provide(version)
        .unwrap_or_else(|error| panic!("{error}"))
}

pub struct Sources {
    pub given: Option<PathBuf>,
    pub cache: PathBuf,
    pub conda: &'static [&'static str],
    pub kubernetes_releases: String,
    pub etcd_releases: String,
}

impl Sources {
    pub fn provide(&self, version: &str) -> Result<PathBuf, String> {
        let given = self.given.as_ref().map(|given| {
            if version == CURRENT {
                given.clone()
            } else {
                given.join(version)
            }
        });
        if let Some(folder) = given.filter(|folder| version == CURRENT || folder.exists()) {
            return match missing(&folder) {
                None => Ok(folder),
                Some(name) => Err(format!(
                    "LEASE_LAB_BIN is set, but {} has no {name}",
                    folder.display()
                )),
            };
        }
        fs::create_dir_all(&self.cache)
            .map_err(|error| format!("{}: {error}", self.cache.display()))?;
        let lock = File::create(self.cache.join(format!("{version}.lock"))).unwrap();
        lock.lock().unwrap();
        let prefix = self.cache.join(version);
        if !prefix.join("complete").exists() || missing(&prefix.join("bin")).is_some() {
            self.install(version, &prefix)?;
            fs::write(prefix.join("complete"), "").unwrap();
        }
        Ok(prefix.join("bin"))
    }

    fn install(&self, version: &str, prefix: &Path) -> Result<(), String> {
        eprintln!(
            "installing Kubernetes {version} and etcd {ETCD} into {}",
            prefix.display()
        );
        let packages = [
            format!("etcd={ETCD}"),
            format!("kubernetes-server={version}"),
            format!("kubernetes-client={version}"),
        ];
        let mut failures = String::new();
        for conda in self.conda.iter().map(Some).chain([None]) {
            let _ = fs::remove_dir_all(prefix);
            let installed = match conda {
                Some(conda) => from_conda_forge(conda, &packages, prefix),
                None => self.download(version, &prefix.join("bin")),
            };
            match installed {
                Ok(()) => return Ok(()),
                Err(failure) => failures += &format!("  {failure}\n"),
            }
        }
        Err(format!(
            "cannot get the lab's programs:\n{failures}Install micromamba, or put etcd, {} in a folder and \
             name it in LEASE_LAB_BIN (docs/development.md).",
            KUBERNETES_PROGRAMS.join(", ")
        ))
    }

    fn download(&self, version: &str, bin: &Path) -> Result<(), String> {
        fs::create_dir_all(bin).unwrap();
        let (os, arch) = platform();
        for name in KUBERNETES_PROGRAMS {
            let url = format!(
                "{}/v{version}/bin/{os}/{arch}/{name}",
                self.kubernetes_releases
            );
            fs::write(bin.join(name), verified(&url, &format!("{url}.sha256"))?).unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let release = format!("{}/v{ETCD}", self.etcd_releases);
        let url = format!("{release}/etcd-v{ETCD}-{os}-{arch}.tar.gz");
        let archive = verified(&url, &format!("{release}/SHA256SUMS"))?;
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]))
            .entries()
            .unwrap()
        {
            let mut entry = entry.unwrap();
            if entry.path().unwrap().ends_with("etcd") {
                entry.unpack(bin.join("etcd")).unwrap();
            }
        }
        missing(bin).map_or(Ok(()), |name| Err(format!("the releases hold no {name}")))
    }
}

/// This machine, in Go's words.
pub fn platform() -> (&'static str, &'static str) {
    (
        if OS == "macos" { "darwin" } else { OS },
        if ARCH == "aarch64" { "arm64" } else { "amd64" },
    )
}

pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn missing(folder: &Path) -> Option<&'static str> {
    KUBERNETES_PROGRAMS
        .into_iter()
        .chain(["etcd"])
        .find(|name| !folder.join(name).is_file())
}

pub fn from_conda_forge(conda: &str, packages: &[String], prefix: &Path) -> Result<(), String> {
    let mut command = Command::new(conda);
    command.args([
        "create",
        "--quiet",
        "--yes",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    command.arg(prefix).args(packages);
    output(&mut command).map(drop)
}

fn verified(url: &str, checksums_url: &str) -> Result<Vec<u8>, String> {
    let fetch = |url| output(Command::new("curl").args(["-fsSL", "--connect-timeout", "20", url]));
    let (checksums, bytes) = (fetch(checksums_url)?, fetch(url)?);
    let listed = String::from_utf8_lossy(&checksums).contains(&sha256(&bytes));
    listed
        .then_some(bytes)
        .ok_or(format!("{url} does not match its published checksum"))
}

fn output(command: &mut Command) -> Result<Vec<u8>, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    match command.output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!(
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("{program}: {error}")),
    }
}
