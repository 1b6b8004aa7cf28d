//! The API server's clock, and the local monotonic one. The local wall clock is never asked.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::lease::time::Time;

pub struct Clock {
    start: Instant,
    /// A reply's `Date`, and when it arrived.
    reading: Cell<(Time, Duration)>,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self {
            start: Instant::now(),
            reading: Cell::new((Time::from_unix(0, 0), Duration::ZERO)),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// The server's time, less than a second slow once a quick reply has been seen.
    pub fn now(&self) -> Time {
        let (date, arrived) = self.reading.get();
        date.after(self.elapsed() - arrived)
    }

    /// A `Date` is rounded down and then delayed, so the one that gives the latest time is the best.
    /// Only a quick reply that is far behind shows that the server's clock was set back.
    pub(super) fn note(&self, date: Time, took: Duration) {
        let now = self.now();
        if date > now || now.seconds_since(date.after(took)) > 5 {
            self.reading.set((date, self.elapsed()));
        }
    }
}
