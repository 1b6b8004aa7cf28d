//! `options`: the flags that go with every command.

use crate::commands::help;
use crate::error::{Exit, Result};
use crate::ui::Ui;

/// Print the flags that go with every command, such as -n and --context
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubectl lease options")]
pub struct Args {}

pub fn run(ui: &Ui, definition: &clap::Command) -> Result<Exit> {
    let shared = definition
        .get_arguments()
        .filter(|flag| flag.is_global_set());
    let mut page = clap::Command::new("options")
        .help_template("These flags go with every command.\n\n{all-args}")
        .max_term_width(help::WIDTH)
        .disable_help_flag(true)
        .args(shared);
    help::print(ui, &page.render_help())
}
