//! A connection to the API server, made wherever kubectl would make it.

mod credentials;
pub mod flags;
pub mod kubeconfig;
mod proxy;
mod target;
mod transport;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use tokio::sync::Mutex;

use self::credentials::Credentials;
use self::flags::Flags;
use self::target::Target;
use crate::error::Result;
use crate::terminal;

const AGENT: &str = concat!("kubectl-lease/", env!("CARGO_PKG_VERSION"));

pub struct Connection {
    /// Without any password, so that it can be shown.
    pub server: String,
    target: Target,
    logs_requests: bool,
    session: Mutex<Option<Session>>,
}

/// One set of credentials, and the connections that carry them.
#[derive(Clone)]
pub struct Session {
    client: kube::Client,
    credentials: Rc<Credentials>,
    standing: Rc<Cell<Standing>>,
    /// Its idle connections may be dead.
    distrusted: Rc<Cell<bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Untried,
    Accepted,
    /// Refused after being accepted, so fetching them again may help.
    Revoked,
}

impl Connection {
    /// Reads the configuration. Nothing is sent or run yet.
    pub fn new(flags: &Flags) -> Result<Self> {
        let target = Target::choose(kubeconfig::load(flags.kubeconfig.as_deref())?, flags)?;
        Ok(Self {
            server: target.url()?.to_string().trim_end_matches('/').to_owned(),
            target,
            logs_requests: flags.verbosity.is_some_and(|level| level > 0),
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
        let (credentials, standing) = match current
            .as_ref()
            .filter(|session| session.has_good_credentials())
        {
            Some(session) if !session.distrusted.get() => return Ok(session.clone()),
            Some(session) => (session.credentials.clone(), session.standing.clone()),
            // As with kubectl, no credential is sent in the clear.
            None if !self.server.starts_with("https:") => {
                (Rc::default(), Rc::new(Cell::new(Standing::Untried)))
            }
            None => (
                Rc::new(credentials::fetch(&self.target).await?),
                Rc::new(Cell::new(Standing::Untried)),
            ),
        };
        let client = transport::client(&self.target, &credentials)?;
        Ok(current
            .insert(Session {
                client,
                credentials,
                standing,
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
        let logged = self
            .logs_requests
            .then(|| format!("{} {}{}", request.method(), self.server, request.uri()));
        let start = Instant::now();
        let reply = session.client.send(request).await;
        let status = reply.as_ref().ok().map(Response::status);
        if let Some(line) = logged {
            let status = status.map_or_else(|| "no reply".to_owned(), |status| status.to_string());
            terminal::say(&format!(
                "{line} {status} in {} ms",
                start.elapsed().as_millis()
            ));
        }
        match (status, session.standing.get()) {
            (Some(StatusCode::UNAUTHORIZED), Standing::Accepted) => {
                session.standing.set(Standing::Revoked)
            }
            (Some(status), Standing::Untried) if status != StatusCode::UNAUTHORIZED => {
                session.standing.set(Standing::Accepted)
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
        self.standing.get() == Standing::Revoked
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

fn without_password(url: &str) -> String {
    let start = url.find("://").map_or(0, |scheme| scheme + 3);
    let authority = url[start..].split('/').next().unwrap_or_default();
    format!(
        "{}{}",
        &url[..start],
        &url[start + authority.rfind('@').map_or(0, |at| at + 1)..]
    )
}
