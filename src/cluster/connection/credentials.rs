//! The user's credentials.
//!
//! kube runs an exec plugin three times for each client, rejects a token file's final newline, and cannot
//! be told that a token was refused, so they are fetched here.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;

use crate::cluster::connection::exec_plugin::{self, ExecStatus};
use crate::cluster::connection::target::{Destination, embedded};
use crate::error::{Context, Error, Result};

/// A projected service account token is replaced on disk well before it expires.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

/// Both parts are in PEM.
pub struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl Credentials {
    pub fn have_expired(&self) -> bool {
        self.expires
            .is_some_and(|expiry| expiry <= Timestamp::now())
    }
}

/// The order of the branches is the order in which kubectl prefers each kind.
pub async fn fetch(target: &Destination) -> Result<Credentials> {
    let user = &target.user;
    let mut credentials = Credentials {
        certificate: client_certificate(user)?,
        ..Credentials::default()
    };
    let token_file = user.token_file.as_ref();
    if let Some(path) = token_file.filter(|path| user.token.is_none() || Path::new(path).exists()) {
        let token = std::fs::read_to_string(path)
            .context(format_args!("cannot read the token file {path}"))?;
        credentials.authorization = Some(bearer(&token)?);
        credentials.expires = Some(Timestamp::now() + TOKEN_FILE_LIFE);
    } else if let Some(token) = stored_token(user) {
        credentials.authorization = Some(bearer(token)?);
    } else if let (Some(name), Some(password)) = (&user.username, &user.password) {
        let pair = format!("{name}:{}", password.expose_secret());
        let encoded = base64::engine::general_purpose::STANDARD.encode(pair);
        credentials.authorization = Some(header(&format!("Basic {encoded}"))?);
    } else if let Some(provider) = &user.auth_provider {
        let message = format!(
            "the kubeconfig's auth-provider {:?} has no id-token",
            provider.name
        );
        return Err(Error::failed(message)
            .hint("run any kubectl command to log in, or move to that provider's exec plugin"));
    } else if let Some(exec) = &user.exec
        && credentials.certificate.is_none()
    {
        return from_plugin(exec_plugin::run(exec, target).await?);
    }
    Ok(credentials)
}

fn stored_token(user: &AuthInfo) -> Option<&str> {
    match &user.token {
        Some(token) => Some(token.expose_secret()),
        None => Some(user.auth_provider.as_ref()?.config.get("id-token")?),
    }
}

fn client_certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>> {
    let chain_data = user.client_certificate_data.as_deref();
    let chain = embedded(
        "client-certificate",
        chain_data,
        user.client_certificate.as_ref(),
    )?;
    let key_data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let key = embedded("client-key", key_data, user.client_key.as_ref())?;
    match (chain, key) {
        (Some(chain), Some(key)) => Ok(Some(ClientCertificate { chain, key })),
        (Some(_), None) => Err(Error::failed(
            "a client certificate is configured, but not its key",
        )),
        (None, _) => Ok(None),
    }
}

fn from_plugin(status: ExecStatus) -> Result<Credentials> {
    let mut credentials = Credentials {
        expires: status.expiration_timestamp,
        ..Credentials::default()
    };
    if !status.token.is_empty() {
        credentials.authorization = Some(bearer(&status.token)?);
    }
    if !status.client_certificate_data.is_empty() {
        credentials.certificate = Some(ClientCertificate {
            chain: status.client_certificate_data.into_bytes(),
            key: status.client_key_data.into_bytes(),
        });
    }
    Ok(credentials)
}

fn bearer(token: &str) -> Result<HeaderValue> {
    header(&format!("Bearer {}", token.trim()))
}

fn header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::failed("the token has a character that HTTP cannot carry"))?;
    value.set_sensitive(true);
    Ok(value)
}
