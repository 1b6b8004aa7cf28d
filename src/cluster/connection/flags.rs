//! kubectl's connection flags.

use std::path::PathBuf;
use std::time::Duration;

use crate::lease::name::namespace_name;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Connection (as in kubectl)", about = None, long_about = None)]
pub struct Flags {
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig file, in place of $KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_parser = path)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// How long a request may take, with its retries; 0 for no limit
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
    /// The kubeconfig cluster
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    pub server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    pub token: Option<String>,
    /// A user to impersonate
    #[arg(
        long = "as",
        global = true,
        value_name = "USER",
        hide_short_help = true
    )]
    pub as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    pub as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    pub as_uid: Option<String>,
    /// The certificate of the authority that signed the server's
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub client_key: Option<String>,
    /// Accept any certificate from the server
    #[arg(
        long,
        global = true,
        value_name = "BOOL",
        hide_short_help = true,
        hide_possible_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub tls_server_name: Option<String>,
    /// Ask for uncompressed replies
    #[arg(
        long,
        global = true,
        value_name = "BOOL",
        hide_short_help = true,
        hide_possible_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub disable_compression: Option<bool>,
    /// Log each request to stderr, at any level above 0
    #[arg(
        short = 'v',
        long = "v",
        global = true,
        value_name = "LEVEL",
        hide_short_help = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "6")]
    pub verbosity: Option<u32>,
}

impl Flags {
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
        self
    }

    /// The flags that decide where a command goes and as whom. A token is replaced by a placeholder.
    pub fn to_repeat(&self) -> Vec<String> {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map(|path| path.display().to_string());
        let server = self.server.as_deref().map(super::without_password);
        let insecure = self.insecure_skip_tls_verify.map(|value| value.to_string());
        let single = [
            ("kubeconfig", &kubeconfig),
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("server", &server),
            ("certificate-authority", &self.certificate_authority),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("tls-server-name", &self.tls_server_name),
            ("insecure-skip-tls-verify", &insecure),
            (
                "token",
                &self.token.as_ref().map(|_| "YOUR_TOKEN".to_owned()),
            ),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
        ];
        let single = single
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        single
            .chain(
                self.as_group
                    .iter()
                    .map(|group| format!("--as-group={group}")),
            )
            .collect()
    }
}

fn namespace(text: &str) -> Result<String, String> {
    if text.is_empty() {
        Ok(String::new())
    } else {
        namespace_name(text)
    }
}

/// Unlike clap's own, this allows an empty path.
fn path(text: &str) -> Result<PathBuf, String> {
    Ok(text.into())
}

/// A bare number is seconds, as it is to kubectl.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(i32::MAX as u64);
    match text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
    {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("that is over 68 years".to_owned()),
        Err(_) => Err("expected a duration such as 30s, 5m or 2d".to_owned()),
    }
}
