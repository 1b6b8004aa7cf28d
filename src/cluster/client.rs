//! One cluster, as every request needs it.

use std::time::Duration;

use crate::cluster::clock::Clock;
use crate::cluster::connection::Connection;
use crate::cluster::connection::options::ConnectionOptions;
use crate::cluster::notice::Notify;
use crate::cluster::turns::Turns;
use crate::error::Result;
use crate::model::systems::Systems;

pub struct Cluster {
    pub connection: Connection,
    pub clock: Clock,
    /// `--request-timeout`, or `None` for no limit.
    pub timeout: Option<Duration>,
    pub systems: &'static Systems,
    pub(super) turns: Turns,
    pub(super) notify: Notify,
}

impl Cluster {
    /// Reads the configuration. Nothing is sent yet.
    pub fn new(options: &ConnectionOptions, notify: Notify) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(options, notify.clone())?,
            clock: Clock::new(),
            timeout: Some(options.request_timeout).filter(|timeout| !timeout.is_zero()),
            turns: Turns::new(),
            systems: Systems::built_in(),
            notify,
        })
    }
}
