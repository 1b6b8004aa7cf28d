use serde_json::json;

use crate::checks::risks::{Risk, Subject, Warning};
use crate::error::Hint;
use crate::model::need::Need;

pub static RISK: Risk = Risk {
    name: "one-node",
    when: "All its candidates run on one Node",
    change: "A topology spread constraint",
    needs: &[Need::Pods],
    has_common_steps: false,
    rule,
};

const STEP: &str = "spread them over Nodes";

fn rule(subject: &Subject) -> Option<Warning> {
    let election = &subject.case.election;
    let workload = subject.case.certain_workload()?;
    let candidates = election.live();
    let mut nodes = candidates.iter().filter_map(|it| it.pod.node.as_ref());
    let node = nodes.next()?;
    let others: Vec<&String> = nodes.collect();
    let wants_one = subject.workload_object().is_some_and(|it| it.wanted == 1);
    if !election.is_complete
        || wants_one
        || others.is_empty()
        || others.iter().any(|it| *it != node)
    {
        return None;
    }
    let in_words =
        || format!("{STEP}, with a topology spread constraint on kubernetes.io/hostname").into();
    Some(Warning {
        message: format!(
            "Every Pod of {workload} runs on Node {node}. If that is lost, so are the standbys."
        ),
        steps: vec![patch(subject).unwrap_or_else(in_words)],
    })
}

/// `ScheduleAnyway` never leaves a Pod Pending.
fn patch(subject: &Subject) -> Option<Hint> {
    let constraint = json!({
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": subject.workload_object()?.selector,
    });
    let patch =
        json!({"spec": {"template": {"spec": {"topologySpreadConstraints": [constraint]}}}});
    subject.kubectl(STEP, "patch", &["-p", &patch.to_string()])
}
