//! Suggested commands, written so that they can be pasted into a shell.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use crate::error::{Origin, Program, Subcommand, Suggestion};
use crate::output::escape::is_unsafe;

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

/// The whole command, with the flags that take it to `origin`.
pub fn command_line(suggestion: &Suggestion, origin: &Origin) -> String {
    let mut line = match suggestion.program {
        Program::Plugin(_) => PLUGIN.clone(),
        Program::Kubectl => "kubectl".to_owned(),
    };
    let reads_files = matches!(
        suggestion.program,
        Program::Plugin(
            Subcommand::List
                | Subcommand::Describe
                | Subcommand::Stale
                | Subcommand::Doctor
                | Subcommand::History
                | Subcommand::Risks
        )
    );
    let flags = if reads_files && !origin.file_flags.is_empty() {
        &origin.file_flags
    } else {
        &origin.connection_flags
    };
    let plugin_flags = match suggestion.program {
        Program::Plugin(_) => &origin.plugin_flags[..],
        Program::Kubectl => &[],
    };
    for word in suggestion
        .arguments()
        .into_iter()
        .chain(flags.iter().chain(plugin_flags).map(String::as_str))
    {
        line.push(' ');
        line.push_str(&quote(word));
    }
    // A manifest is only printed, and whoever is told to install one needs the whole pipeline.
    if suggestion.runs(Subcommand::Manifest) {
        let apply = Suggestion {
            program: Program::Kubectl,
            words: ["apply", "-f", "-"].map(str::to_owned).into(),
        };
        line = format!("{line} | {}", command_line(&apply, origin));
    }
    line
}

fn quote(word: &str) -> Cow<'_, str> {
    // Git Bash and MSYS2 set this variable.
    if cfg!(windows) && std::env::var_os("MSYSTEM").is_none() {
        quote_for_windows(word)
    } else {
        quote_for_posix(word)
    }
}

/// Double quotes serve both PowerShell and cmd. What either would act on inside them is written
/// as a PowerShell expression, which cmd leaves alone.
fn quote_for_windows(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_./:=+\".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return Cow::Borrowed(word);
    }
    let mut quoted = String::from('"');
    for c in word.chars() {
        // PowerShell also takes typographic quotes for quotes.
        if is_unsafe(c) || "\"$`%!\u{201c}\u{201d}\u{201e}".contains(c) {
            quoted += &format!("$([char]{})", u32::from(c));
        } else {
            quoted.push(c);
        }
    }
    quoted.push('"');
    Cow::Owned(quoted)
}

fn quote_for_posix(word: &str) -> Cow<'_, str> {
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
            assert_eq!(quote_for_posix(word), quoted);
        }
    }

    #[test]
    fn on_windows_a_path_is_left_as_it_is_and_foreign_text_stays_one_word() {
        for (word, quoted) in [
            (r"C:\Users\ana\a.json", r"C:\Users\ana\a.json"),
            (r"C:\Users\Ana O'Neil", r#""C:\Users\Ana O'Neil""#),
            ("", r#""""#),
            ("a,b & c", r#""a,b & c""#),
            (
                "$a%\"\n",
                r#""$([char]36)a$([char]37)$([char]34)$([char]10)""#,
            ),
        ] {
            assert_eq!(quote_for_windows(word), quoted);
        }
    }
}
