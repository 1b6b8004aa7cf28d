//! One cluster, as every request needs it.

use std::time::Duration;

use tokio::sync::Semaphore;

use crate::cluster::clock::Clock;
use crate::cluster::connection::Connection;
use crate::cluster::connection::options::ConnectionOptions;
use crate::cluster::notice::Notify;
use crate::error::Result;
use crate::lease::systems::Systems;

/// The tool is used when the control plane is sick, so a bulk command must not flood it.
pub const REQUESTS_AT_ONCE: usize = 48;

pub struct Cluster {
    pub connection: Connection,
    pub clock: Clock,
    /// `--request-timeout`, or `None` for no limit.
    pub timeout: Option<Duration>,
    pub systems: &'static Systems,
    pub(super) turns: Semaphore,
    pub(super) notify: Notify,
}

impl Cluster {
    /// Reads the configuration. Nothing is sent yet.
    pub fn new(options: &ConnectionOptions, notify: Notify) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(options, notify.clone())?,
            clock: Clock::new(),
            timeout: Some(options.request_timeout).filter(|timeout| !timeout.is_zero()),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            systems: Systems::built_in(),
            notify,
        })
    }
}
