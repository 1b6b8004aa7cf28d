//! The Kubernetes objects that make up a workload.

use serde_json::{Value, json};

use crate::kubelet::node::Node;
use crate::kubelet::{OPT_IN, STATIC_POD_ID};
use crate::objects::{DAY, With, object, owned_by};
use crate::workload::options::{Kind, Program, WorkloadOptions, owned};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

impl WorkloadOptions<'_> {
    pub(super) fn manifests(&self, id: &str, nodes: &[Node]) -> Vec<Value> {
        let labels = json!({"app": self.name, OPT_IN: id});
        let mut containers = vec![self.container("main", &self.program, &self.lease)];
        if let Some(sidecar) = &self.sidecar {
            containers.push(self.container("sidecar", sidecar, &format!("{}-sidecar", self.lease)));
        }
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
        let template = template.with(self.template.clone());
        let (kind, spec) = match self.kind {
            Kind::Static => {
                let mirror = |node| self.mirror_pod(id, node).with(template.clone());
                return nodes.iter().map(mirror).collect();
            }
            Kind::Deployment => ("Deployment", json!({"replicas": self.replicas})),
            Kind::DaemonSet => ("DaemonSet", json!({})),
            Kind::StatefulSet => (
                "StatefulSet",
                json!({"replicas": self.replicas, "serviceName": self.name, "podManagementPolicy": "Parallel"}),
            ),
        };
        let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
        let on_nodes = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": names});
        let template = template.with(json!({"spec": {
            "serviceAccountName": self.name,
            // The kube-schedulers that serve as electors must leave these Pods to the kubelet.
            "schedulerName": "lab",
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [on_nodes]}],
            }}},
        }}));
        let spec = spec
            .with(json!({"selector": {"matchLabels": {"app": self.name}}, "template": template}));
        vec![
            object("apps/v1", kind, &self.name)
                .with(json!({"metadata": {"labels": labels}, "spec": spec})),
        ]
    }

    fn mirror_pod(&self, id: &str, node: &Node) -> Value {
        let hash = format!("{id}-{}", node.name);
        object("v1", "Pod", &format!("{}-{}", self.name, node.name))
            .with(owned_by("v1", "Node", &node.name, &node.uid))
            .with(json!({
                "metadata": {
                    "labels": {"component": self.name},
                    "annotations": {
                        STATIC_POD_ID: hash,
                        "kubernetes.io/config.mirror": hash,
                        "kubernetes.io/config.source": "file",
                    },
                },
                "spec": {"nodeName": node.name, "hostNetwork": true},
            }))
    }

    fn container(&self, name: &str, program: &Program, lease: &str) -> Value {
        let [duration, deadline, retry] = self.timings;
        let elector = |start: &[&str]| {
            let election = vec![
                "--kubeconfig=$(KUBECONFIG)".to_owned(),
                "--secure-port=0".to_owned(),
                format!("--leader-elect-resource-namespace={}", self.lease_namespace),
                format!("--leader-elect-resource-name={lease}"),
                format!("--leader-elect-lease-duration={duration}s"),
                format!("--leader-elect-renew-deadline={deadline}s"),
                format!("--leader-elect-retry-period={retry}s"),
            ];
            [owned(start), election, self.flags.clone()].concat()
        };
        let command = match program {
            // A list that only turns a controller off turns none on.
            Program::ControllerManager => {
                elector(&["kube-controller-manager", "--controllers=-ttl"])
            }
            Program::Scheduler => elector(&["kube-scheduler"]),
            Program::Crashing => owned(&[
                "sh",
                "-c",
                "echo 'panic: cannot read the configuration'; exit 1",
            ]),
            Program::Idle => owned(&["sleep", "2000000"]),
            Program::Command(words) => words.clone(),
        };
        json!({"name": name, "image": "example", "command": command})
    }

    /// Makes the ServiceAccount and its rights, and returns the Pods' kubeconfig.
    pub(super) fn grant_access(&self) -> String {
        if self.kind == Kind::Static {
            return self
                .kubeconfig
                .clone()
                .unwrap_or(self.lab.kubeconfig.clone());
        }
        let api = self.lab.api();
        // A workload may replace an earlier one of its name, whose account and rights are still there.
        let put = |path: String, object: Value| {
            let _ = api.call(
                "DELETE",
                &format!("{path}/{}", object["metadata"]["name"].as_str().unwrap()),
                &Value::Null,
            );
            api.call("POST", &path, &object).unwrap();
        };
        let accounts = format!("/api/v1/namespaces/{}/serviceaccounts", self.namespace);
        put(accounts.clone(), object("v1", "ServiceAccount", &self.name));

        let subjects =
            json!([{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}]);
        let role = format!("{}-leader-election", self.name);
        let mut rules = vec![
            json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}),
            json!({"apiGroups": [""], "resources": ["configmaps", "endpoints"], "verbs": ["get", "create", "update"]}),
            json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leasecandidates"], "verbs": ["*"]}),
        ];
        if !self.lease_verbs.is_empty() {
            rules.push(json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": self.lease_verbs}));
        }
        let scope = format!("/apis/{RBAC}/namespaces/{}", self.lease_namespace);
        put(
            format!("{scope}/roles"),
            object(RBAC, "Role", &role).with(json!({"rules": rules})),
        );
        let binding = json!({"roleRef": {"kind": "Role", "name": role}, "subjects": subjects});
        put(
            format!("{scope}/rolebindings"),
            object(RBAC, "RoleBinding", &role).with(binding),
        );

        if self.program == Program::Scheduler || self.sidecar == Some(Program::Scheduler) {
            // kube-scheduler does not campaign until it has listed all that it schedules by.
            for role in ["system:kube-scheduler", "system:volume-scheduler"] {
                let name = format!("{}:{}:{role}", self.namespace, self.name);
                let binding =
                    json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": subjects});
                put(
                    format!("/apis/{RBAC}/clusterrolebindings"),
                    object(RBAC, "ClusterRoleBinding", &name).with(binding),
                );
            }
        }

        self.kubeconfig.clone().unwrap_or_else(|| {
            let request = json!({"spec": {"expirationSeconds": 7 * DAY}});
            let reply = api.call("POST", &format!("{accounts}/{}/token", self.name), &request);
            let user = json!({"token": reply.unwrap()["status"]["token"]});
            self.lab.kubeconfig_for(self.lab.cluster(), user)
        })
    }
}
