//! kubectl's connection flags.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::connection::options::ConnectionOptions;
use crate::model::name::namespace_name;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Connection (as in kubectl)", about = None, long_about = None)]
pub struct ConnectionFlags {
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig file, in place of $KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_parser = path)]
    pub kubeconfig: Option<PathBuf>,
    /// The kuberc file, in place of $KUBERC and ~/.kube/kuberc; only its credential plugin policy is used
    #[arg(long, global = true, value_name = "FILE", value_parser = path)]
    pub kuberc: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// How long a request may take, with its retries; 0 for no limit
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
    /// The kubeconfig cluster
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig user
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token
    #[arg(long, global = true)]
    pub token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID")]
    pub as_uid: Option<String>,
    /// An extra field of the user to impersonate; may be repeated
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub as_user_extra: Vec<(String, String)>,
    /// The certificate of the authority that signed the server's
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE")]
    pub client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE")]
    pub client_key: Option<String>,
    /// Accept any certificate from the server
    #[arg(long, global = true, value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// Ask for uncompressed replies
    #[arg(long, global = true, value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub disable_compression: Option<bool>,
    /// Log each request to stderr, at any level above 0
    #[arg(short = 'v', long = "v", global = true, value_name = "LEVEL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "6")]
    pub verbosity: Option<u32>,
    // Shell aliases pass these three to every kubectl command. They have no effect here.
    #[arg(long = "cache-dir", global = true, hide = true, value_parser = path)]
    _cache_dir: Option<PathBuf>,
    #[arg(long = "chunk-size", global = true, hide = true)]
    _chunk_size: Option<u64>,
    #[arg(short = 'R', long = "recursive", global = true, hide = true)]
    _recursive: bool,
}

impl ConnectionFlags {
    pub fn options(&self) -> ConnectionOptions {
        let flags = self.clone();
        let options = ConnectionOptions {
            namespace: flags.namespace,
            kubeconfig: flags.kubeconfig,
            kuberc: flags.kuberc,
            context: flags.context,
            request_timeout: flags.request_timeout,
            cluster: flags.cluster,
            user: flags.user,
            server: flags.server,
            token: flags.token,
            as_user: flags.as_user,
            as_group: flags.as_group,
            as_uid: flags.as_uid,
            as_user_extra: flags.as_user_extra,
            certificate_authority: flags.certificate_authority,
            client_certificate: flags.client_certificate,
            client_key: flags.client_key,
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify,
            tls_server_name: flags.tls_server_name,
            disable_compression: flags.disable_compression,
            loaded_kubeconfig: None,
            login_lock: Arc::default(),
        };
        options.without_empty()
    }
}

fn namespace(text: &str) -> Result<String, String> {
    if text.is_empty() {
        Ok(String::new())
    } else {
        namespace_name(text)
    }
}

fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE".to_owned()),
    }
}

/// Unlike clap's own parser, this allows an empty path.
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
