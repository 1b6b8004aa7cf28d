//! What a test can choose about a workload.

use std::time::Duration;

use serde_json::{Value, json};

use crate::kubelet::container::Behaviour;
use crate::namespace::Namespace;
use crate::objects::With;
use crate::{Lab, programs};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    /// A Pod `<name>-<node>` on each Node, with the Node's host name and an administrator's rights.
    Static,
}

impl Kind {
    pub fn resource(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
            Self::Static => "pods",
        }
    }
}

/// What the first container, `main`, runs. Both Go electors hold the Lease as `<host>_<uuid>`, and
/// exit when they lose it.
#[derive(Clone, PartialEq)]
pub enum Program {
    /// kube-controller-manager with no controllers. It keeps its Lease on SIGTERM, as most operators do.
    ControllerManager,
    /// kube-scheduler, which gives its Lease up on SIGTERM.
    Scheduler,
    /// Exits at once with code 1, and so goes into CrashLoopBackOff.
    Crashing,
    /// Runs and is Ready, but never tries to lead.
    Idle,
    /// Any command. It gets `KUBECONFIG`, `HOSTNAME`, `POD_NAME`, `POD_NAMESPACE` and `NODE_NAME`, also
    /// as `$(NAME)` in its words. An elector prints `started leading` and `stopped leading`.
    Command(Vec<String>),
}

impl Program {
    /// A shell script. It should `exec` anything that runs for long, since only the shell is signalled.
    pub fn script(script: &str) -> Self {
        Self::Command(["sh", "-c", script].map(str::to_owned).into())
    }
}

#[derive(Clone)]
pub struct WorkloadOptions<'lab> {
    pub(super) lab: &'lab Lab,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) replicas: usize,
    pub(super) program: Program,
    pub(super) timings: [u32; 3],
    pub(super) lease_namespace: String,
    pub(super) lease: String,
    pub(super) lease_verbs: Vec<String>,
    pub(super) flags: Vec<String>,
    pub(super) sidecar: Option<Program>,
    pub(super) template: Value,
    pub(super) kubeconfig: Option<String>,
    version: String,
    ready_after: Option<String>,
    ignores_sigterm: bool,
    restart_delay: Duration,
}

impl<'lab> Namespace<'lab> {
    /// A Deployment of two [`Program::ControllerManager`]s, which compete for the Lease `name` at 8/6/1.
    ///
    /// Its Pods have the label `app=<name>`, and run as the ServiceAccount `name`.
    pub fn workload(&self, name: &str) -> WorkloadOptions<'lab> {
        WorkloadOptions {
            lab: self.lab,
            namespace: self.name.clone(),
            name: name.to_owned(),
            kind: Kind::Deployment,
            replicas: 2,
            program: Program::ControllerManager,
            timings: [8, 6, 1],
            lease_namespace: self.name.clone(),
            lease: name.to_owned(),
            lease_verbs: owned(&["get", "list", "watch", "create", "update", "patch"]),
            flags: Vec::new(),
            sidecar: None,
            template: json!({}),
            kubeconfig: None,
            version: programs::version(),
            ready_after: None,
            ignores_sigterm: false,
            restart_delay: Duration::from_secs(1),
        }
    }
}

impl WorkloadOptions<'_> {
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    pub fn program(self, program: Program) -> Self {
        Self { program, ..self }
    }

    pub fn releases_on_exit(self) -> Self {
        self.program(Program::Scheduler)
    }

    /// A Go elector's lease duration, renew deadline and retry period, in seconds.
    pub fn timings(self, timings: [u32; 3]) -> Self {
        Self { timings, ..self }
    }

    pub fn lease(mut self, name: &str) -> Self {
        self.lease = name.to_owned();
        self
    }

    /// Competes for a Lease in another namespace, which must exist.
    pub fn lease_in(mut self, namespace: &str, name: &str) -> Self {
        self.lease_namespace = namespace.to_owned();
        self.lease(name)
    }

    /// All that the Role `<name>-leader-election` lets the ServiceAccount do to Leases.
    pub fn lease_verbs(mut self, verbs: &[&str]) -> Self {
        self.lease_verbs = owned(verbs);
        self
    }

    /// Replaces the ServiceAccount's credentials, for example with a proxy's kubeconfig.
    pub fn kubeconfig(mut self, path: &str) -> Self {
        self.kubeconfig = Some(path.to_owned());
        self
    }

    /// More flags for a Go elector.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(owned(flags));
        self
    }

    /// The Kubernetes version of a Go elector.
    pub fn version(mut self, version: &str) -> Self {
        self.version = version.to_owned();
        self
    }

    /// Adds a second container, `sidecar`. A Go elector there competes for the Lease `<lease>-sidecar`.
    pub fn sidecar(mut self, program: Program) -> Self {
        self.sidecar = Some(program);
        self
    }

    /// Sets `spec.hostname`, so that all replicas have the same host name.
    pub fn host_name(self, name: &str) -> Self {
        self.template(json!({"spec": {"hostname": name}}))
    }

    /// The first container runs on after its Pod is deleted, until SIGKILL at the end of the grace period.
    pub fn ignores_sigterm(mut self, grace_seconds: u32) -> Self {
        self.ignores_sigterm = true;
        self.template(json!({"spec": {"terminationGracePeriodSeconds": grace_seconds}}))
    }

    /// How long an exited container is shown as terminated before it runs again. The default is 1 s.
    pub fn restart_delay(mut self, seconds: f64) -> Self {
        self.restart_delay = Duration::from_secs_f64(seconds);
        self
    }

    /// The Pod is Ready once its first container has logged `text`. A Go elector is once it campaigns.
    pub fn ready_after(mut self, text: &str) -> Self {
        self.ready_after = Some(text.to_owned());
        self
    }

    /// Merges `patch` into the Pod template, for example `{"spec": {"hostNetwork": true}}`.
    pub fn template(mut self, patch: Value) -> Self {
        self.template = self.template.with(patch);
        self
    }

    pub(super) fn behaviour(&self, kubeconfig: String) -> Behaviour {
        let is_go = matches!(
            self.program,
            Program::ControllerManager | Program::Scheduler
        );
        let campaigning = is_go.then(|| "ttempting to acquire leader lease".to_owned());
        Behaviour {
            programs: programs::folder(&self.version),
            kubeconfig,
            ready_after: self.ready_after.clone().or(campaigning),
            ignores_sigterm: self.ignores_sigterm,
            restart_delay: self.restart_delay,
        }
    }
}

pub fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}
