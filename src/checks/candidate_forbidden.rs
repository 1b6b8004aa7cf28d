//! `candidate-forbidden`: RBAC keeps the candidates from their Lease.

use crate::checks::finding::{Finding, Severity, Step, StepKind};
use crate::checks::scene::Scene;
use crate::checks::{
    Check, Manual, candidate_failing, dead_holder, flapping, leftover, mass_stall, missing_lease,
    no_leader, not_campaigning, pods,
};
use crate::error::Hint;
use crate::facts::campaign::{Campaign, LoggedCause, Standing};
use crate::facts::case::Case;
use crate::facts::store::{MissingRights, Verb, WorkloadWithoutLease};
use crate::history::cause::kind::Cause;
use crate::model::election::candidates::Candidate;
use crate::model::need::Need;
use crate::model::time::DAY;
use crate::output::phrases::one_of;

pub static CHECK: Check = Check {
    name: "candidate-forbidden",
    needs: &[Need::Pods, Need::Workloads, Need::Rights],
    stands_in_for: &[
        &candidate_failing::CHECK,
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
        finds: "No live leader, and the candidates' ServiceAccount lacks a right to the Lease. Not if their logs show that their requests work",
        first_step: "The rule to add, and the commands that add it",
    },
};

fn with_lease(scene: &Scene, case: &Case) -> Option<Finding> {
    let rights = case
        .observed
        .asked
        .missing_rights
        .as_ref()
        .filter(|it| !it.verbs.is_empty())?;
    let workload = case
        .election
        .workload
        .as_ref()
        .filter(|_| case.lacks_leader())?;
    let campaigns = scene.campaigns(case);
    let denial = denial(&campaigns, rights);
    let last_used = case.last_write()?;
    // A candidate that may only read finds out when it has waited out the duration.
    let may_be_waiting = |campaign: &Campaign| {
        let waited = campaign
            .since
            .map(|since| case.now().seconds_since(since.max(last_used)));
        !rights.verbs.contains(&Verb::Get)
            && campaign.standing == Standing::Trying
            && campaign.failures.is_none()
            && waited
                < case
                    .judged
                    .verdict
                    .duration
                    .map(|it| it + pods::TIME_TO_TAKE)
    };
    let has_own_way = |(candidate, campaign): &(Candidate, Campaign)| {
        let has_been_active = candidate.has_identity || campaign.standing != Standing::NotTrying;
        (has_been_active || campaign.failures.is_some()) && !may_be_waiting(campaign)
    };
    // A later version that uses no Lease has no rights to it either, and its Pods are healthy.
    let was_given_up = rights.verbs.len() > 1
        && case.now().seconds_since(last_used) > DAY
        && pods::are_newer_and_healthy(&case.election.live(), last_used, case.now());
    let was_given_up = was_given_up || leftover::replaced_by(scene.facts, case).is_some();
    if denial.is_none() && (was_given_up || campaigns.iter().any(has_own_way)) {
        return None;
    }
    let message = format!(
        "{} has no live leader, and {} cannot take it: {} it",
        case.key,
        pods::named(workload),
        lacks(rights)
    );
    let finding = Finding::about(case, pods::severity(workload), message);
    Some(
        finding
            .because(denial)
            .steps(grant(&workload.id.name, rights)),
    )
}

fn without_lease(scene: &Scene, without: &WorkloadWithoutLease) -> Option<Finding> {
    let rights = without
        .missing_rights
        .as_ref()
        .filter(|it| !it.verbs.is_empty())?;
    // No Role can be made in a namespace that does not exist.
    if scene.facts.missing_namespaces.contains(&rights.namespace) {
        return None;
    }
    let campaigns = scene.campaigns_of(without);
    let denial = denial(&campaigns, rights);
    let is_active = |(_, it): &(Candidate, Campaign)| {
        it.standing != Standing::NotTrying || it.failures.is_some()
    };
    if denial.is_none() && (!without.is_named || campaigns.iter().any(is_active)) {
        return None;
    }
    let workload = &without.workload;
    let message = match &without.expected {
        Some(key) => format!(
            "the Lease {key} of {workload} does not exist, and {} it",
            lacks(rights)
        ),
        None => format!(
            "no Lease was found for {workload}, and {} Leases in {}",
            lacks(rights),
            rights.namespace
        ),
    };
    let severity = if denial.is_some() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let finding =
        Finding::new(severity, message).with_leases(Vec::from_iter(without.expected.clone()));
    Some(
        finding
            .of_workload(workload)
            .because(denial)
            .steps(grant(&workload.name, rights)),
    )
}

/// A log's line that shows RBAC denying this very ServiceAccount. A Pod with its own kubeconfig is another user.
fn denial(campaigns: &[(Candidate, Campaign)], rights: &MissingRights) -> Option<LoggedCause> {
    let account = &rights.service_account;
    let is_of_account = |logged: &&LoggedCause| match &logged.cause {
        Cause::Forbidden(Some(denial)) => {
            denial.service_account() == Some((&account.namespace, &account.name))
        }
        cause => *cause == Cause::Forbidden(None),
    };
    let failures = campaigns
        .iter()
        .filter_map(|(_, campaign)| campaign.failures.as_ref());
    failures.map(|it| &it.cause).find(is_of_account).cloned()
}

fn lacks(rights: &MissingRights) -> String {
    let verbs = one_of(rights.verbs.iter().map(<&str>::from));
    format!(
        "its ServiceAccount {} has no permission to {verbs}",
        rights.service_account
    )
}

fn grant(workload: &str, rights: &MissingRights) -> [Step; 2] {
    let namespace = &rights.namespace;
    let verbs: Vec<&str> = rights.verbs.iter().map(Into::into).collect();
    // A Role that an earlier run suggested may still be there, and is only the same if its verbs are.
    let role = format!(
        "{}-lease-{}",
        rights.lease.as_deref().unwrap_or(workload),
        verbs.join("-")
    );
    // RBAC cannot limit `create` to one name.
    let lease = rights
        .lease
        .as_ref()
        .filter(|_| !rights.verbs.contains(&Verb::Create));
    let names = lease.map_or(String::new(), |lease| format!(", resourceNames: [{lease}]"));
    let text = format!(
        "add the rule {{apiGroups: [coordination.k8s.io], resources: [leases]{names}, verbs: [{}]}} to its Role, or make a Role for it",
        verbs.join(", ")
    );
    let verb_flag = format!("--verb={}", verbs.join(","));
    let name_flag = lease.map(|lease| format!("--resource-name={lease}"));
    let create = [
        "create",
        "role",
        &role,
        "-n",
        namespace,
        "--resource=leases",
        &verb_flag,
    ];

    let account = &rights.service_account;
    let role_flag = format!("--role={role}");
    let subject = format!("--serviceaccount={}:{}", account.namespace, account.name);
    let bind = [
        "create",
        "rolebinding",
        &role,
        "-n",
        namespace,
        &role_flag,
        &subject,
    ];
    [
        Hint::kubectl(text, create.into_iter().chain(name_flag.as_deref())).into(),
        StepKind::SecondHalf.step(Hint::kubectl("and bind the new Role", bind)),
    ]
}
