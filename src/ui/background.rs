//! Moves writing to a thread of its own, for work that a blocked terminal or a full pipe must not stop.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Background {
    running: Mutex<Option<(Sender<Work>, JoinHandle<()>)>>,
}

impl Background {
    pub fn start(&self) {
        let (sender, jobs) = channel::<Work>();
        let thread = std::thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        if let Ok(mut running) = self.running.lock() {
            *running = Some((sender, thread));
        }
    }

    /// Waits until all that was queued has been written.
    pub fn finish(&self) {
        let running = self
            .running
            .lock()
            .ok()
            .and_then(|mut running| running.take());
        if let Some((sender, thread)) = running {
            drop(sender);
            let _ = thread.join();
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.lock().is_ok_and(|running| running.is_some())
    }

    /// Queues `job` while the thread runs, and otherwise runs it at once.
    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        if let Ok(running) = self.running.lock()
            && let Some((sender, _)) = running.as_ref()
        {
            let _ = sender.send(Box::new(job));
            return;
        }
        job();
    }
}
