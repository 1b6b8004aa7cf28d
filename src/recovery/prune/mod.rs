//! Which Stale or Free Leases are leftovers that nothing will miss.

pub mod claims;
pub mod words;

use std::collections::{HashMap, HashSet};

use crate::model::annotations;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::holder::{Holder, HolderStatus, Reason};
use crate::model::judged::Judged;
use crate::model::record::{Key, Owner};
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::model::workload::WorkloadId;

/// Labels and annotations of tools that would put the Lease back, or report it as missing.
const MANAGEMENT_MARKS: [&str; 8] = [
    "app.kubernetes.io/managed-by",
    "managed-by",
    "meta.helm.sh/release-name",
    "helm.sh/chart",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    // Argo CD's default tracking label.
    "app.kubernetes.io/instance",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// What in the cluster may still want a Lease.
#[derive(Default)]
pub struct Claims {
    /// With the Lease's namespace. An owner that is not here is live, or could not be read.
    pub dead_owners: HashSet<(String, Owner)>,
    /// The role that names each Lease. A ClusterRole's namespace is empty.
    pub roles: HashMap<Key, NamingRole>,
    pub roles_unreadable: bool,
}

/// A Role or ClusterRole that has a Lease in its `resourceNames`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamingRole {
    pub kind: &'static str,
    pub name: String,
}

/// Why `prune` leaves a Lease alone.
#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(name(KeptKind), derive(PartialOrd, Ord))]
pub enum Kept {
    /// Its holder is gone, and this many of its candidates are not Ready, perhaps for lack of it.
    Awaited {
        workload: Option<WorkloadId>,
        pods: usize,
    },
    /// Its workload, or Pods that are named like its holder, may take it again.
    InUse(Option<WorkloadId>),
    HolderExists(Box<Holder>),
    /// The holder was not looked up everywhere, or its identity names nothing.
    HolderUnknown(Option<Box<Holder>>),
    /// The Pods that may compete for it could not be looked at.
    CandidatesUnseen,
    Protected,
    /// Its annotation says that it is meant to be as it is.
    Ignored,
    /// Old is normal for it: it is a marker, or a heartbeat whose system never sets a holder again.
    NeverRenewed,
    /// With the label or annotation that says so.
    Managed(&'static str),
    Owned(Owner),
    NamedByRole(NamingRole),
    RolesUnseen,
}

impl Kept {
    /// Whether a look-up that failed or was forbidden left it open if the Lease is a leftover.
    pub fn is_for_lack_of_a_look_up(&self) -> bool {
        match self {
            Self::HolderUnknown(Some(holder)) => {
                holder.status == HolderStatus::Forbidden
                    || matches!(holder.reason, Some(Reason::Gap(_)))
            }
            other => *other == Self::CandidatesUnseen,
        }
    }
}

/// The election, as far as `prune` needs it. Pods that wait for a dead holder's Lease are named like
/// that holder, so a user who may list only Pods can still tell.
pub fn election_of<'a>(judged: &Judged, inventory: &'a Inventory) -> Election<'a> {
    let mut election = Election::of(judged, inventory);
    election.is_complete |= judged.verdict.state == State::Stale
        && election.workload.is_none()
        && inventory.listed.contains(&judged.lease.key.namespace)
        && inventory.unseen.values().all(|gap| *gap == Gap::Forbidden);
    election
}

/// Whether nothing is known to hold the Lease, so that only claims and candidates can keep it.
pub fn is_unheld(judged: &Judged) -> bool {
    let holder = judged.holder.as_deref();
    judged.verdict.state == State::Free
        || holder.is_some_and(Holder::is_certainly_gone)
        || judged.pod().is_some_and(|pod| pod.finished)
}

/// Whether a Free Lease was written in the last `seconds`. Some electors give it up and leave its times.
pub fn was_freed_lately(judged: &Judged, seconds: i64) -> bool {
    let Judged { lease, verdict, .. } = judged;
    let latest = lease.spec.renew_time.max(lease.trusted_write_time());
    verdict.state == State::Free
        && latest.is_some_and(|time| verdict.observed.seconds_since(time) < seconds)
}

/// The first reason that applies is given, and the ones that the user can act on come first.
pub fn reason_to_keep(judged: &Judged, election: &Election, claims: &Claims) -> Option<Kept> {
    let verdict = &judged.verdict;
    if judged.protection().is_some() {
        return Some(Kept::Protected);
    }
    let ignore = judged.lease.annotations.get(annotations::IGNORE);
    if ignore.is_some_and(|value| !value.trim().eq_ignore_ascii_case("false")) {
        return Some(Kept::Ignored);
    }
    let is_free_heartbeat = verdict.kind == Type::Heartbeat && verdict.state == State::Free;
    if is_free_heartbeat || verdict.system.is_some_and(|system| system.is_marker()) {
        return Some(Kept::NeverRenewed);
    }
    if !is_unheld(judged) {
        return Some(about_holder(judged));
    }
    // Nobody competes for a heartbeat.
    let has_candidates = verdict.kind != Type::Heartbeat;
    let kept = use_by_pods(judged, election).filter(|_| has_candidates);
    let kept = kept.or_else(|| claim_on(judged, claims));
    kept.or((has_candidates && !election.is_complete).then_some(Kept::CandidatesUnseen))
}

