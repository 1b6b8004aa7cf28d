//! Fetches credentials in the background, so that a request can stop waiting without ending the login.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::time::{Instant, timeout, timeout_at};

use crate::cluster::connection::credentials::{self, Credentials};
use crate::cluster::connection::target::Destination;
use crate::cluster::notice::{Notice, Notify};
use crate::error::{Context, Error, Result};

/// How long requests that still have usable credentials wait for a login.
const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// How long those requests leave a plugin alone after it failed.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
const NOTICEABLE_WAIT: Duration = Duration::from_secs(10);

/// The logins to one cluster. At most one runs at a time, and all requests share its result.
pub struct Logins {
    target: Arc<Destination>,
    notify: Notify,
    latest: RefCell<Option<Login>>,
}

#[derive(Clone)]
struct Login {
    started: Instant,
    result: Shared<BoxFuture<'static, Result<Arc<Credentials>>>>,
}

impl Logins {
    pub fn new(target: Arc<Destination>, notify: Notify) -> Self {
        Self {
            target,
            notify,
            latest: RefCell::new(None),
        }
    }

    /// For a request that has no usable credentials.
    pub async fn wait(&self, limit: Option<Duration>) -> Result<Arc<Credentials>> {
        let login = self.join_or_start(Duration::ZERO);
        let finished = async {
            if timeout_at(login.started + NOTICEABLE_WAIT, login.result.clone())
                .await
                .is_err()
            {
                self.notify_of_wait();
            }
            login.result.clone().await
        };
        match timeout(limit.unwrap_or(Duration::MAX), finished).await {
            Ok(result) => {
                self.forget(&login);
                result
            }
            Err(_) => Err(Error::failed(format!(
                "the credentials were refused, and the credential plugin {} has not answered for {}s",
                self.program(),
                login.started.elapsed().as_secs()
            ))),
        }
    }

    /// For a request that can go on with its old credentials. `None` if the login failed or is still running.
    pub async fn try_briefly(&self) -> Option<Arc<Credentials>> {
        let login = self.join_or_start(PAUSE_AFTER_FAILURE);
        let Ok(result) = timeout_at(login.started + BRIEF_WAIT, login.result.clone()).await else {
            if login.started.elapsed() > NOTICEABLE_WAIT {
                self.notify_of_wait();
            }
            return None;
        };
        let credentials = result.ok()?;
        self.forget(&login);
        Some(credentials)
    }

    /// Starts a login unless one is running, has credentials that nobody took, or failed within `pause`.
    fn join_or_start(&self, pause: Duration) -> Login {
        let mut latest = self.latest.borrow_mut();
        latest.take_if(|login| {
            let has_failed = matches!(login.result.clone().now_or_never(), Some(Err(_)));
            has_failed && login.started.elapsed() >= pause
        });
        let login = latest.get_or_insert_with(|| {
            let target = self.target.clone();
            let task = tokio::spawn(async move { credentials::fetch(&target).await });
            let result = async { task.await.context("the login was cut short")?.map(Arc::new) };
            Login {
                started: Instant::now(),
                result: result.boxed().shared(),
            }
        });
        login.clone()
    }

    fn forget(&self, finished: &Login) {
        self.latest
            .borrow_mut()
            .take_if(|login| login.started == finished.started);
    }

    fn notify_of_wait(&self) {
        let program = self.program().to_owned();
        (self.notify)(Notice::SlowLogin { program });
    }

    fn program(&self) -> &str {
        let exec = self.target.user.exec.as_ref();
        exec.and_then(|exec| exec.command.as_deref())
            .unwrap_or_default()
    }
}
