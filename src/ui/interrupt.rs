//! Ctrl-C and SIGTERM. They end the run at once, unless something must first say what it leaves behind.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::ui::terminal_mode::TerminalMode;

#[derive(Clone, Default)]
pub struct Interrupts {
    /// The token that the next interrupt cancels. Without one, an interrupt ends the process.
    deferred: Arc<Mutex<Option<CancellationToken>>>,
    /// The mode to put the terminal back in, while a prompt is open.
    before_prompt: Arc<Mutex<Option<TerminalMode>>>,
}

/// Restores the terminal's mode when it is dropped.
pub struct OpenPrompt(Interrupts);

impl Drop for OpenPrompt {
    fn drop(&mut self) {
        self.0.close_prompt();
    }
}

impl Interrupts {
    /// Listens on a thread of its own, because the main one may be blocked on a prompt, a pipe or a file.
    pub fn listen() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let entered = runtime.enter();
        #[cfg(unix)]
        let (mut interrupt, mut terminate) = {
            use tokio::signal::unix::{SignalKind, signal};
            (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            )
        };
        #[cfg(windows)]
        let (mut interrupt, mut terminate) = (
            tokio::signal::windows::ctrl_c()?,
            tokio::signal::windows::ctrl_break()?,
        );
        drop(entered);
        let interrupts = Self::default();
        let listener = interrupts.clone();
        std::thread::spawn(move || {
            loop {
                runtime.block_on(async {
                    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                });
                listener.arrive();
            }
        });
        Ok(interrupts)
    }

    pub fn defer(&self) -> CancellationToken {
        let token = CancellationToken::new();
        if let Ok(mut deferred) = self.deferred.lock() {
            *deferred = Some(token.clone());
        }
        token
    }

    /// Keep the result while a prompt is open, and the terminal is restored however the run ends.
    pub fn open_prompt(&self) -> OpenPrompt {
        if let Ok(mut mode) = self.before_prompt.lock() {
            *mode = Some(TerminalMode::save());
        }
        OpenPrompt(self.clone())
    }

    fn close_prompt(&self) {
        if let Some(mode) = self
            .before_prompt
            .lock()
            .ok()
            .and_then(|mut mode| mode.take())
        {
            mode.restore();
        }
    }

    /// The token is used up, so a second interrupt is never deferred.
    fn arrive(&self) {
        match self.deferred.lock().ok().and_then(|mut token| token.take()) {
            Some(token) => token.cancel(),
            None => {
                self.close_prompt();
                std::process::exit(130)
            }
        }
    }
}
