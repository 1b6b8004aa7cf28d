//! A remedy as a sentence and, where there is one, the command to run.

use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::{Check, Finding};
use crate::diagnosis::problem::{MissingRights, Verb};
use crate::diagnosis::remedy::{
    FenceReason, LogQuestion, NoAction, NodeQuestion, ReleaseReason, Remedy, RestartReason,
    WatchReason,
};
use crate::diagnosis::report::{LeaseDiagnosis, diagnose_each};
use crate::error::{Hint, Subcommand};
use crate::history::words::cause;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;
use crate::output::advice;
use crate::render::problem;

/// What to do about a Lease, going only by the Lease and its holder. The best comes first.
pub fn advice_for(judged: &Judged) -> Vec<Hint> {
    let diagnoses = diagnose_each(&Evidence::of([judged.clone()]), 1);
    diagnoses.iter().flat_map(next_steps).collect()
}

/// The advice for a command that shows no findings: the first step, with its Lease and, if need be, its cause.
pub fn first_steps(lease: &Key, diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
    let mut steps = next_steps(diagnosis);
    // A new Role does nothing until it is bound.
    let is_grant = matches!(diagnosis.remedies().next(), Some(Remedy::CreateRole { .. }));
    steps.truncate(if is_grant { 2 } else { 1 });
    let needs_cause = |finding: &&Finding| {
        !matches!(
            finding.check(),
            Check::DeadHolder | Check::NotCampaigning | Check::Heartbeat
        )
    };
    if let Some(step) = steps.first_mut() {
        step.text = match diagnosis.findings.first().filter(needs_cause) {
            Some(finding) => format!("{}; {}", problem::message(finding), step.text),
            None => format!("{lease}: {}", step.text),
        };
    }
    steps
}

/// Two findings may have one remedy, which is then given once.
pub fn next_steps(diagnosis: &LeaseDiagnosis) -> Vec<Hint> {
    let mut steps: Vec<Hint> = Vec::new();
    for step in diagnosis.remedies().map(hint) {
        if step.command.is_none() || steps.iter().all(|earlier| earlier.command != step.command) {
            steps.push(step);
        }
    }
    steps
}

pub fn hint(remedy: &Remedy) -> Hint {
    match remedy {
        Remedy::Nothing(reason) => nothing(*reason).into(),
        Remedy::Watch { lease, reason } => on_lease(watch(*reason), Subcommand::Watch, lease),
        Remedy::Protected(instead) => format!("do not release it: {instead}").into(),
        Remedy::Release { lease, reason } => advice::release(release(*reason), lease, &[]),
        Remedy::ReleaseAll { holder, namespace } => Hint::plugin(
            "release all that it held",
            Subcommand::Release,
            ["--stale", &format!("--holder={holder}"), "-n", namespace],
        ),
        Remedy::Unlock(judged) => advice::unlock(judged, "make sure that its job has ended, then free it", &[]),
        Remedy::Failover { lease, reason } => on_lease(failover(*reason), Subcommand::Failover, lease),
        Remedy::ForceRelease { lease, reason } => advice::release(force_release(*reason), lease, &["--force"]),
        Remedy::Restart { process, reason } => advice::restart_process(process, restart(*reason)),
        Remedy::RestartWorkload { workload, reason } => {
            let text = match reason {
                RestartReason::IfNobodyTakesIt => "if no Pod takes it then, restart them",
                RestartReason::NotTrying | RestartReason::MayBeHung => "restart them",
            };
            on_workload(text, &["rollout", "restart"], workload)
        }
        Remedy::CreateRole { name, rights } => create_role(name, rights),
        Remedy::BindRole { name, rights } => bind_role(name, rights),
        Remedy::RemoveCause(found) => cause::remedy(found).into(),
        Remedy::StopForeignHolder => {
            "if a Pod here should lead, stop the other copy: look for another cluster or a developer's machine \
             that uses this API server, or a Pod that was force-deleted but still runs"
                .into()
        }
        Remedy::StopKubelet { node } => {
            format!("stop the kubelet on {node}, or restart it so that it registers its Node again").into()
        }
        Remedy::GiveUniqueIdentity(workload) => unique_identity(workload.as_ref()),
        Remedy::ReadLogs { pod, question } => read_logs(pod, *question),
        Remedy::ReadHistory(lease) => on_lease("see who led, and why each one stopped", Subcommand::History, lease),
        Remedy::DescribePod(pod) => {
            Hint::kubectl("see why its Pod does not start", ["describe", "pod", &pod.name, "-n", &pod.namespace])
        }
        Remedy::DescribeWorkload(workload) => on_workload("see why its workload has no Pod", &["describe"], workload),
        Remedy::DescribeNode { node, question } => Hint::kubectl(about_node(node, *question), ["describe", "node", node]),
        Remedy::CheckSystem(system) => format!(
            "it is a heartbeat, and nobody waits for it; look at {}",
            system.as_deref().unwrap_or("the process that renews it")
        )
        .into(),
        Remedy::PruneLeftovers => {
            Hint::plugin("to see which leftovers can be deleted", Subcommand::Prune, ["-A", "--dry-run"])
        }
        Remedy::ListLeftovers => Hint::plugin(
            "if one should have a leader, restart its controller. To see them",
            Subcommand::Stale,
            ["-A", "--older-than=24h"],
        ),
        Remedy::PruneHeartbeats { namespace, is_recent } => {
            let age = is_recent.then_some("--older-than=1m");
            Hint::plugin("delete such leftovers", Subcommand::Prune, ["-n", namespace].into_iter().chain(age))
        }
        Remedy::CheckEtcd => Hint::kubectl("check etcd's members and disk latency", ["get", "--raw", "/readyz/etcd"]),
        Remedy::CheckApiServer => {
            Hint::kubectl("check the API server's load and the network", ["get", "--raw", "/readyz?verbose"])
        }
        Remedy::FindSharedCause => Hint::plugin(
            "look for what they share: etcd, the API server or the network. To see what their logs say",
            Subcommand::History,
            ["-A", "--since=1h"],
        ),
        Remedy::FixWebhook { configuration, is_stalling } => {
            let text = if *is_stalling {
                "check that it is up (if it is, restart what stays Stale), and take leases out of its rules"
            } else {
                "take leases out of its rules"
            };
            Hint::kubectl(text, ["edit", configuration])
        }
        Remedy::FinishNamespaceDeletion(namespace) => Hint::kubectl(
            "a deletion cannot be undone, so let it finish and the namespace be created again. Its conditions say what holds it up",
            ["describe", "namespace", namespace],
        ),
        Remedy::SetHolderClock { node } => {
            let place = node.as_ref().map_or("where the holder runs".to_owned(), |node| format!("on Node {node}"));
            format!("check time synchronisation {place}; this plugin allows for the difference, but other readers may not").into()
        }
        Remedy::SetLocalClock => "check its time synchronisation; this plugin does not use that clock, but kubectl's ages do".into(),
        Remedy::DeleteOwnerPod { pod, is_stranded } => delete_owner(pod, *is_stranded),
        Remedy::CheckGarbageCollector => Hint::plugin(
            "the garbage collector should have deleted it; check that it runs",
            Subcommand::Describe,
            ["kube-system/kube-controller-manager"],
        ),
    }
}

