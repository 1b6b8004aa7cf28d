//! `failover`, and the admission policy that it steers with.

mod policy;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::lab::programs::CURRENT;
use crate::prelude::*;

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
