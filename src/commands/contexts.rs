//! `--all-contexts` and `--contexts`, which run a command over several clusters.

use clap::builder::NonEmptyStringValueParser;
use clap::{Arg, ArgAction, ArgMatches};
use wildmatch::WildMatch;

use crate::cluster::connection::options::ConnectionOptions;
use crate::error::{Error, Hint, Result};

/// The commands that take the flags. None of them writes.
const COMMANDS: [&str; 6] = ["list", "stale", "doctor", "risks", "watch", "metrics"];

const ALL_CONTEXTS: &str = "all-contexts";
const CONTEXTS: &str = "contexts";

/// Shows the flags in the help of those commands. The others parse them too, but only to refuse them
/// clearly: clap would suggest `--all-namespaces`.
pub fn add_flags(mut definition: clap::Command) -> clap::Command {
    for name in COMMANDS {
        definition = definition.mut_subcommand(name, |command| command.args(flags()));
    }
    definition.args(flags().map(|flag| flag.global(true).hide(true)))
}

fn flags() -> [Arg; 2] {
    let flag = |name: &'static str| Arg::new(name).long(name).help_heading("Many clusters");
    [
        flag(ALL_CONTEXTS)
            .action(ArgAction::SetTrue)
            .help("Use every context in the kubeconfig, all at once"),
        flag(CONTEXTS)
            .action(ArgAction::Append)
            .value_name("GLOBS")
            .value_delimiter(',')
            .value_parser(NonEmptyStringValueParser::new())
            .help("Use the contexts that match these names, which may have * and ?"),
    ]
}

/// The globs that choose contexts. There are none if the command is to use one context, as kubectl does.
#[derive(Clone, Default)]
pub struct ContextGlobs(Vec<String>);

impl ContextGlobs {
    pub fn from_matches(matches: &ArgMatches, options: &ConnectionOptions) -> Result<Self> {
        let mut globs: Vec<String> = matches
            .get_many(CONTEXTS)
            .unwrap_or_default()
            .cloned()
            .collect();
        let flag = match (matches.get_flag(ALL_CONTEXTS), globs.is_empty()) {
            (false, true) => return Ok(Self::default()),
            (false, false) => CONTEXTS,
            (true, true) => {
                globs.push("*".to_owned());
                ALL_CONTEXTS
            }
            (true, false) => {
                return Err(Error::usage(
                    "--all-contexts cannot be used with --contexts",
                ));
            }
        };
        let command = matches.subcommand_name().unwrap_or_default();
        if !COMMANDS.contains(&command) {
            let error = Error::usage(format!(
                "{command} takes one context, so it does not take --{flag}"
            ));
            return Err(error.hint(format!(
                "choose one with --context. Only these commands take many: {}",
                COMMANDS.join(", ")
            )));
        }
        // With one of these, the answers of one cluster would be shown under the names of all.
        for (other, value) in [
            ("context", &options.context),
            ("cluster", &options.cluster),
            ("server", &options.server),
        ] {
            if value.is_some() {
                return Err(Error::usage(format!(
                    "--{flag} cannot be used with --{other}, which chooses one cluster"
                )));
            }
        }
        Ok(Self(globs))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names that match, sorted. A glob that matches nothing is an error, since it is probably misspelt.
    pub fn choose<'a>(&self, known: &[&'a str]) -> Result<Vec<&'a str>> {
        let mut chosen = Vec::new();
        for glob in &self.0 {
            let pattern = WildMatch::new(glob);
            let matching: Vec<_> = known.iter().filter(|name| pattern.matches(name)).collect();
            if matching.is_empty() {
                return Err(no_match(glob, known));
            }
            chosen.extend(matching);
        }
        chosen.sort_unstable();
        chosen.dedup();
        Ok(chosen)
    }
}

fn no_match(glob: &str, known: &[&str]) -> Error {
    if known.is_empty() {
        return Error::failed("no cluster is configured: there is no kubeconfig with a context")
            .hint("set KUBECONFIG, or pass --kubeconfig");
    }
    let list = Hint::kubectl("to list the contexts", ["config", "get-contexts"]);
    Error::failed(format!(
        "the kubeconfig has no context that matches {glob:?}"
    ))
    .hint(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARN: &str = "arn:aws:eks:eu-west-1:123:cluster/prod";
    const KNOWN: [&str; 5] = ["prod-us", "prod-eu", "staging", ARN, "prod-eu"];

    fn choose(globs: &[&str]) -> Result<Vec<&'static str>> {
        ContextGlobs(globs.iter().map(ToString::to_string).collect()).choose(&KNOWN)
    }

    #[test]
    fn each_matching_context_is_chosen_once_and_in_order() {
        for (globs, chosen) in [
            (&["*"][..], &[ARN, "prod-eu", "prod-us", "staging"][..]),
            (&["staging", "prod-??"], &["prod-eu", "prod-us", "staging"]),
            (&["prod-*", "*-eu"], &["prod-eu", "prod-us"]),
            (&["arn:*/prod"], &[ARN]),
        ] {
            assert_eq!(choose(globs).unwrap(), chosen);
        }
    }

    #[test]
    fn a_glob_that_matches_nothing_is_an_error_even_beside_one_that_matches() {
        let error = choose(&["staging", "prod"]).unwrap_err();
        assert!(error.message.ends_with("matches \"prod\""), "{error}");
    }
}
