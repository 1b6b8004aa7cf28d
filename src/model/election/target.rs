//! What a name such as `deploy/x` or `pod/x` stands for, and which Leases are its own.

use std::fmt;

use crate::model::annotations;
use crate::model::clue::{Clue, is_shared_namespace};
use crate::model::election::holder::pods_with_identity;
use crate::model::election::inventory::Inventory;
use crate::model::election::workload::{account_of, is_named_after, names_its_pods};
use crate::model::judged::Judged;
use crate::model::name::{Name, TargetKind};
use crate::model::record::Key;
use crate::model::release_record::ReleaseRecord;
use crate::model::systems::system::Type;
use crate::model::workload::WorkloadId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Workload(WorkloadId),
    /// A Pod that belongs to no workload.
    BarePod(Key),
    /// A Pod that does not exist, though a Lease may still have its name.
    MissingPod(Key),
}

impl Target {
    /// `namespace` is `None` for all of them. `leases` add what saved output says of Pods and workloads.
    pub fn all_named(
        name: &Name,
        namespace: Option<&str>,
        inventory: &Inventory,
        leases: &[Judged],
    ) -> Vec<Self> {
        let is_named = |home: &str, own_name: &str| {
            namespace.is_none_or(|namespace| namespace == home) && name.matches_name(own_name)
        };
        let mut targets = Vec::new();
        match name.target {
            None => {}
            Some(TargetKind::Workload(kind)) => {
                let mut ids = inventory.workloads_in(namespace);
                ids.extend(
                    leases
                        .iter()
                        .filter_map(|it| Some(&it.workload.as_ref()?.id)),
                );
                ids.retain(|id| id.known_kind() == Some(kind) && is_named(&id.namespace, &id.name));
                targets.extend(ids.into_iter().cloned().map(Self::Workload));
            }
            Some(TargetKind::Pod) => {
                let pods = inventory.pods();
                for pod in pods.filter(|pod| is_named(&pod.key.namespace, &pod.key.name)) {
                    targets.push(match &pod.workload {
                        Some(id) => Self::Workload(id.clone()),
                        None => Self::BarePod(pod.key.clone()),
                    });
                }
                if targets.is_empty() && !name.is_glob() {
                    let key = Key::new(namespace.unwrap_or_default(), &name.name);
                    targets.push(Self::MissingPod(key));
                }
            }
        }
        targets.sort();
        targets.dedup();
        targets
    }

    /// It is empty for a Pod that was looked for in every namespace, and not found.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Workload(id) => &id.namespace,
            Self::BarePod(key) | Self::MissingPod(key) => &key.namespace,
        }
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Workload(id) => Key::new(&id.namespace, &id.name),
            Self::BarePod(key) | Self::MissingPod(key) => key.clone(),
        }
    }

    /// For a Lease whose holder and workload have been looked up.
    pub fn owns(&self, judged: &Judged) -> bool {
        let key = match self {
            Self::Workload(id) => return judged.workload.as_ref().is_some_and(|it| it.id == *id),
            Self::BarePod(key) | Self::MissingPod(key) => key,
        };
        let is_it = |namespace: &str, name: &str| {
            name == key.name && (namespace == key.namespace || key.namespace.is_empty())
        };
        match judged.pod() {
            Some(pod) => is_it(&pod.key.namespace, &pod.key.name),
            None => {
                Clue::of(judged).is_some_and(|it| it.is_pod_name() && is_it(it.namespace, it.name))
            }
        }
    }

    /// Whether only a guess makes the Lease its own.
    pub fn guesses(&self, judged: &Judged) -> bool {
        let is_guess = judged.workload.as_ref().is_some_and(|it| it.is_guess);
        is_guess && matches!(self, Self::Workload(_))
    }

    /// A quick test that spares most Leases a look-up. It needs only the target's own Pods, and the Roles.
    pub fn may_own(&self, judged: &Judged, inventory: &Inventory) -> bool {
        if judged.is_kubelet() {
            return false;
        }
        let key = &judged.lease.key;
        let clue = Clue::of(judged);
        let record = ReleaseRecord::of(&judged.lease);
        let previous = record.as_ref().and_then(ReleaseRecord::previous_holder);
        let previous = previous.and_then(|identity| Clue::in_identity(judged, identity));
        if clue
            .iter()
            .chain(&previous)
            .any(|it| self.has_identity(judged, it, inventory))
        {
            return true;
        }
        // Only a generated name shows that the holder is a Pod of some other workload.
        let is_near = key.namespace == self.namespace();
        if is_near && !clue.is_some_and(|clue| clue.must_be_pod()) {
            return true;
        }
        let Self::Workload(id) = self else {
            return false;
        };
        let account = account_of(id, inventory);
        let grants = inventory.grants.on(key);
        let is_known_system = judged.verdict.system.is_some_and(|it| !it.apps.is_empty());
        let may_be_outsiders = clue.is_none()
            && judged.verdict.kind == Type::Election
            && is_shared_namespace(&key.namespace);
        annotations::workload(&judged.lease).as_ref() == Some(id)
            || grants
                .iter()
                .any(|grant| Some(grant.account) == account.as_ref())
            || ((is_near || is_known_system) && is_named_after(judged, id))
            || may_be_outsiders
    }

    fn has_identity(&self, judged: &Judged, clue: &Clue, inventory: &Inventory) -> bool {
        let mut pods = pods_with_identity(judged, clue, inventory).into_iter();
        match self {
            Self::Workload(id) => {
                let may_be_there =
                    clue.namespace == id.namespace || is_shared_namespace(clue.namespace);
                pods.any(|pod| pod.workload.as_ref() == Some(id))
                    || (may_be_there && names_its_pods(id, clue.name))
            }
            Self::BarePod(key) => pods.any(|pod| pod.key == *key),
            Self::MissingPod(key) => clue.name == key.name,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload(id) => id.fmt(f),
            Self::BarePod(key) | Self::MissingPod(key) => write!(f, "Pod {key}"),
        }
    }
}
