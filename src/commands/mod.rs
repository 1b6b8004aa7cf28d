//! The command line: a file for each subcommand, and every clap struct.

mod backup;
mod chosen;
mod cli;
mod completion;
mod confirm;
mod connection;
mod contexts;
mod describe;
mod doctor;
mod events;
mod failover;
mod freeing;
mod help;
mod history;
mod holder;
mod ignore;
mod list;
mod live;
mod manifest;
mod metrics;
mod options;
mod output;
mod prune;
mod release;
mod report;
mod reporter;
mod results;
mod risks;
mod safeguards;
mod save;
mod selection;
mod sources;
mod spelling;
mod stale;
mod systems;
mod timeline;
mod undo;
mod version;
mod wait;
mod watch;

use std::ffi::OsString;

use clap::FromArgMatches;
use clap::error::ErrorKind;

use crate::commands::cli::{Cli, Command, definition};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Origin, Result};
use crate::ui::Ui;

pub async fn run(ui: &Ui) -> Exit {
    let words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == completion::REQUEST) {
        let answered = completion::answer(ui, &definition(), &words[2..]).await;
        return finish(ui, answered, &Origin::default());
    }
    let definition = definition();
    let words = spelling::normalise(words, &definition);
    let parsed = definition
        .try_get_matches_from(&words)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return finish(ui, explain(ui, error, &words), &Origin::default()),
    };
    let sources = Sources::new(&cli.flags, &cli.systems, &matches, ui);
    let origin = sources.as_ref().map(Sources::origin).unwrap_or_default();
    finish(ui, dispatch(ui, &sources, cli.command).await, &origin)
}

/// A broken file of systems stops only the commands that use `sources`.
async fn dispatch(ui: &Ui, sources: &Result<Sources>, command: Command) -> Result<Exit> {
    let sources = sources.as_ref().map_err(Error::clone);
    match command {
        Command::List(args) => list::run(ui, sources?, &args).await,
        Command::Stale(args) => stale::run(ui, sources?, &args).await,
        Command::Describe(args) => describe::run(ui, sources?, &args).await,
        Command::Holder(args) => holder::run(ui, sources?, &args).await,
        Command::Watch(args) => watch::run(ui, sources?, &args).await,
        Command::Wait(args) => wait::run(ui, sources?, &args).await,
        Command::Doctor(args) => doctor::run(ui, sources?, &args).await,
        Command::History(args) => history::run(ui, sources?, &args).await,
        Command::Timeline(args) => timeline::run(ui, sources?, &args).await,
        Command::Risks(args) => risks::run(ui, sources?, &args).await,
        Command::Release(args) => release::run(ui, sources?, &args).await,
        Command::Failover(args) => failover::run(ui, sources?, &args).await,
        Command::Undo(args) => undo::run(ui, sources?, &args).await,
        Command::Prune(args) => prune::run(ui, sources?, &args).await,
        Command::Metrics(args) => metrics::run(ui, sources?, &args).await,
        Command::Manifest(args) => manifest::run(ui, sources?, &args),
        Command::Completion(args) => completion::run(ui, &definition(), &args),
        Command::Options(_) => options::run(ui, &definition()),
        Command::Version(args) => version::run(ui, &args),
    }
}

fn finish(ui: &Ui, result: Result<Exit>, origin: &Origin) -> Exit {
    result.unwrap_or_else(|error| ui.report(&error, origin))
}

/// Prints what clap has to say. Its errors quote the user's words, so they are escaped like any other.
fn explain(ui: &Ui, mut error: clap::Error, words: &[OsString]) -> Result<Exit> {
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    ) && let Err(help) = help::arrange(definition(), ui.style()).try_get_matches_from(words)
    {
        error = help;
    }
    let text = error.render();
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
    ) {
        return help::print(ui, &text);
    }
    text.to_string()
        .lines()
        .for_each(|line| ui.say_unwrapped(line));
    Ok(Exit::Usage)
}
