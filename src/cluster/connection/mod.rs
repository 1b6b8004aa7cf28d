//! A connection to the API server, made wherever kubectl would make it.

mod credentials;
pub mod kubeconfig;
pub mod options;
mod proxy;
mod target;
mod transport;

use std::cell::Cell;
use std::rc::Rc;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use tokio::sync::Mutex;

use crate::cluster::connection::credentials::Credentials;
use crate::cluster::connection::options::ConnectionOptions;
use crate::cluster::connection::target::Target;
use crate::error::Result;

const AGENT: &str = concat!("kubectl-lease/", env!("CARGO_PKG_VERSION"));

pub struct Connection {
    /// Without any password, so that it can be shown.
    pub server: String,
    target: Target,
    session: Mutex<Option<Session>>,
}

/// One set of credentials, and the connections that carry them.
#[derive(Clone)]
pub struct Session {
    client: kube::Client,
    credentials: Rc<Credentials>,
    credential_state: Rc<Cell<CredentialState>>,
    /// Its idle connections may be dead.
    distrusted: Rc<Cell<bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CredentialState {
    Untried,
    Accepted,
    /// Refused after being accepted, so fetching them again may help.
    Revoked,
}

impl Connection {
    /// Reads the configuration. Nothing is sent or run yet.
    pub fn new(options: &ConnectionOptions) -> Result<Self> {
        let target = Target::choose(kubeconfig::load(options.kubeconfig.as_deref())?, options)?;
        Ok(Self {
            server: target.url()?.to_string().trim_end_matches('/').to_owned(),
            target,
            session: Mutex::new(None),
        })
    }

    pub fn context(&self) -> Option<&str> {
        self.target.context.as_deref()
    }

    /// Without any password.
    pub fn proxy(&self) -> Option<String> {
        Some(self.target.proxy().ok()??.uri().to_string())
    }

    /// From `-n`, else the context.
    pub fn namespace(&self) -> &str {
        &self.target.namespace
    }

    /// Who the configuration says the user is, for a server that cannot say.
    pub fn user_name(&self) -> Option<&str> {
        self.target
            .user
            .impersonate
            .as_deref()
            .or(self.target.user_name.as_deref())
    }

    /// Fetches credentials if there are no good ones. That may wait for a login, so it is not part of a request.
    pub async fn session(&self) -> Result<Session> {
        let mut current = self.session.lock().await;
        let (credentials, credential_state) = match current
            .as_ref()
            .filter(|session| session.has_good_credentials())
        {
            Some(session) if !session.distrusted.get() => return Ok(session.clone()),
            Some(session) => (
                session.credentials.clone(),
                session.credential_state.clone(),
            ),
            // As with kubectl, no credential is sent in the clear.
            None if !self.server.starts_with("https:") => {
                (Rc::default(), Rc::new(Cell::new(CredentialState::Untried)))
            }
            None => (
                Rc::new(credentials::fetch(&self.target).await?),
                Rc::new(Cell::new(CredentialState::Untried)),
            ),
        };
        let client = transport::client(&self.target, &credentials)?;
        Ok(current
            .insert(Session {
                client,
                credentials,
                credential_state,
                distrusted: Rc::default(),
            })
            .clone())
    }

    pub async fn send(
        &self,
        session: &Session,
        mut request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        headers.extend(
            session
                .credentials
                .authorization
                .clone()
                .map(|value| (AUTHORIZATION, value)),
        );
        let reply = session.client.send(request).await;
        let status = reply.as_ref().ok().map(Response::status);
        match (status, session.credential_state.get()) {
            (Some(StatusCode::UNAUTHORIZED), CredentialState::Accepted) => {
                session.credential_state.set(CredentialState::Revoked)
            }
            (Some(status), CredentialState::Untried) if status != StatusCode::UNAUTHORIZED => {
                session.credential_state.set(CredentialState::Accepted)
            }
            _ => {}
        }
        reply
    }

    /// Makes the next request use a new connection and, if `credentials`, fetch them again.
    pub async fn start_afresh(&self, credentials: bool) {
        match &mut *self.session.lock().await {
            current if credentials => *current = None,
            Some(session) => session.distrust(),
            None => {}
        }
    }
}

impl Session {
    pub fn was_revoked(&self) -> bool {
        self.credential_state.get() == CredentialState::Revoked
    }

    /// One connection went silent, so the others in its pool may have too.
    pub fn distrust(&self) {
        self.distrusted.set(true);
    }

    fn has_good_credentials(&self) -> bool {
        !self.was_revoked()
            && self
                .credentials
                .expires
                .is_none_or(|expiry| jiff::Timestamp::now() < expiry)
    }
}