fn nothing(reason: NoAction) -> &'static str {
    match reason {
        NoAction::Renewing => "nothing, if it is doing its work",
        NoAction::RenewingElsewhere => {
            "nothing: its holder runs outside this cluster's Pods, as a hosted control plane does"
        }
        NoAction::Marker => "nothing: it is a marker, which is never renewed",
        NoAction::LockIsFree => "nothing: the lock can be taken",
        NoAction::StartUpLock => {
            "nothing: by its name, it is taken at start-up and then given back"
        }
        NoAction::ScaledToZero => "nothing, unless it should run: its workload is scaled to zero",
        NoAction::Unused => {
            "nothing, unless it should have a leader: its workload's Pods are healthy, and have never used it"
        }
        NoAction::NoCandidateKnown => {
            "nothing, unless it should have a leader: no Pod is known to compete for it"
        }
    }
}

fn watch(reason: WatchReason) -> &'static str {
    match reason {
        WatchReason::Fenced => "wait, and see who takes it",
        WatchReason::StateUnknown => "see whether it is renewed",
        WatchReason::JustRestarted => {
            "its container has just restarted and must wait one lease duration, so do not restart it again. To see it lead"
        }
        WatchReason::Handover => "a candidate should take it soon. To see that happen",
        WatchReason::HolderNotHere => {
            "no Pod here has its holder's name: it has just stopped, or it runs elsewhere. To see whether it still renews"
        }
    }
}

fn release(reason: ReleaseReason) -> &'static str {
    match reason {
        ReleaseReason::AbandonedFence => "finish the release",
        ReleaseReason::HolderGone => "its holder's Pod is gone, so release it",
        ReleaseReason::HolderSilent => {
            "its holder is silent and has no Pod here; release it, which first makes sure that the holder has stopped"
        }
        ReleaseReason::PodDown => "its Pod is down; release it so that a candidate need not wait",
        ReleaseReason::LeftOver => "if it is still in use, release it",
        ReleaseReason::NodeLost => "then release it",
        ReleaseReason::HolderUnknown => {
            "release it, which first makes sure that the holder has stopped"
        }
    }
}

fn failover(reason: FenceReason) -> &'static str {
    match reason {
        FenceReason::ByChoice => "if it is hung, or to move it to a standby",
        FenceReason::Zombie | FenceReason::NotExpired => "move it to a standby",
    }
}

