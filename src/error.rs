//! How a run ends: its exit code and, when it failed, the cause and the way out.

use std::fmt;
use std::process::ExitCode;
use std::sync::Arc;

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
    /// Other errors of the same attempt, which are reported first.
    pub earlier: Vec<Error>,
}

impl Error {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            hints: Vec::new(),
            earlier: Vec::new(),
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

/// A way out: a sentence and, where there is one, the whole next command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub text: String,
    pub command: Option<Suggestion>,
}

/// A command as separate words, so that foreign text in it can be quoted when it is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    pub program: Program,
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// This plugin, with the subcommand to run.
    Plugin(Subcommand),
    Kubectl,
}

/// The subcommands that a hint can suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Subcommand {
    Describe,
    Doctor,
    Failover,
    History,
    List,
    Manifest,
    Prune,
    Release,
    Risks,
    Stale,
    Timeline,
    Undo,
    Watch,
}

/// The cluster or the files that a hint is about. A suggested command cannot be shown without one,
/// because it would reach the user's current cluster, which may be another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The flags that choose the cluster and the user.
    pub connection_flags: Vec<String>,
    /// The flags that name saved files. They are empty for a cluster.
    pub file_flags: Vec<String>,
    /// The flags that only this plugin takes, and that every command of it must be given.
    pub plugin_flags: Vec<String>,
    /// The context's name, if the command runs over many. Output must then name it.
    pub context: Option<Arc<str>>,
}

impl Suggestion {
    /// The words after the program's name.
    pub fn arguments(&self) -> Vec<&str> {
        let mut arguments: Vec<&str> = self.words.iter().map(String::as_str).collect();
        if let Program::Plugin(subcommand) = self.program {
            arguments.insert(0, subcommand.into());
        }
        arguments
    }

    pub fn runs(&self, subcommand: Subcommand) -> bool {
        self.program == Program::Plugin(subcommand)
    }
}

impl Hint {
    /// Suggests a command of this plugin.
    pub fn plugin<'a>(
        text: impl Into<String>,
        subcommand: Subcommand,
        words: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::running(text.into(), Program::Plugin(subcommand), words)
    }

    pub fn kubectl<W: Into<String>>(
        text: impl Into<String>,
        words: impl IntoIterator<Item = W>,
    ) -> Self {
        Self::running(text.into(), Program::Kubectl, words)
    }

    fn running<W: Into<String>>(
        text: String,
        program: Program,
        words: impl IntoIterator<Item = W>,
    ) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self {
            text,
            command: Some(Suggestion { program, words }),
        }
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self {
            text,
            command: None,
        }
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
