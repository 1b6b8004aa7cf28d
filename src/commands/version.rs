use crate::error::{Exit, Result};
use crate::ui::Ui;

/// Print the plugin's version
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubectl lease version")]
pub struct Args {}

pub fn run(ui: &Ui, _args: &Args) -> Result<Exit> {
    ui.print(|out| writeln!(out, "kubectl-lease v{}", env!("CARGO_PKG_VERSION")))?;
    Ok(Exit::Done)
}
