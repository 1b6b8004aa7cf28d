//! All that talks to the API server.

mod clock;
pub mod connection;
pub mod evidence;
mod failure;
pub mod holders;
pub mod leases;
pub mod observer;
mod path;
mod protobuf;
pub mod related;
mod request;
pub mod writes;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::Semaphore;

use self::clock::Clock;
use self::connection::Connection;
use self::connection::flags::Flags;
pub use self::failure::Failure;
pub use self::request::Patience;
use crate::error::{Error, Result};
use crate::terminal;

/// The tool is used when the control plane is sick, so a bulk command must not flood it.
const REQUESTS_AT_ONCE: usize = 48;

pub struct Cluster {
    pub connection: Connection,
    pub clock: Clock,
    /// `--request-timeout`
    timeout: Option<Duration>,
    turns: Semaphore,
    said: RefCell<HashSet<String>>,
}

impl Cluster {
    pub fn new(flags: &Flags) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(flags)?,
            clock: Clock::new(),
            timeout: Some(flags.request_timeout).filter(|timeout| !timeout.is_zero()),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            said: RefCell::default(),
        })
    }

    /// `attempt` completes "cannot ...".
    pub fn error(&self, attempt: &str, failure: Failure) -> Error {
        failure.into_error(attempt, &self.connection)
    }

    fn warn_once(&self, text: &str) {
        if self.said.borrow_mut().insert(text.to_owned()) {
            terminal::warn(text);
        }
    }
}
