//! The API server's clock, and the local monotonic one. The local wall clock is never asked.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::model::time::Time;
use crate::model::verdict::{Moment, SKEW_TOLERANCE};

/// How long the result of a check of `Date` is used.
const CHECK_LIFETIME: Duration = Duration::from_secs(60);

pub struct Clock {
    start: Instant,
    /// A reply's `Date`, and when it arrived.
    reading: Cell<(Time, Duration)>,
    /// Seconds by which `Date` is ahead of the times that the API server writes.
    date_error: Cell<i64>,
    /// When `Date` was last checked, and whether that worked.
    last_check: Cell<Option<(Duration, bool)>>,
    /// Held during a check, so that many reads share one.
    pub(super) checking: Mutex<()>,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self {
            start: Instant::now(),
            reading: Cell::new((Time::from_unix(0, 0), Duration::ZERO)),
            date_error: Cell::new(0),
            last_check: Cell::new(None),
            checking: Mutex::new(()),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// The server's time, less than a second slow once a quick reply has been seen.
    pub fn now(&self) -> Time {
        self.date().plus(-self.date_error.get())
    }

    /// Turns a moment by `Date` into one by the server's own clock.
    pub(super) fn corrected(&self, dated: Moment) -> Moment {
        let error = self.date_error.get();
        Moment {
            now: dated.now.plus(-error),
            replied: dated.replied.plus(-error),
            ..dated
        }
    }

    /// A `Date` is rounded down and then delayed, so the one that gives the latest time is the best.
    /// Only a quick reply that is far behind shows that the clock was set back.
    pub(super) fn note(&self, date: Time, took: Duration) {
        let expected = self.date();
        let jumped_back = expected.seconds_since(date.after(took)) > SKEW_TOLERANCE;
        if jumped_back || date.seconds_since(expected) > SKEW_TOLERANCE {
            self.last_check.set(None);
        }
        if jumped_back || date > expected {
            self.reading.set((date, self.elapsed()));
        }
    }

    /// Whether the last check of `Date` worked, or `None` if it is time for another.
    pub(super) fn recent_check(&self) -> Option<bool> {
        let (at, worked) = self.last_check.get()?;
        (self.elapsed() - at < CHECK_LIFETIME).then_some(worked)
    }

    /// `date_error` is `None` after a check that failed. Gives whether the error has changed.
    pub(super) fn note_check(&self, date_error: Option<i64>) -> bool {
        self.last_check
            .set(Some((self.elapsed(), date_error.is_some())));
        let Some(error) = date_error else {
            return false;
        };
        // Both times are whole seconds, so two measurements of one error can differ a little.
        let has_changed = (error - self.date_error.get()).abs() > 2;
        if has_changed {
            self.date_error.set(error);
        }
        has_changed
    }

    fn date(&self) -> Time {
        let (date, arrived) = self.reading.get();
        date.after(self.elapsed() - arrived)
    }
}
