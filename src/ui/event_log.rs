//! Standard output for a server, which must keep answering even if nobody reads what it prints.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::ui::Ui;

const WRITES_QUEUED: usize = 4096;
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(1);

pub struct EventLog {
    ui: Ui,
    queue: SyncSender<Vec<u8>>,
    /// It closes when the writing thread ends.
    finished: oneshot::Receiver<()>,
    is_dropping: Cell<bool>,
}

impl EventLog {
    pub fn start(ui: &Ui) -> Self {
        let (queue, writes) = sync_channel::<Vec<u8>>(WRITES_QUEUED);
        let (running, finished) = oneshot::channel();
        std::thread::spawn(move || {
            let _running = running;
            writes
                .into_iter()
                .try_for_each(|lines| io::stdout().write_all(&lines))
        });
        Self {
            ui: ui.clone(),
            queue,
            finished,
            is_dropping: Cell::new(false),
        }
    }

    /// Queues whole lines. If they cannot be queued they are dropped, with one warning until the queue moves again.
    pub fn write(&self, lines: Vec<u8>) {
        let cause = match self.queue.try_send(lines) {
            Ok(()) => return self.is_dropping.set(false),
            Err(TrySendError::Full(_)) => "is not being read",
            Err(TrySendError::Disconnected(_)) => "cannot be written",
        };
        if !self.is_dropping.replace(true) {
            self.ui.warn(&format!(
                "events are being dropped, because standard output {cause}"
            ));
        }
    }

    /// Gives what is queued a moment to be written.
    pub async fn finish(self) {
        drop(self.queue);
        let _ = tokio::time::timeout(LONGEST_WAIT_AT_EXIT, self.finished).await;
    }
}
