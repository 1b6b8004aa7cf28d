//! The file that `--save` writes: a tar.gz of reduced Kubernetes objects, log lines, and one manifest.
//!
//! The objects and logs are read like those of any dump. The manifest adds what they cannot say: what was
//! searched, what was seen while watching, and what the server answered. Its fields may only be added to.

mod objects;
pub mod write;

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dump::Dump;
use crate::dump::time::TimeBasis;
use crate::error::Error;
use crate::model::election::inventory::Inventory;
use crate::model::holder::{Holder, HolderStatus, Reason};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::systems::Systems;
use crate::model::time::Time;
use crate::model::verdict::{Moment, Renewal, State, Verdict};
use crate::model::workload::Workload;

pub const KIND: &str = "KubectlLeaseFacts";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    saved_at: Time,
    /// Why the Leases could not be listed, so that none is taken to be absent.
    unlisted: Option<String>,
    leases: BTreeMap<Key, Judgement>,
    searched: Inventory,
    /// What the store of facts has beside its Leases, inventory and logs.
    facts: Value,
}

/// What the run concluded about one Lease, which may have rested on a watch.
#[derive(Serialize, Deserialize)]
struct Judgement {
    state: State,
    observed: Time,
    renewal: Option<Renewal>,
    skew: Option<i64>,
    holder: Option<SavedHolder>,
    workload: Option<Workload>,
}

#[derive(Serialize, Deserialize)]
struct SavedHolder {
    status: HolderStatus,
    reason: Option<Reason>,
    pod: Option<Key>,
    node: Option<String>,
}

impl Manifest {
    pub fn read(json: &str) -> Result<Self, String> {
        let invalid = |cause| format!("the saved facts are not valid: {cause}");
        let value: Value = serde_json::from_str(json).map_err(invalid)?;
        if value["format"].as_u64() > Some(FORMAT) {
            return Err(format!(
                "the saved facts have format {}, so they need a newer version of this plugin",
                value["format"]
            ));
        }
        serde_json::from_value(value).map_err(invalid)
    }

    /// Puts back what the run knew. With `at`, the Leases keep the verdicts for that time.
    pub(super) fn restore(self, dump: &mut Dump, at: Option<Time>, systems: &'static Systems) {
        let mut are_all_its_own = true;
        for judged in &mut dump.leases {
            let Some(judgement) = self.leases.get(&judged.lease.key) else {
                are_all_its_own = false;
                continue;
            };
            judgement.restore_election(judged, &dump.inventory);
            if at.is_none() {
                judged.verdict = Verdict {
                    state: judgement.state,
                    renewal: judgement.renewal,
                    skew: judgement.skew,
                    ..Verdict::of(&judged.lease, Moment::at(judgement.observed), systems)
                };
            }
        }
        dump.unreadable.extend(
            self.unlisted
                .map(|why| Error::failed(format!("when the facts were saved, {why}"))),
        );
        // What one run searched says nothing of the Leases of another dump.
        if are_all_its_own {
            let objects = Rc::unwrap_or_clone(std::mem::take(&mut dump.inventory));
            dump.inventory = Rc::new(objects.searched_as(self.searched));
            dump.time_basis =
                Some(at.map_or(TimeBasis::SavedStatus(self.saved_at), TimeBasis::Given));
            dump.saved_facts = Some(self.facts);
        }
    }
}

impl Judgement {
    fn of(judged: &Judged) -> Self {
        let holder = |holder: &Holder| SavedHolder {
            status: holder.status,
            reason: holder.reason.clone(),
            pod: holder.pod.as_ref().map(|pod| pod.key.clone()),
            node: holder.node.clone(),
        };
        Self {
            state: judged.verdict.state,
            observed: judged.verdict.observed,
            renewal: judged.verdict.renewal,
            skew: judged.verdict.skew,
            holder: judged.holder.as_deref().map(holder),
            workload: judged.workload.as_deref().cloned(),
        }
    }

    fn restore_election(&self, judged: &mut Judged, inventory: &Inventory) {
        judged.workload = self.workload.clone().map(Box::new);
        let Some(saved) = &self.holder else {
            return;
        };
        let pod = |key: &Key| match inventory.pod(key) {
            Some(pod) => pod.clone(),
            None => Pod {
                key: key.clone(),
                node: saved.node.clone(),
                ..Pod::default()
            },
        };
        judged.holder = Some(Box::new(Holder {
            status: saved.status,
            reason: saved.reason.clone(),
            pod: saved.pod.as_ref().map(pod).map(Box::new),
            node: saved.node.clone(),
        }));
    }
}
