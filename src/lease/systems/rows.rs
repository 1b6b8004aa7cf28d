//! The table of known writers. A new one needs a row here and an example in `tests.rs`.

use wildmatch::WildMatch;

use crate::lease::identity::Form;
use crate::lease::systems::system::Sign::{self, HolderIsName, Owner, ScaffoldedName};
use crate::lease::systems::system::{DurationRule, Freed, System, TERRAFORM_LOCK_INFO, Type};

/// The first row that fits wins, so the vaguest come last. Node heartbeats, the most numerous, come first.
#[rustfmt::skip]
pub fn all() -> Vec<System> {
    vec![
        // k0s keeps its elections in this namespace too, so the namespace alone is no sign.
        heartbeat("kubelet", [namespace("kube-node-lease"), HolderIsName])
            .or([namespace("kube-node-lease"), Owner("", "Node")])
            .identity(Form::Kubelet),
        // It writes 3600, which is when a dead one is collected, and renews every 10 s.
        heartbeat("kube-apiserver", [label("apiserver.kubernetes.io/identity", "*")])
            .duration(DurationRule::Fixed(40)).identity(Form::HostLabel).apps(&["kube-apiserver"]),
        heartbeat("konnectivity", [label("k8s-app", "konnectivity-server")]),
        heartbeat("Open Cluster Management", [name("managed-cluster-lease")]).duration(DurationRule::Fixed(300)),
        heartbeat("Gardener seed", [namespace("gardener-system-seed-lease")]).duration(DurationRule::Fixed(40)),
        heartbeat("Gardener extension", [name("gardener-extension-heartbeat")]).duration(DurationRule::Twice),
        heartbeat("Gardener node agent", [name("gardener-node-agent-*")]),
        heartbeat("Karmada", [namespace("karmada-cluster")]),
        heartbeat("controller-sharding", [label("alpha.sharding.timebertt.dev/controllerring", "*")])
            .identity(Form::Host),
        heartbeat("Kyverno", [name("kyverno-health")]).or([name("kyvernopre")]).duration(DurationRule::Endless),

        lock("Terraform", [name("lock-tfstate-*")]).or([label("tfstate", "true")])
            .freed(Freed::ByClearingWith(TERRAFORM_LOCK_INFO))
            .caution("if that run is still going, a second run can corrupt the state"),
        lock("Percona backup", [name("psmdb-*-backup-lock")])
            .freed(Freed::ByDeleting)
            .caution("if that backup is still running, a second one can start beside it"),

        election("CloudNativePG", [Owner("postgresql.cnpg.io", "Cluster")])
            .freed(Freed::Protected("displacing the primary stops PostgreSQL; switch over with `kubectl cnpg promote`")),
        election("Longhorn share manager", [Owner("longhorn.io", "ShareManager")])
            .identity(Form::Node)
            .freed(Freed::Protected("any outside write starts a failover; follow Longhorn's documented steps for deleting it")),

        control_plane(&["kube-scheduler"]),
        control_plane(&["kube-controller-manager"]),
        control_plane(&["cloud-controller-manager"]),
        election("Cilium operator", [name("cilium-operator-resource-lock")])
            .identity(Form::NodeAndLetters).apps(&["cilium-operator"]),
        election("Cilium L2", [name("cilium-l2announce-*")])
            .identity(Form::Node).apps(&["cilium"])
            .caution("the Service's address is not announced until another Node leads, and two leaders would both announce it"),
        election("kube-vip", [name("plndr-cp-lock")])
            .identity(Form::Node).apps(&["kube-vip", "kube-vip-ds"])
            .caution("it may carry the API server address that this command is using; connect to a control plane Node with --server first"),
        election("kube-vip", [name("plndr-svcs-lock")]).or([name("kubevip-*")])
            .identity(Form::Node).apps(&["kube-vip", "kube-vip-ds"]),
        election("k3s", [namespace("kube-system"), name("k3s")]).or([namespace("kube-system"), name("k3s-etcd")])
            .identity(Form::Node).caution("the server that loses it restarts"),
        election("RKE2", [namespace("kube-system"), name("rke2")]).or([namespace("kube-system"), name("rke2-etcd")])
            .identity(Form::Node).caution("the server that loses it restarts"),
        election("cert-manager", [name("cert-manager-controller")]),
        election("Envoy Gateway", [name("5b9825d2.gateway.envoyproxy.io")]),
        election("Gloo", [name("gloo")]).or([name("gloo-ee")]).or([name("gloo-fed")]),
        election("ceph-csi", [name("*.csi.ceph.com*")]).or([name("*-csi-ceph-com*")]),
        election("CSI sidecar", [name("external-attacher-*")])
            .or([name("external-resizer-*")]).or([name("external-snapshotter-*")]),
        election("OpenShift operator", [namespace("openshift-*"), name("*-lock")]),
        election("Knative", [name("*.??-of-??")]),
        election("controller-runtime", [ScaffoldedName]),
    ]
}

fn election<const N: usize>(name: &'static str, signs: [Sign; N]) -> System {
    System {
        name,
        signs: vec![signs.into()],
        kind: None,
        duration: DurationRule::Written,
        identity: Form::Host,
        apps: &[],
        freed: Freed::ByClearing,
        caution: None,
    }
}

fn heartbeat<const N: usize>(name: &'static str, signs: [Sign; N]) -> System {
    System {
        kind: Some(Type::Heartbeat),
        identity: Form::Opaque,
        ..election(name, signs)
    }
}

fn lock<const N: usize>(name: &'static str, signs: [Sign; N]) -> System {
    System {
        kind: Some(Type::Lock),
        duration: DurationRule::Endless,
        identity: Form::Opaque,
        ..election(name, signs)
    }
}

fn control_plane(app: &'static [&'static str; 1]) -> System {
    election(app[0], [namespace("kube-system"), name(app[0])])
        .identity(Form::ControlPlane)
        .apps(app)
}

fn name(glob: &str) -> Sign {
    Sign::Name(WildMatch::new(glob))
}

fn namespace(glob: &str) -> Sign {
    Sign::Namespace(WildMatch::new(glob))
}

fn label(key: &'static str, glob: &str) -> Sign {
    Sign::Label(key, WildMatch::new(glob))
}

impl System {
    fn or<const N: usize>(mut self, signs: [Sign; N]) -> Self {
        self.signs.push(signs.into());
        self
    }

    fn duration(self, duration: DurationRule) -> Self {
        Self { duration, ..self }
    }

    fn identity(self, identity: Form) -> Self {
        Self { identity, ..self }
    }

    fn apps(self, apps: &'static [&'static str]) -> Self {
        Self { apps, ..self }
    }

    fn freed(self, freed: Freed) -> Self {
        Self { freed, ..self }
    }

    fn caution(self, caution: &'static str) -> Self {
        Self {
            caution: Some(caution),
            ..self
        }
    }
}
