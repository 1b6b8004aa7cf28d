use crate::checks::risks::{Risk, Subject, Warning};
use crate::model::need::Need;
use crate::model::workload::WorkloadKind;

pub static RISK: Risk = Risk {
    name: "no-standby",
    when: "It has one replica, so nobody leads until that is back",
    change: "A second replica",
    needs: &[Need::Pods],
    has_common_steps: false,
    rule,
};

fn rule(subject: &Subject) -> Option<Warning> {
    let election = &subject.case.election;
    let workload = subject.case.certain_workload()?;
    // A rollout has a second Pod for a while, and an eviction lacks one.
    let replicas = match subject.workload_object() {
        Some(object) => usize::try_from(object.wanted).ok()?,
        None if election.is_complete => election.live().len(),
        None => return None,
    };
    if replicas != 1 {
        return None;
    }
    let mut message = format!("{workload} has one replica, so nobody leads until it is back.");
    let system = subject.case.judged.verdict.system;
    if system.is_some_and(|it| it.exits_on_loss == Some(true)) {
        message += " It exits when it loses the Lease, so with one replica the election only adds restarts.";
    }
    let step = match workload.known_kind() {
        Some(WorkloadKind::Deployment | WorkloadKind::StatefulSet) => {
            subject.kubectl("add a second replica", "scale", &["--replicas=2"])?
        }
        Some(WorkloadKind::DaemonSet) | None => "run it on a second Node too".into(),
    };
    Some(Warning {
        message,
        steps: vec![step],
    })
}
