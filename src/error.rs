//! How a run ends: its exit code and, when it failed, the cause and the way out.

use std::fmt;
use std::process::ExitCode;

use crate::lease::hint::Hint;
use crate::terminal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Ordered by precedence, so the exit code of mixed results is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    CheckFailed,
    Refused,
    Failed,
    Usage,
    Interrupted,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Usage => 2,
            Exit::Refused => 3,
            Exit::CheckFailed => 4,
            Exit::Interrupted => 130,
        })
    }
}

/// The message is one line and may hold foreign text: it is escaped when it is reported.
#[derive(Clone, Debug)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hints: Vec<Hint>,
}

impl Error {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            hints: Vec::new(),
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// Ends the run without a word.
    pub fn silent(exit: Exit) -> Self {
        Self::new(exit, "")
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn report(&self) -> Exit {
        if !self.message.is_empty() {
            terminal::error(&self.message);
        }
        self.hints.iter().for_each(terminal::hint);
        self.exit
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Turns a library's error into a failure that says what was being attempted.
pub trait Context<T> {
    fn context(self, attempt: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for std::result::Result<T, E> {
    fn context(self, attempt: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("{attempt}: {cause}")))
    }
}
