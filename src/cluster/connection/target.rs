//! Which server to reach and as whom, from the kubeconfig and the flags.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use hyper_util::client::proxy::matcher::Intercept;
use kube::config::{AuthInfo, Cluster, Context as KubeContext, Kubeconfig};
use tokio::sync::Mutex;

use crate::cluster::connection::options::{ConnectionOptions, without_password};
use crate::cluster::connection::proxy;
use crate::error::{Context, Error, Hint, Result};

pub struct Destination {
    pub context: Option<String>,
    pub namespace: String,
    /// The kubeconfig's name for the user.
    pub user_name: Option<String>,
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub kuberc: Option<PathBuf>,
    pub login_lock: Arc<Mutex<()>>,
}

impl Destination {
    pub fn choose(config: Kubeconfig, options: &ConnectionOptions) -> Result<Self> {
        let context_name = options.context.clone().or(config.current_context);
        let context = match &context_name {
            None => KubeContext::default(),
            Some(name) => {
                let named = config
                    .contexts
                    .into_iter()
                    .find(|named| named.name == *name);
                named
                    .ok_or_else(|| missing("context", name))?
                    .context
                    .unwrap_or_default()
            }
        };
        let knows_clusters = !config.clusters.is_empty();
        let cluster_name = options.cluster.as_ref().unwrap_or(&context.cluster);
        let cluster = match config
            .clusters
            .into_iter()
            .find(|named| named.name == *cluster_name)
        {
            // Without this error, the plugin could fall back to the cluster that its Pod runs in.
            None if options.cluster.is_some()
                || (!cluster_name.is_empty() && options.server.is_none()) =>
            {
                return Err(missing("cluster", cluster_name));
            }
            named => named.and_then(|named| named.cluster),
        };
        let user_name = options.user.clone().or(context.user);
        let user = config
            .auth_infos
            .into_iter()
            .find(|named| Some(&named.name) == user_name.as_ref());
        if let (None, Some(name)) = (&user, &options.user) {
            return Err(missing("user", name));
        }
        let mut target = Self {
            context: context_name,
            namespace: "default".to_owned(),
            user_name,
            user: user.and_then(|named| named.auth_info).unwrap_or_default(),
            cluster: cluster.clone().unwrap_or_default(),
            kuberc: options.kuberc.clone(),
            login_lock: options.login_lock.clone(),
        };
        if cluster.is_none() && options.server.is_none() {
            target.use_service_account(knows_clusters)?;
        }
        target.namespace = options
            .namespace
            .clone()
            .or(context.namespace)
            .unwrap_or(target.namespace);
        target.apply(options);
        let user = &target.user;
        if user.impersonate.is_none()
            && (user.impersonate_groups.is_some()
                || user.impersonate_uid.is_some()
                || user.impersonate_user_extra.is_some())
        {
            return Err(Error::failed(
                "a group, a UID or an extra field can be impersonated only together with a user",
            )
            .hint("add --as"));
        }
        Ok(target)
    }

    /// Refuses when a kubeconfig names a cluster, so that a write meant for that one never reaches the Pod's own.
    fn use_service_account(&mut self, knows_clusters: bool) -> Result<()> {
        if knows_clusters
            || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none_or(|host| host.is_empty())
        {
            let hint =
                "set KUBECONFIG, pass --kubeconfig or --context, or read a saved file with -f";
            return Err(Error::failed(
                "no cluster is configured: there is no kubeconfig with a current context",
            )
            .hint(hint));
        }
        let config = kube::Config::incluster_env()
            .context("no kubeconfig, and this Pod has no service account")?;
        self.cluster.server = Some(config.cluster_url.to_string());
        self.cluster.certificate_authority =
            config.root_cert_file.map(|path| path.display().to_string());
        self.user = config.auth_info;
        let from_pod = std::env::var("POD_NAMESPACE")
            .ok()
            .filter(|name| !name.is_empty());
        self.namespace = from_pod.unwrap_or_else(|| config.default_namespace.trim().to_owned());
        Ok(())
    }

    fn apply(&mut self, options: &ConnectionOptions) {
        let Self { cluster, user, .. } = self;
        if options.server.is_some() {
            cluster.server = options.server.clone();
            cluster.tls_server_name = None;
        }
        if options.certificate_authority.is_some() || options.insecure_skip_tls_verify == Some(true)
        {
            cluster.certificate_authority = options.certificate_authority.clone();
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = options.insecure_skip_tls_verify;
        }
        if options.client_certificate.is_some() {
            user.client_certificate = options.client_certificate.clone();
            user.client_certificate_data = None;
        }
        if options.client_key.is_some() {
            user.client_key = options.client_key.clone();
            user.client_key_data = None;
        }
        if let Some(token) = &options.token {
            user.token = Some(token.as_str().into());
            user.token_file = None;
        }
        cluster.tls_server_name = options
            .tls_server_name
            .clone()
            .or(cluster.tls_server_name.take());
        cluster.disable_compression = options.disable_compression.or(cluster.disable_compression);
        user.impersonate = options.as_user.clone().or(user.impersonate.take());
        user.impersonate_uid = options.as_uid.clone().or(user.impersonate_uid.take());
        if !options.as_group.is_empty() {
            user.impersonate_groups = Some(options.as_group.clone());
        }
        // kubectl merges the flag's keys over the kubeconfig's.
        let mut extra: HashMap<String, Vec<String>> = HashMap::new();
        for (key, value) in &options.as_user_extra {
            extra.entry(key.clone()).or_default().push(value.clone());
        }
        if !extra.is_empty() {
            user.impersonate_user_extra
                .get_or_insert_default()
                .extend(extra);
        }
    }

    pub fn proxy(&self) -> Result<Option<Intercept>> {
        proxy::choose(&self.url()?, self.cluster.proxy_url.as_deref(), |name| {
            std::env::var(name).ok()
        })
    }

    /// To kubectl, a server with no scheme is plain HTTP.
    pub fn url(&self) -> Result<http::Uri> {
        let server = self
            .cluster
            .server
            .as_deref()
            .ok_or_else(|| Error::failed("the kubeconfig's cluster has no server"))?;
        let scheme = if server.contains("://") {
            ""
        } else {
            "http://"
        };
        let url = without_password(&format!("{scheme}{server}"));
        url.parse()
            .context(format_args!("the server {url} is not a URL"))
    }
}

fn missing(what: &str, name: &str) -> Error {
    let list = Hint::kubectl(
        format!("to list the {what}s"),
        ["config".to_owned(), format!("get-{what}s")],
    );
    Error::failed(format!("the kubeconfig has no {what} named {name:?}")).hint(list)
}

/// What a kubeconfig gives either inline, in base64, or as a file.
pub fn embedded(what: &str, data: Option<&str>, file: Option<&String>) -> Result<Option<Vec<u8>>> {
    match (data, file) {
        (Some(data), _) => {
            let decoded = base64::engine::general_purpose::STANDARD
                .decode(data.split_whitespace().collect::<String>());
            decoded
                .map(Some)
                .map_err(|_| Error::failed(format!("the kubeconfig's {what}-data is not base64")))
        }
        (None, Some(file)) => std::fs::read(file)
            .map(Some)
            .context(format_args!("cannot read the {what} {file}")),
        (None, None) => Ok(None),
    }
}
