//! The flags of every command that writes.

use std::path::PathBuf;

use crate::commands::output::JsonOnly;
use crate::error::{Error, Hint, Result, Subcommand};
use crate::input::is_dash;
use crate::recovery::options::DryRun;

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
    dry_run: DryRunFlag,
    /// Where to save Leases before deleting them, or - for standard output [default: a new file in your state folder]
    #[arg(long, value_name = "FILE")]
    pub backup: Option<PathBuf>,
    /// Print each result as one line of JSON
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<JsonOnly>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DryRunFlag {
    None,
    Client,
    Server,
}

impl Safeguards {
    pub fn dry_run(&self) -> DryRun {
        match self.dry_run {
            DryRunFlag::None => DryRun::None,
            DryRunFlag::Client => DryRun::Client,
            DryRunFlag::Server => DryRun::Server,
        }
    }

    pub fn backs_up_to_stdout(&self) -> bool {
        self.backup.as_deref().is_some_and(is_dash)
    }

    /// Whoever asked for a dry run must not be handed a command that writes.
    pub fn keep_dry_run(&self, hint: &mut Hint) {
        let writers = [
            Subcommand::Release,
            Subcommand::Failover,
            Subcommand::Undo,
            Subcommand::Prune,
        ];
        if let Some(command) = &mut hint.command
            && self.dry_run != DryRunFlag::None
            && writers.into_iter().any(|writer| command.runs(writer))
        {
            command.words.push("--dry-run".to_owned());
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.output.is_some() && self.backs_up_to_stdout() {
            return Err(
                Error::usage("--backup - and -o json would both write to standard output")
                    .hint("give --backup a file"),
            );
        }
        Ok(())
    }
}
