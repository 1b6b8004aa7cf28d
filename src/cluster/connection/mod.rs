//! A connection to the API server, made wherever kubectl would make it.

mod credentials;
mod exec_plugin;
mod home;
pub mod kubeconfig;
mod kuberc;
mod login;
pub mod options;
mod proxy;
mod redirect;
mod target;
mod transport;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use kube::client::Body;

use crate::cluster::connection::credentials::Credentials;
use crate::cluster::connection::login::Logins;
use crate::cluster::connection::options::ConnectionOptions;
use crate::cluster::connection::target::Destination;
use crate::cluster::failure::was_turned_away;
use crate::cluster::notice::Notify;
use crate::error::Result;

const AGENT: &str = concat!("kubectl-lease/", env!("CARGO_PKG_VERSION"));

/// An API server takes 100 requests at once on a connection. Any more would wait, perhaps behind watches that never end.
const MOST_STREAMS: usize = 100;
const MOST_RESENDS: usize = 7;

pub struct Connection {
    /// Without any password, so that it can be shown.
    pub server: String,
    target: Arc<Destination>,
    logins: Logins,
    session: RefCell<Option<Session>>,
}

/// One set of credentials, and the connections that carry them. Each request and each open reply keeps a clone.
#[derive(Clone)]
pub struct Session {
    client: kube::Client,
    credentials: Arc<Credentials>,
    credential_state: Rc<Cell<CredentialState>>,
    /// Whether its connections may be dead.
    distrusted: Rc<Cell<bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CredentialState {
    Untried,
    Accepted,
    /// Refused after being accepted or after expiring, so fetching them again may help.
    Revoked,
}

impl Connection {
    /// Reads the configuration. Nothing is sent or run yet.
    pub fn new(options: &ConnectionOptions, notify: Notify) -> Result<Self> {
        let config = match &options.loaded_kubeconfig {
            Some(config) => config.as_ref().clone(),
            None => kubeconfig::load(options.kubeconfig.as_deref())?,
        };
        let target = Arc::new(Destination::choose(config, options)?);
        Ok(Self {
            server: target.url()?.to_string().trim_end_matches('/').to_owned(),
            logins: Logins::new(target.clone(), notify),
            target,
            session: RefCell::new(None),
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
        let impersonated = self.target.user.impersonate.as_deref();
        impersonated.or(self.target.user_name.as_deref())
    }

    /// Fetches credentials if there are no good ones. That may wait for a login, so it is not part of a request.
    pub async fn session(&self) -> Result<Session> {
        self.session_within(None).await
    }

    /// `limit` bounds the wait for credentials to replace refused ones. The first login may take as long as it needs.
    pub async fn session_within(&self, limit: Option<Duration>) -> Result<Session> {
        let current = self.session.borrow().clone();
        let is_plain = !self.server.starts_with("https:");
        let credentials = match current {
            // As with kubectl, no credential is sent in the clear.
            None if is_plain => Arc::default(),
            Some(session) if is_plain => session.credentials,
            None => self.logins.wait(None).await?,
            Some(session) if session.was_revoked() => self.logins.wait(limit).await?,
            // Servers often accept a token past the expiry that its plugin gave. A plugin that hangs
            // or fails must not stop a fence's renewals while the old token still works.
            Some(session) if session.credentials.have_expired() => self
                .logins
                .try_briefly()
                .await
                .unwrap_or(session.credentials),
            Some(session) => session.credentials,
        };
        self.session_with(credentials)
    }

    /// Reuses the current session if it has these credentials, and its connections if they can be trusted.
    fn session_with(&self, credentials: Arc<Credentials>) -> Result<Session> {
        let mut current = self.session.borrow_mut();
        let same = current
            .as_ref()
            .filter(|session| Arc::ptr_eq(&session.credentials, &credentials));
        let credential_state = match same {
            Some(session) if session.takes_more_requests() => return Ok(session.clone()),
            Some(session) => session.credential_state.clone(),
            None => Rc::new(Cell::new(CredentialState::Untried)),
        };
        let session = Session {
            client: transport::client(&self.target, &credentials)?,
            credentials,
            credential_state,
            distrusted: Rc::default(),
        };
        Ok(current.insert(session).clone())
    }

    /// `request` has a path but no host. A redirect that is not followed is returned as the reply.
    pub async fn send(
        &self,
        session: &Session,
        request: &Request<Vec<u8>>,
    ) -> kube::Result<Response<Body>> {
        let url = format!("{}{}", self.server, request.uri()).parse::<Uri>();
        let mut url = url.map_err(|cause| kube::Error::HttpError(cause.into()))?;
        let mut redirects = 0;
        loop {
            let reply = session.send(request, &url).await?;
            match redirect::target(request.method(), &url, &reply) {
                Some(next) if redirects < redirect::MOST => url = next,
                _ => return Ok(reply),
            }
            redirects += 1;
        }
    }

    /// Makes the next request use a new connection and, if they were refused, new credentials.
    pub fn start_afresh(&self, credentials_were_refused: bool) {
        if let Some(session) = &*self.session.borrow() {
            session.distrust();
            if credentials_were_refused {
                session.credential_state.set(CredentialState::Revoked);
            }
        }
    }
}

impl Session {
    pub fn was_revoked(&self) -> bool {
        self.credential_state.get() == CredentialState::Revoked
    }

    fn takes_more_requests(&self) -> bool {
        let clones = Rc::strong_count(&self.distrusted);
        !self.distrusted.get() && clones < MOST_STREAMS
    }

    /// A request got no answer. A ping would take too long for a fence, and a gateway may answer it itself.
    pub fn distrust(&self) {
        self.distrusted.set(true);
    }

    async fn send(&self, request: &Request<Vec<u8>>, url: &Uri) -> kube::Result<Response<Body>> {
        let mut request = request.clone();
        *request.uri_mut() = url.clone();
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        if let Some(authorization) = &self.credentials.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        let mut resends = 0;
        let reply = loop {
            match self.client.send(request.clone().map(Body::from)).await {
                Err(error) if was_turned_away(&error) && resends < MOST_RESENDS => resends += 1,
                result => break result?,
            }
        };
        let state = self.credential_state.get();
        if reply.status() == StatusCode::UNAUTHORIZED {
            if state == CredentialState::Accepted || self.credentials.have_expired() {
                self.credential_state.set(CredentialState::Revoked);
            }
        } else if state == CredentialState::Untried {
            self.credential_state.set(CredentialState::Accepted);
        }
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_that_is_full_of_watches_gets_another_beside_it() {
        let options = ConnectionOptions {
            server: Some("http://127.0.0.1:1".to_owned()),
            loaded_kubeconfig: Some(Arc::default()),
            ..ConnectionOptions::default()
        };
        let connection = Connection::new(&options, Rc::new(drop)).unwrap();
        let mut open = Vec::new();
        for _ in 0..=MOST_STREAMS {
            open.push(connection.session().await.unwrap());
        }
        let shares_the_first = |other: &Session| Rc::ptr_eq(&open[0].distrusted, &other.distrusted);
        assert!(shares_the_first(&open[MOST_STREAMS / 2]));
        assert!(!shares_the_first(&open[MOST_STREAMS]));
    }
}
