//! The rights that the commands need, as Roles and ClusterRoles.

use crate::output::command_line::PLUGIN;

/// One RBAC rule. Its reason is printed above it, so that an administrator can leave it out knowingly.
pub struct Rule {
    reason: &'static str,
    group: &'static str,
    resources: &'static [&'static str],
    verbs: &'static [&'static str],
    /// A Role cannot grant a right on such resources.
    is_cluster_wide: bool,
}

impl Rule {
    const fn new(
        reason: &'static str,
        group: &'static str,
        resources: &'static [&'static str],
        verbs: &'static [&'static str],
    ) -> Self {
        Self {
            reason,
            group,
            resources,
            verbs,
            is_cluster_wide: false,
        }
    }

    const fn cluster_wide(mut self) -> Self {
        self.is_cluster_wide = true;
        self
    }
}

const CORE: &str = "";
const COORDINATION: &str = "coordination.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

/// What it takes to judge Leases and to diagnose their elections.
pub const DIAGNOSING: &[Rule] = &[
    Rule::new(
        "Every command reads Leases.",
        COORDINATION,
        &["leases"],
        &["get", "list", "watch"],
    ),
    Rule::new(
        "Whether a holder and its standbys are running.",
        CORE,
        &["pods"],
        &["get", "list"],
    ),
    Rule::new(
        "Which Lease a candidate wants, and why its requests fail. Logs may hold private data.",
        CORE,
        &["pods/log"],
        &["get"],
    ),
    Rule::new(
        "Whether a holder's Node is Ready.",
        CORE,
        &["nodes"],
        &["get", "list"],
    )
    .cluster_wide(),
    Rule::new(
        "The workload that competes for a Lease.",
        "apps",
        &["deployments", "statefulsets", "daemonsets"],
        &["get", "list"],
    ),
    Rule::new(
        "The Roles that name a Lease, and who has them.",
        RBAC,
        &["roles", "rolebindings"],
        &["list"],
    ),
    Rule::new("Who led before.", CORE, &["events"], &["list"]),
    Rule::new(
        "Whether the candidates may update their Lease. A review stores nothing.",
        "authorization.k8s.io",
        &["localsubjectaccessreviews"],
        &["create"],
    ),
    Rule::new(
        "Whether a Lease's namespace is being deleted.",
        CORE,
        &["namespaces"],
        &["get"],
    ),
    Rule::new(
        "The same for all namespaces, and the labels that webhooks select.",
        CORE,
        &["namespaces"],
        &["list"],
    )
    .cluster_wide(),
    Rule::new(
        "Webhooks that can block renewals.",
        "admissionregistration.k8s.io",
        &[
            "validatingwebhookconfigurations",
            "mutatingwebhookconfigurations",
        ],
        &["list"],
    )
    .cluster_wide(),
];

/// What the commands that only read need beyond that.
pub const INSPECTING: &[Rule] = &[
    Rule::new(
        "describe: the candidates of a coordinated election.",
        COORDINATION,
        &["leasecandidates"],
        &["list"],
    ),
    Rule::new(
        "describe, doctor, release: legacy ConfigMap locks. risks: some timings. This allows reading any ConfigMap.",
        CORE,
        &["configmaps"],
        &["get", "list"],
    ),
    Rule::new(
        "describe, release: legacy Endpoints locks.",
        CORE,
        &["endpoints"],
        &["get", "list"],
    ),
    Rule::new(
        "risks: the priority level of renewals.",
        "flowcontrol.apiserver.k8s.io",
        &["flowschemas"],
        &["list"],
    )
    .cluster_wide(),
];

/// What the commands that write need beyond that.
pub const RECOVERING: &[Rule] = &[
    Rule::new(
        "release, failover, undo: clear, fence and restore a Lease.",
        COORDINATION,
        &["leases"],
        &["patch"],
    ),
    Rule::new(
        "prune, release --delete.",
        COORDINATION,
        &["leases"],
        &["delete"],
    ),
    Rule::new(
        "release, failover: see the holder exit, which ends the wait early.",
        CORE,
        &["pods"],
        &["watch"],
    ),
    Rule::new(
        "failover: evict the leader's Pod. This allows evicting any Pod.",
        CORE,
        &["pods/eviction"],
        &["create"],
    ),
    Rule::new(
        "failover --to: steer a coordinated election.",
        COORDINATION,
        &["leasecandidates"],
        &["get", "create", "delete"],
    ),
    Rule::new(
        "The Event that records who changed a Lease, and why.",
        CORE,
        &["events"],
        &["create"],
    ),
    Rule::new(
        "prune: keep a Lease that a ClusterRole names.",
        RBAC,
        &["clusterroles"],
        &["list"],
    )
    .cluster_wide(),
];

/// Few clusters still need this, and it is a wide right, so it is given only on request.
pub const RECOVERING_LEGACY_LOCKS: &[Rule] = &[Rule::new(
    "release, failover: legacy locks. This allows changing any ConfigMap or Endpoints.",
    CORE,
    &["configmaps", "endpoints"],
    &["patch"],
)];

/// A Role in `namespace` or else a ClusterRole, under a comment that says how to grant it.
pub fn role_to_grant(name: &str, namespace: Option<&str>, rules: &[&[Rule]]) -> String {
    let binding = match namespace {
        Some(namespace) => format!("rolebinding {name} -n {namespace} --role={name}"),
        None => format!("clusterrolebinding {name} --clusterrole={name}"),
    };
    format!(
        "# Rights for {}. Nobody has them until they are bound:\n#   kubectl create {binding} --group=GROUP\n{}",
        *PLUGIN,
        role(name, namespace, rules)
    )
}

/// A Role in `namespace`, or else a ClusterRole.
pub fn role(name: &str, namespace: Option<&str>, rules: &[&[Rule]]) -> String {
    let mut yaml = format!("apiVersion: {RBAC}/v1\n");
    yaml += &match namespace {
        Some(namespace) => {
            format!("kind: Role\nmetadata:\n  name: {name}\n  namespace: \"{namespace}\"\n")
        }
        None => format!("kind: ClusterRole\nmetadata:\n  name: {name}\n"),
    };
    yaml += "rules:\n";
    for rule in rules.iter().copied().flatten() {
        if rule.is_cluster_wide && namespace.is_some() {
            continue;
        }
        yaml += &format!(
            "# {}\n- apiGroups: [\"{}\"]\n  resources: [{}]\n  verbs: [{}]\n",
            rule.reason,
            rule.group,
            rule.resources.join(", "),
            rule.verbs.join(", ")
        );
    }
    yaml
}
