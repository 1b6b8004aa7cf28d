use crate::checks::risks::{Risk, Subject, Warning};
use crate::error::{Hint, Subcommand};
use crate::model::flow_schema::AccountRequest;
use crate::model::need::Need;
use crate::model::record::Key;

pub static RISK: Risk = Risk {
    name: "low-priority",
    when: "Its renewals share a priority level with ordinary requests, and queue behind them on a busy server",
    change: "`manifest flow-schema`",
    needs: &[Need::Pods, Need::FlowSchemas],
    has_common_steps: true,
    rule,
};

const SAFE_LEVELS: [&str; 2] = ["leader-election", "exempt"];

fn rule(subject: &Subject) -> Option<Warning> {
    let account = account(subject)?;
    let renewal = AccountRequest {
        account: &account,
        verb: "update",
        group: "coordination.k8s.io",
        resource: "leases",
        namespace: &subject.case.key.namespace,
    };
    let ordinary = AccountRequest {
        verb: "list",
        group: "",
        resource: "pods",
        ..renewal
    };
    let schemas = &subject.facts.flow_schemas;
    let level = schemas.level_of(&renewal)?;
    if SAFE_LEVELS.contains(&level) || schemas.level_of(&ordinary) != Some(level) {
        return None;
    }
    let namespace = account.namespace.as_str();
    let step = Hint::plugin(
        format!("give the renewals from namespace {namespace} the level leader-election"),
        Subcommand::Manifest,
        ["flow-schema", "-n", namespace],
    );
    Some(Warning {
        message: format!(
            "Its renewals are in the priority level {level}, so on a busy API server they queue behind ordinary requests."
        ),
        steps: vec![step],
    })
}

/// A static Pod has no ServiceAccount: it signs in with a file on its Node.
fn account(subject: &Subject) -> Option<Key> {
    if subject
        .case
        .certain_workload()
        .is_some_and(|id| id.is_static())
    {
        return None;
    }
    if let Some(pod) = subject.case.electing_pod().filter(|pod| !pod.is_brief) {
        return Some(Key::new(
            &pod.key.namespace,
            pod.service_account.as_deref().unwrap_or("default"),
        ));
    }
    let object = subject.workload_object()?;
    Some(Key::new(&object.namespace, &object.service_account))
}
