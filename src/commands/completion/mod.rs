//! `completion`, and the requests that its helper passes on.

mod answer;
mod helper;

use std::path::PathBuf;

pub use crate::commands::completion::answer::answer;
use crate::commands::completion::helper::Helper;
pub use crate::commands::completion::helper::REQUEST;
use crate::error::{Exit, Result};
use crate::ui::Ui;

/// Set up Tab completion, or print the helper that kubectl needs for it
///
/// kubectl completes a plugin through a helper on PATH, in every shell for which its own completion is set up.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease completion --install
  kubectl lease completion --install ~/bin")]
pub struct Args {
    /// Print this shell's script for the binary when it is run directly, not through kubectl
    #[arg(conflicts_with = "install")]
    shell: Option<clap_complete::Shell>,
    /// Write the helper into this folder [default: the plugin's own; with krew, ~/.local/bin or ~/bin]
    #[arg(long, value_name = "FOLDER")]
    install: Option<Option<PathBuf>>,
}

pub fn run(ui: &Ui, definition: &clap::Command, args: &Args) -> Result<Exit> {
    let helper = Helper::new();
    if let Some(shell) = args.shell {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut definition.clone(), helper.program, &mut script);
        ui.print(|out| out.write_all(&script))?;
    } else if let Some(folder) = &args.install {
        helper.install(ui, folder.clone())?;
    } else {
        ui.print(|out| out.write_all(helper.script.as_bytes()))?;
    }
    Ok(Exit::Done)
}
