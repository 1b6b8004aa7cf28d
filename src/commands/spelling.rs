//! Spellings that kubectl accepts and clap does not, rewritten before clap sees them.
//!
//! To kubectl any switch takes a value (`--yes=false`) and the last one wins, however each was spelled.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

pub fn normalise(words: Vec<OsString>, definition: &Command) -> Vec<OsString> {
    let mut line = TypedLine {
        root: definition,
        subcommand: None,
        words: Vec::new(),
    };
    let mut words = words.into_iter().peekable();
    line.keep(words.next());
    while let Some(word) = words.next() {
        let next = match word.to_str() {
            Some("--") => {
                line.keep([word]);
                break;
            }
            Some(text) if text.starts_with("--") => line.long_flag(text),
            Some(text) if text.starts_with('-') && text != "-" => line.short_flags(text),
            _ => {
                line.subcommand = line
                    .subcommand
                    .or_else(|| definition.find_subcommand(&word));
                line.keep([word]);
                Next::Anything
            }
        };
        match next {
            Next::Anything => {}
            Next::Value => line.keep(words.next()),
            // For clap the level must be joined on, or a bare `-v` could not stand before a name.
            Next::Level => match words.next_if(|word| word.to_str().is_some_and(is_level)) {
                Some(level) => line.keep([format!("-v={}", level.display())]),
                None => line.keep(["-v"]),
            },
        }
    }
    line.keep(words);
    line.words.into_iter().map(|(word, _)| word).collect()
}

/// What the word after a flag is.
enum Next {
    Anything,
    /// The flag's value, even if it looks like a flag.
    Value,
    /// The level of `-v`, if it is a number.
    Level,
}

/// The command line so far.
struct TypedLine<'a> {
    root: &'a Command,
    subcommand: Option<&'a Command>,
    /// Each word, with the switch that it turns on.
    words: Vec<(OsString, Option<&'a clap::Id>)>,
}

impl<'a> TypedLine<'a> {
    fn keep(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        self.words
            .extend(words.into_iter().map(|word| (word.into(), None)));
    }

    fn flag(&self, is_it: impl Fn(&Arg) -> bool) -> Option<&'a Arg> {
        let commands = self.subcommand.into_iter().chain([self.root]);
        commands
            .flat_map(Command::get_arguments)
            .find(|flag| is_it(flag))
    }

    fn long_flag(&mut self, word: &str) -> Next {
        if word == "--v" {
            return Next::Level;
        }
        let (spelling, value) = word.split_at(word.find('=').unwrap_or(word.len()));
        let name = &spelling[2..];
        let flag = self.flag(|flag| {
            flag.get_long() == Some(name)
                || flag
                    .get_all_aliases()
                    .is_some_and(|aliases| aliases.contains(&name))
        });
        self.add(flag, spelling, value)
    }

    /// Several switches may share one dash, and the last flag among them may have a value.
    fn short_flags(&mut self, word: &str) -> Next {
        for (index, letter) in word.char_indices().skip(1) {
            let rest = &word[index + letter.len_utf8()..];
            let spelling = format!("-{letter}");
            if letter == 'v' && rest.is_empty() {
                return Next::Level;
            }
            if letter == 'v' && is_level(rest) {
                self.keep([format!("-v={rest}")]);
                break;
            }
            let flag = self.flag(|flag| flag.get_short() == Some(letter));
            if !flag.is_some_and(is_switch) || rest.starts_with('=') {
                return self.add(flag, &spelling, rest);
            }
            self.add(flag, &spelling, "");
        }
        Next::Anything
    }

    /// `attached` is the rest of the flag's word, with any `=`. What is not understood is left for clap to explain.
    fn add(&mut self, flag: Option<&'a Arg>, spelling: &str, attached: &str) -> Next {
        if let Some(switch) = flag.filter(|flag| is_switch(flag))
            && let Some(is_on) = switch_value(attached)
        {
            let id = Some(switch.get_id());
            self.words.retain(|(_, earlier)| *earlier != id);
            if is_on {
                self.words.push((spelling.into(), id));
            }
            return Next::Anything;
        }
        self.keep([format!("{spelling}{attached}")]);
        if attached.is_empty() && flag.is_some_and(needs_value) {
            Next::Value
        } else {
            Next::Anything
        }
    }
}

fn is_switch(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::SetTrue)
}

fn needs_value(flag: &Arg) -> bool {
    flag.get_action().takes_values()
        && flag
            .get_num_args()
            .is_none_or(|count| count.min_values() > 0)
}

/// The spellings of true and false are Go's.
fn switch_value(attached: &str) -> Option<bool> {
    match attached {
        "" | "=true" | "=True" | "=TRUE" | "=t" | "=T" | "=1" => Some(true),
        "=false" | "=False" | "=FALSE" | "=f" | "=F" | "=0" => Some(false),
        _ => None,
    }
}

fn is_level(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::cli::definition;

    #[test]
    fn kubectls_spellings_become_claps() {
        for (given, expected) in [
            ("-v 6 -v list -v9 --v 2", "-v=6 -v list -v=9 -v=2"),
            ("list --no-headers=true -A=true", "list --no-headers -A"),
            ("release --yes --yes=false --force=false", "release"),
            ("release -y --yes=false", "release"),
            ("release --yes -y=0", "release"),
            ("release -yA -ojson --yes=False", "release -A -ojson"),
            ("release --yes -Ay=f", "release -A"),
            ("release --yes=false -y", "release -y"),
            ("-n list release -y --yes=false", "-n list release"),
            ("release -y --dry-run --yes=false", "release --dry-run"),
            ("ls -R --recursive=false", "ls"),
        ] {
            assert_eq!(normalised(given), expected);
        }
    }

    #[test]
    fn values_and_mistakes_are_left_for_clap() {
        for given in [
            "list -l tfstate=true --holder=true -f -",
            "release --reason --yes=false",
            "release -- --yes=false",
            "release -y --yes=maybe",
            "list --yes=false -xyz",
        ] {
            assert_eq!(normalised(given), given);
        }
    }

    fn normalised(line: &str) -> String {
        let words = ["plugin"]
            .into_iter()
            .chain(line.split(' '))
            .map(Into::into);
        let words = normalise(words.collect(), &definition());
        words[1..].join(" ".as_ref()).into_string().unwrap()
    }
}
