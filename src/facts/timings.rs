//! Where an election's timings are read from. The loader and `risks` both go by this.

use std::collections::HashMap;
use std::time::Duration;

use crate::facts::case::Case;
use crate::model::election::inventory::Inventory;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::timings::container;
use crate::model::timings::reading::{Reading, system_timings, written_duration};
use crate::model::timings::settings::Settings;
use crate::model::workload::WorkloadId;

/// The election settings of the ConfigMaps that known systems keep them in.
pub type ConfigMaps = HashMap<Key, Settings>;

impl<'a> Case<'a> {
    /// A workload that is only a guess may have the settings of another election.
    pub fn certain_workload(&self) -> Option<&WorkloadId> {
        let workload = self.election.workload.as_ref()?;
        (!workload.is_guess).then_some(&workload.id)
    }

    pub fn workload_object<'i>(&self, inventory: &'i Inventory) -> Option<&'i WorkloadObject> {
        inventory.workload_object(self.certain_workload()?)
    }

    /// The holder's Pod or, if there is none, one that may lead next.
    pub fn electing_pod(&self) -> Option<&'a Pod> {
        if let Some(holder) = self.election.holders().next() {
            return Some(holder.pod);
        }
        self.certain_workload()?;
        Some(self.election.live().first()?.pod)
    }

    pub fn config_map(&self, inventory: &'a Inventory) -> Option<Key> {
        let usual = system_timings(self.judged)?.config_map.as_ref()?;
        let containers = self.containers(inventory);
        let own = containers.iter().find_map(|it| it.config_map.as_ref());
        let home = self.electing_pod().map_or(self.key, |pod| &pod.key);
        Some(Key::new(&home.namespace, own.unwrap_or(usual)))
    }

    /// Those of the system's ConfigMap, or else of the container that elects.
    pub fn settings(
        &self,
        inventory: &'a Inventory,
        config_maps: &'a ConfigMaps,
    ) -> Option<&'a Settings> {
        if let Some(key) = self.config_map(inventory) {
            return config_maps.get(&key);
        }
        let written = written_duration(self.judged);
        container::electing(&self.judged.lease, written, &self.containers(inventory))
    }

    /// A row of a table has no containers, so the workload's template stands in for it, unless the Pod may have
    /// been made from an older one.
    fn containers(&self, inventory: &'a Inventory) -> Vec<&'a Settings> {
        if let Some(pod) = self.electing_pod().filter(|pod| !pod.is_brief) {
            return pod.containers.iter().map(|it| &it.settings).collect();
        }
        match self.workload_object(inventory) {
            Some(object) if !object.has_older_pods => object.containers.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn reading(&self, inventory: &'a Inventory, config_maps: &'a ConfigMaps) -> Reading {
        let interval = self.observed.watched.interval;
        let interval = interval.and_then(|it| Duration::try_from_secs_f64(it).ok());
        Reading::of(self.judged, self.settings(inventory, config_maps), interval)
    }
}
