//! Which Leases a command wants, and what was found.

use std::collections::HashSet;
use std::rc::Rc;

use crate::cluster::leases::{Detail, Scope};
use crate::error::Error;
use crate::facts::store::WorkloadWithoutLease;
use crate::model::election::inventory::Inventory;
use crate::model::election::target::Target;
use crate::model::filter::Filter;
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::model::record::Key;

/// How much to look up. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HolderLookup {
    None,
    /// The holders of the Leases that look dead.
    Suspects,
    /// Every holder.
    All,
    /// Also the workload, where the holder's Pod does not give it.
    Workloads,
    /// Also the candidates.
    Elections,
}

#[derive(Clone)]
pub struct Query {
    /// With no names, every Lease in the namespace is meant.
    pub names: Vec<Name>,
    pub ignore_not_found: bool,
    pub all_namespaces: bool,
    pub label_selector: String,
    pub field_selector: String,
    pub filter: Filter,
    pub detail: Detail,
    pub holders: HolderLookup,
    /// A workload's name then leaves out the Leases that are only guessed to be its own.
    pub is_for_writing: bool,
}

#[derive(Default)]
pub struct Found {
    pub leases: Vec<Judged>,
    pub inventory: Rc<Inventory>,
    /// Where names with no namespace were looked for; `None` is everywhere.
    pub namespace: Option<String>,
    pub namespace_is_missing: bool,
    /// Each exact name that does not exist, with its error.
    pub misses: Vec<(Key, Error)>,
    /// What could not be read, where the rest could.
    pub problems: Vec<Error>,
    /// What the names of workloads and Pods stood for.
    pub targets: Vec<Target>,
    /// Each of these is also in `misses`.
    pub without_lease: Vec<WorkloadWithoutLease>,
    /// The Leases that were named with no glob, directly or by their workload.
    pub exact: HashSet<Key>,
    /// Whether the one name can only mean one Lease, which JSON then gives with no List around it.
    pub is_single: bool,
    /// Whether `--holder` named a Node, whose Pods it does not select.
    pub holder_is_node: bool,
}

impl Query {
    /// Every command that changes Leases must ask with this, because a guess must never lead to a write.
    pub fn for_writing(self) -> Self {
        Self {
            is_for_writing: true,
            ..self
        }
    }

    /// The part that the API server applies. `namespace` is the one to use without `-A`.
    pub fn scope(&self, namespace: Option<&str>) -> Scope {
        Scope {
            namespace: namespace
                .filter(|_| !self.all_namespaces)
                .map(str::to_owned),
            labels: self.label_selector.clone(),
            fields: self.field_selector.clone(),
        }
    }

    /// Whether it asks for the Leases of every namespace and type. `namespace` is where it looked.
    pub fn is_overview(&self, namespace: Option<&str>) -> bool {
        namespace.is_none() && self.names.is_empty() && self.filter.types.is_empty()
    }

    /// Whether a selector or a filter leaves anything out.
    pub fn narrows(&self) -> bool {
        !self.filter.is_empty()
            || !self.label_selector.is_empty()
            || !self.field_selector.is_empty()
    }

    /// Whether one of the names means `key` or, with no names, whether it is in `namespace`.
    pub fn is_named(&self, key: &Key, namespace: Option<&str>) -> bool {
        if self.names.is_empty() {
            return namespace.is_none_or(|namespace| namespace == key.namespace);
        }
        self.names.iter().any(|name| name.matches(key, namespace))
    }
}
