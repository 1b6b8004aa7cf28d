use super::*;
use crate::model::examples::{judged, lease, named};
use crate::model::identity::Form;
use crate::model::record::Owner;
use crate::model::systems::system::Type::{Election, Heartbeat, Lock};
use crate::model::systems::system::{
    DurationRule, FreeHolder, Freed, LeaderIs, Sign, System, Type,
};
use crate::model::time::DAY;
use crate::model::verdict::State;

/// A Lease with a written duration of 30 s. `extra` is `by manager`, `label=value`, `apiVersion Kind` of an owner, or a holder.
fn example(key: &str, extra: &str) -> Lease {
    let mut lease = named(key, lease("someone", 30, 1));
    if let Some(manager) = extra.strip_prefix("by ") {
        lease.manager = Some(manager.into());
    } else if let Some((label, value)) = extra.split_once('=') {
        lease.labels.insert(label.into(), value.into());
    } else if let Some((api_version, kind)) = extra.split_once(' ') {
        lease.owners.push(Owner {
            api_version: api_version.into(),
            kind: kind.into(),
            ..Owner::default()
        });
    } else if !extra.is_empty() {
        lease.spec.holder_identity = Some(extra.into());
    }
    lease
}

#[rustfmt::skip]
const EXAMPLES: &[(&str, &str, &str, Type, Option<i64>)] = &[
    ("kube-node-lease/worker-1", "worker-1", "kubelet", Heartbeat, Some(30)),
    ("kube-node-lease/worker-1", "v1 Node", "kubelet", Heartbeat, Some(30)),
    ("kube-system/apiserver-abc", "apiserver.kubernetes.io/identity=kube-apiserver", "kube-apiserver", Heartbeat, Some(40)),
    ("kube-system/kube-apiserver-abc", "k8s.io/component=kube-apiserver", "kube-apiserver", Heartbeat, Some(40)),
    ("kube-node-lease/k0s-ctrl-cp-1", "", "k0s controller", Heartbeat, Some(30)),
    ("kube-system/vpa-admission-controller", "", "Vertical Pod Autoscaler", Heartbeat, Some(60)),
    ("db/pxc-main-backup-lock", "", "Percona XtraDB backup", Lock, None),
    ("medik8s-leases/node-worker-1", "", "medik8s", Lock, None),
    ("kube-system/elastic-agent-cluster-leader", "", "Elastic Agent", Election, Some(30)),
    ("apps/shop-pekko-sbr", "", "Pekko split brain resolver", Election, Some(120)),
    ("apps/shop-singleton-pekko-cart", "", "Pekko", Election, Some(120)),
    ("kube-system/k3s-cloud-controller-manager", "", "k3s", Election, Some(30)),
    ("openshift-kube-scheduler/kube-scheduler", "", "kube-scheduler", Election, Some(30)),
    ("apps/leaders-orders", "provider=camel", "Camel", Election, Some(30)),
    ("apps/operator", "by Kubernetes Java Client", "Kubernetes Java client", Election, Some(30)),
    ("kube-system/proxy-1", "k8s-app=konnectivity-server", "konnectivity", Heartbeat, Some(30)),
    ("edge/managed-cluster-lease", "", "Open Cluster Management", Heartbeat, Some(300)),
    ("gardener-system-seed-lease/aws", "", "Gardener seed", Heartbeat, Some(40)),
    ("extension-dns/gardener-extension-heartbeat", "", "Gardener extension", Heartbeat, Some(60)),
    ("kube-system/gardener-node-agent-worker-1", "", "Gardener node agent", Heartbeat, Some(30)),
    ("karmada-cluster/member-1", "", "Karmada", Heartbeat, Some(30)),
    ("apps/shard-0", "alpha.sharding.timebertt.dev/controllerring=web", "controller-sharding", Heartbeat, Some(30)),
    ("kyverno/kyverno-health", "", "Kyverno", Heartbeat, None),
    ("kyverno/kyvernopre", "", "Kyverno", Heartbeat, None),
    ("infra/lock-tfstate-default-prod", "", "Terraform", Lock, None),
    ("infra/state", "tfstate=true", "Terraform", Lock, None),
    ("db/psmdb-main-backup-lock", "", "Percona backup", Lock, None),
    ("db/main", "postgresql.cnpg.io/v1 Cluster", "CloudNativePG", Election, Some(30)),
    ("longhorn-system/pvc-1", "longhorn.io/v1beta2 ShareManager", "Longhorn share manager", Election, Some(30)),
    ("kube-system/kube-scheduler", "", "kube-scheduler", Election, Some(30)),
    ("kube-system/kube-controller-manager", "", "kube-controller-manager", Election, Some(30)),
    ("kube-system/cloud-controller-manager", "", "cloud-controller-manager", Election, Some(30)),
    ("kube-system/cilium-operator-resource-lock", "", "Cilium operator", Election, Some(30)),
    ("kube-system/cilium-l2announce-shop-web", "", "Cilium L2", Election, Some(30)),
    ("kube-system/plndr-cp-lock", "", "kube-vip", Election, Some(30)),
    ("kube-system/plndr-svcs-lock", "", "kube-vip", Election, Some(30)),
    ("shop/kubevip-web", "", "kube-vip", Election, Some(30)),
    ("kube-system/k3s-etcd", "", "k3s", Election, Some(30)),
    ("kube-system/rke2", "", "RKE2", Election, Some(30)),
    ("kube-system/cert-manager-controller", "", "cert-manager", Election, Some(30)),
    ("envoy/5b9825d2.gateway.envoyproxy.io", "", "Envoy Gateway", Election, Some(30)),
    ("gloo-system/gloo-ee", "", "Gloo", Election, Some(30)),
    ("kube-system/rbd.csi.ceph.com-kube-system", "", "ceph-csi", Election, Some(30)),
    ("rook/external-attacher-leader-rbd-csi-ceph-com", "", "ceph-csi", Election, Some(30)),
    ("kube-system/external-resizer-ebs-csi-aws-com", "", "CSI sidecar", Election, Some(30)),
    ("openshift-apiserver-operator/openshift-apiserver-operator-lock", "", "OpenShift operator", Election, Some(30)),
    ("knative/webhook.certs.00-of-01", "", "Knative", Election, Some(30)),
    ("kube-system/cluster-autoscaler", "", "cluster-autoscaler", Election, Some(30)),
    ("flux-system/helm-controller-leader-election", "", "Flux", Election, Some(30)),
    ("argo/argo-rollouts-controller-lock", "", "Argo Rollouts", Election, Some(30)),
    ("argo/workflow-controller", "", "Argo Workflows", Election, Some(30)),
    ("argocd/58ac56fa.applicationsets.argoproj.io", "", "Argo CD ApplicationSet", Election, Some(30)),
    ("kube-system/karpenter-leader-election", "", "Karpenter", Election, Some(30)),
    ("crossplane/crossplane-leader-election-core", "", "Crossplane", Election, Some(30)),
    ("keda/operator.keda.sh", "", "KEDA", Election, Some(30)),
    ("kyverno/kyverno-reports-controller", "", "Kyverno", Election, Some(30)),
    ("web/ingress-nginx-leader", "", "ingress-nginx", Election, Some(30)),
    ("kube-system/cattle-controllers", "", "Rancher", Election, Some(30)),
    ("apps/80807133.example.com", "", "controller-runtime", Election, Some(30)),
];

