//! What a holder's identity says about where the holder runs.

use std::net::{IpAddr, SocketAddr};

use crate::model::identity::{
    Form, host, is_from_deployment, is_generated, is_host_name, is_label, is_uuid, short,
    without_ten_letters, without_uuid,
};
use crate::model::judged::Judged;

/// The name to look for, and what it may be the name of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clue<'a> {
    pub name: &'a str,
    pub shape: Shape,
    pub form: Form,
    pub apps: &'static [&'static str],
    pod_namespaces: &'static [&'static str],
    /// The Lease's namespace, unless the identity states another.
    pub namespace: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The name of a Pod or a host.
    Name,
    /// A Pod's name with its namespace, as in a DNS name.
    Qualified,
    /// The same, but `x/name` for an `x` other than the Lease's namespace, which may be no namespace at all.
    MaybeQualified,
    Address(IpAddr),
    /// It may be a Pod's UID, though most are random.
    Uuid,
}

impl<'a> Clue<'a> {
    /// `None` when nobody holds the Lease, or the identity names nothing that can be looked up.
    pub fn of(judged: &'a Judged) -> Option<Self> {
        Self::in_identity(judged, judged.lease.real_holder()?)
    }

    /// For any identity that this Lease's system might use.
    pub fn in_identity(judged: &'a Judged, identity: &'a str) -> Option<Self> {
        let system = judged.verdict.system;
        let prefix = system.and_then(|system| system.identity_prefix);
        let identity = identity
            .strip_prefix(prefix.unwrap_or_default())
            .unwrap_or(identity);
        let clue = Self {
            name: identity,
            shape: Shape::Name,
            form: system.map_or(Form::Host, |system| system.identity),
            apps: system.map_or(&[], |system| system.apps),
            pod_namespaces: system.map_or(&[], |system| system.pod_namespaces),
            namespace: &judged.lease.key.namespace,
        };
        match clue.form {
            Form::Opaque => None,
            Form::HostLabel => clue.named(judged.lease.labels.get("kubernetes.io/hostname")?),
            Form::Kubelet => clue.named(&judged.lease.key.name),
            Form::NodeAndLetters => {
                let name = without_ten_letters(identity);
                // Without host networking, the host's name is the Pod's.
                let is_pod = is_from_deployment(name);
                let form = if is_pod { Form::Host } else { clue.form };
                Self { form, ..clue }.named(name)
            }
            Form::ControlPlane | Form::Node => clue.named(host(identity)),
            Form::Host => clue.of_any_shape(identity),
        }
    }

    fn named(self, name: &'a str) -> Option<Self> {
        is_host_name(name).then_some(Self { name, ..self })
    }

    fn shaped(self, shape: Shape, name: &'a str) -> Option<Self> {
        Some(Self {
            name,
            shape,
            ..self
        })
    }

    fn in_namespace(self, namespace: &'a str) -> Option<Self> {
        is_label(namespace).then_some(Self { namespace, ..self })
    }

    fn of_any_shape(self, identity: &'a str) -> Option<Self> {
        let text = without_process_id(host(identity));
        if is_uuid(text) {
            return self.shaped(Shape::Uuid, text);
        }
        if let Ok(socket) = text.parse::<SocketAddr>() {
            return self.shaped(Shape::Address(socket.ip()), without_port(text));
        }
        if let Ok(address) = text.parse() {
            return self.shaped(Shape::Address(address), text);
        }
        let text = without_port(text);
        if let Some((namespace, name)) = text.split_once('/') {
            let shape = if namespace == self.namespace {
                Shape::Qualified
            } else {
                Shape::MaybeQualified
            };
            let name = short(name);
            return self
                .in_namespace(namespace)?
                .named(name)?
                .shaped(shape, name);
        }
        if let Some((name, namespace)) = in_cluster_dns(text) {
            let address = name.replace('-', ".").parse();
            let shape = address.map_or(Shape::Qualified, Shape::Address);
            return self
                .in_namespace(namespace)?
                .named(name)?
                .shaped(shape, name);
        }
        // A Pod's own name can end in a UUID, so any other name is tried both ways.
        let generated = without_uuid(text).filter(|name| is_generated(name));
        self.named(generated.unwrap_or(text))
    }

