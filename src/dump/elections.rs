//! Adds to a dump's inventory what ties its Leases to workloads.

use k8s_openapi::api::core::v1::Event;

use crate::dump::related::RelatedObjects;
use crate::model::election::inventory::Inventory;
use crate::model::election::workload_object::WorkloadObject;
use crate::model::event::lease_event;
use crate::model::gap::Gap;
use crate::model::need::Need;
use crate::model::workload::WorkloadKind;

pub fn add_to(inventory: &mut Inventory, objects: &RelatedObjects) {
    // Collectors save all the Pods of a namespace, or none.
    let mut namespaces: Vec<String> = inventory
        .pods()
        .map(|pod| pod.key.namespace.clone())
        .collect();
    namespaces.dedup();
    for namespace in namespaces {
        inventory.listed.insert(Some(&namespace));
    }

    let mut has_workloads = false;
    for kind in WorkloadKind::ALL {
        let workloads = objects.list::<WorkloadObject>(kind.as_str());
        has_workloads |= workloads.is_some();
        for object in workloads.unwrap_or_default() {
            inventory.add_workload(&object.id(kind), object);
        }
    }
    if !has_workloads {
        inventory.unseen.insert(Need::Workloads, Gap::NotSaved);
    }

    match objects.list::<Event>("Event") {
        Some(events) => {
            inventory.add_events(events.into_iter().filter_map(lease_event).collect());
        }
        None => {
            inventory.unseen.insert(Need::Events, Gap::NotSaved);
        }
    }

    match objects.list("Role").zip(objects.list("RoleBinding")) {
        Some((roles, bindings)) => {
            let grants = &mut inventory.grants;
            roles.into_iter().for_each(|role| grants.add_role(role));
            bindings
                .into_iter()
                .for_each(|binding| grants.add_binding(binding));
        }
        None => {
            inventory.unseen.insert(Need::Roles, Gap::NotSaved);
        }
    }
}
