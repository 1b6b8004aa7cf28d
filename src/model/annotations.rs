//! The annotations with which a user teaches the plugin about one Lease.

use crate::model::identity::is_dns_name;
use crate::model::name::namespace_name;
use crate::model::record::Lease;
use crate::model::systems::system::Type;
use crate::model::workload::{WorkloadId, WorkloadKind};

pub const PROTECTED: &str = "kubectl-lease/protected";
pub const IGNORE: &str = "kubectl-lease/ignore";
pub const TYPE: &str = "kubectl-lease/type";
pub const WORKLOAD: &str = "kubectl-lease/workload";

/// What to do in place of a release. Any value protects the Lease, even an empty one or `false`.
pub fn protection(lease: &Lease) -> Option<&str> {
    lease.annotations.get(PROTECTED).map(String::as_str)
}

pub fn kind(lease: &Lease) -> Option<Type> {
    lease.annotations.get(TYPE)?.trim().parse().ok()
}

/// The value is `KIND/NAME` for a workload in the Lease's namespace, or `NAMESPACE/KIND/NAME`.
pub fn workload(lease: &Lease) -> Option<WorkloadId> {
    let parts: Vec<&str> = lease.annotations.get(WORKLOAD)?.trim().split('/').collect();
    let (namespace, kind, name) = match parts[..] {
        [kind, name] => (lease.key.namespace.as_str(), kind, name),
        [namespace, kind, name] => (namespace, kind, name),
        _ => return None,
    };
    let kind = WorkloadKind::from_word(kind)?;
    let is_valid = namespace_name(namespace).is_ok() && is_dns_name(name);
    is_valid.then(|| WorkloadId::new(kind.as_str(), namespace, name))
}

/// The annotations whose values mean nothing, and which therefore have no effect.
pub fn invalid(lease: &Lease) -> impl Iterator<Item = &'static str> {
    let understood = [
        (TYPE, kind(lease).is_some()),
        (WORKLOAD, workload(lease).is_some()),
    ];
    understood
        .into_iter()
        .filter(|(name, understood)| !understood && lease.annotations.contains_key(*name))
        .map(|(name, _)| name)
}
