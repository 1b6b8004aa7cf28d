//! The lab itself: where its programs come from, and that it leaves nothing behind.

mod kubelet;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use lab::processes::{Workspace, wait_for};
use lab::programs::{self, CURRENT, ETCD, KUBERNETES_PROGRAMS, Sources, sha256};
use lab::{Lab, sleep};

/// Serves made-up programs in the layout of the official releases.
fn mirror(damaged: bool) -> String {
    let (os, arch) = programs::platform();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        Default::default(),
    ));
    let mut header = tar::Header::new_gnu();
    header.set_size(4);
    header.set_mode(0o755);
    archive
        .append_data(
            &mut header,
            format!("etcd-v{ETCD}-{os}-{arch}/etcd"),
            &b"etcd"[..],
        )
        .unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let archive_name = format!("etcd-v{ETCD}-{os}-{arch}.tar.gz");
    let mut files = vec![
        (
            format!("/v{ETCD}/SHA256SUMS"),
            format!("{}  {archive_name}\n", sha256(&archive)).into_bytes(),
        ),
        (format!("/v{ETCD}/{archive_name}"), archive),
    ];
    for name in KUBERNETES_PROGRAMS {
        let path = format!("/v{CURRENT}/bin/{os}/{arch}/{name}");
        files.push((
            format!("{path}.sha256"),
            sha256(name.as_bytes()).into_bytes(),
        ));
        files.push((path, if damaged { "damaged" } else { name }.into()));
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (_, body) = files
                .iter()
                .find(|(path, _)| head[0].split(' ').nth(1) == Some(path))
                .unwrap();
            write!(
                connection,
                "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            connection.write_all(body).unwrap();
        }
    });
    url
}

fn sources(cache: &Path, releases: &str) -> Sources {
    Sources {
        given: None,
        cache: cache.into(),
        conda: &["no-such-conda"],
        kubernetes_releases: releases.into(),
        etcd_releases: releases.into(),
    }
}

#[test]
fn without_conda_the_programs_come_from_the_releases_and_are_cached() {
    let cache = tempfile::tempdir().unwrap();
    let folder = sources(cache.path(), &mirror(false))
        .provide(CURRENT)
        .unwrap();
    for name in [
        "etcd",
        "kubectl",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), name);
    }
    assert_eq!(
        sources(cache.path(), &mirror(true)).provide(CURRENT),
        Ok(folder)
    );
}

#[test]
fn a_wrong_checksum_is_refused_and_the_error_says_what_to_install() {
    let cache = tempfile::tempdir().unwrap();
    let error = sources(cache.path(), &mirror(true))
        .provide(CURRENT)
        .unwrap_err();
    assert!(
        error.contains("does not match its published checksum"),
        "{error}"
    );
    assert!(error.contains("Install micromamba"), "{error}");
}

#[test]
fn a_given_folder_is_used_as_it_is() {
    let given = |folder: PathBuf| {
        Sources {
            given: Some(folder),
            ..sources(Path::new(""), "")
        }
        .provide(CURRENT)
    };
    assert_eq!(
        given(programs::folder(CURRENT)),
        Ok(programs::folder(CURRENT))
    );
    let empty = tempfile::tempdir().unwrap();
    assert!(
        given(empty.path().into())
            .unwrap_err()
            .contains("has no kube-apiserver")
    );
}

#[test]
fn a_killed_test_run_leaves_no_process_and_no_folder() {
    const NAME: &str = "harness::a_killed_test_run_leaves_no_process_and_no_folder";
    if std::env::var_os("LEASE_LAB_VICTIM").is_some() {
        let lab = Lab::start();
        eprintln!("{} {} is up", lab.port, lab.workspace.folder.display());
        sleep(600.0);
    }
    let workspace = Workspace::new();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut victim = workspace.spawn(
        command
            .args([NAME, "--exact", "--nocapture"])
            .env("LEASE_LAB_VICTIM", "1"),
    );
    victim.expect(" is up");
    let said = victim.stderr();
    let words: Vec<_> = said.lines().last().unwrap().split(' ').collect();
    let listens = || TcpStream::connect(format!("127.0.0.1:{}", words[0])).is_ok();
    assert!(listens() && Path::new(words[1]).exists());
    victim.kill();
    wait_for("the lab to go", || {
        (!listens() && !Path::new(words[1]).exists()).then_some(())
    });
}
