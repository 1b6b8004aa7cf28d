//! Suggested commands, written so that they can be pasted into a shell.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use super::is_unsafe;
use crate::lease::hint::{Program, Suggestion};

static CONNECTION_FLAGS: OnceLock<Vec<String>> = OnceLock::new();
static FILE_FLAGS: OnceLock<Vec<String>> = OnceLock::new();

/// What the user types to run us. An index may list the plugin under another name, so it comes from argv[0].
pub static PLUGIN: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::args_os().next().unwrap_or_default();
    let stem = Path::new(&program)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let name = stem.strip_prefix("kubectl-").unwrap_or("lease");
    format!("kubectl {}", name.replace('-', " ").replace('_', "-"))
});

/// Adds `flags` to every later suggestion, which would otherwise reach another cluster than this run did.
pub fn repeat_flags(flags: Vec<String>) {
    CONNECTION_FLAGS.get_or_init(|| flags);
}

/// Adds `flags` to later suggestions of the commands that read saved files.
pub fn repeat_files(flags: Vec<String>) {
    FILE_FLAGS.get_or_init(|| flags);
}

pub fn command_line(suggestion: &Suggestion) -> String {
    let mut line = match suggestion.program {
        Program::Plugin => PLUGIN.clone(),
        Program::Kubectl => "kubectl".to_owned(),
    };
    let reads_files = suggestion.program == Program::Plugin
        && suggestion
            .words
            .first()
            .is_some_and(|word| ["list", "describe", "stale"].contains(&word.as_str()));
    let flags = FILE_FLAGS
        .get()
        .filter(|_| reads_files)
        .or(CONNECTION_FLAGS.get());
    for word in suggestion.words.iter().chain(flags.into_iter().flatten()) {
        line.push(' ');
        line.push_str(&quote(word));
    }
    line
}

pub fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c))
    {
        return Cow::Borrowed(word);
    }
    match shlex::try_quote(word) {
        Ok(quoted) if !word.contains(is_unsafe) => quoted,
        // Only `$'...'` keeps such a word both harmless on screen and the same when pasted.
        _ => {
            let bytes = word.bytes().map(|byte| match byte {
                b' '..=b'~' if !b"'\\!".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\x{byte:02x}"),
            });
            Cow::Owned(format!("$'{}'", bytes.collect::<String>()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_stays_one_word() {
        for (word, quoted) in [
            ("--holder=pod-1", "--holder=pod-1"),
            ("", "''"),
            ("a; rm -rf $HOME", "'a; rm -rf $HOME'"),
            ("web-*", "'web-*'"),
            ("a\n'\x1b", r"$'a\x0a\x27\x1b'"),
        ] {
            assert_eq!(quote(word), quoted);
        }
    }
}
