//! A dump, once it has been read.

use std::io;
use std::rc::Rc;

use crate::dump::logs::SavedLogs;
use crate::dump::related::RelatedObjects;
use crate::dump::time::TimeBasis;
use crate::error::Error;
use crate::input::files::Entry;
use crate::input::pod_log::PodLog;
use crate::model::election::inventory::Inventory;
use crate::model::judged::Judged;

pub struct Dump {
    /// With their holders looked up.
    pub leases: Vec<Judged>,
    pub inventory: Rc<Inventory>,
    pub objects: RelatedObjects,
    /// Which time the verdicts are for. `None` if there is no Lease.
    pub time_basis: Option<TimeBasis>,
    /// What may have held Leases, and could not be read.
    pub unreadable: Vec<Error>,
    /// What could not be read, and shows no sign of holding Leases.
    pub left_out: Vec<Error>,
    /// What `--save` stored for the store of facts, if the dump is such a file.
    pub saved_facts: Option<serde_json::Value>,
    pub(super) logs: SavedLogs,
}

impl Dump {
    /// Reads the files again, for the Pod logs that `wanted` picks. Returns what could not be read.
    pub fn read_pod_logs(
        &self,
        wanted: &dyn Fn(&PodLog) -> bool,
        visit: &mut dyn FnMut(&PodLog, Entry) -> io::Result<()>,
    ) -> Vec<Error> {
        let with_namespace = |log: &PodLog| {
            let mut log = log.clone();
            if log.namespace.is_empty()
                && let Some(pod) = self.inventory.pods().find(|pod| pod.key.name == log.pod)
            {
                log.namespace = pod.key.namespace.clone();
            }
            log
        };
        self.logs
            .read(&|log| wanted(&with_namespace(log)), &mut |log, entry| {
                visit(&with_namespace(log), entry)
            })
    }
}
