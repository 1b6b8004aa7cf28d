//! Puts kube's layers on a connection pool.
//!
//! kube's default stack repeats writes for minutes on a 429 or 503, and sets neither keepalive nor `TCP_NODELAY`.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::ServiceBuilder;
use tower_http::decompression::DecompressionLayer;

use crate::cluster::connection::credentials::{ClientCertificate, Credentials};
use crate::cluster::connection::target::{Destination, embedded};
use crate::error::{Context, Error, Result};

/// A connection that has been silent for this long gets a ping, and is closed if no answer comes in time.
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of one reply may be on its way unread. This fills a link of 200 Mbit/s with round trips of 150 ms.
const STREAM_WINDOW: u32 = 8 << 20;
/// Much larger, so that replies that nobody is reading cannot hold up the others.
const CONNECTION_WINDOW: u32 = 1 << 30;

pub fn client(target: &Destination, credentials: &Credentials) -> Result<Client> {
    let config = config(target)?;
    let tls = tls(&config, credentials)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));

    let Some(proxy) = target.proxy()? else {
        return stack(with_tls(tcp, tls, target)?, &config);
    };
    if proxy
        .uri()
        .scheme_str()
        .is_some_and(|scheme| scheme.starts_with("socks"))
    {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return stack(with_tls(socks, tls, target)?, &config);
    }
    let to_proxy = config
        .rustls_https_connector_with_connector(tcp)
        .context("cannot set up TLS")?;
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    stack(with_tls(tunnel, tls, target)?, &config)
}

fn with_tls<C>(connector: C, tls: ClientConfig, target: &Destination) -> Result<HttpsConnector<C>> {
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &target.cluster.tls_server_name {
        let name = name
            .clone()
            .try_into()
            .context(format_args!("the TLS server name {name}"))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    // kubectl has the same switch, for a gateway whose HTTP/2 is broken.
    if std::env::var_os("DISABLE_HTTP2").is_some_and(|value| !value.is_empty()) {
        return Ok(builder.enable_http1().wrap_connector(connector));
    }
    Ok(builder.enable_all_versions().wrap_connector(connector))
}

/// Everything but the credentials, which kube would fetch again.
fn config(target: &Destination) -> Result<Config> {
    let Destination { cluster, user, .. } = target;
    let url: Uri = target.url()?;
    let needs_roots = url.scheme_str() == Some("https");
    let mut config = Config::new(url);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    let data = cluster.certificate_authority_data.as_deref();
    config.root_cert = match embedded(
        "certificate-authority",
        data,
        cluster.certificate_authority.as_ref(),
    )? {
        Some(_) if config.accept_invalid_certs => {
            return Err(Error::failed(
                "a certificate authority and insecure-skip-tls-verify cannot both be set",
            ));
        }
        Some(pem) => Some(
            certificates(&pem, "certificate authority")?
                .iter()
                .map(|der| der.to_vec())
                .collect(),
        ),
        // `None` loads the system's roots, which a minimal image lacks.
        None => (config.accept_invalid_certs || !needs_roots).then(Vec::new),
    };
    config.auth_info.impersonate = user.impersonate.clone();
    config.auth_info.impersonate_uid = user.impersonate_uid.clone();
    config.auth_info.impersonate_groups = user.impersonate_groups.clone();
    config.auth_info.impersonate_user_extra = user.impersonate_user_extra.clone();
    Ok(config)
}

fn tls(config: &Config, credentials: &Credentials) -> Result<ClientConfig> {
    let mut tls = config.rustls_client_config().context("cannot set up TLS")?;
    if let Some(ClientCertificate { chain, key }) = &credentials.certificate {
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| Error::failed("the client key is not a PEM private key"))?;
        let key = tls
            .crypto_provider()
            .key_provider
            .load_private_key(key)
            .context("cannot use the client key")?;
        // The usual way parses the certificate, and rejects the X.509 v1 ones that MicroK8s issues.
        let certified = CertifiedKey::new(certificates(chain, "client certificate")?, key);
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified));
    }
    Ok(tls)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let parsed = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<Vec<_>, _>>()
        .ok();
    parsed
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| Error::failed(format!("the {what} is not a PEM certificate")))
}

fn stack(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: &Config,
) -> Result<Client> {
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .pool_timer(TokioTimer::new())
        // HTTP/1.1 has no pings. A connection that sat idle under a prompt may have been dropped on the way, and would swallow a write.
        .pool_idle_timeout(Duration::from_secs(15))
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .layer(
            config
                .extra_headers_layer()
                .context("cannot impersonate that user")?,
        )
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}
