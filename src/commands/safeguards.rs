//! The flags of every command that writes.

use std::path::PathBuf;

use crate::commands::output::JsonOnly;
use crate::error::{Error, Result};
use crate::input::is_dash;

/// The flags of every command that writes.
#[derive(clap::Args, Clone)]
pub struct Safeguards {
    /// Skip the prompt, and nothing else
    #[arg(short, long)]
    pub yes: bool,
    /// Show the plan and change nothing; with =server, also have the server check the write
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "none",
        default_missing_value = "client",
        hide_default_value = true
    )]
    pub dry_run: DryRun,
    /// Where to save Leases before deleting them, or - for standard output [default: a new file in your state folder]
    #[arg(long, value_name = "FILE")]
    pub backup: Option<PathBuf>,
    /// Print each result as one line of JSON
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<JsonOnly>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

impl Safeguards {
    pub fn check(&self) -> Result<()> {
        if self.output.is_some() && self.backup.as_deref().is_some_and(is_dash) {
            return Err(
                Error::usage("--backup - and -o json would both write to standard output")
                    .hint("give --backup a file"),
            );
        }
        Ok(())
    }
}
