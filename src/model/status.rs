//! The `status` block that `-o json` adds to a Lease. Saved output must read back in every later version,
//! so fields may only be added.

use serde::{Deserialize, Serialize};

use crate::model::holder::{Holder, HolderStatus, Reason};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::{Key, Lease};
use crate::model::systems::system::Type;
use crate::model::time::Time;
use crate::model::verdict::State;
use crate::model::workload::{FoundBy, Workload, WorkloadId};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub state: State,
    r#type: Type,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<String>,
    pub observed_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_renewal_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds_since_renewal: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds_overdue: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock_skew_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<HolderBlock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<WorkloadId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload_found_by: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    workload_is_guess: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct HolderBlock {
    status: HolderStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
}

impl Status {
    /// `in_words` gives the text of the holder's reason.
    pub fn of(judged: &Judged, note: Option<String>, in_words: fn(&Reason) -> String) -> Self {
        let workload = judged.workload.as_deref();
        let verdict = &judged.verdict;
        Self {
            context: judged.context.as_deref().map(str::to_owned),
            state: verdict.state,
            r#type: verdict.kind,
            system: verdict.system_name().map(str::to_owned),
            observed_at: verdict.observed,
            last_renewal_time: verdict.renewal.map(|renewal| renewal.time),
            seconds_since_renewal: verdict.age(),
            seconds_overdue: verdict.overdue(),
            clock_skew_seconds: verdict.skew,
            holder: judged.holder.as_deref().map(|holder| HolderBlock {
                status: holder.status,
                reason: holder.reason.as_ref().map(in_words),
                namespace: holder.pod.as_ref().map(|pod| pod.key.namespace.clone()),
                pod: holder.pod.as_ref().map(|pod| pod.key.name.clone()),
                node: holder.node.clone(),
            }),
            workload: workload.map(|workload| workload.id.clone()),
            workload_found_by: workload.map(|workload| <&str>::from(&workload.found_by).to_owned()),
            workload_is_guess: workload.is_some_and(|workload| workload.is_guess),
            note,
        }
    }

    /// The API server's write time, where it mattered: `managedFields`, which held it, is not saved.
    pub fn write_time(&self, lease: &Lease) -> Option<Time> {
        let own = lease.spec.renew_time?;
        let from_skew = self
            .clock_skew_seconds
            .map(|skew| own.whole_seconds().plus(skew.saturating_neg()));
        from_skew.or(self.last_renewal_time.filter(|time| *time > own))
    }

    pub fn workload(&self) -> Option<Workload> {
        Some(Workload {
            id: self.workload.clone()?,
            found_by: FoundBy::Saved,
            is_guess: self.workload_is_guess,
            wanted: None,
            service_account: None,
        })
    }

    pub fn holder(&self) -> Option<Holder> {
        let HolderBlock {
            status,
            reason,
            namespace,
            pod,
            node,
        } = self.holder.as_ref()?;
        let key = namespace
            .as_ref()
            .zip(pod.as_ref())
            .map(|(namespace, pod)| Key::new(namespace, pod));
        let pod = key.map(|key| Pod {
            key,
            node: node.clone(),
            ..Pod::default()
        });
        Some(Holder {
            status: *status,
            reason: reason.clone().map(Reason::Saved),
            pod: pod.map(Box::new),
            node: node.clone(),
        })
    }
}
