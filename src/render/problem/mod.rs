//! What a finding says is wrong, in words.

mod cluster_wide;

use crate::diagnosis::finding::Finding;
use crate::diagnosis::problem::{
    Flapping, MissingRights, OwnerState, PodsState, Problem, StallSign, ZombieKind,
};
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::age;
use crate::model::workload::Workload;
use crate::output::advice;
pub use crate::output::phrases::{container_exit, count, one_of, pod_state, some_of};
use crate::render::problem::cluster_wide::{api_slow, nodes_without_lease, webhook};

pub fn message(finding: &Finding) -> String {
    let leases = &finding.leases[..];
    let first = leases.first().map(Key::to_string).unwrap_or_default();
    let names = some_of(leases);
    match &finding.problem {
        Problem::ApiSlow(slow) => api_slow(slow),
        Problem::Webhook { name, fails_closed } => webhook(name, *fails_closed, leases),
        Problem::NodesWithoutLease { is_terminating } => {
            nodes_without_lease(leases, *is_terminating)
        }
        Problem::TerminatingNamespace { namespace } => {
            format!(
                "namespace {namespace} is Terminating, so its Leases will be deleted and cannot be created again: {names}"
            )
        }
        Problem::NoLease {
            workload,
            expected,
            pods,
        } => {
            let lease = match expected {
                Some(key) => format!("has not created its Lease {key}"),
                None => "has no Lease: it has never created one, or does not use leader election"
                    .to_owned(),
            };
            format!("{workload} {lease}. It {}", pods_state(pods))
        }
        Problem::MassStall { sign, time } => {
            let what = match sign {
                StallSign::Stopped => "stopped being renewed",
                StallSign::Delayed => "were renewed late",
                StallSign::NewLeader => "changed leader",
                StallSign::LostLeader => "lost their leader",
            };
            format!(
                "{} of unrelated processes {what} at about {time}: {names}",
                count(leases.len(), "Lease")
            )
        }
        Problem::CandidateForbidden {
            workload,
            rights,
            has_lease,
        } => forbidden(workload, rights, *has_lease),
        Problem::NoLeader {
            free_for,
            workload,
            pods,
        } => {
            let fact = format!(
                "{first} has had no leader for {}, and {} {}",
                age(*free_for),
                named(workload),
                pods_state(pods)
            );
            let idle =
                if matches!(pods, PodsState::Idle { .. }) && finding.lasting_cause().is_none() {
                    ", but none is trying to become leader"
                } else {
                    ""
                };
            format!("{fact}{idle}{}", others("The same goes for", leases))
        }
        Problem::SharedIdentity { identity, pods } => format!(
            "{} running Pods have the identity {}, so all of them lead {names}: {}",
            pods.len(),
            identity::abridged(identity),
            some_of(pods.iter().map(|pod| &pod.name))
        ),
        Problem::ZombieHolder { judged, kind } => zombie(judged, *kind),
        Problem::NotRenewing { judged } => {
            silent_holder(judged) + &others("The same holder has", leases)
        }
        Problem::DeadHolder { judged, waiting } => {
            silent_holder(judged)
                + &waiting_pod(waiting.as_deref())
                + &others("The same holder has", leases)
        }
        Problem::LeftOver | Problem::LeftOverOnNode => {
            format!("Stale for over a day, so probably left over: {names}")
        }
        Problem::ScaledToZero { workload } => {
            format!("{workload} is scaled to zero, so nothing renews {names}")
        }
        Problem::ForeignHolder {
            judged,
            workload,
            waiting,
        } => {
            let owner = workload
                .as_ref()
                .map(|workload| format!(" of {}", named(workload)));
            format!(
                "{first} is being renewed by {}, which is no Pod in this cluster, while {}{} {} for it{}",
                advice::holder_name(judged),
                count(*waiting, "Pod"),
                owner.unwrap_or_default(),
                if *waiting == 1 { "waits" } else { "wait" },
                others("The same holder has", leases)
            )
        }
        Problem::Flapping(signs) => format!(
            "{first} is flapping: {}{}",
            flapping(signs),
            others("The same holder has", leases)
        ),
        Problem::StuckLock {
            judged,
            created_ago,
        } => {
            let doubt = created_ago.map(|seconds| {
                format!("; it records no time, and was created {} ago", age(seconds))
            });
            format!(
                "{first} {}{}",
                advice::sentence(judged),
                doubt.unwrap_or_default()
            )
        }
        Problem::SilentHeartbeat { system, judged } if leases.len() == 1 => {
            format!(
                "the {} {first} {}",
                heartbeat(system.as_deref()),
                advice::sentence(judged)
            )
        }
        Problem::SilentHeartbeat { system, .. } => {
            format!(
                "{} {}s are silent: {names}",
                leases.len(),
                heartbeat(system.as_deref())
            )
        }
        Problem::OrphanedHeartbeat { system } => {
            format!(
                "{}s whose Node or Pod no longer exists: {names}",
                heartbeat(system.as_deref())
            )
        }
        Problem::HolderClocks(clocks) => {
            let notes = clocks
                .iter()
                .map(|(key, error)| format!("{key} ({})", advice::clock_error(*error)));
            format!("clocks disagree with the API server's: {}", some_of(notes))
        }
        Problem::LocalClock { ahead } => {
            format!(
                "this machine's clock is {}, compared with the API server's",
                advice::offset(*ahead)
            )
        }
        Problem::LegacyLock {
            config_map,
            owner,
            state,
        } => {
            let state = match state {
                OwnerState::Stranded => "is on a Node that is not Ready".to_owned(),
                OwnerState::Gone => "no longer exists".to_owned(),
                OwnerState::Ended(reason) => {
                    format!("has ended ({})", reason.as_deref().unwrap_or("Failed"))
                }
            };
            format!(
                "the ConfigMap {config_map} is a leader-for-life lock, and its owner, Pod {owner}, {state}"
            )
        }
    }
}

