//! The lab: a real etcd and kube-apiserver on loopback, with real kube-schedulers as electors.

pub mod api;
pub mod certificates;
pub mod elector;
pub mod exporter;
pub mod incidents;
pub mod kubelet;
pub mod leadership;
pub mod link;
pub mod namespace;
pub mod objects;
pub mod plugin;
pub mod processes;
pub mod programs;
pub mod proxy;
pub mod renewer;
pub mod reservation;
pub mod terminal;
pub mod workload;

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

use serde_json::{Value, json};

use self::api::Api;
use self::certificates::Authority;
use self::kubelet::RunningKubelet;
use self::processes::{Process, Signal, Workspace, poll};

pub const ADMIN_TOKEN: &str = "lab-admin-token";
const AUDIT_LOG: &str = "audit.log";

pub fn sleep(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// Tries each case on a thread of its own, for cases that mostly wait.
pub fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, attempt: impl Fn(T) + Sync) {
    std::thread::scope(|threads| {
        for case in cases {
            threads.spawn(|| attempt(case));
        }
    });
}

/// Tests only need the lab to be quick. The benchmark must see Kubernetes as it is, and turns this off.
pub static IS_TUNED: AtomicBool = AtomicBool::new(true);

/// What a Go program gets in place of this process's environment.
pub(crate) fn go_environment() -> Vec<(&'static str, &'static str)> {
    let mut variables = vec![("TZ", "UTC")];
    if IS_TUNED.load(Ordering::Relaxed) {
        // Collecting garbage less often saves two fifths of the CPU time of an API server's start.
        variables.push(("GOGC", "400"));
    }
    variables
}

pub struct Lab {
    pub port: u16,
    pub kubeconfig: String,
    programs: PathBuf,
    pub authority: Authority,
    api: OnceLock<Api>,
    kubelet: OnceLock<RunningKubelet>,
    server_flags: Vec<String>,
    server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    pub workspace: Workspace,
}

