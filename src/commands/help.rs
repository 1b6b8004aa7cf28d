//! The layout of `--help`: commands grouped by job, and the connection flags in one place.

use std::fmt::Write;

use clap::Command;

use crate::output::command_line::PLUGIN;
use crate::output::style::OutputStyle;

const NAME_WIDTH: usize = 12;
/// clap cannot put subcommands under headings.
const GROUPS: [(&str, &[&str]); 4] = [
    (
        "Inspect",
        &["list", "stale", "describe", "holder", "watch", "wait"],
    ),
    ("Explain", &["doctor", "history", "timeline"]),
    ("Recover", &["release", "failover", "undo", "prune"]),
    ("Set up", &["metrics", "manifest", "completion", "version"]),
];

/// Makes `definition` ready to print help. Parsing and completion do not need this.
pub fn arrange(mut definition: Command, style: OutputStyle) -> Command {
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}{{all-args}}{{after-help}}",
        grouped_commands(&definition, style)
    );
    // Building copies the global flags into each subcommand, where they can then be hidden.
    definition.build();
    definition
        .help_template(template)
        .override_usage(format!("{} COMMAND [OPTIONS]", *PLUGIN))
        .mut_subcommands(|subcommand| {
            let examples = subcommand
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            let footer = format!(
                "For -n, --context and the other flags of every command, see `{} --help`.",
                *PLUGIN
            );
            subcommand
                .hide(true)
                .after_help(format!("{examples}\n\n{footer}"))
                .mut_args(|flag| {
                    if flag.is_global_set() {
                        flag.hide(true)
                    } else {
                        flag
                    }
                })
        })
}

fn grouped_commands(definition: &Command, style: OutputStyle) -> String {
    let heading = definition.get_styles().get_header();
    let literal = definition.get_styles().get_literal();
    let mut text = String::new();
    for (job, names) in GROUPS {
        let _ = writeln!(text, "{heading}{job}:{heading:#}");
        for command in names
            .iter()
            .filter_map(|name| definition.find_subcommand(name))
        {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            let name = format!("  {literal}{:NAME_WIDTH$}{literal:#}", command.get_name());
            let indent = " ".repeat(2 + NAME_WIDTH);
            let _ = writeln!(text, "{}", style.wrap(&name, &indent, &about));
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::cli::definition;

    #[test]
    fn every_command_is_in_a_group() {
        for command in definition().get_subcommands() {
            let name = command.get_name();
            assert!(
                GROUPS.iter().any(|(_, names)| names.contains(&name)),
                "{name}"
            );
        }
    }
}
