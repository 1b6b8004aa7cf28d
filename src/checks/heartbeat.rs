//! `heartbeat`: a kubelet, an API server or another process no longer says that it is alive.

use crate::checks::finding::{Finding, Group, Severity, Step, StepKind};
use crate::checks::{Check, Manual, dead_holder, steps};
use crate::error::{Hint, Subcommand};
use crate::facts::case::Case;
use crate::model::holder::HolderStatus;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::time::{DAY, MINUTE};
use crate::output::advice;

pub static CHECK: Check = Check {
    name: "heartbeat",
    needs: &[Need::Nodes, Need::States],
    stands_in_for: &[],
    run: |scene| scene.each(|_, case| check(case)),
    manual: Manual {
        finds: "A silent kubelet, kube-apiserver or other heartbeat. Orphaned node Leases are info",
        first_step: "Look at the Node. If it stays Ready, fail the controller manager over",
    },
};

/// The controller manager marks a silent Node as not Ready within 50 s by default.
const LONGEST_READY_SILENCE: i64 = 2 * MINUTE;

fn check(case: &Case) -> Option<Finding> {
    let judged = case.judged;
    if judged.verdict.kind != Type::Heartbeat || !case.is_stale() {
        return None;
    }
    let name = match judged.verdict.system_name() {
        Some(system) => format!("{system} heartbeat"),
        None => "heartbeat".to_owned(),
    };
    if judged.holder_status() == Some(HolderStatus::NotFound) {
        let text = format!("{name}s whose Node or Pod no longer exists");
        return Some(
            Finding::listing(vec![case.key.clone()], Severity::Info, &text)
                .step(step(case))
                .in_group(text),
        );
    }
    let severity = if case.is_long_dead() && judged.node().is_none() {
        Severity::Info
    } else if judged.is_kubelet() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let message = format!("the {name} {} {}", case.key, advice::sentence(judged));
    let mut finding = Finding::about(case, severity, message)
        .steps(idle_controller_manager(case))
        .step(step(case));
    finding.beside_verdict = dead_holder::silent(case, severity, "").beside_verdict;
    Some(finding.in_group(Group {
        text: Some(format!("these {name}s are silent")),
        ..name.into()
    }))
}

/// A Node that stays Ready long after its heartbeat stopped shows a leader that renews but does not act.
pub fn idle_controller_manager(heartbeat: &Case) -> Option<Step> {
    let judged = heartbeat.judged;
    let is_still_ready =
        judged.is_kubelet() && judged.holder_status() == Some(HolderStatus::NodeReady);
    let is_long_silent = heartbeat.is_stale() && judged.verdict.age() > Some(LONGEST_READY_SILENCE);
    let text = format!(
        "Node {} should have been marked as not Ready by now, so the controller manager is not acting. If its leader still renews, move it to a standby",
        heartbeat.key.name
    );
    let lease = Key::new("kube-system", "kube-controller-manager");
    (is_still_ready && is_long_silent).then(|| steps::failover(&text, &lease))
}

/// Where to look, since nobody waits for a heartbeat and a release would do nothing.
pub fn step(case: &Case) -> Step {
    let judged = case.judged;
    if judged
        .verdict
        .system
        .is_some_and(|system| system.is_marker())
    {
        return StepKind::Nothing.step("nothing: it is a marker, which is never renewed");
    }
    if case.is_stale() && judged.holder_status() == Some(HolderStatus::NotFound) {
        let age = (judged.verdict.age() < Some(DAY)).then_some("--older-than=1m");
        let words = ["-n", &case.key.namespace].into_iter().chain(age);
        return Hint::plugin("delete such leftovers", Subcommand::Prune, words).into();
    }
    let text = "it is a heartbeat, and nobody waits for it; look at";
    let own_node = judged.is_kubelet().then_some(case.key.name.as_str());
    match judged.node().or(own_node) {
        Some(node) => steps::describe_node(format!("{text} the Node"), node),
        None => format!(
            "{text} {}",
            judged
                .verdict
                .system_name()
                .unwrap_or("the process that renews it")
        )
        .into(),
    }
}
