//! `candidate-failing`: the candidates' own logs say that their requests for the Lease keep failing.

use crate::checks::finding::{Finding, Severity, Step};
use crate::checks::scene::{Scene, current};
use crate::checks::{
    Check, Manual, dead_holder, flapping, mass_stall, missing_lease, no_leader, not_campaigning,
    steps,
};
use crate::error::{Hint, Subcommand};
use crate::facts::campaign::{Campaign, LoggedCause, Standing, is_denial};
use crate::facts::case::Case;
use crate::facts::store::WorkloadWithoutLease;
use crate::history::cause::kind::{Cause, CauseKind};
use crate::history::words::cause;
use crate::model::election::candidates::Candidate;
use crate::model::need::Need;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::reservation::Reservation;
use crate::model::verdict::State;
use crate::output::phrases::some_of;

pub static CHECK: Check = Check {
    name: "candidate-failing",
    needs: &[Need::Pods, Need::Logs, Need::Neighbours, Need::Roles],
    stands_in_for: &[
        &missing_lease::CHECK,
        &mass_stall::CHECK,
        &no_leader::CHECK,
        &flapping::CHECK,
        &not_campaigning::CHECK,
        &dead_holder::CHECK,
    ],
    run: |scene| {
        let mut findings = scene.each_election(with_lease);
        findings.extend(
            scene
                .without_lease
                .iter()
                .filter_map(|it| without_lease(scene, it)),
        );
        findings
    },
    manual: Manual {
        finds: "Candidates whose requests for the Lease keep failing, including a Lease that could never be created. A warning while it has a leader, or another candidate can take it",
        first_step: "The error's own remedy",
    },
};

/// The Pods whose requests keep failing, and the error that says most.
struct Failing<'a> {
    pods: Vec<&'a Pod>,
    cause: LoggedCause,
}

fn with_lease(scene: &Scene, case: &Case) -> Option<Finding> {
    // A failover's reservation turns the other candidates away on purpose.
    if Reservation::of(&case.judged.lease).is_some_and(|it| it.is_in_force(case.now())) {
        return None;
    }
    let campaigns = scene.campaigns(case);
    let failing = failing(&campaigns, case.lacks_leader())?;
    let can_take_it =
        |(_, it): &(Candidate, Campaign)| it.standing == Standing::Trying && current(it).is_none();
    let key = case.key;
    let why = cause::sentence(&failing.cause.cause);
    let finding = if case.lacks_leader() && !campaigns.iter().any(can_take_it) {
        let message =
            format!("{key} has no leader, because its candidates' requests keep failing: {why}");
        // What a denial needs differs from one namespace to the next.
        let place = is_denial(&failing.cause.cause).then_some(&key.namespace);
        Finding::about(case, Severity::Error, message).in_group(format!("{place:?} {why}"))
    } else {
        let pods = some_of(failing.pods.iter().map(|pod| &pod.key.name));
        let message = format!("the requests of {pods} for {key} keep failing: {why}");
        Finding::about(case, Severity::Warning, message)
            .explaining(Vec::new())
            .in_group(format!("{pods} {why}"))
    };
    let steps = remedy(scene, key, &failing);
    Some(finding.steps(steps).because(Some(failing.cause)))
}

fn without_lease(scene: &Scene, without: &WorkloadWithoutLease) -> Option<Finding> {
    let failing = failing(&scene.campaigns_of(without), true)?;
    let workload = &without.workload;
    let lease = match &without.expected {
        Some(key) => format!("its Lease {key}"),
        None => "a Lease".to_owned(),
    };
    let unnamed = Key::new(&workload.namespace, "");
    let key = without.expected.as_ref().unwrap_or(&unnamed);
    let mut why = cause::sentence(&failing.cause.cause);
    let mut steps = remedy(scene, key, &failing);
    if scene.facts.missing_namespaces.contains(&key.namespace) {
        why = format!("namespace {} does not exist", key.namespace);
        let text = format!(
            "set its Lease's namespace to {}, or create that namespace with a Role in it",
            workload.namespace
        );
        steps = vec![steps::on_workload(&text, &["edit"], workload).into()];
    }
    if scene.facts.terminating_namespaces.contains(&key.namespace) {
        why = format!("namespace {} is Terminating", key.namespace);
        steps = vec![missing_lease::finish_deletion(&key.namespace)];
    }
    let still_leads =
        |case: &Case| case.workload() == Some(workload) && case.state() == State::Held;
    let message = match scene.all.iter().find(|case| still_leads(case)) {
        Some(held) => format!(
            "{workload} still leads {}, but cannot create {lease}: {why}",
            held.key
        ),
        None => format!("{workload} has no leader, because it cannot create {lease}: {why}"),
    };
    let finding = Finding::new(Severity::Error, message)
        .with_leases(Vec::from_iter(without.expected.clone()));
    Some(
        finding
            .of_workload(workload)
            .steps(steps)
            .because(Some(failing.cause)),
    )
}