fn force_release(reason: FenceReason) -> &'static str {
    match reason {
        FenceReason::ByChoice => "to let another candidate lead, take it from its holder",
        FenceReason::Zombie => {
            "no standby is Ready; take it from its holder, so that a new Pod can lead"
        }
        FenceReason::NotExpired => "it has not expired, so take it from its holder",
    }
}

fn restart(reason: RestartReason) -> &'static str {
    match reason {
        RestartReason::NotTrying => {
            "it runs but is no longer trying to become leader, so a release will not help; restart it"
        }
        RestartReason::MayBeHung => {
            "a hung process can go on renewing; if it does no work, restart it"
        }
        RestartReason::IfNobodyTakesIt => "if no Pod takes it then, restart one",
    }
}

fn about_node(node: &str, question: NodeQuestion) -> String {
    match question {
        NodeQuestion::IsItDown => {
            "its Node is not Ready; check that the Node is down, and not just cut off".to_owned()
        }
        NodeQuestion::SharedByAll => format!("all of them are on Node {node}; look at it"),
        NodeQuestion::Heartbeat => {
            "it is a heartbeat, and nobody waits for it; look at the Node".to_owned()
        }
        NodeQuestion::NoLease => {
            "a kubelet creates its own Lease; check that it runs, and read its log".to_owned()
        }
        NodeQuestion::StillRuns => format!(
            "to stop the process itself, repair the kubelet on {node} or shut that Node down"
        ),
    }
}

fn on_lease(text: &str, subcommand: Subcommand, lease: &Key) -> Hint {
    Hint::plugin(text, subcommand, [&lease.name, "-n", &lease.namespace])
}

fn on_workload(text: &str, verb: &[&str], workload: &WorkloadId) -> Hint {
    match workload.argument() {
        Some(argument) => Hint::kubectl(
            text,
            verb.iter()
                .copied()
                .chain([&argument, "-n", &workload.namespace]),
        ),
        None => format!("{text}: look at {workload}").into(),
    }
}

fn unique_identity(workload: Option<&WorkloadId>) -> Hint {
    let text = "give each Pod its own identity: remove spec.hostname, use the Pod's name, or keep host-network Pods on different Nodes";
    match workload {
        Some(workload) => on_workload(text, &["edit"], workload),
        None => text.into(),
    }
}

fn read_logs(pod: &Pod, question: LogQuestion) -> Hint {
    let text = match question {
        LogQuestion::WhyItExits => "find out why it exits",
        LogQuestion::WhyItIsDown => "see why its Pod is down",
        LogQuestion::WhetherItTries => "see whether it tries to become leader",
    };
    let mut words = vec!["logs", &pod.key.name, "-n", &pod.key.namespace];
    if let Some(exit) = &pod.last_exit
        && pod.restarts > 0
        && question != LogQuestion::WhetherItTries
    {
        words.extend(["-c", &exit.container, "--previous"]);
    }
    Hint::kubectl(text, words)
}

fn create_role(name: &str, rights: &MissingRights) -> Hint {
    // RBAC cannot limit `create` to one name.
    let lease = rights
        .lease
        .as_ref()
        .filter(|_| !rights.verbs.contains(&Verb::Create));
    let names = lease
        .map(|lease| format!(", resourceNames: [{lease}]"))
        .unwrap_or_default();
    let text = format!(
        "add the rule {{apiGroups: [coordination.k8s.io], resources: [leases]{names}, verbs: [{}]}} to its Role, or make a Role for it",
        problem::verbs(rights, ", ")
    );
    let mut words = [
        "create",
        "role",
        name,
        "-n",
        &rights.namespace,
        "--resource=leases",
    ]
    .map(str::to_owned)
    .to_vec();
    words.push(format!("--verb={}", problem::verbs(rights, ",")));
    words.extend(lease.map(|lease| format!("--resource-name={lease}")));
    Hint::kubectl(text, words)
}

fn bind_role(name: &str, rights: &MissingRights) -> Hint {
    let account = &rights.service_account;
    let role = format!("--role={name}");
    let subject = format!("--serviceaccount={}:{}", account.namespace, account.name);
    Hint::kubectl(
        "and bind the new Role",
        [
            "create",
            "rolebinding",
            name,
            "-n",
            &rights.namespace,
            &role,
            &subject,
        ],
    )
}

fn delete_owner(pod: &Key, is_stranded: bool) -> Hint {
    let mut words = vec!["delete", "pod", &pod.name, "-n", &pod.namespace];
    if !is_stranded {
        return Hint::kubectl("delete that Pod, never the ConfigMap", words);
    }
    words.push("--force");
    Hint::kubectl(
        "make sure that the Node is down, then delete the Pod, never the ConfigMap",
        words,
    )
}
