//! Installs the electors and OpenTofu in the lab's cache, each when it is first needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use lab::{plugin, programs};

pub const OPENTOFU: &str = "1.11.5";

/// The words that start the Python elector.
pub fn python() -> Vec<String> {
    let files = [
        ("requirements.txt", "requirements.txt"),
        ("elector.py", "elector.py"),
    ];
    let folder = installed("python", &files, |folder| {
        run(folder, "python3", "-m venv venv");
        run(
            folder,
            folder.join("venv/bin/pip"),
            "install --quiet -r requirements.txt",
        );
    });
    vec![
        text(&folder.join("venv/bin/python")),
        text(&folder.join("elector.py")),
    ]
}

pub fn node() -> Vec<String> {
    let files = [
        ("package.json", "package.json"),
        ("elector.js", "elector.js"),
    ];
    let folder = installed("node", &files, |folder| {
        run(
            folder,
            "npm",
            "install --silent --ignore-scripts --no-audit --no-fund",
        );
    });
    vec!["node".to_owned(), text(&folder.join("elector.js"))]
}

pub fn rust() -> Vec<String> {
    let files = [
        ("manifest.toml", "Cargo.toml"),
        ("elector.rs", "elector.rs"),
    ];
    let folder = installed("rust", &files, |folder| {
        run(folder, env!("CARGO"), "fetch --quiet");
        // kube-leader-election accepts any k8s-openapi, so Cargo picks one that its kube cannot use.
        let path = folder.join("Cargo.lock");
        let mut lock = fs::read_to_string(&path).unwrap();
        let entry = lock.split_off(lock.find(r#"name = "kube-leader-election""#).unwrap());
        let usable = regex::Regex::new(r#""k8s-openapi [\d.]+""#).unwrap();
        fs::write(
            path,
            lock + &usable.replace(&entry, r#""k8s-openapi 0.28.0""#),
        )
        .unwrap();
        run(folder, env!("CARGO"), "build --target-dir target");
    });
    vec![text(&folder.join("target/debug/elector"))]
}

pub fn opentofu() -> PathBuf {
    let folder = installed(&format!("opentofu-{OPENTOFU}"), &[], |folder| {
        let is_present = |conda: &&&str| Command::new(conda).arg("--version").output().is_ok();
        let conda = programs::CONDA.iter().find(is_present);
        let conda = conda.expect("OpenTofu comes from conda-forge: install micromamba");
        let prefix = folder.join("prefix");
        let _ = fs::remove_dir_all(&prefix);
        programs::from_conda_forge(conda, &[format!("opentofu={OPENTOFU}")], &prefix).unwrap();
    });
    folder.join("prefix/bin/tofu")
}

/// Copies `files` of `electors/<name>` to the cache under new names, and runs `install` there,
/// unless that was done for the same content.
fn installed(name: &str, files: &[(&str, &str)], install: impl FnOnce(&Path)) -> PathBuf {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _turn = INSTALLING.lock();
    let sources = plugin::repository()
        .join("tests/compatibility/electors")
        .join(name);
    let contents: Vec<Vec<u8>> = files
        .iter()
        .map(|(from, _)| fs::read(sources.join(from)).unwrap())
        .collect();
    let digest = programs::sha256(&contents.concat());
    let folder = programs::cache().join("electors").join(name);
    if fs::read_to_string(folder.join("complete")).is_ok_and(|done| done == digest) {
        return folder;
    }
    eprintln!("installing {name} into {}", folder.display());
    fs::create_dir_all(&folder).unwrap();
    for ((_, to), content) in files.iter().zip(contents) {
        fs::write(folder.join(to), content).unwrap();
    }
    install(&folder);
    fs::write(folder.join("complete"), digest).unwrap();
    folder
}

fn run(folder: &Path, program: impl AsRef<Path>, line: &str) {
    let mut command = Command::new(program.as_ref());
    command.args(line.split(' ')).current_dir(folder);
    plugin::forget_cargo(&mut command);
    // Standard output is for the tables.
    let status = command.stdout(std::io::stderr()).status();
    assert!(
        status.as_ref().is_ok_and(|status| status.success()),
        "{command:?}: {status:?}"
    );
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