/// The message for a page that shows the Lease's verdict too, and so need not repeat it.
pub fn beside_verdict(finding: &Finding) -> String {
    let (judged, waiting) = match &finding.problem {
        Problem::NotRenewing { judged } | Problem::SilentHeartbeat { judged, .. } => (judged, None),
        Problem::DeadHolder { judged, waiting } => (judged, waiting.as_deref()),
        _ => return message(finding),
    };
    let note = advice::note(judged).unwrap_or("its holder has stopped renewing it".to_owned());
    note + &waiting_pod(waiting)
}

/// "get or update", for the verbs that a ServiceAccount lacks.
pub fn verbs(rights: &MissingRights, separator: &str) -> String {
    let verbs: Vec<&str> = rights.verbs.iter().map(|verb| verb.into()).collect();
    verbs.join(separator)
}

/// A sentence that names the Leases after the first, if there are any.
fn others(opening: &str, leases: &[Key]) -> String {
    match leases {
        [] | [_] => String::new(),
        [_, rest @ ..] => format!(". {opening} {}", some_of(rest)),
    }
}

fn named(workload: &Workload) -> String {
    if workload.is_guess {
        format!("{} (probably its workload)", workload.id)
    } else {
        workload.id.to_string()
    }
}

fn heartbeat(system: Option<&str>) -> String {
    match system {
        Some(system) => format!("{system} heartbeat"),
        None => "heartbeat".to_owned(),
    }
}

fn waiting_pod(pod: Option<&Pod>) -> String {
    match pod {
        Some(pod) => format!(
            "; Pod {} ({}) is waiting for it",
            pod.key.name,
            pod_state(pod)
        ),
        None => String::new(),
    }
}

fn silent_holder(judged: &Judged) -> String {
    let note = advice::note(judged).map(|note| format!("; {note}"));
    format!(
        "{} {}{}",
        judged.lease.key,
        advice::sentence(judged),
        note.unwrap_or_default()
    )
}

/// Follows the workload's name.
pub fn pods_state(pods: &PodsState) -> String {
    match pods {
        PodsState::None { wanted: Some(0) } => "is scaled to zero".to_owned(),
        PodsState::None {
            wanted: Some(wanted),
        } => format!(
            "wants {} but has none",
            count(wanted.unsigned_abs() as usize, "Pod")
        ),
        PodsState::None { wanted: None } => "has no Pod".to_owned(),
        PodsState::Idle { count: running } => format!("has {}", count(*running, "running Pod")),
        PodsState::Failing {
            count: failing,
            are_all_crashing,
            example,
        } => {
            let state = if *are_all_crashing {
                "crashing"
            } else {
                "not Ready"
            };
            let all = if *failing == 1 { "which is" } else { "all" };
            format!(
                "has {}, {all} {state} ({}: {}, {})",
                count(*failing, "Pod"),
                example.key.name,
                pod_state(example),
                count(example.restarts.unsigned_abs() as usize, "restart")
            )
        }
    }
}

fn forbidden(workload: &Workload, rights: &MissingRights, has_lease: bool) -> String {
    let account = &rights.service_account;
    let verbs = one_of(rights.verbs.iter().map(<&str>::from));
    let namespace = &rights.namespace;
    let workload = named(workload);
    match &rights.lease {
        Some(name) if has_lease => format!(
            "{namespace}/{name} has no live leader, and {workload} cannot take it: its ServiceAccount {account} has no permission to {verbs} it"
        ),
        Some(name) => format!(
            "{workload} has never created its Lease {namespace}/{name}: its ServiceAccount {account} has no permission to {verbs} it"
        ),
        None => format!(
            "{workload} has never created a Lease, and its ServiceAccount {account} has no permission to {verbs} Leases in {namespace}"
        ),
    }
}

fn zombie(judged: &Judged, kind: ZombieKind) -> String {
    let key = &judged.lease.key;
    let pod = judged.pod().map_or("", |pod| &pod.key.name);
    let node = judged.node().unwrap_or_default();
    match kind {
        ZombieKind::PastDeletion { by, is_node_lost } => {
            let lost = if is_node_lost {
                format!("; its Node {node} is not Ready, so nothing stops it")
            } else {
                String::new()
            };
            format!(
                "{key} is still being renewed by Pod {pod}, which is Terminating and should have stopped {} ago{lost}",
                age(by)
            )
        }
        ZombieKind::OnLostNode => format!(
            "{key} is still being renewed by Pod {pod}, although its Node {node} is not Ready; deleting the Pod will not stop it"
        ),
        ZombieKind::KubeletWithoutNode => {
            format!(
                "{key} is still being renewed by a kubelet, although its Node {} was deleted",
                key.name
            )
        }
    }
}

fn flapping(flapping: &Flapping) -> String {
    let mut signs = Vec::new();
    if let Some(rate) = &flapping.restarts {
        signs.push(format!(
            "Pod {} has restarted {} times, about {} a day",
            rate.pod, rate.restarts, rate.per_day
        ));
    }
    if let Some(elections) = flapping.elections_in_an_hour {
        signs.push(format!("it had {elections} new leaders in the last hour"));
    }
    if let Some((handovers, seconds)) = flapping.handovers {
        signs.push(format!(
            "it changed leader {handovers} times in {seconds:.0}s"
        ));
    }
    match &flapping.last_exit {
        Some(exit) => format!(
            "{}. Last exit: {}",
            signs.join("; "),
            container_exit(exit, flapping.now)
        ),
        None => signs.join("; "),
    }
}