#[test]
fn every_system_recognises_its_leases() {
    let mut untested: Vec<_> = known::all_built_in().iter().collect();
    for &(key, extra, system, kind, duration) in EXAMPLES {
        let verdict = judged(example(key, extra)).verdict;
        assert_eq!(
            (verdict.system_name(), verdict.kind, verdict.duration),
            (Some(system), kind, duration),
            "{key}"
        );
        untested.retain(|system| !std::ptr::eq(*system, verdict.system.unwrap()));
    }
    assert!(untested.is_empty(), "no example for {untested:?}");
}

#[test]
fn look_alikes_are_not_recognised() {
    for (key, extra) in [
        ("kube-node-lease/k0s-endpoint-reconciler", ""),
        ("apps/kube-scheduler", ""),
        ("apps/main", "cluster.x-k8s.io/v1beta1 Cluster"),
        ("apps/database-lock", ""),
        ("apps/frontend.example.com", ""),
    ] {
        assert_eq!(
            judged(example(key, extra)).verdict.system_name(),
            None,
            "{key}"
        );
    }
}

#[test]
fn an_old_marker_is_not_stale() {
    assert_eq!(
        judged(named("kyverno/kyvernopre", lease("pod", 15, 90 * DAY)))
            .verdict
            .state,
        State::Held
    );
}

