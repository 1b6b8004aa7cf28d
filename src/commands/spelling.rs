//! Spellings that kubectl accepts and clap does not, rewritten before clap sees them.

use std::ffi::OsString;

use clap::ArgAction;

pub fn normalise(words: Vec<OsString>, definition: &clap::Command) -> Vec<OsString> {
    let is_level = |text: &str| text.parse::<u32>().is_ok();
    let mut result: Vec<OsString> = Vec::new();
    for word in words {
        let text = word.to_string_lossy();
        match (
            result.last_mut(),
            text.strip_prefix("-v"),
            text.split_once('='),
        ) {
            // For clap the level must be joined on, or a bare `-v` could not stand before a name.
            (Some(last), ..) if (last == "-v" || last == "--v") && is_level(&text) => {
                last.push(format!("={text}"))
            }
            (_, Some(level), _) if is_level(level) => result.push(format!("-v={level}").into()),
            (.., Some((flag, value @ ("true" | "false")))) if is_switch(flag, definition) => {
                result.retain(|earlier| earlier != flag);
                result.extend((value == "true").then(|| flag.into()));
            }
            _ => result.push(word),
        }
    }
    result
}

fn is_switch(flag: &str, definition: &clap::Command) -> bool {
    let arguments = definition
        .get_subcommands()
        .flat_map(clap::Command::get_arguments);
    arguments
        .filter(|argument| matches!(argument.get_action(), ArgAction::SetTrue))
        .any(|argument| {
            let spellings = [
                argument.get_long().map(|long| format!("--{long}")),
                argument.get_short().map(|short| format!("-{short}")),
            ];
            spellings.iter().flatten().any(|spelling| spelling == flag)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_spellings_become_claps() {
        for (given, expected) in [
            ("-v 6 -v list -v9", "-v=6 -v list -v=9"),
            ("list --no-headers=true -A=true", "list --no-headers -A"),
            ("release --yes --yes=false --force=false", "release"),
            (
                "list -l tfstate=true --holder=true",
                "list -l tfstate=true --holder=true",
            ),
        ] {
            let words = normalise(
                given.split(' ').map(Into::into).collect(),
                &crate::commands::definition(),
            );
            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }
}
