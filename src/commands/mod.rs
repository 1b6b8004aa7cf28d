//! The command line: one file a subcommand, with its arguments and its run.

mod timeline;
mod version;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Exit, Result};
use crate::terminal::suggest;

/// Inspect and recover Kubernetes Leases
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Timeline(timeline::Args),
    Version(version::Args),
}

/// The whole command line, under the name that the user types.
fn definition() -> clap::Command {
    Cli::command().bin_name(suggest::PLUGIN.as_str())
}

pub async fn run() -> Result<Exit> {
    let cli = Cli::from_arg_matches(&definition().get_matches()).unwrap_or_else(|error| error.exit());
    match cli.command {
        Command::Timeline(args) => timeline::run(&args),
        Command::Version(args) => version::run(&args),
    }
}
