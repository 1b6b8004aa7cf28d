//! `cargo run --example smoke -- BINARY...`: a short trial of each built binary against the lab.
//! One for another processor runs under qemu, and one for Windows under Wine.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use lab::namespace::Namespace;
use lab::objects::*;
use lab::processes::{Output, wait_for};
use lab::terminal::Terminal;
use lab::{ADMIN_TOKEN, Lab};

fn main() {
    let binaries: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    if binaries.is_empty() {
        eprintln!("usage: cargo run --example smoke -- $(cross/build)");
        std::process::exit(2);
    }
    for binary in binaries {
        let trial = Trial::new(&binary);
        println!(
            "{} ({})",
            binary.display(),
            trial.emulator.as_deref().unwrap_or("native")
        );
        trial.run("version").exits(0);
        for (name, step) in STEPS {
            step(&trial);
            println!("  ok  {name}");
        }
    }
}

type Step = fn(&Trial);

const STEPS: [(&str, Step); 5] = [
    ("list and describe", list_and_describe),
    ("release, with its prompt", release),
    ("prune, and restore its backup", prune),
    ("a credential plugin", credential_plugin),
    ("completion", completion),
];

fn list_and_describe(trial: &Trial) {
    let pod = pod("web-7d9f8b6c5d-bbbbb", "worker");
    let _renewer = trial.ns.controller("live", pod, 60);
    trial.run("list").exits(0).prints("Held");
    trial
        .run("describe live")
        .exits(0)
        .prints("web-7d9f8b6c5d-bbbbb");
}

fn release(trial: &Trial) {
    trial.ns.create_aged(abandoned_lease("stuck"));
    for (keys, code) in [("n\r", 3), ("y\r", 0)] {
        assert_ne!(trial.ns.holder("stuck"), "");
        let mut terminal = Terminal::run(&trial.command("release stuck --timeout=0"), 40, 200);
        terminal.expect("[y/N]");
        // Wine shows the prompt before it is ready for keys.
        if trial.is_windows() {
            wait_for("raw mode", || (!terminal.reads_lines()).then_some(()));
        }
        terminal.press(keys);
        terminal.exits(code);
    }
    assert_eq!(trial.ns.holder("stuck"), "");
}

fn prune(trial: &Trial) {
    let before = trial.ns.create_aged(abandoned_lease("left-over"));
    let pruned = trial.run("prune left-over --older-than 1d --yes").exits(0);
    assert_eq!(trial.ns.find_lease("left-over"), None);
    let hint = pruned
        .stderr
        .lines()
        .find_map(|line| line.trim().strip_prefix("kubectl create -f "));
    let mut backup = hint.unwrap_or_else(|| panic!("{pruned}")).to_owned();
    if trial.is_windows() {
        // cmd must be able to read the path just as the hint writes it.
        let script = trial.write("restore.cmd", &format!("@type {backup}\r\n"));
        let saved = trial.run_script(&script, "").exits(0).stdout;
        backup = trial.ns.lab.workspace.file("backup.json", saved);
    }
    trial
        .ns
        .lab
        .kubectl(&format!("create -f {backup}"))
        .exits(0);
    assert_eq!(trial.ns.lease("left-over")["spec"], before["spec"]);
}

fn credential_plugin(trial: &Trial) {
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    if trial.is_windows() {
        trial.write("lab-login.cmd", &format!("@echo {credential}\r\n"));
    } else {
        trial.write("lab-login", &format!("#!/bin/sh\necho '{credential}'\n"));
    }
    let user = json!({"exec": {"apiVersion": version, "interactiveMode": "Never", "command": "lab-login"}});
    let kubeconfig = trial.ns.lab.kubeconfig_for(trial.ns.lab.cluster(), user);
    trial
        .run(&format!("list --kubeconfig {kubeconfig}"))
        .exits(0)
        .prints("live");
}

