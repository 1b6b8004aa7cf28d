//! A way out: a sentence and, where there is one, the whole next command.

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
    Plugin,
    Kubectl,
}

impl Hint {
    /// Suggests a command of this plugin.
    pub fn plugin<W: Into<String>>(
        text: impl Into<String>,
        words: impl IntoIterator<Item = W>,
    ) -> Self {
        Self::running(text.into(), Program::Plugin, words)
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
