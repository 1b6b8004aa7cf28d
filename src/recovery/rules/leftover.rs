//! Which Stale Leases are leftovers that nothing will miss.

use std::collections::{HashMap, HashSet};

use crate::lease::holder::HolderStatus;
use crate::lease::judged::Judged;
use crate::lease::record::{Key, Owner};
use crate::lease::systems::system::{Freed, Type};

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
    /// The role that names each Lease; a ClusterRole's namespace is empty.
    pub roles: HashMap<Key, String>,
    pub roles_unreadable: bool,
}

/// Why a Stale Lease must stay, if it must. It follows the Lease's name.
pub fn reason_to_keep(judged: &Judged, claims: &Claims) -> Option<String> {
    let Judged {
        lease,
        verdict,
        holder,
        ..
    } = judged;
    if verdict
        .system
        .is_some_and(|system| system.is_marker() || matches!(system.freed, Freed::Protected(_)))
    {
        return Some(format!("belongs to {}", verdict.system_name()?));
    }
    match holder.as_deref() {
        Some(holder) if holder.is_certainly_gone() => {}
        Some(holder) => {
            let reason = holder
                .reason
                .as_ref()
                .map(|reason| format!(": {}", crate::render::election::reason(reason)))
                .unwrap_or_default();
            let status = if holder.status == HolderStatus::NotFound {
                "not found".into()
            } else {
                holder.status.to_string()
            };
            return Some(format!("may still have its holder ({status}{reason})"));
        }
        None => return Some("has no holder that can be looked up".to_owned()),
    }
    let marked =
        |mark: &&str| lease.labels.contains_key(*mark) || lease.annotations.contains_key(*mark);
    if let Some(mark) = MANAGEMENT_MARKS.into_iter().find(marked) {
        return Some(format!("is managed by another tool ({mark})"));
    }
    let is_dead = |owner: &Owner| {
        claims
            .dead_owners
            .contains(&(lease.key.namespace.clone(), owner.clone()))
    };
    if let Some(owner) = lease.owners.iter().find(|owner| !is_dead(owner)) {
        return Some(format!(
            "is owned by {} {}, which exists or cannot be read",
            owner.kind, owner.name
        ));
    }
    match claims
        .roles
        .get(&lease.key)
        .or_else(|| claims.roles.get(&Key::new("", &lease.key.name)))
    {
        Some(role) => Some(format!(
            "is named by {role}, whose controller may be unable to create it again"
        )),
        // A kubelet may always create its own.
        None if claims.roles_unreadable && verdict.kind != Type::Heartbeat => {
            Some("may be named by a Role, and Roles could not be listed".to_owned())
        }
        None => None,
    }
}
