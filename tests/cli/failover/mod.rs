//! `failover`, and the admission policy that it steers with.

mod control_plane;
mod holders;
mod methods;
mod no_standby;
mod objections;
mod outcomes;
mod policy;
mod refusals;
mod steering;
mod ways_out;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;
use lab::programs::CURRENT;
use lab::renewer::Renewer;

const COORDINATION_GATE: &str = "--feature-gates=CoordinatedLeaderElection=true";

/// A control plane that has the policy and coordinated election. The shared one has neither.
fn steering_lab() -> &'static Lab {
    static LAB: LazyLock<Lab> = LazyLock::new(|| {
        let candidates = "--runtime-config=coordination.k8s.io/v1beta1=true";
        let lab = Lab::start_with(CURRENT, &[COORDINATION_GATE, candidates]);
        lab.install_failover_policy();
        lab
    });
    &LAB
}

fn namespace_with_policy() -> Namespace<'static> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    steering_lab().namespace(&format!("steer-{}", COUNT.fetch_add(1, Ordering::Relaxed)))
}

/// No standby outwaits this duration in a test, so a takeover shows that the Lease was cleared.
const NEVER_EXPIRES: [u32; 3] = [300, 6, 1];

/// Runs a failover of one Lease that must succeed, and gives its JSON line.
#[track_caller]
fn moved(ns: &Namespace, line: &str) -> Value {
    let output = ns.run(&format!("failover {line} --yes -o json")).exits(0);
    let result = output.json();
    assert_eq!(result["outcome"], "Moved", "{output}");
    result
}

fn is_eviction(request: &Seen) -> bool {
    request.path.contains("/eviction") && !request.path.contains("dryRun")
}

fn is_reserved(ns: &Namespace, name: &str) -> bool {
    ns.lease(name)["metadata"]
        .to_string()
        .contains("kubectl-lease/reserved")
}

/// Two Pods of one Deployment that no kubelet runs, each on a Node of its own. The first holds the Lease `name`.
fn staged(ns: &Namespace, name: &str, duration: i64) -> [String; 2] {
    let pods = ["bbbbb", "ccccc"].map(|suffix| {
        let (pod_name, node_name) = (
            format!("{name}-{}-7d9f8b6c5d-{suffix}", ns.name),
            format!("{}-{name}-{suffix}", ns.name),
        );
        ns.lab.api().create("", &node(&node_name, true));
        ns.create(pod(&pod_name, &node_name));
        pod_name
    });
    ns.create(lease(name, &identity(&pods[0]), duration, 0));
    pods
}

/// Takes the Lease as a candidate would, and goes on renewing it.
fn take(ns: &Namespace, name: &str, holder: &str) -> Renewer {
    let spec = json!({"holderIdentity": holder, "acquireTime": ago(0), "renewTime": ago(0)});
    ns.patch_spec(name, spec);
    ns.keep_renewing(name, Habit::STEADY)
}

fn at_prompt(ns: &Namespace, line: &str) -> Terminal {
    let command = ns.lab.plugin_command(&format!("-n {} {line}", ns.name));
    let terminal = Terminal::run(&command, 60, 400);
    terminal.expect("Type the");
    terminal
}

fn patch(ns: &Namespace, name: &str, patch: Value) -> Value {
    let patched = ns.lab.api().call("PATCH", &ns.lease_path(name), &patch);
    patched.unwrap()
}
