//! The layout of `--help`: commands grouped by job, a line for each flag, and the shared flags left to `options`.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

use crate::error::{Exit, Result};
use crate::output::command_line::PLUGIN;
use crate::output::style::OutputStyle;
use crate::ui::Ui;

pub const WIDTH: usize = 100;
const NAME_WIDTH: usize = 12;
/// clap cannot put subcommands under headings.
const GROUPS: [(&str, &[&str]); 4] = [
    (
        "Inspect",
        &["list", "stale", "describe", "holder", "watch", "wait"],
    ),
    ("Explain", &["doctor", "history", "timeline", "risks"]),
    ("Recover", &["release", "failover", "undo", "prune"]),
    (
        "Set up",
        &["metrics", "manifest", "completion", "options", "version"],
    ),
];

/// Makes `definition` ready to print help. Parsing and completion do not need this.
pub fn arrange(definition: Command, style: OutputStyle) -> Command {
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}{{all-args}}{{after-help}}",
        grouped_commands(&definition, style)
    );
    let mut definition = definition
        .help_template(template)
        .override_usage(format!("{} COMMAND [OPTIONS]", *PLUGIN))
        .mut_args(|flag| {
            let is_hidden = flag.is_hide_set() || flag.is_global_set();
            flag.hide(is_hidden)
        })
        .mut_subcommands(arrange_subcommand);
    // Building adds `help`. The groups list the commands, so clap's own list must stay empty.
    definition.build();
    definition.mut_subcommands(|subcommand| subcommand.hide(true))
}

fn arrange_subcommand(subcommand: Command) -> Command {
    let examples = subcommand.get_after_help().cloned().unwrap_or_default();
    let footer = format!(
        "For -n, --context and the other flags of every command, see `{} options`.",
        *PLUGIN
    );
    // If a command has a long description, clap gives each of its flags three lines or more.
    let about = subcommand.get_long_about().or(subcommand.get_about());
    let about = about.cloned().unwrap_or_default();
    subcommand
        .about(about)
        .long_about(None)
        .after_help(format!("{examples}\n\n{footer}"))
}

pub fn print(ui: &Ui, help: &StyledStr) -> Result<Exit> {
    let text = if ui.style().has_colour {
        help.ansi().to_string()
    } else {
        help.to_string()
    };
    ui.print(|out| out.write_all(text.as_bytes()))?;
    Ok(Exit::Done)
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
