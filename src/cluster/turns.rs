//! How many requests may be under way at once.
//!
//! The plugin is used when the control plane is sick, so a bulk command must not flood it. Each 429 takes a
//! turn away, and they come back slowly.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

pub const REQUESTS_AT_ONCE: usize = 48;
const TIME_TO_REGAIN_ONE: Duration = Duration::from_secs(2);

pub struct Turns {
    free: Semaphore,
    count: Cell<usize>,
    last_change: Cell<Instant>,
}

pub struct Turn<'a>(SemaphorePermit<'a>);

impl Turns {
    pub fn new() -> Self {
        Self {
            free: Semaphore::new(REQUESTS_AT_ONCE),
            count: Cell::new(REQUESTS_AT_ONCE),
            last_change: Cell::new(Instant::now()),
        }
    }

    pub async fn take(&self) -> Turn<'_> {
        if self.count.get() < REQUESTS_AT_ONCE
            && self.last_change.get().elapsed() > TIME_TO_REGAIN_ONE
        {
            self.free.add_permits(1);
            self.count.update(|count| count + 1);
            self.last_change.set(Instant::now());
        }
        let permit = self.free.acquire().await;
        Turn(permit.expect("the semaphore is never closed"))
    }

    /// Ends a turn whose request was rejected with 429.
    pub fn give_up(&self, turn: Turn<'_>) {
        self.last_change.set(Instant::now());
        if self.count.get() > 1 {
            self.count.update(|count| count - 1);
            turn.0.forget();
        }
    }
}
