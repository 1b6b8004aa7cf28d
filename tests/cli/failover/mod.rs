//! `failover`, and the admission policy that it steers with.

mod methods;
mod policy;
mod refusals;
mod steering;
mod ways_out;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;
use lab::programs::CURRENT;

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