fn about_holder(judged: &Judged) -> Kept {
    use HolderStatus::{Forbidden, NotFound, Unknown};
    match judged.holder.clone() {
        Some(holder) if !matches!(holder.status, NotFound | Unknown | Forbidden) => {
            Kept::HolderExists(holder)
        }
        holder => Kept::HolderUnknown(holder),
    }
}

/// Even a guessed workload keeps a Lease, since keeping writes nothing.
fn use_by_pods(judged: &Judged, election: &Election) -> Option<Kept> {
    let workload = election.workload.as_ref();
    let id = workload.map(|workload| workload.id.clone());
    let mut pods = election.candidates.clone();
    pods.retain(|it| !it.pod.finished);
    let failing = pods
        .iter()
        .filter(|it| it.status != HolderStatus::Running)
        .count();
    if judged.verdict.state == State::Free {
        return id.is_some().then_some(Kept::InUse(id));
    }
    if failing > 0 {
        return Some(Kept::Awaited {
            workload: id,
            pods: failing,
        });
    }
    // Healthy Pods would have taken an expired Lease by now, unless something stops them.
    let wants_pods = workload.is_some_and(|it| it.wanted.is_some_and(|count| count > 0));
    (wants_pods || !pods.is_empty()).then_some(Kept::InUse(id))
}

fn claim_on(judged: &Judged, claims: &Claims) -> Option<Kept> {
    let lease = &judged.lease;
    let is_marked =
        |mark: &&str| lease.labels.contains_key(*mark) || lease.annotations.contains_key(*mark);
    if let Some(mark) = MANAGEMENT_MARKS.into_iter().find(is_marked) {
        return Some(Kept::Managed(mark));
    }
    let may_exist = |owner: &&Owner| {
        let owner = (lease.key.namespace.clone(), (*owner).clone());
        !claims.dead_owners.contains(&owner)
    };
    if let Some(owner) = lease.owners.iter().find(may_exist) {
        return Some(Kept::Owned(owner.clone()));
    }
    let in_any_namespace = Key::new("", &lease.key.name);
    let roles = &claims.roles;
    if let Some(role) = roles.get(&lease.key).or(roles.get(&in_any_namespace)) {
        return Some(Kept::NamedByRole(role.clone()));
    }
    // A kubelet may always create its own.
    let may_need_a_role = judged.verdict.kind != Type::Heartbeat;
    (claims.roles_unreadable && may_need_a_role).then_some(Kept::RolesUnseen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::election::candidates::Candidate;
    use crate::model::examples::{POD, ago, judged, lease, looked_up, named, pod};
    use crate::model::time::DAY;
    use crate::model::workload::{FoundBy, Workload};

    #[test]
    fn a_lease_is_kept_while_anything_may_use_it() {
        use KeptKind::*;
        let stale = |status| looked_up(lease(POD, 15, 9 * DAY), status);
        let gone = || stale(HolderStatus::NotFound);
        let free = || judged(lease("", 1, 9 * DAY));
        let heartbeat = |holder| named("kube-node-lease/n", lease(holder, 40, 9 * DAY));
        let orphan = looked_up(heartbeat("n"), HolderStatus::NotFound);
        let waiting = pod("apps/web-7d9f8b6c5d-bbbbb", "worker-1");
        // The Lease, its workload's replicas, its Pods, and whether all of that could be looked at.
        for (judged, wanted, pods, is_complete, expected) in [
            (gone(), None, 0, true, None),
            (gone(), Some(0), 0, true, None),
            (gone(), Some(1), 0, true, Some(InUse)),
            (gone(), None, 1, true, Some(Awaited)),
            (gone(), None, 0, false, Some(CandidatesUnseen)),
            (
                stale(HolderStatus::Running),
                None,
                0,
                true,
                Some(HolderExists),
            ),
            (
                stale(HolderStatus::Unknown),
                None,
                0,
                true,
                Some(HolderUnknown),
            ),
            (free(), None, 0, true, None),
            (free(), Some(0), 0, true, Some(InUse)),
            (free(), None, 0, false, Some(CandidatesUnseen)),
            (orphan, None, 0, false, None),
        ] {
            let candidate = |_| Candidate {
                pod: &waiting,
                status: HolderStatus::NotReady,
                has_identity: false,
            };
            let election = Election {
                workload: wanted.map(|wanted| Workload {
                    id: WorkloadId::new("Deployment", "apps", "web"),
                    found_by: FoundBy::LeaseName,
                    is_guess: true,
                    wanted: Some(wanted),
                    service_account: None,
                }),
                candidates: (0..pods).map(candidate).collect(),
                is_complete,
            };
            let kept = reason_to_keep(&judged, &election, &Claims::default());
            assert_eq!(
                kept.map(KeptKind::from),
                expected,
                "{judged:?} {wanted:?} {pods}"
            );
        }
    }

    #[test]
    fn a_free_lease_is_as_young_as_its_last_write() {
        let mut lease = lease("", 1, 9 * DAY);
        assert!(!was_freed_lately(&judged(lease.clone()), DAY));
        lease.write_time = Some(ago(60));
        assert!(was_freed_lately(&judged(lease), DAY));
    }
}
