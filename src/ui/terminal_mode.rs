//! A prompt reads key by key in raw mode. If the process ends meanwhile, the user's shell must not inherit that.

/// The terminal's settings at one time.
#[derive(Clone)]
pub struct TerminalMode {
    #[cfg(unix)]
    settings: Option<rustix::termios::Termios>,
}

#[cfg(unix)]
impl TerminalMode {
    pub fn save() -> Self {
        Self {
            settings: rustix::termios::tcgetattr(std::io::stdin()).ok(),
        }
    }

    pub fn restore(&self) {
        if let Some(settings) = &self.settings {
            // If the terminal is gone, there is nothing to restore.
            let _ = rustix::termios::tcsetattr(
                std::io::stdin(),
                rustix::termios::OptionalActions::Now,
                settings,
            );
        }
    }
}

/// On Windows a prompt reads console events, and changes no mode.
#[cfg(not(unix))]
impl TerminalMode {
    pub fn save() -> Self {
        Self {}
    }

    pub fn restore(&self) {}
}