/// One failure is a part of life, unless it is a denial and there is no leader.
fn failing<'a>(campaigns: &[(Candidate<'a>, Campaign)], lacks_leader: bool) -> Option<Failing<'a>> {
    let mut found = Vec::new();
    for (candidate, campaign) in campaigns {
        let Some(failures) = current(campaign) else {
            continue;
        };
        let fewest = if !lacks_leader {
            3
        } else if is_denial(&failures.cause.cause) {
            1
        } else {
            2
        };
        if failures.count >= fewest {
            found.push((candidate.pod, &failures.cause));
        }
    }
    let cause = found.iter().map(|(_, it)| *it).min_by_key(|it| &it.cause)?;
    Some(Failing {
        cause: cause.clone(),
        pods: found.iter().map(|(pod, _)| *pod).collect(),
    })
}

/// A restart or a release cures none of these, so neither is given.
fn remedy(scene: &Scene, lease: &Key, failing: &Failing) -> Vec<Step> {
    let cause = &failing.cause.cause;
    let text = cause::remedy(cause);
    let Some(pod) = failing.pods.first() else {
        return vec![text.into()];
    };
    let mut webhooks = scene
        .facts
        .webhooks
        .iter()
        .filter(|it| !it.spared.contains(lease));
    let hint = match cause.kind() {
        CauseKind::Policy if matches!(cause, Cause::Quota(_)) => {
            Hint::kubectl(text, ["describe", "resourcequota", "-n", &lease.namespace])
        }
        CauseKind::Policy if let Cause::Policy(Some(name)) = cause => {
            Hint::kubectl(text, ["edit", "validatingadmissionpolicy", name])
        }
        CauseKind::Credentials
            if let (Cause::Unauthorized, Some(account)) = (cause, &pod.service_account) =>
        {
            let text = format!(
                "a token ends with its ServiceAccount, so if that is gone or newer than the Pods, create it and restart them. Otherwise {text}"
            );
            Hint::kubectl(
                text,
                ["get", "serviceaccount", account, "-n", &pod.key.namespace],
            )
        }
        CauseKind::Webhook => {
            match webhooks.find(|it| *cause == Cause::Webhook(Some(it.name.clone()))) {
                Some(webhook) => Hint::kubectl(text, ["edit", &webhook.configuration]),
                None => text.into(),
            }
        }
        CauseKind::Overloaded => {
            let text = "find the client that floods the API server, and give these Lease requests a priority level of their own";
            Hint::plugin(
                text,
                Subcommand::Manifest,
                ["flow-schema", "-n", &pod.key.namespace],
            )
        }
        CauseKind::Unreachable if *cause == Cause::Dns => Hint::kubectl(
            text,
            ["get", "pods", "-n", "kube-system", "-l", "k8s-app=kube-dns"],
        ),
        CauseKind::Unreachable if *cause == Cause::Unreachable => {
            let node = pod.node.as_deref().unwrap_or_default();
            let text = format!(
                "repair the way from the Pod to the API server: its address, NetworkPolicies, and the network of Node {node}"
            );
            Hint::kubectl(text, ["get", "networkpolicies", "-n", &pod.key.namespace])
        }
        CauseKind::Timeout => {
            let suspect = webhooks.next().map_or(String::new(), |it| {
                format!("the admission webhook {}, ", it.name)
            });
            format!("find what delays or drops its requests: {suspect}the network from the Pod, its CPU limit, a full priority level, or the API server and etcd").into()
        }
        _ => text.into(),
    };
    vec![hint.into(), steps::log("to see its errors", pod)]
}