fn completion(trial: &Trial) {
    trial
        .run("completion --install")
        .exits(0)
        .lacks("not on PATH");
    let words = format!("describe -n {} li", trial.ns.name);
    let completed = if trial.is_windows() {
        trial.run_script(&trial.bin.join("kubectl_complete-lease.cmd"), &words)
    } else if trial.emulator.is_some() {
        // The helper cannot start a binary for another processor.
        // Completion gives up after 1.8 s, which an emulator on a busy machine can miss.
        wait_for("completion in time", || {
            let output = trial.finish(trial.program(&trial.binary, &format!("__complete {words}")));
            (output.rows() != [":4"]).then_some(output)
        })
    } else {
        trial.finish(trial.program(
            &lab::plugin::kubectl(),
            &format!("__complete lease {words}"),
        ))
    };
    assert_eq!(completed.exits(0).rows(), ["live", ":4"]);
}

/// One binary, copied to a folder on PATH, with a namespace of its own.
struct Trial {
    ns: Namespace<'static>,
    bin: PathBuf,
    binary: PathBuf,
    emulator: Option<String>,
}

impl Trial {
    fn new(built: &Path) -> Self {
        let bytes = fs::read(built).unwrap_or_else(|error| panic!("{}: {error}", built.display()));
        let (emulator, bin) = (
            emulator_for(&bytes),
            Lab::shared().workspace.path("my programs"),
        );
        fs::create_dir(&bin).unwrap();
        let binary = bin.join(built.file_name().unwrap());
        fs::copy(built, &binary).unwrap();
        // cross/build makes this for Wine 8.
        let library = built.with_file_name("bcryptprimitives.dll");
        if library.exists() {
            fs::copy(library, bin.join("bcryptprimitives.dll")).unwrap();
        }
        Self {
            ns: Namespace::fresh(),
            bin,
            binary,
            emulator,
        }
    }

    fn is_windows(&self) -> bool {
        self.emulator.as_deref() == Some("wine")
    }

    fn program(&self, program: &Path, line: &str) -> Command {
        let mut command = match &self.emulator {
            Some(emulator) => {
                let missing =
                    |_| panic!("install {emulator}: Debian has wine and qemu-user-static");
                let emulator = which::which(emulator).unwrap_or_else(missing);
                self.ns
                    .lab
                    .command(emulator, &format!("'{}' {line}", program.display()))
            }
            None => self.ns.lab.command(program, line),
        };
        command
            .env("PATH", format!("{}:/usr/bin:/bin", self.bin.display()))
            .env("WINEPATH", windows_path(&self.bin))
            .env("WINEPREFIX", lab::programs::cache().join("wine"))
            .env("WINEDLLOVERRIDES", "mscoree,mshtml=")
            .env("WINEDEBUG", "-all");
        command
    }

    fn command(&self, line: &str) -> Command {
        self.program(&self.binary, &format!("-n {} {line}", self.ns.name))
    }

    fn finish(&self, mut command: Command) -> Output {
        self.ns.lab.workspace.spawn(&mut command).finish()
    }

    fn run(&self, line: &str) -> Output {
        self.finish(self.command(line))
    }

    fn run_script(&self, script: &Path, words: &str) -> Output {
        let name = script.file_name().unwrap().display();
        self.finish(self.program(Path::new("cmd"), &format!("/c {name} {words}")))
    }

    fn write(&self, name: &str, script: &str) -> PathBuf {
        let path = self.bin.join(name);
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }
}

fn emulator_for(binary: &[u8]) -> Option<String> {
    const ELF_MACHINE: usize = 18;
    if binary.starts_with(b"MZ") {
        return Some("wine".to_owned());
    }
    let processor = match binary.get(ELF_MACHINE) {
        Some(0x3e) => "x86_64",
        Some(0xb7) => "aarch64",
        _ => panic!("that is no binary for Windows, or for Linux on amd64 or arm64"),
    };
    (processor != ARCH).then(|| format!("qemu-{processor}-static"))
}

fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}
