//! An event or a background line, placed in time among those of other logs.

use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::history::log::background::BackgroundLine;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::source::LogSource;

pub const MOMENT: SignedDuration = SignedDuration::from_secs(1);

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
    /// For a slow request. One that timed out is taken to have waited a second: timeouts are rarely shorter.
    pub fn waiting_since(&self) -> Option<DateTime> {
        let took = self.event.trace.as_ref().map_or(MOMENT, |trace| trace.took);
        (self.event.kind == LogEventKind::SlowRequest).then(|| self.at.saturating_sub(took))
    }
}
