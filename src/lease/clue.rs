//! What a holder's identity says about where the holder runs.

use crate::lease::identity::{Form, host, is_generated, is_host_name, without_ten_letters};
use crate::lease::judged::Judged;

/// The name to look for, and what it may be the name of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clue<'a> {
    pub name: &'a str,
    pub form: Form,
    pub apps: &'static [&'static str],
    /// The Lease's namespace.
    pub namespace: &'a str,
}

impl<'a> Clue<'a> {
    /// `None` when nobody holds the Lease, or the identity names nothing that can be looked up.
    pub fn of(judged: &'a Judged) -> Option<Self> {
        Self::in_identity(judged, judged.lease.real_holder()?)
    }

    /// For any identity that the writer of this Lease might use.
    pub fn in_identity(judged: &'a Judged, identity: &'a str) -> Option<Self> {
        let (form, apps) = judged
            .verdict
            .system
            .map_or((Form::Host, &[][..]), |system| {
                (system.identity, system.apps)
            });
        let name = match form {
            Form::Opaque => return None,
            Form::HostLabel => judged.lease.labels.get("kubernetes.io/hostname")?,
            Form::Kubelet => &judged.lease.key.name,
            Form::NodeAndLetters => without_ten_letters(identity),
            Form::Host | Form::ControlPlane | Form::Node => host(identity),
        };
        is_host_name(name).then_some(Self {
            name,
            form,
            apps,
            namespace: &judged.lease.key.namespace,
        })
    }

    pub fn may_be_pod(&self) -> bool {
        matches!(self.form, Form::Host | Form::ControlPlane)
    }

    /// Whether having no such Pod proves that the holder is gone.
    pub fn must_be_pod(&self) -> bool {
        self.form == Form::Host && is_generated(self.name)
    }

    /// Whether a Pod of this name in another namespace can be believed. Every tenant has a `postgres-0`,
    /// but generated names are unique, and outsiders keep their Leases in two namespaces only.
    pub fn may_be_elsewhere(&self) -> bool {
        self.form == Form::Host
            && (is_generated(self.name) || matches!(self.namespace, "kube-system" | "default"))
    }

    /// Where its host-network Pod may be. A known writer's Lease can be in the namespace of what it serves.
    pub fn homes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        [self.namespace]
            .into_iter()
            .chain((!self.apps.is_empty()).then_some("kube-system"))
    }

    /// The names of the static Pods that the writer would have on this host.
    pub fn static_pods(&self) -> impl Iterator<Item = String> {
        self.apps.iter().map(|app| format!("{app}-{}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::examples::{POD, UUID, judged, lease, named};

    #[test]
    fn the_host_name_is_found_in_every_form() {
        for (key, identity, expected) in [
            ("apps/lock", format!("{POD}_{UUID}"), Some(POD)),
            ("apps/lock", POD.into(), Some(POD)),
            ("apps/lock", format!("{POD}_10.1.2.3"), Some(POD)),
            ("apps/lock", format!("{POD}_fd00::1"), Some(POD)),
            (
                "kube-system/cert-manager-controller",
                format!("{POD}-external-cert-manager-controller"),
                Some(POD),
            ),
            (
                "kube-system/cilium-operator-resource-lock",
                "k8s-1-sJIQbbPYPS".into(),
                Some("k8s-1"),
            ),
            ("apps/lock", "1700000000000-8081-driver-x2x9z".into(), None),
            ("apps/lock", UUID.into(), None),
            ("apps/lock", "web_other".into(), None),
            ("apps/lock", "../secrets".into(), None),
            ("apps/lock", "..".into(), None),
            ("apps/lock", "a,spec.nodeName=b".into(), None),
            ("infra/lock-tfstate-prod", POD.into(), None),
        ] {
            let judged = judged(named(key, lease(&identity, 15, 0)));
            assert_eq!(
                Clue::of(&judged).map(|clue| clue.name),
                expected,
                "{identity}"
            );
        }
    }
}