fn documented(system: &System) -> String {
    let sign = |sign: &Sign| match sign {
        Sign::Name(glob) => format!("`{glob}`"),
        Sign::Namespace(glob) => format!("namespace `{glob}`"),
        Sign::Label(key, glob) => format!("label `{key}={glob}`"),
        Sign::Owner("", kind) => format!("owner {kind}"),
        Sign::Owner(group, kind) => format!("owner {kind} of `{group}`"),
        Sign::Manager(glob) => format!("manager `{glob}`"),
        Sign::HolderIsName => "a holder equal to the name".into(),
        Sign::ScaffoldedName => "`<8 hex digits>.<domain>`".into(),
    };
    let group = |signs: &Vec<Sign>| signs.iter().map(sign).collect::<Vec<_>>().join(" and ");
    let signs = system
        .signs
        .iter()
        .map(group)
        .collect::<Vec<_>>()
        .join("; ");
    let identity = match system.identity {
        Form::Host => "Pod or host",
        Form::ControlPlane => "control plane host",
        Form::HostLabel => "host, from a label",
        Form::Kubelet | Form::Node => "Node",
        Form::NodeAndLetters => "Node and ten letters",
        Form::Opaque => "not looked up",
    };
    let duration = match system.duration {
        DurationRule::Fixed(seconds) => Some(format!("Its duration is {seconds} s.")),
        DurationRule::Twice => Some("Its duration is twice the written one.".into()),
        DurationRule::Endless if system.is_marker() => {
            Some("A marker: never renewed, never Stale.".into())
        }
        DurationRule::Endless | DurationRule::Written | DurationRule::AtLeast(_) => None,
    };
    let freed = match system.freed {
        Freed::ByClearing => None,
        Freed::ByClearingWith(annotation) => Some(format!("A release also drops `{annotation}`.")),
        Freed::ByDeleting => Some("Only `--delete` frees it.".into()),
        Freed::Protected(remedy) => Some(format!("**Protected**: {remedy}.")),
    };
    let caution = system.caution.map(|caution| format!("Caution: {caution}."));
    let free_holder = system.free_holder.map(|value| match value {
        FreeHolder::Empty => "A release writes an empty holder.".to_owned(),
        FreeHolder::Absent => "A release removes the holder field.".to_owned(),
    });
    let takes_fence = "Its candidates take a fence at once, then wait one duration.".to_owned();
    let takes_fence = system.takes_fence.then_some(takes_fence);
    let leader = system.leader_is.map(|leader| match leader {
        LeaderIs::Server => "The server that loses it restarts.".to_owned(),
        LeaderIs::ApiAddress => "Its leader has the API server's address.".to_owned(),
    });
    let notes = [duration, freed, free_holder, takes_fence, leader, caution]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    format!(
        "| {} | {signs} | {} | {identity} | {notes} |\n",
        system.name,
        system.kind.unwrap_or(Election)
    )
}

#[test]
fn the_docs_list_every_row() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/systems.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once("| System |").unwrap();
    let rows: String = known::all_built_in().iter().map(documented).collect();
    let expected = format!(
        "{introduction}| System | Recognised by | Type | Holder | Notes |\n|---|---|---|---|---|\n{rows}"
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(
        page == expected,
        "docs/systems.md is out of date: run `UPDATE_DOCS=1 cargo test docs`"
    );
}
