//! The archives and the manifest that `krew/package` writes.

use std::fs;
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use lab::plugin::{binary, repository};
use lab::processes::{Output, Workspace};
use lab::programs::{self, sha256};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

fn package(workspace: &Workspace, line: &str) -> Output {
    workspace
        .spawn(&mut workspace.command(repository().join("krew/package"), line))
        .finish()
}

/// Checks the manifest in `folder`, and the archives beside it, as krew and its index would.
fn valid_manifest(folder: &Path) -> Value {
    let text = fs::read_to_string(folder.join("lease.yaml")).unwrap();
    assert!(!text.contains('@'), "a placeholder is left:\n{text}");
    let mut manifest: Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!(
        manifest["apiVersion"],
        "krew.googlecontainertools.github.com/v1alpha2"
    );
    assert_eq!(manifest["kind"], "Plugin");
    assert_eq!(manifest["metadata"]["name"], "lease");
    let spec = manifest["spec"].take();
    assert_eq!(spec["version"], VERSION);
    let summary = spec["shortDescription"].as_str().unwrap();
    assert!(
        (1..=50).contains(&summary.len()) && !summary.contains('\n'),
        "{summary}"
    );
    for field in ["description", "caveats"] {
        assert!(
            spec[field]
                .as_str()
                .unwrap()
                .lines()
                .all(|line| line.len() <= 80),
            "{field} is too wide"
        );
    }
    assert!(
        spec["caveats"]
            .as_str()
            .unwrap()
            .contains("kubectl lease completion --install")
    );
    for platform in spec["platforms"].as_array().unwrap() {
        let name = platform["uri"]
            .as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap();
        let archive = fs::read(folder.join(name)).unwrap();
        assert_eq!(platform["sha256"], sha256(&archive));
        assert_eq!(
            regular_files(&archive),
            [platform["bin"].as_str().unwrap(), "LICENSE"]
        );
    }
    spec
}

fn regular_files(archive: &[u8]) -> Vec<String> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    let entries = archive.entries().unwrap().map(Result::unwrap);
    entries
        .inspect(|entry| assert!(entry.header().entry_type().is_file()))
        .map(|entry| entry.path().unwrap().display().to_string())
        .collect()
}

fn selector(os: &str, arch: &str) -> Value {
    json!({"matchLabels": {"os": os, "arch": arch}})
}

#[test]
fn the_printed_command_names_a_valid_manifest_and_an_archive_that_kubectl_runs() {
    let workspace = Workspace::new();
    // Compressing a debug build would take most of a minute.
    let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary().display());
    fs::write(workspace.folder.join("my build"), script).unwrap();
    let printed = package(&workspace, "--binary 'my build' 'new folder/dist'")
        .exits(0)
        .stdout;
    let (os, arch) = programs::platform();
    let archive = format!("new folder/dist/kubectl-lease_{VERSION}_{os}_{arch}.tar.gz");
    assert_eq!(
        shlex::split(&printed).unwrap(),
        [
            "kubectl",
            "krew",
            "install",
            "--manifest=new folder/dist/lease.yaml",
            &format!("--archive={archive}")
        ]
    );
    let spec = valid_manifest(&workspace.folder.join("new folder/dist"));
    assert_eq!(spec["platforms"].as_array().unwrap().len(), 1);
    assert_eq!(spec["platforms"][0]["selector"], selector(os, arch));
    assert_eq!(spec.get("homepage"), None);

    let (archive, installed) = (
        fs::File::open(workspace.folder.join(archive)).unwrap(),
        workspace.path("bin"),
    );
    tar::Archive::new(GzDecoder::new(archive))
        .unpack(&installed)
        .unwrap();
    let mut kubectl = workspace.command(lab::plugin::kubectl(), "lease version");
    workspace
        .spawn(kubectl.env("PATH", &installed))
        .finish()
        .exits(0)
        .prints(VERSION);
}

#[test]
fn the_release_manifest_has_one_platform_for_each_archive_of_this_version() {
    let targets = [
        ("x86_64-apple-darwin", "darwin", "amd64", "kubectl-lease"),
        ("aarch64-apple-darwin", "darwin", "arm64", "kubectl-lease"),
        (
            "x86_64-unknown-linux-musl",
            "linux",
            "amd64",
            "kubectl-lease",
        ),
        (
            "aarch64-unknown-linux-musl",
            "linux",
            "arm64",
            "kubectl-lease",
        ),
        (
            "x86_64-pc-windows-msvc",
            "windows",
            "amd64",
            "kubectl-lease.exe",
        ),
    ];
    let (workspace, home) = (Workspace::new(), "https://example.com/a&b");
    for (target, ..) in targets {
        let line = format!(
            "--target={target} --binary '{}' dist",
            workspace.file("binary", target)
        );
        package(&workspace, &line).exits(0);
    }
    fs::write(
        workspace
            .folder
            .join("dist/kubectl-lease_v0.0.1_linux_amd64.tar.gz"),
        "old",
    )
    .unwrap();
    let printed = package(
        &workspace,
        &format!("--homepage {home} --base-url {home}/ dist"),
    )
    .exits(0)
    .stdout;
    assert_eq!(
        shlex::split(&printed).unwrap()[3],
        format!("--manifest-url={home}/lease.yaml")
    );

    let spec = valid_manifest(&workspace.folder.join("dist"));
    assert_eq!(spec["homepage"], home);
    let platforms = spec["platforms"].as_array().unwrap();
    assert_eq!(platforms.len(), targets.len());
    for (platform, (_, os, arch, program)) in platforms.iter().zip(targets) {
        assert_eq!(platform["selector"], selector(os, arch));
        assert_eq!(
            platform["uri"],
            format!("{home}/kubectl-lease_{VERSION}_{os}_{arch}.tar.gz")
        );
        assert_eq!(platform["bin"], program);
    }
}

#[test]
fn the_plugin_can_be_packaged_under_another_name() {
    let workspace = Workspace::new();
    let line = format!(
        "--name lease-doctor --binary {} dist",
        workspace.file("binary", "")
    );
    package(&workspace, &line)
        .exits(0)
        .prints("--manifest=dist/lease-doctor.yaml");
    let text = fs::read_to_string(workspace.folder.join("dist/lease-doctor.yaml")).unwrap();
    let manifest: Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!(manifest["metadata"]["name"], "lease-doctor");
    assert!(
        text.contains("kubectl lease-doctor completion --install"),
        "{text}"
    );
}

#[test]
fn a_mistake_is_explained_and_writes_nothing() {
    let workspace = Workspace::new();
    for (line, code, reason) in [
        ("", 2, "no DIR"),
        ("dist --binary", 2, "--binary needs a value"),
        ("--name Lease_Doctor dist", 2, "lower-case words"),
        ("--zip dist", 2, "unknown option --zip"),
        (
            "--base-url example.com dist",
            2,
            "needs an http or https URL",
        ),
        (
            "--base-url https://example.com --binary b dist",
            2,
            "takes no --target or --binary",
        ),
        ("--base-url https://example.com dist", 1, "has no archive"),
        ("--binary missing dist", 1, "no binary at 'missing'"),
        (
            "--target riscv64gc-unknown-linux-gnu dist",
            1,
            "must be amd64 or arm64",
        ),
    ] {
        package(&workspace, line).exits(code).says(reason);
        assert!(!workspace.folder.join("dist").exists(), "{line}");
    }
}
