//! Which cluster to reach and as whom, beyond what the kubeconfig says.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::config::Kubeconfig;
use tokio::sync::Mutex;

/// Each field but the last two is the kubectl flag of that name.
#[derive(Clone, Debug, Default)]
pub struct ConnectionOptions {
    pub namespace: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub kuberc: Option<PathBuf>,
    pub context: Option<String>,
    pub request_timeout: Duration,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub as_user: Option<String>,
    pub as_group: Vec<String>,
    pub as_uid: Option<String>,
    pub as_user_extra: Vec<(String, String)>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub insecure_skip_tls_verify: Option<bool>,
    pub tls_server_name: Option<String>,
    pub disable_compression: Option<bool>,
    /// Set by a caller that opens many contexts. The files are then read once, which is all that a pipe allows.
    pub loaded_kubeconfig: Option<Arc<Kubeconfig>>,
    /// Held by a credential plugin that may use the terminal. Clones share it, so their logins run one at a time.
    pub login_lock: Arc<Mutex<()>>,
}

impl ConnectionOptions {
    /// An empty flag, as from an unset shell variable, means to kubectl that it was not given.
    pub fn without_empty(mut self) -> Self {
        let texts = [
            &mut self.namespace,
            &mut self.context,
            &mut self.cluster,
            &mut self.user,
            &mut self.server,
            &mut self.token,
            &mut self.as_user,
            &mut self.as_uid,
            &mut self.certificate_authority,
            &mut self.client_certificate,
            &mut self.client_key,
            &mut self.tls_server_name,
        ];
        for text in texts {
            text.take_if(|text| text.is_empty());
        }
        self.kubeconfig.take_if(|path| path.as_os_str().is_empty());
        self.kuberc.take_if(|path| path.as_os_str().is_empty());
        self
    }

    /// The flags that decide where a command goes and as whom. A token is replaced by a placeholder.
    pub fn to_repeat(&self) -> Vec<String> {
        let shown = |path: &PathBuf| path.display().to_string();
        let kubeconfig = self.kubeconfig.as_ref().map(shown);
        let kuberc = self.kuberc.as_ref().map(shown);
        let token = self.token.as_ref().map(|_| "YOUR_TOKEN".to_owned());
        let server = self.server.as_deref().map(without_password);
        let insecure = self.insecure_skip_tls_verify.map(|value| value.to_string());
        let single = [
            ("kubeconfig", &kubeconfig),
            ("kuberc", &kuberc),
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("server", &server),
            ("certificate-authority", &self.certificate_authority),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("tls-server-name", &self.tls_server_name),
            ("insecure-skip-tls-verify", &insecure),
            ("token", &token),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
        ];
        let mut flags = Vec::new();
        for (name, value) in single {
            flags.extend(value.iter().map(|value| format!("--{name}={value}")));
        }
        for group in &self.as_group {
            flags.push(format!("--as-group={group}"));
        }
        for (key, value) in &self.as_user_extra {
            flags.push(format!("--as-user-extra={key}={value}"));
        }
        flags
    }
}

pub fn without_password(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |end| end + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}{}", &rest[host_start..])
}
