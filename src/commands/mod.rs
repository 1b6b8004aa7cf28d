//! The command line: one file a subcommand, with its arguments and its run.

mod completion;
mod describe;
mod doctor;
mod holder;
mod list;
mod prune;
mod release;
mod spelling;
mod stale;
mod timeline;
mod version;
mod watch;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cluster::connection::flags::Flags;
use crate::error::{Error, Exit, Result};
use crate::terminal::{self, suggest};

/// Inspect and recover Kubernetes Leases: who holds a lock, whether it is alive, and how to free it safely
#[derive(Parser)]
#[command(version, max_term_width = 100, args_override_self = true)]
#[command(after_help = "Examples:
  kubectl lease list -A
  kubectl lease describe kube-system/kube-scheduler
  kubectl lease release my-operator-lock -n operators
  kubectl lease doctor

Exit codes: 0 done, 1 failed, 2 usage, 3 refused or changed meanwhile, 4 a check came out bad, 130 interrupted")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    #[command(aliases = ["ls", "get"])]
    List(list::Args),
    Describe(describe::Args),
    Stale(stale::Args),
    Watch(watch::Args),
    Release(release::Args),
    Holder(holder::Args),
    Prune(prune::Args),
    Doctor(doctor::Args),
    Timeline(timeline::Args),
    Completion(completion::Args),
    Version(version::Args),
}

/// The whole command line, under the name that the user types.
fn definition() -> clap::Command {
    Cli::command().bin_name(suggest::PLUGIN.as_str())
}

pub async fn run() -> Result<Exit> {
    let words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == completion::REQUEST) {
        return completion::answer(&words[2..]).await;
    }
    let definition = definition();
    let words = spelling::normalise(words, &definition);
    let parsed = definition
        .try_get_matches_from(words)
        .and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { command, flags } = parsed.map_err(|error| explain(&error))?;
    let flags = &flags.without_empty();
    suggest::repeat_flags(flags.to_repeat());
    match command {
        Command::List(args) => list::run(&args, flags).await,
        Command::Describe(args) => describe::run(&args, flags).await,
        Command::Stale(args) => stale::run(&args, flags).await,
        Command::Watch(args) => watch::run(&args, flags).await,
        Command::Release(args) => release::run(&args, flags).await,
        Command::Holder(args) => holder::run(&args, flags).await,
        Command::Prune(args) => prune::run(&args, flags).await,
        Command::Doctor(args) => doctor::run(&args, flags).await,
        Command::Timeline(args) => timeline::run(&args, flags.namespace.as_deref()),
        Command::Completion(args) => completion::run(&args),
        Command::Version(args) => version::run(&args),
    }
}

/// Prints what clap has to say. Its errors quote the user's words, so they are escaped like any other.
fn explain(error: &clap::Error) -> Error {
    let text = error.render();
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
    ) {
        let text = if terminal::stdout_has_colour() {
            text.ansi().to_string()
        } else {
            text.to_string()
        };
        return terminal::print(|out| out.write_all(text.as_bytes()))
            .err()
            .unwrap_or(Error::silent(Exit::Done));
    }
    text.to_string().lines().for_each(terminal::say);
    Error::silent(Exit::Usage)
}