    /// Other names that the holder's Pod may have, for `<pod>-<uuid>` and `<prefix>-<generated name>`.
    pub fn other_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let applies = self.form == Form::Host && self.shape == Shape::Name;
        let name = if applies { self.name } else { "" };
        let endings = name.match_indices('-').map(|(dash, _)| &name[dash + 1..]);
        let generated = endings.filter(|ending| is_generated(ending));
        without_uuid(name).into_iter().chain(generated)
    }

    pub fn may_be_pod(&self) -> bool {
        matches!(self.form, Form::Host | Form::ControlPlane)
    }

    /// Whether `name` is, or may be, the name of a Pod.
    pub fn is_pod_name(&self) -> bool {
        self.may_be_pod() && !matches!(self.shape, Shape::Address(_) | Shape::Uuid)
    }

    /// Some clouds name a Node by its address.
    pub fn may_be_node(&self) -> bool {
        matches!(self.shape, Shape::Name | Shape::Address(_))
    }

    /// Whether having no such Pod shows that the holder's Pod is gone.
    pub fn must_be_pod(&self) -> bool {
        let is_sure = matches!(self.shape, Shape::Name | Shape::Qualified);
        self.form == Form::Host && is_sure && is_generated(self.name)
    }

    /// Whether a Pod of this name in another namespace can be believed. Every tenant has a `postgres-0`,
    /// but generated names are unique.
    pub fn may_be_elsewhere(&self) -> bool {
        self.form == Form::Host
            && self.shape == Shape::Name
            && (is_generated(self.name) || is_shared_namespace(self.namespace))
    }

    /// Where its host-network Pod may be. A known system's Lease can be in the namespace of what it serves.
    pub fn homes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        [self.namespace]
            .into_iter()
            .chain((!self.apps.is_empty()).then_some("kube-system"))
            .chain(self.pod_namespaces.iter().copied())
    }

    /// The names of the static Pods that the system would have on this host.
    pub fn static_pods(&self) -> impl Iterator<Item = String> {
        self.apps.iter().map(|app| format!("{app}-{}", self.name))
    }
}

/// Whether workloads of other namespaces commonly keep their Leases in this one.
pub fn is_shared_namespace(namespace: &str) -> bool {
    matches!(namespace, "kube-system" | "default")
}

/// Java names a process `<pid>@<host>`.
fn without_process_id(text: &str) -> &str {
    match text.split_once('@') {
        Some((pid, host)) if pid.parse::<u32>().is_ok() => host,
        _ => text,
    }
}

fn without_port(text: &str) -> &str {
    match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => text,
    }
}

/// The host and the namespace in `<host>.<service>.<namespace>.svc` or `<address>.<namespace>.pod`.
fn in_cluster_dns(name: &str) -> Option<(&str, &str)> {
    let labels: Vec<&str> = name.split('.').collect();
    match labels[..] {
        [host, _, namespace, "svc", ..] | [host, namespace, "pod", ..] => Some((host, namespace)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{POD, UUID, judged, lease, named};

    #[test]
    fn the_host_name_is_found_in_every_form() {
        for (key, identity, expected) in [
            ("apps/lock", format!("{POD}_{UUID}"), Some(POD)),
            ("apps/lock", POD.into(), Some(POD)),
            ("apps/lock", format!("{POD}_10.1.2.3"), Some(POD)),
            ("apps/lock", format!("{POD}_fd00::1"), Some(POD)),
            ("apps/lock", format!("{POD}-{UUID}"), Some(POD)),
            ("apps/lock", format!("apps/{POD}"), Some(POD)),
            ("apps/lock", format!("7@{POD}"), Some(POD)),
            ("apps/lock", format!("{POD}:8080"), Some(POD)),
            ("apps/lock", "db-0.db.apps.svc:2379".into(), Some("db-0")),
            (
                "kube-system/cert-manager-controller",
                format!("{POD}-external-cert-manager-controller"),
                Some(POD),
            ),
            (
                "kube-system/elastic-agent-cluster-leader",
                format!("elastic-agent-leader-{POD}"),
                Some(POD),
            ),
            (
                "kube-system/cilium-operator-resource-lock",
                "k8s-1-sJIQbbPYPS".into(),
                Some("k8s-1"),
            ),
            ("apps/lock", "1700000000000-8081-driver-x2x9z".into(), None),
            ("apps/lock", UUID.into(), None),
            ("apps/lock", "10.1.2.3:80".into(), None),
            ("apps/lock", "ci@runner-7".into(), None),
            ("apps/lock", "web_other".into(), None),
            ("apps/lock", "../secrets".into(), None),
            ("apps/lock", "apps/..".into(), None),
            ("apps/lock", "apps/a/b".into(), None),
            ("apps/lock", "a.b.c?d.svc".into(), None),
            ("apps/lock", "..".into(), None),
            ("apps/lock", "a,spec.nodeName=b".into(), None),
            ("infra/lock-tfstate-prod", POD.into(), None),
        ] {
            let judged = judged(named(key, lease(&identity, 15, 0)));
            let clue = Clue::of(&judged).filter(|clue| !clue.may_be_pod() || clue.is_pod_name());
            assert_eq!(clue.map(|clue| clue.name), expected, "{identity}");
        }
    }
}
