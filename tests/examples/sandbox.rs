//! `cargo run --example sandbox`: the plugin, a throwaway control plane with trouble in it, and a shell.

use std::fs;
use std::io::IsTerminal;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use lab::incidents::{WEBHOOK_CONFIGURATION, WEBHOOK_LOCK, abandoned_webhook_lock};
use lab::objects::*;
use lab::processes::{Signal, wait_for};
use lab::renewer::{Habit, Renewer};
use lab::workload::Workload;
use lab::workload::options::{Kind, Program};
use lab::{ADMIN_TOKEN, Lab, plugin, sleep};

const USUAL_TIMINGS: [u32; 3] = [15, 10, 2];
/// How long the webhook's liveness probe lets it run without leading.
const LIVENESS_LIMIT: SignedDuration = SignedDuration::from_secs(20);

const THINGS_TO_TRY: &str = "
This shell's kubectl reaches only the sandbox. Try:

  kubectl lease doctor                                       all that is wrong here
  kubectl lease describe deploy/cart-operator -n shop        who leads, and who is waiting
  kubectl lease failover deploy/cart-operator -n shop        move it to a standby
  kubectl lease history deploy/cart-operator -n shop         who led when, and why each stopped
  kubectl lease manifest failover-policy | kubectl apply -f -
  kubectl lease failover kube-system/kube-controller-manager --to STANDBY
  kubectl lease describe knative/webhook.certs.00-of-01      a dead holder blocks a real candidate
  kubectl lease release knative/webhook.certs.00-of-01       ... until this
  kubectl lease release kube-system/kube-scheduler --force   fence out a live leader
  kubectl lease release infra/lock-tfstate-default-prod      a stuck Terraform lock
  kubectl lease risks -A --outage 20s                        who `incident outage` will end
  kubectl lease risks deploy/cart-operator -n shop           the change that saves it; paste it
  kubectl lease doctor --context slow                        with slow Lease requests
  incident etcd-stall; kubectl lease list -A -w              also: outage, webhook, lost-node
  kubectl lease timeline logs/*.log                          what an incident left in the logs

`exit` stops and removes everything.
";

const INCIDENT_SCRIPT: &str = r#"#!/bin/sh
case "$1" in
  etcd-stall) echo "In 10 s, etcd stops for 7 s." ;;
  outage) echo "In 10 s, the API server goes down for 20 s." ;;
  webhook) echo "In 10 s, an unreachable webhook starts to fail Lease updates, for 90 s." ;;
  lost-node) echo "In 10 s, the Node of the leading cart-operator is lost for 90 s. Its Pods run on." ;;
  *) echo "usage: incident etcd-stall|outage|webhook|lost-node" >&2; exit 2 ;;
esac
printf %s "$1" > "$HOME/incident"
"#;

/// What runs in the sandbox. It all stops when this is dropped.
struct Scene {
    manager: Workload,
    cart: Workload,
    webhook: Workload,
    others: Vec<Workload>,
    _renewers: Vec<Renewer>,
}

fn main() {
    plugin::build();
    eprintln!("Starting a control plane, six Nodes and their Pods on loopback...");
    let lab = Lab::start_with(&lab::programs::version(), &["-v=2"]);
    let scene = stage(&lab);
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
    let standby = &scene.manager.standbys()[0].node;
    eprintln!("{}", THINGS_TO_TRY.replace("STANDBY", standby));
    let done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                run_requested_incident(&lab, &scene, &done);
                sleep(0.3);
            }
        });
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                probe_liveness(&scene.webhook);
                save_logs_of_exits(&lab, &scene);
                sleep(1.0);
            }
        });
        let status = shell.status();
        done.store(true, Ordering::Relaxed);
        status.expect("cannot start bash");
    });
}

fn stage(lab: &Lab) -> Scene {
    let control_plane = ["cp-1", "cp-2", "cp-3"].map(|name| lab.node(name));
    let workers = ["worker-1", "worker-2", "worker-3"].map(|name| lab.node(name));
    let workload = |namespace: &str, name: &str| {
        lab.namespace(namespace)
            .workload(name)
            .timings(USUAL_TIMINGS)
    };
    let static_pods = |name: &str| workload("kube-system", name).kind(Kind::Static);
    let scheduler = static_pods("kube-scheduler")
        .releases_on_exit()
        .start(&control_plane);
    let manager = static_pods("kube-controller-manager").start(&control_plane);
    let cart = workload("shop", "cart-operator")
        .replicas(3)
        .start(&workers);

    // A dead holder blocks a new Pod, which its liveness probe kills before it has waited for long enough.
    lab.namespace("knative")
        .create_aged(abandoned_webhook_lock());
    let webhook = workload("knative", "webhook")
        .lease(WEBHOOK_LOCK)
        .replicas(1);
    let webhook = webhook
        .ready_after("uccessfully acquired lease")
        .create(&workers);

    // The last leader gave its Lease up, and the new version crashes as it starts.
    lab.namespace("mail")
        .create_aged(lease("mailer", "", 1, 20 * 60));
    let mailer = workload("mail", "mailer")
        .program(Program::Crashing)
        .create(&workers);

    // An upgrade took away the right to update the Lease.
    let old_ledger = identity("ledger-5c7b9d8f6b-t6v2w");
    lab.namespace("payments")
        .create_aged(lease("ledger", &old_ledger, 15, 2 * HOUR));
    let ledger = workload("payments", "ledger")
        .lease_verbs(&["get", "create"])
        .replicas(1)
        .start(&workers);

    let renewers = stage_by_hand(lab);
    for workload in [&scheduler, &manager, &cart] {
        workload.leader();
    }
    Scene {
        manager,
        cart,
        webhook,
        others: vec![scheduler, mailer, ledger],
        _renewers: renewers,
    }
}

/// The trouble that no real elector can be made to have. These Pods have no process and no log.
fn stage_by_hand(lab: &Lab) -> Vec<Renewer> {
    let mut renewers = Vec::new();
    lab.namespace("kube-system")
        .cilium_operator("worker-1", 15, 40 * 60);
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

    // Until the server has recorded a renewal, the slow clock's Lease cannot be told from a dead one.
    wait_for("a renewal", || {
        (billing.status("invoices")["state"] == "Held").then_some(())
    });
    renewers
}

fn probe_liveness(webhook: &Workload) {
    for pod in webhook.pods() {
        let started = pod.containers[0].runs().last().map(|run| run.started);
        let is_overdue = started.is_some_and(|started| started + LIVENESS_LIMIT < Timestamp::now());
        if is_overdue && !pod.is_leading() {
            pod.signal(Signal::SIGKILL);
        }
    }
}

/// Writes `logs/<pod>-<restart>.log` for each process that led and has exited.
fn save_logs_of_exits(lab: &Lab, scene: &Scene) {
    let workloads = scene
        .others
        .iter()
        .chain([&scene.manager, &scene.cart, &scene.webhook]);
    for pod in workloads.flat_map(Workload::all_pods) {
        for (restart, run) in pod.containers[0].runs().iter().enumerate() {
            let path = lab
                .workspace
                .folder
                .join(format!("logs/{}-{restart}.log", pod.name));
            if run.exit.is_some()
                && !path.exists()
                && !lab::leadership::in_run(&pod.name, run).is_empty()
            {
                fs::write(path, run.log()).unwrap();
            }
        }
    }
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

fn run_requested_incident(lab: &Lab, scene: &Scene, done: &AtomicBool) {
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
        "lost-node" => {
            // A user's copy of the Deployment adds its Pods to these, and they lead other elections.
            let mut pods = scene.cart.pods().into_iter();
            let leader =
                pods.find(|pod| pod.is_leading() && pod.name.starts_with("cart-operator-"));
            let node = leader.map_or(&scene.cart.nodes[0], |pod| scene.cart.node_of(&pod));
            node.lose();
            pause(90);
            node.recover();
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