impl Lab {
    /// One control plane for all the tests that keep to their own namespace and break nothing.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Lab> = LazyLock::new(Lab::start);
        &SHARED
    }

    pub fn start() -> Self {
        Self::start_with(&programs::version(), &[])
    }

    pub fn start_with(version: &str, extra_flags: &[&str]) -> Self {
        Self::start_in(Workspace::new(), version, extra_flags)
    }

    /// A lab whose API server writes [`Lab::audit_log`]. `level` is `Metadata`, `Request` or `RequestResponse`.
    pub fn start_audited(level: &str) -> Self {
        let workspace = Workspace::new();
        let policy =
            json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": level}]});
        let policy = format!(
            "--audit-policy-file={}",
            workspace.file("audit-policy.json", policy.to_string())
        );
        let log = format!(
            "--audit-log-path={}",
            workspace.folder.join(AUDIT_LOG).display()
        );
        Self::start_in(workspace, &programs::version(), &[&policy, &log])
    }

    pub fn audit_log(&self) -> PathBuf {
        self.workspace.folder.join(AUDIT_LOG)
    }

    fn start_in(workspace: Workspace, version: &str, extra_flags: &[&str]) -> Self {
        let programs = programs::folder(version);
        let folder = workspace.folder.display().to_string();
        let (port, clients, peers) = (
            free_port(),
            loopback_url(free_port()),
            loopback_url(free_port()),
        );
        let mut etcd = Command::new(programs.join("etcd"));
        etcd.env_clear()
            .envs(go_environment())
            .env("ETCD_UNSUPPORTED_ARCH", programs::platform().1)
            .args([
                format!("--data-dir={folder}/etcd"),
                format!("--unsafe-no-fsync={}", IS_TUNED.load(Ordering::Relaxed)),
                format!("--listen-client-urls={clients}"),
                format!("--advertise-client-urls={clients}"),
                format!("--listen-peer-urls={peers}"),
                format!("--initial-advertise-peer-urls={peers}"),
                format!("--initial-cluster=default={peers}"),
            ]);
        let authority = Authority::new();
        let accounts = rcgen::KeyPair::generate().unwrap();
        let tokens = workspace.file(
            "tokens.csv",
            format!("{ADMIN_TOKEN},admin,admin,system:masters\n"),
        );
        let mut server_flags = vec![
            format!("--etcd-servers={clients}"),
            format!("--secure-port={port}"),
            format!("--cert-dir={folder}"),
            format!("--token-auth-file={tokens}"),
            format!(
                "--client-ca-file={}",
                workspace.file("clients.crt", authority.certificate())
            ),
            format!(
                "--service-account-key-file={}",
                workspace.file("accounts.pub", accounts.public_key_pem())
            ),
            format!(
                "--service-account-signing-key-file={}",
                workspace.file("accounts.key", accounts.serialize_pem())
            ),
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=lab",
            "--disable-admission-plugins=ServiceAccount",
        ];
        server_flags.extend(fixed.iter().chain(extra_flags).map(|flag| flag.to_string()));
        let mut lab = Self {
            port,
            kubeconfig: String::new(),
            programs,
            authority,
            api: OnceLock::new(),
            kubelet: OnceLock::new(),
            server_flags,
            server: Mutex::new(None),
            etcd: workspace.spawn(&mut etcd).into(),
            workspace,
        };
        lab.kubeconfig = lab.kubeconfig_for(lab.cluster(), json!({"token": ADMIN_TOKEN}));
        lab.start_server();
        lab
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The certificate that the API server writes for itself.
    pub fn server_certificate(&self) -> PathBuf {
        self.workspace.folder.join("apiserver.crt")
    }

    /// The `cluster` entry of a kubeconfig.
    pub fn cluster(&self) -> Value {
        json!({"server": self.url(), "certificate-authority": self.server_certificate()})
    }

    pub fn kubeconfig_for(&self, cluster: Value, user: Value) -> String {
        self.workspace
            .file("kubeconfig", kubeconfig(cluster, user).to_string())
    }

    pub fn api(&self) -> &Api {
        self.api.get().unwrap()
    }

    pub fn start_server(&self) {
        // A starting API server takes a whole core, and two at once would starve the running electors.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock();
        let mut command = Command::new(self.programs.join("kube-apiserver"));
        let server = self.workspace.spawn(
            command
                .env_clear()
                .envs(go_environment())
                .args(&self.server_flags),
        );
        let ready = poll(|| {
            assert!(
                server.exit_status().is_none(),
                "kube-apiserver stopped:\n{}",
                server.stderr()
            );
            fs::metadata(self.workspace.folder.join("apiserver.key")).ok()?;
            let api = self.api.get_or_init(|| Api::new(&self.kubeconfig));
            let paths = [
                "/readyz",
                "/api/v1/namespaces/default",
                "/api/v1/namespaces/kube-node-lease",
            ];
            paths
                .iter()
                .all(|path| api.call("GET", path, &Value::Null).is_ok())
                .then_some(())
        });
        assert!(
            ready.is_some(),
            "kube-apiserver is not ready:\n{}{}",
            server.stderr(),
            self.etcd.lock().unwrap().stderr()
        );
        *self.server.lock().unwrap() = Some(server);
    }

    pub fn kill_server(&self) {
        self.server.lock().unwrap().take();
    }

    pub fn server_process_id(&self) -> u32 {
        self.server.lock().unwrap().as_ref().unwrap().id()
    }

    pub fn server_log(&self) -> String {
        self.server.lock().unwrap().as_ref().unwrap().stderr()
    }

    /// A real storage stall, until [`Lab::resume_etcd`].
    pub fn stall_etcd(&self) {
        self.etcd.lock().unwrap().signal(Signal::SIGSTOP);
    }

    pub fn resume_etcd(&self) {
        self.etcd.lock().unwrap().signal(Signal::SIGCONT);
    }
}

pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    })
}

fn loopback_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

/// Below the ephemeral range, so that no outgoing connection takes it while a server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> =
        LazyLock::new(|| AtomicU16::new(fastrand::u16(12_000..30_000)));
    loop {
        let port = NEXT.fetch_add(1, Ordering::Relaxed);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
