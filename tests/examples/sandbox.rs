//! `cargo run --example sandbox`: the plugin, a throwaway control plane with trouble in it, and a shell.

#[path = "../lab/mod.rs"]
mod lab;

use std::fs;
use std::io::IsTerminal;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use lab::elector::{Campaign, Elector};
use lab::incidents::{WEBHOOK_CONFIGURATION, WEBHOOK_LOCK, host_network};
use lab::namespace::Namespace;
use lab::objects::*;
use lab::renewer::{Habit, Renewer};
use lab::{ADMIN_TOKEN, Lab, plugin, sleep};

const THINGS_TO_TRY: &str = "
This shell's kubectl reaches only the sandbox. Try:

  kubectl lease describe knative/webhook.certs.00-of-01      a dead holder blocks a real candidate
  kubectl lease release knative/webhook.certs.00-of-01       ... until this
  kubectl lease release kube-system/kube-scheduler --force   fence out a live leader
  kubectl lease release infra/lock-tfstate-default-prod      a stuck Terraform lock
  kubectl lease doctor                                       all that is wrong here
  kubectl lease doctor --context slow                        the same, with slow Lease requests
  incident etcd-stall; kubectl lease list -A -w              also: incident outage, incident webhook
  kubectl lease timeline logs/*.log                          what an incident left in the logs

`exit` stops and removes everything.
";

const INCIDENT_SCRIPT: &str = r#"#!/bin/sh
case "$1" in
  etcd-stall) echo "In 10 s, etcd stops for 7 s." ;;
  outage) echo "In 10 s, the API server goes down for 20 s." ;;
  webhook) echo "In 10 s, an unreachable webhook starts to fail Lease updates, for 90 s." ;;
  *) echo "usage: incident etcd-stall|outage|webhook" >&2; exit 2 ;;
esac
printf %s "$1" > "$HOME/incident"
"#;

/// A kube-scheduler exits when it loses its Lease; this starts it again, as a kubelet would.
struct Supervised<'lab> {
    namespace: Namespace<'lab>,
    lease: &'static str,
    elector: Elector,
}

impl<'lab> Supervised<'lab> {
    fn start(namespace: Namespace<'lab>, lease: &'static str) -> Self {
        Self {
            elector: namespace.elector(lease, &Campaign::with_timings([15, 10, 2])),
            namespace,
            lease,
        }
    }

    fn revive(&mut self) {
        if self.elector.process.exit_status().is_some() {
            let log = format!("logs/{}-{}.log", self.lease, self.elector.process.id());
            fs::write(
                self.namespace.lab.workspace.folder.join(log),
                self.elector.process.stderr(),
            )
            .unwrap();
            self.elector = self
                .namespace
                .elector(self.lease, &Campaign::with_timings([15, 10, 2]));
        }
    }
}

fn main() {
    let mut build = Command::new(env!("CARGO"));
    // Naming the example too keeps the dependencies' features, and so their builds, the same as for this one.
    build.args(["build", "--bins", "--examples"]);

    std::env::vars()
        .filter(|(name, _)| plugin::is_set_by_cargo(name))
        .for_each(|(name, _)| _ = build.env_remove(name));
    build
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .current_dir(plugin::repository());
    assert!(build.status().unwrap().success(), "cannot build the plugin");
    eprintln!("Starting etcd, kube-apiserver and three kube-schedulers on loopback...");
    let lab = Lab::start_with(&lab::programs::version(), &["-v=2"]);
    let (mut electors, _renewers) = stage(&lab);
    eprintln!("\n$ kubectl lease list -A");
    assert!(
        lab.kubectl_command("lease list -A")
            .status()
            .unwrap()
            .success()
    );
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return;
    }
    let slow = lab.slow_leases();
    let mut shell = shell(&lab, &slow.url);
    eprintln!("{THINGS_TO_TRY}");
    let done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                run_requested_incident(&lab, &done);
                electors
                    .iter_mut()
                    .filter(|_| !done.load(Ordering::Relaxed))
                    .for_each(Supervised::revive);
                sleep(0.3);
            }
        });
        let status = shell.status();
        done.store(true, Ordering::Relaxed);
        status.expect("cannot start bash");
    });
}

fn stage(lab: &Lab) -> (Vec<Supervised<'_>>, Vec<Renewer>) {
    let system = lab.namespace("kube-system");
    let leader = Supervised::start(lab.namespace("kube-system"), "kube-scheduler");
    leader.elector.started_leading();
    let host = system
        .holder("kube-scheduler")
        .rsplit_once('_')
        .unwrap()
        .0
        .to_lowercase();
    let (heartbeats, mut renewers) = (lab.namespace("kube-node-lease"), Vec::new());
    for name in [&host, "worker-1", "worker-2"] {
        lab.api().create("", &node(name, true));
        heartbeats.create(heartbeat(name, 0));
        renewers.push(heartbeats.keep_renewing(
            name,
            Habit {
                every: 10.0,
                ..Habit::STEADY
            },
        ));
    }
    let mirror = owned_by("v1", "Node", &host, UUID);
    system.create(
        pod(&format!("kube-scheduler-{host}"), &host)
            .with(host_network())
            .with(mirror),
    );
    system.cilium_operator("worker-1", 15, 40 * 60);
    lab.namespace("knative").reinstalled_webhook("worker-2");
    lab.namespace("infra")
        .create(terraform_lock("lock-tfstate-default-prod", UUID, 26 * HOUR));
    renewers.push(lab.namespace("gloo-system").restart_loop("worker-2"));
    let operator = pod("openshift-dns-operator-6d5b7c8f9c-w8n2p", "worker-1");
    renewers.push(lab.namespace("openshift-dns-operator").controller(
        "dns-operator-lock",
        operator,
        137,
    ));

    let billing = lab.namespace("billing");
    billing.create(pod("invoices-9c8d7b6f5d-z5j6k", "worker-2"));
    billing.create(lease(
        "invoices",
        &identity("invoices-9c8d7b6f5d-z5j6k"),
        15,
        3 * HOUR,
    ));
    renewers.push(billing.keep_renewing(
        "invoices",
        Habit {
            clock_behind: 3 * HOUR,
            ..Habit::STEADY
        },
    ));

    let standby = Supervised::start(lab.namespace("kube-system"), "kube-scheduler");
    let candidate = Supervised::start(lab.namespace("knative"), WEBHOOK_LOCK);
    // Until a renewal is stamped later than its creation, the slow clock's Lease cannot be told from a dead one.
    lab::processes::wait_for("a stamp", || {
        (billing.status("invoices")["state"] == "Held").then_some(())
    });
    (vec![leader, standby, candidate], renewers)
}

/// bash, without the user's start-up files, which might point kubectl at a real cluster.
fn shell(lab: &Lab, slow_server: &str) -> Command {
    let home: &Path = &lab.workspace.folder;
    let bin = home.join("bin");
    for folder in [&bin, &home.join("logs")] {
        fs::create_dir(folder).unwrap();
    }
    symlink(plugin::binary(), bin.join("kubectl-lease")).unwrap();
    symlink(plugin::kubectl(), bin.join("kubectl")).unwrap();
    fs::write(bin.join("incident"), INCIDENT_SCRIPT).unwrap();
    fs::set_permissions(bin.join("incident"), fs::Permissions::from_mode(0o755)).unwrap();
    lab.run(&format!("completion --install '{}'", bin.display()))
        .exits(0);

    let mut config = lab::kubeconfig(lab.cluster(), json!({"token": ADMIN_TOKEN}));
    config["clusters"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "slow", "cluster": {"server": slow_server}}));
    config["contexts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "slow", "context": {"cluster": "slow"}}));
    let start_up = "PS1='sandbox$ '
        . /usr/share/bash-completion/bash_completion 2>/dev/null && . <(kubectl completion bash)\n";
    let mut shell = Command::new("bash");
    shell
        .args([
            "--noprofile",
            "--rcfile",
            &lab.workspace.file("bashrc", start_up),
        ])
        .current_dir(home);
    shell.env(
        "PATH",
        format!(
            "{}:{}",
            bin.display(),
            std::env::var("PATH").unwrap_or_default()
        ),
    );
    shell.env(
        "KUBECONFIG",
        lab.workspace.file("kubeconfig", config.to_string()),
    );
    shell.env("HOME", home).env_remove("XDG_STATE_HOME");
    shell
}

fn run_requested_incident(lab: &Lab, done: &AtomicBool) {
    let request = lab.workspace.folder.join("incident");
    let Some(incident) = fs::read_to_string(&request)
        .ok()
        .filter(|name| !name.is_empty())
    else {
        return;
    };
    fs::remove_file(request).unwrap();
    let pause = |seconds: u32| {
        (0..seconds)
            .filter(|_| !done.load(Ordering::Relaxed))
            .for_each(|_| sleep(1.0))
    };
    pause(10);
    match incident.as_str() {
        "etcd-stall" => {
            lab.stall_etcd();
            pause(7);
            lab.resume_etcd();
        }
        "outage" => {
            lab.kill_server();
            pause(20);
            lab.start_server();
        }
        _ => {
            lab.unreachable_webhook(json!({}));
            pause(90);
            lab.api().delete(WEBHOOK_CONFIGURATION);
        }
    }
    pause(1);
    fs::write(
        lab.workspace.folder.join("logs/kube-apiserver.log"),
        lab.server_log(),
    )
    .unwrap();
}
