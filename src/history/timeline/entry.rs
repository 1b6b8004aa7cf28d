//! An event or a background line, placed in time among those of other logs.

use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::log::background::{BackgroundKind, BackgroundLine};
use crate::history::log::event::{Delay, LogEvent, LogEventKind};
use crate::history::log::source::LogSource;

pub const MOMENT: SignedDuration = SignedDuration::from_secs(1);
/// The server logs no duration for a request that timed out. This is how long client-go waits by default.
pub const USUAL_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub struct TimelineEntry {
    pub event: LogEvent,
    pub source: Rc<LogSource>,
    /// Its time or, if it has none, that of its neighbour in the log.
    pub at: DateTime,
    pub stalled_with_others: bool,
}

#[derive(Debug)]
pub struct BackgroundEntry {
    pub line: BackgroundLine,
    pub source: Rc<LogSource>,
    pub at: DateTime,
}

impl TimelineEntry {
    /// For a request that the control plane was slow to answer.
    pub fn waiting_since(&self) -> Option<DateTime> {
        let trace = self.event.trace.as_ref();
        let is_throttled = trace
            .is_some_and(|trace| trace.delay == Some(Delay::Logged(BackgroundKind::Throttling)));
        let took = trace.map_or(USUAL_TIMEOUT, |trace| trace.took);
        (self.event.kind == LogEventKind::SlowRequest && !is_throttled)
            .then(|| self.at.saturating_sub(took))
    }
}
